"""Counting one partition's entries into the table that the binned search starts from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import itemgetter

import polars as pl

from plentropy.grow.entries import measures_of, select
from plentropy.grow.stores.memory import Part
from plentropy.grow.tally import GONE, expanded, filled, indices, outer
from plentropy.measures.histogram import histogram
from plentropy.parallel import in_threads

JOINT_CELLS = 1 << 15
ROWS_PER_JOINT_CELL = 3
ROWS_PER_HASHED_CELL = 64
"""Sums of weights or targets go through a hash table, where a cell costs far more."""
BLOCK_KEYS = 1 << 19
"""Keys are made in blocks of about this many, which stay in the cache."""
FILTERED_SHARE = 16

Reader = Callable[[pl.Series], pl.Series]
Block = tuple[Reader, pl.Series]
"""How to read some entries' values from a column, and the set of each."""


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
    affordable = (
        entries.height // sets // (ROWS_PER_HASHED_CELL if measures else ROWS_PER_JOINT_CELL)
    )
    bundles = _bundles(layout, min(JOINT_CELLS, affordable))
    height = len(part.columns.bins[bundles[0][0]])
    if not measures and len(slots) > 1 and entries.height * FILTERED_SHARE > height:
        blocks = _filtered(entries["row"], own_set, height)
    else:
        blocks = _gathered(entries["row"], own_set)

    def counted(some: list[list[int]]) -> dict[int, pl.DataFrame]:
        sizes = [_cells(bundle, layout) for bundle in some]
        *firsts, length = accumulate((sets * size for size in sizes), initial=0)
        keys = [
            _joint_cell(part, bundle, layout, read) + (own * size + first)
            for bundle, size, first in zip(some, sizes, firsts, strict=True)
            for read, own in blocks
        ]
        sums = {name: pl.concat([each] * len(some)) for name, each in measures.items()}
        joint = histogram(pl.concat(keys), length, sums)
        return {
            at: table
            for bundle, size, first in zip(some, sizes, firsts, strict=True)
            for at, table in _by_feature(joint.slice(first, sets * size), bundle, layout)
        }

    step = BLOCK_KEYS // max(1, entries.height)
    step = max(1, min(step, -(-len(bundles) // pl.thread_pool_size())))
    jobs = [bundles[at : at + step] for at in range(0, len(bundles), step)]
    tables = {at: table for each in in_threads(counted, jobs) for at, table in each.items()}
    return pl.concat([tables[at] for at in layout.sizes], rechunk=True)[layout.by_set(sets)]


def _cells(bundle: list[int], layout: Layout) -> int:
    return math.prod(layout.sizes[at] for at in bundle)


def _gathered(rows: pl.Series, own_set: pl.Series) -> list[Block]:
    return [
        (itemgetter(rows.slice(start, BLOCK_KEYS)), own_set.slice(start, BLOCK_KEYS))
        for start in range(0, max(1, len(rows)), BLOCK_KEYS)
    ]


def _filtered(rows: pl.Series, own_set: pl.Series, height: int) -> list[Block]:
    """Read distinct rows in their stored order, which spares a cache miss for each value."""
    by_row = filled(GONE, height, pl.UInt32).scatter(rows, own_set)

    def block(start: int) -> Block:
        own = by_row.slice(start, step)
        wanted = own != GONE
        return lambda values: values.slice(start, step).filter(wanted), own.filter(wanted)

    step = BLOCK_KEYS * height // len(rows)
    return [block(start) for start in range(0, height, step)]


def _joint_cell(part: Part, bundle: list[int], layout: Layout, read: Reader) -> pl.Series:
    def coarse(at: int) -> pl.Series:
        bins, step = read(part.columns.bins[at]).cast(pl.UInt16), layout.steps[at]
        return bins if step == 1 else bins // step

    cell = coarse(bundle[0])
    for at in bundle[1:]:
        cell = cell * layout.sizes[at] + coarse(at)
    return cell.cast(pl.UInt32)


def _bundles(layout: Layout, cells: int) -> list[list[int]]:
    """Features share one key where the rows are many, so that one pass counts them all."""
    waiting = sorted(layout.sizes, key=layout.sizes.__getitem__, reverse=True)
    bundles = []
    for number, at in enumerate(waiting):
        bundles.append([at])
        while number + 1 < len(waiting) and _cells([*bundles[-1], waiting[-1]], layout) <= cells:
            bundles[-1].append(waiting.pop())
    return bundles


def _by_feature(
    joint: pl.DataFrame, bundle: list[int], layout: Layout
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Peel a bundle's features off its joint counts, the last one first."""
    for number in range(len(bundle) - 1, 0, -1):
        size, rest = layout.sizes[bundle[number]], _cells(bundle[:number], layout)
        turned = outer(indices(size), indices(rest) * size)
        turned = outer(indices(joint.height // len(turned)) * len(turned), turned)
        yield bundle[number], pl.DataFrame([_run_sums(each[turned], rest) for each in joint])
        joint = pl.DataFrame([_run_sums(each, size) for each in joint])
    yield bundle[0], joint


def _run_sums(values: pl.Series, length: int) -> pl.Series:
    return values.reshape((-1, length)).arr.sum()
