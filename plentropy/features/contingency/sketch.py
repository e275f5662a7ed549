"""Where an ordered column's weight lies, whatever the order and partitioning of its rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Flags, Floats, Ints, run_bounds

CELLS = 2_048
PROBED_ROWS = 4 * CELLS


def comparable(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An ordered column as Float64 or as integers of at least 64 bits, with null for NaN."""
    if dtype.is_float() or dtype.is_decimal():
        return values.cast(pl.Float64).fill_nan(None)
    is_wide = dtype in (pl.UInt64, pl.Int128, pl.UInt128)
    return values if is_wide else values.to_physical().cast(pl.Int64)


@dataclass(frozen=True)
class Spans:
    """Rising stretches of a column's values: the least and greatest of each, and its weight."""

    low: Array
    top: Array
    weight: Floats

    def __len__(self) -> int:
        return len(self.top)

    def where(self, kept: Flags | Ints) -> Spans:
        return Spans(self.low[kept], self.top[kept], self.weight[kept])

    def joined(self, bounds: Ints) -> Spans:
        """One span for each run of these."""
        if len(bounds) > len(self):
            return self
        starts = bounds[:-1]
        low, top = np.minimum.reduceat(self.low, starts), self.top[bounds[1:] - 1]
        return Spans(low, top, np.add.reduceat(self.weight, starts))

    def into(self, bins: int) -> Spans:
        """At most `bins` spans of about equal weight.

        A span that would fill a bin has one to itself, and the others share the bins that are left.
        """
        if len(self) <= bins:
            return self
        is_heavy = np.zeros(len(self), bool)
        while True:
            light = self.weight * ~is_heavy
            spare = bins - int(is_heavy.sum())
            fills = light * spare > light.sum() * (1 + 1e-9)
            if not fills.any():
                break
            is_heavy |= fills
        apart = np.where(is_heavy, np.arange(len(self)), -1)
        for shared in range(spare, 0, -1):
            if len(bounds := run_bounds(_places(light, shared), apart)) <= bins + 1:
                return self.joined(bounds)
        return self.joined(run_bounds(_places(self.weight, bins)))


@dataclass(frozen=True)
class Sketch:
    """A column's values, merged into at most CELLS cells by dropping their last bits.

    The fewest bits are dropped that make the values fit. That number depends only on the set of
    values, so sketches of any parts of a column add up to the same sketch.
    """

    cells: Spans
    dropped_bits: int = 0

    def __add__(self, other: Sketch) -> Sketch:
        pairs = zip(vars(self.cells).values(), vars(other.cells).values(), strict=True)
        both = Spans(*map(np.concatenate, pairs))
        return _merged(both, max(self.dropped_bits, other.dropped_bits))

    def has_at_most(self, values: int) -> bool:
        return self.dropped_bits == 0 and len(self.cells) <= values


def sketch_columns(
    batch: pl.DataFrame, weights: pl.Series | None, earlier: list[Sketch] | None = None
) -> list[Sketch]:
    """Sketch each column of `comparable` values, and add it to its `earlier` sketch."""
    step = batch.height // PROBED_ROWS + 1
    if step == 1:
        sketches = [_of_rows(values, weights) for values in batch]
    else:
        # A part of the values needs no more dropped bits than all of them, and is quick to ask.
        parts = earlier or [_of_rows(values.gather_every(step), None) for values in batch]
        bits = [part.dropped_bits for part in parts]
        queries = [_cells_query(values, weights, n) for values, n in zip(batch, bits, strict=True)]
        tables = pl.collect_all(queries, engine="streaming")
        sketches = [
            _merged(Spans(*map(_array, table)), n) for table, n in zip(tables, bits, strict=True)
        ]
    return [a + b for a, b in zip(earlier, sketches, strict=True)] if earlier else sketches


def just_below(value: Any) -> Any:
    return value - 1 if isinstance(value, int) else math.nextafter(value, -math.inf)


def _cells_query(values: pl.Series, weights: pl.Series | None, bits: int) -> pl.LazyFrame:
    rows = pl.LazyFrame({"value": values, **({} if weights is None else {"weight": weights})})
    value = pl.col("value")
    whole = value.reinterpret(dtype=pl.Int64) if values.dtype.is_float() else value
    mask = ~pl.lit((1 << bits) - 1, pl.Int64 if values.dtype.is_float() else values.dtype)
    weight = pl.len().cast(pl.Float64) if weights is None else pl.sum("weight")
    cells = rows.group_by(cell=whole & mask).agg(low=value.min(), top=value.max(), weight=weight)
    return cells.drop_nulls("cell").drop("cell")


def _of_rows(values: pl.Series, weights: pl.Series | None) -> Sketch:
    each = np.ones(len(values)) if weights is None else weights.to_numpy()
    if values.has_nulls():
        values, each = values.drop_nulls(), each[values.is_not_null().to_numpy()]
    numbers = _array(values)
    return _merged(Spans(numbers, numbers, each), 0)


def _array(values: pl.Series) -> Array:
    if values.dtype in (pl.Int128, pl.UInt128):
        return np.array(values.to_list(), object)
    # −0.0 has bits of its own.
    return values.to_numpy() + 0.0 if values.dtype.is_float() else values.to_numpy()


def _merged(spans: Spans, bits: int) -> Sketch:
    """Each span must lie within one cell of `bits` dropped bits."""
    if not len(spans):
        return Sketch(spans, bits)
    spans = spans.where(spans.top.argsort())
    # Floats of one sign are ordered as their bits are, so a cell's values are neighbours.
    patterns = spans.top % (1 << 128) if spans.top.dtype == object else spans.top.view(np.uint64)
    differences = patterns[1:] ^ patterns[:-1]
    if len(differences) >= CELLS:
        bits = max(bits, int(np.sort(differences)[-CELLS]).bit_length())
    is_new = np.concatenate([[True], differences >> bits != 0, [True]])
    return Sketch(spans.joined(is_new.nonzero()[0]), bits)


def _places(weight: Floats, bins: int) -> Floats:
    """The bin in which the middle of each span's weight falls."""
    middles = weight.cumsum() - weight / 2
    places: Floats = np.floor(middles * (bins / weight.sum()) - 1e-9).clip(0, bins - 1)
    return places
