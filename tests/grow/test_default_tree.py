"""The tree that `fit` gives with no options finds what is there, and nothing else."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_friedman1
from sklearn.tree import DecisionTreeRegressor

import plentropy as pe


def noise(rng, rows):
    return pl.DataFrame(rng.normal(size=(rows, 4))).with_columns(
        whole=rng.integers(0, 30, rows), kind=rng.integers(0, 6, rows).astype(str)
    )


TARGETS = {
    "classes": lambda rng, rows: rng.integers(0, 2, rows),
    "rare": lambda rng, rows: rng.random(rows) < 0.03,
    "gaussian": lambda rng, rows: rng.normal(size=rows),
    "lognormal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", TARGETS)
def test_noise_gives_a_single_leaf(kind, weighted):
    leaves = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = noise(rng, 1_000).with_columns(y=TARGETS[kind](rng, 1_000))
        if weighted:
            table = table.with_columns(w=rng.lognormal(size=1_000))
        leaves += pe.fit(table, "y", weight="w" if weighted else None).nodes.height == 1
    assert leaves >= 18


def test_a_rare_class_is_found():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.random(5_000)
        rare = rng.random(5_000) < np.where(x > 0.9, 0.055, 0.005)
        tree = pe.fit(noise(rng, 5_000).with_columns(x=x, y=rare), "y")
        found += tree.nodes["split_feature"][0] == "x"
    assert found >= 9


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_many_valued_strings_are_never_split_on(seed, regression):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=2_000)
    outcome = x + rng.normal(size=2_000) > 0
    strings = {f"of_{n}": rng.integers(0, n, 2_000).astype(str) for n in (100, 500, 2_000)}
    table = pl.DataFrame({"id": rng.permutation(2_000).astype(str), **strings, "x": x})
    tree = pe.fit(table.with_columns(y=outcome * 10.0 if regression else outcome), "y")
    assert tree.features == ["x"]
    assert "id" in tree.summary()


def test_an_interaction_with_no_main_effect_is_found():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 400)) < 0.5
    table = pl.DataFrame({"a": a, "b": b, "y": a ^ b})
    assert table.select((pe.fit(table, "y").predict() == pl.col("y")).all()).item()


def test_regression_beats_the_best_scikit_learn_tree():
    x, y = make_friedman1(12_000, noise=1, random_state=0)
    table = pl.DataFrame(x).with_columns(y=y)
    tree = pe.fit(table[:6_000], "y")
    mine = table[6_000:].select(((tree.predict() - pl.col("y")) ** 2).mean()).item()
    peers = [
        DecisionTreeRegressor(min_samples_leaf=n, random_state=0) for n in (1, 2, 5, 10, 20, 50)
    ]
    errors = [
        np.mean((p.fit(x[:6_000], y[:6_000]).predict(x[6_000:]) - y[6_000:]) ** 2) for p in peers
    ]
    assert mine < min(errors)


def test_the_summary_says_what_was_left_out_and_what_leaks():
    table = pl.DataFrame({"y": [0, 1] * 20 + [None], "x": range(41)}).with_columns(
        refunded=pl.col("y") == 1, day=pl.date(2020, 1, 1), tags=pl.lit([1])
    )
    summary = pe.fit(table, "y").summary()
    for words in ("missing target", "day", "tags", "'refunded' alone explains 100%"):
        assert words in summary
    assert "does better than chance" in pe.fit(table, "y", features=["x"]).summary()
    assert "only one value" in pe.fit(table.filter(y=1), "y").summary()
