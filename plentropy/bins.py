"""Bins of about equal weight for ordered columns, whatever the order and partitioning of rows."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import reduce
from operator import add

import polars as pl

from plentropy._core.columns import nan_as_null
from plentropy._core.series import changes, filled, indices, larger, narrowed

CELLS = 2_048
GRID_CELLS = (4_096, 65_536)
GRID_CELLS_PER_EDGE = 16
ROWS_PER_GRID_CELL = 8
COMPARED_EDGES = 3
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
            # −0.0 has bits of its own.
            values = filled(0, 1, values.dtype).zip_with(values.eq_missing(0), values)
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
        bits = bits or _bits_to_drop(rows["top"].head(4 * CELLS), 0)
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


@dataclass(frozen=True)
class Grid:
    """Cells of equal width, so that arithmetic and a lookup stand in for a search of the edges."""

    start: float
    per_unit: float
    counts: pl.Series

    @classmethod
    def over(cls, edges: pl.Series, rows: int, *, spared: float = 1.0) -> Grid | None:
        """One that gives the share `spared` of the edges a cell each, if it pays for `rows`."""
        cells = min(max(GRID_CELLS[0], GRID_CELLS_PER_EDGE * len(edges)), GRID_CELLS[1])
        if not 2 <= len(edges) < cells or rows < cells * ROWS_PER_GRID_CELL:
            return None
        start, span = float(edges[0]), float(edges[-1]) - float(edges[0])
        if not 1e-300 < span < 1e300:
            return None
        own = cls(start, cells / span, indices(cells)).edges_before(edges)
        if changes(own).sum() + 1 < len(edges) * spared:
            return None
        return cls(start, cells / span, own.head(-1).search_sorted(indices(cells)).cast(pl.UInt16))

    def edges_before(self, values: pl.Series) -> pl.Series:
        """How many edges, the last one aside, lie in cells before each value's."""
        place = (values.cast(pl.Float64) - self.start) * self.per_unit
        last = filled(len(self.counts) - 1, 1, pl.Float64)
        return self.counts[narrowed(larger(place.zip_with(place < last, last), last * 0))]


def bin_numbers(values: pl.Series, edges: pl.Series, grid: Grid | None) -> pl.Series:
    """For each value, how many edges lie below it; null where it is missing."""
    if 0 < len(edges) <= COMPARED_EDGES:
        return reduce(
            add, ((values > edges[at : at + 1]).cast(pl.UInt32) for at in range(len(edges)))
        )
    if grid:
        before = grid.edges_before(values)
        return before.cast(pl.UInt32) + (values > edges[before]).cast(pl.UInt32)
    numbers = edges.search_sorted(values, side="left")
    return numbers.set(values.is_null(), None) if values.has_nulls() else numbers


def _cells(values: pl.Series, bits: int) -> pl.Series:
    if values.dtype.is_float():
        # Floats of one sign are ordered as their bits are.
        values = values.cast(pl.Float64).reinterpret(dtype=pl.Int64)
    elif values.dtype not in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128):
        values = values.cast(pl.Int64)
    return values & ~pl.Series([(1 << bits) - 1], dtype=values.dtype) if bits else values


def _bits_to_drop(values: pl.Series, least: int) -> int:
    def fits(bits: int) -> bool:
        return _cells(values, bits).n_unique() <= CELLS

    if len(values) <= CELLS or fits(least):
        return least
    width = 128 if values.dtype in (pl.Int128, pl.UInt128) else 64
    return bisect_left(range(width - 2), True, lo=least + 1, key=fits)
