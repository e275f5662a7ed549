"""A tree's shape as arrays, so that a pass up or down it costs a few calls for each level."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Flags, Floats, Ints, bounds_of, ranges, run_bounds
from plentropy.nodes.shape import parent_array


class Links:
    """Nodes are named by position. They lie level by level, and a root's parent is −1."""

    def __init__(self, parent: Ints, depth: Ints) -> None:
        self.parent, self.depth = parent, depth
        self.levels = [slice(*pair) for pair in pairwise(run_bounds(depth).tolist())]

    @classmethod
    def of(cls, nodes: pl.DataFrame) -> Links:
        return cls(parent_array(nodes), nodes["depth"].to_numpy())

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def branches(self) -> Ints:
        """How many children each node has."""
        return np.bincount(self.parent + 1, minlength=len(self) + 1)[1:]

    @property
    def is_split(self) -> Flags:
        return self.branches > 0

    def of_children(self, values: Array) -> Floats:
        """For each node, the sum over its children."""
        return np.bincount(self.parent + 1, values, len(self) + 1)[1:].astype(float)

    def saved(self, risk: Floats) -> Floats:
        """By how much each split lowers the risk; 0 on a leaf."""
        return (risk - self.of_children(risk)) * self.is_split

    def over_subtrees(self, values: Array) -> Array:
        """For each node, the sum over itself and its descendants, along the last axis."""
        sums = values.copy()
        for level in self.levels[:0:-1]:
            np.add.at(sums.T, self.parent[level], sums.T[level])
        return sums

    def inherited(self, values: Array, depth: int) -> Array:
        """For each node below `depth`, the value of its ancestor there."""
        values = values.copy()
        for level in self.levels[depth + 1 :]:
            values[level] = values[self.parent[level]]
        return values

    def profits(self, earned: Floats, fixed: Flags | None = None) -> Floats:
        """What each split earns together with the splits under it that are worth keeping.

        `earned` is by each split alone. `fixed` ones are kept whatever they earn.
        """
        profit = np.where(self.is_split, earned, 0.0)
        for level in self.levels[:0:-1]:
            kept = profit[level] > 0 if fixed is None else (profit[level] > 0) | fixed[level]
            np.add.at(profit, self.parent[level][kept], profit[level][kept])
        return profit


def breadth_first(
    parent: Ints, splits: Flags, roots: Ints, branch: Array | None = None
) -> tuple[Ints, Links]:
    """The nodes that `roots` reach through `splits`, breadth first, and their links.

    The given nodes may lie in any order. Siblings keep theirs, or take that of `branch`.
    """
    by_parent = (
        np.argsort(parent, kind="stable") if branch is None else np.lexsort((branch, parent))
    )
    counts = np.bincount(parent + 1, minlength=len(parent) + 1)
    first, branches = bounds_of(counts)[1:], counts[1:] * splits
    levels = [roots]
    while len(below := by_parent[ranges(first[levels[-1]], branches[levels[-1]])]):
        levels.append(below)
    order = np.concatenate(levels)
    parents = np.concatenate(
        [np.full(len(roots), -1), np.arange(len(order)).repeat(branches[order])]
    )
    return order, Links(parents, np.arange(len(levels)).repeat([len(level) for level in levels]))
