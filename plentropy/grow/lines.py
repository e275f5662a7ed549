"""Entries in the order of each ordered feature: sorted once, then carried through the splits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from plentropy.series import GONE, filled, indices, largest, narrowed, stacked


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


def in_order(
    group: pl.Series, rank: pl.Series, entry: pl.Series
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Sort three columns by the first two, as one packed integer."""
    ranks, entries = (largest(each) + 1 for each in (rank, entry))
    keys = (group.cast(pl.UInt64) * ranks + rank.cast(pl.UInt64)) * entries + entry.cast(pl.UInt64)
    keys = keys.sort(multithreaded=False)
    value = keys // entries
    group = value // ranks
    return narrowed(group), narrowed(value - group * ranks), narrowed(keys - value * entries)


def sorted_line(
    entries: pl.DataFrame, span: range, features: Sequence[int], ranks: Mapping[int, pl.Series]
) -> Line:
    """The lanes of some features, in the nodes whose entries lie in `span`."""
    slot, row = (entries[name].slice(span.start, len(span)) for name in ("slot", "row"))
    position = indices(len(span) * len(features))
    number = position // len(span)
    entry = position - number * len(span)
    group = (slot - slot[0])[entry] * len(features) + number
    group, rank, entry = in_order(group, stacked([ranks[at][row] for at in features]), entry)
    feature = pl.Series(features, dtype=pl.UInt32)[group % len(features)]
    return Line(feature, rank, entry + span.start)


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
    batch: list[Line] = []
    length = 0
    for line in filter(len, lines):
        if batch and length + len(line) > size:
            yield batch
            batch, length = [], 0
        batch.append(line)
        length += len(line)
    if batch:
        yield batch
