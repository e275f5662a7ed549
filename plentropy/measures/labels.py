"""What the measures share: reading their arguments, and finishing their results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import polars as pl

from plentropy._core.amounts import checked_amount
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
    """One or more columns, in each of which NaN and null are the same value."""
    several = isinstance(values, Iterable) and not isinstance(values, str | pl.Series)
    listed = list(values) if several else [values]  # type: ignore[arg-type]
    if not listed:
        raise OptionError("Give at least one column.")
    return [_label(expression(value)) for value in listed]  # type: ignore[arg-type]


def _label(values: pl.Expr) -> pl.Expr:
    key = values.pipe_with_dtype(nan_as_null)
    return pl.struct(key.name.keep()) if values.meta.has_multiple_outputs() else key


def for_each(first: Column, formula: Callable[[pl.Expr, pl.DataType], pl.Expr]) -> pl.Expr:
    """Apply `formula` to the labels of each column that `first` selects, under its name."""

    def named(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        result = formula(nan_as_null(values, dtype), dtype)
        name = values.meta.output_name(raise_if_undetermined=False)  # `pl.element()` has none.
        return result if name is None else result.alias(name)

    return expression(first).pipe_with_dtype(named)


class RowAmounts(NamedTuple):
    """What each row adds to the sum of weights, and to the sum of their squares."""

    weight: pl.Expr
    squares: pl.Expr


def row_amounts(weight: Column | None, count: Column | None) -> RowAmounts | None:
    """None where every row counts once."""
    if weight is None and count is None:
        return None
    each, rows = (
        pl.lit(1.0) if given is None else checked_amount(expression(given), what)
        for given, what in ((weight, "weights"), (count, "counts"))
    )
    return RowAmounts(rows * each, rows * each**2)


def on_every_row(amount: pl.Expr, key: pl.Expr) -> pl.Expr:
    """An amount for each row, even where it is a literal; 0 where the key is null."""
    return key.is_not_null().cast(pl.Float64) * amount


def per_bit(base: float) -> float:
    """What one bit is worth in the unit of `base`."""
    if not 1 < base < math.inf:
        raise OptionError(f"base must be above 1 (2 for bits, math.e for nats), not {base!r}.")
    return 1 / math.log2(base)


def snapped(difference: pl.Expr) -> pl.Expr:
    """A quantity that cannot be negative, without float noise: +0.0 and 1.75 come out exactly."""
    return difference.abs().round(14) * (difference > ROUNDING)


def snapped_signed(difference: pl.Expr) -> pl.Expr:
    """As `snapped`, for a quantity of either sign."""
    return snapped(difference) - snapped(-difference)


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
