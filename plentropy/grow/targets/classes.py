"""Classes: a node is its weight in each, and a cost is entropy or the Gini index."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.grow.dataset.options import Options
from plentropy.grow.targets.base import (
    NodeStats,
    OfChildren,
    Sample,
    Target,
    Total,
    Totals,
    over_classes,
    times,
)
from plentropy.measures.formulas import (
    CRITERIA,
    ENTROPY,
    TIE,
    TINY,
    Criterion,
    Entropy,
    Gini,
    Values,
    clipped,
)

FLOAT_NOISE = 1e-13
LOOKED_UP_BITS = 22


@cache
def _entropy_terms(bits: int) -> Floats:
    terms = np.arange(1 << bits, dtype=float)
    for block in terms.reshape(-1, 1 << 12):  # In place, so that no second table is held.
        block[:] = ENTROPY.term(block)
    return terms


class _CountEntropy(Entropy):
    """Whole counts have their terms looked up: a logarithm takes five times as long."""

    def __init__(self, rows: float) -> None:
        self.bits = max(12, int(rows).bit_length())

    def term(self, total: Any) -> Any:
        if total.dtype.kind == "f" or self.bits > LOOKED_UP_BITS:
            return super().term(total)
        return _entropy_terms(self.bits).take(total, mode="clip")


class _CountGini(Gini):
    def term(self, total: Any) -> Any:
        return np.square(total, dtype=float)  # Integers would overflow.


class Classes(Target):
    labelled = True

    def __init__(
        self,
        options: Options,
        classes: int,
        class_weights: list[float] | None,
        scale: float,
        rows: float,
    ) -> None:
        super().__init__(options)
        own = "gain_ratio" if options.algorithm == "c45" else "entropy"
        self.criterion_name = options.criterion or own
        self.criterion = _CountGini() if self.criterion_name == "gini" else _CountEntropy(rows)
        self.layers, self.sorts_exactly = classes, classes <= 2
        self.factors = None if class_weights is None else np.array(class_weights) * scale
        """Rows are counted plainly, and each class's count is then multiplied by its factor."""
        self.weighted |= class_weights is not None

    def measures(self, sample: Sample, centre: Values) -> list[Values]:
        return [sample.rows, sample.weight] if self.has_weights else [sample.rows]

    def totals(self, sums: Array) -> Totals:
        rows, amounts = over_classes(sums[0]), sums[int(self.has_weights)]
        if self.factors is not None:
            amounts = (amounts.T * self.factors).T
        return Totals(rows, over_classes(amounts) if self.weighted else rows, amounts)

    def singly(self, label: Any, measures: Sequence[Any]) -> tuple[Any, Any, Any]:
        weight = measures[int(self.has_weights)]
        weight = weight if self.factors is None else times(weight, self.factors.take(label))
        return measures[0], weight, weight

    def of_one_sum(self, rows: Array, sums: Array) -> Totals:
        amounts = np.array([rows - sums, sums])
        return Totals(rows, rows, amounts) if self.factors is None else self.totals(amounts[None])

    def tolerance(self, cost: Values, weight: Values, centre: Values) -> Values:
        return cost * TIE + weight * FLOAT_NOISE

    def least_cost(self, left: Totals, own: Totals, right: Totals, extra: Array) -> Floats:
        """Cost is concave, so a row adds at least the mean cost of a binful of its class."""
        criterion, outside, rises = self.criterion, [], []
        for side in left, right:
            each = criterion.term(side.amounts)
            terms = over_classes(each)
            outside.append(criterion.cost(side.weight, terms))
            raised = terms - each + criterion.term(side.amounts + own.weight)
            rises.append(criterion.cost(side.weight + own.weight, raised) - outside[-1])
        added = over_classes(own.amounts * np.minimum(*rises))
        least: Floats = outside[0] + outside[1] + added / (own.weight + TINY)
        return least

    def cost_and_worth(
        self,
        node: Callable[[str], Values],
        terms: Callable[[Criterion], Values],
        moments: Sequence[Values],
    ) -> tuple[Values, Values]:
        """A perfect split saves the node's whole entropy, whatever the criterion."""
        criterion = CRITERIA[self.criterion_name]
        cost = bits = clipped(criterion.cost(node("weight"), terms(criterion)), 0.0)
        if criterion is not ENTROPY:
            bits = clipped(ENTROPY.cost(node("weight"), terms(ENTROPY)), 0.0)
        return cost, bits * node("evidence")

    def describe(self, total: Total) -> NodeStats:
        sums = total(self._first_measures, None).astype(float)
        totals, zeros = self.totals(sums), np.zeros((2, sums.shape[-1]))
        squares = sums[-1].sum(axis=0) if self.factors is None else self.factors**2 @ sums[-1]
        node = {"weight": totals.weight, "evidence": totals.weight / (squares + TINY)}
        cost, worth = self.cost_and_worth(
            node.__getitem__, lambda criterion: over_classes(criterion.term(totals.amounts)), []
        )
        return NodeStats(
            totals.rows,
            totals.weight,
            totals.amounts,
            cost,
            zeros[0],
            node["evidence"],
            worth,
            zeros,
        )

    def saving(self, gain: Values, cost: Values, worth: Values) -> Values:
        return gain / (cost + TINY) * worth

    def gain_for(self, saving: Floats, cost: Floats, worth: Floats) -> Floats:
        return saving / (worth + TINY) * cost

    def saved(self, parent: NodeStats, lightest: NodeStats, of_children: OfChildren) -> Floats:
        def bits(node: NodeStats) -> Floats:
            return node.worth / (node.evidence + TINY)

        saved: Floats = np.maximum(0.0, bits(parent) - of_children(bits))
        return saved * np.minimum(parent.evidence, lightest.evidence)

    def may_gain(self, stats: NodeStats) -> Array:
        return over_classes((stats.amounts != 0).astype(np.intp)) > 1

    def plain_totals(self, stats: NodeStats) -> Floats:
        """A row per node, without class weights."""
        return stats.amounts.T if self.factors is None else stats.amounts.T / self.factors

    def answers(self, stats: NodeStats) -> Floats:
        totals = self.plain_totals(stats)
        shares: Floats = totals / (totals.sum(axis=1, keepdims=True) + TINY)
        return shares

    def loss(self, stats: NodeStats, answers: Floats) -> Floats:
        if self.factors is not None:
            answers = answers * self.factors / (answers @ self.factors)[:, None]
        loss: Floats = -(stats.amounts.T * np.log(np.maximum(answers, sys.float_info.epsilon))).sum(
            axis=1
        )
        return loss
