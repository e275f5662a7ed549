"""The test that leads to a node, and that test in words."""

from __future__ import annotations

import datetime as dt
import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from plentropy.nodes.schema import AMONG, EQUALS, KNOWN, MISSING

Threshold = float | int | Decimal
"""In the column's own unit: days for a Date, the time unit for a Datetime (from the UTC epoch)
or Duration, nanoseconds for a Time. An int or Decimal is exact."""

LISTED_CATEGORIES = 30
NANOSECONDS = {"ms": 1_000_000, "us": 1_000, "ns": 1}


class Condition(NamedTuple):
    feature: str
    dtype: pl.DataType
    operator: str
    threshold: Threshold | None = None
    categories: Sequence[str] | None = None
    """For `=` (one) and `in`, as `as_category` writes them; `over=` also tests integers and
    dates this way."""
    missing_share: float = 0.0


def stored_threshold(threshold: Threshold | None) -> tuple[float | None, str | None]:
    """Return the `threshold` and `threshold_exact` columns."""
    if threshold is None or isinstance(threshold, float):
        return threshold, None
    if isinstance(threshold, Decimal):
        return float(threshold), f"{threshold:f}"
    return float(threshold), None if abs(threshold) < 2**53 else str(threshold)


def exact_threshold(threshold: float | None, numeral: str | None) -> Threshold | None:
    """Invert `stored_threshold`, ignoring a numeral that an edit has left behind."""
    if numeral is None or float(numeral) != threshold:
        return threshold
    return Decimal(numeral) if "." in numeral else int(numeral)


def in_words(condition: Condition, *, saw_missing: bool) -> str:
    """Write a test. It says where missing values go if the parent saw some in training."""
    feature, dtype, operator, threshold, categories, missing_share = condition
    if operator in (MISSING, KNOWN):
        return f"{feature} {operator}"
    if operator in (EQUALS, AMONG):
        words = f"{feature} {membership_in_words(categories or (), dtype)}"
    else:
        assert threshold is not None
        words = f"{feature} {operator} {threshold_in_words(threshold, dtype)}"
    return f"{words} or missing" if saw_missing and missing_share == 1 else words


def membership_in_words(categories: Sequence[str], dtype: pl.DataType) -> str:
    shown = list(categories[:LISTED_CATEGORIES])
    if isinstance(dtype, pl.String):
        shown = ["'" + category.replace("'", "''") + "'" for category in shown]
    if len(categories) == 1:
        return f"= {shown[0]}"
    if len(categories) > len(shown):
        shown.append(f"... {len(categories) - len(shown):,} more")
    return f"in ({', '.join(shown)})"


def threshold_in_words(threshold: Threshold, dtype: pl.DataType) -> str:
    """The shortest text that still names the threshold exactly."""
    if isinstance(threshold, Decimal):
        return f"{threshold:f}"
    if dtype.is_temporal() and math.isfinite(threshold):
        return _moment_in_words(math.floor(threshold), dtype)
    if isinstance(dtype, pl.Float32) and as_float32(threshold) == threshold:
        for digits in range(6, 10):
            if as_float32(short := float(f"{threshold:.{digits}g}")) == threshold:
                return repr(short).removesuffix(".0")
    return repr(threshold).removesuffix(".0")


def as_float32(value: float) -> float:
    """Round to the nearest Float32, or to infinity past its range."""
    return float(struct.unpack("f", struct.pack("f", value))[0]) if abs(value) < 3.4e38 else value


def _moment_in_words(count: int, dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Duration):
        return str(pl.Series([count]).cast(dtype).dt.to_string("polars")[0])
    unit = NANOSECONDS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
    seconds, nanoseconds = divmod(count * unit, 10**9)
    try:
        if isinstance(dtype, pl.Date):
            return (dt.date(1970, 1, 1) + dt.timedelta(days=count)).isoformat()
        moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)
    except OverflowError:
        return str(count)
    offset = ""
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        local = pl.Series([moment]).dt.convert_time_zone(dtype.time_zone)
        moment, offset = local.dt.replace_time_zone(None)[0], local.dt.to_string("%:z")[0]
    clock = f"{moment:%H:%M}"
    if moment.second or nanoseconds:
        clock += f":{moment:%S}.{nanoseconds:09d}".rstrip("0").rstrip(".")
    return clock if isinstance(dtype, pl.Time) else f"{moment.date()} {clock}{offset}"
