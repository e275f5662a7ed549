"""The count table of some nodes in one partition: sums by class, node, feature and cell.

This is most of the work of a large fit. Each value becomes one key, and `bincount` sums by key.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from plentropy._core.arrays import Array, Ints, run_bounds, run_lengths, run_numbers
from plentropy._core.threads import in_threads
from plentropy.grow.dataset.encode import Part
from plentropy.grow.search.counting import Grid, NodeBatch

ROWS_PER_JOINT_CELL = 8


def count_table(part: Part, nodes: NodeBatch, grid: Grid, total: Array | None) -> Array:
    """Bounding measures summed as [measure, class, node, cell], and added to any `total`."""
    counter = _Counter(part, nodes, grid, total)
    joint = list(counter.joint_groups()) if counter.step < 8 else []
    is_alone = np.ones(len(grid.features), bool)
    is_alone[[place for group in joint for place in group]] = False
    runs = run_bounds(is_alone).tolist()
    jobs = [partial(counter.count_jointly, group) for group in joint] + [
        partial(counter.count, first, min(stop, first + counter.step))
        for start, stop in pairwise(runs)
        if is_alone[start]
        for first in range(start, stop, counter.step)
    ]
    in_threads(lambda job: job(), jobs)
    return counter.table


class _Counter:
    """A feature is named by its place in the grid."""

    def __init__(self, part: Part, nodes: NodeBatch, grid: Grid, total: Array | None) -> None:
        entries, sample, measures = nodes.measured(part, bounding=True)
        self.part, self.grid, self.rows = part, grid, entries.rows
        self.widths = run_lengths(grid.bounds).tolist()
        self.shape = nodes.target.layers, len(nodes.addresses)
        self.sets = self.shape[0] * self.shape[1]
        self.own_set = run_numbers(entries.bounds).astype(np.uint32)
        if nodes.target.labelled:
            self.own_set += sample.y * np.uint32(self.shape[1])
        self.starts: dict[int, Array] = {}
        is_whole = len(measures) == 1 and part.outcome.rows is None and nodes.whole_rows
        shape = len(measures), *self.shape, grid.bounds[-1]
        self.table = np.zeros(shape, np.intp if is_whole else float) if total is None else total
        is_root = nodes.addresses.tolist() == [0] and entries.shares is None
        self.has_every_row = is_root and len(self.rows) == part.bins.shape[1]
        self.step = min(len(self.widths), max(1, nodes.block_values // max(1, len(self.rows))))
        """How many features go into one call."""
        self.measures = [
            each if each is None or self.step == 1 else np.tile(each, self.step)
            for each in _paired(measures)
        ]

    def joint_groups(self) -> Iterator[list[int]]:
        """Narrow features whose combinations are few enough to be counted under one key."""
        room = min(len(self.rows) // ROWS_PER_JOINT_CELL // self.sets, 1 << 12)
        waiting = sorted(range(len(self.widths)), key=self.widths.__getitem__, reverse=True)
        for widest, place in enumerate(waiting):
            group, width = [place], self.widths[place]
            while len(waiting) > widest + 1 and width * self.widths[waiting[-1]] <= room:
                group.append(waiting.pop())
                width *= self.widths[group[-1]]
            if len(group) > 1:
                yield group

    def count(self, first: int, stop: int) -> None:
        """Some neighbouring features, side by side."""
        bounds = self.grid.bounds[first : stop + 1]
        width = int(bounds[-1] - bounds[0])
        keys = self._cells(list(range(first, stop)), width)
        if len(keys) > 1:
            keys += (bounds[:-1, None] - bounds[0]).astype(keys.dtype)
        for total, sums in zip(self.table, self._summed(keys, width), strict=True):
            total[..., bounds[0] : bounds[-1]] += sums.reshape(*self.shape, width)

    def count_jointly(self, group: list[int]) -> None:
        widths = [self.widths[place] for place in group]
        width = int(np.prod(widths))
        keys, *others = self._cells(group, width)
        for cells, factor in zip(others, widths[1:], strict=True):
            keys *= factor
            keys += cells
        for total, sums in zip(self.table, self._summed(keys, width), strict=True):
            for place in group:
                sums = sums.reshape(*self.shape, self.widths[place], -1)
                cells = slice(*self.grid.bounds[place : place + 2])
                total[..., cells] += np.einsum("abcd->abc", sums)
                sums = np.einsum("abcd->abd", sums)

    def _cells(self, places: list[int], width: int) -> Array:
        """A row for each feature, of a type that can hold the keys of so many cells."""
        features, part = self.grid.features[places], self.part
        cells = part.bins[features] if self.has_every_row else part.bins_of(features, self.rows)
        if (shifts := self.grid.shifts[places].astype(cells.dtype)[:, None]).any():
            cells += (1 << shifts) - 1
            cells >>= shifts
        return cells if self.sets * width < 1 << 16 else cells.astype(np.uint32, copy=False)

    def _summed(self, cells: Array, width: int) -> Iterator[Array]:
        if width not in self.starts:
            self.starts[width] = (self.own_set * np.uint32(width)).astype(cells.dtype, copy=False)
        cells += self.starts[width]
        keys = cells.ravel().astype(np.intp)
        for values in self.measures:
            yield from _summed_by(keys, values, self.sets * width)


def _paired(measures: list[Array | None]) -> list[Array | None]:
    """Two measures as one complex number are summed in two thirds of the time."""
    alone, paired = measures[: len(measures) % 2], measures[len(measures) % 2 :]
    for real, imaginary in zip(paired[::2], paired[1::2], strict=True):
        assert imaginary is not None
        alone.append(pair := np.empty(len(imaginary), complex))
        pair.real, pair.imag = 1.0 if real is None else real, imaginary
    return alone


def _summed_by(keys: Ints, values: Array | None, size: int) -> list[Array]:
    if values is None or values.dtype != complex:
        return [np.bincount(keys, None if values is None else values[: len(keys)], size)]
    np.add.at(sums := np.zeros(size, complex), keys, values[: len(keys)])
    return [sums.real, sums.imag]
