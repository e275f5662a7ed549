"""Entries in the order of each ordered feature: sorted once, then carried through the splits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from plentropy._core.series import GONE, filled, indices, ordering, outer, stacked
from plentropy.grow.batches import batch_ranges
from plentropy.grow.ranks import Ranks


@dataclass(slots=True)
class Line:
    """Whole lanes end to end, in any order. Within a lane the ranks ascend."""

    feature: pl.Series
    rank: pl.Series
    entry: pl.Series

    def __len__(self) -> int:
        return len(self.entry)

    def filter(self, mask: pl.Series) -> Line:
        return Line(self.feature.filter(mask), self.rank.filter(mask), self.entry.filter(mask))


def sorted_line(entries: pl.DataFrame, span: range, features: list[int], ranks: Ranks) -> Line:
    """The lanes of some features, in the nodes whose entries lie in `span`."""
    slot, row = (entries[name].slice(span.start, len(span)) for name in ("slot", "row"))
    rank = ranks.of_rows(features, row)
    order = ordering(outer(indices(len(features)), (slot - slot[0]) * len(features)), rank)
    number = order // len(span)
    feature = pl.Series(features, dtype=pl.UInt32)[number]
    return Line(feature, rank[order], order - number * len(span) + span.start)


def moves(was: pl.Series, height: int, branches: Sequence[range]) -> list[pl.Series]:
    """Per branch, where each of `height` earlier entries now lies. `was` is the reverse."""
    now = indices(len(was))
    return [
        filled(GONE, height, pl.UInt32).scatter(
            was.slice(span.start, len(span)), now.slice(span.start, len(span))
        )
        for span in branches
    ]


def carried(lines: Sequence[Line], moved: Sequence[pl.Series]) -> Line:
    """Join some lines one level down. A filter keeps the order, at a tenth of a sort's cost."""
    pieces = []
    for line in lines:
        for places in moved:
            entry = places[line.entry]
            pieces.append(Line(line.feature, line.rank, entry).filter(entry != GONE))
    return Line(
        stacked([piece.feature for piece in pieces]),
        stacked([piece.rank for piece in pieces]),
        stacked([piece.entry for piece in pieces]),
    )


def batched(lines: Sequence[Line], size: int) -> Iterator[list[Line]]:
    """Lines shrink as nodes finish, and each costs some calls, so short ones are taken together."""
    left = list(filter(len, lines))
    for numbers in batch_ranges([len(line) for line in left], size):
        yield left[numbers.start : numbers.stop]
