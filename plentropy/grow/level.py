"""The nodes searched together, as columns. A *lane* is one feature in one node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plentropy._core.series import floats, indices, outer, stacked
from plentropy.grow.buds import Bud, centres_of
from plentropy.grow.problem import Problem
from plentropy.grow.tally import Tally
from plentropy.measures.formulas import C45_EPSILON, TIE

FLOAT_NOISE = 1e-13
HEAVIEST_CLASSES = 5


class Level:
    def __init__(self, problem: Problem, buds: Sequence[Bud]) -> None:
        self.problem = problem
        self.buds = buds
        self.centres = centres_of(buds, problem)
        weight = floats(bud.weight for bud in buds)
        weighted = problem.class_weights or problem.plan.options.weight is not None
        if problem.plan.regression:
            amounts = [floats(bud.residual for bud in buds)]
        else:
            amounts = [floats(each) for each in zip(*(bud.totals for bud in buds), strict=True)]
        self.total = Tally(amounts, weight, floats(b.rows for b in buds) if weighted else weight)
        self.cost = floats(bud.cost for bud in buds)
        self.width = max(1, len(problem.features))

    @cached_property
    def tolerance(self) -> pl.Series:
        """Per node, how near two gains must be to tie."""
        if self.problem.is_c45:
            return self.total.weight * C45_EPSILON
        if self.problem.plan.regression:
            return self.cost * TIE
        return self.cost * TIE + self.total.weight * FLOAT_NOISE

    @cached_property
    def heaviest_classes(self) -> list[pl.Series]:
        """Each node's heaviest class, its next heaviest, and so on."""
        classes, nodes = self.problem.class_count, len(self.buds)
        shares = stacked([(amount / self.total.weight) for amount in self.total.amounts]).round(9)
        shares = shares[outer(indices(nodes), indices(classes) * nodes)]
        found = []
        for _ in range(min(HEAVIEST_CLASSES, classes)):
            found.append(shares.reshape((nodes, classes)).arr.arg_max())
            shares.scatter(indices(nodes) * classes + found[-1], -1.0)
        return found

    def slot_of(self, lane: pl.Series) -> pl.Series:
        return lane // self.width

    def feature_of(self, lane: pl.Series) -> pl.Series:
        return lane - self.slot_of(lane) * self.width


@dataclass
class Lanes:
    """Lanes to search, each with its node's totals and those of its missing values."""

    level: Level
    lane: pl.Series
    missing: Tally | None = None

    def __post_init__(self) -> None:
        self.slot = self.level.slot_of(self.lane)
        self.total = self.level.total[self.slot]

    @property
    def known(self) -> Tally:
        return self.total if self.missing is None else self.total - self.missing

    def __getitem__(self, index: pl.Series) -> Lanes:
        return Lanes(self.level, self.lane[index], self.missing and self.missing[index])

    def placings(self) -> Iterator[tuple[bool, Tally | None, Tally]]:
        """Each way to place missing values: whether left, what that adds there, and the whole."""
        if self.missing is None or self.level.problem.spreads:
            yield True, None, self.known
        else:
            yield True, self.missing, self.total
            yield False, None, self.total

    @property
    def least_rows(self) -> pl.Series | float:
        """The fewest rows that a side of a cut may hold."""
        problem = self.level.problem
        least = float(problem.least_rows)
        if not problem.is_c45:
            return least - C45_EPSILON
        wanted = self.known.rows * (0.1 / problem.class_count)
        capped = wanted.clip(upper_bound=25.0)
        return capped.set(wanted < least + C45_EPSILON, least) - C45_EPSILON
