"""Pruning a fitted tree."""

import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_friedman1
from sklearn.tree import DecisionTreeRegressor

import plentropy as pe
from plentropy.nodes import leaf_limit
from tests.grow.oracle import assert_same_tree, random_table
from tests.grow.public import counted, expanded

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
    on_path = [tree.prune(complexity=each) for each in tree.pruning_path()["complexity"][::40]]
    assert small.evaluate(held)["rmse"][0] <= min(
        each.evaluate(held)["rmse"][0] for each in on_path
    )


@pytest.mark.parametrize("options", [{}, {"risk": "errors", "one_se": True}, {"algorithm": "c45"}])
def test_cross_validation_takes_a_weighted_class_of_one_row(options):
    table = pl.DataFrame({"x": range(61), "y": ["a"] * 30 + ["b"] * 30 + ["rare"]})
    tree = pe.fit(table, "y", prune="cv", folds=3, class_weight={"rare": 5}, **options)
    assert table.head(55).select((tree.predict() == pl.col("y")).all()).item()


def test_cross_validation_chooses_as_separate_fits_would():
    table = random_table(5, rows=200, classes=0).select("f", "i", "c", "y").sort("y")
    whole = pe.fit(table, "y", prune="none", min_samples_leaf=15)
    steps = whole.pruning_path()["complexity"].to_numpy()[::-1]
    trials = [*np.sqrt(steps[:-1] * steps[1:]), 2.0]
    losses = np.zeros(len(trials))
    for fold in range(2):
        held, rest = table.gather_every(2, fold), table.gather_every(2, 1 - fold)
        tree = pe.fit(rest, "y", prune="none", min_samples_leaf=15)
        answers = (tree.prune(complexity=each).predict() for each in trials)
        losses += [held.select(((each - pl.col("y")) ** 2).sum()).item() for each in answers]
    best = whole.prune(complexity=steps[losses <= losses.min() * (1 + 1e-9)].max())
    assert best.nodes.height > 1
    assert_same_tree(pe.fit(table, "y", prune="cv", folds=2, min_samples_leaf=15), best)


def test_counting_errors_is_the_default_for_id3_and_an_option_for_cart():
    table = expanded(counted(["x"], [("a", 500, 0.02), ("b", 500, 0.3)]))
    options = {"prune": "pre", "validation": table}
    assert pe.fit(table, "y", **options).nodes.height == 3
    assert pe.fit(table, "y", risk="errors", **options).nodes.height == 1
    assert pe.fit(table, "y", algorithm="id3", **options).nodes.height == 1
    assert pe.fit(table, "y", algorithm="id3", risk="log_loss", **options).nodes.height == 3


def test_halving_a_large_tree_takes_work_in_step_with_its_size(monkeypatch):
    cells, shared = [], leaf_limit._Knapsack._shared

    def noted(self, earlier, later, budget):
        cells.append(len(earlier[1]) * len(later[1]))
        return shared(self, earlier, later, budget)

    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.random((4_000, 3))).with_columns(y=rng.normal(size=4_000))
    tree = pe.fit(table, "y", prune="none")
    monkeypatch.setattr(leaf_limit._Knapsack, "_shared", noted)
    assert tree.prune(max_leaves=2_000).nodes["is_leaf"].sum() == 2_000
    # The plain programme fills about leaves² / 2 cells: 8,000,000.
    assert 0 < sum(cells) < 25 * tree.nodes.height
