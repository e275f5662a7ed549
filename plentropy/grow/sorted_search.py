"""The search for small nodes, and for C4.5: sort each lane's entries and try every cut."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import call

import polars as pl

from plentropy.grow.bar import Bar
from plentropy.grow.buds import Bud, Split
from plentropy.grow.categories import search_categories
from plentropy.grow.category_counts import CategoryKeys
from plentropy.grow.cuts import RANKS, Found, as_best, best_cuts, missing_cuts
from plentropy.grow.entries import (
    class_histogram,
    descend,
    measures_of,
    replaced,
    select,
)
from plentropy.grow.level import Lanes, Level
from plentropy.grow.lines import Line, batched, carried, moves, sorted_line
from plentropy.grow.policies import ByGain, choose, policy_for
from plentropy.grow.problem import Problem
from plentropy.grow.ranks import Ranks
from plentropy.grow.stores.memory import MemoryStore
from plentropy.grow.sweep import sweep
from plentropy.grow.tally import as_tally
from plentropy.parallel import in_threads
from plentropy.series import indices, narrowed, stacked, starts_of_runs

BLOCK_VALUES = 1 << 19
"""Work is cut into blocks of about this many values, which stay in the cache."""
THREADED_VALUES = 100_000
BLOCK_CELLS = 1 << 22
CARRIED_BRANCHES = 12
BARRED_LANES = 1_000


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
        found, self.lines = _search(level, entries, self.ranks, self._lines(level, entries), policy)
        self.store.part.entries = replaced(entries, was=indices(entries.height))
        self.height = entries.height
        chosen = choose(policy, found)
        return [(buds[slot], self.ranks.place(split, position)) for slot, position, split in chosen]

    def _lines(self, level: Level, entries: pl.DataFrame) -> list[Callable[[], Line]]:
        """Carry the last level's lines down, unless sorting afresh is cheaper or safer."""
        buds, size = level.buds, _block_size(level, entries)
        firsts = [n for n, bud in enumerate(buds) if not n or bud.branch != buds[n - 1].branch]
        outgrown = size < BLOCK_VALUES and any(len(line) > 2 * size for line in self.lines)
        if not self.lines or outgrown or len(firsts) > CARRIED_BRANCHES:
            return _sortings(level, entries, self.ranks)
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


def search(level: Level, entries: pl.DataFrame, ranks: Ranks) -> list[Found]:
    """Each lane's best split, for the features in `ranks`."""
    return _search(level, entries, ranks, _sortings(level, entries, ranks))[0]


def _search(
    level: Level,
    entries: pl.DataFrame,
    ranks: Ranks,
    makers: list[Callable[[], Line]],
    policy: ByGain | None = None,
) -> tuple[list[Found], list[Line]]:
    """With a `policy`, lanes that cannot win under it may be left out."""
    measures = measures_of(entries, level.centres)

    def ordered(make: Callable[[], Line]) -> tuple[list[Found], list[Line]]:
        line = make()
        return [_search_line(level, entries, measures, line, policy)] if len(line) else [], [line]

    def categorical(span: range, features: list[int]) -> tuple[list[Found], list[Line]]:
        some = entries.slice(span.start, len(span))
        codes = ranks.of_rows(features, some["row"])
        keys = CategoryKeys.of(level, features)
        return search_categories(keys.counts(level, keys.count(some, codes, level.centres))), []

    others = [at for at in ranks.starts if at not in ranks.distinct]
    size = _block_size(level, entries)
    jobs = [partial(ordered, make) for make in makers]
    jobs += [partial(categorical, *block) for block in _blocks(entries, others, size)]
    threaded = entries.height * len(ranks.starts) > THREADED_VALUES
    results = in_threads(call, jobs, worthwhile=threaded)
    return [f for found, _ in results for f in found], [n for _, lines in results for n in lines]


def _sortings(level: Level, entries: pl.DataFrame, ranks: Ranks) -> list[Callable[[], Line]]:
    blocks = _blocks(entries, list(ranks.distinct), _block_size(level, entries))
    return [partial(sorted_line, entries, *block, ranks) for block in blocks]


def _block_size(level: Level, entries: pl.DataFrame) -> int:
    """Each lane has a total per class, which bounds a block where the classes are many."""
    cells = max(1, level.problem.class_count) * len(level.buds)
    return max(1, min(BLOCK_VALUES, BLOCK_CELLS * entries.height // cells))


def _blocks(
    entries: pl.DataFrame, features: list[int], size: int
) -> Iterator[tuple[range, list[int]]]:
    """Cut a level into runs of whole nodes, and a node too large for that into a few features."""
    slot, start = entries["slot"], 0
    while features and start < entries.height:
        end = start + size // len(features)
        end = slot.search_sorted(slot[end], "right") if end < entries.height else entries.height
        pieces = max(1, round(len(features) * (end - start) / size))
        step = -(-len(features) // pieces)
        for first in range(0, len(features), step):
            yield range(start, end), features[first : first + step]
        start = end


def _search_line(
    level: Level,
    entries: pl.DataFrame,
    measures: dict[str, pl.Series],
    line: Line,
    policy: ByGain | None,
) -> Found:
    lane = entries["slot"][line.entry] * level.width + line.feature
    lanes, group = Lanes(level, lane[starts_of_runs(lane)[:-1]]), lane.rle_id()
    target = entries["target"]
    if line.rank.min() == 0:
        classes, lacking = level.problem.class_count, line.rank == 0
        entry = line.entry.filter(lacking)
        of_lacking = {name: values[entry] for name, values in measures.items()}
        counts = class_histogram(
            group.filter(lacking), len(lanes.lane), target[entry], of_lacking, classes
        )
        lanes.missing = as_tally(counts, classes)
        line, group = line.filter(~lacking), group.filter(~lacking)
    sums = {name: values[line.entry] for name, values in measures.items()}
    cuts = sweep(lanes, group, line.rank, target[line.entry], sums) + missing_cuts(lanes)
    if policy and policy.compares_gains and len(lanes.lane) > BARRED_LANES:
        bar = Bar(policy, lanes)
        cuts = [bar.passed(table, table["group"]) for table in cuts]
    best = best_cuts(lanes, cuts)
    after = narrowed(best["position"])
    # A cut between missing and known values has position 0, and so gets rank 0 below it.
    rank = stacked([indices(1), line.rank, indices(1)])
    around = rank[after].cast(pl.UInt64) * RANKS + rank[after + 1].cast(pl.UInt64)
    return Found(as_best(lanes, replaced(best, position=around)))
