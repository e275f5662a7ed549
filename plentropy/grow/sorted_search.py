"""The search for small nodes, and for C4.5: sort each lane's entries and try every cut."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plentropy.grow.buds import Bud, Split
from plentropy.grow.categories import search_categories
from plentropy.grow.cuts import Found, as_best, best_cuts, missing_cuts
from plentropy.grow.encode import ranked
from plentropy.grow.entries import count_classes, descend, measures_of, select
from plentropy.grow.level import Lanes, Level
from plentropy.grow.policies import choose, policy_for
from plentropy.grow.problem import Problem
from plentropy.grow.stores.memory import MemoryStore
from plentropy.grow.sweep import FEW_CLASSES, RANKS, sweep
from plentropy.grow.tally import dense, indices, sparse, stacked, where
from plentropy.parallel import in_threads

BLOCK_VALUES = 1 << 18
"""Work is cut into blocks of about this many values, which stay in a core's cache."""
THREADED_VALUES = 100_000
BLOCK_CELLS = 1 << 22


@dataclass
class Ranks:
    """Features as small integers in their own order, where 0 is missing."""

    codes: dict[int, pl.Series]
    distinct: dict[int, pl.Series]
    """For an ordered feature, the value of rank 1, 2, ..."""

    @classmethod
    def of(cls, values: Mapping[int, pl.Series], problem: Problem) -> Ranks:
        ordered = [at for at in values if problem.features[at].categories is None]
        pairs = ranked([values[at] for at in ordered])
        by_feature = dict(zip(ordered, pairs, strict=True))
        codes = {
            at: by_feature[at][0] if at in by_feature else values[at].cast(pl.UInt32)
            for at in values
        }
        return cls(codes, {at: distinct for at, (_, distinct) in by_feature.items()})

    @cached_property
    def all_codes(self) -> tuple[pl.Series, dict[int, int]]:
        """Every feature's codes end to end, and where each feature starts."""
        height = len(next(iter(self.codes.values())))
        starts = {at: number * height for number, at in enumerate(self.codes)}
        together = stacked(list(self.codes.values()))
        self.codes = {at: together.slice(start, height) for at, start in starts.items()}
        return together, starts

    def place(self, split: Split, position: int) -> Split:
        """Fill in an ordered split from the position of its cut."""
        if position and split.feature in self.distinct:
            self.locate(split, *divmod(position, RANKS))
        return split

    def locate(self, split: Split, below: int, above: int) -> None:
        distinct, split.rank = self.distinct[split.feature], below
        split.lower, split.upper = distinct.item(below - 1), distinct.item(above - 1)


class SortedSearch:
    def __init__(self, store: MemoryStore, problem: Problem) -> None:
        self.store = store
        self.problem = problem
        values = store.part.columns.values
        self.ranks = Ranks.of({at: values[at] for at in problem.candidates}, problem)

    def find(self, buds: Sequence[Bud]) -> list[tuple[Bud, Split]]:
        level = Level(self.problem, buds)
        found = search(level, self.focus(buds), self.ranks)
        chosen = choose(policy_for(level), found)
        return [(buds[slot], self.ranks.place(split, position)) for slot, position, split in chosen]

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
        codes, starts = self.ranks.all_codes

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

    def run(block: tuple[pl.DataFrame, list[int]]) -> list[Found]:
        some, features = block
        codes = [ranks.codes[at][some["row"]] for at in features]
        if features[0] in ranks.distinct:
            return [_search_ordered(level, some, features, codes)]
        counts = count_categories(some, features, codes, level.width, level.centres, classes)
        return search_counted_categories(level, counts)

    classes = level.problem.class_count
    threaded = entries.height * len(ranks.codes) > THREADED_VALUES
    kinds = [list(ranks.distinct), [at for at in ranks.codes if at not in ranks.distinct]]
    blocks = list(_blocks(level, entries, kinds, threaded=threaded))
    return [each for found in in_threads(run, blocks, worthwhile=threaded) for each in found]


def _blocks(
    level: Level, entries: pl.DataFrame, kinds: list[list[int]], *, threaded: bool
) -> Iterator[tuple[pl.DataFrame, list[int]]]:
    """Cut the level into runs of whole nodes, and those into a few features of one kind."""
    slot, start = entries["slot"], 0
    classes = level.problem.class_count
    size = BLOCK_VALUES
    if classes > FEW_CLASSES:
        per_entry = classes * (1 if kinds[1] else len(level.buds) / max(1, entries.height))
        size = max(1, min(size, int(BLOCK_CELLS / per_entry)))
    while start < entries.height:
        end = entries.height
        if end - start > size:
            end = slot.search_sorted(slot[start + size // 2], "right")
        some = entries.slice(start, end - start)
        for features in filter(None, kinds):
            pieces = -(-len(features) * some.height // size)
            if threaded and not all(kinds):
                pieces += -pieces % pl.thread_pool_size()
            step = -(-len(features) // pieces)
            for first in range(0, len(features), step):
                yield some, features[first : first + step]
        start = end


def _search_ordered(
    level: Level, entries: pl.DataFrame, features: list[int], codes: list[pl.Series]
) -> Found:
    slot, classes = entries["slot"], level.problem.class_count
    first, nodes = slot[0], slot[-1] - slot[0] + 1
    groups = indices(nodes * len(features))
    number = groups // nodes
    feature = pl.Series(features, dtype=pl.UInt32)[number]
    lanes = Lanes(level, (groups - number * nodes + first) * level.width + feature)
    rank = stacked(codes)
    group = indices(len(rank)) // entries.height * nodes + stacked([slot - first] * len(features))
    measures = measures_of(entries, level.centres)
    if any(level.problem.features[at].missing_rows for at in features):
        lacking = where(rank == 0)
        if len(lacking):
            entry = lacking % entries.height
            of_lacking = {name: values[entry] for name, values in measures.items()}
            counts = count_classes([group[lacking]], entries[entry], of_lacking, classes)
            lanes.missing = dense(counts, len(groups), classes)
    cuts = sweep(lanes, group, rank, entries["target"], measures) + missing_cuts(lanes)
    return Found(as_best(lanes, best_cuts(lanes, cuts)))


CODES = 2**23
"""Room for a category's code in a key; above the limit on categories."""


def count_categories(
    entries: pl.DataFrame,
    features: list[int],
    codes: list[pl.Series],
    width: int,
    centres: pl.Series | None,
    classes: int,
) -> pl.DataFrame:
    """Count by lane, category and class."""
    base = entries["slot"].cast(pl.UInt64) * (width * CODES)
    places = [
        base + code.cast(pl.UInt64) + at * CODES for at, code in zip(features, codes, strict=True)
    ]
    return count_classes(places, entries, measures_of(entries, centres), classes)


def search_counted_categories(level: Level, counts: pl.DataFrame) -> list[Found]:
    place, tally = sparse(counts, level.problem.class_count)
    lane, code = (place // CODES).cast(pl.UInt32), (place % CODES).cast(pl.UInt32)
    return search_categories(level, lane, code, tally)
