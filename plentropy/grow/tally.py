"""Statistics that add up, as columns: one position per node, bin, category or cut."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import polars as pl

from plentropy._core.series import (
    filled,
    indices,
    largest,
    narrowed,
    ordering,
    running,
    stacked,
    starts_of_runs,
)
from plentropy.measures.formulas import ENTROPY, Amount, Criterion, Entropy, summed
from plentropy.measures.histogram import count_by

LOOKED_UP = 1 << 18
SHORT = 4_096


@cache
def _entropy_terms(bits: int) -> pl.Series:
    return ENTROPY.term(indices(1 << bits).cast(pl.Float64))


class _CountEntropy(Entropy):
    """Entropy of whole counts, whose terms are looked up: a logarithm takes five times as long."""

    def term(self, total: Amount) -> Amount:
        if isinstance(total, pl.Series) and (most := largest(total)) < LOOKED_UP:
            return _entropy_terms(max(12, most.bit_length()))[narrowed(total)]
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

    def running(self, starts: pl.Series, group: pl.Series, *, whole_rows: bool) -> Tally:
        """At each position, the sums from the start of its group. See the function `running`."""
        everywhere = indices(len(group))

        def of(values: pl.Series, exact: bool = False) -> pl.Series:
            return running(values, starts, everywhere, group, exact=exact)

        if self.squares is not None:
            weight = of(self.weight, whole_rows)
            amounts = [of(self.amounts[0])]
        else:
            amounts = [of(amount, whole_rows) for amount in self.amounts]
            weight = summed(amounts)
        return Tally(amounts, weight, weight if self.rows is self.weight else of(self.rows))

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


def added(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Add up the count tables of partitions, holding two at a time."""
    remaining = iter(tables)
    total = next(remaining)
    for table in remaining:
        both = pl.concat([total, table], how="vertical_relaxed")
        total = count_by(both["key"], both.drop("key").to_dict())
    return total


def as_tally(table: pl.DataFrame, classes: int) -> Tally:
    """From a count table that has a row per class and position, class by class."""
    length = table.height // max(classes, 1)

    def columns(name: str) -> list[pl.Series]:
        return [table[name].slice(at * length, length) for at in range(max(classes, 1))]

    names = table.columns
    rows = columns("rows")
    weights = columns("weight") if "weight" in names else rows
    weight = summed(weights)
    return Tally(
        amounts=weights if classes else columns("amount"),
        weight=weight,
        rows=weight if weights is rows else summed(rows),
        squares=table["squares"] if "squares" in names else None,
    )


def sparse(table: pl.DataFrame, classes: int) -> tuple[pl.Series, Tally]:
    """From a table keyed by position × classes + class: the positions that occur, and theirs."""
    key, width = table["key"], max(classes, 1)
    order = ordering(key)
    key = key[order]
    position = key // width
    occurring = position[starts_of_runs(position)[:-1]]
    place = narrowed(key - position * width) * len(occurring) + position.rle_id()
    spread = {
        name: filled(0.0, len(occurring) * width, pl.Float64).scatter(place, table[name][order])
        for name in table.columns[1:]
    }
    return occurring, as_tally(pl.DataFrame(spread), classes)
