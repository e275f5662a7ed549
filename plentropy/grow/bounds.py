"""How much a cut inside a bin could gain at most, from the bin's totals alone."""

from __future__ import annotations

import polars as pl

from plentropy._core.series import filled, where
from plentropy.grow.level import Lanes
from plentropy.grow.tally import COUNT_ENTROPY, Tally
from plentropy.measures.formulas import TINY, Criterion, summed


def could_reach(
    lanes: Lanes, owner: pl.Series, before: Tally, own: Tally, needed: pl.Series
) -> pl.Series:
    """The places of the bins that might hold a cut which gains what its lane has `needed`."""
    problem = lanes.level.problem
    criterion, least = problem.criterion, lanes.least_rows
    hopeful = filled(False, len(owner), pl.Boolean)
    for _, base, whole in lanes.placings():
        left = before if base is None else before + base[owner]
        right = whole[owner] - left - own
        if own.squares is not None:
            # An empty side keeps a trace of rounding in its sum, which must not be divided by 0.
            trace = whole.weight[owner] * 1e-15
            left, right = (Tally(s.amounts, s.weight.abs() + trace, s.rows) for s in (left, right))
        affordable = (whole.cost(criterion) - needed)[owner]
        # Cost is concave, so adding the bin's rows to either side cannot lower it.
        outside = left.cost(criterion) + right.cost(criterion)
        if own.squares is not None:
            outside -= own.squares
        roomy = (left.rows + own.rows >= least) & (right.rows + own.rows >= least)
        at = where((outside <= affordable) & roomy)
        if at.is_empty():
            continue
        least_cost = _least_error if problem.plan.regression else _least_impurity
        cost = least_cost(criterion, left[at], own[at], right[at])
        hopeful.scatter(at.filter(~(cost > affordable[at]) | cost.is_nan()), True)
    return where(hopeful)


def _least_impurity(criterion: Criterion, left: Tally, own: Tally, right: Tally) -> pl.Series:
    """By concavity, a row adds at least the mean cost of a binful of its class."""
    rises: list[list[pl.Series]] = []
    outside: list[pl.Series] = []
    for side in left, right:
        if criterion is not COUNT_ENTROPY:
            side = side.map(pl.Series.abs)
        each, weight = [criterion.term(amount) for amount in side.amounts], side.weight + own.weight
        terms = summed(each)
        outside.append(cost := criterion.cost(side.weight, terms))
        rises.append(
            [
                criterion.cost(weight, terms - term + criterion.term(amount + own.weight)) - cost
                for amount, term in zip(side.amounts, each, strict=True)
            ]
        )
    least = (first.zip_with(first < second, second) for first, second in zip(*rises, strict=True))
    added: pl.Series = summed(
        amount * rise for amount, rise in zip(own.amounts, least, strict=True)
    )
    return summed(outside) + added / (own.weight + TINY)


def _least_error(criterion: Criterion, left: Tally, own: Tally, right: Tally) -> pl.Series:
    """The least cost over the corners of a box that holds every way to divide the bin.

    By Cauchy-Schwarz, the residuals' absolute values sum to at most √(weight × squares).
    """
    assert own.squares is not None
    reach = (own.weight * own.squares.abs()).sqrt()
    corners = [
        criterion.cost(left.weight.abs() + weight, criterion.term(left.amounts[0] + moved))
        + criterion.cost(
            right.weight.abs() + (own.weight - weight),
            criterion.term(right.amounts[0] + own.amounts[0] - moved),
        )
        for moved in ((own.amounts[0] - reach) / 2, (own.amounts[0] + reach) / 2)
        for weight in (own.weight * 0.0, own.weight)
    ]
    return pl.select(pl.min_horizontal(corners)).to_series()
