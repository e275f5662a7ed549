"""Weights, constraints, groups, and options that cannot serve."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import ColumnError, DataError, LimitError, OptionError
from plentropy.grow.growing_tree import GrowingTree
from tests.grow.oracle import assert_same_tree, random_table

FEATURES = list("ficzb")
KINDS = [(2, "cart"), (0, "cart"), (3, "id3"), (3, "c45")]


def fit(table, **options):
    return pe.fit(table, "y", **{"features": FEATURES, "max_depth": 4} | options)


@pytest.mark.parametrize(("classes", "algorithm"), KINDS)
def test_count_is_repetition(classes, algorithm):
    table = random_table(1, rows=300, classes=classes, missing=0.1)
    repeated = table[np.repeat(np.arange(300), table["n"])]
    assert_same_tree(fit(table, count="n", algorithm=algorithm), fit(repeated, algorithm=algorithm))


@pytest.mark.parametrize(("classes", "algorithm"), KINDS)
def test_weights_are_relative_and_zero_is_absent(classes, algorithm):
    table = random_table(2, rows=400, classes=classes, missing=0.1)
    tree = fit(table, weight="w", algorithm=algorithm)
    assert tree.nodes.height > 1
    absent = random_table(3, classes=classes).with_columns(w=0.0)
    for scale in 1e-200, 1e200:
        scaled = pl.concat([table, absent]).with_columns(pl.col("w") * scale)
        other = fit(scaled, weight="w", algorithm=algorithm)
        assert_same_tree(tree, other, ignore=["weight", "class_totals"])
        assert other.nodes["weight"][0] == pytest.approx(table["w"].sum() * scale, rel=1e-9, abs=0)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-700, 0), (2.0**700, 0), (1, 2.0**40)])
def test_regression_ignores_scale_and_offset(scale, offset):
    table = random_table(4, rows=400, classes=0).with_columns((pl.col("y") * 64).round() / 64)
    tree, moved = fit(table), fit(table.with_columns(pl.col("y") * scale + offset))
    assert moved.nodes["condition"].equals(tree.nodes["condition"])
    back = (moved.nodes["prediction"] - offset) / scale
    assert back.to_list() == pytest.approx(tree.nodes["prediction"].to_list(), abs=1e-3)


def test_class_weights_move_labels_but_not_probabilities():
    table = pl.DataFrame({"x": [0] * 90 + [1] * 10, "y": ["no"] * 97 + ["yes"] * 3})
    tree = pe.fit(table, "y", class_weight="balanced", prune="none")
    answer = table.tail(1).select(tree.predict(), tree.predict_proba("yes")).row(0)
    assert answer == ("yes", pytest.approx(0.3))
    assert tree.nodes["class_totals"][0].to_list() == pytest.approx([97, 3])


def test_class_weights_split_as_row_weights_do():
    table = random_table(1, rows=300).with_columns(w=pl.when(y="k1").then(4.0).otherwise(1.0))
    by_class, by_row = fit(table, class_weight={"k1": 4}), fit(table, weight="w")
    assert by_class.nodes["condition"].equals(by_row.nodes["condition"])


@pytest.mark.parametrize(
    "options", [{"prune": "none"}, {"algorithm": "id3"}, {"prune": "none", "max_leaves": 3}]
)
def test_over_is_a_tree_per_group(options):
    table = random_table(7, rows=400).with_columns(pl.col("n").replace(3, None))
    together = table.with_columns(fit(table, over="n", **options).predict_proba("k1"))
    for group in together.partition_by("n"):
        alone = group.select(fit(group, **options).predict_proba("k1"))
        assert alone["probability"].to_list() == pytest.approx(group["probability"].to_list())


def test_min_gain_stops_weaker_splits():
    table = random_table(8, rows=400)
    gains = fit(table, prune="none", min_gain=0.08).nodes["gain"].drop_nulls()
    assert gains.min() >= 0.08 > fit(table, prune="none").nodes["gain"].min()


def test_every_kind_of_source_gives_one_tree(tmp_path):
    table = random_table(9, missing=0.1)
    table.write_parquet(tmp_path / "rows.parquet")
    arrow = table.to_arrow()
    sources = [table.lazy(), arrow, duckdb.from_arrow(arrow), tmp_path / "rows.parquet"]
    sources.append(
        table.cast({"c": pl.Categorical}).with_columns(pl.col("f").fill_null(float("nan")))
    )
    for source in sources:
        assert_same_tree(fit(source, prune="none"), fit(table, prune="none"))


@pytest.mark.parametrize(("classes", "algorithm"), KINDS[:3])
def test_max_leaves_is_nearly_the_best_subtree_of_the_whole_tree(classes, algorithm):
    table = random_table(11, rows=1_500, classes=classes)
    options = {"algorithm": algorithm, "prune": "none", "max_depth": None}
    whole = fit(table, **options)

    def loss(tree):
        return tree.nodes.filter("is_leaf").select(pl.col("weight").dot("impurity")).item()

    for most in 2, 7, 20:
        tree = fit(table, max_leaves=most, **options)
        assert most - 1 <= tree.nodes["is_leaf"].sum() <= most
        assert 1 - 1e-9 <= loss(tree) / loss(whole.prune(max_leaves=most, risk="impurity")) < 1.005


def test_max_leaves_does_not_grow_the_whole_tree(monkeypatch):
    grown, add = [], GrowingTree.add_children

    def noted(tree, parent, *rest):
        grown.extend(parent)
        return add(tree, parent, *rest)

    table = random_table(11, rows=5_000, classes=0)
    monkeypatch.setattr(GrowingTree, "add_children", noted)
    assert fit(table, max_leaves=8, prune="none", max_depth=None).nodes.height == 15
    assert 14 <= len(grown) < 400


SMALL = pl.DataFrame(
    {"size": [1, 2, 3], "y": ["a", "b", "a"], "day": dt.date(2020, 1, 1), "tags": [[1]] * 3}
)


@pytest.mark.parametrize(
    ("table", "options", "error", "words"),
    [
        (SMALL, {"features": ["siez"]}, ColumnError, "did you mean 'size'"),
        (SMALL, {"features": ["tags"]}, ColumnError, "cannot split on 'tags'"),
        (SMALL, {"features": ["y"]}, OptionError, "is the target"),
        (SMALL.clear(), {}, DataError, "no rows"),
        (SMALL.with_columns(y=pl.lit(None, pl.String)), {}, DataError, "3 with missing target"),
        (SMALL.with_columns(y=pl.col("day")), {}, OptionError, "task="),
        (SMALL.with_columns(y=pl.Series([0.0, 1, 1])), {}, OptionError, "task="),
        (SMALL.with_columns(y=pl.Series([0.5, 1, float("inf")])), {}, DataError, "infinity"),
        (SMALL.with_columns(y=0.5), {"algorithm": "c45"}, OptionError, "needs classes"),
        (SMALL.with_columns(w=-1), {"weight": "w"}, DataError, "not negative"),
        (SMALL.with_columns(w=float("inf")), {"count": "w"}, DataError, "finite"),
        (SMALL, {"class_weight": {"c": 2}}, OptionError, "classes are 'a', 'b'"),
        (SMALL, {"max_depth": -1}, OptionError, "max_depth"),
        (SMALL, {"algorithm": "c5"}, OptionError, "'c45'"),
        (SMALL, {"prune": "post"}, OptionError, "validation="),
        (SMALL, {"memory_limit": "lots"}, OptionError, "'2GB'"),
        (pl.select(y=pl.int_range(21)), {}, OptionError, "more than 20 integers"),
        (pl.select(y=pl.int_range(200_000).cast(pl.String)), {}, LimitError, "identifier"),
    ],
)
def test_bad_input_names_the_cause(table, options, error, words):
    with pytest.raises(error, match=words):
        pe.fit(table, "y", **options)
