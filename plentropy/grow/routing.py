"""Sending the entries of large nodes to their children, by their bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from plentropy._core.series import (
    filled,
    largest,
    stacked,
    where,
)
from plentropy._core.threads import in_threads
from plentropy.grow.buds import Split
from plentropy.grow.entries import descend, select, spans
from plentropy.grow.scans import THREADED_ROWS
from plentropy.grow.stores.memory import Part, Store

Neighbours = tuple[Any, Any]


class BinnedRouter:
    def __init__(self, store: Store, *, multiway: bool) -> None:
        self.store = store
        self.multiway = multiway

    def route(self, slots: list[int], splits: list[Split]) -> None:
        per_part = self.store.update(_route, slots, splits, self.multiway)
        for split, answers in zip(splits, zip(*per_part, strict=True), strict=True):
            if pairs := [pair for pair in answers if pair]:
                split.lower = max((low for low, _ in pairs if low is not None), default=None)
                split.upper = min((high for _, high in pairs if high is not None), default=None)


def _route(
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
