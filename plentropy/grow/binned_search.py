"""The search for large nodes: count by bin, then make the best cut exact."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from plentropy._core.series import expanded, indices, outer, stacked, where
from plentropy.grow import counting
from plentropy.grow.bar import Bar
from plentropy.grow.binning import Binning, BinTables
from plentropy.grow.buds import Bud, Split, centres_of
from plentropy.grow.categories import search_categories
from plentropy.grow.category_counts import CategoryKeys, Counts
from plentropy.grow.entries import select
from plentropy.grow.level import Lanes, Level
from plentropy.grow.policies import choose, policy_for
from plentropy.grow.problem import Problem
from plentropy.grow.refine import Refinement
from plentropy.grow.routing import BinnedRouter
from plentropy.grow.siblings import LevelCounts
from plentropy.grow.stores.memory import Part, Store
from plentropy.grow.tally import Tally, added, as_tally
from plentropy.measures.formulas import summed

DENSE_CATEGORIES = 256
TABLE_CELLS = 1 << 20
"""Nodes are searched in groups whose count table has at most about this many cells."""


class BinnedSearch(BinnedRouter):
    def __init__(self, store: Store, problem: Problem, binnings: list[Binning | None]) -> None:
        super().__init__(store, multiway=problem.spreads)
        self.problem, self.binnings = problem, binnings
        sizes, steps, self.wide = {}, {}, []
        for at in problem.candidates:
            if binning := binnings[at]:
                sizes[at], steps[at] = binning.coarse_bins, binning.step
            elif problem.features[at].distinct < DENSE_CATEGORIES:
                sizes[at], steps[at] = problem.features[at].distinct + 1, 1
            else:
                self.wide.append(at)
        *offsets, width = accumulate(sizes.values(), initial=0)
        self.layout = counting.Layout(
            dict(zip(sizes, offsets, strict=True)), steps, sizes, width, problem.class_count
        )
        self.ordered = _Stretches(self.layout, [at for at in sizes if binnings[at]], skip=1)
        self.categorical = _Stretches(self.layout, [at for at in sizes if not binnings[at]], skip=0)
        self.cells_per_node = max(1, width * max(1, problem.class_count))
        self.tables = BinTables(binnings)
        self.counts = LevelCounts(width, subtracts=problem.whole_rows)

    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        self.counts.next_level()
        step = max(1, TABLE_CELLS // self.cells_per_node)
        chosen = []
        for start in range(0, len(buds), step):
            chosen += self._choose(Level(self.problem, buds[start : start + step]))
        return chosen

    def _count(self, buds: Sequence[Bud]) -> Tally:
        slots, centres = [bud.slot for bud in buds], centres_of(buds, self.problem)
        table = summed(self.store.map(counting.count, slots, centres, self.layout))
        return as_tally(table, self.layout.classes)

    def _choose(self, level: Level) -> list[tuple[Bud, Split]]:
        policy, found = policy_for(level), []
        slots = [bud.slot for bud in level.buds]
        for feature in self.wide:
            keys = CategoryKeys.of(level, [feature])
            counts = added(self.store.map(_count_wide, slots, level.centres, keys))
            found += search_categories(keys.counts(level, counts))
        if self.layout.width:
            tally = self.counts.of(level.buds, self._count)
        if len(self.categorical.features):
            owner, codes, own = self.categorical.occupied(tally)
            found += search_categories(
                Counts.of(level, self.categorical.lanes(level)[owner], codes, own)
            )
        if len(self.ordered.features):
            missing = tally[self.ordered.firsts(len(slots))]
            lanes = Lanes(level, self.ordered.lanes(level), missing if missing.rows.sum() else None)
            bar = Bar(policy, lanes)
            for rivals in found:
                bar.meet(rivals.best)
            refinement = Refinement(self.store, self.tables, bar)
            found.append(refinement.search(*self.ordered.occupied(tally)))
        chosen = []
        for slot, position, split in choose(policy, found):
            if self.binnings[split.feature]:
                refinement.place(split, slot * level.width + split.feature, position)
            chosen.append((level.buds[slot], split))
        return chosen


class _Stretches:
    """Where some features lie in a level's count table. Their first `skip` bins are left out."""

    def __init__(self, layout: counting.Layout, features: list[int], *, skip: int) -> None:
        self.width = layout.width
        self.features = pl.Series(features, dtype=pl.UInt32)
        self.offsets = pl.Series([layout.offsets[at] for at in features], dtype=pl.UInt32)
        lengths = pl.Series([layout.sizes[at] - skip for at in features], dtype=pl.UInt32)
        self.number, within = expanded(lengths)
        self.bins = within + skip
        self.places = self.offsets[self.number] + self.bins

    def lanes(self, level: Level) -> pl.Series:
        return outer(indices(len(level.buds)) * level.width, self.features)

    def firsts(self, nodes: int) -> pl.Series:
        return outer(indices(nodes) * self.width, self.offsets)

    def occupied(self, tally: Tally) -> tuple[pl.Series, pl.Series, Tally]:
        """For each bin that holds rows: its lane's place in `lanes`, the bin, and its tally."""
        at = outer(indices(len(tally.rows) // self.width) * self.width, self.places)
        cell = where(tally.rows[at] > 0)
        node = cell // len(self.places)
        place = cell - node * len(self.places)
        return node * len(self.features) + self.number[place], self.bins[place], tally[at[cell]]


def _count_wide(
    part: Part, slots: list[int], centres: pl.Series | None, keys: CategoryKeys
) -> pl.DataFrame:
    """Count features that have too many categories for a dense table."""
    entries = select(part.entries, slots)
    codes = stacked([part.columns.values[at][entries["row"]] for at in keys.features])
    return keys.count(entries, codes, centres)
