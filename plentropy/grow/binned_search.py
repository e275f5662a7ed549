"""The search for large nodes: count by bin, then make the best cut exact."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from plentropy.grow import counting, scans
from plentropy.grow.buds import Bud, Split, centres_of
from plentropy.grow.categories import search_categories
from plentropy.grow.cuts import RANKS, Found
from plentropy.grow.encode import Binning
from plentropy.grow.level import Lanes, Level
from plentropy.grow.policies import ByGain, choose, policy_for
from plentropy.grow.problem import Problem
from plentropy.grow.refine import EDGE, Refinement
from plentropy.grow.siblings import LevelCounts
from plentropy.grow.sorted_search import search_counted_categories
from plentropy.grow.stores.memory import Store
from plentropy.grow.tally import Tally, added, dense, indices, where

DENSE_CATEGORIES = 256
TABLE_CELLS = 1 << 21
"""Nodes are searched in groups whose count table has at most about this many cells."""


class BinnedRouter:
    def __init__(self, store: Store, *, multiway: bool) -> None:
        self.store = store
        self.multiway = multiway

    def route(self, slots: list[int], splits: list[Split]) -> None:
        per_part = self.store.update(scans.route, slots, splits, self.multiway)
        for split, pairs in zip(splits, zip(*per_part, strict=True), strict=True):
            split.lower = max((low for low, _ in pairs if low is not None), default=None)
            split.upper = min((high for _, high in pairs if high is not None), default=None)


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
        self.feature_at = pl.Series([at for at in sizes for _ in range(sizes[at])], dtype=pl.UInt32)
        self.bin_at = pl.Series(
            [n for size in sizes.values() for n in range(size)], dtype=pl.UInt32
        )
        self.counts = LevelCounts(width, subtracts=problem.whole_rows)

    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        self.counts.next_level()
        step = max(1, TABLE_CELLS // max(1, self.layout.width * max(1, self.layout.classes)))
        chosen = []
        for start in range(0, len(buds), step):
            level = Level(self.problem, buds[start : start + step])
            tally = self.counts.of(level.buds, self._count) if self.layout.width else None
            chosen += self._choose(level, tally)
        return chosen

    def _count(self, buds: Sequence[Bud]) -> Tally:
        slots, centres = [bud.slot for bud in buds], centres_of(buds, self.problem)
        table = added(self.store.map(counting.count, slots, centres, self.layout))
        return dense(table, len(buds) * self.layout.width, self.layout.classes)

    def _choose(self, level: Level, tally: Tally | None) -> list[tuple[Bud, Split]]:
        policy, found = policy_for(level), []
        slots = [bud.slot for bud in level.buds]
        for feature in self.wide:
            arguments = slots, level.centres, feature, level.width, self.layout.classes
            found += search_counted_categories(
                level, added(self.store.map(counting.count_wide, *arguments))
            )
        values = {}
        if tally is not None:
            at = where(tally.rows > 0)
            place = at % self.layout.width
            feature_at, bins = self.feature_at[place], self.bin_at[place]
            lane = at // self.layout.width * level.width + feature_at
            ordered = self.problem.ordered[feature_at]
            pick = where(~ordered)
            found += search_categories(level, lane[pick], bins[pick], tally[at[pick]])
            if len(pick := where(ordered & (bins > 0))):
                refinement = self._refinement(policy, tally, found)
                owner = refinement.lanes.lane.search_sorted(lane[pick])
                found.append(refinement.search(owner, bins[pick], tally[at[pick]]))
                values = refinement.values
        chosen = []
        for slot, position, split in choose(policy, found):
            if self.binnings[split.feature] and position % RANKS in (0, EDGE):
                split.bin = position // RANKS
            elif self.binnings[split.feature]:
                split.lower = values[slot * level.width + split.feature, position]
            chosen.append((level.buds[slot], split))
        return chosen

    def _refinement(self, policy: ByGain, tally: Tally, rivals: list[Found]) -> Refinement:
        level = policy.level
        features = [at for at in self.layout.offsets if self.binnings[at]]
        offsets = pl.Series([self.layout.offsets[at] for at in features], dtype=pl.UInt32)
        number = indices(len(level.buds) * len(features))
        slot, which = number // len(features), number % len(features)
        lanes = Lanes(level, slot * level.width + pl.Series(features, dtype=pl.UInt32)[which])
        missing = tally[slot * self.layout.width + offsets[which]]
        lanes.missing = missing if missing.rows.sum() else None
        return Refinement(self.store, self.layout, self.binnings, policy, lanes, rivals)
