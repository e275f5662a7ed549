"""One pass counts each combination of labels, and a measure is then worked out on those cells."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import polars as pl

from plentropy.measures.chance import effective_rows, expected_excess
from plentropy.measures.formulas import BITS_PER_NAT, GINI
from plentropy.measures.keys import Key, cell_key
from plentropy.measures.labels import (
    Column,
    RowAmounts,
    for_each,
    miller_madow_bits,
    nonzero,
    on_every_row,
    snapped,
    snapped_signed,
)

FIRST, SECOND, THIRD = range(3)
"""A measure's arguments. Any but the first may be several columns."""


def _field(name: str) -> pl.Expr:
    return pl.element().struct.field(name)


def _struct(fields: dict[str, pl.Expr]) -> pl.Expr:
    return pl.struct(each.alias(name) for name, each in fields.items())


class JointCounts:
    """Hands a formula the quantities it asks for, and notes them so that each is computed once."""

    def __init__(self, key: Key, amounts: RowAmounts | None, *, miller_madow: bool) -> None:
        self._key, self._amounts, self._miller_madow = key, amounts, miller_madow
        self._asked: dict[str, pl.Expr] = {}
        self._sums = {} if amounts is None else {"count": amounts.weight}
        self._weight = _field("count")
        self._parts = {f"part {at}": part for at, part in enumerate(key.parts(_field("key")))}

    def evaluate(self, formula: Callable[[JointCounts], pl.Expr]) -> pl.Expr:
        result, key = formula(self), self._key.values
        if self._sums:
            sums = (on_every_row(x, key).sum().over(key).alias(n) for n, x in self._sums.items())
            cells = pl.struct(key.alias("key"), *sums).filter(key.is_first_distinct()).implode()
        elif len(self._parts) > THIRD:
            cells = key.alias("key").value_counts().implode()  # Structs are slow to list.
        else:
            # Polars streams the groups' keys into lists only if their order is free.
            counted = pl.element().alias("key").value_counts()
            cells = key.implode(maintain_order=False).list.eval(counted)
        # Each step reads fields of the one before, since Polars repeats what a list names twice.
        amounts = {
            name: _field(name).cast(pl.Float64) * _field("key").is_not_null()
            for name in self._sums or ["count"]
        }
        for step in _struct(amounts | self._parts), _struct(self._asked), result:
            cells = cells.list.eval(step)
        return cells.list.first()

    def bits(self, *arguments: int) -> pl.Expr:
        """The joint entropy of some arguments."""
        found = self._margin(self._weight, *arguments).entropy(2).replace(math.nan, None)
        bits = snapped(self._ask(f"bits {arguments}", found))
        if not self._miller_madow:
            return bits
        labels = (self._margin(self._weight, *arguments) > 0).sum()
        rows = self._total() ** 2 / self._ask("squares", self._squares().sum())
        return bits + miller_madow_bits(self._ask(f"labels {arguments}", labels), rows)

    def shared_bits(self) -> pl.Expr:
        """The mutual information of the first two arguments."""
        return self.settled(self.bits(FIRST) + self.bits(SECOND) - self.bits(FIRST, SECOND))

    def settled(self, difference: pl.Expr) -> pl.Expr:
        """A difference of entropies. Only a corrected one can be negative."""
        return difference if self._miller_madow else snapped(difference)

    def gini(self) -> pl.Expr:
        terms = self._ask("gini", GINI.term(self._margin(self._weight, FIRST)).sum())
        return GINI.cost(self._total(), terms) / nonzero(self._total())

    def gini_within(self) -> pl.Expr:
        """The first argument's mean impurity within the groups of the second."""
        group, terms = (self._margin(x, SECOND) for x in (self._weight, GINI.term(self._weight)))
        return self._ask("within", GINI.cost(group, terms).sum()) / nonzero(self._total())

    def adjusted_bits(self) -> pl.Expr:
        """`shared_bits` less its mean over all shuffles of the first argument."""
        share, *margins = map(_field, ("share", "drawn", "marked", "rows"))
        nats = (expected_excess(*margins) * share / margins[0]).sum()
        chance = self._ask("pairings", self._pairings().implode()).list.agg(nats) * BITS_PER_NAT
        # In a list, the difference is worked out once, however often it is named.
        excess = pl.concat_list(self.shared_bits() - chance)
        return excess.list.eval(snapped_signed(pl.element())).list.first()

    def _pairings(self) -> pl.Expr:
        """Each size of group with each class. Groups of one size have one expectation."""
        total, weight = self._weight.sum(), self._margin(self._weight, SECOND)
        rows = effective_rows(total, self._squares().sum())
        drawn = effective_rows(weight, self._margin(self._squares(), SECOND)).fill_nan(1.0)
        sizes = drawn.unique().sort()
        so_far = weight.sort_by(drawn).cum_sum().filter(drawn.sort().is_last_distinct())
        marked = self._margin(self._weight, FIRST)
        pairing = pl.int_range(sizes.len().cast(pl.Int64) * marked.len())
        of_size, of_class = pairing // marked.len(), pairing % marked.len()
        return pl.struct(
            share=(so_far - so_far.shift(fill_value=0.0)).gather(of_size) / total,
            drawn=pl.min_horizontal(sizes.gather(of_size), rows),
            marked=marked.gather(of_class) * (rows / total),
            rows=rows,
        ).filter(total > 0)

    def _margin(self, amounts: pl.Expr, *arguments: int) -> pl.Expr:
        """The cells' amounts, summed for each combination of these arguments."""
        if len(arguments) >= len(self._parts):
            return amounts
        parts = [_field(f"part {at}") for at in arguments]
        key = pl.struct(parts) if parts[1:] else parts[0]
        return amounts.sum().over(key).filter(key.is_first_distinct())

    def _squares(self) -> pl.Expr:
        if self._amounts is None:
            return self._weight
        self._sums["squares"] = self._amounts.squares
        return _field("squares")

    def _total(self) -> pl.Expr:
        return self._ask("total", self._weight.sum())

    def _ask(self, name: str, aggregate: pl.Expr) -> pl.Expr:
        self._asked[name] = aggregate
        return _field(name)


def measure(
    formula: Callable[[JointCounts], pl.Expr],
    first: Column,
    *others: Sequence[pl.Expr],
    amounts: RowAmounts | None,
    is_target: bool = True,
    miller_madow: bool = False,
) -> pl.Expr:
    """Rows that lack a target are left out; in any other column, missing is a value."""

    def of(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        key = cell_key(label, dtype, [each for each in others if each], is_target=is_target)
        return JointCounts(key, amounts, miller_madow=miller_madow).evaluate(formula)

    return for_each(first, of)
