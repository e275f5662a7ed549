"""Counts of events: a node answers its events per unit of exposure, and costs its deviance."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.grow.dataset.options import Options
from plentropy.grow.targets.base import (
    NodeStats,
    OfChildren,
    Sample,
    Target,
    Totals,
    squared_weight,
    times,
)
from plentropy.grow.targets.squared_error import ROUNDING, Numbers
from plentropy.measures.formulas import (
    BITS_PER_NAT,
    POISSON,
    TIE,
    TINY,
    Criterion,
    Values,
    clipped,
    either,
    x_log_y,
)


class Counts(Numbers):
    """A row's `y` is its own rate, and its exposure multiplies its weight."""

    criterion = POISSON
    criterion_name = "poisson"
    sorts_exactly = False

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.has_quantiles = options.exposure is None
        self.has_weights = self.weighted = self.has_weights or options.exposure is not None

    def measures(self, sample: Sample, centre: Values) -> list[Values]:
        weight = times(sample.mass, sample.exposure)
        return [sample.rows, *[weight] * self.has_weights, times(weight, sample.y)]

    def bounding_measures(self, sample: Sample, centre: Values) -> list[Values]:
        measures = self.measures(sample, centre)
        return [*measures, x_log_y(measures[-1], sample.y) * 2]

    def _first_measures(self, sample: Sample, centre: Values) -> list[Values]:
        # Uneven weights show in the dispersion, so the evidence is 1.
        return [*self.measures(sample, centre), times(sample.mass, sample.exposure)]

    def moments(self, sample: Sample, centre: Values) -> list[Values]:
        y, weight = sample.y, times(sample.mass, sample.exposure)
        deviance = (x_log_y(y, y / (centre + TINY)) - y + centre) * 2
        variance = times(
            sample.rows if sample.weight is None else squared_weight(sample), sample.exposure
        )
        return [
            times(weight, y),
            times(weight, deviance),
            times(variance, (y - centre) ** 2),
            sample.mass,
        ]

    def recentred(self, sums: Array, shift: Floats) -> Array:
        return sums

    def amounts_about(self, node: NodeStats, centre: Floats) -> Floats:
        return node.amounts

    def cost_unit(self, scale: Values) -> Values:
        return scale

    def admits(self, amount: Values, whole: Values) -> Values:
        """A child with no events would answer a rate of 0, which one later event refutes."""
        return amount > whole * ROUNDING

    def scale(self, cost: Values, weight: Values, centre: Values) -> Values:
        return centre + TINY

    def tolerance(self, cost: Values, weight: Values, centre: Values) -> Values:
        return cost * TIE + weight * centre * ROUNDING

    def _reach(self, own: Totals, extra: Array) -> tuple[Array, Array]:
        return own.amounts[0] * 0, own.amounts[0]

    def cost_and_worth(
        self,
        node: Callable[[str], Values],
        terms: Callable[[Criterion], Values],
        moments: Sequence[Values],
    ) -> tuple[Values, Values]:
        """The worth is one over Pearson's dispersion, which is 1 for true Poisson counts."""
        events, deviance, pearson, mass = moments
        freedom = clipped(1 - 1 / (node("rows") + TINY), 0.0)
        cost = either(deviance > events * ROUNDING, deviance, 0.0)
        return cost, node("centre") * mass * freedom / (pearson + TINY)

    def saving(self, gain: Values, cost: Values, worth: Values) -> Values:
        return gain * worth * (BITS_PER_NAT / 2)

    def gain_for(self, saving: Floats, cost: Floats, worth: Floats) -> Floats:
        return saving / (worth * (BITS_PER_NAT / 2) + TINY)

    def saved(self, parent: NodeStats, lightest: NodeStats, of_children: OfChildren) -> Floats:
        return Target.saved(self, parent, lightest, of_children)

    def answers(self, stats: NodeStats) -> Floats:
        return stats.centre[:, None]

    def loss(self, stats: NodeStats, answers: Floats) -> Floats:
        rate, events = np.maximum(answers[:, 0], TINY), stats.amounts[0]
        loss: Floats = stats.cost + 2 * (
            x_log_y(events, stats.centre / rate) - events + stats.weight * rate
        )
        return loss
