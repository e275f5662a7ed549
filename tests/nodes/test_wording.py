"""A test reads the same in a fit, after loading and in a rule."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

import plentropy as pe

NOON = dt.datetime(2020, 6, 1, 12)


@pytest.mark.parametrize(
    ("values", "dtype", "midpoint", "shortest"),
    [
        ([5, 6], pl.Int64, "5", "5"),
        ([-6, -5], pl.Int8, "-6", "-6"),
        ([93, 140], pl.UInt16, "116", "100"),
        ([2**62 + 1, 2**62 + 2], pl.Int64, str(2**62 + 1), str(2**62 + 1)),
        ([1498.25, 1505.5], pl.Float64, "1501.875", "1500"),
        ([0.1, 0.2], pl.Float64, "0.15", "0.1"),
        ([1.25e-5, 2.25e-5], pl.Float64, "1.75e-05", "2e-05"),
        ([0.5e-7, 1.5e-7], pl.Float32, "1e-07", "1e-07"),
        ([Decimal("1.10"), Decimal("1.30")], pl.Decimal(5, 2), "1.20", "1.20"),
        ([dt.date(2020, 1, 1), dt.date(2020, 1, 5)], pl.Date, "2020-01-03", "2020-01-03"),
        (
            [NOON, NOON + dt.timedelta(seconds=1)],
            pl.Datetime("ms", "Asia/Kolkata"),
            "2020-06-01 17:30:00.5+05:30",
            "2020-06-01 17:30+05:30",
        ),
        ([dt.time(9, 50), dt.time(10, 30)], pl.Time, "10:10", "10:00"),
        ([dt.timedelta(minutes=50), dt.timedelta(minutes=90)], pl.Duration("us"), "1h 10m", "1h"),
    ],
)
def test_a_threshold_has_one_spelling(values, dtype, midpoint, shortest):
    table = pl.DataFrame({"x": pl.Series(values * 10).cast(dtype), "y": ["a", "b"] * 10})
    for prune, cut in ("none", midpoint), ("auto", shortest):
        tree, words = pe.fit(table, "y", features="x", prune=prune), [f"x <= {cut}", f"x > {cut}"]
        assert tree.nodes["condition"][1:].to_list() == words
        assert pe.load(tree.nodes).nodes["condition"][1:].to_list() == words
        assert tree.rules("a")["rule"].to_list() == words
