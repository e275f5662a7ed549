"""Thresholds and tests in words, as Polars expressions: for node tables and lazy plans alike."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from plentropy._core.columns import dtype_from_text
from plentropy.nodes.conditions import LISTED_CATEGORIES
from plentropy.nodes.schema import KNOWN, MISSING

_feature, _operator, _categories = pl.col("feature"), pl.col("operator"), pl.col("categories")


def condition_words(dtypes: Iterable[str], saw_missing: pl.Expr, *, lists: bool = True) -> pl.Expr:
    """The `condition` column, from the other columns of a test.

    `dtypes` are those that `feature_dtype` holds; `lists` says whether any test has categories.
    A test says where missing values go if its parent `saw_missing` ones in training.
    """
    operands = [
        pl.when(pl.col("feature_dtype") == text).then(_threshold_words(dtype))
        for text in dict.fromkeys(dtypes)
        if (dtype := dtype_from_text(text)).is_numeric() or dtype.is_temporal()
    ]
    operand = pl.coalesce(
        *([_category_words()] if lists else []), *operands, pl.lit(None, pl.String)
    )
    also = saw_missing & (pl.col("missing_share") == 1) & ~_operator.is_in([MISSING, KNOWN])
    words = pl.concat_str(
        _feature,
        _operator,
        operand,
        pl.when(also).then(pl.lit("or missing")),
        separator=" ",
        ignore_nulls=True,
    )
    return pl.when(_operator.is_not_null()).then(words).alias("condition")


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


def _threshold_words(dtype: pl.DataType) -> pl.Expr:
    """The shortest text that still says which values pass."""
    threshold, numeral = pl.col("threshold"), pl.col("threshold_exact")
    double = threshold.cast(pl.String).str.strip_suffix(".0")
    if dtype.is_decimal():
        return pl.coalesce(numeral, double)
    if dtype == pl.Float32:
        single = threshold.cast(pl.Float32)
        short = single.cast(pl.String).str.strip_suffix(".0")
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
