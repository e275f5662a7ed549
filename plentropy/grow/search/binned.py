"""The search for large nodes: count by bin, as LightGBM does, and then make the best cut exact.

1. One pass sums each node's rows by class, feature and bin. A node of n rows gets about √n bins.
   Only the smaller of two siblings is counted: the larger is their parent less that.
2. Cumulative sums score the cuts between bins. The best of them set a bar.
3. Cost is concave in the totals, which bounds what any cut inside a bin could gain. The few bins
   that could reach the bar are *opened*: their rows are fetched, sorted and swept.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plentropy._core.arrays import (
    Array,
    Floats,
    Ints,
    batches,
    bounds_of,
    numbered,
    run_bounds,
    run_lengths,
)
from plentropy._core.threads import in_threads
from plentropy.grow.dataset.bins import EMPTY, SINGLE
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.search import counting
from plentropy.grow.search.categorical import Categories, search_categories
from plentropy.grow.search.contest import Contest
from plentropy.grow.search.count_table import count_table
from plentropy.grow.search.refinement import Layout, Refinement
from plentropy.grow.splits import Offers

KEPT_DIGITS = 1e-3
"""A float difference is trusted while the node keeps this share of the last counted cost."""


class _Table(NamedTuple):
    layout: Layout
    nodes: Ints
    sums: Array
    counted_cost: Floats


class BinnedSearch:
    def __init__(self, dataset: Dataset, ordered: Ints, nominal: Ints) -> None:
        self.dataset, self.problem = dataset, dataset.problem
        self.ordered, self.nominal = ordered, nominal
        self.features = np.append(ordered, nominal)
        self._layouts: dict[int, Layout] = {}
        self._tables: list[_Table] = []
        self._earlier: list[_Table] = []

    def layout(self, bins: int) -> Layout:
        """With about so many bins for each ordered feature."""
        if bins not in self._layouts:
            table, features = self.dataset.bins, self.features
            known = np.maximum(1, table.sizes[features] - 1)
            shifts = np.ceil(np.log2(np.maximum(1, known / bins))).astype(np.intp)
            shifts[len(self.ordered) :] = 0
            grid = counting.Grid(features, shifts, bounds_of(((known - 1) >> shifts) + 2))
            single = np.full(grid.bounds[len(self.ordered)], -1)
            single[grid.bounds[: len(self.ordered)]] = 0
            for place, feature in enumerate(self.ordered.tolist()):
                if (fill := table.fills.get(feature)) is not None:
                    used = np.flatnonzero(fill[1:] != EMPTY) + 1
                    cells = run_bounds(cell := grid.cells(used, shifts[place]))
                    alone = cells[:-1][
                        (run_lengths(cells) == 1) & (fill[used[cells[:-1]]] == SINGLE)
                    ]
                    single[grid.bounds[place] + cell[alone]] = used[alone]
            self._layouts[bins] = Layout(grid, len(self.ordered), single)
        return self._layouts[bins]

    def resolution(self, rows: Array) -> Ints:
        """The bins for nodes of so many rows, in steps of four so that nodes share them."""
        tuning, layers = self.problem.tuning, max(2, self.problem.target.layers)
        wanted = np.sqrt(rows * (2 / layers)) * tuning.bins_per_root
        affordable = min(tuning.fine_bins, tuning.table_cells / layers / max(1, len(self.ordered)))
        steps = np.minimum(
            np.ceil(np.log2(wanted / tuning.least_bins) / 2),
            np.log2(affordable / tuning.least_bins) // 2,
        )
        return np.asarray(tuning.least_bins << 2 * np.maximum(0, steps).astype(np.intp))

    def next_wave(self) -> None:
        self._earlier, self._tables = self._tables, []

    def search(
        self, tree: GrowingTree, contest: Contest, slots: Ints, nodes: Ints, bins: int
    ) -> list[Offers]:
        layout, tuning = self.layout(bins), self.problem.tuning
        cells = int(layout.grid.bounds[-1]) * self.problem.target.layers
        step = max(2, tuning.table_cells // cells // 2 * 2)
        offers = []
        for first in range(0, len(nodes), step):
            some = slice(first, first + step)
            table = self._table(tree, nodes[some], layout)
            if sum(each.sums.size for each in self._tables) < 4 * tuning.table_cells:
                self._tables.append(table)
            if len(self.nominal):
                offers += search_categories(
                    Categories.of_table(contest, slots[some], layout, table.sums)
                )
            if len(self.ordered):
                refinement = Refinement(
                    self.dataset, contest, layout, slots[some], tree.addresses(nodes[some])
                )
                offers.append(refinement.search(table.sums))
        return offers

    def _table(self, tree: GrowingTree, nodes: Ints, layout: Layout) -> _Table:
        stats, parent, target = tree.stats, tree.places.parent, self.problem.target
        # Two siblings lie side by side, on branches 0 and 1.
        sibling = np.clip(nodes + 1 - 2 * tree.places.branch[nodes], 0, len(tree) - 1)
        is_larger = (stats.rows[nodes] > stats.rows[sibling]) | (
            (stats.rows[nodes] == stats.rows[sibling]) & (nodes > sibling)
        )
        is_larger &= (
            (parent[sibling] == parent[nodes])
            & (not self.problem.algorithm.multiway)
            & self.problem.whole_rows
        )
        sources, counted_cost = [], stats.cost[nodes]
        for table in self._earlier if is_larger.any() else ():
            place = np.minimum(table.nodes.searchsorted(parent[nodes]), len(table.nodes) - 1)
            found = (
                is_larger
                & (table.nodes[place] == parent[nodes])
                & (table.layout.grid.shifts <= layout.grid.shifts).all()
            )
            if table.sums.dtype.kind == "f":
                found &= stats.cost[nodes] >= table.counted_cost[place] * KEPT_DIGITS
            if found.any():
                sources.append((table, place, found))
                counted_cost[found] = table.counted_cost[place[found]]
        is_derived = np.any([found for _, _, found in sources], axis=0)
        counted, place = numbered(np.where(is_derived, sibling, nodes), len(tree))
        tuning = self.problem.tuning
        request = counting.NodeBatch(
            tree.addresses(counted),
            stats.centre[counted],
            target,
            tuning.block_values,
            self.problem.whole_rows,
        )
        sums = self.dataset.store.total(count_table, request, layout.grid)
        if not sources:
            return _Table(layout, nodes, sums, counted_cost)
        derived = np.empty((*sums.shape[:2], len(nodes), sums.shape[3]), sums.dtype)

        def derive(some: slice) -> None:
            derived[:, :, some] = own = sums.take(place[some], axis=2)
            for table, parents, found in sources:
                if len(at := found[some].nonzero()[0]):
                    whole, node = parents[some][at], at + some.start
                    centre = stats.centre[nodes[node], None]
                    derived[:, :, node] = target.recentred(
                        table.layout.coarsened(table.sums.take(whole, axis=2), layout),
                        stats.centre[table.nodes[whole], None] - centre,
                    ) - target.recentred(
                        own.take(at, axis=2), stats.centre[sibling[node], None] - centre
                    )

        blocks = batches(np.full(len(nodes), sums[:, :, 0].size), tuning.block_values)
        in_threads(derive, blocks, worthwhile=derived.size > 2 * tuning.threaded_values)
        return _Table(layout, nodes, derived, counted_cost)
