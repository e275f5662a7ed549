"""Which nodes a view shows, and what it says of each. Every view draws from an outline."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from plentropy._core.roles import class_names
from plentropy.errors import require_whole
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import parent_positions
from plentropy.show.words import counted, name_text, number, printable

MIXED_CLASSES = 10
READ = ("node_id", "condition", "prediction", "rows", "class_totals", "probabilities")


class Room(NamedTuple):
    """How much of a tree a view can hold and still be read."""

    depth: float = math.inf
    nodes: float = math.inf
    branches: int | None = None
    """Of one node. The ones with the most rows are kept."""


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
    condition: str
    answer: str
    rows: float
    share: float
    """Of the root's rows."""
    depth: int = 0
    value: float = 0.0
    """The predicted class's probability, or the predicted number."""
    label: int | None = None
    mix: dict[int, float] = field(default_factory=dict)
    """Shares of the training rows, by class: the node's heaviest classes and the tree's."""
    children: list[Entry] = field(default_factory=list)
    rest: Rest | None = None

    @property
    def is_leaf(self) -> bool:
        return not self.children and self.rest is None


class Shape:
    """How the nodes hang together, by row position in the node table."""

    def __init__(self, table: NodeTable) -> None:
        frame = table.frame
        self.rows: list[float] = frame["rows"].to_list()
        self.children: dict[int, list[int]] = {}
        self.depths: list[int] = frame["depth"].to_list()
        self._parents = list(enumerate(parent_positions(frame).to_list()))[1:]
        for child, parent in self._parents:
            self.children.setdefault(parent, []).append(child)

    @cached_property
    def sizes(self) -> list[int]:
        """The number of nodes in each subtree."""
        sizes = [1] * len(self.rows)
        for child, parent in reversed(self._parents):
            sizes[parent] += sizes[child]
        return sizes

    def shown(self, room: Room) -> list[int]:
        """Whole levels, breadth first, for as long as they fit."""
        shown, level = [0], [0]
        while level and self.depths[level[0]] < room.depth:
            level = [child for parent in level for child in self._kept(parent, room.branches)]
            if len(shown) + len(level) > room.nodes:
                break
            shown += level
        return shown

    def _kept(self, parent: int, limit: int | None) -> list[int]:
        children = self.children.get(parent, [])
        # A line that stands for one branch would save nothing.
        if limit is None or len(children) <= limit + 1:
            return children
        return sorted(heapq.nlargest(limit, children, key=self.rows.__getitem__))


def room_for(max_depth: int | None, default: Room) -> Room:
    """A depth that was asked for is shown in full."""
    if max_depth is None:
        return default
    require_whole("max_depth", max_depth, 0)
    return Room(depth=max_depth)


def outline(table: NodeTable, room: Room) -> list[Entry]:
    """The shown nodes, breadth first."""
    shape = Shape(table)
    fits = table.frame.height <= room.nodes
    entries = _entries(table, shape.shown(room._replace(branches=None) if fits else room))
    for position, entry in entries.items():
        below = shape.children.get(position, [])
        entry.depth = shape.depths[position]
        entry.children = [entries[child] for child in below if child in entries]
        if hidden := [child for child in below if child not in entries]:
            nodes = sum(shape.sizes[child] for child in hidden)
            entry.rest = Rest(len(hidden), nodes, sum(shape.rows[child] for child in hidden))
    return list(entries.values())


def shown_classes(table: NodeTable) -> list[str]:
    classes = table.header.classes
    return [] if classes is None else [name_text(name) for name in class_names(classes)]


def coloured_classes(table: NodeTable) -> list[int]:
    totals = table.frame["class_totals"][0]
    return [] if totals is None else _heaviest(totals.to_list())


def hidden_nodes(entries: list[Entry]) -> int:
    return sum(entry.rest.nodes for entry in entries if entry.rest)


def rest_in_words(entry: Entry) -> str:
    """Count the branches left out beside the shown ones, or else the nodes below a cut."""
    assert entry.rest is not None
    if entry.children:
        return counted(entry.rest.branches, "more branch", "more branches")
    return counted(entry.rest.nodes, "more node")


def _entries(table: NodeTable, positions: list[int]) -> dict[int, Entry]:
    classes, names = table.header.classes, shown_classes(table)
    labels = {} if classes is None else {label: index for index, label in enumerate(classes)}
    all_rows = table.frame["rows"][0] or 1.0
    coloured = coloured_classes(table)
    digits = _digits(table.frame["prediction"]) if classes is None else 0
    entries = {}
    shown = table.frame.select(READ)[positions].iter_rows()
    for position, row in zip(positions, shown, strict=True):
        node_id, condition, prediction, rows, totals, probabilities = row
        test = printable(condition or "") if position else "all rows"
        entries[position] = entry = Entry(position, node_id, test, "", rows, rows / all_rows)
        if classes is None:
            entry.answer, entry.value = number(prediction, digits), prediction
        else:
            entry.label = label = labels[prediction]
            entry.answer, entry.value = names[label], probabilities[label]
            entry.mix = _mix(totals, sorted({*coloured, *_heaviest(totals)}))
    return entries


def _heaviest(totals: Sequence[float]) -> list[int]:
    """In class order."""
    return sorted(heapq.nlargest(MIXED_CLASSES, range(len(totals)), key=totals.__getitem__))


def _mix(totals: list[float], labels: list[int]) -> dict[int, float]:
    weight = sum(totals)
    return {label: totals[label] / weight for label in labels if totals[label] > 0}


def _digits(values: pl.Series) -> int:
    """Enough to tell apart numbers that are close for their size, as latitudes are."""
    low, high = min(values), max(values)
    closeness = max(abs(low), abs(high)) / (high - low) if high > low else 1.0
    return min(15, 3 + round(math.log10(max(closeness, 10))))
