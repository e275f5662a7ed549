"""A tree while it grows, as arrays with an item per node. Children come after their parents."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, Record, distinct
from plentropy.grow.dataset.entries import address_of
from plentropy.grow.quantiles import Points
from plentropy.grow.splits import Splits
from plentropy.grow.targets import NodeStats
from plentropy.nodes.links import Links, breadth_first

PATIENCE = 3
"""How many of the splits above it a node remembers."""

Held = TypeVar("Held", bound=Record)


@dataclass
class Places(Record):
    parent: Ints
    branch: Ints
    """Of a two-way split 0 or 1. Of any other 0 for missing values, and then a side or a code."""
    depth: Ints
    subtree: Ints
    """The root of its group of `over=`, or else of the tree."""
    number: Ints
    """Its position in the tree that this one was pruned from."""
    divided: Flags
    fixed: Flags
    """Whether its split is one that pruning must keep."""
    paid: Flags
    saving: Floats
    """Of its split, in bits."""
    recent: Floats
    """The gains of the nearest splits above it; −inf for one that did not pay."""

    @classmethod
    def of(cls, parent: Ints, branch: Ints, depth: Ints, subtree: Ints) -> Places:
        length = len(parent)
        divided, fixed, paid = np.zeros((3, length), bool)
        recent = np.full((PATIENCE, length), np.inf)
        return cls(
            parent,
            branch,
            depth,
            subtree,
            parent * 0,
            divided,
            fixed,
            paid,
            np.zeros(length),
            recent,
        )


class _Growing(Generic[Held]):
    """A record whose room doubles, so that adding to it takes constant time for each item."""

    def __init__(self, first: Held) -> None:
        self.room, self.size = first, len(first)

    def extended(self, more: Held) -> Held:
        end = self.size + len(more)
        if end > len(self.room):
            self.room = self.room[np.minimum(np.arange(max(2 * end, 128)), self.size - 1)]
        self.room[self.size : end], self.size = more, end
        return self.room[:end]


class GrowingTree:
    def __init__(self, places: Places, stats: NodeStats, splits: Splits | None = None) -> None:
        self.places, self.stats, self.splits = places, stats, splits or Splits.of(len(stats))
        self.points: list[Points] = []
        self.notes: list[str] = []
        self._rooms = _Growing(self.places), _Growing(self.stats), _Growing(self.splits)

    @classmethod
    def of_roots(cls, stats: NodeStats) -> GrowingTree:
        """Their addresses are their positions."""
        roots = np.arange(len(stats))
        return cls(Places.of(np.full(len(roots), -1), roots, roots * 0, roots.copy()), stats)

    def __len__(self) -> int:
        return len(self.places)

    def addresses(self, nodes: Ints) -> Ints:
        return address_of(self.places.parent[nodes], self.places.branch[nodes])

    def extend(self, places: Places, stats: NodeStats, splits: Splits) -> Ints:
        added = np.arange(len(self), len(self) + len(places))
        self.places = self._rooms[0].extended(places)
        self.stats = self._rooms[1].extended(stats)
        self.splits = self._rooms[2].extended(splits)
        return added

    def add_children(self, parent: Ints, branch: Ints, stats: NodeStats) -> Ints:
        self.places.divided[parent] = True
        places = Places.of(
            parent, branch, self.places.depth[parent] + 1, self.places.subtree[parent]
        )
        return self.extend(places, stats, Splits.of(len(parent)))

    def detached(self, nodes: Ints) -> GrowingTree:
        """A forest to grow elsewhere. Its roots are some leaves, then their subtrees' roots."""
        subtrees, own = np.unique(self.places.subtree[nodes], return_inverse=True)
        every = np.append(nodes, subtrees)
        places = self.places[every]
        places.parent, places.branch = np.full(len(every), -1), np.arange(len(every))
        places.subtree[: len(nodes)] = own + len(nodes)
        return GrowingTree(places, self.stats[every])

    def graft(self, nodes: Ints, forest: GrowingTree) -> None:
        """Take back what grew from `detached(nodes)`."""
        roots, rest = slice(len(nodes)), slice(np.count_nonzero(forest.places.parent < 0), None)
        added = len(self) + np.arange(len(forest) - rest.start)
        position = np.concatenate([nodes, distinct(self.places.subtree[nodes]), added])
        self.splits[nodes] = forest.splits[roots]
        for name in "divided", "paid", "saving":
            getattr(self.places, name)[nodes] = getattr(forest.places, name)[roots]
        places = forest.places[rest]
        places.parent, places.subtree = position[places.parent], position[places.subtree]
        self.extend(places, forest.stats[rest], forest.splits[rest])
        self.points += [replace(each, node=position[each.node]) for each in forest.points]

    def keeping(self, splits: Array | bool = True, root: int = 0) -> tuple[GrowingTree, Links]:
        """The nodes that the root reaches through `splits`, breadth first."""
        divided = self.places.divided & (splits | self.places.fixed)
        order, links = breadth_first(
            self.places.parent, divided, np.array([root]), self.places.branch
        )
        position = np.full(len(self), -1)
        position[order] = np.arange(len(order))
        places = self.places[order]
        places.parent, places.depth, places.divided = links.parent, links.depth, links.is_split
        places.subtree, places.number = position[places.subtree], order
        kept = GrowingTree(places, self.stats[order], self.splits[order])
        kept.notes = self.notes
        if self.points:
            # The points of a pruned node go to its nearest ancestor that is kept.
            heir = np.where(position < 0, self.places.parent, np.arange(len(self)))
            while (position[heir] < 0).any():
                heir = heir[heir]
            kept.points = [replace(each, node=position[heir[each.node]]) for each in self.points]
        return kept, links

    def __getstate__(self) -> tuple[Places, NodeStats, Splits, list[Points]]:
        return self.places, self.stats, self.splits, self.points

    def __setstate__(self, state: tuple[Places, NodeStats, Splits, list[Points]]) -> None:
        """Copies, as arrays that came over a network may be read-only."""
        everything = np.arange(len(state[0]))
        GrowingTree.__init__(self, state[0][everything], state[1][everything], state[2][everything])
        self.points = state[3]
