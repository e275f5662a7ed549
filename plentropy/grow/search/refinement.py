"""From a count table to each lane's exact best cut. Only bins that could hold it are opened."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plentropy._core.arrays import (
    Array,
    Floats,
    Ints,
    Record,
    batches,
    bounds_of,
    run_bounds,
    run_lengths,
    run_numbers,
    running,
    stable_order,
)
from plentropy._core.threads import in_threads, thread_count
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.search import counting
from plentropy.grow.search.contest import Contest
from plentropy.grow.search.cuts import Lanes, Scored, picked
from plentropy.grow.search.sorted import sweep
from plentropy.grow.splits import Offers
from plentropy.grow.targets import Sample

EDGE = 2**62
"""The place of the cut after a cell's last value."""


@dataclass
class Layout:
    """The cells of a count table: those of the ordered features come first."""

    grid: counting.Grid
    ordered: int
    single: Ints
    """For each of their cells, its bin if it holds just one value, and otherwise −1."""

    @cached_property
    def place(self) -> Ints:
        """Of each cell's feature, in the grid."""
        return run_numbers(self.grid.bounds)

    def coarsened(self, sums: Array, coarser: Layout) -> Array:
        if coarser is self:
            return sums
        within = np.arange(len(self.place)) - self.grid.bounds[self.place]
        cell = self.grid.cells(within, (coarser.grid.shifts - self.grid.shifts)[self.place])
        return np.add.reduceat(sums, run_bounds(self.place, cell)[:-1], axis=-1)


@dataclass
class Cuts(Record):
    """Cuts that could still win. Cells are numbered through the whole table."""

    cell: Ints
    place: Ints
    """Orders the cuts of one cell."""
    gain: Floats
    missing_right: Array
    left_weight: Floats
    bin: Ints
    upper_bin: Ints
    lower: Ints
    upper: Ints
    """For a cut inside a cell a key; for one at its edge, the next cell that holds rows."""


@dataclass
class Cells(Record):
    """Cells to open."""

    cell: Ints
    rows: Array
    before: Array
    """The summed measures of all the cells before it in its lane."""


class Refinement:
    def __init__(
        self, dataset: Dataset, contest: Contest, layout: Layout, slots: Ints, addresses: Ints
    ) -> None:
        self.dataset, self.contest, self.layout = dataset, contest, layout
        self.slots, self.addresses = slots, addresses
        self.target, self.tuning = contest.target, dataset.problem.tuning
        self.width = len(layout.single)
        self.features = layout.grid.features[: layout.ordered]
        self.bounds = layout.grid.bounds[: layout.ordered + 1]
        self.bar = np.empty((len(slots), layout.ordered))

    def search(self, sums: Array) -> Offers:
        sums = sums[..., : self.width]
        self.missing = sums[..., self.bounds[:-1]] if sums[0][..., self.bounds[:-1]].any() else None
        room = max(
            self.tuning.threaded_values // 4,
            min(self.tuning.block_values, sums[0].size // thread_count() + 1),
        )
        found = in_threads(
            lambda nodes: self._edges(sums[:, :, nodes], nodes),
            batches(np.full(len(self.slots), sums[0, :, 0].size), room),
        )
        cuts = [Cuts.joined([each for each, _ in found])]
        cells = Cells.joined([each for _, each in found])
        # Opened feature by feature, so that a partition reads each column once.
        cells = cells[np.argsort(self.layout.place[cells.cell % self.width], kind="stable")]
        sizes, tuning = cells.rows + len(cells.before[0]), self.tuning
        room = max(tuning.threaded_values // 8, sizes.sum() / thread_count() + sizes.max(initial=0))
        opened = in_threads(
            lambda some: self._open(cells[some]), batches(sizes, min(room, tuning.fetched_values))
        )
        ends = np.hstack([np.zeros((5, 0), np.intp), *(each for _, each in opened)])
        return self._best(Cuts.joined([*cuts, *(each for each, _ in opened)]), ends)

    def _lane_of(self, cell: Ints) -> tuple[Ints, Ints]:
        """The node's place among those searched, and the feature's place in the grid."""
        node, within = np.divmod(cell, self.width)
        return node, self.layout.place[within]

    def _flat_lanes(self, node: Ints, place: Ints, bounds: Ints) -> Lanes:
        missing = (
            None if self.missing is None else self.target.totals(self.missing[:, :, node, place])
        )
        return Lanes(self.contest, self.features[place], self.slots[node], bounds, missing)

    def _edges(self, sums: Array, nodes: slice) -> tuple[Cuts, Cells]:
        """Score the cuts between cells, and choose the cells to open."""
        target, rows = self.target, sums[0, 0] if sums.shape[1] == 1 else sums[0].sum(axis=0)
        through = running(sums if target.labelled else sums[:-1], self.bounds)
        missing = None if self.missing is None else target.totals(self.missing[:, :, nodes])
        lanes = Lanes(
            self.contest, self.features[None], self.slots[nodes, None], self.bounds, missing
        )
        left = target.totals(through)
        scored = lanes.score(
            left, (rows > 0) & (left.rows < lanes.stretch(left.rows[:, self.bounds[1:] - 1]))
        )
        best = (
            lanes.best(scored[0].gain)
            if len(scored) == 1
            else lanes.best(np.maximum(scored[0].gain, scored[1].gain))
        )
        self.bar[nodes] = np.maximum(self.contest.bar(lanes.fact, best), -np.finfo(float).max)
        bar = self.bar[nodes].repeat(lanes.lengths, axis=-1)

        cuts = Cuts.joined([_reaching(each, bar, number) for number, each in enumerate(scored)])
        filled = (rows > 0).ravel().nonzero()[0]
        cuts.upper = filled[filled.searchsorted(cuts.cell, "right")]
        opened = np.zeros(rows.shape, bool)
        # The values on either side of a cut are needed for its threshold.
        opened.ravel()[cuts.cell] = True
        opened.ravel()[cuts.upper[self.layout.single[cuts.cell % self.width] != 0]] = True
        several = self.layout.single < 0
        if several.any():
            divisible = (rows > (0 if rows.dtype.kind == "f" else 1)) & several
            for each in scored:
                opened.ravel()[self._hopeful(lanes, each, sums, divisible, bar)] = True
        at = (opened & several).ravel().nonzero()[0]
        cells = Cells(
            at + nodes.start * self.width, rows.take(at), _flat(through).take(at - 1, axis=-1)
        )
        cuts.cell += nodes.start * self.width
        cuts.upper += nodes.start * self.width
        return cuts, cells

    def _hopeful(
        self, lanes: Lanes, scored: Scored, sums: Array, divisible: Array, bar: Floats
    ) -> Ints:
        """The cells that might hold a cut which reaches the bar."""
        affordable = lanes.stretch(scored.whole_cost) - bar
        # Cost is concave, so adding a cell's rows to either side cannot lower it.
        outside = scored.right_cost + self.target.own_cost(sums[-1, 0])
        outside[:, 1:] += scored.left_cost[:, :-1]
        at: Ints = ((outside <= affordable) & divisible).ravel().nonzero()[0]
        own = _flat(sums).take(at, axis=-1)
        left = scored.left.map(_flat)[at - 1]
        right = scored.right.map(_flat)[at]
        totals, least = self.target.totals(own), self.contest.algorithm.least_rows - 1e-6
        roomy = (left.rows + totals.rows >= least) & (right.rows + totals.rows >= least)
        cost = self.target.least_cost(left, totals, right, own[-1, 0])
        return at.compress(roomy & ~(cost > affordable.take(at)))

    def _open(self, cells: Cells) -> tuple[Cuts, Ints]:
        """The cuts inside some cells; and for each cell its number, first and last key and bin."""
        node, place = self._lane_of(cells.cell)
        runs = run_bounds(node, place)
        first = runs[:-1]
        grid = counting.Grid(
            self.features[place[first]],
            self.layout.grid.shifts[place[first]],
            bounds_of(run_lengths(self.bounds)[place[first]]),
        )
        numbers = grid.bounds[run_numbers(runs)] + cells.cell % self.width - self.bounds[place]
        wanted = np.zeros(grid.bounds[-1], bool)
        wanted[numbers] = True
        fetched = self.dataset.store.map(
            counting.fetch, self.addresses[node[first]], grid, wanted, self.tuning.block_values
        )
        pieces = [piece for of_part in fetched for piece in of_part]
        cell, bins, keys = (np.concatenate([piece[at] for piece in pieces]) for at in range(3))
        order = stable_order(cell, keys)
        bins, keys, bounds = bins.take(order), keys.take(order), run_bounds(cell.take(order))
        sample = Sample.joined([piece[3] for piece in pieces]).of(order)
        lanes = self._flat_lanes(node, place, bounds)

        is_cut = np.append(keys[:-1] != keys[1:], False)
        is_cut[bounds[1:] - 1] = False
        measures = self.target.measures(sample, lanes.stretch(lanes.fact("centre")))
        scored = sweep(lanes, is_cut, sample.y, measures, before=self.target.totals(cells.before))
        best = np.maximum.reduce([lanes.best(each.gain) for each in scored])
        bar = np.maximum(self.bar[node, place], self.contest.bar(lanes.fact, best)).repeat(
            lanes.lengths
        )
        cuts = Cuts.joined([_reaching(each, bar, number) for number, each in enumerate(scored)])
        at = cuts.place = cuts.cell
        cuts.cell = cells.cell[bounds.searchsorted(at, "right") - 1]
        cuts.bin, cuts.upper_bin = bins[at], bins[at + 1]

        def keys_at(places: Ints) -> Ints:
            """Until here, a bin has stood for its key where it holds just one value."""
            feature = lanes.feature.take(bounds.searchsorted(places, "right") - 1)
            of_bins = self.dataset.bins.keys(feature, bins.take(places))
            return np.where(self.dataset.has_values.take(feature), keys.take(places), of_bins)

        cuts.lower, cuts.upper = keys_at(at), keys_at(at + 1)
        ends = np.array([bounds[:-1], bounds[1:] - 1])
        return cuts, np.concatenate([cells.cell[None], keys_at(ends), bins.take(ends)])

    def _best(self, cuts: Cuts, ends: Ints) -> Offers:
        cuts = cuts[np.lexsort((cuts.missing_right, cuts.place, cuts.cell))]
        node, place = self._lane_of(cuts.cell)
        bounds = run_bounds(node, place)
        floor = (
            np.maximum.reduceat(cuts.gain, bounds[:-1])
            - self.contest.tolerance[self.slots[node[bounds[:-1]]]]
        )
        near = np.flatnonzero(cuts.gain >= floor.repeat(run_lengths(bounds)))
        first = near[near.searchsorted(bounds[:-1])]
        cuts, node, place = cuts[first], node[first], place[first]
        feature, edge = self.features[place], np.flatnonzero(cuts.place == EDGE)

        ends = np.hstack([ends[:, ends[0].argsort()], np.zeros((5, 1), np.intp)])
        for cell, keys, bins, end in (
            (cuts.upper[edge], cuts.upper, cuts.upper_bin, 0),
            (cuts.cell[edge], cuts.lower, cuts.bin, 1),
        ):
            single = self.layout.single[cell % self.width]
            opened = ends[:, ends[0, :-1].searchsorted(cell)]
            keys[edge] = np.where(
                single < 0, opened[1 + end], self.dataset.bins.keys(feature[edge], single)
            )
            bins[edge] = np.where(single < 0, opened[3 + end], single)
        offers = Offers.of(
            len(node),
            feature=feature,
            slot=self.slots[node],
            gain=cuts.gain,
            missing_left=~cuts.missing_right,
            bin=cuts.bin,
            inside=(cuts.place != EDGE) & (cuts.bin == cuts.upper_bin),
            lower=cuts.lower,
            upper=cuts.upper,
        )
        if self.missing is not None:
            offers.missing += self.missing[0][:, node, place].sum(axis=0)
        if not self.contest.rules_out:
            offers.branch_terms = self._flat_lanes(node, place, bounds).branch_terms(
                cuts.left_weight, lambda values: values
            )
        return offers


def _flat(values: Array) -> Array:
    return values.reshape(*values.shape[:-2], -1)


def _reaching(scored: Scored, bar: Floats, placing: int) -> Cuts:
    at = (scored.gain >= bar).ravel().nonzero()[0]
    weight = picked(scored.left.weight, scored.gain.shape, at).astype(float)
    return Cuts(
        at,
        np.full(len(at), EDGE),
        scored.gain.take(at),
        np.full(len(at), placing > 0),
        weight,
        *np.zeros((4, len(at)), np.intp),
    )
