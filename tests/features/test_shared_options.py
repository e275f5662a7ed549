"""Options that mean the same in every function of whole tables, and columns that are suspect."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe

CALLS = {
    "profile": lambda data, **options: pe.profile(data, **options).collect(),
    "rank": lambda data, **options: pe.rank_features(data, "y", **options).collect(),
    "select": lambda data, **options: pe.select_features(data, "y", 9, **options).collect(),
    "matrix": lambda data, **options: pe.mutual_information_matrix(data, **options).collect(),
    "discretize": lambda data, **options: pe.discretize(data, "y", **options).table,
    "limited": lambda data, **options: (
        pe.discretize(data, "y", max_bins=3, min_share=0.1, **options).table
    ),
    "quantiles": lambda data, **options: pe.quantile_bins(data, **options).table,
    "drift": lambda data, **options: pe.drift(data, data.filter("y"), **options).collect(),
}
SUPERVISED = ("rank", "select", "discretize", "limited")
SCREENING = (*SUPERVISED, "quantiles", "drift")


def call(name, data, features=None, **options):
    return CALLS[name](
        data, **{"features" if name in SUPERVISED else "columns": features}, **options
    )


def assert_same(left, right):
    assert_frame_equal(left, right, rel_tol=1e-7, abs_tol=1e-10)


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(0), 400
    x, store = random.normal(size=n), random.integers(0, 60, n)
    return pl.DataFrame(
        {
            "x": x,
            "store": store,
            "grade": np.array(list("CAB"))[store % 3],
            "y": random.random(n) < 0.2 + 0.3 * (x > 0) + 0.4 * (store % 2),
            "n": random.choice([0, 1, 1, 2, 30, None], n).tolist(),
            "w": random.uniform(0.5, 2, n),
        }
    )


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("name", CALLS)
def test_counts_equal_the_expanded_rows(data, name, weight):
    expanded = data[np.repeat(range(data.height), data["n"].fill_null(0))].drop("n")
    options = {"weight": weight, "exclude": "w", "categorical": "store"}
    assert_same(call(name, data, count="n", **options), call(name, expanded, **options))


def test_six_rows_that_stand_for_16500():
    counts = [9_000, 500, 4_000, 1_000, 1_000, 1_000]
    data = pl.DataFrame({"band": list("aabbcc"), "y": [False, True] * 3, "n": counts})
    good, bad = (np.array(counts[at::2]) / sum(counts[at::2]) for at in (0, 1))
    iv = ((bad - good) * np.log(bad / good)).sum()
    assert call("discretize", data, count="n")["iv"].sum() == pytest.approx(iv, rel=0.002)
    assert call("rank", data, count="n")["p_value"].item() < 1e-100
    assert pe.huffman(data, "band", count="n").table["count"].to_list() == [9_500, 5_000, 2_000]
    assert pe.fixed_code(data, "y", count="n").table["count"].to_list() == [14_000, 2_500]


@pytest.mark.parametrize("name", CALLS)
def test_boolean_and_missing_weights_choose_rows(data, name):
    data = data.drop("w").with_columns(n=pl.col("n") > 1)
    assert_same(call(name, data, weight="n"), call(name, data.filter("n").drop("n")))


@pytest.mark.parametrize("option", ["weight", "count"])
@pytest.mark.parametrize("name", CALLS)
def test_unsound_amounts_are_refused(data, name, option):
    with pytest.raises(pe.DataError, match="not negative, but 'x'"):
        call(name, data, **{option: "x"})
    with pytest.raises(pe.ColumnError, match="must be numbers"):
        call(name, data, **{option: "grade"})


@pytest.mark.parametrize("name", CALLS)
def test_selectors_choose_columns(data, name):
    chosen = call(name, data, [cs.float(), cs.string()], exclude=cs.starts_with("w"))
    assert_same(chosen, call(name, data, ["x", "grade"]))


@pytest.mark.parametrize("name", CALLS)
def test_categorical_numbers_are_read_as_their_text(data, name):
    options = {"features": ["store", "grade"], "categorical": "store"}
    words = cs.by_name("condition", "feature_dtype", require_all=False)
    text = call(name, data.cast({"store": pl.String}), **options).drop(words)
    for dtype in pl.Int64, pl.Float64:
        assert_same(call(name, data.cast({"store": dtype}), **options).drop(words), text)


@pytest.mark.parametrize("name", CALLS)
def test_an_order_must_place_every_category(data, name):
    with pytest.raises(pe.DataError, match="'grade' holds 'C'"):
        call(name, data, ordered={"grade": ["A", "B"]})


@pytest.mark.parametrize("name", ["rank", "select", "matrix"])
def test_ordered_categories_are_binned_as_their_places(data, name):
    order = [f"level {place * 7 % 60}" for place in range(60)]
    named = data.with_columns(store=pl.Series(order).gather(data["store"]))
    assert_same(call(name, named, ordered={"store": order}), call(name, data))


def test_even_bins_of_ordered_categories_join_neighbours():
    data = pl.DataFrame({"size": ["S", "M", "L", "XL"] * 5})
    table = call("quantiles", data, ordered={"size": ["XS", "S", "M", "L", "XL"]}, bins=2)
    assert table["categories"].to_list() == [["XS", "S", "M"], ["L", "XL"], None, None]


@pytest.mark.parametrize("name", ["rank", "select"])
@pytest.mark.parametrize(("target", "positive"), [("grade", "A"), ("store", 7), ("store", "7")])
def test_positive_is_one_class_against_the_rest(data, name, target, positive):
    data = data.select("x", "w", y=target)
    alone = data.with_columns(pl.col("y").cast(pl.String) == str(positive))
    assert_same(call(name, data, positive=positive), call(name, alone))


@pytest.mark.parametrize("name", ["profile", "rank", "drift"])
def test_over_takes_expressions(data, name):
    days = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 21)
    data, week = data.with_columns(ts=days), pl.col("ts").dt.truncate("1w")
    found = call(name, data, over=week)
    assert found["ts"].unique().sort().to_list() == [dt.date(2024, 1, day) for day in (1, 8, 15)]
    assert_same(found, call(name, data.with_columns(week), over="ts"))
    assert_same(call(name, data, over=week.alias("week")), found.rename({"ts": "week"}))


@pytest.mark.parametrize("name", SCREENING)
def test_an_identifier_is_left_out_unless_named(data, name):
    numbered = data.sort("y").with_row_index("rownames")
    with pytest.warns(UserWarning, match="Left out 'rownames'"):
        assert_same(call(name, numbered), call(name, numbered.drop("rownames")))
    with pytest.warns(UserWarning, match="Left out 'rownames'"):
        assert_same(call(name, numbered, cs.integer()), call(name, numbered, ["store", "n"]))
    with warnings.catch_warnings(action="error"):
        assert call(name, numbered, ["rownames"])[0, 0] == "rownames"
        assert "store_id" in call(name, data.rename({"store": "store_id"})).to_series()


@pytest.mark.parametrize("name", [*SCREENING, "matrix"])
def test_numbers_held_as_text_are_pointed_out(data, name):
    charges = pl.when(pl.col("store") > 0).then(pl.col("w").round(2).cast(pl.String))
    data = data.with_columns(charges=charges.otherwise(pl.lit(" ")))
    with pytest.warns(UserWarning, match="'charges' holds numbers as text"):
        call(name, data)
    with warnings.catch_warnings(action="error"):
        call(name, data, categorical="charges")
