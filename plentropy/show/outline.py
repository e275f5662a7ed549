"""Which nodes a view shows, and what it says of each. Every view draws from an outline."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from plentropy._core.arrays import Flags
from plentropy.errors import require_whole
from plentropy.nodes.rules import EVERY_ROW
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import conditions_of, parent_array
from plentropy.show.reading import Reading, ShownAnswer, reading_of
from plentropy.show.words import counted, percent
from plentropy.show.wrapping import Test

WHOLE_LEAVES = 16
"""A tree with no more leaves than this is never cut, however deep it is."""
READ = ("node_id", "tree", "depth", "condition", "rows")


class Room(NamedTuple):
    """How much of a model a view can hold and still be read."""

    depth: float = math.inf
    nodes: float = math.inf
    branches: int | None = None
    """Of one node. The ones with the most rows are kept."""
    sum_nodes: float = math.inf
    """Of a sum, whose first trees are kept."""


class Rest(NamedTuple):
    """What a node has below it that is not shown."""

    branches: int
    nodes: int
    rows: float


@dataclass(slots=True, eq=False)
class Entry:
    """A shown node. Its text is printable."""

    position: int
    """Its row of the node table."""
    node_id: int
    depth: int
    test: Test
    is_forced: bool
    """Whether its test belongs to a split that was imposed."""
    answers: list[ShownAnswer]
    observed: str
    verdict: str
    rows: float
    share: float
    """Of all training rows."""
    children: list[Entry] = field(default_factory=list)
    rest: Rest | None = None

    @property
    def is_leaf(self) -> bool:
        return not self.children and self.rest is None

    @property
    def traffic(self) -> str:
        return f"{counted(self.rows, 'row')} · {percent(self.share)}"

    @property
    def rest_in_words(self) -> str:
        """Count the branches left out beside the shown ones, or else the nodes below a cut."""
        assert self.rest is not None
        if self.children:
            return counted(self.rest.branches, "more branch", "more branches")
        return counted(self.rest.nodes, "more node")

    def subtree(self) -> Iterator[Entry]:
        """Depth first, from itself."""
        stack = [self]
        while stack:
            yield (entry := stack.pop())
            stack += reversed(entry.children)


class Outline:
    def __init__(self, table: NodeTable, room: Room) -> None:
        self.table = table
        self.reading: Reading = reading_of(table)
        shape = _Shape(table)
        entries = self._entries(shape.shown(room), shape.parents)
        for position, entry in entries.items():
            below = shape.children.get(position, [])
            entry.children = [entries[child] for child in below if child in entries]
            if hidden := [child for child in below if child not in entries]:
                nodes = sum(shape.sizes[child] for child in hidden)
                entry.rest = Rest(len(hidden), nodes, sum(shape.rows[child] for child in hidden))
        self.entries = list(entries.values())
        """In table order: tree by tree, and each by depth."""
        self.roots = [entry for entry in self.entries if not entry.depth]
        self.hidden = table.frame.height - len(entries)

    def _entries(self, positions: list[int], parents: list[int]) -> dict[int, Entry]:
        table, reading = self.table, self.reading
        all_rows, forced = table.frame["rows"][0] or 1.0, forced_splits(table)
        tested = (position for position, parent in enumerate(parents) if parent >= 0)
        conditions = dict(zip(tested, conditions_of(table), strict=True))
        entries = {}
        for at, row in zip(positions, table.frame.select(READ)[positions].iter_rows(), strict=True):
            node_id, tree, depth, words, rows = row
            if not depth:
                words = EVERY_ROW if not table.is_sum else f"tree {tree}" if tree else "base"
            entries[at] = Entry(
                at,
                node_id,
                depth,
                Test(words, conditions.get(at)),
                is_forced=bool(depth and forced[parents[at]]),
                answers=reading.answers(at),
                observed=reading.observation(at),
                verdict=reading.verdict(at),
                rows=rows,
                share=rows / all_rows,
            )
        return entries


class _Shape:
    """How the nodes hang together, by row position in the node table."""

    def __init__(self, table: NodeTable) -> None:
        self.is_sum, self.leaves = table.is_sum, table.frame["is_leaf"].sum()
        self.rows: list[float] = table.frame["rows"].to_list()
        self.parents: list[int] = parent_array(table.frame).tolist()
        self.children: dict[int, list[int]] = {}
        for child, parent in enumerate(self.parents):
            self.children.setdefault(parent, []).append(child)

    @cached_property
    def sizes(self) -> list[int]:
        """The number of nodes in each subtree."""
        sizes = [1] * len(self.rows)
        for child, parent in reversed(list(enumerate(self.parents))):
            if parent >= 0:
                sizes[parent] += sizes[child]
        return sizes

    def shown(self, room: Room) -> list[int]:
        nodes = room.sum_nodes if self.is_sum else room.nodes
        if nodes < math.inf and (self.leaves <= WHOLE_LEAVES or self.is_sum):
            room = Room(nodes=nodes - 1 if self.is_sum else math.inf)
        elif len(self.rows) <= nodes:
            room = room._replace(branches=None)
        shown: list[int] = []
        for root in self.children[-1]:
            top = self._levels(root, room)
            if shown and len(shown) + len(top) > nodes:
                break
            shown += top
        return sorted(shown)

    def _levels(self, root: int, room: Room) -> list[int]:
        """Whole levels, breadth first, for as long as they fit."""
        shown, level, depth = [root], [root], 0
        while level and depth < room.depth:
            level = [child for parent in level for child in self._kept(parent, room.branches)]
            if len(shown) + len(level) > room.nodes:
                break
            shown += level
            depth += 1
        return shown

    def _kept(self, parent: int, limit: int | None) -> list[int]:
        children = self.children.get(parent, [])
        # A line that stands for one branch would save nothing.
        if limit is None or len(children) <= limit + 1:
            return children
        return heapq.nlargest(limit, children, key=self.rows.__getitem__)


def room_for(max_depth: int | None, default: Room) -> Room:
    """A depth that was asked for is shown in full."""
    if max_depth is None:
        return default
    require_whole("max_depth", max_depth, 0)
    return Room(depth=max_depth)


def forced_nodes(table: NodeTable) -> list[int]:
    """The ids of the nodes whose splits were imposed."""
    return table.frame["node_id"].filter(forced_splits(table)).to_list()


def forced_splits(table: NodeTable) -> Flags:
    """Whether each node's split was imposed: by `first_split`, `regrow` or `over`."""
    is_grouping = pl.col("depth") < len(table.header.options.get("over") or ())
    is_forced = (pl.col("forced").fill_null(False) | is_grouping) & ~pl.col("is_leaf")
    return table.frame.select(is_forced).to_series().to_numpy()
