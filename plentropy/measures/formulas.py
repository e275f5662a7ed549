"""The impurity formulas, each written once, for expressions and for arrays alike.

A set of rows has a *cost*: its weight times its impurity. Every cost is a function of the set's
weight and of one sum, over its classes, of a *term* of each class's total. That form lets the
same formula serve an aggregation, a running sum along sorted rows, and a bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import polars as pl

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Amount = TypeVar("Amount", pl.Expr, pl.Series, "NDArray[np.float64]")
"""Float64 values. Cast counts first: UInt32 sums and products wrap silently."""
Values: TypeAlias = Any
"""A Polars expression or a NumPy array, in formulas that `split_query` and the builder share."""
Addend = TypeVar("Addend", pl.Expr, pl.Series, pl.DataFrame, "NDArray[np.float64]")

BITS_PER_NAT = 1 / math.log(2)
TINY = 1e-300
"""Added to a divisor so that an empty set costs 0 and not NaN."""

TIE = 1e-9
"""Scores within this share of their scale are tied, since float sums vary from run to run."""
C45_EPSILON = 1e-6
"""C4.5 has a tolerance of its own, which is Weka's."""


def x_log_y(x: Amount, y: Amount) -> Amount:
    """x · ln y, which is 0 where x is."""
    if isinstance(x, pl.Expr | pl.Series):
        return x.x_log_y(y)
    import numpy as np

    # A total found by subtraction can fall just below zero.
    product: NDArray[np.float64] = np.maximum(y, TINY)
    if x is not y or not product.ndim:
        return x * np.log(product)
    np.log(product, out=product)
    product *= x
    return product


def log2(x: Values) -> Values:
    if isinstance(x, pl.Expr):
        return x.log(2)
    import numpy as np

    return np.log2(x)


def clipped(x: Values, least: Values = None, most: Values = None) -> Values:
    if isinstance(x, pl.Expr):
        return x.clip(least, most)
    import numpy as np

    x = x if least is None else np.maximum(x, least)
    return x if most is None else np.minimum(x, most)


def either(test: Values, passed: Values, failed: Values) -> Values:
    if isinstance(test, pl.Expr):
        return pl.when(test).then(passed).otherwise(failed)
    import numpy as np

    return np.where(test, passed, failed)


class Criterion(Protocol):
    name: str

    def term(self, total: Amount) -> Amount:
        """What one class's total adds to the sum."""

    def cost(self, weight: Amount, terms: Amount) -> Amount:
        """Weight times impurity, from the set's weight and its summed terms."""


class Entropy:
    """W·H in bits: W log W − Σ w log w."""

    name = "entropy"

    def term(self, total: Amount) -> Amount:
        return x_log_y(total, total)

    def cost(self, weight: Amount, terms: Amount) -> Amount:
        return (self.term(weight) - terms) * BITS_PER_NAT


class Gini:
    """W·(1 − Σ p²): W − Σ w² / W."""

    name = "gini"

    def term(self, total: Amount) -> Amount:
        return total * total

    def cost(self, weight: Amount, terms: Amount) -> Amount:
        return weight - terms / (weight + TINY)


class SquaredError:
    """Squared error, less the Σ w·y² that no split changes: −(Σ w·y)² / W."""

    name = "squared_error"

    def term(self, total: Amount) -> Amount:
        return total * total

    def cost(self, weight: Amount, terms: Amount) -> Amount:
        return terms / (-TINY - weight)


class PoissonDeviance:
    """Deviance, less the 2 Σ w·y·ln y that no split changes: −2·A·ln(A / W), with A = Σ w·y."""

    name = "poisson"

    def term(self, total: Amount) -> Amount:
        return total

    def cost(self, weight: Amount, terms: Amount) -> Amount:
        return x_log_y(terms, terms / (weight + TINY)) * -2.0


ENTROPY = Entropy()
GINI = Gini()
SQUARED_ERROR = SquaredError()
POISSON = PoissonDeviance()
CRITERIA: dict[str, Criterion] = {
    "entropy": ENTROPY,
    "gain_ratio": ENTROPY,
    "gini": GINI,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
}


def summed(amounts: Iterable[Addend]) -> Addend:
    return reduce(add, amounts)


def cost_of_totals(criterion: Criterion, totals: pl.Expr) -> pl.Expr:
    """Aggregate a column of class totals into the cost of the set they describe."""
    return criterion.cost(totals.sum(), criterion.term(totals).sum())
