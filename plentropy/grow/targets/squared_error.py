"""Numbers: a node answers its mean, and its cost is the squared error about that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.grow.targets.base import NodeStats, OfChildren, Sample, Target, Total, Totals, times
from plentropy.measures.formulas import (
    BITS_PER_NAT,
    SQUARED_ERROR,
    TINY,
    Criterion,
    Values,
    clipped,
    either,
    log2,
)

ROUNDING = 1e-12


class Numbers(Target):
    criterion: Criterion = SQUARED_ERROR
    criterion_name = "squared_error"
    has_quantiles = True

    def measures(self, sample: Sample, centre: Values) -> list[Values]:
        amount = times(sample.mass, sample.y - centre)
        return [sample.rows, sample.weight, amount] if self.has_weights else [sample.rows, amount]

    def bounding_measures(self, sample: Sample, centre: Values) -> list[Values]:
        measures = self.measures(sample, centre)
        return [*measures, measures[-1] * (sample.y - centre)]

    def moments(self, sample: Sample, centre: Values) -> list[Values]:
        residual = sample.y - centre
        amount = times(sample.mass, residual)
        squares = amount * residual
        if not self.weighs_evidence:
            return [amount, squares]
        high, fourth = squares * (residual > 0), residual * residual
        return [amount, squares, high, (squares - high) * fourth, high * fourth]

    def totals(self, sums: Array) -> Totals:
        rows = sums[0, 0]
        return Totals(rows, sums[1, 0] if self.has_weights else rows, sums[1 + self.has_weights])

    def singly(self, label: Any, measures: Sequence[Any]) -> tuple[Any, Any, Any]:
        return measures[0], measures[int(self.has_weights)], measures[1 + self.has_weights]

    def recentred(self, sums: Array, shift: Floats) -> Array:
        moved = sums.copy()
        moved[-2] += sums[int(self.has_weights)] * shift
        moved[-1] += (sums[-2] + moved[-2]) * shift
        return moved

    def amounts_about(self, node: NodeStats, centre: Floats) -> Floats:
        return node.amounts + node.weight * (node.centre - centre)

    def scale(self, cost: Values, weight: Values, centre: Values) -> Values:
        return (cost / weight) ** 0.5 + TINY

    def own_cost(self, extra: Array) -> Array | float:
        return -extra

    def _reach(self, own: Totals, extra: Array) -> tuple[Array, Array]:
        """By Cauchy-Schwarz, the residuals' absolute values sum to at most √(weight × squares)."""
        reach = np.sqrt(np.abs(own.weight * extra))
        return (own.amounts[0] - reach) / 2, (own.amounts[0] + reach) / 2

    def least_cost(self, left: Totals, own: Totals, right: Totals, extra: Array) -> Floats:
        """Cost is concave, so it is least at a corner of a box around all ways to part the bin."""
        cost, term = self.criterion.cost, self.criterion.term
        terms = [
            (term(left.amounts[0] + moved), term(right.amounts[0] + own.amounts[0] - moved))
            for moved in self._reach(own, extra)
        ]
        weights = [
            (left.weight, right.weight + own.weight),
            (left.weight + own.weight, right.weight),
        ]
        least: Floats = reduce(
            np.minimum, (cost(w[0], t[0]) + cost(w[1], t[1]) for w in weights for t in terms)
        )
        return least

    def cost_and_worth(
        self,
        node: Callable[[str], Values],
        terms: Callable[[Criterion], Values],
        moments: Sequence[Values],
    ) -> tuple[Values, Values]:
        """The worth is the number of independent rows."""
        spread = moments[1] - moments[0] ** 2 / (node("weight") + TINY)
        cost = either(spread > moments[1] * ROUNDING, spread, 0.0)
        return cost, node("weight") * node("evidence")

    def describe(self, total: Total) -> NodeStats:
        sums = total(self._first_measures, None)
        totals = self.totals(sums)
        rows, weight = totals.rows, totals.weight
        evidence = weight / (sums[-1, 0] + TINY) if self.has_weights else np.ones(len(rows))
        centre = totals.amounts[0] / (weight + TINY)
        moments = total(self.moments, centre)[:, 0]
        node = {"rows": rows, "weight": weight, "centre": centre, "evidence": evidence}
        cost, worth = self.cost_and_worth(node.__getitem__, lambda _: None, list(moments))
        return NodeStats(
            rows,
            weight,
            moments[:1],
            cost,
            centre,
            evidence,
            worth,
            self._tails(moments, cost / (weight + TINY)),
        )

    def _tails(self, moments: Floats, variance: Floats) -> Floats:
        if len(moments) < 5:
            return np.zeros((2, len(variance)))
        squares = np.array([moments[1] - moments[2], moments[2]])
        excess: Floats = moments[3:] / np.maximum(squares, TINY) - 3 * variance
        return np.sqrt(np.maximum(0.0, excess))

    def saving(self, gain: Values, cost: Values, worth: Values) -> Values:
        floor = 1 / (worth + TINY)
        left = clipped(1 - gain / (cost + TINY), 0.0)
        return clipped(worth - 1, 0.0) / 2 * log2((1 + floor) / (left + floor))

    def gain_for(self, saving: Floats, cost: Floats, worth: Floats) -> Floats:
        kept = np.exp(saving * (-2 / BITS_PER_NAT) / np.maximum(worth - 1, TINY))
        gain: Floats = (1 - kept) * (1 + 1 / worth) * cost
        return gain

    def saved(self, parent: NodeStats, lightest: NodeStats, of_children: OfChildren) -> Floats:
        """Scaled by Bennett's bound over the Gaussian: a few outliers set apart prove little."""
        shift = lightest.centre - parent.centre
        tail = np.where(shift > 0, parent.tails[1], parent.tails[0])
        reach = np.abs(shift) * tail * parent.weight / (parent.cost + TINY)
        bennett = ((1 + reach) * np.log1p(reach) - reach) / (reach * reach / 2 + TINY)
        return super().saved(parent, lightest, of_children) * np.where(reach < 1e-4, 1.0, bennett)

    def answers(self, stats: NodeStats) -> Floats:
        mean: Floats = stats.centre + stats.amounts[0] / (stats.weight + TINY)
        return mean[:, None]

    def loss(self, stats: NodeStats, answers: Floats) -> Floats:
        return stats.cost + stats.weight * (self.answers(stats) - answers)[:, 0] ** 2
