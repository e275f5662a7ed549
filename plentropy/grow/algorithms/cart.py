"""The default tree: a split must pay for itself, and it must matter.

*Paying* is minimum description length. A split saves the bits by which it shortens the description
of its rows' outcomes, and its price is the bits that describe the split. That keeps noise out, but
with enough rows the faintest pattern pays. So a split must also *matter*: it must gain the floor,
a fixed share of what the tree explains. docs/trees.md states the whole rule.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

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
DISCOUNT = 0.25
"""Off the price, for a feature that has paid somewhere: it is known to matter."""
BITS_PER_EXTRA_CLASS = 2.0
ROWS_PER_CATEGORY = 3
"""With fewer, a subset of categories could memorise single rows."""
FEW_ROWS, TOKEN_PRICE = 50, 2.0
"""Hardly any split of so few rows can pay its price, so it pays this one."""
NOISE = 1e-6
"""Whole numbers of bits are common, and float noise must not decide them."""


class Whole(NamedTuple):
    """The tree of which only a part is grown."""

    rows: float
    cost: float
    explained: float


def savings(
    target: Target, stats: NodeStats, parent: Ints, children: Ints, table_rows: Floats
) -> tuple[Ints, Floats]:
    """The splits that made `children`, among which siblings lie together, and their savings.

    `table_rows` gives, for each child, the rows of its whole tree.
    """
    bounds = run_bounds(parent)
    nodes, family, own = parent[bounds[:-1]], run_numbers(bounds), stats[children]
    share = np.where(own.weight > 0, (own.weight / stats.weight[parent]).round(9), 2.0)
    lightest = own[np.lexsort((share, family))[bounds[:-1]]]
    saved = target.saved(
        stats[nodes], lightest, lambda figure: np.add.reduceat(figure(own), bounds[:-1])
    )
    if target.labelled:
        # The more rows there are, the longer the runs of one class that chance puts side by side.
        longest_run = np.floor(np.log10(table_rows[bounds[:-1]]) + NOISE)
        saved *= np.minimum.reduceat(own.rows, bounds[:-1]) >= longest_run - NOISE
    return nodes, saved


def discounted(price: Floats) -> Floats:
    return price - np.minimum(price * DISCOUNT, MARGIN)


class PatientCart(Algorithm):
    """Textbook splits, but a branch ends after `PATIENCE` in a row that could not pay."""

    whole: Whole | None = None

    def price(self, fact: Facts) -> Values:
        cuts = clipped(fact("rows") - fact("missing"), None, fact("distinct")) - 1
        cuts = either(fact("missing") > 0, cuts * 2 + 1, cuts)
        categories = fact("options")
        subsets = either(fact("rows") < categories * ROWS_PER_CATEGORY, math.inf, categories - 1)
        choice = either(
            fact("ordered"), log2(clipped(cuts, 1.0)), either(categories > 2, subsets, 0.0)
        )
        return (
            log2(fact("features")) + clipped(fact("classes") - 2, 0) * BITS_PER_EXTRA_CLASS + choice
        )

    def table_rows(self, tree: GrowingTree, nodes: Ints | slice) -> Floats:
        return np.maximum(
            tree.stats.rows[tree.places.subtree[nodes]], self.whole.rows if self.whole else 0.0
        )

    def full_price(self, tree: GrowingTree, nodes: Ints | slice) -> Floats:
        price = np.where(tree.places.fixed[nodes], 0.0, tree.splits.price[nodes])
        return np.where(
            self.table_rows(tree, nodes) < FEW_ROWS, np.minimum(price, TOKEN_PRICE), price
        )

    def record(self, tree: GrowingTree, children: Ints) -> None:
        places, parent = tree.places, tree.places.parent[children]
        nodes, saved = savings(
            self.target, tree.stats, parent, children, self.table_rows(tree, parent)
        )
        places.saving[nodes] = saved
        places.paid[nodes] = saved - discounted(self.full_price(tree, nodes)) > NOISE
        gain = np.where(places.paid[parent], tree.splits.gain[parent], -np.inf)
        places.recent[0, children] = np.where(places.fixed[parent], np.inf, gain)
        places.recent[1:, children] = places.recent[:-1, parent]

    def may_split(self, tree: GrowingTree, nodes: Ints) -> Flags:
        has_paid_lately: Flags = tree.places.recent[:, nodes].max(axis=0) > -np.inf
        return super().may_split(tree, nodes) & has_paid_lately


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
        subtree = tree.places.subtree
        cost = tree.stats.cost[subtree]
        explained = np.bincount(subtree, tree.splits.gain * tree.places.paid)[subtree]
        if self.whole:
            cost = np.maximum(cost, self.whole.cost)
            explained = np.maximum(explained, self.whole.explained)
        floor: Floats = self.importance * np.minimum(explained, cost - explained) * (1 + TIE)
        return floor

    def is_due(self, tree: GrowingTree, nodes: Ints) -> Flags:
        """A subtree cannot gain more than its root costs."""
        if not self.importance:
            return super().is_due(tree, nodes)
        reach = np.minimum(tree.places.recent[:, nodes].max(axis=0), tree.stats.cost[nodes])
        is_due: Flags = reach > self.floor(tree)[nodes]
        return is_due

    def prune(self, tree: GrowingTree, links: Links, rows: Rows) -> tuple[GrowingTree, Links]:
        places, everywhere = tree.places, slice(None)
        price = self.full_price(tree, everywhere)
        has_margin = (self.table_rows(tree, everywhere) >= FEW_ROWS) & (self.whole is None)
        margin = MARGIN * has_margin
        is_sound = (links.profits(places.saving - price) - margin > NOISE) | places.fixed
        use = places.subtree * len(rows.problem.missing) + tree.splits.feature
        is_proven = np.isin(use, use[links.is_split & (places.saving - price > NOISE)])
        price = np.where(is_proven, discounted(price), price)
        pays = matters = is_sound[places.subtree] & (links.profits(places.saving - price) > NOISE)
        if self.importance:
            excess = np.where(pays, tree.splits.gain - self.floor(tree), -np.inf)
            matters = links.profits(excess) > 0
        kept, kept_links = tree.keeping(pays & matters)
        if (pays & ~matters & ~places.fixed)[kept.places.number].any():
            kept.notes.append(
                "The floor ended this tree: further splits beat chance, but each adds under "
                f"{self.importance * 100:g}% to it. For more, lower min_importance (0 lifts the "
                "floor) or set max_leaves."
            )
        return kept, kept_links
