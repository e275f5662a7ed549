"""What the binned search asks of one partition after counting: refine and route."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from plentropy.grow.buds import Split
from plentropy.grow.entries import class_histogram, descend, measures_of, select, spans
from plentropy.grow.stores.memory import Part
from plentropy.grow.tally import filled, indices, stacked, starts_of_runs, where
from plentropy.parallel import in_threads

THREADED_ROWS = 50_000
"""Per node. Below it, threads wait for each other longer than they work."""
Neighbours = tuple[Any, Any]


def _in_bins(
    part: Part, slots: list[int], wanted: pl.DataFrame, values: bool
) -> list[pl.DataFrame]:
    """Per feature, the entries in the fine bins `wanted` (slot, feature, bin; in lane order).

    The column "wanted" gives the row of `wanted`, and "slot" is the place in `slots`.
    """
    starts, ends = (bound.to_list() for bound in spans(part.entries, slots))
    columns = part.entries.drop("slot").to_dict()
    slot, feature, wanted_bin = wanted["slot"], wanted["feature"], wanted["bin"]
    numbers = indices(wanted.height) + 1
    lanes = defaultdict(list)
    lane = slot.cast(pl.UInt64) * 2**32 + feature.cast(pl.UInt64)
    for first, end in pairwise(starts_of_runs(lane).to_list()):
        lanes[feature[first]].append((slot[first], first, end - first))

    def of(at: int) -> pl.DataFrame:
        all_bins, pieces = part.columns.bins[at], defaultdict(list)
        for node, first, length in lanes[at]:
            span = starts[node], ends[node] - starts[node]
            bins, own = all_bins[columns["row"].slice(*span)], wanted_bin.slice(first, length)
            lookup = filled(0, max(bins.max() or 0, own[-1]) + 1, pl.UInt32)
            number = lookup.scatter(own, numbers.slice(first, length))[bins]
            inside = number > 0
            pieces["wanted"].append(number.filter(inside))
            for name, each in columns.items():
                pieces[name].append(each.slice(*span).filter(inside))
        found = {name: stacked(each) for name, each in pieces.items()}
        found["wanted"] -= 1
        found["slot"] = slot[found["wanted"]]
        if values:
            found["value"] = part.columns.values[at][found["row"]]
        return pl.DataFrame(found)

    return in_threads(of, lanes, worthwhile=sum(ends) - sum(starts) > THREADED_ROWS * len(slots))


def count_finer(
    part: Part, slots: list[int], centres: pl.Series | None, wanted: pl.DataFrame, classes: int
) -> pl.DataFrame:
    """Count the entries of some fine bins: one row per class and bin."""
    inside = pl.concat(_in_bins(part, slots, wanted, values=False), rechunk=False)
    measures = measures_of(inside, centres, squares=True)
    return class_histogram(inside["wanted"], wanted.height, inside["target"], measures, classes)


def fetch(part: Part, slots: list[int], wanted: pl.DataFrame) -> list[pl.DataFrame]:
    """The entries of some fine bins with their values, in one table per type of value."""
    by_dtype = defaultdict(list)
    for table in _in_bins(part, slots, wanted, values=True):
        by_dtype[table["value"].dtype].append(table)
    return [pl.concat(tables, rechunk=True) for tables in by_dtype.values()]


def route(
    part: Part, slots: list[int], splits: Sequence[Split], multiway: bool
) -> list[Neighbours | None]:
    """Send entries down. Where a split lies between bins, return the values on either side."""
    entries = select(part.entries, slots)
    starts, ends = (bound.to_list() for bound in spans(entries, range(len(slots))))

    def of(slot: int) -> tuple[pl.Series, Neighbours | None]:
        split, rows = splits[slot], entries["row"].slice(starts[slot], ends[slot] - starts[slot])
        bins = part.columns.bins[split.feature][rows]
        if split.codes:
            return _among(bins, split.codes[1]), None
        if split.bin is None:
            return bins.cast(pl.UInt32), None
        values = part.columns.values[split.feature]
        above, neighbours = _above(split, bins, lambda chosen: values[rows.filter(chosen)])
        if multiway:
            return (bins > 0).cast(pl.UInt32) + above.cast(pl.UInt32), neighbours
        return above if split.missing_left else above | (bins == 0), neighbours

    routed = in_threads(
        of, range(len(slots)), worthwhile=entries.height > THREADED_ROWS * len(slots)
    )
    part.entries = descend(entries, stacked([branch for branch, _ in routed]), len(slots))
    return [neighbours for _, neighbours in routed]


def _among(codes: pl.Series, chosen: list[int]) -> pl.Series:
    lookup = filled(0, max(codes.max() or 0, *chosen) + 1, pl.UInt8)
    return lookup.scatter(pl.Series(chosen, dtype=pl.UInt32), 1)[codes] > 0


def _above(
    split: Split, bins: pl.Series, values_where: Callable[[pl.Series], pl.Series]
) -> tuple[pl.Series, Neighbours | None]:
    """Bins decide for most rows, so that few of the much wider values need be read."""
    above = bins > split.bin
    if split.lower is None:
        low, high = bins.filter(~above).max(), bins.filter(above).min()
        lower = values_where(bins == low).max() if low else None
        return above, (lower, values_where(bins == high).min() if high else None)
    undecided = bins == split.bin
    values = values_where(undecided)
    beyond = where(undecided).filter(values > pl.Series([split.lower], dtype=values.dtype))
    return above.scatter(beyond, True), None
