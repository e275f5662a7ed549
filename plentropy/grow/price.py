"""The default tree's economy: what a split saves and what it costs to describe, in bits."""

from __future__ import annotations

import math
from collections.abc import Sequence

import polars as pl

from plentropy._core.series import floats
from plentropy.grow.buds import Bud
from plentropy.grow.level import Level
from plentropy.grow.problem import Problem
from plentropy.measures.formulas import BITS_PER_NAT, TINY
from plentropy.nodes.model import breadth_first

PATIENCE = 3
"""Unpaid splits in a row after which a branch stops growing."""
ROOT_MARGIN = 3.0
DISCOUNT_SHARE, DISCOUNT_BITS = 0.25, 3.0
BITS_PER_EXTRA_CLASS = 2.0
ROWS_PER_CATEGORY = 3
"""With fewer, a subset of categories could memorise single rows."""


class Ledger:
    """Turns the gains of a level's lanes into savings, and prices them."""

    def __init__(self, level: Level) -> None:
        self.level = level
        buds = level.buds
        self.rows = floats(bud.weight * bud.evidence for bud in buds)
        # Gini gains are scaled so that a perfect split saves the node's whole entropy.
        self.bits = floats(bud.bits * bud.evidence for bud in buds)
        self.base_price = floats(base_price(bud, level.problem) for bud in buds)

    def saving(self, slot: pl.Series, gain: pl.Series) -> pl.Series:
        explained = gain / (self.level.cost[slot] + TINY)
        if self.level.problem.plan.regression:
            return _regression_saving(self.rows[slot], explained)
        return explained * self.bits[slot]

    def gain_for(self, slot: pl.Series, saving: pl.Series) -> pl.Series:
        """Invert `saving`."""
        if not self.level.problem.plan.regression:
            return saving / (self.bits[slot] + TINY) * self.level.cost[slot]
        rows = self.rows[slot]
        kept = (saving * -2.0 / BITS_PER_NAT / (rows - 1).clip(TINY)).exp()
        return (1 - kept) * (1 + 1 / rows) * self.level.cost[slot]

    def price(self, lane: pl.Series, missing: pl.Series, options: pl.Series) -> pl.Series:
        level, problem = self.level, self.level.problem
        slot, feature = level.slot_of(lane), level.feature_of(lane)
        rows = level.total.rows[slot]
        distinct, known = problem.distinct[feature], rows - missing
        cuts = distinct.zip_with(distinct < known, known) - 1
        cuts = (cuts * 2 + 1).zip_with(missing > 0, cuts)
        subsets = (options - 1) * (options > 2).cast(pl.Float64)
        too_many = (options > 2) & (rows < options * ROWS_PER_CATEGORY)
        subsets = subsets.set(too_many, math.inf)
        return self.base_price[slot] + cuts.clip(1.0).log(2).zip_with(
            problem.ordered[feature], subsets
        )


def base_price(bud: Bud, problem: Problem) -> float:
    """Naming the feature, and the shares of classes past the second."""
    classes = len(bud.totals) - bud.totals.count(0.0)
    return math.log2(len(problem.candidates) or 1) + BITS_PER_EXTRA_CLASS * max(classes - 2, 0)


def _regression_saving(rows: pl.Series, explained: pl.Series) -> pl.Series:
    floor = 1 / (rows + TINY)
    return (rows - 1).clip(0.0) / 2 * ((1 + floor) / ((1 - explained).clip(0.0) + floor)).log(2)


def record_savings(parents: Sequence[Bud], *, regression: bool) -> None:
    """Set each split's saving from its children, trusting it no more than its lightest child."""
    if not regression:
        for parent in parents:
            bits = parent.bits - sum(child.bits for child in parent.children)
            parent.saving = max(0.0, bits) * _evidence(parent)
        return
    rows = floats(parent.weight * _evidence(parent) for parent in parents)
    after = floats(sum(child.cost for child in parent.children) for parent in parents)
    explained = 1 - after / floats(parent.cost or TINY for parent in parents)
    for parent, saving in zip(parents, _regression_saving(rows, explained), strict=True):
        parent.saving = max(0.0, saving) * _tail_discount(parent) if parent.cost else 0.0


def _lightest(parent: Bud) -> Bud:
    reached = [child for child in parent.children if child.weight] or [parent]
    return min(reached, key=lambda child: round(child.weight / parent.weight, 9))


def _evidence(parent: Bud) -> float:
    return min(parent.evidence, _lightest(parent).evidence)


def _tail_discount(parent: Bud) -> float:
    """Bennett's bound over the Gaussian one: a few outliers set apart prove little."""
    child = _lightest(parent)
    shift = child.centre - parent.centre
    reach = abs(shift) * parent.tails[shift > 0] * parent.weight / parent.cost
    if reach < 1e-4:
        return 1.0
    return ((1 + reach) * math.log1p(reach) - reach) / (reach * reach / 2)


def prune_unpaid(root: Bud) -> None:
    """Keep the subtrees whose savings exceed their prices.

    The root must pay in full, so noise stays a leaf. Below it, a feature that has paid in full
    somewhere gets a discount: it is known to matter, and so takes fewer bits to name again.
    """
    profit = _profits(root, set())
    if not is_paid(profit.get(root, 0.0) - ROOT_MARGIN):
        root.children = ()
        return
    proven, paying = set(), [root]
    for bud in paying:
        paying += [child for child in bud.children if profit.get(child)]
        if bud.split and is_paid(bud.saving - bud.split.price):
            proven.add(bud.split.feature)
    for bud, earned in _profits(root, proven).items():
        if not earned:
            bud.children = ()


def _profits(root: Bud, proven: set[int]) -> dict[Bud, float]:
    """What each inner node's best subtree earns; 0 if none pays."""
    profit: dict[Bud, float] = {}
    for bud in reversed(breadth_first(root)):
        if bud.children and (split := bud.split):
            price = discounted(split.price) if split.feature in proven else split.price
            earned = bud.saving - price + sum(profit.get(child, 0.0) for child in bud.children)
            profit[bud] = earned if is_paid(earned) else 0.0
    return profit


def discounted(price: float) -> float:
    return price - min(price * DISCOUNT_SHARE, DISCOUNT_BITS)


def is_paid(profit: float) -> bool:
    # Whole numbers of bits are common, and float noise must not decide them.
    return profit > 1e-6
