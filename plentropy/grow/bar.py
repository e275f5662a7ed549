"""The gain that a cut must reach to win or tie its node. It rises as better cuts are seen."""

from __future__ import annotations

import math

import polars as pl

from plentropy._core.series import filled, indices, larger, taken, where
from plentropy.grow.cuts import group_best
from plentropy.grow.level import Lanes
from plentropy.grow.policies import ByGain

SLACK = 3
"""Tolerances by which the bar is lowered, as a cut may tie in its lane, and that in its node."""


class Bar:
    def __init__(self, policy: ByGain, lanes: Lanes) -> None:
        """`lanes` are of ordered features, with those of one node side by side."""
        self.policy, self.lanes = policy, lanes
        count = len(lanes.lane)
        self.gain = filled(-math.inf, count, pl.Float64)
        self.slack = (lanes.level.tolerance * SLACK)[lanes.slot]
        self.contest = lanes.slot.rle_id() if policy.compares_gains else indices(count)
        zeros = filled(0.0, count, pl.Float64)
        missing = zeros if lanes.missing is None else lanes.missing.rows
        self.price = policy.price(lanes.lane, missing, zeros)

    def passed(self, cuts: pl.DataFrame, owner: pl.Series) -> pl.DataFrame:
        """Raise the bar by `cuts`, and return those that reach it. `owner` places them in lanes."""
        kept = where(cuts["gain"] >= self.gain[owner])
        if len(kept):
            gain, lane = cuts["gain"][kept], owner[kept]
            best = where(gain == group_best(self.contest[lane], gain))
            self._rise(lane[best], gain[best])
            kept = kept.filter(gain >= self.gain[lane])
        return taken(cuts, kept, group=owner[kept])

    def meet(self, rivals: pl.DataFrame) -> None:
        """Raise the bar by the best splits of other lanes, in the form of `Found.best`."""
        if self.policy.compares_gains:
            scored = self.policy.scored(rivals)
            order = scored["score"].arg_sort()
            self._reach(scored["slot"][order], scored["score"][order])

    def _rise(self, owner: pl.Series, gain: pl.Series) -> None:
        if self.policy.compares_gains:
            slot = self.lanes.slot[owner]
            score = self.policy.worth(slot, gain) - self.price[owner]
            self._reach(slot, self.policy.barred(slot, gain, score))
        else:
            own = filled(-math.inf, len(self.gain), pl.Float64).scatter(owner, gain)
            self.gain = larger(self.gain, own - self.slack)

    def _reach(self, slot: pl.Series, score: pl.Series) -> None:
        # Where a node has several scores, any is a sound bar, and the highest saves the most.
        policy, lanes = self.policy, self.lanes
        floor = filled(-math.inf, len(lanes.level.buds), pl.Float64).scatter(slot, score)
        worth = (floor - policy.tolerance * SLACK)[lanes.slot] + self.price
        self.gain = larger(self.gain, policy.gain_for(lanes.slot, worth) - self.slack)
