"""Trying every split of a level, a block of entries at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import call

import polars as pl

from plentropy._core.series import indices, narrowed, replaced, stacked, starts_of_runs
from plentropy._core.threads import in_threads
from plentropy.grow.bar import Bar
from plentropy.grow.categories import search_categories
from plentropy.grow.category_counts import CategoryKeys
from plentropy.grow.cuts import RANKS, Found, as_best, best_cuts, missing_cuts
from plentropy.grow.level import Lanes, Level
from plentropy.grow.lines import Line, sorted_line
from plentropy.grow.policies import ByGain
from plentropy.grow.ranks import Ranks
from plentropy.grow.sweep import sweep
from plentropy.grow.tally import as_tally
from plentropy.grow.totals import class_histogram, measures_of

BLOCK_VALUES = 1 << 19
"""Work is cut into blocks of about this many values, which stay in the cache."""
THREADED_VALUES = 100_000
BLOCK_CELLS = 1 << 22
BARRED_LANES = 1_000
"""From this many lanes in a line, it pays to drop the losing cuts before comparing lanes."""


def search(level: Level, entries: pl.DataFrame, ranks: Ranks) -> list[Found]:
    """Each lane's best split, for the features in `ranks`."""
    return search_blocks(level, entries, ranks, sortings(level, entries, ranks))[0]


def search_blocks(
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
    size = block_size(level, entries)
    jobs = [partial(ordered, make) for make in makers]
    jobs += [partial(categorical, *block) for block in _blocks(entries, others, size)]
    threaded = entries.height * len(ranks.starts) > THREADED_VALUES
    results = in_threads(call, jobs, worthwhile=threaded)
    return [f for found, _ in results for f in found], [n for _, lines in results for n in lines]


def sortings(level: Level, entries: pl.DataFrame, ranks: Ranks) -> list[Callable[[], Line]]:
    blocks = _blocks(entries, list(ranks.distinct), block_size(level, entries))
    return [partial(sorted_line, entries, *block, ranks) for block in blocks]


def block_size(level: Level, entries: pl.DataFrame) -> int:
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
