"""Counting one partition's entries into the table that the binned search starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from operator import itemgetter, methodcaller

import polars as pl

from plentropy._core.series import GONE, expanded, filled, indices, taken
from plentropy.grow.entries import select
from plentropy.grow.stores.memory import Part
from plentropy.grow.totals import measures_of
from plentropy.measures import joint

FILTERED_SHARE = 16
"""From one row in this many, a filter reads a column faster than a gather."""

Reader = Callable[[pl.Series], pl.Series]
Pieces = Iterator[tuple[Reader, pl.Series]]
"""For each block of entries: how to read their values from a column, and the set of each."""


@dataclass(frozen=True)
class Layout:
    """Where each feature's coarse bins lie in a node's row of the count table."""

    offsets: dict[int, int]
    steps: dict[int, int]
    sizes: dict[int, int]
    width: int
    classes: int

    @cached_property
    def _stretches(self) -> tuple[pl.Series, pl.Series]:
        """For each place in a row, its feature's offset and size."""
        sizes = pl.Series(list(self.sizes.values()), dtype=pl.UInt32)
        feature, within = expanded(sizes)
        return indices(self.width) - within, sizes[feature]

    def by_set(self, sets: int) -> pl.Series:
        """The order that turns tables of one feature each into a row for each set."""
        offset, size = self._stretches
        cell = indices(sets * self.width)
        own_set = cell // self.width
        place = cell - own_set * self.width
        return (offset * (sets - 1))[place] + place + size[place] * own_set


def count(part: Part, slots: list[int], centres: pl.Series | None, layout: Layout) -> pl.DataFrame:
    """Count the entries of some nodes: one row per class, node, feature and coarse bin."""
    entries = select(part.entries, slots)
    measures = measures_of(entries, centres, squares=True)
    # A set is the entries of one class in one node.
    sets, own_set = len(slots) * max(1, layout.classes), entries["slot"]
    if layout.classes:
        own_set = entries["target"].cast(pl.UInt32) * len(slots) + own_set
    height = len(part.columns.bins[next(iter(layout.sizes))])

    def block(read: Reader, own: pl.Series) -> joint.Block:
        def coarse(at: int) -> pl.Series:
            bins, step = read(part.columns.bins[at]), layout.steps[at]
            return bins if step == 1 else bins // step

        return joint.Block(coarse, own)

    rows = entries["row"]
    # Entries without measures are whole rows, so no row occurs twice.
    if not measures and len(rows) == height and rows.is_sorted():
        pieces = _sliced(own_set)
    elif not measures and len(slots) > 1 and len(rows) * FILTERED_SHARE > height:
        pieces = _filtered(rows, own_set, height)
    else:
        pieces = _gathered(rows, own_set)
    tables = joint.count_columns(layout.sizes, list(starmap(block, pieces)), sets, measures)
    return taken(pl.concat([tables[at] for at in layout.sizes], rechunk=True), layout.by_set(sets))


def _sliced(own_set: pl.Series) -> Pieces:
    for start in range(0, max(1, len(own_set)), joint.BLOCK_KEYS):
        read = methodcaller("slice", start, joint.BLOCK_KEYS)
        yield read, read(own_set)


def _gathered(rows: pl.Series, own_set: pl.Series) -> Pieces:
    for read, own in _sliced(own_set):
        yield itemgetter(read(rows)), own


def _filtered(rows: pl.Series, own_set: pl.Series, height: int) -> Pieces:
    """Read rows in their stored order, which spares a cache miss for each value."""
    by_row = filled(GONE, height, pl.UInt32).scatter(rows, own_set)
    size = joint.BLOCK_KEYS * height // len(rows)

    def reader(start: int) -> Reader:
        wanted = by_row.slice(start, size) != GONE
        return lambda values: values.slice(start, size).filter(wanted)

    for read in map(reader, range(0, height, size)):
        yield read, read(by_row)
