"""How a sum's score becomes an answer, and what a wrong answer costs.

Rows with the same score are added up first: `weight` is theirs, and `sums` has their Σ weight × y
with a row for each score. Every loss is a deviance, so its gradient is the residual.
"""

from __future__ import annotations

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.grow.dataset.problem import Problem
from plentropy.measures.formulas import TINY, x_log_y

LEAST_SHARE = 1e-12


class SquaredLoss:
    width = 1
    """How many scores a row has."""

    def outcome(self, y: Array, score: int) -> Array:
        return y

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, score: Floats) -> Floats:
        return score

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def deviance(self, score: Floats, mean: Floats, weight: Floats, sums: Floats) -> float:
        """Up to a constant."""
        return float(((weight * score - 2 * sums) * score).sum())


class PoissonLoss(SquaredLoss):
    def link(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, LEAST_SHARE))

    def mean(self, score: Floats) -> Floats:
        return np.exp(score)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def deviance(self, score: Floats, mean: Floats, weight: Floats, sums: Floats) -> float:
        return 2 * float((weight * mean - sums * score).sum())


class LogisticLoss(SquaredLoss):
    def link(self, mean: Floats) -> Floats:
        log_odds: Floats = np.log(np.maximum(mean, LEAST_SHARE) / np.maximum(1 - mean, LEAST_SHARE))
        return log_odds

    def mean(self, score: Floats) -> Floats:
        share: Floats = 1 / (1 + np.exp(-score))
        return share

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def deviance(self, score: Floats, mean: Floats, weight: Floats, sums: Floats) -> float:
        return -2 * float((x_log_y(weight, mean) - (weight - sums) * score).sum())


class SoftmaxLoss(PoissonLoss):
    def __init__(self, classes: int) -> None:
        self.width = classes

    def outcome(self, y: Array, score: int) -> Array:
        return np.asarray(y == score)

    def mean(self, score: Floats) -> Floats:
        odds = np.exp(score - score.max(axis=0))
        shares: Floats = odds / odds.sum(axis=0)
        return shares

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def deviance(self, score: Floats, mean: Floats, weight: Floats, sums: Floats) -> float:
        return -2 * float((sums * np.log(mean + TINY)).sum())


def loss_for(problem: Problem) -> SquaredLoss:
    if problem.classes is None:
        return PoissonLoss() if problem.plan.options.criterion == "poisson" else SquaredLoss()
    return LogisticLoss() if len(problem.classes) == 2 else SoftmaxLoss(len(problem.classes))
