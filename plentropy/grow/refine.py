"""From coarse bins to the exact best cut: only bins that could hold a better one are opened."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from plentropy._core.series import (
    changes,
    expanded,
    group_starts,
    indices,
    narrowed,
    ordering,
    replaced,
    stacked,
    starts_of_runs,
    where,
)
from plentropy.grow import scans
from plentropy.grow.bar import Bar
from plentropy.grow.binning import BinTables
from plentropy.grow.bounds import could_reach
from plentropy.grow.buds import Split
from plentropy.grow.cuts import RANKS, Found, as_best, best_cuts, missing_cuts, score_cuts
from plentropy.grow.ranks import ranked
from plentropy.grow.stores.memory import Store
from plentropy.grow.sweep import sweep
from plentropy.grow.tally import Tally, as_tally
from plentropy.grow.totals import measures_of
from plentropy.measures.formulas import summed

EDGE = RANKS - 1
"""A cut's position is the fine bin below it × RANKS + its rank inside, or + EDGE if after it."""
SORTED_AT_ONCE = 40_000
"""Opening up to this many values costs less than counting them in finer bins first."""
FINE_CELLS = 1 << 21


@dataclass
class Cells:
    """Bins that hold rows, in lane order."""

    owner: pl.Series
    """The place of the cell's lane."""
    bin: pl.Series
    span: pl.Series
    """The last fine bin that the cell covers, and how many it covers."""
    before: Tally
    own: Tally

    def __getitem__(self, at: pl.Series) -> Cells:
        return Cells(self.owner[at], self.bin[at], self.span[at], self.before[at], self.own[at])

    def batches(self, cost: pl.Series, budget: int) -> Iterator[Cells]:
        """Runs of cells whose `cost` adds up to about `budget`."""
        batch = narrowed(cost.cast(pl.Float64).cum_sum() / budget)
        for start, end in pairwise(starts_of_runs(batch)):
            yield self if end - start == len(batch) else self[indices(end - start) + start]


class Refinement:
    """The search of one level's ordered features."""

    def __init__(self, store: Store, tables: BinTables, bar: Bar) -> None:
        self.store, self.bar, self.lanes = store, bar, bar.lanes
        self.level = self.lanes.level
        self.slots = [bud.slot for bud in self.level.buds]
        self.feature = self.level.feature_of(self.lanes.lane)
        self.tables = tables
        self.step, self.bins = tables.step[self.feature], tables.bins[self.feature]
        self.cuts = [bar.passed(cuts, cuts["group"]) for cuts in missing_cuts(self.lanes)]
        self.values: dict[tuple[int, int], tuple[Any, Any]] = {}
        """By lane and position, the values on either side of each cut that lies inside a bin."""

    def search(self, owner: pl.Series, coarse: pl.Series, own: Tally) -> Found:
        """Find each lane's best cut, unless it cannot win its node, from its coarse counts."""
        step = self.step[owner]
        cells = self._open(None, owner, (coarse + 1) * step - 1, step, own)
        rounds = [cells]
        # Finer counts settle a feature that has a bin for each value, with nothing left to sort.
        exact = self.tables.exact[self.feature[cells.owner]].all()
        if (exact or cells.own.rows.sum() > SORTED_AT_ONCE) and (cells.span > 1).any():
            budget = FINE_CELLS // len(own.amounts)
            rounds = [self._count_finer(some) for some in cells.batches(cells.span, budget)]
        for cells in rounds:
            for some in cells.batches(cells.own.rows + cells.span, self.store.fetches_values):
                self._sort(some)
        return Found(as_best(self.lanes, best_cuts(self.lanes, self.cuts)))

    def place(self, split: Split, lane: int, position: int) -> None:
        """Fill in an ordered split. Routing finds the values beside a cut between bins."""
        split.bin, split.bins_are_values = position // RANKS, self.tables.exact[split.feature]
        split.lower, split.upper = self.values.get((lane, position), (None, None))

    def _open(
        self, outer: Cells | None, group: pl.Series, bins: pl.Series, span: pl.Series, own: Tally
    ) -> Cells:
        """Score the edges between the bins of each group; return the bins worth opening.

        A group is a cell of `outer`, or without that a whole lane.
        """
        lanes = self.lanes if outer is None else self.lanes[outer.owner]
        owner, before = (group, None) if outer is None else (outer.owner[group], outer.before)
        starts = group_starts(group, len(lanes.lane))
        through = own.running(starts, group, whole_rows=self.level.problem.whole_rows)
        cut = where(~changes(group))
        for table in score_cuts(lanes, group[cut], through[cut], cut, before=before):
            kept = self.bar.passed(table, owner[table["position"]])
            position = bins[kept["position"]].cast(pl.UInt64) * RANKS + EDGE
            self.cuts.append(replaced(kept, position=position))

        earlier = through - own if before is None else through - own + before[group]
        cells = Cells(owner, bins, span, earlier, own)
        settled = self.tables.settled(self.feature[owner], bins, coarse=outer is None)
        if settled.any():
            cells = cells[where(~settled)]
        if cells.owner.is_empty():
            return cells
        return cells[could_reach(self.lanes, cells.owner, cells.before, cells.own, self.bar.gain)]

    def _fine_bins(self, cells: Cells) -> tuple[pl.Series, pl.DataFrame]:
        """The fine bins that `cells` cover, as `scans` wants them, and the cell of each."""
        cell, within = expanded(cells.span)
        bins = (cells.bin + 1 - cells.span)[cell] + within
        owner = cells.owner[cell]
        wanted = {
            "slot": self.lanes.slot[owner],
            "feature": self.feature[owner],
            "bin": bins,
            "bins": self.bins[owner],
        }
        return cell, pl.DataFrame(wanted)

    def _count_finer(self, cells: Cells) -> Cells:
        cell, wanted = self._fine_bins(cells)
        classes = self.level.problem.class_count
        arguments = self.slots, self.level.centres, wanted, classes
        own = as_tally(summed(self.store.map(scans.count_finer, *arguments)), classes)
        at = where(own.rows > 0)
        return self._open(cells, cell[at], wanted["bin"][at], at * 0 + 1, own[at])

    def _sort(self, cells: Cells) -> None:
        cell, wanted = self._fine_bins(cells)
        fetched = self.store.map(scans.fetch, self.slots, wanted)
        tables = [pl.concat(pieces, rechunk=True) for pieces in zip(*fetched, strict=True)]
        rank = stacked([ranked([table["value"]])[0][0] for table in tables])
        entries = pl.concat([table.drop("value") for table in tables], rechunk=True)
        order = ordering(cell[entries["wanted"]], rank)
        group, rank = cell[entries["wanted"][order]], rank[order]
        measures = {n: each[order] for n, each in measures_of(entries, self.level.centres).items()}
        lanes, target = self.lanes[cells.owner], entries["target"][order]

        for table in sweep(lanes, group, rank, target, measures, cells.before):
            kept = self.bar.passed(table, cells.owner[table["group"]])
            after = kept["position"]
            below, above = order[after - 1], order[after]
            fine_bin = wanted["bin"][entries["wanted"][below]]
            position = fine_bin.cast(pl.UInt64) * RANKS + rank[after - 1].cast(pl.UInt64)
            self.cuts.append(replaced(kept, position=position))
            columns = self.lanes.lane[kept["group"]], position, below, above
            for lane, at, low, high in zip(*(each.to_list() for each in columns), strict=True):
                self.values[lane, at] = _value_of(low, tables), _value_of(high, tables)


def _value_of(entry: int, tables: list[pl.DataFrame]) -> Any:
    """From tables laid end to end, which cannot be joined as their values differ in type."""
    number = 0
    while entry >= tables[number].height:
        entry, number = entry - tables[number].height, number + 1
    return tables[number]["value"][entry]
