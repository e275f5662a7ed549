"""Bins that are saved, edited, refitted and run as SQL.

saved_by_0_1/ holds bins that version 0.1.0 saved, and rows with the answers that it gave them.
"""

import datetime as dt
import math
import sqlite3
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe

SAVED = Path(__file__).with_name("saved_by_0_1")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def rows():
    return pl.read_parquet(SAVED / "rows.parquet")


@pytest.mark.parametrize(("name", "to"), [("supervised", "woe"), ("even", "bin")])
def test_bins_of_the_first_version_open_whole(rows, name, to):
    stored, bins = pl.read_parquet(SAVED / f"{name}.parquet"), pe.Bins(SAVED / f"{name}.parquet")
    assert_frame_equal(bins.table.select(stored.columns), stored)
    answers = rows.select(pl.col(f"{feature} {to}").alias(feature) for feature in bins.features)
    assert_frame_equal(rows.select(bins.apply_all(to=to)), answers)
    assert pe.drift(bins, rows).collect()["psi"].max() == 0


def test_bins_of_the_first_version_are_refitted_once_their_target_is_named(rows):
    bins = pe.Bins(SAVED / "supervised.parquet")
    with pytest.raises(pe.OptionError, match="target="):
        bins.refit(rows)
    np.testing.assert_allclose(bins.refit(rows, "bad").table["woe"], bins.table["woe"], atol=1e-12)


def edited(table, column, at, value):
    return table.with_columns(table[column].clone().scatter(at, value))


def test_a_cut_moved_by_hand_is_renewed_and_checked(rows):
    options = {"features": "age", "positive": False}
    table = pe.discretize(rows, "bad", edges={"age": [30, 50]}, **options).table
    with pytest.warns(UserWarning, match="'age' were edited.*refit"):
        moved = pe.Bins(edited(table, "upper", 0, 35))
    assert moved.table.select("condition", "lower").rows()[:2] == [
        ("age <= 35", None),
        ("35 < age <= 50", 35),
    ]
    assert pl.DataFrame({"age": 33}).select(moved.apply("age")).item() == "age <= 35"
    assert_frame_equal(
        moved.refit(rows).table,
        pe.discretize(rows, "bad", edges={"age": [35, 50]}, **options).table,
    )
    with pytest.warns(UserWarning, match="were edited"):
        assert pe.Bins(table.filter(pl.col("bin") != 0)).table["condition"][0] == "age <= 50"
    with pytest.raises(pe.DataError, match="change that `upper`"):
        pe.Bins(edited(table, "lower", 1, 35))
    for value in 51, None, math.nan:
        with pytest.raises(pe.DataError, match="each value one bin"):
            pe.Bins(edited(table, "upper", 0, value))


def test_categories_moved_by_hand_are_renewed_and_checked(rows):
    table = pe.discretize(rows, "bad", features="job", groups={"job": [["a"], ["b"]]}).table
    with pytest.warns(UserWarning, match="were edited"):
        bins = pe.Bins(table.with_columns(categories=pl.Series([["a", "z"], ["b"], None, None])))
    assert bins.table["condition"][0] == "job in ('a', 'z')"
    with pytest.raises(pe.DataError, match="each value one bin"):
        pe.Bins(table.with_columns(categories=pl.Series([["a", "b"], ["b"], None, None])))


@pytest.mark.parametrize("lacking", [math.nan, None, pl.Series([None], dtype=pl.String)])
def test_one_record_whose_fields_are_missing_in_any_dtype(rows, lacking):
    bins = pe.quantile_bins(rows, columns=["job", "owner", "day", "age"])
    record = pl.DataFrame(dict.fromkeys(bins.features, lacking))
    assert record.select(bins.apply_all()).row(0) == tuple(f"{x} is missing" for x in bins.features)


@pytest.fixture(scope="module")
def odd():
    random, n = np.random.default_rng(0), 500
    k = pl.Series(random.integers(0, 12, n))
    table = pl.DataFrame(
        {
            'a"b': random.choice([-999.0, 0.1, 0.2, 0.3, np.nan, np.inf, -np.inf, 7], n),
            "single": (k / 10).cast(pl.Float32),
            "whole": k.set(k == 3, None).set(k == 4, -999),
            "big": k + 2**60,
            "price": [Decimal(each) / 4 for each in k],
            "day": [dt.date(2020, 1, 1 + each) for each in k],
            "moment": [dt.datetime(2020, 1, 1, each, 0, 0, 500) for each in k],
            "select": random.choice(
                ["o'clock", "", "x,y", "NULL", "好", "A", "a", None], n
            ).tolist(),
            "code": k.cast(pl.Float64) / 2,
            "store": k,
            "flag": (k > 5).set(k == 7, None),
        }
    )
    data = table.with_columns(y=random.random(n) < k.to_numpy() / 12)
    options = {"features": table.columns, "categorical": ["code", "store"], "max_bins": 4}
    return data, pe.discretize(
        data.filter(pl.col("store") != 9), "y", special=[-999, 0.1, ""], **options
    )


@pytest.mark.parametrize("to", ["condition", "bin", "woe", "rate"])
def test_sql_gives_the_answers_of_the_expressions(odd, to, tmp_path):
    data, bins = odd
    data.write_parquet(tmp_path / "rows.parquet")
    expected = data.with_columns(each.name.suffix(f"_{to}") for each in bins.apply_all(to=to))
    duckdb.register("stale", data.with_columns(pl.lit(0).alias(f'a"b_{to}')))
    for table in "data", "stale", str(tmp_path / "rows.parquet"):
        found = duckdb.sql(bins.to_sql(table, to=to)).pl()
        assert_frame_equal(found, expected, check_dtypes=False, check_exact=True)


def test_sql_runs_in_another_dialect(odd):
    data, bins = odd
    names = ['a"b', "whole", "big", "select", "code", "flag"]
    database = sqlite3.connect(":memory:")
    data.select(names).to_pandas().to_sql("loans", database, index=False)
    query = bins.to_sql("loans", to="bin", features=names, dialect="sqlite")
    found = [row[len(names) :] for row in database.execute(query)]
    database.close()
    assert found == data.select(bins.apply(name, to="bin") for name in names).rows()


def test_sql_refuses_names_that_it_would_confuse():
    with pytest.raises(pe.ColumnError, match="'k', 'K'"):
        pe.quantile_bins(pl.DataFrame({"k": [1], "K": [2]})).to_sql("t")
