"""The subtree of least risk among those with at most a given number of leaves.

This is a knapsack over a tree, and the plain dynamic programme takes nodes × leaves. But the best
subtree differs little from the cost-complexity tree of about that size. At that tree's price per
leaf, every other choice at a node has a *regret*, and the regrets of the best subtree add up to
very little. So the programme keeps only the states within a budget of regret, and raises the
budget until its answer lies within it, which proves that answer the best.
"""

from __future__ import annotations

import math

import numpy as np

from plentropy._core.arrays import Flags, Floats, Ints
from plentropy.measures.formulas import TIE
from plentropy.nodes.links import Links, breadth_first
from plentropy.nodes.pruning import complexities

States = tuple[int, Floats]
"""A number of added leaves, and the least regret with that many, with one more, and so on."""
_NO_CHOICE = np.zeros(1)


def within_leaves(links: Links, risk: Floats, most: int, fixed: Flags, depth: int = 0) -> Flags:
    """Which splits to keep, so that each subtree rooted at `depth` has at most `most` leaves."""
    splits = links.is_split
    leaves = links.over_subtrees((~splits).astype(int))
    for root in ((links.depth == depth) & (leaves > most)).nonzero()[0]:
        order, own = breadth_first(links.parent, links.is_split, np.array([root]))
        splits[order] = _Knapsack(own, risk[order], most - 1, fixed[order]).solve()
    return splits


class _Knapsack:
    def __init__(self, links: Links, risk: Floats, spare: int, fixed: Flags) -> None:
        """The nodes lie breadth first, and the splits may add `spare` leaves to the root."""
        self.links, self.fixed, self.slack = links, fixed, risk[0] * TIE
        added = np.maximum(0, links.branches - 1)
        self.spare = max(spare, int(added[fixed].sum()))
        prices = complexities(links, risk, fixed) * risk[0]
        order = np.argsort(-prices, kind="stable")
        past = order[added[order].cumsum() > self.spare]
        self.price = float(prices[past[0]]) if len(past) else 0.0
        self.profit = links.profits(links.saved(risk) - self.price * added, fixed)
        self.first_child = links.parent.searchsorted(np.arange(len(links) + 1)).tolist()
        self.taken: dict[int, list[tuple[int, Ints]]] = {}

    def solve(self) -> Flags:
        budget = max(self.slack, self.price * 1e-6)
        while True:
            first, regrets = self._states(budget)
            regrets = regrets + self.price * (self.spare - first - np.arange(len(regrets)))
            least = regrets.min(initial=math.inf)
            if least <= budget:
                return self._splits(first + int((regrets <= least + self.slack).argmax()))
            budget = min(least * (1 + TIE), budget * 100 or least)

    def _states(self, budget: float) -> States:
        links, fixed, profit = self.links, self.fixed.tolist(), self.profit.tolist()
        is_open = links.is_split & ((self.profit >= -budget) | self.fixed)
        for level in links.levels[1:]:
            is_open[level] &= is_open[links.parent[level]]
        states: dict[int, States] = {}
        for node in is_open.nonzero()[0][::-1].tolist():
            children = range(self.first_child[node], self.first_child[node + 1])
            lost = 0.0 if fixed[node] else -profit[node]
            own = len(children) - 1, _NO_CHOICE + lost if lost > 0 else _NO_CHOICE
            self.taken[node] = []
            for child in children:
                own, taken = self._shared(own, states.pop(child, (0, _NO_CHOICE)), budget)
                self.taken[node].append(taken)
            if profit[node] <= budget and not fixed[node]:
                gap = np.full(max(1, own[0]) if len(own[1]) else 1, math.inf)
                gap[0] = max(0.0, profit[node])
                own = 0, np.concatenate([gap, own[1][not own[0] :]])
            states[node] = own
        return states.get(0, (0, _NO_CHOICE))

    def _shared(
        self, earlier: States, later: States, budget: float
    ) -> tuple[States, tuple[int, Ints]]:
        """Add a child's states. Also return, for each new state, the leaves that the child adds."""
        first, (mine, theirs) = earlier[0] + later[0], (earlier[1], later[1])
        length = max(0, min(len(mine) + len(theirs) - 1, self.spare + 1 - first))
        if not (len(mine) and len(theirs) and length):
            return (first, _NO_CHOICE[:0]), (first, np.zeros(0, np.intp))
        if theirs is _NO_CHOICE:
            return (first, mine if len(mine) == length else mine[:length]), (
                first,
                np.full(length, later[0]),
            )
        least, taken = np.full(length, math.inf), np.zeros(length, np.intp)
        # The loop runs over the shorter side. Of equal states, the later child takes the fewest.
        flipped = len(mine) < len(theirs)
        short, long = (mine, theirs) if flipped else (theirs, mine)
        steps = (short[:length] <= budget).nonzero()[0].tolist()
        for step in reversed(steps) if flipped else steps:
            sums = long[: length - step] + short[step]
            better = (sums < least[step : step + len(sums)] - self.slack * 1e-3).nonzero()[0]
            least[better + step], taken[better + step] = sums[better], better if flipped else step
        within = (least <= budget).nonzero()[0]
        kept = slice(within[0], within[-1] + 1) if len(within) else slice(0, 0)
        return (first + int(kept.start), least[kept]), (first, taken + later[0])

    def _splits(self, added: int) -> Flags:
        splits, waiting = np.zeros(len(self.links), bool), [(0, added)]
        for node, added in waiting:
            if node in self.taken and (added or self.fixed[node]):
                splits[node] = True
                for child, (first, taken) in reversed(
                    list(enumerate(self.taken[node], self.first_child[node]))
                ):
                    waiting.append((child, int(taken[added - first])))
                    added -= waiting[-1][1]
        return splits
