"""Which nodes a view shows, and what it says of each. Every view draws from an outline."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from plentropy.errors import OptionError
from plentropy.nodes.schema import NodeTable
from plentropy.show.words import counted, label_text, number, printable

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
    mix: list[tuple[int, float]] = field(default_factory=list)
    """The heaviest classes among the training rows, with their shares, in class order."""
    children: list[Entry] = field(default_factory=list)
    rest: Rest | None = None

    @property
    def is_leaf(self) -> bool:
        return not self.children and self.rest is None


class Shape:
    """The nodes that a row can reach, as row positions in the node table."""

    def __init__(self, table: NodeTable) -> None:
        frame = table.frame
        self.rows: list[float] = frame["rows"].to_list()
        self.children: dict[int, list[int]] = {}
        self.depths = {0: 0}
        positions = {node_id: position for position, node_id in enumerate(frame["node_id"])}
        stops = frame["is_leaf"].to_list()
        for position, parent_id in enumerate(frame["parent_id"].to_list()[1:], start=1):
            parent = positions[parent_id]
            if parent in self.depths and not stops[parent]:
                self.children.setdefault(parent, []).append(position)
                self.depths[position] = self.depths[parent] + 1

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The number of nodes in each subtree."""
        sizes: dict[int, int] = {}
        for position in reversed(self.depths):
            sizes[position] = 1 + sum(sizes[child] for child in self.children.get(position, ()))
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
    if isinstance(max_depth, bool) or not hasattr(max_depth, "__index__") or max_depth < 0:
        raise OptionError(f"max_depth must be a whole number, 0 or more, not {max_depth!r}.")
    return Room(depth=max_depth)


def outline(table: NodeTable, room: Room) -> list[Entry]:
    """The shown nodes, breadth first."""
    shape = Shape(table)
    fits = len(shape.depths) <= room.nodes
    entries = _entries(table, shape.shown(room._replace(branches=None) if fits else room))
    for position, entry in entries.items():
        below = shape.children.get(position, [])
        entry.depth = shape.depths[position]
        entry.children = [entries[child] for child in below if child in entries]
        if hidden := [child for child in below if child not in entries]:
            nodes = sum(shape.sizes[child] for child in hidden)
            entry.rest = Rest(len(hidden), nodes, sum(shape.rows[child] for child in hidden))
    return list(entries.values())


def class_names(table: NodeTable) -> list[str]:
    classes = table.header.classes
    return [] if classes is None else [label_text(label) for label in classes]


def hidden_nodes(entries: list[Entry]) -> int:
    return sum(entry.rest.nodes for entry in entries if entry.rest)


def rest_in_words(entry: Entry) -> str:
    """Count the branches left out beside the shown ones, or else the nodes below a cut."""
    assert entry.rest is not None
    if entry.children:
        return counted(entry.rest.branches, "more branch", "more branches")
    return counted(entry.rest.nodes, "more node")


def _entries(table: NodeTable, positions: list[int]) -> dict[int, Entry]:
    classes, names = table.header.classes, class_names(table)
    labels = {} if classes is None else {label: index for index, label in enumerate(classes)}
    all_rows = table.frame["rows"][0] or 1.0
    entries = {}
    shown = table.frame.select(READ)[positions].iter_rows()
    for position, row in zip(positions, shown, strict=True):
        node_id, condition, prediction, rows, totals, probabilities = row
        test = printable(condition or "") if position else "all rows"
        entries[position] = entry = Entry(position, node_id, test, "", rows, rows / all_rows)
        if classes is None:
            entry.answer, entry.value = number(prediction), prediction
        else:
            entry.label = label = labels[prediction]
            entry.answer, entry.value, entry.mix = names[label], probabilities[label], _mix(totals)
    return entries


def _mix(totals: list[float]) -> list[tuple[int, float]]:
    heaviest = heapq.nlargest(MIXED_CLASSES, range(len(totals)), key=totals.__getitem__)
    weight = sum(totals)
    return [(label, totals[label] / weight) for label in sorted(heaviest) if totals[label] > 0]
