"""One feature's count table, with running totals along its values. All of it is NumPy."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plentropy._core.arrays import Array, Floats, Ints, run_bounds, run_numbers
from plentropy.measures.formulas import Criterion


class BinCells(NamedTuple):
    """Rows, or sums of rows. A target of numbers has the one label 0."""

    label: Ints
    total: Floats
    """What the criterion sums for the label: weight, or weight times the target."""
    weight: Floats
    rows: Floats
    squares: Floats
    """Weight times the squared target. Classes have none."""

    def take(self, chosen: Array) -> BinCells:
        """Columns that are one array stay one, so unweighted rows cost a single copy."""
        columns: dict[int, Array] = {id(each): each for each in self}
        taken = {key: each[chosen] if len(each) else each for key, each in columns.items()}
        return BinCells._make(taken[id(each)] for each in self)


class Tally:
    """The cells of each *place*, a value or a category, in order. *Cut* k lies before place k."""

    def __init__(self, keys: Array, cells: BinCells, labels: int, criterion: Criterion) -> None:
        """`keys` say which place each of `cells` has: equal keys share one, and they rise."""
        self.labels, self.criterion = labels, criterion
        order = keys.argsort()
        bounds = run_bounds(keys[order]) if len(keys) else np.zeros(1, np.intp)
        self.places = len(bounds) - 1
        self.examples = order[bounds[:-1]]
        """For each place, the position of one of its cells among those given."""
        place, cells = run_numbers(bounds), cells.take(order)
        if self.places < len(keys):
            place, cells = _merged(place, cells, labels)
            bounds = run_bounds(place)
        self.place, self.cells, self._first = place, cells, bounds
        self.weight, self.rows = _running(cells.weight)[bounds], _running(cells.rows)[bounds]
        """Before each cut."""
        self._by_label = cells.label.astype(np.uint16).argsort(kind="stable")
        self._keys = (cells.label * (self.places + 1) + place)[self._by_label]
        self._totals = _running(cells.total[self._by_label])

    def regrouped(self, places: Ints) -> Tally:
        """A tally in which each place has moved as `places` says, or is gone if that is -1."""
        moved = places[self.place]
        return Tally(moved[moved >= 0], self.cells.take(moved >= 0), self.labels, self.criterion)

    def totals(self, cuts: Ints) -> Floats:
        """[label, cut]: running totals, of which only differences along the cuts have a meaning."""
        return self._totals[self._cells_before(cuts)]

    def labels_between(self, cuts: Ints) -> Ints:
        counts: Ints = np.count_nonzero(np.diff(self._cells_before(cuts)), axis=0)
        return counts

    def costs(self, cuts: Ints) -> Floats:
        """The cost of each stretch between neighbouring cuts."""
        terms = self.criterion.term(np.diff(self.totals(cuts))).sum(axis=0)
        return self.criterion.cost(np.diff(self.weight[cuts]), terms)

    def span(self, start: int, stop: int) -> slice:
        """The cells of the places from `start` up to `stop`."""
        return slice(self._first[start], self._first[stop])

    def firsts(self, start: int, stop: int) -> Ints:
        """For each cut inside that stretch, how many of its cells lie before it."""
        counts: Ints = self._first[start + 1 : stop] - self._first[start]
        return counts

    def running_totals(self) -> Floats:
        """For each cell, its label's running total up to and including it, as in `totals`."""
        through = np.empty(len(self.place))
        through[self._by_label] = self._totals[1:]
        return through

    def _cells_before(self, cuts: Ints) -> Ints:
        return self._keys.searchsorted(np.arange(self.labels)[:, None] * (self.places + 1) + cuts)


def _running(amounts: Floats) -> Floats:
    return np.cumulative_sum(amounts, include_initial=True)


def _merged(place: Ints, cells: BinCells, labels: int) -> tuple[Ints, BinCells]:
    """One cell for each place and label."""
    keys = place * labels + cells.label
    if (size := (int(place[-1]) + 1) * labels) <= 4 * len(keys):
        is_found = np.bincount(keys, minlength=size) > 0
        found, cell = is_found.nonzero()[0], (is_found.cumsum() - 1)[keys]
    else:
        found, cell = np.unique(keys, return_inverse=True)
    sums = (np.bincount(cell, amounts) if len(amounts) else amounts for amounts in cells[1:])
    return found // labels, BinCells._make([found % labels, *sums])
