"""Searching and dividing the leaves of a sum, with the builder's own searches on its residuals."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from plentropy._core.arrays import Flags, Floats, Ints, batches, bounds_of
from plentropy.grow.algorithms.cart import PayingCart, savings
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.splits import Splits
from plentropy.grow.targets import NodeStats, Sample
from plentropy.grow.targets.base import times
from plentropy.grow.targets.squared_error import Numbers
from plentropy.measures.formulas import TIE, TINY
from plentropy.sums.joint import Joint
from plentropy.sums.losses import PoissonLoss, SquaredLoss
from plentropy.sums.newton import RIDGE, Newton
from plentropy.sums.screen import BLOCK_VALUES, Screen

LEAST_VARIANCE = 1e-9


@dataclass(eq=False)
class Node:
    rows: Ints
    size: float
    """How many rows those stand for."""
    score: int
    """Which of a row's scores its tree adds to."""
    features: tuple[int, ...]
    """Those that may split it."""
    tree: int = -1
    number: int = -1
    """Its tree and itself in the `Joint`; −1 for the root of a tree that is not yet planted."""
    depth: int = 0
    children: list[Node] = field(default_factory=list)
    split: Splits | None = None
    """Its own, or while it is a leaf the best that its last search found."""
    saving: float = 0.0
    promises: Floats = field(default_factory=lambda: np.zeros(0))
    """The screen's last estimate for each candidate; empty before the first."""


class Searcher:
    def __init__(self, dataset: Dataset, joint: Joint) -> None:
        options = dataset.problem.plan.options
        self.joint, self.outcome = joint, dataset.part.outcome
        self.is_squared = type(joint.loss) is SquaredLoss
        target = Numbers(options) if self.is_squared else Newton(options)
        target.has_quantiles = False
        problem = replace(dataset.problem, target=target, algorithm=PayingCart(options, target))
        self.dataset = replace(dataset.fork(), problem=problem)
        self.dispersion = 1.0
        """By how much counts vary more than Poisson's would."""
        self._pairs = np.empty(len(joint.y), complex)
        self._aimed_at: tuple[int, Floats] | None = None

    @cached_property
    def screen(self) -> Screen:
        counted = self.dataset.fork()
        counted.part.outcome = self.outcome
        return Screen(counted, 0.0 if self.is_squared else RIDGE)

    def size_of(self, rows: Ints) -> float:
        return len(rows) if self.outcome.rows is None else self.outcome.rows.take(rows).sum()

    def _aim_at(self, score: int) -> None:
        """Make the rows' outcome their residuals in one score."""
        joint, rows = self.joint, self.outcome
        if self._aimed_at and self._aimed_at[0] == score and self._aimed_at[1] is joint.mean:
            return
        self._aimed_at = score, joint.mean
        mean, weight = joint.mean[score].take(joint.cell, mode="clip"), joint.row_weight
        residual = joint.loss.outcome(joint.y, score) - mean
        if self.is_squared:
            self.dataset.part.outcome = rows._replace(y=residual)
            self._pairs.real = times(weight, residual)
            self._pairs.imag = 1.0 if weight is None else weight
            return
        variance = np.maximum(joint.loss.variance(mean), LEAST_VARIANCE)
        if type(joint.loss) is PoissonLoss:
            self.dispersion = self._dispersion(residual**2 / variance)
            weight = times(weight, 1 / self.dispersion)
        sample = Sample(times(weight, residual), rows.rows, times(weight, variance))
        self.dataset.part.outcome = sample
        self._pairs.real, self._pairs.imag = sample.y, sample.weight

    def _dispersion(self, squares: Floats) -> float:
        """Pearson's, from each row's squared residual over its variance."""
        rows, count = self.outcome, self.dataset.problem.rows
        squares = times(self.joint.row_weight, squares)
        if rows.weight is not None:
            squares = squares * rows.weight / times(rows.rows, 1.0)
        mass = count if rows.weight is None else rows.weight.sum()
        freedom = max(1, count - len(self.joint.scores))
        mean = self.joint.sums.sum() / count
        return float(max(squares.sum() / mass * count / freedom, mean * LEAST_VARIANCE))

    def screened(
        self, nodes: Sequence[Node], wanted: Flags
    ) -> Iterator[tuple[list[Node], Floats, Floats, Floats]]:
        """Some of the leaves at a time, with each lane's estimated gain, saving and price."""
        for score in dict.fromkeys(node.score for node in nodes):
            self._aim_at(score)
            alike = [node for node in nodes if node.score == score]
            work = np.array([len(node.rows) + self.screen.cells / 4 for node in alike])
            for some in batches(work, BLOCK_VALUES):
                yield alike[some], *self._estimates(alike[some], wanted)

    def _estimates(self, nodes: list[Node], wanted: Flags) -> tuple[Floats, Floats, Floats]:
        problem, bounds = self.dataset.problem, bounds_of([len(node.rows) for node in nodes])
        is_root = len(nodes) == 1 and not nodes[0].depth
        rows = None if is_root else np.concatenate([node.rows for node in nodes])
        pairs = self._pairs if rows is None else self._pairs.take(rows, mode="clip")
        size = np.array([node.size for node in nodes], float)
        # Curvature stands in for rows, so a side is given the benefit of the doubt.
        least = (problem.algorithm.least_rows - 1) / size / 4 + TIE
        gain, filled = self.screen.estimates(rows, bounds, pairs, least, wanted)
        cost = size
        if self.is_squared:
            sums = np.add.reduceat(pairs, bounds[:-1])
            squares = np.add.reduceat(pairs.real**2 / pairs.imag, bounds[:-1])
            cost = squares - sums.real**2 / sums.imag
            gain = gain * (cost > squares * TIE)[:, None]
        facts = {
            "rows": size[:, None],
            "missing": 0.0,
            "distinct": problem.distinct[problem.candidates],
            "options": filled,
            "ordered": problem.ordered[problem.candidates],
            "features": np.array([[len(node.features)] for node in nodes]),
            "classes": 1,
        }
        saving = problem.target.saving(gain, cost[:, None], size[:, None])
        gain = np.where(gain > cost[:, None] * 1e-15, gain * self.dispersion, -np.inf)
        return gain, saving, problem.algorithm.price(facts.__getitem__)

    def _seated(self, nodes: Sequence[Node], features: Sequence[int]) -> EncodedRows:
        """Some leaves as the builder's roots."""
        rows = nodes[0].rows if len(nodes) == 1 else np.concatenate([node.rows for node in nodes])
        bounds = bounds_of([len(node.rows) for node in nodes])
        self.dataset.part.entries = Entries(np.arange(len(nodes)), bounds, rows)
        problem = replace(self.dataset.problem, candidates=list(features))
        return EncodedRows(replace(self.dataset, problem=problem))

    def search(self, nodes: Sequence[Node], features: Sequence[int]) -> None:
        """Give each leaf its exact best split on one of `features`, or None."""
        for node in nodes:
            node.split = None
        for score, allowed in dict.fromkeys((node.score, node.features) for node in nodes):
            alike = [node for node in nodes if (node.score, node.features) == (score, allowed)]
            if not (searched := [at for at in features if at in allowed]):
                continue
            self._aim_at(score)
            rows, roots = self._seated(alike, searched), np.arange(len(alike))
            forest = GrowingTree.of_roots(rows.describe(roots))
            if not len(roots := roots[rows.problem.algorithm.may_split(forest, roots)]):
                continue
            offers = rows.search(forest, roots)
            stats = forest.stats[roots[offers.slot]]
            saving = rows.problem.target.saving(offers.gain, stats.cost, stats.worth)
            offers.gain *= self.dispersion
            offers.price += math.log2(len(allowed) / len(searched))
            for at, root in enumerate(roots[offers.slot].tolist()):
                split = Splits.of(1)
                split[:] = offers[at : at + 1]
                alike[root].split, alike[root].saving = split, float(saving[at])

    def divide(self, node: Node) -> tuple[tuple[Ints, Ints], float]:
        """The rows of a leaf's children, and the bits that one unit of the split's gain saves."""
        assert node.split is not None
        root, rows = np.zeros(1, np.intp), self._seated([node], node.split.feature.tolist())
        # Only squared error needs the statistics, to see how far outliers can be trusted.
        forest = GrowingTree.of_roots(
            rows.describe(root) if self.is_squared else NodeStats(*[np.zeros(1)] * 8)
        )
        forest.splits[root] = node.split
        addresses, saving = rows.route(forest, root, root[:0], multiway=False), node.saving
        if self.is_squared:
            stats = NodeStats.joined([forest.stats, rows.describe(addresses)])
            _, saved = savings(
                rows.problem.target, stats, root.repeat(2), np.array([1, 2]), stats.rows
            )
            saving = float(saved[0])
        entries = self.dataset.part.entries
        left, right = (entries.select(addresses[at : at + 1]).rows for at in range(2))
        return (left, right), saving / (float(node.split.gain[0]) + TINY)
