"""Choosing the next split, with as little counting as will do.

A *lane* is one feature in one leaf, and its *promise* is its gain less its price. The screen
estimates promises, and an old estimate stands until it is among the best. Only the most promising
lanes are searched exactly, until one of them beats every estimate that is left.
"""

from __future__ import annotations

import math

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats
from plentropy.grow.algorithms.cart import FEW_ROWS, TOKEN_PRICE
from plentropy.measures.formulas import TINY
from plentropy.sums.search import Node, Searcher

FULL_PRICE_SPLITS, DISCOUNT_PER_SPLIT = 4, 0.5
MOST_DISCOUNT, MOST_DISCOUNT_SHARE = 6.0, 0.75
"""Bits off the price of a cut in a feature that has paid. The more splits a signal has needed, the
likelier it is to hold another, so the discount grows with the sum, within these two bounds."""
SCREENED_VALUES = 500_000
"""A step screens again the most promising leaves that hold this many values, and others at need."""
NEAR = 0.1
"""With an old estimate that is the best, those within this share of it are renewed."""
SEARCHED_VALUES = 60_000
SEARCHED_LANES = 8
"""So many lanes are searched at once, as far as they hold no more than those values."""


class Chooser:
    def __init__(self, searcher: Searcher, cost: float) -> None:
        self.searcher, self.problem, self.cost = searcher, searcher.dataset.problem, cost
        self.features = np.array(self.problem.candidates, np.intp)
        self.proven = np.zeros(len(self.problem.missing), bool)
        """By position, whether a feature has paid somewhere."""

    def price(self, node: Node) -> float:
        assert node.split is not None
        return float(self._full_price(node.split.price, node.split.feature)[0])

    def _full_price(self, price: Floats, feature: Array) -> Floats:
        """Beside a split's own, that of naming the class whose tree it is in."""
        joint = self.searcher.joint
        price = price + math.log2(joint.loss.width)
        cut = np.maximum(price - math.log2(len(self.features)), 0.0)
        earned = max(0, len(joint.scores) - joint.loss.width - FULL_PRICE_SPLITS)
        discount = min(earned * DISCOUNT_PER_SPLIT, MOST_DISCOUNT)
        price -= self.proven[feature] * np.minimum(cut * MOST_DISCOUNT_SHARE, discount)
        return np.minimum(price, TOKEN_PRICE) if self.problem.rows < FEW_ROWS else price

    def _promise(self, gain: Floats, saving: Floats, price: Floats) -> Floats:
        """As a share of the cost; where a split would not pay, minus the bits that it lacks."""
        profit = saving - price
        promise = np.where(profit > 0, gain * profit / (saving + TINY) / self.cost, profit)
        # Fewer digits, so that the order in which rows were added up cannot decide a tie.
        rounded: Floats = promise.astype(np.float32).astype(float)
        return np.where(gain > -self.cost, rounded, -np.inf)

    def promise_of(self, node: Node) -> float:
        if node.split is None:
            return -math.inf
        saving, price = np.array([node.saving]), np.array([self.price(node)])
        return float(self._promise(node.split.gain, saving, price)[0])

    def _screen(self, nodes: list[Node], wanted: Flags) -> None:
        """Renew the leaves' promises for the `wanted` candidates."""
        for some, gain, saving, price in self.searcher.screened(nodes, wanted):
            promises = self._promise(gain, saving, self._full_price(price, self.features))
            for node, own in zip(some, promises, strict=True):
                if len(node.features) < len(own):
                    own[~np.isin(self.features, node.features)] = -np.inf
                node.promises = own if wanted.all() else np.where(wanted, own, node.promises)

    def best(self, leaves: list[Node], *, afresh: bool = False) -> Node | None:
        """The leaf to split next, with its split. With `afresh`, no old estimate stands."""
        values = np.array([node.size for node in leaves]) * len(self.features)
        tops = np.array([node.promises.max() if len(node.promises) else np.inf for node in leaves])
        order, is_old = np.argsort(-tops, kind="stable"), np.zeros(len(leaves), bool)
        if not afresh:
            is_old[order] = (values[order].cumsum() > SCREENED_VALUES) & (tops[order] < np.inf)
        everything = np.ones(len(self.features), bool)
        self._screen([leaves[at] for at in np.flatnonzero(~is_old)], everything)
        promises, stale = np.array([node.promises for node in leaves]), is_old[:, None] & everything
        bar, best = -math.inf, None
        while (top := promises.max()) > bar:
            if stale.flat[promises.argmax()]:
                old = np.where(stale, promises, -np.inf)
                order = np.argsort(-old.max(axis=1), kind="stable")[: stale.any(axis=1).sum()]
                some = order[: max(1, values[order].cumsum().searchsorted(SCREENED_VALUES))]
                is_near = (old[some] >= max(bar, top - abs(top) * NEAR)).sum(axis=0) > 0
                wanted = self.searcher.screen.with_packmates(is_near)
                self._screen([leaves[at] for at in some], wanted)
                renewed = [leaves[at].promises for at in some]
                promises[some] = np.where(stale[some] & wanted, renewed, promises[some])
                stale[some] &= ~wanted
                continue
            current = np.where(stale, -np.inf, promises)
            places, columns = self._shortlist(current, values, bar)
            promises[np.ix_(places, columns)] = -np.inf
            nodes = [leaves[at] for at in places]
            self.searcher.search(nodes, self.features[columns].tolist())
            for node in nodes:
                if (promise := self.promise_of(node)) > bar:
                    best, bar = (node, node.split, node.saving), promise
        if best is None:
            return None
        node, node.split, node.saving = best
        return node

    def _shortlist(
        self, promises: Floats, values: Floats, bar: float
    ) -> tuple[list[int], list[int]]:
        """The leaves and the features of the most promising lanes."""
        places: set[int] = set()
        columns: set[int] = set()
        for lane in np.argsort(-promises.ravel(), kind="stable")[:SEARCHED_LANES].tolist():
            place, column = divmod(lane, promises.shape[1])
            share = len(columns | {column}) / promises.shape[1]
            is_full = values[list(places | {place})].sum() * share > SEARCHED_VALUES
            if promises[place, column] <= bar or (places and is_full):
                break
            places.add(place)
            columns.add(column)
        return sorted(places), sorted(columns)
