"""The level loop: find each open node's split, send its rows down, and repeat."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from plentropy._core.limits import MAX_DEPTH
from plentropy._core.progress import Report, silent
from plentropy._core.series import replaced
from plentropy.errors import LimitError
from plentropy.grow.buds import Bud, Split, describe
from plentropy.grow.entries import select, spread
from plentropy.grow.policies import may_split
from plentropy.grow.price import discounted, is_paid, record_savings
from plentropy.grow.problem import Problem
from plentropy.grow.stores.memory import Part, Store
from plentropy.measures.formulas import C45_EPSILON
from plentropy.nodes.model import Node

Accept = Callable[[Node, Sequence[Node]], bool]


class Router(Protocol):
    def route(self, slots: list[int], splits: list[Split]) -> None:
        """Replace the store's entries by those of the children, as `entries.descend` does."""


class Search(Router, Protocol):
    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        """The best split of each node that has one, in slot order."""


@dataclass
class Growth:
    problem: Problem
    accept: Accept | None = None
    """Asked of each split, with its children, before it is kept."""
    report: Report = silent

    def grow(
        self,
        store: Store,
        search: Search,
        buds: list[Bud],
        park_below: Callable[[list[Bud]], float] = lambda _: 0,
    ) -> list[Bud]:
        """Grow, but set aside and return the nodes with fewer rows than `park_below` the level."""
        problem = self.problem
        parked: list[Bud] = []
        while buds := [bud for bud in buds if problem.candidates and may_split(bud, problem)]:
            least = park_below(buds)
            if small := [bud for bud in buds if bud.rows < least]:
                store.update(_park, [bud.slot for bud in small], len(parked))
                parked += small
                buds = [bud for bud in buds if bud.rows >= least]
            if not buds or not (chosen := search.find(buds)):
                break
            depth = max(bud.depth for bud in buds)
            if depth >= MAX_DEPTH:
                raise LimitError(
                    f"The tree is past the depth limit of {MAX_DEPTH:,}. Set max_depth."
                )
            self.report(f"Growing depth {depth + 1}", 0, None)
            children = divide(store, search, problem, chosen, spreads=problem.spreads)
            buds = self._settled([bud for bud, _ in chosen], children)
        return parked

    def _settled(self, parents: list[Bud], children: list[Bud]) -> list[Bud]:
        if self.problem.priced:
            record_savings(parents, regression=self.problem.plan.regression)
            for parent in parents:
                if parent.split and not is_paid(parent.saving - discounted(parent.split.price)):
                    for child in parent.children:
                        child.unpaid = parent.unpaid + 1
        if self.accept is None:
            return children
        for parent in parents:
            if not self.accept(parent, parent.children):
                parent.children = ()
        kept = {child for parent in parents for child in parent.children}
        return [child for child in children if child in kept]


def divide(
    store: Store,
    router: Router,
    problem: Problem,
    chosen: Sequence[tuple[Bud, Split]],
    *,
    spreads: bool,
) -> list[Bud]:
    """Give each node its split and its children. Return all the children, in slot order."""
    count = len(chosen)
    router.route([bud.slot for bud, _ in chosen], [split for _, split in chosen])
    children = describe(store, problem)
    for parent, split in chosen:
        parent.split_missing = 0.0 if spreads else split.missing
    if spreads and children[0].slot < count:
        for lacking in (child for child in children if child.slot < count):
            parent = chosen[lacking.slot][0]
            parent.split_missing = lacking.rows / parent.rows
        store.update(_spread, count, _shares(children, count))
        children = describe(store, problem)
    families: list[list[Bud]] = [[] for _ in chosen]
    for child in children:
        child.branch, slot = divmod(child.slot, count)
        parent = chosen[slot][0]
        child.depth, child.share = parent.depth + 1, child.weight / parent.weight
        families[slot].append(child)
    for (parent, split), family in zip(chosen, families, strict=True):
        parent.split, parent.children = split, family
    return children


def _shares(children: list[Bud], parents: int) -> pl.DataFrame:
    """Branch 0 holds the missing values; the others share them by their known weights."""
    known = [child for child in children if child.slot >= parents]
    schema = {"child": pl.UInt64, "weight": pl.Float64}
    weights = pl.DataFrame(
        [[c.slot for c in known], [c.weight for c in known]], schema, orient="col"
    )
    slot, weight = pl.col("child") % parents, pl.col("weight")
    shares = weights.select("child", slot=slot, share=weight / weight.sum().over(slot))
    return shares.filter(pl.col("share") > C45_EPSILON).sort("slot", "child")


def _spread(part: Part, parents: int, shares: pl.DataFrame) -> None:
    part.entries = spread(part.entries, parents, shares)


def _park(part: Part, slots: list[int], first_number: int) -> None:
    entries = select(part.entries, slots)
    entries = replaced(entries, slot=entries["slot"] + first_number)
    if part.parked is not None:
        entries = pl.concat([part.parked, entries], how="diagonal")
    # Entries parked before any row was spread have no column of fractions yet.
    part.parked = entries.with_columns(pl.col("^rows$").fill_null(1.0))
