"""Counting one partition's entries into the table that the binned search starts from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate, product

import polars as pl

from plentropy.grow.entries import measures_of, select
from plentropy.grow.sorted_search import count_categories
from plentropy.grow.stores.memory import Part
from plentropy.grow.tally import counted
from plentropy.parallel import in_threads

JOINT_CELLS = 1_024
ROWS_PER_JOINT_CELL = 64
COUNTED_VALUES = 1 << 24


@dataclass(frozen=True)
class Layout:
    """Where each feature's coarse bins lie in a node's row of the count table."""

    offsets: dict[int, int]
    steps: dict[int, int]
    sizes: dict[int, int]
    width: int
    classes: int


def count(part: Part, slots: list[int], centres: pl.Series | None, layout: Layout) -> pl.DataFrame:
    """Count the entries of some nodes by node, feature, coarse bin and class."""
    entries = select(part.entries, slots)
    rows, measures = entries["row"], measures_of(entries, centres, squares=True)
    classes = max(1, layout.classes)
    bundles = _bundles(layout, entries.height // (len(slots) * classes * ROWS_PER_JOINT_CELL))
    # A node's stretch of keys holds its row of the count table, then the bundles' joint cells.
    sizes = [math.prod(layout.sizes[at] for at in each) * (len(each) > 1) for each in bundles]
    *starts, stretch = accumulate(sizes, initial=layout.width)
    base = entries["slot"] * (stretch * classes)
    if layout.classes:
        base += entries["target"].cast(pl.UInt32)

    def keyed(bundle: list[int], start: int) -> pl.LazyFrame:
        # The keys are made inside the query, a morsel at a time, so they never leave the cache.
        bins = {str(at): part.columns.bins[at][rows] for at in bundle}
        cell = pl.col(str(bundle[0])) // layout.steps[bundle[0]]
        for at in bundle[1:]:
            cell = cell * layout.sizes[at] + pl.col(str(at)) // layout.steps[at]
        offset = start if len(bundle) > 1 else layout.offsets[bundle[0]]
        key = cell.cast(pl.UInt32) * classes + (pl.col("base") + offset * classes)
        return (
            pl.DataFrame({**bins, "base": base, **measures})
            .lazy()
            .select(key.alias("key"), *measures)
        )

    def block(numbers: range) -> pl.DataFrame:
        queries = [keyed(bundles[number], starts[number]) for number in numbers]
        return counted(pl.concat(queries), list(measures), entries.height * len(queries))

    step = max(1, COUNTED_VALUES // max(1, entries.height))
    step = min(step, -(-len(bundles) // pl.thread_pool_size()))
    numbers = range(len(bundles))
    table = pl.concat(in_threads(block, (numbers[at : at + step] for at in numbers[::step])))
    return table if stretch == layout.width else _unbundled(table, layout, bundles, starts, stretch)


def _bundles(layout: Layout, cells: int) -> list[list[int]]:
    """Few-valued features share one key, so that one pass over the rows counts them all."""
    bundles: list[list[int]] = []
    size = math.inf
    for at in sorted(layout.sizes, key=layout.sizes.__getitem__):
        size *= layout.sizes[at]
        if size > min(cells, JOINT_CELLS):
            bundles.append([])
            size = layout.sizes[at]
        bundles[-1].append(at)
    return bundles


def _unbundled(
    table: pl.DataFrame, layout: Layout, bundles: list[list[int]], starts: list[int], stretch: int
) -> pl.DataFrame:
    """Add each joint cell to the bin that it stands for in each of its features."""
    cells, places = list(range(layout.width)), list(range(layout.width))
    for bundle, start in zip(bundles, starts, strict=True):
        bins = [range(layout.offsets[at], layout.offsets[at] + layout.sizes[at]) for at in bundle]
        for cell, own in enumerate(product(*bins) if len(bundle) > 1 else (), start):
            cells += [cell] * len(own)
            places += own
    meaning = pl.LazyFrame(
        {"cell": cells, "place": places}, {"cell": pl.UInt32, "place": pl.UInt32}
    )
    classes, key = max(1, layout.classes), pl.col("key")
    position = key // classes
    own_key = (position // stretch * layout.width + pl.col("place")) * classes + key % classes
    joined = table.lazy().with_columns(cell=position % stretch).join(meaning, "cell")
    return counted(joined.with_columns(key=own_key), table.columns[1:], table.height)


def count_wide(
    part: Part, slots: list[int], centres: pl.Series | None, feature: int, width: int, classes: int
) -> pl.DataFrame:
    """Count a feature that has too many categories for a dense table."""
    entries = select(part.entries, slots)
    codes = part.columns.values[feature][entries["row"]]
    return count_categories(entries, [feature], [codes], width, centres, classes)
