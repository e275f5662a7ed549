"""What C4.5 does to a grown tree: collapsing, and error-based pruning with subtree raising."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist

import polars as pl

from plentropy._core.series import expanded, replaced
from plentropy.grow.buds import Bud, describe
from plentropy.grow.entries import spans
from plentropy.grow.loop import divide
from plentropy.grow.sorted_search import SortedSearch
from plentropy.measures.formulas import C45_EPSILON
from plentropy.nodes.conditions import as_float32
from plentropy.nodes.model import breadth_first

COLLAPSE_SLACK = 1e-3
PRUNING_SLACK = 0.1 + C45_EPSILON

Held = dict[Bud, tuple[pl.DataFrame, int, int]]
"""Where the entries of each inner node lie: a frame, a start and a length."""


def collapse(root: Bud) -> None:
    """Undo the splits that do not lower the training errors."""
    buds = breadth_first(root)
    leaf_errors: dict[Bud, float] = {}
    for bud in reversed(buds):
        below = [leaf_errors[child] for child in bud.children]
        leaf_errors[bud] = sum(below) if below else _errors(bud)
    for bud in buds:
        if leaf_errors[bud] >= _errors(bud) - COLLAPSE_SLACK:
            bud.children = ()


def _errors(bud: Bud) -> float:
    return bud.weight - max(bud.totals)


class Pessimist:
    """The upper confidence limit on a leaf's errors."""

    def __init__(self, confidence: float) -> None:
        self.confidence = as_float32(confidence)
        self.z = NormalDist().inv_cdf(1 - self.confidence)

    def __call__(self, bud: Bud) -> float:
        if bud.weight < C45_EPSILON:
            return 0.0
        errors = _errors(bud)
        return errors if self.confidence > 0.5 else self._limit(bud.weight, errors)

    def _limit(self, n: float, errors: float) -> float:
        if errors < 1:
            flawless = n * (1 - math.pow(self.confidence, 1 / n))
            return flawless + errors * (self._limit(n, 1) - flawless) if errors else flawless
        if errors + 0.5 >= n:
            return max(n, errors)
        z, rate = self.z, (errors + 0.5) / n
        margin = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        return n * (rate + z * z / (2 * n) + margin) / (1 + z * z / n)


class Pruner:
    """Works upward in waves, so that all the trial raisings of a wave share their queries."""

    def __init__(self, search: SortedSearch) -> None:
        self.search = search
        self.estimate = Pessimist(search.problem.plan.options.confidence)
        self.held: Held = {}
        self.parents: dict[Bud, Bud] = {}
        self.waiting: dict[Bud, int] = {}
        self.estimates: dict[Bud, float] = {}
        self.ready: list[Bud] = []

    def prune(self, roots: Sequence[Bud], entries: pl.DataFrame) -> None:
        """`entries` are those of the roots, numbered from 0."""
        for root, (copy, held) in zip(roots, self._send(roots, entries), strict=True):
            self._adopt(root, copy, held)
        while self.ready:
            wave, self.ready = self.ready, []
            trials = [bud for bud in wave if _heaviest(bud).children]
            raised = dict(zip(trials, self._try_raising(trials), strict=True))
            for bud in wave:
                self._decide(bud, *raised.get(bud, (None, {})))

    def _try_raising(self, buds: list[Bud]) -> list[tuple[Bud, Held]]:
        if not buds:
            return []
        places = [self.held[bud] for bud in buds]
        pieces = [frame.slice(start, length) for frame, start, length in places]
        lengths = pl.Series([length for _, _, length in places], dtype=pl.UInt32)
        slot = expanded(lengths)[0]
        entries = replaced(pl.concat(pieces, rechunk=True), slot=slot)
        return self._send([_heaviest(bud) for bud in buds], entries)

    def _send(self, subtrees: Sequence[Bud], entries: pl.DataFrame) -> list[tuple[Bud, Held]]:
        """Copy each subtree, with the totals that the entries of its slot give it."""
        store, problem = self.search.store, self.search.problem
        store.part.entries = entries
        results: list[tuple[Bud, Held]] = [(copy, {}) for copy in describe(store, problem)]
        models = {
            copy: (model, held) for (copy, held), model in zip(results, subtrees, strict=True)
        }
        level = [copy for copy, _ in results]
        while inner := [copy for copy in level if copy in models and models[copy][0].children]:
            frame = store.part.entries
            starts, ends = spans(frame, [copy.slot for copy in inner])
            frame = frame.drop("slot")
            chosen = [(copy, split) for copy in inner if (split := models[copy][0].split)]
            level = divide(store, self.search, problem, chosen, spreads=True)
            for copy, start, end in zip(inner, starts.to_list(), ends.to_list(), strict=True):
                model, held = models[copy]
                held[copy] = frame, start, end - start
                by_branch = {child.branch: child for child in model.children if child.children}
                for child in copy.children:
                    if child.branch in by_branch:
                        models[child] = by_branch[child.branch], held
        return results

    def _adopt(self, bud: Bud, copy: Bud, held: Held) -> None:
        """Give `bud` the subtree of `copy`, and queue all of that for pruning."""
        bud.split, bud.children, bud.split_missing = copy.split, copy.children, copy.split_missing
        if not bud.children:
            return
        held[bud] = held.pop(copy)
        self.held |= held
        for inner in held:
            self.waiting[inner] = 0
            for child in inner.children:
                if child.children:
                    self.parents[child] = inner
                    self.waiting[inner] += 1
                else:
                    self.estimates[child] = self.estimate(child)
            if not self.waiting[inner]:
                self.ready.append(inner)

    def _decide(self, bud: Bud, raised: Bud | None, held: Held) -> None:
        as_leaf = as_raised = self.estimate(bud)
        as_tree = sum(self.estimates.pop(child) for child in bud.children)
        if raised is not None:
            leaves = (child for inner in held for child in inner.children if not child.children)
            as_raised = sum(map(self.estimate, leaves))
        if as_leaf < min(as_tree, as_raised) + PRUNING_SLACK:
            bud.children, as_tree = (), as_leaf
        elif raised is not None and as_raised < as_tree + PRUNING_SLACK:
            self._adopt(bud, raised, held)
            return
        self.estimates[bud] = as_tree
        del self.held[bud]
        if parent := self.parents.pop(bud, None):
            self.waiting[parent] -= 1
            if not self.waiting[parent]:
                self.ready.append(parent)


def _heaviest(bud: Bud) -> Bud:
    """The last child wins ties."""
    heaviest = bud.children[0]
    for child in bud.children:
        if child.weight > heaviest.weight - C45_EPSILON:
            heaviest = child
    return heaviest
