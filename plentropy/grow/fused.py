"""The fused builder: one search serves all the nodes of a wave, on the encoded columns.

Large nodes are counted by bin where their rows lie. Once a node is small and much of its subtree is
still to grow, it is set aside. Such nodes are later gathered in batches, ranked, and grown to the
end by one thread or worker each.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from operator import add

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, batches, distinct
from plentropy._core.progress import Report
from plentropy._core.threads import in_threads, thread_count
from plentropy.grow import loop
from plentropy.grow.dataset.bins import BinTable
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.encode import Part
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.rows import Rows
from plentropy.grow.search import counting, routing
from plentropy.grow.search.binned import BinnedSearch
from plentropy.grow.search.categorical import Categories, search_categories, take_members
from plentropy.grow.search.contest import Contest
from plentropy.grow.search.sorted import search_sorted
from plentropy.grow.splits import Offers
from plentropy.grow.targets import NodeStats, Sample
from plentropy.grow.targets.base import Measure
from plentropy.grow.thresholds import lowered_keys


class EncodedRows(Rows):
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.problem, self.store = dataset, dataset.problem, dataset.store
        self._at_root = dataset.fork() if dataset.is_ranked else dataset
        candidates = np.array(self.problem.candidates, np.intp)
        is_ordered = self.problem.ordered[candidates]
        is_narrow = dataset.bins.sizes[candidates] <= self.problem.tuning.dense_categories
        self.ordered, self.nominal = candidates[is_ordered], candidates[~is_ordered]
        self.wide = candidates[~is_ordered & ~is_narrow]
        if self.problem.target.has_quantiles:
            self.store.update(_keep_leaves)
        self.binned = BinnedSearch(dataset, self.ordered, candidates[~is_ordered & is_narrow])

    def cells(self, addresses: Ints, stats: NodeStats) -> Iterable[tuple[Ints, Array]]:
        return self.store.map(counting.count_points, addresses, stats)

    def ranked(self) -> Dataset:
        return self._at_root

    def total(self, addresses: Ints, measure: Measure, centres: Floats | None) -> Array:
        return reduce(
            add, self.store.map(counting.total, addresses, self.problem.target, measure, centres)
        )

    def route(self, tree: GrowingTree, nodes: Ints, kept: Ints, *, multiway: bool) -> Ints:
        ordered = self.problem.ordered[tree.splits.feature[nodes]]
        order = np.lexsort((tree.splits.feature[nodes], ~ordered))
        nodes, ordered = nodes[order], ordered[order]
        splits, subsets = tree.splits[nodes], None
        if not (multiway or ordered.all()):
            subsets = routing.Subsets(splits.members[~ordered])
        splits.members[:] = None  # They may be large, and would travel to every worker.
        arguments = nodes, tree.addresses(nodes), splits, ordered, multiway, tree.addresses(kept)
        return distinct(np.concatenate(self.store.update(routing.route, *arguments, subsets)))

    def spread(self, lacking: Ints, children: Ints, shares: Floats) -> None:
        self.store.update(routing.spread, lacking, children, shares)

    def search(self, tree: GrowingTree, nodes: Ints, only: int | None = None) -> Offers:
        contest = Contest(self.problem, tree.stats[nodes], only=only)
        offers, _, winners = contest.judged(self.offers(tree, nodes, contest))
        take_members(offers := offers[winners])
        return offers

    def offers(self, tree: GrowingTree, nodes: Ints, contest: Contest) -> Offers:
        """Those of every lane that may win."""
        addresses, bins = tree.addresses(nodes), self._resolutions(tree, nodes)
        found: list[Offers] = []
        self.binned.next_wave()
        small, large = (bins == 0).nonzero()[0], bins.nonzero()[0]
        found += self._search_sparsely(contest, small, addresses[small], self.nominal)
        found += self._search_sparsely(contest, large, addresses[large], self.wide)
        if len(small) and len(self.ordered):
            found += search_sorted(self.dataset, contest, small, addresses[small], self.ordered)
        for resolution in distinct(bins[large]).tolist() if len(self.binned.features) else ():
            slots = (bins == resolution).nonzero()[0]
            found += self.binned.search(tree, contest, slots, nodes[slots], resolution)
        return Offers.joined(found or [Offers.of(0)])

    def _resolutions(self, tree: GrowingTree, nodes: Ints) -> Ints:
        """The bins in which to count each node; 0 to sort it."""
        problem, rows, parent = self.problem, tree.stats.rows[nodes], tree.places.parent[nodes]
        if not self.dataset.is_ranked:
            # Siblings share their bins, as one is counted for the other.
            rows = np.where(parent < 0, rows, tree.stats.rows[parent] * 0.7)
            # A cell of float sums costs more than one of counts, so there are half as many.
            is_count = problem.target.labelled and not problem.target.has_weights
            return self.binned.resolution(rows if is_count else rows / 4)
        tuning, features = problem.tuning, max(1, len(self.binned.features))
        if problem.algorithm.scans or rows.sum() * features < tuning.block_values / 16:
            return np.zeros(len(nodes), np.intp)
        cells = self.binned.layout(tuning.least_bins).grid.bounds[-1] * max(
            2, problem.target.layers
        )
        large = rows >= tuning.sorted_rows * cells / (2 * tuning.least_bins * features)
        # Each search has a price for each wave, so a few nodes go with the others.
        if rows[large].sum() * features < tuning.block_values / 16:
            return np.zeros(len(nodes), np.intp)
        bins = self.binned.resolution(rows[large].mean())
        few = (
            np.count_nonzero(~large)
            * self.binned.layout(int(bins)).grid.bounds[-1]
            * problem.target.layers
            < tuning.block_values / 16
        )
        return np.where(large | few, bins, 0)

    def _search_sparsely(
        self, contest: Contest, slots: Ints, addresses: Ints, features: Ints
    ) -> list[Offers]:
        """Count by the categories that occur."""
        if not len(slots) or not len(features):
            return []
        target, block = self.problem.target, self.problem.tuning.block_values
        request = counting.NodeBatch(addresses, contest.stats.centre[slots], target, block)

        def search(some: Ints) -> list[Offers]:
            codes = int(self.dataset.bins.sizes[some].max())
            counts = self.store.map(counting.count_categories, request, some, codes)
            keys, sums = counting.merged(counts, len(some) * len(slots) * codes * target.layers)
            return search_categories(Categories.of_keys(contest, slots, some, codes, keys, sums))

        rows = np.full(len(features), contest.stats.rows[slots].sum())
        room = min(
            block,
            max(self.problem.tuning.threaded_values, rows.sum() / thread_count() + rows[0] / 2),
        )
        return [
            each
            for found in in_threads(search, [features[some] for some in batches(rows, room)])
            for each in found
        ]

    def lower_thresholds(self, tree: GrowingTree, nodes: Ints) -> None:
        splits = tree.splits
        for at in np.intersect1d(splits.feature[nodes], self.ordered).tolist():
            own = nodes[splits.feature[nodes] == at]
            part = self._at_root.part
            keys = self.dataset.bins.of(at).keys[
                1 + np.bincount(part.bins[at].take(part.entries.rows))[1:].nonzero()[0]
            ]
            splits.lower[own] = splits.upper[own] = lowered_keys(
                self.problem, at, splits.lower[own], splits.upper[own], keys
            )

    def sets_aside(self, tree: GrowingTree, nodes: Ints, levels_left: Array) -> Flags:
        rows = tree.stats.rows[nodes]
        is_small = rows <= min(self.store.batch_rows, self.problem.rows / thread_count() * 0.6)
        ends_small = rows < self.problem.tuning.sorted_rows * 2.0 ** np.minimum(levels_left, 64)
        is_deep = levels_left > self.problem.tuning.shallow_levels
        return is_small & ends_small & is_deep & (not self.dataset.is_ranked)

    def finish(self, tree: GrowingTree, nodes: Ints, report: Report) -> None:
        """Grow the nodes that were set aside."""
        rows = tree.stats.rows[nodes]
        count = -(-rows.sum() // self.store.batch_rows // thread_count()) * thread_count()
        groups = _evenly(nodes, rows, int(count))
        work = partial(_grow_apart, self.problem, self.dataset.bins)
        forests = self.store.gather(
            _taken,
            [tree.addresses(each) for each in groups],
            work,
            [tree.detached(each) for each in groups],
        )
        for number, (group, forest) in enumerate(zip(groups, forests, strict=True), 1):
            tree.graft(group, forest)
            report("Finishing the smaller nodes", number, len(groups))


def _keep_leaves(part: Part) -> None:
    part.state = []


def _evenly(nodes: Ints, rows: Floats, count: int) -> list[Ints]:
    """Deal the nodes out, largest first, each to the group that has the fewest rows so far."""
    loads, group = np.zeros(min(count, len(nodes))), np.empty(len(nodes), np.intp)
    for at in np.argsort(-rows, kind="stable").tolist():
        group[at] = loads.argmin()
        loads[group[at]] += rows[at]
    return [nodes[group == number] for number in range(len(loads))]


def _taken(part: Part, addresses: Ints) -> Part:
    """A copy of the rows of some nodes, which are numbered as the roots of a forest."""
    entries = part.entries.select(addresses)
    rows = entries.rows
    own = Entries(np.arange(len(addresses)), entries.bounds, np.arange(len(rows)), entries.shares)
    bins, outcome = part.bins.take(rows, axis=1), part.outcome.of(rows)
    return Part({at: each.take(rows) for at, each in part.values.items()}, bins, outcome, own)


def _grow_apart(
    problem: Problem, bins: BinTable, pieces: list[Part], forest: GrowingTree
) -> GrowingTree:
    addresses = np.concatenate(
        [each.entries.addresses.repeat(each.entries.lengths) for each in pieces]
    )
    shares = Sample.joined([Sample(each.entries.rows, each.entries.shares) for each in pieces]).rows
    part = Part(
        {at: np.concatenate([each.values[at] for each in pieces]) for at in pieces[0].values},
        np.hstack([each.bins for each in pieces]),
        Sample.joined([each.outcome for each in pieces]),
        Entries.grouped(addresses, np.arange(len(addresses)), shares),
    )
    pieces.clear()
    rows = EncodedRows(Dataset.ranked(problem, part, bins, is_whole=False))
    del part
    loop.grow(rows, forest, rows.dataset.part.entries.addresses)
    return forest
