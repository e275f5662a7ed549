"""What the growth loop asks of the rows, whether they are encoded arrays or a lazy query."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, run_bounds, run_lengths
from plentropy.grow.dataset.entries import BRANCHES
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.splits import Offers
from plentropy.grow.targets import NodeStats
from plentropy.grow.targets.base import Measure
from plentropy.measures.formulas import C45_EPSILON

if TYPE_CHECKING:
    from plentropy.grow.dataset.dataset import Dataset


class Rows(ABC):
    """Nodes are named by their addresses here, and by their positions in a tree."""

    problem: Problem

    @abstractmethod
    def total(self, addresses: Ints, measure: Measure, centres: Floats | None) -> Array:
        """Sum a measure over each node's rows: [measure, class, node]."""

    @abstractmethod
    def search(self, tree: GrowingTree, nodes: Ints, only: int | None = None) -> Offers:
        """The winning split of each node that has one. `only` is the one feature that may win."""

    @abstractmethod
    def route(self, tree: GrowingTree, nodes: Ints, kept: Ints, *, multiway: bool) -> Ints:
        """Send the rows of `nodes` down, and return the children's addresses in order.

        The rows of all other nodes but the `kept` ones may be forgotten.
        """

    @abstractmethod
    def spread(self, lacking: Ints, children: Ints, shares: Floats) -> None:
        """Divide the rows of the branches that lack a value among their siblings."""

    @abstractmethod
    def cells(self, addresses: Ints, stats: NodeStats) -> Iterable[tuple[Ints, Array]]:
        """The summed `quantiles.cells` of some leaves, for each part of the rows."""

    @abstractmethod
    def ranked(self) -> Dataset:
        """All the rows at the root of a ranked dataset."""

    def lower_thresholds(self, tree: GrowingTree, nodes: Ints) -> None:  # noqa: B027
        """Move each cut down to a value of the training set, as C4.5 does, unless it is one."""

    def sets_aside(self, tree: GrowingTree, nodes: Ints, levels_left: Array) -> Flags:
        """Which nodes are better grown apart, by `finish`."""
        return np.zeros(len(nodes), bool)

    def describe(self, addresses: Ints) -> NodeStats:
        return self.problem.target.describe(partial(self.total, addresses))

    def divide(self, tree: GrowingTree, nodes: Ints, kept: Ints) -> Ints:
        """Give the nodes their children, by the splits that the tree holds for them."""
        plan, feature = self.problem.plan, int(tree.splits.feature[nodes[0]])
        is_group = len(plan.features) <= feature < len(plan.columns)
        multiway = self.problem.algorithm.multiway or feature >= len(plan.features)
        addresses = self.route(tree, nodes, kept, multiway=multiway)
        stats = self.describe(addresses)
        if multiway:
            lacks = addresses % BRANCHES == 0
            tree.splits.missing[addresses[lacks] // BRANCHES - 1] = stats.rows[lacks]
            if lacks.any() and not is_group:
                addresses = self._place_missing(tree, addresses, stats, lacks)
                stats = self.describe(addresses)
        return tree.add_children(addresses // BRANCHES - 1, addresses % BRANCHES, stats)

    def _place_missing(
        self, tree: GrowingTree, addresses: Ints, stats: NodeStats, lacks: Flags
    ) -> Ints:
        children, known = addresses[~lacks], stats[~lacks]
        bounds = run_bounds(children // BRANCHES)
        if self.problem.algorithm.multiway:
            shares = known.weight / np.add.reduceat(known.weight, bounds[:-1]).repeat(
                run_lengths(bounds)
            )
        else:
            # A forced two-way split: missing values join the side whose cost they raise least.
            missing = stats[
                np.minimum(
                    addresses.searchsorted(children - children % BRANCHES), len(addresses) - 1
                )
            ]
            rise = self.problem.target.rise(known, missing)
            chosen = np.lexsort((rise, children // BRANCHES))[bounds[:-1]]
            shares = np.isin(np.arange(len(children)), chosen).astype(float)
            tree.splits.missing_left[children[chosen] // BRANCHES - 1] = (
                children[chosen] % BRANCHES == 1
            )
        self.spread(addresses[lacks], children[shares > C45_EPSILON], shares[shares > C45_EPSILON])
        return children
