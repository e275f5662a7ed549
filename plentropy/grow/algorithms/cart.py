"""The default tree: a split must pay for itself, and it must matter.

*Paying* is minimum description length. A split saves the bits by which it shortens the description
of its rows' outcomes, and its price is the bits that describe the split. That keeps noise out, but
with enough rows the faintest pattern pays. So a split must also *matter*: it must gain the floor,
a fixed share of what the tree explains. docs/trees.md states the whole rule.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from plentropy._core.arrays import Flags, Floats, Ints, run_bounds, run_numbers
from plentropy.grow.algorithms.base import Algorithm, Facts
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.targets import NodeStats, Target
from plentropy.measures.formulas import TIE, Values, clipped, either, log2
from plentropy.nodes.links import Links

if TYPE_CHECKING:
    from plentropy.grow.rows import Rows

MIN_IMPORTANCE = 0.002
MARGIN = 3.0
"""What the whole tree must earn, in bits, so that noise gives one leaf."""
BITS_PER_EXTRA_CLASS = 2.0
ROWS_PER_CATEGORY = 3
"""With fewer, a subset of categories could memorise single rows."""
FEW_ROWS, TOKEN_PRICE = 50, 2.0
"""Hardly any split of so few rows can pay its price, so it pays this one."""
NOISE = 1e-6
"""Whole numbers of bits are common, and float noise must not decide them."""
import os

X = dict(kv.split("=") for kv in os.environ.get("X", "").split(",") if kv)


def savings(target: Target, stats: NodeStats, parent: Ints, children: Ints) -> tuple[Ints, Floats]:
    """The splits that made `children`, among which siblings lie together, and their savings."""
    bounds = run_bounds(parent)
    nodes, family, own = parent[bounds[:-1]], run_numbers(bounds), stats[children]
    share = np.where(own.weight > 0, (own.weight / stats.weight[parent]).round(9), 2.0)
    lightest = own[np.lexsort((share, family))[bounds[:-1]]]
    saved = target.saved(stats[nodes], lightest, lambda figure: np.add.reduceat(figure(own), bounds[:-1]))
    if X.get("loo") == "all" or (X.get("loo") and target.labelled):
        saved = saved * np.maximum(0, 1 - 1 / np.maximum(1, lightest.rows))
    return nodes, saved


class PatientCart(Algorithm):
    """Textbook splits, but a branch ends after `PATIENCE` in a row that did not pay."""

    def price(self, fact: Facts) -> Values:
        cuts = clipped(fact("rows") - fact("missing"), None, fact("distinct")) - 1
        cuts = either(fact("missing") > 0, cuts * 2 + 1, cuts)
        categories = fact("options")
        subsets = either(fact("rows") < categories * ROWS_PER_CATEGORY, math.inf, categories - 1)
        choice = either(fact("ordered"), log2(clipped(cuts, 1.0)), either(categories > 2, subsets, 0.0))
        return log2(fact("features")) + clipped(fact("classes") - 2, 0) * BITS_PER_EXTRA_CLASS + choice

    def due(self, tree: GrowingTree, nodes: Ints | slice) -> Floats:
        """What some splits must save."""
        price = tree.splits.price[nodes] * float(X.get("scale", 1))
        return np.where(tree.stats.rows[tree.places.subtree[nodes]] < FEW_ROWS, np.minimum(price, TOKEN_PRICE), price)

    def record(self, tree: GrowingTree, children: Ints) -> None:
        places, parent = tree.places, tree.places.parent[children]
        nodes, saved = savings(self.target, tree.stats, parent, children)
        places.paid[nodes], places.saving[nodes] = saved - self.due(tree, nodes) > NOISE, saved
        counts = places.paid[parent] | places.fixed[parent]
        places.recent[0, children] = np.where(counts, np.where(places.fixed[parent], np.inf, tree.splits.gain[parent]), -np.inf)
        places.recent[1:, children] = places.recent[:-1, parent]

    def may_split(self, tree: GrowingTree, nodes: Ints) -> Flags:
        return super().may_split(tree, nodes) & (tree.places.recent[:, nodes].max(axis=0) > -np.inf)


class PayingCart(PatientCart):
    """Features compete on saving less price."""

    rounds_thresholds = True

    @property
    def importance(self) -> float:
        if self.options.min_importance is not None:
            return self.options.min_importance
        return MIN_IMPORTANCE if self.options.max_leaves is None else 0.0

    @property
    def grows_apart(self) -> bool:
        return not self.importance

    def score_tolerance(self, fact: Facts) -> Values:
        return self.target.saving(fact("cost"), fact("cost"), fact("worth")) * TIE

    def score(self, fact: Facts, gain: Values) -> Values:
        return self.target.saving(gain, fact("cost"), fact("worth")) - fact("price")

    def gain_for(self, fact: Facts, score: Values) -> Values:
        return self.target.gain_for(score + fact("price"), fact("cost"), fact("worth"))

    def floor(self, tree: GrowingTree) -> Floats:
        """For each node, the gain that matters in its subtree as that now stands."""
        places = tree.places
        explained = np.bincount(places.subtree, tree.splits.gain * places.paid)[places.subtree]
        return self.importance * np.minimum(explained, tree.stats.cost[places.subtree] - explained)  # type: ignore[no-any-return]

    def is_due(self, tree: GrowingTree, nodes: Ints) -> Flags:
        """A subtree cannot gain more than its root costs."""
        if not self.importance:
            return super().is_due(tree, nodes)
        reach = np.minimum(tree.places.recent[:, nodes].max(axis=0), tree.stats.cost[nodes])
        return reach > self.floor(tree)[nodes] * (1 + TIE)

    def prune(self, tree: GrowingTree, links: Links, rows: Rows) -> tuple[GrowingTree, Links]:
        places, floor = tree.places, self.floor(tree)
        due = self.due(tree, slice(None))
        profit = links.profits(np.where(places.fixed, 0.0, places.saving - due))
        margin = np.where((tree.stats.rows < FEW_ROWS) | places.fixed, 0.0, MARGIN)
        pays = (profit > NOISE) & ((links.profits(places.saving - due / float(X.get("scale", 1))) - margin > NOISE) | places.fixed)[places.subtree]
        matters = links.profits(np.where(pays, tree.splits.gain - floor * (1 + TIE), -np.inf)) > 0
        kept, kept_links = tree.keeping(pays & matters)
        if (pays & ~matters)[kept.places.number].any():
            kept.notes.append(
                f"Further splits do better than chance, but each adds under {self.importance:.2%} of "
                "what matters. For more, lower min_importance (0 lifts this floor) or set max_leaves."
            )
        return kept, kept_links
