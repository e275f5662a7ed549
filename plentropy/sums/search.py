"""Searching and dividing the leaves of a sum, with the builder's own searches on its residuals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plentropy._core.arrays import Ints, bounds_of
from plentropy.grow.algorithms.cart import PayingCart, savings
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.splits import Splits
from plentropy.grow.targets import NodeStats, Sample
from plentropy.grow.targets.base import times
from plentropy.grow.targets.squared_error import Numbers
from plentropy.measures.formulas import TINY
from plentropy.sums.joint import Joint
from plentropy.sums.losses import PoissonLoss, SquaredLoss
from plentropy.sums.newton import Newton

LEAST_VARIANCE = 1e-9


@dataclass(eq=False)
class Node:
    rows: Ints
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
    searched_at: int = -1
    """The step of that search."""


class Searcher:
    def __init__(self, dataset: Dataset, joint: Joint) -> None:
        options, self.joint, self.outcome = (
            dataset.problem.plan.options,
            joint,
            dataset.part.outcome,
        )
        self.is_squared = type(joint.loss) is SquaredLoss
        target = Numbers(options) if self.is_squared else Newton(options)
        target.has_quantiles = False
        self.dataset = replace(
            dataset.fork(),
            problem=replace(dataset.problem, target=target, algorithm=PayingCart(options, target)),
        )
        self.dispersion = 1.0
        """By how much counts vary more than Poisson's would."""
        self._rows: dict[tuple[int, ...], EncodedRows] = {}
        self._residuals_of: tuple[int, float] | None = None

    def _aim_at(self, score: int) -> None:
        """Make the rows' outcome their residuals in one score."""
        joint, rows = self.joint, self.outcome
        if self._residuals_of == (score, joint.objective):
            return
        self._residuals_of = score, joint.objective
        mean = joint.mean[score].take(joint.cell)
        residual = joint.loss.outcome(joint.y, score) - mean
        if self.is_squared:
            self.dataset.part.outcome = rows._replace(y=residual)
            return
        weight, variance = joint.row_weight, np.maximum(joint.loss.variance(mean), LEAST_VARIANCE)
        if type(joint.loss) is PoissonLoss:
            count = len(mean) if rows.rows is None else rows.rows.sum()
            squares = times(weight, residual**2 / variance) * (
                1.0 if rows.weight is None else rows.weight / times(rows.rows, 1.0)
            )
            mass = count if rows.weight is None else rows.weight.sum()
            self.dispersion = max(
                squares.sum() / mass * count / max(1, count - len(joint.scores)), LEAST_VARIANCE
            )
            weight = times(weight, 1 / self.dispersion)
        self.dataset.part.outcome = Sample(
            times(weight, residual), rows.rows, times(weight, variance)
        )

    def _forest(self, nodes: Sequence[Node]) -> tuple[EncodedRows, GrowingTree]:
        """Some leaves, of one score and with the same features, as the builder's roots."""
        self._aim_at(nodes[0].score)
        if (features := nodes[0].features) not in self._rows:
            self._rows[features] = EncodedRows(
                replace(
                    self.dataset, problem=replace(self.dataset.problem, candidates=list(features))
                )
            )
        rows, addresses = self._rows[features], np.arange(len(nodes))
        self.dataset.part.entries = Entries(
            addresses,
            bounds_of([len(node.rows) for node in nodes]),
            np.concatenate([node.rows for node in nodes]),
        )
        return rows, GrowingTree.of_roots(rows.describe(addresses))

    def search(self, nodes: Sequence[Node], step: int) -> None:
        for node in nodes:
            node.split, node.searched_at = None, step
        for kind in dict.fromkeys((node.score, node.features) for node in nodes):
            alike = [node for node in nodes if (node.score, node.features) == kind]
            rows, forest = self._forest(alike)
            roots = np.arange(len(alike))
            roots = roots[rows.problem.algorithm.may_split(forest, roots)]
            if not (len(roots) and kind[1]):
                continue
            offers = rows.search(forest, roots)
            stats = forest.stats[roots[offers.slot]]
            for at, saving in enumerate(
                rows.problem.target.saving(offers.gain, stats.cost, stats.worth).tolist()
            ):
                node = alike[roots[offers.slot[at]]]
                node.split, node.saving = Splits.of(1), saving
                node.split[:] = offers[at : at + 1]
                node.split.gain *= self.dispersion

    def divide(self, node: Node) -> tuple[tuple[Ints, Ints], float]:
        """The rows of a leaf's children, and the bits that one unit of the split's gain saves."""
        assert node.split is not None
        root, gain = np.zeros(1, np.intp), float(node.split.gain[0])
        if self.is_squared:
            rows, forest = self._forest([node])
        else:
            self.dataset.part.entries = Entries(root, np.array([0, len(node.rows)]), node.rows)
            rows, forest = (
                self._rows[node.features],
                GrowingTree.of_roots(NodeStats(*[np.zeros(1)] * 8)),
            )
        forest.splits[root] = node.split
        entries, saving = rows.route(forest, root, root[:0], multiway=False), node.saving
        if self.is_squared:
            stats = NodeStats.joined([forest.stats, rows.describe(entries)])
            saving = float(
                savings(rows.problem.target, stats, root.repeat(2), np.array([1, 2]), stats.rows)[
                    1
                ][0]
            )
        left, right = (
            self.dataset.part.entries.select(entries[at : at + 1]).rows for at in range(2)
        )
        return (left, right), saving / (gain + TINY)
