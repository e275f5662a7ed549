"""Which search grows which node: bins while it is large, sorting once it is small."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import partial

from plentropy._core.progress import silent
from plentropy.grow import c45
from plentropy.grow.batches import batch_ranges
from plentropy.grow.binned_search import BinnedSearch
from plentropy.grow.binning import Binning
from plentropy.grow.branches import snap_to_values
from plentropy.grow.buds import Bud, Split, describe
from plentropy.grow.entries import with_rows
from plentropy.grow.loop import Growth, divide
from plentropy.grow.problem import Problem
from plentropy.grow.query import QuerySearch
from plentropy.grow.routing import BinnedRouter
from plentropy.grow.sorted_search import SortedSearch
from plentropy.grow.stores.memory import MemoryStore, Part, Store
from plentropy.nodes.model import breadth_first

VALUES_PER_NODE = 16_000
ROWS_PER_CLASS = 400
BINNED_FACTOR = 10
"""Binning repays its set-up only where a level is this many times a small node."""
PARKED_CELLS = 1 << 19
NODE_CELLS = 3_000
"""A binned node's own calls cost as much as this many cells of its count table."""
STREAMED_ROWS = 1_000
"""The fewest rows that a node should have in each partition, to repay its calls there."""
SORTED_VALUES = 1 << 23
"""Small nodes are finished in batches of about this many values."""


def sorted_below(problem: Problem) -> float:
    """The rows at which sorting a node costs as much as binning: its calls, and its count table."""
    per_table = ROWS_PER_CLASS * max(2, problem.class_count)
    return VALUES_PER_NODE / max(1, len(problem.candidates)) + per_table


@dataclass
class Grower:
    growth: Growth
    binnings: list[Binning | None] | None
    """None where every node takes the sorted search."""

    def grow_tree(self, store: Store) -> tuple[Bud, list[Bud]]:
        """Return the root, and the roots of the subtrees: one per group of `over`."""
        problem = self.growth.problem
        [root] = roots = describe(store, problem)
        for position in problem.plan.positions[len(problem.plan.features) :]:
            chosen = [(bud, Split(position)) for bud in roots]
            roots = divide(
                store, BinnedRouter(store, multiway=True), problem, chosen, spreads=False
            )
            for bud, split in chosen:
                split.gain = max(0.0, bud.cost - sum(c.cost for c in bud.children)) / bud.weight
                bud.split_missing = sum(c.rows for c in bud.children if not c.branch) / bud.rows
        self._grow(store, roots)
        return root, roots

    def _grow(self, store: Store, buds: list[Bud]) -> None:
        problem = self.growth.problem
        if self.binnings is None:
            assert isinstance(store, MemoryStore)
            self._grow_sorted(store, buds)
            return
        search = BinnedSearch(store, problem, self.binnings)
        rule = self._finished_apart if store.finishes_rows else self._sorted
        parked = self.growth.grow(store, search, buds, partial(rule, search))
        finisher = dataclasses.replace(self, growth=dataclasses.replace(self.growth, report=silent))
        if not store.finishes_rows:
            finisher.binnings = None
        room = store.finishes_rows or SORTED_VALUES / len(problem.features or [0])
        ranges = list(batch_ranges([bud.rows for bud in parked], room))
        batches = [parked[numbers.start : numbers.stop] for numbers in ranges]
        finished = store.finish(ranges, partial(_finish, finisher), batches)
        for number, (batch, grown) in enumerate(zip(batches, finished, strict=True)):
            _graft(batch, grown)
            self.growth.report("Finishing the smaller nodes", number + 1, len(batches))

    def _sorted(self, search: BinnedSearch, level: list[Bud]) -> float:
        """Below how many rows to sort. Each search has a price per level, so a few nodes stay."""
        small = sorted_below(self.growth.problem)
        if sum(bud.rows for bud in level) < BINNED_FACTOR * small:
            return math.inf
        tables = sum(bud.rows < small for bud in level) * (search.cells_per_node + NODE_CELLS)
        return small if tables > PARKED_CELLS else 0

    def _finished_apart(self, search: BinnedSearch, level: list[Bud]) -> float:
        """Below how many rows to gather a node's rows, which a shallow tree does not repay."""
        levels_left = self.growth.problem.deepest - level[0].depth
        leaves = len(level) * 2 ** min(levels_left, 64)
        room = search.store.finishes_rows
        return room if leaves * STREAMED_ROWS > room else 0

    def _grow_sorted(self, store: MemoryStore, roots: list[Bud]) -> None:
        problem = self.growth.problem
        search = (SortedSearch if problem.plan.options.fuse else QuerySearch)(store, problem)
        if problem.is_c45 and any(feature.missing_rows for feature in problem.features):
            # Raising mixes the entries of different levels, so all need the same columns.
            store.part.entries = with_rows(store.part.entries)
        entries = search.focus(roots)
        self.growth.grow(store, search, roots)
        if not problem.is_c45:
            return
        for root in roots:
            c45.collapse(root)
        inner = [bud for root in roots for bud in breadth_first(root) if bud.children]
        snap_to_values([bud.split for bud in inner if bud.split], search.ranks.distinct)
        if problem.plan.options.prune == "auto":
            self.growth.report("Pruning", 0, None)
            c45.Pruner(search).prune(roots, entries)


def _finish(grower: Grower, part: Part, batch: list[Bud]) -> list[tuple[Bud, int]]:
    """Grow a batch in memory. The result is flat, as a deep tree cannot be pickled."""
    buds = [dataclasses.replace(bud, slot=slot) for slot, bud in enumerate(batch)]
    grower._grow(MemoryStore(part), list(buds))
    for bud in buds:
        buds.extend(bud.children)
    flat = [(bud, len(bud.children)) for bud in buds]
    for bud in buds:
        bud.children = ()
    return flat


def _graft(batch: list[Bud], flat: list[tuple[Bud, int]]) -> None:
    start = len(batch)
    for bud, children in flat:
        if children:
            bud.children = [child for child, _ in flat[start : start + children]]
            start += children
    for bud, (grown, _) in zip(batch, flat, strict=False):
        bud.split, bud.children = grown.split, grown.children
        bud.saving, bud.split_missing = grown.saving, grown.split_missing
