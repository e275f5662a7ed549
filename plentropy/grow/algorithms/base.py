"""CART as in the textbook, and what the other algorithms change of it.

Each feature offers its best split of a node, and the algorithm scores the offers. It reads what it
needs from `Facts`, whose values are NumPy arrays in the searches and Polars expressions in
`split_query`. So a score is written once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from plentropy._core.arrays import Flags, Ints
from plentropy.grow.dataset.options import Options
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.targets import Target
from plentropy.measures.formulas import C45_EPSILON, ENTROPY, TINY, Values, either
from plentropy.nodes.links import Links

if TYPE_CHECKING:
    from plentropy.grow.rows import Rows

Facts: TypeAlias = Callable[[str], Values]
"""By name, for each lane.

Of its node: rows, weight, cost, centre, worth, classes (that occur in it) and tolerance.
Of its feature: ordered, distinct and many_valued. Of its offer: gain, missing, options and
branch_terms. Of the training set: features, all_classes and only_many_valued.
"""


class Algorithm:
    """Two-way splits. Missing values go to the better side, and the largest gain wins."""

    multiway = False
    """Whether each category gets a branch, and missing values are spread over the branches."""
    compares_gains = True
    """Whether the score rises with the gain alone, so that a good cut rules out lesser ones."""
    scans = False
    """Whether a tie goes to the first in line unless it is beaten, as in C4.5."""
    grows_best_first = True
    rounds_thresholds = False
    default_leaf = 1

    def __init__(self, options: Options, target: Target) -> None:
        self.options, self.target = options, target
        self.least_rows = options.min_samples_leaf or self.default_leaf

    @property
    def grows_apart(self) -> bool:
        """Whether a subtree can be grown without knowing the rest of the tree."""
        return True

    def least_side(self, fact: Facts) -> Values:
        """The fewest rows on either side of a cut."""
        return self.least_rows - C45_EPSILON

    def allows_branches(self, branches: Values, large: Values) -> Values:
        """Of a branch per category, `large` have `least_rows`."""
        return (branches >= 2) & ((large == branches) | (self.least_rows == 1))

    def tolerance(self, fact: Facts) -> Values:
        """How near two of a node's gains must be to tie."""
        return self.target.tolerance(fact("cost"), fact("weight"), fact("centre"))

    def score_tolerance(self, fact: Facts) -> Values:
        return fact("tolerance")

    def price(self, fact: Facts) -> Values:
        return 0.0

    def score(self, fact: Facts, gain: Values) -> Values:
        return gain

    def gain_for(self, fact: Facts, score: Values) -> Values:
        """Invert `score`."""
        return score

    def judge(
        self, fact: Facts, node_mean: Callable[[Values, Values], Values]
    ) -> tuple[Values, Values]:
        """Each offer's final gain and its score. `node_mean(x, test)` is over its node's offers."""
        return fact("gain"), self.score(fact, fact("gain"))

    def may_split(self, tree: GrowingTree, nodes: Ints) -> Flags:
        least = max(2 * self.least_rows, self.options.min_samples_split or 0) - C45_EPSILON
        stats = tree.stats[nodes]
        return (stats.rows >= least) & self.target.may_gain(stats)

    def is_due(self, tree: GrowingTree, nodes: Ints) -> Flags:
        """Which of the leaves that may split are worth a search, as the tree now stands."""
        return np.ones(len(nodes), bool)

    def record(self, tree: GrowingTree, children: Ints) -> None:
        """Note what the newest splits achieved."""

    def prune(self, tree: GrowingTree, links: Links, rows: Rows) -> tuple[GrowingTree, Links]:
        return tree, links


def gain_ratio(fact: Facts, gain: Values) -> Values:
    """The gain over the entropy of the branches' own weights."""
    information = ENTROPY.cost(fact("weight"), fact("branch_terms"))
    return either(information < C45_EPSILON, 0.0, gain / (information + TINY))
