"""One pass counts each combination of labels, and a measure is then worked out on those cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from plentropy._core.columns import nan_as_null
from plentropy.measures.formulas import ENTROPY, GINI, TINY, Criterion
from plentropy.measures.labels import (
    Column,
    amounts,
    expression,
    miller_madow_bits,
    nonzero,
    snapped,
)

FIRST, SECOND, THIRD = range(3)
"""A measure's arguments. Any but the first may be several columns."""


class Cells:
    """Hands a formula the quantities it asks for, and notes them so that each is computed once."""

    def __init__(self, sizes: Sequence[int], *, is_target: bool, rows: pl.Expr | None) -> None:
        """`rows` is given where entropies are to be corrected for a small sample."""
        self.rows = rows
        self.asked: dict[str, pl.Expr] = {}
        key, numbers = pl.element().struct.field("key"), iter(range(sum(sizes)))
        self.keys = [
            [key.struct.field(str(next(numbers))) if sum(sizes) > 1 else key for _ in range(size)]
            for size in sizes
        ]
        self.weight = pl.element().struct.field("count").cast(pl.Float64)
        if is_target:
            self.weight *= self.keys[FIRST][0].is_not_null()

    def bits(self, *arguments: int) -> pl.Expr:
        """The joint entropy of some arguments."""
        bits = snapped(self._impurity(ENTROPY, arguments))
        if self.rows is None:
            return bits
        labels = (self.weight / (self._margin(arguments) + TINY)).sum().round()
        return bits + miller_madow_bits(self._ask(f"labels {arguments}", labels), self.rows)

    def shared_bits(self) -> pl.Expr:
        """The mutual information of the first two arguments."""
        return self.settled(self.bits(FIRST) + self.bits(SECOND) - self.bits(FIRST, SECOND))

    def settled(self, difference: pl.Expr) -> pl.Expr:
        """A difference of entropies. Only a corrected one can be negative."""
        return snapped(difference) if self.rows is None else difference

    def gini(self) -> pl.Expr:
        return self._impurity(GINI, (FIRST,))

    def gini_within(self) -> pl.Expr:
        """The first argument's mean impurity within the groups of the second."""
        cell, group = self.weight, self._margin((SECOND,))
        # A group's cost is linear in its terms, so each cell can be charged its own part.
        parts = GINI.cost(group, GINI.term(cell)) - group + cell
        return self._ask("within", parts.sum()) / nonzero(self._total())

    def _impurity(self, criterion: Criterion, arguments: tuple[int, ...]) -> pl.Expr:
        margin = self._margin(arguments)
        terms = criterion.term(margin)
        if margin is not self.weight:
            # Each cell brings its share of its margin's term.
            terms *= self.weight / (margin + TINY)
        asked = self._ask(f"{criterion.name} {arguments}", terms.sum())
        return criterion.cost(self._total(), asked) / nonzero(self._total())

    def _margin(self, arguments: tuple[int, ...]) -> pl.Expr:
        """For each cell, the weight of the cells that agree with it in these arguments."""
        keys = [key for at in arguments for key in self.keys[at]]
        is_whole = len(keys) == sum(map(len, self.keys))
        return self.weight if is_whole else self.weight.sum().over(keys)

    def _total(self) -> pl.Expr:
        return self._ask("total", self.weight.sum())

    def _ask(self, name: str, aggregate: pl.Expr) -> pl.Expr:
        self.asked[name] = aggregate
        return pl.field(name)


def for_each(first: Column, formula: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Apply `formula` to the labels of each column that `first` selects, under its name."""
    return expression(first).pipe_with_dtype(
        lambda values, dtype: formula(nan_as_null(values, dtype)).alias(values.meta.output_name())
    )


def measure(
    formula: Callable[[Cells], pl.Expr],
    first: Column,
    *others: list[pl.Expr],
    weight: Column | None,
    is_target: bool = True,
    miller_madow: bool = False,
) -> pl.Expr:
    """Rows that lack a target are left out; in any other column, missing is a value."""
    weights = None if weight is None else amounts(weight, "weights")

    def of(label: pl.Expr) -> pl.Expr:
        keys = [label, *(key for each in others for key in each)]
        joint = pl.struct(key.alias(str(at)) for at, key in enumerate(keys)) if keys[1:] else label
        kept = row_weights(label, weights, is_target=is_target)
        if weights is None:
            counts = joint.alias("key").value_counts()
        else:
            counts = pl.struct(key=joint, count=kept.sum().over(joint))
            counts = counts.filter(joint.is_first_distinct())
        rows = kept.sum() ** 2 / nonzero((kept**2).sum()) if miller_madow else None
        cells = Cells([1, *map(len, others)], is_target=is_target, rows=rows)
        result = formula(cells)
        asked = counts.implode().list.agg(
            pl.struct(each.alias(name) for name, each in cells.asked.items())
        )
        return asked.struct.with_fields(result=result).struct.field("result")

    return for_each(first, of)


def row_weights(label: pl.Expr, weights: pl.Expr | None, *, is_target: bool) -> pl.Expr:
    """A weight for every row, even where `weights` is a literal; 0 where a target is missing."""
    kept = (label.is_not_null() | (not is_target)).cast(pl.Float64)
    return kept if weights is None else kept * weights
