"""What the binned search asks of one partition after counting: refine and route."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from plentropy.grow.buds import Split
from plentropy.grow.entries import descend, measures_of, replaced, select, spans, taken
from plentropy.grow.stores.memory import Part
from plentropy.measures.histogram import histogram
from plentropy.parallel import in_threads
from plentropy.series import GONE, filled, indices, largest, outer, stacked, starts_of_runs, where

THREADED_ROWS = 50_000
"""Per node. Below it, threads wait for each other longer than they work."""
_GONE = pl.Series([GONE], dtype=pl.UInt32)
Result = TypeVar("Result")
Neighbours = tuple[Any, Any]


def _in_bins(
    part: Part,
    slots: list[int],
    wanted: pl.DataFrame,
    use: Callable[[int, pl.Series, pl.DataFrame], Result],
) -> list[Result]:
    """Find the entries in the fine bins `wanted` (in lane order: slot, feature, bin, and that feature's number of bins).

    `use` gets each feature, its rows of `wanted`, and its entries. Their column "wanted" points
    into those rows, and their "slot" into `slots`.
    """
    starts, ends = (bound.to_list() for bound in spans(part.entries, slots))
    slot, feature, places = wanted["slot"], wanted["feature"], indices(wanted.height)
    lanes = defaultdict(list)
    bounds = starts_of_runs(slot.cast(pl.UInt64) * 2**32 + feature.cast(pl.UInt64))
    firsts, lengths = bounds[:-1], bounds.slice(1) - bounds[:-1]
    for at, node, first, length in zip(feature[firsts], slot[firsts], firsts, lengths, strict=True):
        lanes[at].append((starts[node], ends[node] - starts[node], places.slice(first, length)))
    rows, everywhere = part.entries["row"], indices(part.entries.height)

    def of(at: int) -> Result:
        all_bins, own = part.columns.bins[at], stacked([each for _, _, each in lanes[at]])
        # One table for each lane, end to end, says which of `own` a bin is.
        size = wanted["bins"][own[0]]
        lookup = filled(GONE, len(lanes[at]) * size, pl.UInt32)
        lookup.scatter(slot[own].rle_id() * size + wanted["bin"][own], indices(len(own)))
        numbers, entries = [], []
        for lane, (start, length, _) in enumerate(lanes[at]):
            number = lookup.slice(lane * size, size)[all_bins[rows.slice(start, length)]]
            inside = number != _GONE
            numbers.append(number.filter(inside))
            entries.append(everywhere.slice(start, length).filter(inside))
        number = stacked(numbers)
        return use(
            at, own, taken(part.entries, stacked(entries), wanted=number, slot=slot[own][number])
        )

    return in_threads(of, lanes, worthwhile=sum(ends) - sum(starts) > THREADED_ROWS * len(slots))


def count_finer(
    part: Part, slots: list[int], centres: pl.Series | None, wanted: pl.DataFrame, classes: int
) -> pl.DataFrame:
    """Count the entries of some fine bins: one row per class and bin."""
    width = max(1, classes)

    def counted(_: int, places: pl.Series, inside: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
        keys = inside["wanted"] * width
        keys = keys + inside["target"].cast(pl.UInt32) if classes else keys
        measures = measures_of(inside, centres, squares=True)
        return places, histogram(keys, len(places) * width, measures)

    places, tables = zip(*_in_bins(part, slots, wanted, counted), strict=True)
    found_at = filled(0, wanted.height, pl.UInt32).scatter(stacked(places), indices(wanted.height))
    return taken(pl.concat(tables, rechunk=True), outer(indices(width), found_at * width))


def fetch(part: Part, slots: list[int], wanted: pl.DataFrame) -> list[pl.DataFrame]:
    """The entries of some fine bins, one table per type of "value". "wanted" gives their bin."""

    def with_values(feature: int, places: pl.Series, inside: pl.DataFrame) -> pl.DataFrame:
        values = part.columns.values[feature][inside["row"]]
        return replaced(inside, wanted=places[inside["wanted"]], value=values)

    by_dtype = defaultdict(list)
    for table in _in_bins(part, slots, wanted, with_values):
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
        above, neighbours = _above(split, rows, bins, part.columns.values[split.feature])
        if multiway:
            return (bins > 0).cast(pl.UInt32) + above.cast(pl.UInt32), neighbours
        return above if split.missing_left else above | (bins == 0), neighbours

    routed = in_threads(
        of, range(len(slots)), worthwhile=entries.height > THREADED_ROWS * len(slots)
    )
    part.entries = descend(entries, stacked([branch for branch, _ in routed]), len(slots))
    return [neighbours for _, neighbours in routed]


def _among(codes: pl.Series, chosen: list[int]) -> pl.Series:
    lookup = filled(0, max(largest(codes), *chosen) + 1, pl.UInt8)
    return lookup.scatter(pl.Series(chosen, dtype=pl.UInt32), 1)[codes] > 0


def _above(
    split: Split, rows: pl.Series, bins: pl.Series, values: pl.Series
) -> tuple[pl.Series, Neighbours | None]:
    """Bins decide for most rows, so that few of the much wider values need be read."""
    above = bins > split.bin
    if split.lower is not None:
        undecided = where(bins == split.bin)
        beyond = values[rows[undecided]] > pl.Series([split.lower], dtype=values.dtype)
        return above.scatter(undecided.filter(beyond), True), None

    def values_in(nearest: Any) -> pl.Series:
        own = rows.filter(bins == nearest) if nearest else rows.clear()
        return values[own.head(1) if split.bins_are_values else own]

    lower = values_in(bins.filter(~above).max()).max()
    return above, (lower, values_in(bins.filter(above).min()).min())
