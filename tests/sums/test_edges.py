"""Awkward tables, bad input and refusals."""

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import ColumnError, DataError, LimitError, OptionError, PlentropyError
from tests.sums.tables import KINDS, answers, fitted, simulated, splits


def test_classes_that_one_cut_separates_get_finite_and_confident_scores():
    frame = pl.select(x=pl.int_range(1000) % 100).with_columns(y=pl.col("x") >= 40)
    model = pe.fit_sum(frame, "y")
    sure = frame.select(model.predict_proba(True)).to_series().to_numpy()
    assert splits(model) == 1
    assert ((sure[frame["y"]] > 0.98) & (sure[frame["y"]] < 1)).all()
    assert ((sure[~frame["y"]] < 0.02) & (sure[~frame["y"]] > 0)).all()


@pytest.mark.parametrize("rows", [120, 600, 6000])
@pytest.mark.parametrize("options", [{}, {"max_splits": 20}])
@pytest.mark.parametrize("kind", ["number", "events", "two classes"])
def test_a_signal_without_noise_gets_no_needless_split(kind, rows, options):
    young, urban = pl.col("age") < 20, pl.col("urban")
    y = {"number": 2.0 * young + urban, "events": (2 + 4 * young) * (1 + urban)}.get(kind, young)
    frame = pl.select(age=pl.int_range(rows) % 60, urban=pl.int_range(rows) // 60 % 2 == 0)
    criterion = "poisson" if kind == "events" else None
    model = pe.fit_sum(frame.with_columns(y=y), "y", criterion=criterion, **options)
    assert splits(model) == (1 if kind == "two classes" else 2)


@pytest.mark.parametrize("others", [["fine"], ["fine", "good"]])
def test_a_small_sure_segment_of_a_rare_class_is_found(others):
    random = np.random.default_rng(0)
    y = np.where(random.random(20_000) < 0.002, "bad", random.choice(others, 20_000))
    y[:15] = "bad"
    frame = pl.DataFrame({"flag": np.arange(20_000) < 15, "x": random.random(20_000), "y": y})
    risk = frame.select(pe.fit_sum(frame, "y").predict_proba("bad")).to_series()
    assert risk[:15].min() > 0.7 and risk[15:].max() < 0.004


def test_a_segment_with_a_far_higher_rate_is_not_flattened():
    random = np.random.default_rng(0)
    rate = np.where(np.arange(5000) < 25, 200.0, 0.05)
    frame = pl.DataFrame({"flag": rate > 1, "x": random.random(5000), "y": random.poisson(rate)})
    found = frame.select(pe.fit_sum(frame, "y", criterion="poisson").predict()).to_series()
    np.testing.assert_allclose(found, rate, rtol=0.2)


def test_a_declared_class_without_rows_gets_no_probability():
    frame = simulated("two classes").with_columns(pl.col("y").cast(pl.Enum(["k0", "k1", "k2"])))
    model = fitted("two classes", frame)
    assert frame.select(model.predict_proba("k2").max()).item() < 1e-3
    assert np.abs(answers("two classes", model, frame) - frame["truth"].to_numpy()).mean() < 0.05


@pytest.mark.parametrize(("scale", "shift"), [(1e150, 0), (1e-150, 0), (1e300, 0), (1, 1e11)])
def test_the_size_of_a_target_changes_only_the_units(scale, shift):
    frame = simulated("number")
    moved = frame.with_columns(pl.col("y") * scale + shift)
    found = (answers("number", fitted("number", moved), frame) - shift) / scale
    np.testing.assert_allclose(found, answers("number", fitted("number", frame), frame), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_unit_of_exposure_changes_only_the_rates(scale):
    frame = simulated("events")
    found = answers("events", fitted("events", frame.with_columns(pl.col("years") * scale)), frame)
    expected = answers("events", fitted("events", frame), frame)
    np.testing.assert_allclose(found * scale, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "options"), [("only", {}), (2.5, {}), (True, {}), (3, {"criterion": "poisson"})]
)
@pytest.mark.parametrize("rows", [1, 100])
def test_a_target_that_never_varies_is_its_own_answer(y, options, rows):
    frame = pl.select(x=pl.int_range(rows) % 7, y=pl.lit(y))
    model = pe.fit_sum(frame, "y", **options)
    assert splits(model) == 0
    assert frame.select(model.predict()).to_series().to_list() == pytest.approx([y] * rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("depth", [None, 1])
def test_columns_that_are_empty_constant_or_infinite(kind, depth):
    frame = simulated(kind).with_columns(
        a=pl.when(pl.col("a") > 0.9).then(np.inf).otherwise("a"),
        b=pl.lit(None, pl.Float64),
        c=pl.lit(1),
        shop=pl.lit(None, pl.String),
    )
    model = fitted(kind, frame, max_depth=depth)
    assert model.nodes["split_feature"].drop_nulls()[0] == "a"
    assert np.isfinite(answers(kind, model, frame)).all()


def test_no_useful_column_gives_the_shares_of_the_classes():
    frame = pl.select(x=pl.repeat(1, 100), y=pl.int_range(100) < 30)
    found = frame.select(pe.fit_sum(frame, "y").predict_proba(True)).to_series()
    assert found.to_list() == pytest.approx([0.3] * 100)


def test_rows_without_a_target_are_left_out_and_counted():
    frame = simulated("number").with_columns(y=pl.when(pl.int_range(1500) >= 100).then("y"))
    model = fitted("number", frame)
    assert model.nodes["rows"][0] == 1400 and "100" in str(model).partition("node ")[0]


def test_a_textbook_table_gets_splits_and_a_warning(watermelon):
    model = pe.fit_sum(watermelon, watermelon.columns[-1])
    assert splits(model) > 0 and "rows prove little" in str(model)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"max_splits": -1}, OptionError, "max_splits"),
        ({"max_splits": 2.5}, OptionError, "max_splits"),
        ({"max_splits": 1001}, LimitError, "1,000"),
        ({"max_depth": -1}, OptionError, "max_depth"),
        ({"min_importance": 2}, OptionError, "min_importance"),
        ({"criterion": "gini"}, OptionError, "log loss"),
        ({"client": object()}, OptionError, "one place"),
        ({"memory_limit": "100KB"}, LimitError, "all rows in memory"),
        ({"max_leaves": 4}, (OptionError, TypeError), "max_leaves"),
        ({"monotone": {"shop": 1}}, PlentropyError, "shop"),
        ({"weight": "absent"}, ColumnError, "absent"),
    ],
)
def test_refusals_name_the_cause(options, error, words):
    with pytest.raises(error, match=words):
        fitted("two classes", simulated("two classes"), **options)


def test_bad_targets_are_refused():
    frame = pl.select(x=pl.int_range(2020) % 7, y=pl.int_range(2020) % 101)
    with pytest.raises(LimitError, match="at most 100 classes"):
        pe.fit_sum(frame, "y", task="classification")
    with pytest.raises(PlentropyError, match="task="):
        pe.fit_sum(frame, "y")
    with pytest.raises(DataError, match="no rows"):
        pe.fit_sum(frame.clear(), "y", task="regression")
    with pytest.raises(DataError, match="needs counts"):
        pe.fit_sum(frame.with_columns(pl.col("y") - 5), "y", criterion="poisson")
    with pytest.raises(PlentropyError, match="monotone"):
        fitted("three classes", simulated("three classes"), monotone={"a": 1})
