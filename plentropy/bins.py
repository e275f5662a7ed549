"""Bins of about equal weight for ordered columns, whatever the order and partitioning of rows."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass

import polars as pl

from plentropy.columns import nan_as_null

CELLS = 2_048
MAX_BINS = 1_000
MOST_CODES = 20
"""An integer column of no more values than this holds codes, and keeps a bin for each."""


def comparable(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An ordered column as plain numbers, with null for NaN."""
    if dtype.is_decimal() or dtype == pl.Float16:
        return nan_as_null(values.cast(pl.Float64), dtype)
    return nan_as_null(values, dtype).to_physical()


def default_bins(rows: float) -> int:
    """The cube root balances the detail that bins lose against the noise that they add."""
    return min(32, max(4, round(float(rows ** (1 / 3)))))


@dataclass(frozen=True)
class Sketch:
    """A column's values, merged into at most CELLS cells by dropping their last bits.

    The fewest bits are dropped that make the values fit. That number depends only on the set of
    values, so sketches of any parts of a column add up to the same sketch.
    """

    cells: pl.DataFrame
    """Each cell's largest value, `top`, and its `weight`."""
    dropped_bits: int = 0

    @classmethod
    def of(cls, values: pl.Series, weights: pl.Series | None, dropped_bits: int = 0) -> Sketch:
        """Sketch `comparable` values, from as many dropped bits as other parts have needed."""
        if values.dtype.is_float():
            values = values.set(values == 0, 0.0)  # −0.0 has bits of its own.
        rows = values.to_frame("top")
        if weights is not None:
            rows = rows.with_columns(weight=weights)
        return cls._merged(rows.drop_nulls(), dropped_bits)

    def __add__(self, other: Sketch) -> Sketch:
        both = pl.concat([self.cells, other.cells])
        return self._merged(both, max(self.dropped_bits, other.dropped_bits))

    @classmethod
    def _merged(cls, rows: pl.DataFrame, bits: int) -> Sketch:
        weight = pl.col("weight").sum() if "weight" in rows else pl.len().cast(pl.Float64)
        # A part of the values needs no more dropped bits than all of them, and is quick to ask.
        bits = _bits_to_drop(rows["top"].head(4 * CELLS), bits)
        cells = rows.lazy().with_columns(cell=_cells(rows["top"], bits)).group_by("cell")
        merged = cells.agg(pl.col("top").max(), weight=weight).drop("cell").collect()
        if merged.height > CELLS:
            return cls._merged(merged, _bits_to_drop(merged["top"], bits))
        return cls(merged, bits)

    def has_at_most(self, values: int) -> bool:
        return self.dropped_bits == 0 and self.cells.height <= values

    def edges(self, bins: int) -> pl.Series:
        """The largest value of each of at most `bins` bins. Few values get a bin each."""
        cells = self.cells.sort("top")
        if cells.height <= bins:
            return cells["top"]
        weights = cells["weight"]
        # Going by a cell's middle leaves a very common value in a bin of its own.
        place = ((weights.cum_sum() - weights / 2) * (bins / weights.sum()) - 1e-9).floor()
        return cells["top"].filter(place.clip(0.0).is_last_distinct())


def bin_numbers(values: pl.Series, edges: pl.Series) -> pl.Series:
    """For each value, how many edges lie below it; null where it is missing."""
    numbers = edges.search_sorted(values, side="left")
    return numbers.set(values.is_null(), None) if values.has_nulls() else numbers


def _cells(values: pl.Series, bits: int) -> pl.Series:
    if values.dtype.is_float():
        # Floats of one sign are ordered as their bits are.
        values = values.cast(pl.Float64).reinterpret(dtype=pl.Int64)
    elif values.dtype not in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128):
        values = values.cast(pl.Int64)
    return values // pl.Series([1 << bits], dtype=values.dtype) if bits else values


def _bits_to_drop(values: pl.Series, least: int) -> int:
    def fits(bits: int) -> bool:
        return _cells(values, bits).n_unique() <= CELLS

    if len(values) <= CELLS or fits(least):
        return least
    width = 128 if values.dtype in (pl.Int128, pl.UInt128) else 64
    return bisect_left(range(width - 2), True, lo=least + 1, key=fits)
