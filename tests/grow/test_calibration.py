"""A leaf's answer is the rate of its segment, whatever else the table holds."""

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from tests.grow.public import counted, expanded, public_table


def scored(tree, **values):
    return pl.DataFrame([values]).select(tree.predict(), tree.predict_proba(True)).row(0)


def test_a_flagged_segment_gets_its_own_rate():
    table = expanded(counted(["flag"], [(False, 396_000, 0.0496), (True, 4_000, 0.09)]))
    assert scored(pe.fit(table, "y"), flag=True)[1] == pytest.approx(0.09, abs=0.004)


@pytest.mark.parametrize("rows", [2_000, 200_000])
def test_a_segment_where_all_fail_is_labelled_so(rows):
    table = expanded(counted(["flag"], [(False, rows - 15, 0.05), (True, 15, 1.0)]))
    label, probability = scored(pe.fit(table, "y"), flag=True)
    assert label is True and probability > 0.85


def test_a_weak_but_certain_difference_is_kept():
    table = public_table("AER", "Fertility")
    tree = pe.fit(table, "morekids", features=["afam"])
    rates = table.group_by("afam").agg(rate=(pl.col("morekids") == "yes").mean())
    answers = rates.select(tree.predict_proba("yes"))["probability"]
    assert answers.to_list() == pytest.approx(rates["rate"].to_list(), abs=0.005)


def simulated(rng, rows, base):
    """Steps, an interaction and a slope in the log odds, beside a column of noise."""
    table = pl.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "ratio": rng.random(rows),
            "region": rng.integers(0, 6, rows),
            "flag": rng.random(rows) < 0.04,
            "noise": rng.normal(size=rows),
        }
    )
    age, ratio, region, flag, _ = map(pl.col, table.columns)
    terms = age < 30, ratio - 0.5, region.is_in([1, 4]) & (ratio > 0.6), flag
    odds = sum(term * size for term, size in zip(terms, rng.normal(0, 1, 4), strict=True))
    truth = 1 / (1 + (odds.mean() - odds).exp() * (1 - base) / base)
    return table.with_columns(truth=truth).with_columns(y=pl.col("truth") > rng.random(rows))


def test_leaves_lie_within_three_standard_errors_of_their_true_rates():
    rng, errors = np.random.default_rng(0), []
    for rows, repeats in (2_000, 4), (20_000, 2), (100_000, 1), (500_000, 1):
        for base in [0.005, 0.05, 0.2, 0.5][:: 3 if rows > 100_000 else 1] * repeats:
            table = simulated(rng, rows, base)
            tree = pe.fit(table, "y", exclude="truth", categorical="region")
            leaves = table.group_by(tree.node_id()).agg(pl.mean("truth"), pl.len())
            answer, truth = pl.col("probabilities").list.last(), pl.col("truth")
            error = (answer - truth).abs() / (truth * (1 - truth) / pl.col("len")).sqrt()
            errors += leaves.join(tree.nodes, on="node_id").select(error).to_series().to_list()
    assert len(errors) > 150
    assert np.mean(np.array(errors) <= 3) >= 0.97


@pytest.mark.parametrize(("size", "rate"), [(15, 1.0), (200, 0.5), (3_000, 0.2)])
def test_unrelated_rows_leave_a_sure_segment_alone(size, rate):
    def answer(others):
        cells = [(False, "a", others, 0.03), (False, "b", others, 0.07), (True, "a", size, rate)]
        tree = pe.fit(counted(["flag", "kind"], cells), "y", count="n")
        return scored(tree, flag=True, kind="a")[1]

    answers = [answer(others) for others in (2_000, 20_000, 250_000)]
    assert max(answers) - min(answers) < 0.04
    assert answers == pytest.approx([rate] * 3, abs=0.11 if size < 50 else 0.03)


@pytest.mark.parametrize("prune", ["cv", "pre", "post"])
def test_pruning_a_rare_class_beats_a_constant(prune):
    table = public_table("modeldata", "lending_club")
    train, checks, test = (table.gather_every(3, start) for start in range(3))
    if prune == "cv":
        tree = pe.fit(pl.concat([train, checks]), "Class", prune="cv", folds=5)
    else:
        tree = pe.fit(train, "Class", prune=prune, validation=checks)
    figures = tree.evaluate(test).row(0, named=True)
    assert figures["log_loss"] < figures["constant_log_loss"]
    assert tree.nodes["probabilities"].explode().min() > 0


def test_no_leaf_rests_on_a_row_or_two():
    table = public_table("ISLR", "Default")
    tree = pe.fit(table, "default")
    assert tree.nodes["rows"].min() >= 4 and tree.rules()["rows"].head(2).min() >= 30
    assert set(table.filter(pl.col("balance") < 1_200).select(tree.predict()).to_series()) == {"No"}


@pytest.mark.parametrize(
    ("name", "target"), [("ames", "Sale_Price"), ("deliveries", "time_to_delivery")]
)
def test_intervals_cover_nine_held_out_rows_in_ten(name, target):
    table = public_table("modeldata", name)
    is_held = np.random.default_rng(0).random(table.height) < 0.25
    tree = pe.fit(table.filter(~is_held), target, task="regression")
    inside = pl.col(target).is_between(tree.predict_quantile(0.05), tree.predict_quantile(0.95))
    assert 0.87 <= table.filter(is_held).select(inside.mean()).item() <= 0.93


def test_quantiles_of_large_leaves_are_their_rows():
    rng = np.random.default_rng(0)
    flag = rng.random(20_000) < 0.5
    table = pl.DataFrame({"flag": flag, "y": rng.lognormal(flag * 2.0, 0.5)})
    tree = pe.fit(table, "y")
    for level in 0.05, 0.5, 0.9:
        pairs = table.with_columns(mine=tree.predict_quantile(level)).group_by("flag")
        for _, mine, exact in pairs.agg(pl.first("mine"), pl.quantile("y", level)).rows():
            assert mine == pytest.approx(exact, rel=0.015)
