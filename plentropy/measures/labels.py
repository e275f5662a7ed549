"""What the measures share: reading their arguments, and finishing their results."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeAlias

import polars as pl

from plentropy._core.columns import column, nan_as_null
from plentropy.errors import OptionError
from plentropy.measures.formulas import BITS_PER_NAT, ENTROPY, cost_of_totals

Column: TypeAlias = str | pl.Expr
Columns: TypeAlias = Column | Iterable[Column]

ROUNDING = 1e-13
"""A difference of entropies below this is what float arithmetic leaves of zero."""


def expression(value: Column) -> pl.Expr:
    if isinstance(value, str):
        return column(value)
    if isinstance(value, pl.Expr):
        return value
    raise OptionError(f"Give a column name or an expression, not a {type(value).__name__}.")


def labels(values: Columns) -> list[pl.Expr]:
    """One or more columns as keys in which NaN and null are the same value."""
    several = isinstance(values, Iterable) and not isinstance(values, str | pl.Series)
    listed = list(values) if several else [values]  # type: ignore[arg-type]
    if not listed:
        raise OptionError("Give at least one column.")
    return [_label(expression(value)) for value in listed]  # type: ignore[arg-type]


def _label(values: pl.Expr) -> pl.Expr:
    key = values.pipe_with_dtype(nan_as_null)
    return pl.struct(key.name.keep()) if values.meta.has_multiple_outputs() else key


def amounts(values: Column, what: str) -> pl.Expr:
    """Weights or counts as Float64, with 0 for missing ones. Others fail the query."""
    numbers = expression(values).cast(pl.Float64).fill_nan(None).fill_null(0.0)
    # An expression cannot raise, but a failed cast quotes the text it could not convert.
    complaint = pl.when((numbers < 0) | numbers.is_infinite()).then(
        pl.lit(f"negative or infinite {what}")
    )
    return numbers + complaint.cast(pl.Float64).fill_null(0.0)


def per_bit(base: float) -> float:
    """What one bit is worth in the unit of `base`."""
    if not 1 < base < math.inf:
        raise OptionError(f"base must be above 1 (2 for bits, math.e for nats), not {base!r}.")
    return 1 / math.log2(base)


def snapped(difference: pl.Expr) -> pl.Expr:
    """A quantity that cannot be negative, without float noise: +0.0 and 1.75 come out exactly."""
    return difference.abs().round(14) * (difference > ROUNDING)


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """A share between 0 and 1, which is 0 where the whole is."""
    return (part / whole).fill_nan(0.0).clip(0.0, 1.0) * (whole > 0)


def nonzero(total: pl.Expr) -> pl.Expr:
    """As a divisor, this makes the measure of no rows null."""
    return pl.when(total > 0).then(total)


def bits_of_totals(totals: pl.Expr) -> pl.Expr:
    """Aggregate Float64 class totals into their entropy."""
    return snapped(cost_of_totals(ENTROPY, totals) / nonzero(totals.sum()))


def miller_madow_bits(labels: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """What an entropy of so many `labels`, estimated from `rows` rows, falls short by."""
    return (labels.cast(pl.Float64) - 1) * (BITS_PER_NAT / 2) / rows
