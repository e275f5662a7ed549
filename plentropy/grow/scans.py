"""What refinement asks of one partition: the counts or the values in some fine bins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import polars as pl

from plentropy._core.series import (
    GONE,
    filled,
    indices,
    outer,
    replaced,
    run_lengths,
    stacked,
    starts_of_runs,
    taken,
)
from plentropy._core.threads import in_threads
from plentropy.grow.entries import spans
from plentropy.grow.stores.memory import Part
from plentropy.grow.totals import measures_of
from plentropy.measures.histogram import histogram

THREADED_ROWS = 50_000
"""Per node. Below it, threads wait for each other longer than they work."""
_GONE = pl.Series([GONE], dtype=pl.UInt32)
Result = TypeVar("Result")


def _in_bins(
    part: Part,
    slots: list[int],
    wanted: pl.DataFrame,
    use: Callable[[int, pl.Series, pl.DataFrame], Result],
) -> list[Result]:
    """Find the entries in some fine bins.

    `wanted` is in lane order, with slot, feature, bin, and bins, the feature's number of them.
    `use` gets each feature, its rows of `wanted`, and its entries. Their column "wanted" points
    into those rows, and their "slot" into `slots`.
    """
    starts, ends = (bound.to_list() for bound in spans(part.entries, slots))
    slot, feature, places = wanted["slot"], wanted["feature"], indices(wanted.height)
    lanes = defaultdict(list)
    bounds = starts_of_runs(slot.cast(pl.UInt64) * 2**32 + feature.cast(pl.UInt64))
    firsts, lengths = bounds[:-1], run_lengths(bounds)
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
        found = taken(part.entries, stacked(entries), wanted=number, slot=slot[own][number])
        return use(at, own, found)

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
