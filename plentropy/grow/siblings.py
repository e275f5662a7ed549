"""Counting only the smaller child: the larger one is its parent less that sibling."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from plentropy._core.series import stacked
from plentropy.grow.buds import Bud
from plentropy.grow.tally import Tally

KEPT_DIGITS = 1e-3
"""A float difference is trusted while the node keeps this share of the last counted cost."""


class LevelCounts:
    def __init__(self, width: int, *, subtracts: bool) -> None:
        self.width, self.subtracts = width, subtracts
        self.tallies: dict[Bud, Tally] = {}
        self.counted_costs: dict[Bud, float] = {}
        self.derived: dict[Bud, tuple[Bud, Tally, Bud]] = {}
        """For each larger child: its parent, the parent's counts, and its sibling."""

    def next_level(self) -> None:
        self.derived, costs = {}, {}
        for parent, tally in self.tallies.items():
            if len(parent.children) == 2:
                smaller, larger = sorted(parent.children, key=lambda child: child.rows)
                counted = self.counted_costs.get(parent, parent.cost)
                if tally.squares is None or larger.cost >= counted * KEPT_DIGITS:
                    self.derived[larger], costs[larger] = (parent, tally, smaller), counted
        self.tallies, self.counted_costs = {}, costs

    def of(self, buds: Sequence[Bud], count: Callable[[Sequence[Bud]], Tally]) -> Tally:
        """The dense count tables of `buds`, one after the other."""
        if not self.subtracts:
            return count(buds)
        needed = {self.derived[bud][2] if bud in self.derived else bud for bud in buds}
        if uncounted := sorted(needed - self.tallies.keys(), key=lambda bud: bud.slot):
            tally = count(uncounted)
            for number, bud in enumerate(uncounted):
                self.tallies[bud] = tally.slice(number * self.width, self.width)
        self.tallies |= {bud: self._difference(bud) for bud in buds if bud in self.derived}
        own = [self.tallies[bud] for bud in buds]
        weight = stacked([each.weight for each in own])
        amounts = [stacked(each) for each in zip(*(t.amounts for t in own), strict=True)]
        squares = [each.squares for each in own if each.squares is not None]
        return Tally(amounts, weight, weight, stacked(squares) if squares else None)

    def _difference(self, bud: Bud) -> Tally:
        parent, counts, sibling = self.derived[bud]
        whole = _shifted(counts, parent.centre - bud.centre)
        part = _shifted(self.tallies[sibling], sibling.centre - bud.centre)
        own = whole - part
        if whole.squares is not None and part.squares is not None:
            # Squares only bound a bin's gain, so rounding may raise them but never lower them.
            own.squares = whole.squares * (1 + 1e-12) - part.squares
        return own


def _shifted(tally: Tally, shift: float) -> Tally:
    """Regression sums, as if every residual were larger by `shift`."""
    if tally.squares is None:
        return tally
    amount = tally.amounts[0] + tally.weight * shift
    squares = tally.squares + (tally.amounts[0] + amount) * shift
    return Tally([amount], tally.weight, tally.rows, squares)
