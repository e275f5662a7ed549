"""One feature's bins, from its rows. All of it is NumPy, so features can be searched in threads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import Array, Floats, Ints
from plentropy.features.bins.optimal import Limits, optimal_cuts
from plentropy.features.bins.paying import Cutter, Price
from plentropy.features.bins.tallies import BinCells, Tally
from plentropy.measures.formulas import TIE, Criterion

FREE_CATEGORIES = 50
AXIS_ROUNDS = 20


@dataclass(frozen=True)
class Search:
    cells: BinCells
    """One for each row."""
    labels: int
    criterion: Criterion
    evidence: float
    limits: Limits | None
    """None where cuts must pay for themselves."""

    def neighbours(self, keys: Array, rows: Ints, directions: Sequence[int]) -> tuple[Ints, Ints]:
        """For each cut of an ordered feature, a row with the value just below it, and just above.

        `keys` are the values in `rows`.
        """
        tally = self._tally(keys, rows)
        tried = [self._cuts(tally, Price(self.evidence), direction) for direction in directions]
        costs = [tally.costs(np.array([0, *cuts, tally.places])).sum() for cuts in tried]
        best = int(costs[-1] < costs[0] - TIE * abs(costs[0]))
        cuts = np.array(tried[best], np.intp)
        return rows[tally.examples[cuts - 1]], rows[tally.examples[cuts]]

    def groups(self, codes: Array, rows: Ints) -> list[Array]:
        """The codes in each group of a feature of categories, in the order of their rates."""
        tally = self._tally(codes, rows)
        if not tally.places:
            return []
        price = Price(self.evidence, tally.places)
        places = self._lined_up(tally, price)
        if self.limits and tally.places > FREE_CATEGORIES:
            lined_up = tally.regrouped(places)
            if Cutter(lined_up, price).paying_cut(0, lined_up.places) is None:
                # Chance alone would sort so many small categories into good and bad ones.
                weights = np.diff(tally.weight)
                is_small = weights <= np.sort(weights)[-FREE_CATEGORIES - 1] * (1 + TIE)
                pooled = np.where(is_small, 0, (~is_small).cumsum())
                places = self._lined_up(tally.regrouped(pooled), price)[pooled]
        cuts = self._cuts(tally.regrouped(places), price, 0)
        group = np.searchsorted(cuts, places, side="right")
        return [codes[tally.examples[group == at]] for at in range(len(cuts) + 1)]

    def _tally(self, keys: Array, rows: Ints) -> Tally:
        cells = self.cells if len(rows) == len(self.cells.label) else self.cells.take(rows)
        return Tally(keys, cells, self.labels, self.criterion)

    def _cuts(self, tally: Tally, price: Price, direction: int) -> list[int]:
        if self.limits is None:
            return Cutter(tally, price, direction).cuts()
        return optimal_cuts(tally, self.limits, direction)

    def _lined_up(self, tally: Tally, price: Price) -> Ints:
        """A place for each category, such that the best groups are neighbours.

        The order of the rates does that for two classes or for numbers. With more classes, each
        side of a paying cut is lined up again along its own axis.
        """
        places = _ranks(_along_axis(tally))
        waiting = [(0, tally.places)] if self.labels > 2 else []
        while waiting:
            start, stop = waiting.pop()
            is_inside = (start <= places) & (places < stop)
            part = tally.regrouped(np.where(is_inside, np.arange(tally.places), -1))
            places[is_inside] = start + (ranks := _ranks(_along_axis(part)))
            if cut := Cutter(part.regrouped(ranks), price).paying_cut(0, part.places):
                waiting += [(start, start + cut), (start + cut, stop)]
        return places


def _ranks(scores: Floats) -> Ints:
    """Scores that differ only by float noise keep their order."""
    return np.round(scores / (np.abs(scores).max() or 1), 11).argsort(kind="stable").argsort()


def _along_axis(tally: Tally) -> Floats:
    """Each category's rate or mean; for many classes, its mix along their first principal axis."""
    cells, weights = tally.cells, np.bincount(tally.place, tally.cells.weight)

    def scores(axis: Floats) -> Floats:
        return np.bincount(tally.place, cells.total * axis[cells.label]) / weights

    axis = np.sqrt(np.arange(tally.labels) if tally.labels > 1 else np.ones(1))
    for _ in range(AXIS_ROUNDS if tally.labels > 2 else 0):
        found = scores(axis)
        found -= found @ weights / weights.sum()
        axis = np.bincount(cells.label, cells.total * found[tally.place], tally.labels)
        axis = axis / (np.abs(axis).max() or 1)
    return scores(axis)
