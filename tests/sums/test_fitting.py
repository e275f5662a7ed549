"""What a sum finds, and what its options do."""

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from plentropy.sums import choice
from tests.sums.tables import KINDS, answers, assert_same_sum, fitted, simulated, splits, terms

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_answers_are_near_the_truth_on_new_rows(kind):
    model, new = fitted(kind, simulated(kind, 4000)), simulated(kind, seed=1)
    error = np.abs(answers(kind, model, new) - new["truth"].to_numpy())
    assert error.mean() < 0.12 * new["truth"].std()


@pytest.mark.parametrize("kind", ["number", "two classes", "events"])
def test_an_additive_signal_gives_one_tree_for_each_term(kind):
    found = [terms(fitted(kind, simulated(kind, 4000, seed))) for seed in range(5)]
    assert found.count([["a"], ["b", "c"], ["shop"]]) >= 4, found


def test_gaps_and_categories_go_where_they_belong():
    conditions = set(fitted("number", simulated("number")).nodes["condition"])
    assert {"a <= 0.5", "a > 0.5 or missing"} <= conditions
    assert any(str(each).startswith("shop in ('q', 't')") for each in conditions)


@every_kind
def test_noise_gives_a_constant(kind):
    sizes = []
    for seed in range(20):
        frame = simulated(kind, 600, seed).with_columns(
            pl.col("a", "b", "c", "shop").shuffle(seed),
            w=np.random.default_rng(seed).lognormal(size=600),
        )
        sizes.append(splits(fitted(kind, frame, weight="w" if seed % 2 else None)))
    assert sizes.count(0) >= 18, sizes


def test_a_constant_sum_answers_the_mean_and_says_why():
    frame = simulated("number")
    model = fitted("number", frame, max_splits=0)
    assert answers("number", model, frame) == pytest.approx(frame["y"].mean())
    assert "constant: max_splits=0" in str(model)


@every_kind
def test_the_order_of_rows_does_not_matter(kind):
    frame = simulated(kind).with_columns(noise=pl.col("b"))  # A twin, so that splits tie.
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert_same_sum(*(fitted(kind, each, min_importance=0) for each in (frame, shuffled)))


@every_kind
@pytest.mark.parametrize("weight", [None, "w"])
def test_counts_are_copies_of_rows(kind, weight):
    random = np.random.default_rng(2)
    frame = simulated(kind, 500).with_columns(n=random.integers(4, size=500), w=random.random(500))
    copies = frame[np.arange(500).repeat(frame["n"])]
    options = {"weight": weight, "max_splits": 12}
    assert_same_sum(fitted(kind, frame, count="n", **options), fitted(kind, copies, **options))


@every_kind
def test_weights_are_relative(kind):
    frame = simulated(kind).with_columns(w=np.random.default_rng(3).lognormal(size=1500))
    heavier = frame.with_columns(pl.col("w") * 1e6)
    assert_same_sum(fitted(kind, frame, weight="w"), fitted(kind, heavier, weight="w"))


def test_weights_decide_between_rows_that_disagree():
    frame = simulated("number").with_columns(w=9.0)
    mixed = pl.concat([frame, frame.with_columns(y=-pl.col("y"), w=1.0)])
    found = answers("number", fitted("number", mixed, weight="w"), frame)
    assert np.polyfit(frame["truth"], found, 1)[0] == pytest.approx(0.8, abs=0.04)


def smooth(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    x = random.random((4, rows))
    y = np.sin(7 * x[0]) * (1 + x[1]) + x[1] * x[2] + x[0] + random.normal(0, 0.2, rows)
    return pl.DataFrame(dict(zip("abcd", x, strict=True))).with_columns(y=y)


def test_the_gains_add_up_to_what_the_sum_explains():
    frame = smooth()
    model = pe.fit_sum(frame, "y", max_splits=12)
    left = frame.select((model.predict() - pl.col("y")).pow(2).sum()).item()
    gained = (model.nodes["gain"] * model.nodes["weight"]).sum()
    assert gained == pytest.approx(frame["y"].var(ddof=0) * len(frame) - left, rel=1e-6)


def test_max_splits_bounds_the_sum_and_more_fit_better():
    frame, errors = smooth(), []
    for most in (1, 3, 8, 20):
        model = pe.fit_sum(frame, "y", max_splits=most)
        assert splits(model) == most
        errors.append(frame.select((model.predict() - pl.col("y")).pow(2).mean()).item())
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_max_depth_bounds_every_tree(depth):
    assert pe.fit_sum(smooth(), "y", max_depth=depth, max_splits=15).nodes["depth"].max() == depth


def test_min_samples_leaf_bounds_every_leaf():
    nodes = pe.fit_sum(smooth(), "y", min_samples_leaf=300).nodes
    assert nodes["rows"].min() >= 300 and nodes["depth"].max() >= 2


def test_a_higher_floor_gives_fewer_splits_and_a_note():
    low, high = (pe.fit_sum(smooth(), "y", min_importance=each) for each in (0.02, 0.3))
    assert splits(high) < splits(low) and "The floor ended this sum" in str(high)


@pytest.mark.parametrize("depth", [None, 1])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_monotone_column_never_turns_the_answer_back(depth, way, labelled):
    frame = smooth(1200).with_columns(a=pl.when(pl.col("d") > 0.1).then("a"))
    frame = frame.with_columns(pl.col("y") > 0.8) if labelled else frame
    model = pe.fit_sum(frame, "y", monotone={"a": way}, max_depth=depth, max_splits=15)
    grid = frame.drop("a").head(60).join(pl.DataFrame({"a": np.linspace(0, 1, 200)}), how="cross")
    found = grid.select(model.predict_proba(True) if labelled else model.predict()).to_numpy()
    steps = np.diff(found.reshape(60, 200)) * way
    assert steps.min() >= -1e-12 and steps.max() > 0.01


@every_kind
def test_a_scorecard_is_stumps_that_keep_the_main_effects(kind):
    frame = simulated(kind, 3000)
    model = fitted(kind, frame, max_depth=1)
    assert model.nodes["depth"].max() == 1
    assert {each for (each,) in terms(model)} >= {"a", "c", "shop"}
    assert np.corrcoef(answers(kind, model, frame), frame["truth"])[0, 1] > 0.85


def test_a_scorecard_gives_each_bin_and_category_its_own_level():
    random = np.random.default_rng(0)
    x, shop, gap = random.integers(4, size=3000), random.integers(4, size=3000), np.arange(3000) % 5
    y = np.where(gap == 0, 7.0, np.array([0, 3, 1, 2])[x]) + np.array([5, 0, 9, 2])[shop]
    frame = pl.DataFrame({"x": np.where(gap == 0, np.nan, x), "shop": shop.astype(str), "y": y})
    model = pe.fit_sum(frame, "y", max_depth=1)
    np.testing.assert_allclose(frame.select(model.predict()).to_series(), y, atol=0.03)


def test_old_estimates_cost_little_accuracy(monkeypatch):
    frame, new = smooth(), smooth(seed=1)

    def error():
        model = pe.fit_sum(frame, "y", max_splits=25)
        return new.select((model.predict() - pl.col("y")).pow(2).mean()).item()

    thorough = error()
    monkeypatch.setattr(choice, "SCREENED_VALUES", 1)
    monkeypatch.setattr(choice, "SEARCHED_VALUES", 1)
    assert error() < thorough * 1.1


def test_a_long_table_with_many_categories_and_values():
    random, rows = np.random.default_rng(0), 70_000
    x, shop = random.normal(size=rows), random.integers(300, size=rows)
    truth = (x > 0.3) + 0.5 * (shop % 3 == 0)
    frame = pl.DataFrame(
        {"x": x, "shop": shop.astype(str), "y": truth + random.normal(0, 0.3, rows)}
    )
    model = pe.fit_sum(frame, "y")
    assert terms(model) == [["shop"], ["x"]]
    assert np.abs(frame.select(model.predict()).to_series().to_numpy() - truth).mean() < 0.01
    assert_same_sum(model, pe.fit_sum(frame.reverse(), "y"))
