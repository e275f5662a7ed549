"""How each algorithm compares the features of a node, once each has offered its best split."""

from __future__ import annotations

import math
from itertools import pairwise

import polars as pl

from plentropy._core.series import filled, ordering, replaced, starts_of_runs, taken, where
from plentropy.grow.buds import Bud, Split
from plentropy.grow.cuts import Found, first_best
from plentropy.grow.level import Level
from plentropy.grow.price import PATIENCE, Ledger, base_price, discounted
from plentropy.grow.problem import Problem
from plentropy.measures.formulas import C45_EPSILON, ENTROPY, TIE, TINY

MANY_VALUED_SHARE = 0.3
AVERAGE_SLACK = 1e-3


def may_split(bud: Bud, problem: Problem) -> bool:
    least = max(2 * problem.least_rows, problem.plan.options.min_samples_split or 0)
    if bud.depth >= problem.deepest or bud.rows < least - C45_EPSILON:
        return False
    if problem.plan.regression:
        return bud.cost > 0 and bud.unpaid < PATIENCE
    if problem.is_c45:
        return bud.weight - max(bud.totals) >= C45_EPSILON
    if problem.priced:
        # No subtree can save more than the node's whole entropy.
        return bud.unpaid < PATIENCE and bud.bits * bud.evidence > discounted(
            base_price(bud, problem)
        )
    return len(bud.totals) - bud.totals.count(0.0) > 1


class ByGain:
    """ID3, and CART as in the textbook: the largest gain wins."""

    scanning = False
    compares_gains = True
    """Whether a good cut in one feature rules out the lesser cuts of the others."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.tolerance = level.tolerance
        problem = level.problem
        self.least_gain = (
            problem.plan.options.min_gain / problem.target_scale / problem.target_scale
        )

    def scored(self, best: pl.DataFrame) -> pl.DataFrame:
        """Add "slot" and "score", which is −inf for a split that may not be made."""
        slot = self.level.slot_of(best["lane"])
        best = self.compare(best, slot)
        return replaced(best, slot=slot, score=self.barred(slot, best["gain"], best["score"]))

    def barred(self, slot: pl.Series, gain: pl.Series, score: pl.Series) -> pl.Series:
        if not self.least_gain:
            return score
        least = (self.level.total.weight * self.least_gain - self.level.cost * TIE)[slot]
        return score.set(gain < least, -math.inf)

    def compare(self, best: pl.DataFrame, slot: pl.Series) -> pl.DataFrame:
        price = self.price(best["lane"], best["missing"], best["options"])
        return replaced(best, price=price, score=self.worth(slot, best["gain"]) - price)

    def price(self, lane: pl.Series, missing: pl.Series, options: pl.Series) -> pl.Series:
        return filled(0.0, len(lane), pl.Float64)

    def worth(self, slot: pl.Series, gain: pl.Series) -> pl.Series:
        """A gain in the unit of prices."""
        return gain

    def gain_for(self, slot: pl.Series, worth: pl.Series) -> pl.Series:
        return worth


class ByProfit(ByGain):
    """The default CART: the largest saving less price wins."""

    def __init__(self, level: Level) -> None:
        super().__init__(level)
        self.ledger = Ledger(level)
        regression = level.problem.plan.regression
        self.tolerance = (self.ledger.rows if regression else self.ledger.bits) * TIE

    def price(self, lane: pl.Series, missing: pl.Series, options: pl.Series) -> pl.Series:
        return self.ledger.price(lane, missing, options)

    def worth(self, slot: pl.Series, gain: pl.Series) -> pl.Series:
        return self.ledger.saving(slot, gain)

    def gain_for(self, slot: pl.Series, worth: pl.Series) -> pl.Series:
        return self.ledger.gain_for(slot, worth)


class ByRatio(ByGain):
    """Gain over split information. It ranks features only, so each needs its own best cut."""

    compares_gains = False

    def __init__(self, level: Level) -> None:
        super().__init__(level)
        self.tolerance = filled(TIE, len(level.buds), pl.Float64)

    def compare(self, best: pl.DataFrame, slot: pl.Series) -> pl.DataFrame:
        return replaced(best, score=gain_ratios(self.level, best))


class C45(ByRatio):
    """Gain ratio among the features of at least average gain, after a charge for thresholds."""

    scanning = True

    def __init__(self, level: Level) -> None:
        super().__init__(level)
        self.tolerance = filled(C45_EPSILON, len(level.buds), pl.Float64)

    def compare(self, best: pl.DataFrame, slot: pl.Series) -> pl.DataFrame:
        level, problem = self.level, self.level.problem
        feature = level.feature_of(best["lane"])
        ordered = problem.ordered[feature]
        gain = best["gain"] - best["options"].log(2) * ordered.cast(pl.Float64)
        per_row = gain / level.total.weight[slot]
        valid = ~ordered | (per_row >= C45_EPSILON)
        many = ~problem.ordered & (
            problem.distinct >= MANY_VALUED_SHARE * problem.rows - C45_EPSILON
        )
        averaged = valid if many[problem.candidates].all() else valid & ~many[feature]
        average = (
            pl.DataFrame({"slot": slot, "gain": per_row, "averaged": averaged})
            .select(pl.when("averaged").then("gain").mean().over("slot"))
            .to_series()
        )
        admitted = (valid & (per_row >= average - AVERAGE_SLACK)).fill_null(False)
        best = replaced(best, gain=gain)
        return replaced(best, score=gain_ratios(level, best).set(~admitted, -math.inf))


def gain_ratios(level: Level, best: pl.DataFrame) -> pl.Series:
    weight = level.total.weight[level.slot_of(best["lane"])]
    information = ENTROPY.cost(weight, best["branch_terms"])
    return (best["gain"] / (information + TINY)).set(information < C45_EPSILON, 0.0)


def policy_for(level: Level) -> ByGain:
    problem = level.problem
    if problem.is_c45:
        return C45(level)
    if problem.criterion_name == "gain_ratio":
        return ByRatio(level)
    return ByProfit(level) if problem.priced else ByGain(level)


def compete(policy: ByGain, found: list[Found]) -> tuple[pl.DataFrame, pl.Series]:
    """Score every lane's best split. Return them in lane order, with the places of the winners."""
    best = pl.concat([each.best for each in found], rechunk=True)
    best = policy.scored(taken(best, ordering(best["lane"])))
    allowed = where(best["score"] > -math.inf)
    slot, score = best["slot"][allowed], best["score"][allowed]
    return best, allowed[first_best(slot, score, policy.tolerance, scanning=policy.scanning)]


def splits_of(level: Level, best: pl.DataFrame, found: list[Found]) -> list[tuple[int, int, Split]]:
    """Turn rows of `best` into (slot, position of the cut, split)."""
    sides: dict[int, list[list[int]]] = {}
    for members in (each.members for each in found if each.members is not None):
        wanted = members.filter(members["lane"].is_in(best["lane"].implode()))
        for side, is_on_it in enumerate([wanted["left"], ~wanted["left"]]):
            lanes, codes = (wanted[name].filter(is_on_it) for name in ("lane", "code"))
            listed = codes.to_list()
            for start, end in pairwise(starts_of_runs(lanes)):
                sides.setdefault(lanes[start], [[], []])[side] = listed[start:end]
    prices = best.get_column("price", default=best["gain"] * 0).to_list()
    names = "lane", "gain", "position", "missing_left", "missing"
    splits = []
    for lane, gain, position, missing_left, missing, price in zip(
        *(best[name].to_list() for name in names), prices, strict=True
    ):
        slot, feature = divmod(lane, level.width)
        bud = level.buds[slot]
        split = Split(feature, gain / bud.weight, missing / bud.rows, price, missing_left)
        if lane in sides:
            # The side with the earliest category goes left, however the subset was found.
            left, right = sorted(sides[lane], key=lambda codes: next(filter(None, codes), 0))
            split.codes, split.missing_left = (left, right), left[0] == 0
        splits.append((slot, position, split))
    return splits


def choose(policy: ByGain, found: list[Found]) -> list[tuple[int, int, Split]]:
    """The winning split of each node that has one, in slot order."""
    if not found:
        return []
    best, winners = compete(policy, found)
    return splits_of(policy.level, taken(best, winners), found)
