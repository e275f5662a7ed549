"""The contest among the features of each node, for nodes that are searched together."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, run_bounds, run_lengths, stable_order
from plentropy.grow.algorithms import Facts
from plentropy.grow.algorithms.c45 import is_many_valued
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.splits import Offers
from plentropy.grow.targets import NodeStats, Totals
from plentropy.measures.formulas import TIE

SLACK = 3
"""Tolerances by which a bar is lowered, as a cut may tie in its lane, and that lane in its node."""
HEAVIEST_CLASSES = 5


class Contest:
    def __init__(
        self,
        problem: Problem,
        stats: NodeStats,
        *,
        only: int | None = None,
        hears_all: bool = False,
    ) -> None:
        """`only` one feature may win. With `hears_all`, lanes that cannot win make offers too."""
        self.problem, self.stats, self.only = problem, stats, only
        self.algorithm, self.target = algorithm, target = problem.algorithm, problem.target
        self.rules_out = algorithm.compares_gains and not hears_all
        options = problem.plan.options
        counts = problem.whole_rows and target.labelled and not (target.weighted or options.count)
        rows = stats.rows.astype(np.intp) if counts else stats.rows
        amounts = stats.amounts.astype(np.intp) if counts else stats.amounts
        self.totals = Totals(rows, stats.weight if target.weighted else rows, amounts)
        self.least_gain = options.min_gain / problem.target_scale / problem.target_scale
        self.top = np.full(len(stats), -np.inf)
        """The best score seen so far in each node."""

        many = is_many_valued(problem.ordered, problem.distinct, problem.rows)
        self._of_features = {
            "ordered": problem.ordered,
            "distinct": problem.distinct,
            "many_valued": many,
        }
        self._of_all = {
            "features": len(problem.candidates),
            "all_classes": target.layers,
            "only_many_valued": many[problem.candidates].all(),
        }
        self._of_nodes = {**vars(stats), "classes": (stats.amounts != 0).sum(axis=0)}
        self._of_nodes["tolerance"] = self.tolerance = algorithm.tolerance(
            self._of_nodes.__getitem__
        )

    def facts(self, feature: Ints, slot: Ints, **known: Any) -> Facts:
        known = self._of_all | known

        def fact(name: str) -> Any:
            if name not in known:
                is_nodes = name in self._of_nodes
                known[name] = (
                    self._of_nodes[name][slot] if is_nodes else self._of_features[name][feature]
                )
            return known[name]

        known["feature"], known["slot"] = feature, slot
        known["price"] = self.algorithm.price(fact)
        return fact

    @cached_property
    def heaviest_classes(self) -> Ints:
        """Each node's heaviest class, its next heaviest, and so on."""
        shares = (self.stats.amounts / self.stats.weight).round(9)
        return np.argsort(-shares, axis=0, kind="stable")[:HEAVIEST_CLASSES]

    def _allowed(self, fact: Facts, gain: Floats) -> Flags:
        allowed: Flags = gain > -np.inf
        if self.least_gain:
            allowed &= gain >= fact("weight") * self.least_gain - fact("cost") * TIE
        return allowed if self.only is None else allowed & (fact("feature") == self.only)

    def bar(self, fact: Facts, best: Floats) -> Floats:
        """Take note of some lanes' best gains. Return what each must gain to matter."""
        slack = fact("tolerance") * SLACK
        if not self.rules_out:
            return best - slack  # type: ignore[no-any-return]
        score = np.where(self._allowed(fact, best), self.algorithm.score(fact, best), -np.inf)
        np.maximum.at(self.top, np.broadcast_to(fact("slot"), score.shape).ravel(), score.ravel())
        rival = self.top[fact("slot")] - self.algorithm.score_tolerance(fact) * SLACK
        bar: Floats = np.fmax(best, self.algorithm.gain_for(fact, rival)) - slack
        return bar

    def least_useful(self, fact: Facts, reached: Floats) -> Floats:
        """The gain that a cut needs, in nodes where one of a column of features has `reached`."""
        rival = np.maximum(self.top[fact("slot")], self.algorithm.score(fact, reached).min(axis=0))
        needed = self.algorithm.gain_for(fact, rival - self.algorithm.score_tolerance(fact) * SLACK)
        return np.asarray(np.fmin.reduce(needed, axis=0) - fact("tolerance")[0] * SLACK)

    def judged(self, offers: Offers) -> tuple[Offers, Floats, Ints]:
        """The offers by node and feature, with their final gains; their scores; and the winners."""
        offers = offers[stable_order(offers.slot, offers.feature)]
        bounds = run_bounds(offers.slot)
        starts, lengths = bounds[:-1], run_lengths(bounds)

        def node_mean(values: Floats, counts: Flags) -> Array:
            mean = np.add.reduceat(values * counts, starts) / np.add.reduceat(
                counts, starts, dtype=float
            )
            return mean.repeat(lengths)

        fact = self.facts(
            offers.feature,
            offers.slot,
            **{
                name: getattr(offers, name)
                for name in ("gain", "missing", "options", "branch_terms")
            },
        )
        offers.gain, score = self.algorithm.judge(fact, node_mean)
        offers.price += fact("price")
        score = np.where(self._allowed(fact, offers.gain), score, -np.inf)
        tolerance = np.broadcast_to(self.algorithm.score_tolerance(fact), len(score))[starts]
        best = np.maximum.reduceat(score, starts)
        return (
            offers,
            score,
            first_best(score, bounds, best, tolerance, best > -np.inf, scans=self.algorithm.scans)[
                1
            ],
        )


def first_best(
    values: Floats, bounds: Ints, best: Floats, tolerance: Floats, wanted: Flags, *, scans: bool
) -> tuple[Ints, Ints]:
    """For the `wanted` runs along the last axis: their flat numbers, and where their winners lie.

    The winner is the first value tied with the `best`. C4.5 `scans` instead: it starts from 0, and
    switches only to a value that is larger by more than the tolerance.
    """
    wanted = wanted & (best > tolerance) if scans else wanted
    floor = np.where(wanted, best - tolerance, np.inf)
    near = (values >= floor.repeat(run_lengths(bounds), axis=-1)).ravel().nonzero()[0]
    runs, flat = wanted.ravel().nonzero()[0], values.ravel()
    row, column = np.divmod(runs, len(bounds) - 1)
    starts = row * bounds[-1] + bounds[column]
    winners = near[near.searchsorted(starts)]
    if scans:
        steps = np.broadcast_to(tolerance, best.shape).ravel()[runs]
        # The two rules differ only where a later value is higher, but within the tolerance.
        for at in np.flatnonzero(best.ravel()[runs] - flat[winners] > steps * 1e-6).tolist():
            own = flat[starts[at] : starts[at] + bounds[column[at] + 1] - bounds[column[at]]]
            records = np.maximum.accumulate(np.append(0.0, own))
            # The scan is sure to switch to a value that beats all before it by the tolerance.
            place = int(np.append(0, 1 + np.flatnonzero(np.diff(records) > steps[at]))[-1])
            while (
                following := int(records.searchsorted(records[place] + steps[at], "right"))
            ) < len(records):
                place = following
            winners[at] = starts[at] + place - 1
    return runs, winners
