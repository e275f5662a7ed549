"""C4.5 as Weka's J48 runs it: gain ratio among the features of at least average gain."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from plentropy._core.arrays import Flags, Floats, Ints
from plentropy.grow.algorithms.base import Facts, gain_ratio
from plentropy.grow.algorithms.id3 import RatioId3
from plentropy.grow.growing_tree import GrowingTree
from plentropy.measures.formulas import C45_EPSILON, Values, clipped, either, log2
from plentropy.nodes.links import Links

if TYPE_CHECKING:
    from plentropy.grow.rows import Rows

MANY_VALUED_SHARE = 0.3
SLACK = 1e-3


def is_many_valued(ordered: Values, distinct: Values, rows: Values) -> Values:
    return ~ordered & (distinct >= MANY_VALUED_SHARE * rows - C45_EPSILON)


class C45(RatioId3):
    scans = True
    grows_best_first = False
    default_leaf = 2

    @property
    def grows_apart(self) -> bool:
        return False

    def least_side(self, fact: Facts) -> Values:
        wanted = (fact("rows") - fact("missing")) * 0.1 / fact("all_classes")
        return (
            either(
                wanted < self.least_rows + C45_EPSILON, self.least_rows, clipped(wanted, None, 25.0)
            )
            - C45_EPSILON
        )

    def allows_branches(self, branches: Values, large: Values) -> Values:
        return large >= 2

    def tolerance(self, fact: Facts) -> Values:
        return fact("weight") * C45_EPSILON

    def score_tolerance(self, fact: Facts) -> Values:
        return C45_EPSILON

    def judge(
        self, fact: Facts, node_mean: Callable[[Values, Values], Values]
    ) -> tuple[Values, Values]:
        """A threshold is charged for the cuts that it was chosen among."""
        gain = fact("gain") - either(fact("ordered"), log2(fact("options")), 0.0)
        per_row = gain / fact("weight")
        valid = ~fact("ordered") | (per_row >= C45_EPSILON)
        average = node_mean(per_row, valid & (~fact("many_valued") | fact("only_many_valued")))
        return gain, either(valid & (per_row >= average - SLACK), gain_ratio(fact, gain), -math.inf)

    def may_split(self, tree: GrowingTree, nodes: Ints) -> Flags:
        errors: Floats = tree.stats.weight[nodes] - tree.stats.amounts[:, nodes].max(axis=0)
        return super().may_split(tree, nodes) & (errors >= C45_EPSILON)

    def prune(self, tree: GrowingTree, links: Links, rows: Rows) -> tuple[GrowingTree, Links]:
        """Undo the splits that do not lower the training errors, and then prune by estimates."""
        errors = tree.stats.weight - tree.stats.amounts.max(axis=0)
        tree, links = tree.keeping(links.over_subtrees(errors * ~links.is_split) < errors - SLACK)
        rows.lower_thresholds(tree, np.flatnonzero(links.is_split))
        if self.options.prune != "auto" or len(tree) == 1:
            return tree, links
        from plentropy.grow.algorithms.raising import pruned_by_estimates

        return pruned_by_estimates(tree, rows.ranked())
