"""Cutting in two, again and again, for as long as a cut saves more bits than describe it.

For classes this is the rule of Fayyad and Irani (1993). With a `direction`, each cut is a corner of
the convex hull of the running totals, so the rates of all the bins are monotone.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plentropy._core.arrays import Floats
from plentropy.features.bins.tallies import Tally
from plentropy.measures.formulas import ENTROPY, TIE

LEAST_SAVING = 0.002
"""Of the first cut's squared error. Without it, a noiseless target is cut at every few rows."""


class Price(NamedTuple):
    evidence: float
    """What a row is worth: less than one where weights are unequal."""
    categories: int = 0
    """Naming a subset of these takes a bit for each, where that is more than a cut would."""


class Cutter:
    def __init__(self, tally: Tally, price: Price, direction: int = 0) -> None:
        self._tally, self._price, self._direction = tally, price, direction
        self._through, self._floor = tally.running_totals(), 0.0

    def cuts(self) -> list[int]:
        found, waiting = [], [(0, self._tally.places)]
        while waiting:
            start, stop = waiting.pop()
            if (cut := self.paying_cut(start, stop)) is not None:
                found.append(cut)
                waiting += [(start, cut), (cut, stop)]
        return sorted(found)

    def paying_cut(self, start: int, stop: int) -> int | None:
        """The best cut between these two, if it pays."""
        if stop - start < 2:
            return None
        costs = self._costs_of_cuts(start, stop)
        if not np.isfinite(least := costs.min()):
            return None
        whole = self._tally.costs(np.array([start, stop]))[0]
        cut = start + 1 + int((costs <= least + TIE * abs(whole - least)).argmax())
        return cut if self._pays(start, cut, stop, whole) else None

    def _costs_of_cuts(self, start: int, stop: int) -> Floats:
        tally, criterion = self._tally, self._tally.criterion
        span, last = tally.span(start, stop), tally.firsts(start, stop) - 1
        label = tally.cells.label[span]
        total = tally.cells.total[span]
        through = self._through[span]
        before, after = tally.totals(np.array([start, stop])).T
        # A cell changes only its own label's term, so this takes no longer for many classes.
        left, right = through - before[label], after[label] - through
        gained = (criterion.term(left) - criterion.term(left - total)).cumsum()[last]
        lost = (criterion.term(right + total) - criterion.term(right)).cumsum()[last]
        weight = tally.weight[start + 1 : stop] - tally.weight[start]
        whole = tally.weight[stop] - tally.weight[start]
        costs: Floats = criterion.cost(weight, gained)
        costs += criterion.cost(whole - weight, criterion.term(after - before).sum() - lost)
        if self._direction:
            followed = (total * (label == tally.labels - 1)).cumsum()
            costs[(weight * followed[-1] - followed[last] * whole) * self._direction <= 0] = np.inf
        return costs

    def _pays(self, start: int, cut: int, stop: int, whole: float) -> bool:
        tally, cuts = self._tally, np.array([start, cut, stop])
        weights, parts = np.diff(tally.weight[cuts]), tally.costs(cuts)
        weight, count = weights.sum(), tally.rows[stop] - tally.rows[start]
        rows, saved = count * self._price.evidence, whole - parts.sum()
        choice = max(math.log2(max(rows - 1, 1)), min(self._price.categories, count) - 1)
        if tally.criterion is ENTROPY:
            [classes] = tally.labels_between(cuts[::2]).tolist()
            mixes = (tally.labels_between(cuts) * parts / weights).sum() - classes * whole / weight
            price = choice + math.log2(3**classes - 2) + mixes
            return bool(classes > 1 and saved / weight * rows > price)
        squares = np.array(
            [tally.cells.squares[tally.span(*side)].sum() for side in pairwise(cuts)]
        )
        self._floor = self._floor or saved * LEAST_SAVING
        if saved <= max(self._floor, TIE * squares.sum()):
            return False
        # The second mean takes half of log n bits.
        price = choice + math.log2(max(rows, 1)) / 2
        return bool(_bits_a_row(weights, squares + parts, saved) * rows > price)


def _bits_a_row(weights: Floats, errors: Floats, saved: float) -> float:
    """What a cut tells of a number, from each side's weight and squared error.

    This takes errors to be normal, with two guards against outliers: a side that varies more than
    the whole is trusted less, as in Welch's test, and no cut tells more than its own entropy.
    """
    weight = weights.sum()
    variances = np.maximum(errors / weights, max(errors.sum(), TIE * saved) / weight)
    signal = saved * (1 / weights).sum() / (variances / weights).sum() / weight
    own_bits = ENTROPY.cost(weight, ENTROPY.term(weights).sum()) / weight
    return float(min(math.log2(1 + signal) / 2, own_bits))
