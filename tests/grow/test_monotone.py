"""`monotone=`: answers never turn back, and move as little as they must."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.optimize import nnls

import plentropy as pe
from plentropy.nodes import monotone
from tests.grow.oracle import random_table
from tests.grow.public import counted


def projected(values, weight, pairs):
    """The nearest values with each pair in order, from the dual of the quadratic programme."""
    steps = np.zeros((len(values), len(pairs)))
    for at, (low, high) in enumerate(pairs):
        steps[low, at], steps[high, at] = -1, 1
    root = np.sqrt(weight)
    forces, _ = nnls(steps / root[:, None], -root * values, maxiter=100_000)
    return values + steps @ forces / weight


@pytest.mark.parametrize("seed", range(20))
def test_isotonic_regression_is_the_quadratic_programmes(seed):
    rng = np.random.default_rng(seed)
    values, weight = rng.normal(size=25).round(seed % 3), rng.lognormal(size=25)
    pairs = np.array([pair for pair in itertools.combinations(range(25), 2) if rng.random() < 0.15])
    fitted = monotone.isotonic(values, weight, *pairs.T)
    assert fitted == pytest.approx(projected(values, weight, pairs), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_leaves_move_as_little_as_they_must(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, 6, (3, 500))
    table = pl.DataFrame({"a": a, "b": b, "c": c.astype(str), "y": rng.normal(a - b + c % 2, 3)})
    tree = pe.fit(table, "y", monotone={"a": 1, "b": -1}, prune="none", max_depth=5)
    halves = [*np.arange(0, 5.5, 0.5).tolist(), None]
    cells = list(itertools.product(halves, halves, [*"012345", "unseen", None]))
    grid = pl.DataFrame(cells, ["a", "b", "c"], orient="row", infer_schema_length=None)
    stop = dict(zip(cells, grid.select(tree.node_id()).to_series(), strict=True))
    pairs = {
        (stop[a, b, c], stop[above])
        for a, b, c in cells
        for above in [
            (None if a is None else a + 0.5, b, c),
            (a, None if b is None else b - 0.5, c),
        ]
        if above in stop and stop[above] != stop[a, b, c]
    }
    nodes = tree.nodes
    # A category that a split never saw stops there, and no training row did.
    weight = np.where(nodes["is_leaf"], nodes["weight"], 1e-7)
    best = projected(nodes["mean"].to_numpy(), weight, sorted(pairs))
    assert np.abs(best - nodes["mean"].to_numpy()).max() > 0.1
    assert tree.refit(table).summary().count("monotone= moved") == 1
    leaves = nodes["is_leaf"].to_numpy()
    assert nodes["prediction"].to_numpy()[leaves] == pytest.approx(best[leaves], abs=1e-4)


def test_rates_that_already_obey_are_kept():
    cells = [(0, "n", 9_000, 0.02), (0, "y", 500, 0.5), (1, "n", 9_000, 0.3), (1, "y", 500, 0.6)]
    table = counted(["dti", "arrears"], cells)
    tree = pe.fit(table, "y", count="n", monotone={"dti": 1})
    answers = table.filter("y").select(tree.predict_proba(True)).to_series().to_list()
    assert answers == pytest.approx([0.02, 0.5, 0.3, 0.6], abs=0.02)
    assert "moved" not in tree.summary()


def least_step(tree, table, label):
    grid = table.head(150).drop("f").with_row_index()
    grid = grid.join(pl.select(f=pl.linear_space(-3, 3, 60)), how="cross").sort("f")
    answer = tree.predict() if label is None else tree.predict_proba(label)
    return grid.select(answer.diff().over("index").min()).item()


OPTIONS = {"features": list("ficzb"), "max_depth": 7}


@pytest.mark.parametrize(
    "options", [{"prune": "none"}, {}, {"prune": "cv", "folds": 2}, {"max_leaves": 9}]
)
@pytest.mark.parametrize("label", ["k1", None])
def test_answers_never_turn_back(label, options):
    table = random_table(6, rows=1_000, classes=2 if label else 0, missing=0.05)
    tree = pe.fit(table, "y", monotone={"f": 1}, **OPTIONS, **options)
    assert "f" in tree.features and least_step(tree, table, label) >= 0
    assert "f" not in pe.fit(table, "y", monotone={"f": -1}, **OPTIONS | {"max_depth": 1}).features


def test_a_tree_too_large_to_solve_exactly_still_obeys(monkeypatch):
    monkeypatch.setattr(monotone, "MOST_EXACT", 5)
    table = random_table(6, rows=1_000, missing=0.05)
    tree = pe.fit(table, "y", monotone={"f": 1}, prune="none", **OPTIONS)
    assert least_step(tree, table, "k1") >= 0


def test_a_revised_tree_still_obeys_whichever_class_is_shown():
    table, other = (random_table(seed, rows=600, missing=0.05) for seed in (6, 7))
    tree = pe.fit(table, "y", monotone={"f": 1}, prune="none", **OPTIONS)
    mirrored = pe.fit(table, "y", monotone={"f": -1}, positive="k0", prune="none", **OPTIONS)
    assert mirrored.nodes["condition"].equals(tree.nodes["condition"])
    for each in mirrored, tree.relabel(positive="k0"), mirrored.relabel(positive="k1"):
        for revised in each.refit(other), each.prune(max_leaves=12), each.regrow(other, 1):
            assert least_step(revised, table, "k1") >= 0
            assert revised.evaluate(other, positive="k1")["auc"][0] > 0.6
