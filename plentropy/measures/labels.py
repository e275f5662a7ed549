"""Turning columns of labels into the totals that every measure starts from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from plentropy.columns import column, nan_as_null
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


def miller_madow_bits(totals: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """What an entropy estimated from `rows` rows falls short by, to first order."""
    return ((totals > 0).sum().cast(pl.Float64) - 1) * (BITS_PER_NAT / 2) / rows


@dataclass(frozen=True)
class Sample:
    """The rows a measure counts, and how much each weighs."""

    kept: pl.Expr
    weight: pl.Expr | None
    miller_madow: bool = False

    @property
    def weights(self) -> pl.Expr:
        ones = self.kept.cast(pl.Float64)
        return ones if self.weight is None else ones * self.weight

    @property
    def effective_rows(self) -> pl.Expr:
        return self.weights.sum() ** 2 / nonzero((self.weights**2).sum())

    def row_totals(self, keys: Sequence[pl.Expr]) -> pl.Expr:
        """For each row, the weight of the rows that share its keys."""
        return self.weights.sum().over(joint(keys))

    def totals(self, keys: Sequence[pl.Expr]) -> pl.Expr:
        """The weight of each distinct combination of the keys."""
        if self.weight is None:
            # Polars 2.2 cannot stream `unique_counts` after a filter.
            counts = joint(keys).filter(self.kept).alias("key").value_counts()
            return counts.struct.field("count").cast(pl.Float64)
        return self.row_totals(keys).filter(joint(keys).is_first_distinct())

    def once(self, values: pl.Expr, aggregate: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        """`aggregate(values)`, computing `values` once however often the aggregate names them."""
        if self.weight is not None:
            # Weighted totals are windows, and Polars 2.2 confuses two windows under an `implode`.
            return aggregate(values)
        return values.implode().list.agg(aggregate(pl.element()))

    def bits(self, keys: Sequence[pl.Expr]) -> pl.Expr:
        """The joint entropy of the keys."""
        totals = self.totals(keys)
        bits = self.once(totals, bits_of_totals)
        return bits + miller_madow_bits(totals, self.effective_rows) if self.miller_madow else bits

    def settled(self, difference: pl.Expr) -> pl.Expr:
        """A difference of entropies. Only a corrected one can be negative."""
        return (
            difference
            if self.miller_madow
            else self.once(difference, lambda each: snapped(each.first()))
        )


def joint(keys: Sequence[pl.Expr]) -> pl.Expr:
    if len(keys) == 1:
        return keys[0]
    return pl.struct(key.alias(str(position)) for position, key in enumerate(keys))


def measure(
    first: Column,
    formula: Callable[[pl.Expr, Sample], pl.Expr],
    *,
    weight: Column | None,
    is_target: bool = True,
    miller_madow: bool = False,
) -> pl.Expr:
    """Apply `formula` to each column that `first` selects, under that column's name.

    Rows that lack a target are left out; in any other column, missing is a value.
    """
    weights = None if weight is None else amounts(weight, "weights")

    def planned(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        key = nan_as_null(values, dtype)
        kept = key.is_not_null() if is_target else key.is_not_null() | key.is_null()
        result = formula(key, Sample(kept, weights, miller_madow))
        return result.alias(values.meta.output_name())

    return expression(first).pipe_with_dtype(planned)
