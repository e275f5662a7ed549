"""What the summary says of a tree that deserves a second look."""

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from tests.grow.public import counted, expanded, public_table


def summary(*arguments, **options):
    return " ".join(pe.fit(*arguments, **options).summary().split())


def test_row_numbers_are_left_out_or_pointed_at():
    table = public_table("openintro", "email", rownames=True).drop("time")
    tree = pe.fit(table, "spam")
    assert "rownames" not in tree.features and "rownames" in tree.summary()
    assert pe.fit(table, "spam", features=["rownames", "num_char"]).features[0] == "rownames"
    assert "'place' looks like a row counter" in summary(
        table.rename({"rownames": "place"}), "spam"
    )


def test_a_flag_that_holds_most_of_one_class_alone_is_a_likely_leak():
    leaky = expanded(counted(["flag"], [(True, 450, 1.0), (False, 9_550, 50 / 9_550)]))
    assert "'flag' alone" in summary(leaky, "y") and "likely leak" in summary(leaky, "y")
    half = expanded(counted(["flag"], [(True, 300, 1.0), (False, 9_700, 200 / 9_700)]))
    assert "'flag' alone picks out 60% of True" in summary(half, "y")
    honest = expanded(counted(["flag"], [(True, 900, 0.5), (False, 9_100, 50 / 9_100)]))
    assert "leak" not in summary(honest, "y")


def test_a_tiny_table_gives_a_small_tree_and_a_warning(watermelon):
    tree = pe.fit(watermelon, "好瓜")
    assert 2 <= tree.nodes["is_leaf"].sum() <= 5 and "17 rows prove little" in tree.summary()


def test_the_weather_table_gives_a_small_tree(reference):
    tree = pe.fit(reference / "weather.nominal" / "data.parquet", "play")
    assert 2 <= tree.nodes["is_leaf"].sum() <= 5 and "14 rows prove little" in tree.summary()


def test_counts_taken_as_classes_are_pointed_out():
    table = public_table("AER", "DoctorVisits")
    words = summary(table, "visits", max_depth=1)
    assert "10 whole numbers of 'visits' were taken as classes" in words and "'poisson'" in words
    assert "taken as classes" not in summary(table, "visits", max_depth=1, task="classification")


def test_a_single_leaf_gives_its_true_reason():
    weak = expanded(counted(["x"], [("a", 50, 0.48), ("b", 50, 0.54)]))
    slight = expanded(counted(["x"], [("a", 50, 0.48), ("b", 50, 0.58)]))
    words = summary(slight, "y", algorithm="c45", confidence=0.01)
    assert "splits were found, but none lowers the errors" in words
    assert "no split does better than chance" in summary(weak, "y")
    assert "within min_samples_leaf" in summary(weak, "y", prune="none", min_samples_leaf=51)
    assert "every feature is constant" in summary(weak.filter(x="a"), "y")
    flipped = weak.with_columns(~pl.col("y"))
    assert "lowers the validation loss" in summary(weak, "y", prune="post", validation=flipped)


def test_the_floor_is_named_where_it_ended_the_tree():
    cells = [(0, 400_000, 0.1), (1, 400_000, 0.105), (2, 400_000, 0.6)]
    table = counted(["x"], cells)
    trees = [
        pe.fit(table, "y", count="n", **options)
        for options in ({}, {"min_importance": 0}, {"max_leaves": 8})
    ]
    assert [tree.nodes["is_leaf"].sum() for tree in trees] == [2, 3, 3]
    assert ["min_importance" in tree.summary() for tree in trees] == [True, False, False]


@pytest.mark.parametrize("twin", ["YES", "yes.", " yes", "ｙｅｓ"])
def test_classes_that_differ_only_in_spelling_are_named(twin):
    table = pl.DataFrame({"x": range(60), "y": ["no", "yes", twin] * 20})
    assert "differ only in spelling" in summary(table, "y")


def test_grades_are_not_taken_for_misspellings():
    assert "spelling" not in summary(pl.DataFrame({"x": range(60), "y": ["A", "A-"] * 30}), "y")


def test_amounts_held_as_text_are_named():
    amounts = [" ", *(f"{each:.2f}" for each in np.linspace(1, 90, 30))] * 4
    table = pl.DataFrame({"charges": amounts, "y": [0, 1] * 62})
    assert "'charges' holds numbers as text" in summary(table, "y")
    assert "numbers as text" not in summary(table, "y", categorical="charges")
