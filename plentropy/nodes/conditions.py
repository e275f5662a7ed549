"""The test that leads to a node, and that test in words."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.columns import dtype_from_text
from plentropy.nodes.schema import KNOWN, MISSING

Threshold = float | int | Decimal
"""In the column's own unit: days for a Date, the time unit for a Datetime (from the UTC epoch)
or Duration, nanoseconds for a Time. An int or Decimal is exact."""

LISTED_CATEGORIES = 30
NANOSECONDS = {"ms": 1_000_000, "us": 1_000, "ns": 1}

_feature, _operator, _categories = pl.col("feature"), pl.col("operator"), pl.col("categories")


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
    """One threshold, spelled as in `condition_words`, but not rounded down for integers."""
    if isinstance(threshold, Decimal):
        return f"{threshold:f}"
    if dtype.is_temporal() and math.isfinite(threshold):
        return _moment_in_words(math.floor(threshold), dtype)
    if dtype == pl.Float32 and abs(threshold) < 3.4e38 and as_float32(threshold) == threshold:
        threshold = float(str(np.float32(threshold)))
    return repr(threshold).removesuffix(".0")


@lru_cache(maxsize=4_096)
def _moment_in_words(count: int, dtype: pl.DataType) -> str:
    return pl.select(_moment_words(pl.lit(count).cast(pl.Int64), dtype)).item() or str(count)


def as_float32(value: float) -> float:
    """Round to the nearest Float32, or to infinity past its range."""
    return float(struct.unpack("f", struct.pack("f", value))[0]) if abs(value) < 3.4e38 else value


def condition_words(
    dtypes: Iterable[str | None], saw_missing: pl.Expr, *, lists: bool = True
) -> pl.Expr:
    """The `condition` column, from the other columns of a test, in a table or a lazy plan.

    `dtypes` are those that `feature_dtype` holds; `lists` says whether any test has categories.
    A test says where missing values go if its parent `saw_missing` ones in training.
    """
    operands = [
        pl.when(pl.col("feature_dtype") == text).then(_threshold_words(dtype))
        for text in dict.fromkeys(dtypes)
        if text and ((dtype := dtype_from_text(text)).is_numeric() or dtype.is_temporal())
    ]
    operand = pl.coalesce(
        *([_category_words()] if lists else []), *operands, pl.lit(None, pl.String)
    )
    has_operand = (_operator != MISSING) & (_operator != KNOWN)
    also = saw_missing & (pl.col("missing_share") == 1) & has_operand
    parts = _feature, _operator, operand, pl.when(also).then(pl.lit("or missing"))
    words = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    return pl.when(_operator.is_not_null()).then(words).alias("condition")


@cache
def _category_words() -> pl.Expr:
    shown, count = _categories.list.head(LISTED_CATEGORIES), _categories.list.len()
    quoted = shown.list.eval("'" + pl.element().str.replace_all("'", "''", literal=True) + "'")
    listed = (
        pl.when(pl.col("feature_dtype") == "String").then(quoted).otherwise(shown).list.join(", ")
    )
    more = (count.cast(pl.Int64) - LISTED_CATEGORIES).cast(pl.String)
    more = more.str.reverse().str.replace_all(r"(\d{3})\B", "$1,").str.reverse()
    return (
        pl.when(count == 1)
        .then(listed)
        .when(count <= LISTED_CATEGORIES)
        .then("(" + listed + ")")
        .otherwise("(" + listed + ", ... " + more + " more)")
    )


@cache
def _threshold_words(dtype: pl.DataType) -> pl.Expr:
    """The shortest text that still says which values pass."""
    threshold, numeral = pl.col("threshold"), pl.col("threshold_exact")
    double = _as_python_writes(threshold)
    if dtype.is_decimal():
        return pl.coalesce(numeral, double)
    if dtype == pl.Float32:
        single = threshold.cast(pl.Float32)
        short = _as_python_writes(single.cast(pl.String).cast(pl.Float64))
        return pl.when(single.cast(pl.Float64) == threshold).then(short).otherwise(double)
    if dtype.is_float():
        return double
    whole = pl.coalesce(
        numeral.cast(pl.Int128, strict=False), threshold.floor().cast(pl.Int128, strict=False)
    )
    words = (
        [_moment_words(whole.cast(pl.Int64, strict=False), dtype)] if dtype.is_temporal() else []
    )
    return pl.coalesce(*words, whole.cast(pl.String), double)


def _as_python_writes(number: pl.Expr) -> pl.Expr:
    text = number.cast(pl.String).str.strip_suffix(".0")
    text = text.str.replace(r"^(-?)0\.0000([0-9])([0-9]*)$", "${1}${2}.${3}e-5")
    return text.str.replace(r"\.?e-([0-9])$", "e-0${1}")


def _moment_words(count: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Null for a moment that no calendar or clock shows."""
    moment = count.cast(dtype, strict=False)
    if isinstance(dtype, pl.Duration):
        return moment.dt.to_string("polars")
    if not isinstance(dtype, pl.Time):
        year = (
            moment.dt.replace_time_zone(None) if getattr(dtype, "time_zone", None) else moment
        ).dt.year()
        moment = pl.when(year.is_between(1, 9_999)).then(moment)
    if isinstance(dtype, pl.Date):
        return moment.dt.to_string("%Y-%m-%d")
    clock = moment.dt.to_string("%H:%M:%S%.9f").str.replace(r"(:00)?\.0+$|0+$", "")
    if isinstance(dtype, pl.Time):
        return clock
    offset = moment.dt.to_string("%:z") if getattr(dtype, "time_zone", None) else pl.lit("")
    return moment.dt.to_string("%Y-%m-%d ") + clock + offset
