"""Splits that the user imposes: `first_split=` and `regrow`."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import OptionError, PlentropyError
from tests.grow.oracle import assert_same_tree, best_split, random_table, rows_by_node

FEATURES = list("ficzb")
TABLE = random_table(1, rows=600)


def fit(table=TABLE, **options):
    return pe.fit(table, "y", **{"features": FEATURES} | options)


def leaves(tree):
    return tree.nodes["is_leaf"].sum()


@pytest.mark.parametrize(
    ("split", "left"),
    [({"i": 2}, pl.col("i") <= 2), ({"c": ["q", "t"]}, pl.col("c").is_in(["q", "t"]))],
)
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_each_side_of_a_forced_split_is_its_own_tree(algorithm, split, left):
    options = {"algorithm": algorithm, "prune": "none"}
    tree = fit(first_split=split, max_depth=3, **options)
    assert tree.nodes.filter("forced")["node_id"].to_list() == [0]
    for side in TABLE.filter(left), TABLE.filter(~left):
        alone = fit(side, max_depth=2, **options)
        assert side.select(tree.predict_proba()).equals(side.select(alone.predict_proba()))


def test_no_cut_means_the_columns_best():
    tree = fit(first_split={"z": None}, prune="none", max_depth=1)
    _, rows = next(rows_by_node(tree, TABLE))
    gain, _, threshold = best_split(rows, ["z"], "cart", "entropy", 1)
    assert (tree.nodes["gain"][0], tree.nodes["threshold"][1]) == pytest.approx((gain, threshold))


@pytest.mark.parametrize(
    ("values", "cut", "words"),
    [
        (pl.Series([0.1, 0.2, 0.3], dtype=pl.Float32), 0.2, "x <= 0.2"),
        (pl.Series([Decimal("1.10"), Decimal("1.20"), Decimal("1.21")]), 1.2, "x <= 1.20"),
        (pl.Series([dt.date(2020, 1, day) for day in (1, 5, 9)]), "2020-01-06", "x <= 2020-01-06"),
        (pl.Series([10, 30, 31]), 30.9, "x <= 30"),
        (pl.Series([True, True, False]), True, "x = true"),
    ],
)
def test_the_cut_is_the_one_that_was_given(values, cut, words):
    table = pl.DataFrame({"x": values, "y": ["a", "a", "b"]})
    tree = pe.load(pe.fit(table, "y", first_split={"x": cut}).nodes)
    assert tree.nodes["condition"][1] == words
    assert table.select(tree.node_id()).to_series().to_list() == [1, 1, 2]


@pytest.mark.parametrize(("classes", "algorithm"), [(2, "cart"), (0, "cart"), (2, "c45")])
def test_rows_that_lack_the_value_are_counted_where_they_are_scored(classes, algorithm):
    table = random_table(2, rows=300, classes=classes, missing=0.2)
    tree = fit(table, first_split={"f": 0.5}, algorithm=algorithm, max_depth=2)
    for node, rows in rows_by_node(tree, table):
        assert node["rows"] == pytest.approx(sum(share for _, share in rows))


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "c45"}, {"prune": "cv", "folds": 3}, {"max_leaves": 2}]
)
def test_a_useless_forced_split_is_never_pruned(options):
    tree = fit(features=["n", "f"], first_split={"n": 1}, **options)
    assert leaves(tree) <= options.get("max_leaves", 1_000)
    smaller = tree.prune(complexity=9), tree.prune(max_leaves=2), tree.prune(validation=TABLE)
    for each in tree, *smaller:
        assert each.nodes["condition"][1] == "n <= 1" and each.nodes["forced"][0]


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ({"i": 99}, "all the rows on one side"),
        ({"i": "high"}, "categorical="),
        ({"c": ["p", "x"]}, "does not hold"),
        ({"w": 1}, "not among the features"),
        ({"i": 1, "f": 0}, "one column"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, words):
    with pytest.raises(PlentropyError, match=words):
        fit(first_split=split)
    if "w" not in split:
        with pytest.raises(PlentropyError, match=words):
            fit().regrow(TABLE, 1, split=split)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (3, {"prune": "none", "class_weight": "balanced"}),
        (3, {"algorithm": "id3", "weight": "w"}),
        (0, {"prune": "none", "count": "n"}),
        (2, {"categorical": "i", "ordered": {"c": list("tqspr")}, "prune": "none"}),
    ],
)
def test_regrowing_on_the_same_rows_gives_the_same_tree(classes, options):
    table = random_table(3, rows=300, classes=classes, missing=0.1)
    tree = fit(table, max_depth=3, **options)
    for node in 0, 2:
        assert_same_tree(tree.regrow(table, node), tree)


def test_regrowing_changes_only_the_rows_below_the_node():
    tree = fit()
    new = tree.regrow(TABLE, 1, split={"i": 4})
    assert new.nodes.filter(parent_id=1)["condition"].to_list() == ["i <= 4", "i > 4"]
    assert new.nodes.filter("forced")["node_id"].to_list() == [1]
    outside = TABLE.filter(tree.prune(max_leaves=2, risk="impurity").node_id() == 2)
    assert outside.select(new.predict_proba()).equals(outside.select(tree.predict_proba()))
    assert_same_tree(new, pe.load(new.nodes).refit(TABLE))
    assert leaves(new.prune(complexity=9)) == 3


def test_max_leaves_counts_the_whole_tree():
    tree = fit(prune="none", max_leaves=6)
    assert leaves(tree.regrow(TABLE, 1, split={"i": 4})) == 6
    assert leaves(tree.regrow(TABLE, 1, split={"i": 4}, max_leaves=9)) == 9
    leaf = tree.nodes.filter("is_leaf")["node_id"][0]
    with pytest.raises(OptionError, match="larger max_leaves"):
        tree.regrow(TABLE, leaf, split={"i": 4})


def test_a_node_inside_a_group_can_be_regrown():
    tree = fit(over="n", prune="none", max_depth=2)
    assert_same_tree(tree.regrow(TABLE, 2), tree)
    with pytest.raises(OptionError, match="inside a group"):
        tree.regrow(TABLE, 0)


def test_regrowing_on_other_rows_keeps_the_counts_consistent():
    other = random_table(2, rows=900)
    tree = fit().regrow(other, 1, split={"i": 4})
    assert tree.nodes["rows"][0] == tree.nodes.filter("is_leaf")["rows"].sum() == 900
    assert "not the training rows" in tree.summary()
