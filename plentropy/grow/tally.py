"""Statistics that add up, as columns: one position per node, bin, category or cut."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from plentropy.measures.formulas import ENTROPY, Amount, Criterion, Entropy, summed

STREAMING_ROWS = 100_000
SHORT = 4_096
TRUE = pl.Series([True])


@cache
def _short_indices() -> pl.Series:
    return pl.int_range(1 << 19, dtype=pl.UInt32, eager=True)


def indices(length: int) -> pl.Series:
    """0, 1, ... as UInt32. Slicing a kept range spares a query in the inner loops."""
    kept = _short_indices()
    if length <= len(kept):
        return kept.slice(0, length)
    return pl.int_range(length, dtype=pl.UInt32, eager=True)


def filled(value: Any, length: int, dtype: Any) -> pl.Series:
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def floats(values: Iterable[float]) -> pl.Series:
    return pl.Series(list(values), dtype=pl.Float64)


def stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    return pieces[0] if len(pieces) == 1 else pl.concat(pieces, rechunk=True)


def narrowed(values: pl.Series) -> pl.Series:
    """To UInt32 without a range check, for whole numbers that are known to fit."""
    return values.cast(pl.UInt32, wrap_numerical=True)


def where(mask: pl.Series) -> pl.Series:
    """The positions of the true values; filtering a range is much quicker than `arg_true`."""
    return indices(len(mask)).filter(mask)


def changes(values: pl.Series) -> pl.Series:
    """For each value but the last, whether the next one differs."""
    return values.slice(1) != values.slice(0, max(0, len(values) - 1))


def starts_of_runs(values: pl.Series) -> pl.Series:
    """Where each run of equal values starts, and then the length."""
    if len(values) == 0:
        return indices(1)
    return where(stacked([TRUE, changes(values), TRUE]))


def group_starts(group: pl.Series, groups: int) -> pl.Series:
    """Where each of `groups` sorted groups starts, and then the length. Some may be empty."""
    starts = starts_of_runs(group)
    return starts if len(starts) == groups + 1 else group.search_sorted(indices(groups + 1))


@cache
def _entropy_terms() -> pl.Series:
    return ENTROPY.term(indices(1 << 16).cast(pl.Float64))


class _CountEntropy(Entropy):
    """Entropy of whole counts, whose terms are looked up: a logarithm takes five times as long."""

    def term(self, total: Amount) -> Amount:
        table = _entropy_terms()
        if isinstance(total, pl.Series) and (total.max() or 0) < len(table):  # type: ignore[operator]
            return table[narrowed(total)]
        return super().term(total)


COUNT_ENTROPY = _CountEntropy()


@dataclass(slots=True)
class Tally:
    amounts: list[pl.Series]
    """Weight per class; for regression, the one sum of weight × residual."""
    weight: pl.Series
    rows: pl.Series
    """The very same Series as `weight` when rows carry no weights, which halves the work."""
    squares: pl.Series | None = None
    """For regression, the sum of weight × residual², where a bound needs it."""
    known_terms: pl.Series | None = None
    """Stands in for `amounts` where there are too many classes to keep a column for each."""

    def map(self, change: Callable[[pl.Series], pl.Series]) -> Tally:
        weight = change(self.weight)
        rows = weight if self.rows is self.weight else change(self.rows)
        squares = None if self.squares is None else change(self.squares)
        return Tally([change(amount) for amount in self.amounts], weight, rows, squares)

    def combine(self, other: Tally, how: Callable[[pl.Series, pl.Series], pl.Series]) -> Tally:
        weight = how(self.weight, other.weight)
        unweighted = self.rows is self.weight and other.rows is other.weight
        rows = weight if unweighted else how(self.rows, other.rows)
        return Tally(list(map(how, self.amounts, other.amounts)), weight, rows)

    def __getitem__(self, index: pl.Series) -> Tally:
        return self.map(lambda values: values[index])

    def slice(self, start: int, length: int) -> Tally:
        return self.map(lambda values: values.slice(start, length))

    def __add__(self, other: Tally) -> Tally:
        return self.combine(other, operator.add)

    def __sub__(self, other: Tally) -> Tally:
        return self.combine(other, operator.sub)

    def without_amounts(self) -> Tally:
        return Tally([], self.weight, self.rows)

    def terms(self, criterion: Criterion) -> pl.Series:
        if self.known_terms is not None:
            return self.known_terms
        length = len(self.weight)
        if criterion is COUNT_ENTROPY:
            return summed(map(criterion.term, self.amounts))
        # A float difference can fall just below zero, where the logarithm fails.
        if length > SHORT:
            return summed(criterion.term(amount.abs()) for amount in self.amounts)
        terms = criterion.term(stacked(self.amounts).abs())
        return summed(terms.slice(at * length, length) for at in range(len(self.amounts)))

    def cost(self, criterion: Criterion) -> pl.Series:
        weight = self.weight if criterion is COUNT_ENTROPY else self.weight.abs()
        return criterion.cost(weight, self.terms(criterion))


def running(values: pl.Series, starts: pl.Series, at: pl.Series, group: pl.Series) -> pl.Series:
    """Sum `values` from the start of a group up to and including each position `at`.

    `starts` holds each group's first position and then the length; `group` is that of each `at`.
    One global cumulative sum serves all groups, five times as fast as `cum_sum().over()`.
    """
    zero = indices(1).cast(values.dtype)
    before = stacked([zero, values]).cum_sum()
    if values.dtype.is_integer():
        return (before[at + 1] - before[starts][group]).cast(pl.Float64)
    # Cancel each group's total at its end, so that a light group after heavy ones keeps its digits.
    firsts, ends = starts.slice(0, len(starts) - 1), starts.slice(1)
    firsts, ends = firsts.filter(ends > firsts), ends.filter(ends > firsts)
    cancelled = stacked([zero, values])
    cancelled.scatter(ends, cancelled[ends] - (before[ends] - before[firsts]))
    before = cancelled.cum_sum()
    return before[at] - before[starts][group] + values[at]


def count_by(keys: pl.Series, measures: dict[str, pl.Series]) -> pl.DataFrame:
    return counted(pl.DataFrame({"key": keys, **measures}).lazy(), list(measures), len(keys))


def counted(frame: pl.LazyFrame, measures: list[str], height: int) -> pl.DataFrame:
    """The aggregation behind every split: per key, the rows and the sum of each measure."""
    sums = [pl.col(name).sum() for name in measures]
    if "rows" not in measures:
        sums.append(pl.len().cast(pl.Float64).alias("rows"))
    engine: Any = "streaming" if height > STREAMING_ROWS else "in-memory"
    return frame.group_by("key").agg(sums).collect(engine=engine)


def added(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Add up the count tables of partitions, holding two at a time."""
    remaining = iter(tables)
    total = next(remaining)
    for table in remaining:
        both = pl.concat([total, table], how="vertical_relaxed")
        total = count_by(both["key"], both.drop("key").to_dict())
    return total


def dense(table: pl.DataFrame, length: int, classes: int) -> Tally:
    """Spread a count table, keyed by position × classes + class, over `length` positions."""
    keys = table["key"].cast(pl.UInt32)
    if classes:
        position = keys // classes
        keys = (keys - position * classes) * length + position

    def columns(name: str) -> list[pl.Series]:
        flat = filled(0.0, length * max(classes, 1), pl.Float64).scatter(keys, table[name])
        return [flat.slice(at * length, length) for at in range(max(classes, 1))]

    names = table.columns
    rows = columns("rows")
    weights = columns("weight") if "weight" in names else rows
    weight = summed(weights)
    return Tally(
        amounts=weights if classes else columns("amount"),
        weight=weight,
        rows=weight if weights is rows else summed(rows),
        squares=columns("squares")[0] if "squares" in names else None,
    )


def sparse(table: pl.DataFrame, classes: int) -> tuple[pl.Series, Tally]:
    """As `dense`, over only the positions that occur, which are returned in order."""
    table = table[table["key"].arg_sort()]
    width = max(classes, 1)
    position = table["key"] // width
    place = position.rle_id()
    packed = place * width + (table["key"] - position * width).cast(pl.UInt32)
    occurring = position[starts_of_runs(position)[:-1]]
    return occurring, dense(table.with_columns(key=packed), len(occurring), classes)
