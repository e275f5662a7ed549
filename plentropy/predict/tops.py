"""The first levels of a tree, where trying every test on every row beats walking.

Comparing a column with one number needs no gather, so it costs a small part of a step of the walk.
From the bottom up, each node then chooses between its children's results, a byte for each row.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from plentropy._core.arrays import Array, Floats
from plentropy.predict.routes import ABSENT, HIGH, LOW, Routes

TOP_NODES = 256
# What a step of the walk costs, and laying out one column for it, in tests of a number.
STEP_COST, COLUMN_COST, CATEGORY_COST = 14, 2, 3
CACHED_SLOTS = 2**14
"""A test of categories costs one more for each this many."""

_PLANNED: WeakKeyDictionary[Routes, list[Top]] = WeakKeyDictionary()


class TopSplit(NamedTuple):
    """Nodes are counted from the root, so that they fit in a byte."""

    node: int
    input: int
    is_coded: bool
    targets: Array
    """By outcome."""
    children: list[int]


class Top(NamedTuple):
    root: int
    splits: list[TopSplit]
    """From the bottom up."""
    levels_below: int

    def reached(self, values_of: Callable[[int], Array], low: Floats) -> Array | np.uint8:
        """Where each row stops, or leaves these levels, counted from the root."""
        results: dict[int, Array] = {}
        for node, number, is_coded, targets, children in self.splits:
            values = values_of(number)
            if is_coded:
                result = taken = targets.take(values, mode="wrap")
                for child in children:
                    if child in results:
                        result = _where(taken == child, results.pop(child), result)
            else:
                if_low, if_high, if_absent = (
                    results.get(targets[each], targets[each]) for each in (LOW, HIGH, ABSENT)
                )
                # NaN fails either comparison.
                if targets[ABSENT] == targets[HIGH]:
                    result = _where(values <= low[self.root + node], if_low, if_high)
                else:
                    result = _where(values > low[self.root + node], if_high, if_low)
                    if targets[ABSENT] != targets[LOW]:
                        result = _where(np.isnan(values), if_absent, result)
                for child in children:
                    results.pop(child, None)
            results[node] = result
        return results.get(0, np.uint8(0))


def _where(passes: Array, then: Array, otherwise: Array) -> Array:
    """`numpy.where` branches on each row. Bytes wrap around, so this sum is exact."""
    result: Array = passes.view(np.uint8) * np.subtract(then, otherwise)
    result += otherwise
    return result


def tops_of(routes: Routes) -> list[Top]:
    """The top of each tree that rows go down."""
    if routes not in _PLANNED:
        bounds = [*routes.roots.tolist(), routes.size]
        _PLANNED[routes] = [_top(routes, *each) for each in pairwise(bounds)]
    return _PLANNED[routes]


def _top(routes: Routes, root: int, end: int) -> Top:
    depths, splits = routes.depths[root:end], routes.splits[root:end]
    depth = int(depths[-1])
    # The cost of each choice of levels, from none to as many as a byte can number.
    coded = CATEGORY_COST + np.diff(routes.first_slot[root : end + 1]) // CACHED_SLOTS
    tests = np.bincount(depths, splits * np.where(routes.by_category[root:end], coded, 1))
    costs = np.cumsum(tests) - tests + STEP_COST * np.arange(depth, -1, -1)
    costs[:-1] += COLUMN_COST * len(routes.features) / len(routes.roots)
    levels = int(costs[: depths[TOP_NODES] if end - root > TOP_NODES else None].argmin())
    chosen = []
    for node in np.flatnonzero(splits & (depths < levels))[::-1].tolist():
        targets = (routes.targets_of(root + node) - root).astype(np.uint8)
        number, is_coded = int(routes.input_of[root + node]), bool(routes.by_category[root + node])
        chosen.append(TopSplit(node, number, is_coded, targets, np.unique(targets).tolist()))
    return Top(root, chosen, depth - levels)
