"""Pruning, renewing and questioning a fitted tree."""

import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_friedman1
from sklearn.tree import DecisionTreeRegressor

import plentropy as pe
from plentropy.errors import DataError, OptionError
from tests.grow.oracle import assert_same_tree, best_split, random_table, rows_by_node

FEATURES = list("ficzb")


def test_path_is_scikit_learns():
    x, y = make_friedman1(300, noise=1, random_state=1)
    x = x.astype(np.float32)
    theirs = DecisionTreeRegressor(min_samples_leaf=8).cost_complexity_pruning_path(x, y)
    tree = pe.fit(pl.DataFrame(x).with_columns(y=y), "y", min_samples_leaf=8, prune="none")
    path = tree.pruning_path().reverse()
    assert (path["complexity"] * y.var()).to_list() == pytest.approx(theirs.ccp_alphas)
    assert (path["risk"] / 300).to_list() == pytest.approx(theirs.impurities)
    for complexity, leaves in path.select("complexity", "leaves").rows():
        assert tree.prune(complexity=complexity).nodes["is_leaf"].sum() == leaves


def all_prunings(nodes, node_id=0):
    """(leaves, errors) of every way to prune a subtree."""
    totals = nodes["class_totals"][node_id]
    below = [all_prunings(nodes, child) for child in nodes.filter(parent_id=node_id)["node_id"]]
    joint = {tuple(map(sum, zip(*each, strict=True))) for each in itertools.product(*below) if each}
    return joint | {(1, totals.sum() - totals.max())}


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_prune_to_a_size_is_the_best_of_all_prunings(algorithm):
    table = random_table(1, rows=200, classes=3)
    tree = pe.fit(table, "y", features=FEATURES, algorithm=algorithm, max_depth=4, prune="none")
    prunings = all_prunings(tree.nodes)
    for most in range(1, 14):
        small = tree.prune(max_leaves=most)
        assert small.nodes["is_leaf"].sum() <= most
        errors = table.select((small.predict() != pl.col("y")).sum()).item()
        assert errors == min(each for leaves, each in prunings if leaves <= most)


@pytest.mark.parametrize("classes", [2, 0])
def test_cross_validation_prunes_toward_the_truth(classes):
    table, fresh = (
        random_table(2, rows=400, classes=classes),
        random_table(3, rows=4_000, classes=classes),
    )
    options = {"features": FEATURES, "folds": 5}
    full = pe.fit(table, "y", features=FEATURES, prune="none")
    best = pe.fit(table, "y", prune="cv", **options)
    plain = pe.fit(table, "y", prune="cv", one_se=True, **options)
    assert 1 < plain.nodes.height <= best.nodes.height < full.nodes.height / 2

    def loss(tree):
        miss = tree.predict() != pl.col("y") if classes else (tree.predict() - pl.col("y")) ** 2
        return fresh.select(miss.mean()).item()

    assert max(loss(best), loss(plain)) < loss(full)
    assert_same_tree(best, pe.fit(table.reverse(), "y", prune="cv", **options))


def test_cross_validation_treats_counts_as_rows():
    table = random_table(4, rows=150)
    repeated = table[np.repeat(np.arange(150), table["n"])]
    options = {"features": FEATURES, "prune": "cv", "folds": 4, "one_se": True}
    assert_same_tree(pe.fit(table, "y", count="n", **options), pe.fit(repeated, "y", **options))


def test_reduced_error_pruning_lowers_validation_error():
    table, held = (random_table(seed, rows=400, classes=0, missing=0.1) for seed in (5, 6))
    tree = pe.fit(table, "y", features=FEATURES, prune="none")
    small = tree.prune(validation=held)
    on_path = [tree.prune(complexity=each) for each in tree.pruning_path()["complexity"][::10]]
    assert small.evaluate(held)["rmse"][0] <= min(
        each.evaluate(held)["rmse"][0] for each in on_path
    )


@pytest.mark.parametrize(("classes", "algorithm"), [(3, "cart"), (0, "cart"), (3, "id3")])
def test_refit_keeps_tests_and_renews_answers(classes, algorithm):
    old, new = (random_table(seed, rows=300, classes=classes, missing=0.1) for seed in (7, 8))
    tree = pe.fit(old, "y", features=FEATURES, algorithm=algorithm, max_depth=3, prune="none")
    renewed = tree.refit(new, weight="w")
    assert renewed.nodes["condition"].equals(tree.nodes["condition"])
    for node, rows in rows_by_node(renewed, new, "w"):
        total = sum(weight for _, weight in rows)
        assert node["weight"] == pytest.approx(total)
        if total:
            mean = sum((row["y"] == "k0" if classes else row["y"]) * w for row, w in rows) / total
            assert (node["probabilities"][0] if classes else node["prediction"]) == pytest.approx(
                mean
            )


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"monotone": {"f": 1}}])
def test_refit_on_the_training_rows_changes_nothing(options):
    table = random_table(9, rows=800)
    tree = pe.fit(table, "y", features=FEATURES, **options)
    assert_same_tree(tree, tree.refit(table))
    with pytest.raises(DataError, match="no class 'other'"):
        tree.refit(table.with_columns(y=pl.lit("other")))


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_alternatives_are_each_features_best(algorithm):
    table = random_table(10, classes=3, missing=0.1)
    tree = pe.fit(
        table, "y", features=FEATURES, algorithm=algorithm, max_depth=np.int64(2), prune="none"
    )
    for node, rows in rows_by_node(tree, table):
        if not node["is_leaf"]:
            losers = tree.alternatives(table, node["node_id"])
            assert losers.filter("chosen")["feature"].to_list() == [node["split_feature"]]
            for feature, gain in losers.select("feature", "gain").rows():
                best = best_split(rows, [feature], algorithm, "entropy", 1)
                assert gain == pytest.approx(best[0] if best else 0, abs=1e-9)
    with pytest.raises(OptionError, match="no node 99"):
        tree.alternatives(table, 99)
