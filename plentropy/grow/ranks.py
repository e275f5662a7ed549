"""Features as small integers in their own order, which is how the sorted search reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from plentropy.grow.buds import Split
from plentropy.grow.cuts import RANKS
from plentropy.grow.problem import Problem
from plentropy.parallel import in_threads
from plentropy.series import (
    TRUE,
    changes,
    filled,
    indices,
    largest,
    narrowed,
    outer,
    stacked,
    where,
)

PACKED_ROWS = 8_000
"""Shorter columns are ranked in one query, whose calls cost less."""
_DENSE_RANKS = pl.all().rank("dense").fill_null(0)


@dataclass
class Ranks:
    """Features as small integers in their own order, where 0 is missing."""

    codes: pl.Series
    """Those of every feature, end to end."""
    starts: dict[int, int]
    distinct: dict[int, pl.Series]
    """For an ordered feature, the value of rank 1, 2, ..."""

    @classmethod
    def of(cls, values: Mapping[int, pl.Series], problem: Problem) -> Ranks:
        ordered = [at for at in values if problem.features[at].categories is None]
        pairs = dict(zip(ordered, ranked([values[at] for at in ordered]), strict=True))
        codes = [pairs[at][0] if at in pairs else values[at].cast(pl.UInt32) for at in values]
        starts = {at: number * len(values[at]) for number, at in enumerate(values)}
        distinct = {at: each for at, (_, each) in pairs.items()}
        return cls(stacked(codes or [indices(0)]), starts, distinct)

    def of_rows(self, features: Sequence[int], rows: pl.Series) -> pl.Series:
        """The codes of some rows, feature by feature."""
        starts = pl.Series([self.starts[at] for at in features], dtype=pl.UInt32)
        return self.codes[outer(starts, rows)]

    def place(self, split: Split, position: int) -> Split:
        """Fill in an ordered split from its position: the ranks below and above the cut."""
        if position >= RANKS and split.feature in self.distinct:
            self.locate(split, *divmod(position, RANKS))
        return split

    def locate(self, split: Split, below: int, above: int) -> None:
        distinct, split.rank = self.distinct[split.feature], below
        split.lower, split.upper = distinct.item(below - 1), distinct.item(above - 1)


def ranked(columns: Sequence[pl.Series]) -> list[tuple[pl.Series, pl.Series]]:
    """Per column, each value's dense rank from 1 (0 if missing), and the distinct values."""
    if columns and len(columns[0]) >= PACKED_ROWS:
        return in_threads(_ranked_long, columns)
    frame = pl.DataFrame({str(at): values for at, values in enumerate(columns)}).rechunk()
    results = []
    for values, ranks in zip(frame, frame.select(_DENSE_RANKS), strict=True):
        holder = filled(0, len(ranks) + 1, pl.UInt32).scatter(ranks, indices(len(ranks)))
        results.append((ranks, values[holder.slice(1, largest(ranks))]))
    return results


def _ranked_long(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    values = values.rechunk()
    known = values.drop_nulls()
    order = _arg_sort(known)
    ascending = known[order]
    if values.has_nulls():
        order = where(values.is_not_null())[order]
    ranks = filled(0, len(values), pl.UInt32).scatter(order, ascending.rle_id() + 1)
    return ranks, ascending.filter(stacked([TRUE, changes(ascending)]))


def _arg_sort(values: pl.Series) -> pl.Series:
    """Sort each value's leading bits packed with its position, a third of `arg_sort`'s time."""
    if len(values) < 2:
        return indices(len(values))
    bits = values.cast(pl.Float64).reinterpret(dtype=pl.Int64)
    # A float is a sign and a magnitude, and magnitudes order as their bits do.
    bits = bits.zip_with(bits >= 0, (bits & (2**63 - 1)) * -1)
    low = (1 << len(values).bit_length()) - 1
    keys = ((bits & ~low) | indices(len(values)).cast(pl.Int64)).sort(multithreaded=False)
    order = narrowed(keys & low)
    nearly = values[order]
    if (nearly.slice(1) >= nearly.head(-1)).all():
        return order
    # Values that share their leading bits are still in the order of their positions.
    alike = ~changes(keys & ~low)
    at = where(stacked([alike, ~TRUE]) | stacked([~TRUE, alike]))
    return order.scatter(at, order[at[nearly[at].arg_sort()]])
