"""The target that a sum's next split is searched on, where its loss is not squared error."""

from __future__ import annotations

from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.grow.dataset.options import Options
from plentropy.grow.targets.base import NodeStats, Sample, Total
from plentropy.grow.targets.squared_error import Numbers
from plentropy.measures.formulas import BITS_PER_NAT, SquaredError, Values

RIDGE = 1.0
"""Added to a side's curvature, so that a few rows with an extreme score cannot promise much."""


class _RidgedError(SquaredError):
    def cost(self, weight: Any, terms: Any) -> Any:
        return terms / (-RIDGE - weight)


class Newton(Numbers):
    """A row's `y` is its residual G and its weight its curvature H. A set's cost is −G² / (H + 1).

    A gain is then the fall in deviance that one Newton step would bring.
    """

    criterion = _RidgedError()

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.has_weights = self.weighted = True

    def measures(self, sample: Sample, centre: Values) -> list[Values]:
        return [sample.rows, sample.weight, sample.y]

    def bounding_measures(self, sample: Sample, centre: Values) -> list[Values]:
        return [*self.measures(sample, centre), sample.y * sample.y / sample.weight]

    def recentred(self, sums: Array, shift: Floats) -> Array:
        return sums

    def describe(self, total: Total) -> NodeStats:
        totals = self.totals(total(self.measures, None))
        zeros, ones = np.zeros((2, len(totals.rows))), np.ones(len(totals.rows))
        return NodeStats(
            totals.rows,
            totals.weight,
            totals.amounts,
            totals.weight + RIDGE,
            zeros[0],
            ones,
            ones,
            zeros,
        )

    def saving(self, gain: Values, cost: Values, worth: Values) -> Values:
        return gain * (BITS_PER_NAT / 2)

    def gain_for(self, saving: Floats, cost: Floats, worth: Floats) -> Floats:
        return saving / (BITS_PER_NAT / 2)
