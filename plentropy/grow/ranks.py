"""Features as small integers in their own order, which is how the sorted search reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import polars as pl

from plentropy._core.series import (
    TRUE,
    changes,
    filled,
    group_starts,
    indices,
    narrowed,
    outer,
    stacked,
    where,
)
from plentropy._core.threads import in_threads
from plentropy.grow.buds import Split
from plentropy.grow.cuts import RANKS
from plentropy.grow.problem import Problem

RANKED_VALUES = 1 << 18
"""Short columns are ranked together, about this many values at a time."""
PACKED_VALUES = 2_000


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
    """Per column, each value's dense rank from 1 (0 if missing), and the distinct values.

    The columns have one length.
    """
    by_dtype = defaultdict(list)
    for at, values in enumerate(columns):
        by_dtype[values.dtype].append(at)
    length = len(columns[0]) if columns else 0
    step = max(1, RANKED_VALUES // max(1, length))
    groups = [each[n : n + step] for each in by_dtype.values() for n in range(0, len(each), step)]
    results = in_threads(
        lambda group: _ranked_together([columns[at] for at in group]),
        groups,
        worthwhile=length * len(columns) > RANKED_VALUES,
    )
    found = dict(zip(chain(*groups), chain(*results), strict=True))
    return [found[at] for at in range(len(columns))]


def _ranked_together(columns: list[pl.Series]) -> list[tuple[pl.Series, pl.Series]]:
    length, values = len(columns[0]), stacked(columns).rechunk()
    place = where(values.is_not_null())
    known, column = values.drop_nulls(), place // length
    order = _arg_sort(column, known)
    ascending = known[order]
    is_new = stacked([TRUE, changes(ascending) | changes(column)]).head(len(known))
    distinct, firsts = ascending.filter(is_new), group_starts(column.filter(is_new), len(columns))
    ranks = filled(0, len(values), pl.UInt32)
    ranks.scatter(place[order], is_new.cum_sum() - firsts[column])
    return [
        (ranks.slice(number * length, length), distinct.slice(first, end - first))
        for number, (first, end) in enumerate(pairwise(firsts))
    ]


def _arg_sort(column: pl.Series, values: pl.Series) -> pl.Series:
    """By column and value. Leading bits, packed with the position, sort three times as fast."""
    if len(values) < PACKED_VALUES:
        return _arg_sort_by(column, values)
    bits = values.cast(pl.Float64).reinterpret(dtype=pl.Int64)
    # A float is a sign and a magnitude, and magnitudes order as their bits do.
    bits = bits.zip_with(bits >= 0, (bits & (2**63 - 1)) * -1)
    if column[-1]:
        shift = column[-1].bit_length() + 1
        bits = bits // 2**shift + column.cast(pl.Int64) * 2 ** (64 - shift)
    low = (1 << len(values).bit_length()) - 1
    keys = ((bits & ~low) | indices(len(values)).cast(pl.Int64)).sort(multithreaded=False)
    order, leading = narrowed(keys & low), keys & ~low
    nearly, alike = values[order], ~changes(leading)
    if not (alike & (nearly.slice(1) < nearly.head(-1))).any():
        return order
    # Values that share their leading bits are still in the order of their positions.
    at = where(stacked([alike, ~TRUE]) | stacked([~TRUE, alike]))
    return order.scatter(at, order[at[_arg_sort_by(leading[at], nearly[at])]])


def _arg_sort_by(first: pl.Series, second: pl.Series) -> pl.Series:
    return pl.DataFrame({"first": first, "second": second}).select(_BY_BOTH).to_series()


_BY_BOTH = pl.arg_sort_by("first", "second")
