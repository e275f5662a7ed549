"""From coarse bins to the exact best cut: only bins that could hold a better one are opened."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from plentropy.grow import scans
from plentropy.grow.bounds import could_reach
from plentropy.grow.counting import Layout
from plentropy.grow.cuts import RANKS, Found, as_best, best_cuts, missing_cuts, near_best, score_cuts
from plentropy.grow.encode import Binning, ranked
from plentropy.grow.entries import measures_of, replaced
from plentropy.grow.level import Lanes
from plentropy.grow.lines import in_order
from plentropy.grow.policies import ByGain
from plentropy.grow.stores.memory import Store
from plentropy.grow.sweep import sweep
from plentropy.grow.tally import (
    Tally,
    added,
    changes,
    filled,
    indices,
    running,
    sparse,
    stacked,
    where,
)

EDGE = RANKS - 1
"""A cut's position is its bin's last fine bin × RANKS + its rank inside, or + EDGE if after it."""
SORTED_AT_ONCE = 60_000
"""Opening up to this many values costs less than counting them in finer bins first."""


@dataclass
class Cells:
    """Bins that hold rows, in lane order."""

    owner: pl.Series
    """The place of the cell's lane."""
    bin: pl.Series
    """The last fine bin that the cell covers."""
    before: Tally
    own: Tally

    def __getitem__(self, at: pl.Series) -> Cells:
        return Cells(self.owner[at], self.bin[at], self.before[at], self.own[at])


class Refinement:
    """The search of one level's ordered features."""

    def __init__(
        self,
        store: Store,
        layout: Layout,
        binnings: list[Binning | None],
        policy: ByGain,
        lanes: Lanes,
        rivals: list[Found],
    ) -> None:
        self.store, self.layout, self.policy, self.lanes = store, layout, policy, lanes
        self.rivals = [each.best for each in rivals]
        self.level = lanes.level
        self.slots = [bud.slot for bud in self.level.buds]
        self.feature = self.level.feature_of(lanes.lane)
        self.step = pl.Series([b.step if b else 1 for b in binnings], dtype=pl.UInt32)[self.feature]
        self.tied = pl.Series([bool(b and b.tied) for b in binnings])[self.feature]
        self.cuts = missing_cuts(lanes)
        self.values: dict[tuple[int, int], Any] = {}
        """By lane and position, the value below each cut that lies inside a bin."""

    def search(self, owner: pl.Series, coarse: pl.Series, own: Tally) -> Found:
        """Find each lane's best cut, unless it cannot win its node, from its coarse counts."""
        last_fine = (coarse + 1) * self.step[owner] - 1
        cells = self._open(indices(len(self.lanes.lane)), None, owner, last_fine, own, fine=False)
        fine = cells.own.rows.sum() > SORTED_AT_ONCE and bool((self.step[cells.owner] > 1).any())
        if fine:
            cells = self._count_finer(cells)
        batch = (cells.own.rows.cum_sum() / self.store.fetches_values).cast(pl.UInt64)
        for number in batch.unique():
            self._sort(cells[where(batch == number)], fine=fine)
        return Found(self._best())

    def _best(self) -> pl.DataFrame:
        return as_best(self.lanes, best_cuts(self.lanes, self.cuts))

    def _keep(self, tables: list[pl.DataFrame], owners: pl.Series) -> list[pl.DataFrame]:
        tolerance = self.level.tolerance[self.lanes.slot]
        kept = []
        for table in tables:
            owner = owners[table["group"]]
            near = near_best(owner, table["gain"], tolerance)[0]
            kept.append(replaced(table[near], group=owner[near], cell=table["group"][near]))
        return kept

    def _open(
        self,
        owners: pl.Series,
        before: Tally | None,
        group: pl.Series,
        bins: pl.Series,
        own: Tally,
        *,
        fine: bool,
    ) -> Cells:
        """Score the edges between the bins of each group; return the bins worth opening."""
        starts, everywhere = group.search_sorted(indices(len(owners) + 1)), indices(len(group))
        through = own.map(lambda values: running(values, starts, everywhere, group))
        cut = where(~changes(group))
        position = bins[cut].cast(pl.UInt64) * RANKS + EDGE
        tables = score_cuts(self.lanes[owners], group[cut], through[cut], position, before=before)
        self.cuts += [table.drop("cell") for table in self._keep(tables, owners)]

        owner, earlier = owners[group], through - own
        earlier = earlier if before is None else earlier + before[group]
        hopeful = could_reach(self.lanes, owner, earlier, own, self._needed()[owner])
        step = self.step[owner]
        single_value = self.tied[owner] & ((bins - step) % 2 == 1) & ((step == 1) | fine)
        return Cells(owner, bins, earlier, own)[where(hopeful & ~single_value)]

    def _needed(self) -> pl.Series:
        """Per lane, the gain below which a cut can neither win nor tie."""
        level, lanes, policy = self.level, self.lanes, self.policy
        best = self._best()
        scored = policy.scored(pl.concat([best, *self.rivals]))
        tops = (
            replaced(scored, slot=level.slot_of(scored["lane"]))
            .group_by("slot")
            .agg(pl.max("score"))
        )
        floor = filled(-math.inf, len(level.buds), pl.Float64).scatter(tops["slot"], tops["score"])
        zeros = filled(0.0, len(lanes.lane), pl.Float64)
        missing = zeros if lanes.missing is None else lanes.missing.rows
        described = pl.DataFrame({"lane": lanes.lane, "missing": missing, "options": zeros})
        to_win = policy.gain_needed(described, (floor - policy.tolerance * 3)[lanes.slot])
        so_far = (zeros - math.inf).scatter(lanes.lane.search_sorted(best["lane"]), best["gain"])
        return to_win.zip_with(to_win > so_far, so_far) - level.tolerance[lanes.slot] * 3

    def _request(self, cells: Cells) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "cell": indices(len(cells.owner)),
                "slot": self.lanes.slot[cells.owner],
                "feature": self.feature[cells.owner],
                "bin": cells.bin,
            }
        )

    def _count_finer(self, cells: Cells) -> Cells:
        arguments = self.slots, self.level.centres, self._request(cells), self.layout
        counts = added(self.store.map(scans.count_finer, *arguments))
        place, own = sparse(counts, self.layout.classes)
        stride = max(self.layout.steps.values())
        cell, within = (place // stride).cast(pl.UInt32), (place % stride).cast(pl.UInt32)
        bins = (cells.bin + 1 - self.step[cells.owner])[cell] + within
        return self._open(cells.owner, cells.before, cell, bins, own, fine=True)

    def _sort(self, cells: Cells, *, fine: bool) -> None:
        request = self._request(cells)
        fetched = self.store.map(scans.fetch, self.slots, request, self.layout, fine)
        tables = [pl.concat(pieces, rechunk=True) for pieces in zip(*fetched, strict=True)]
        ranks = ranked([table["value"] for table in tables])
        entries = pl.concat([table.drop("value") for table in tables], rechunk=True)
        rank = stacked([rank for rank, _ in ranks])
        cell, rank, order = in_order(entries["cell"], rank, indices(entries.height))
        measures = {n: each[order] for n, each in measures_of(entries, self.level.centres).items()}
        lanes = self.lanes[cells.owner]
        swept = sweep(lanes, cell, rank, entries["target"][order], measures, cells.before)
        features = request["feature"].unique(maintain_order=True)
        distinct = {at: values for at, (_, values) in zip(features, ranks, strict=True)}
        for table in self._keep(swept, cells.owner):
            below = rank[table["position"] - 1].cast(pl.UInt64)
            position = cells.bin[table["cell"]].cast(pl.UInt64) * RANKS + below
            self.cuts.append(replaced(table, position=position).drop("cell"))
            owner = table["group"]
            for lane, feature, at, rank_below in zip(
                self.lanes.lane[owner], self.feature[owner], position, below, strict=True
            ):
                self.values[lane, at] = distinct[feature].item(rank_below - 1)
