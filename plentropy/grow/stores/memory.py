"""The interface to the rows, and the stores that hold them all in memory.

A store runs functions of one partition. What they return depends only on that partition and on
their arguments, so partitions may live anywhere, and a lost one can be computed again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import polars as pl

from plentropy._core.series import filled, largest, replaced, stacked, where
from plentropy.grow.encode import Columns
from plentropy.grow.entries import with_rows

Result = TypeVar("Result")


@dataclass
class Part:
    columns: Columns
    entries: pl.DataFrame
    parked: pl.DataFrame | None = None
    """Entries of the nodes set aside to be finished in one place, numbered as they were parked."""


class Store(Protocol):
    finishes_rows: float
    """Nodes of fewer rows are parked, and later finished in memory."""
    fetches_values: int
    """How many single values may be asked for at once."""

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterable[Result]:
        """Run `work(part, *arguments)` on each partition."""

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        """The same, keeping the entries that `work` assigns to its part."""

    def finish(
        self, ranges: Sequence[range], work: Callable[..., Result], arguments: Sequence[Any]
    ) -> Iterator[Result]:
        """Bring each range of parked nodes together, and run `work(part, argument)` on it."""


def parked_rows(part: Part, numbers: range, *, with_bins: bool) -> Part:
    """Copy out the rows of some parked nodes, as a part whose slots start at 0."""
    parked = part.entries.clear().cast({"slot": pl.UInt32}) if part.parked is None else part.parked
    start, end = parked["slot"].search_sorted(
        pl.Series([numbers.start, numbers.stop], dtype=pl.UInt32)
    )
    entries = parked.slice(start, end - start).rechunk()
    # Reading the rows in their stored order is several times as fast as node by node.
    used = filled(False, largest(entries["row"]) + 1, pl.Boolean)
    used.scatter(entries["row"], True)
    renumbered = used.cum_sum()[entries["row"]] - 1
    columns = part.columns.take(where(used), with_bins=with_bins)
    return Part(columns, replaced(entries, slot=entries["slot"] - numbers.start, row=renumbered))


def joined(parts: Sequence[Part]) -> Part:
    """One part with the rows of all."""
    tables, height = [], 0
    for part in parts:
        tables.append(replaced(part.entries, row=part.entries["row"] + height))
        height += len(part.columns.values[0])
    if any("rows" in table.columns for table in tables):
        tables = [with_rows(table) for table in tables]
    entries = pl.concat(tables, how="diagonal").sort("slot", maintain_order=True).rechunk()
    values = [stacked(each) for each in zip(*(p.columns.values for p in parts), strict=True)]
    bins = [stacked(each) for each in zip(*(p.columns.bins for p in parts), strict=True)]
    return Part(Columns(values, bins), entries)


class MemoryStore:
    finishes_rows = 0.0
    fetches_values = 1 << 20

    def __init__(self, part: Part) -> None:
        self.part = part

    def map(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [work(self.part, *arguments)]

    update = map

    def finish(
        self, ranges: Sequence[range], work: Callable[..., Result], arguments: Sequence[Any]
    ) -> Iterator[Result]:
        for numbers, argument in zip(ranges, arguments, strict=True):
            yield work(parked_rows(self.part, numbers, with_bins=False), argument)


class PartitionedStore:
    """Many rows in memory. The working columns of a small part reuse memory already paged in."""

    fetches_values = MemoryStore.fetches_values

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.finishes_rows = float(parts[0].entries.height)

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return (work(part, *arguments) for part in self.parts)

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        return list(self.map(work, *arguments))

    def finish(
        self, ranges: Sequence[range], work: Callable[..., Result], arguments: Sequence[Any]
    ) -> Iterator[Result]:
        for numbers, argument in zip(ranges, arguments, strict=True):
            pieces = [parked_rows(part, numbers, with_bins=True) for part in self.parts]
            yield work(joined(pieces), argument)
