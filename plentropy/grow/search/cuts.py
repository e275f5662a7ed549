"""Scoring two-way cuts, however the rows to their left were added up.

Lanes lie end to end along the last axis, and may be stacked along another. At each position the
caller gives the totals from the lane's start up to there, with missing values first. The right side
is the node less the left. CART scores each cut twice, with the missing values on either side; ID3
and C4.5 score it on the known values alone.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plentropy._core.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    run_bounds,
    run_lengths,
    run_numbers,
    running,
)
from plentropy.grow.algorithms import Facts
from plentropy.grow.search.contest import Contest, first_best
from plentropy.grow.splits import Offers
from plentropy.grow.targets import Totals
from plentropy.measures.formulas import C45_EPSILON, ENTROPY, TIE, Criterion

SideTerms = Callable[[Totals | None, Totals], tuple[Floats, Floats]]
"""From what each lane's left side starts with, and its whole, to the two sides' summed terms."""


class Scored(NamedTuple):
    """Every cut, under one placing of the missing values."""

    gain: Floats
    """−inf where there is no cut, or none that is allowed."""
    left: Totals
    right: Totals
    left_cost: Floats
    right_cost: Floats
    whole_cost: Floats


@dataclass
class Lanes:
    """`feature` and `slot` broadcast to one item for each lane."""

    contest: Contest
    feature: Ints
    slot: Ints
    bounds: Ints
    missing: Totals | None = None
    options: Array | float = 0.0

    def __post_init__(self) -> None:
        self.lengths, self.total = run_lengths(self.bounds), self.contest.totals[self.slot]
        self.missing_rows = 0.0 if self.missing is None else self.missing.rows
        self.fact: Facts = self.contest.facts(
            self.feature, self.slot, missing=self.missing_rows, options=self.options
        )

    def within(self, bounds: Ints) -> Lanes:
        """The same lanes, with only some of their positions."""
        fewer = copy(self)
        fewer.bounds, fewer.lengths = bounds, run_lengths(bounds)
        return fewer

    def stretch(self, values: Any) -> Any:
        """From an item for each lane to one for each position."""
        is_single = not isinstance(values, np.ndarray) or values.shape[-1] == 1
        return values if is_single else values.repeat(self.lengths, axis=-1)

    def score(
        self,
        left: Totals,
        is_cut: Flags,
        before: Totals | None = None,
        terms: SideTerms | None = None,
    ) -> list[Scored]:
        """`before` holds the rows that lie left of each lane's first position."""
        if self.missing is None:
            return [self._score(left, is_cut, before, self.total, terms)]
        without = -self.missing if before is None else before - self.missing
        if self.contest.algorithm.multiway:
            return [self._score(left, is_cut, without, self.total - self.missing, terms)]
        return [
            self._score(left, is_cut, base, self.total, terms, placed)
            for base, placed in ((before, True), (without, False))
        ]

    def _score(
        self,
        left: Totals,
        is_cut: Flags,
        base: Totals | None,
        whole: Totals,
        terms: SideTerms | None,
        has_missing: bool = False,
    ) -> Scored:
        target, problem = self.contest.target, self.contest.problem

        def stretched(totals: Totals) -> Totals:
            return (totals if terms is None else replace(totals, amounts=totals.amounts[:0])).map(
                self.stretch
            )

        left = left if base is None else left + stretched(base)
        right = stretched(whole) - left
        least = self.stretch(self.contest.algorithm.least_side(self.fact))
        allowed = is_cut & ((left.rows >= least) & (right.rows >= least))
        if terms is not None:
            left = replace(left)
            left.terms, right.terms = terms(base, whole)
        if left.weight.dtype.kind == "f" or not target.labelled:
            # An empty side keeps a trace of rounding in its sums, which must not be divided by 0.
            trace = self.stretch(whole.weight * 1e-15)
            left, right = (
                replace(side, weight=np.maximum(side.weight, trace)) for side in (left, right)
            )
        if (
            not target.labelled
            and (
                admitted := target.admits(
                    left.amounts[0], whole_amount := self.stretch(whole.amounts[0])
                )
            )
            is not None
        ):
            allowed = allowed & admitted & target.admits(right.amounts[0], whole_amount)
        if problem.directions is not None and (direction := problem.directions[self.feature]).any():
            rise = right.amounts[-1] / right.weight - left.amounts[-1] / left.weight
            least_rise = self.stretch(
                target.scale(*map(self.fact, ("cost", "weight", "centre"))) * TIE
            )
            obeys = (rise * self.stretch(direction) > least_rise) | self.stretch(direction == 0)
            allowed = allowed & (
                obeys | (left.rows < self.stretch(self.missing_rows) + C45_EPSILON)
                if has_missing
                else obeys
            )
        costs = target.cost(left), target.cost(right), target.cost(whole)
        gain = self.stretch(costs[2]) - costs[0]
        gain -= costs[1]
        np.copyto(gain, -np.inf, where=~allowed)
        return Scored(gain, left, right, *costs)

    def best(self, gain: Floats) -> Floats:
        return np.maximum.reduceat(gain, self.bounds[:-1], axis=-1)

    def offers(self, scored: list[Scored], best: Floats | None = None) -> tuple[Offers, Ints, Ints]:
        """The best cut of each lane that can still win: the lowest, then with missing values left.

        Also return the flat numbers of those lanes, and the flat positions of their cuts. `best`
        is each lane's best gain, if other cuts than these are known.
        """
        contest = self.contest
        gain = scored[0].gain if len(scored) == 1 else np.maximum(scored[0].gain, scored[1].gain)
        own = self.best(gain)
        best, tolerance = own if best is None else best, self.fact("tolerance")
        wanted = (
            (own > -np.inf) & (best >= contest.bar(self.fact, best)) & (own >= best - tolerance)
        )
        lanes, at = first_best(
            gain, self.bounds, best, tolerance, wanted, scans=contest.algorithm.scans
        )

        def of_lanes(values: Any) -> Array:
            return picked(values, best.shape, lanes)

        offers = Offers.of(
            len(at),
            feature=of_lanes(self.feature),
            slot=of_lanes(self.slot),
            gain=scored[0].gain.take(at),
        )
        offers.missing += of_lanes(self.missing_rows)
        if len(scored) == 2:
            offers.missing_left = offers.gain >= of_lanes(best - tolerance)
            offers.gain = np.where(offers.missing_left, offers.gain, scored[1].gain.take(at))
        if contest.algorithm.scans:
            offers.options += of_lanes(
                np.add.reduceat(gain > -np.inf, self.bounds[:-1], axis=-1, dtype=np.int32)
            )
        if not contest.rules_out:
            weights = [picked(each.left.weight, gain.shape, at) for each in scored]
            offers.branch_terms = self.branch_terms(
                np.where(offers.missing_left, weights[0], weights[-1]), of_lanes
            )
        return offers, lanes, at

    def branch_terms(self, left: Array, of_lanes: Callable[[Array], Array]) -> Floats:
        apart = (
            of_lanes(self.missing.weight)
            if self.missing and self.contest.algorithm.multiway
            else left * 0
        )
        weights = np.array([left, apart, of_lanes(self.total.weight) - left - apart], float)
        return ENTROPY.term(weights).sum(axis=0)  # type: ignore[no-any-return]


def picked(values: Any, shape: tuple[int, ...], flat: Ints) -> Array:
    """Some items of an array that broadcasts to `shape`."""
    array: Array = np.asarray(values)
    if array.shape == shape:
        return array.take(flat)
    if array.size == 1:
        return array.repeat(len(flat))
    return array.take(flat % shape[-1] if array.shape[-1] > 1 else flat // shape[-1])


def class_by_class(
    criterion: Criterion, label: Array, weight: Floats | None, bounds: Ints
) -> SideTerms:
    """Keep each side's summed terms up to date, at a cost that does not grow with the classes.

    An item changes only its own class's term, by an amount that follows from that class's running
    total.
    """
    lane = np.broadcast_to(run_numbers(bounds), label.shape)
    if label.ndim == 2:
        lane = lane + np.arange(len(label))[:, None] * (len(bounds) - 1)
    order = np.argsort(label.ravel().astype(np.uint16), kind="stable")
    runs = run_bounds(label.take(order), lane.take(order))
    each = np.ones(label.shape, np.intp) if weight is None else weight
    own = np.empty(label.shape, each.dtype)
    own.ravel()[order] = running(each.take(order), runs)

    def of_class(totals: Totals) -> Array:
        amounts = totals.amounts.reshape(len(totals.amounts), -1)
        return amounts.take(label * np.intp(amounts.shape[1]) + lane % amounts.shape[1])

    def accumulated(start: Totals | None, now: Array, earlier: Array) -> Floats:
        terms: Floats = running(criterion.term(now) - criterion.term(earlier), bounds)
        return (
            terms
            if start is None
            else terms
            + criterion.term(start.amounts).sum(axis=0).repeat(run_lengths(bounds), axis=-1)
        )

    def side_terms(base: Totals | None, whole: Totals) -> tuple[Floats, Floats]:
        left = own if base is None else own + of_class(base)
        right, rest = of_class(whole) - left, whole if base is None else whole - base
        return accumulated(base, left, left - each), accumulated(rest, right, right + each)

    return side_terms
