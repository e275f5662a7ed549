"""The search for small nodes, and for C4.5: sort each lane's entries and try every cut."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import polars as pl

from plentropy._core.series import indices, replaced, starts_of_runs
from plentropy.grow import blocks
from plentropy.grow.blocks import block_size, search_blocks, sortings
from plentropy.grow.buds import Bud, Split
from plentropy.grow.cuts import RANKS
from plentropy.grow.entries import descend, select
from plentropy.grow.level import Level
from plentropy.grow.lines import Line, batched, carried, moves
from plentropy.grow.policies import choose, policy_for
from plentropy.grow.problem import Problem
from plentropy.grow.ranks import Ranks
from plentropy.grow.stores.memory import MemoryStore

CARRIED_BRANCHES = 12


class SortedSearch:
    def __init__(self, store: MemoryStore, problem: Problem) -> None:
        self.store = store
        self.problem = problem
        values = store.part.columns.values
        self.ranks = Ranks.of({at: values[at] for at in problem.candidates}, problem)
        self.lines: list[Line] = []
        self.height = 0
        """Of the entries that `lines` point into."""

    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        level, entries = Level(self.problem, buds), self.focus(buds)
        policy = policy_for(level)
        found, self.lines = search_blocks(
            level, entries, self.ranks, self._lines(level, entries), policy
        )
        self.store.part.entries = replaced(entries, was=indices(entries.height))
        self.height = entries.height
        chosen = choose(policy, found)
        return [(buds[slot], self.ranks.place(split, position)) for slot, position, split in chosen]

    def _lines(self, level: Level, entries: pl.DataFrame) -> list[Callable[[], Line]]:
        """Carry the last level's lines down, unless they are too long or the branches too many."""
        buds, size = level.buds, block_size(level, entries)
        firsts = [n for n, bud in enumerate(buds) if not n or bud.branch != buds[n - 1].branch]
        outgrown = size < blocks.BLOCK_VALUES and max(map(len, self.lines), default=0) > 2 * size
        if not self.lines or outgrown or len(firsts) > CARRIED_BRANCHES:
            return sortings(level, entries, self.ranks)
        starts = starts_of_runs(entries["slot"])
        branches = [range(*pair) for pair in pairwise([*(starts[n] for n in firsts), starts[-1]])]
        moved = moves(entries["was"], self.height, branches)
        return [partial(carried, some, moved) for some in batched(self.lines, size)]

    def focus(self, buds: Sequence[Bud]) -> pl.DataFrame:
        """Drop the entries of all other nodes, and renumber these."""
        part = self.store.part
        part.entries = select(part.entries, [bud.slot for bud in buds])
        for slot, bud in enumerate(buds):
            bud.slot = slot
        return part.entries

    def route(self, slots: list[int], splits: list[Split]) -> None:
        part = self.store.part
        entries = select(part.entries, slots)
        part.entries = descend(entries, self._branches(entries, splits), len(splits))

    def _branches(self, entries: pl.DataFrame, splits: list[Split]) -> pl.Series:
        slot = entries["slot"]
        codes, starts = self.ranks.codes, self.ranks.starts

        def of_node(values: list[int]) -> pl.Series:
            return pl.Series(values, dtype=pl.UInt32)[slot]

        code = codes[of_node([starts[split.feature] for split in splits]) + entries["row"]]
        above = code > of_node([split.rank for split in splits])
        if self.problem.spreads:
            is_ordered = of_node([split.feature in self.ranks.distinct for split in splits]) > 0
            return ((code > 0).cast(pl.UInt32) + above.cast(pl.UInt32)).zip_with(is_ordered, code)
        if not all(split.missing_left for split in splits):
            above |= (code == 0) & (of_node([split.missing_left for split in splits]) == 0)
        right = [
            number * RANKS + each
            for number, split in enumerate(splits)
            if split.codes
            for each in split.codes[1]
        ]
        if not right:
            return above
        keys = slot.cast(pl.UInt64) * RANKS + code.cast(pl.UInt64)
        in_right = keys.is_in(pl.Series(right, dtype=pl.UInt64).implode())
        return in_right.zip_with(of_node([split.codes is not None for split in splits]) > 0, above)
