"""Fitting the scores of all the trees' leaves together.

Each split has one coefficient: the difference between its children's scores, placed so that their
mean is their parent's. Scores are then linear in the coefficients, and Newton's method finds the
best ones. Rows that share a leaf in every tree share a score, so it works on those *cells*.
"""

from __future__ import annotations

from functools import reduce
from operator import add

import numpy as np

from plentropy._core.arrays import Floats, Ints, numbered
from plentropy.grow.targets import Sample
from plentropy.grow.targets.base import times
from plentropy.measures.formulas import TINY
from plentropy.sums.losses import SquaredLoss

DESIGN_VALUES = 1 << 20
STALE_GROWTH = 1.3
"""Where that is costly, the curvature is renewed only once the splits have grown by this factor."""


class Joint:
    """Nodes are numbered as they are made. The first ones are the bases, one for each score."""

    curvature: Floats
    frozen: Floats
    """The cells' means when the curvature was last renewed."""

    def __init__(self, loss: SquaredLoss, rows: Sample) -> None:
        self.loss, self.y, width = loss, rows.y, loss.width
        self.row_weight = times(rows.mass, rows.exposure)
        self.cell = np.zeros(len(rows.y), np.intp)
        self.leaves = [np.full(1, base) for base in range(width)]
        """For each base and tree, the leaf of each cell."""
        self.tree_scores, self.scores = list(range(width)), list(range(width))
        """Which score each tree, and each coefficient, adds to."""
        self.column_trees = list(range(width))
        self.basis = np.eye(width)
        """A row for each node: how much of each coefficient its score holds."""
        self.weight, self.sums = self._summed(slice(None), self.cell, 1)
        self.coefficients = loss.link(self.sums / self.weight)[:, 0]
        self.ridge, self.anchor = np.full(width, self.weight[0] * 1e-12), self.coefficients.copy()
        self.constraints = np.zeros((0, width))
        self.score, self.mean, self.objective = self._evaluated(self.coefficients)
        self._renew()

    def _summed(self, rows: Ints | slice, cell: Ints, cells: int) -> tuple[Floats, Floats]:
        y, weight = self.y[rows], None if self.row_weight is None else self.row_weight[rows]
        sums = [
            np.bincount(cell, times(weight, self.loss.outcome(y, score)), cells)
            for score in range(self.loss.width)
        ]
        return np.bincount(cell, weight, cells).astype(float), np.array(sums)

    def plant(self, score: int) -> int:
        """Add a tree that is one leaf, and return that node."""
        self.basis = np.pad(self.basis, ((0, 1), (0, 0)))
        self.leaves.append(np.full(len(self.weight), len(self.basis) - 1))
        self.tree_scores.append(score)
        return len(self.basis) - 1

    def divide(self, tree: int, node: int, sides: tuple[Ints, Ints]) -> tuple[int, int]:
        """Give a leaf two children, with the rows `sides`, and a coefficient of 0. Return them."""
        rows, count = np.concatenate(sides), len(self.weight)
        keys = self.cell.take(rows) * 2
        keys[len(sides[0]) :] += 1
        halves, place = numbered(keys, 2 * count)
        # Of a cell that is cut in two, the right half becomes a new one.
        old, is_right = halves >> 1, halves & 1
        is_new = np.append(False, old[1:] == old[:-1])
        cells = np.where(is_new, count - 1 + is_new.cumsum(), old)
        self.cell[rows], copied = cells.take(place), old[is_new]
        self.weight, self.sums, self.score, self.mean, self.frozen, *self.leaves = (
            np.concatenate([each, each.take(copied, axis=-1)], axis=-1)
            for each in (self.weight, self.sums, self.score, self.mean, self.frozen, *self.leaves)
        )
        self.weight[cells], self.sums[:, cells] = self._summed(rows, place, len(cells))

        left, share = len(self.basis), np.average(is_right, weights=self.weight[cells])
        self.leaves[tree][cells] = left + is_right
        self.basis = np.pad(self.basis[[*range(left), node, node]], ((0, 0), (0, 1)))
        self.basis[left:, -1] = -share, 1 - share
        self.scores.append(self.tree_scores[tree])
        self.column_trees.append(tree)
        self.coefficients, self.ridge, self.anchor = (
            np.append(each, 0.0) for each in (self.coefficients, self.ridge, self.anchor)
        )
        self.constraints = np.pad(self.constraints, ((0, 0), (0, 1)))
        self.curvature = np.pad(self.curvature, (0, 1))
        self.curvature[-1] = self.curvature[:, -1] = self._last_curvature(cells, is_right - share)
        return left, left + 1

    def remove(self, tree: int, node: int, children: tuple[int, int], column: int) -> None:
        """Undo the split of a node whose children are leaves."""
        self.leaves[tree] = np.where(np.isin(self.leaves[tree], children), node, self.leaves[tree])
        self.basis, self.constraints = (
            np.delete(each, column, axis=1) for each in (self.basis, self.constraints)
        )
        self.coefficients, self.ridge, self.anchor = (
            np.delete(each, column) for each in (self.coefficients, self.ridge, self.anchor)
        )
        self.curvature = np.delete(np.delete(self.curvature, column, axis=0), column, axis=1)
        del self.scores[column], self.column_trees[column]
        self.score, self.mean, self.objective = self._evaluated(self.coefficients)

    def _last_curvature(self, cells: Ints, design: Floats) -> Floats:
        """The Hessian's last column, for a coefficient that only some cells hold, by `design`."""
        mean, own = self.frozen.take(cells, axis=1), self.scores[-1]
        weight = self.weight.take(cells) * design
        by_score = -mean * (mean[own] * weight) if self.loss.width > 1 else np.empty_like(mean)
        by_score[own] = self.loss.variance(mean[own]) * weight
        return self._by_coefficient([each.take(cells) for each in self.leaves], by_score)

    def _by_coefficient(self, leaves: list[Ints], by_score: Floats) -> Floats:
        """Sum some cells' values, each by how much of a coefficient its score holds."""
        by_node = np.zeros(len(self.basis))
        for own_leaves, own in zip(leaves, self.tree_scores, strict=True):
            by_node += np.bincount(own_leaves, by_score[own], len(self.basis))
        return by_node @ self.basis

    def _renew(self) -> None:
        """Work out the whole Hessian at the present means."""
        scores, size = np.array(self.scores), len(self.scores)
        step = max(1, DESIGN_VALUES // size)

        def summed(first: int) -> Floats:
            some = slice(first, first + step)
            mean, weight = self.mean[:, some], self.weight[some]
            design = np.empty((size, len(weight)))
            for column, tree in enumerate(self.column_trees):
                self.basis[:, column].take(self.leaves[tree][some], out=design[column], mode="clip")
            if self.loss.width == 1:
                design *= np.sqrt(weight * self.loss.variance(mean[0]))
                return design @ design.T
            design *= np.sqrt(weight)
            scaled = design * mean[scores]
            total: Floats = (design @ scaled.T) * (scores[:, None] == scores) - scaled @ scaled.T
            return total

        self.frozen, self.renewed_at = self.mean, size
        self.curvature = reduce(add, map(summed, range(0, len(self.weight), step)))

    def _evaluated(self, coefficients: Floats) -> tuple[Floats, Floats, float]:
        values, score = self.basis @ coefficients, np.zeros((self.loss.width, len(self.weight)))
        for leaves, own in zip(self.leaves, self.tree_scores, strict=True):
            score[own] += values.take(leaves, mode="clip")
        mean = self.loss.mean(score)
        penalty = self.ridge @ (coefficients - self.anchor) ** 2
        return score, mean, self.loss.deviance(score, mean, self.weight, self.sums) + penalty

    @property
    def deviance(self) -> float:
        return float(self.objective - self.ridge @ (self.coefficients - self.anchor) ** 2)

    def fit(self, precision: float, *, afresh: bool = False) -> None:
        """Step until the next step promises to lower the deviance by less than `precision`."""
        is_quadratic = type(self.loss) is SquaredLoss
        is_cheap = len(self.scores) * len(self.weight) < DESIGN_VALUES // 4
        for turn in range(40):
            is_stale = turn % 4 == 3 or (
                turn == 0 and (is_cheap or len(self.scores) > self.renewed_at * STALE_GROWTH)
            )
            if not is_quadratic and (afresh or is_stale):
                self._renew()
            residual = self.sums - self.weight * self.mean
            gradient = self._by_coefficient(self.leaves, residual)
            gradient -= self.ridge * (self.coefficients - self.anchor)
            step = _constrained_step(
                self.curvature + np.diag(self.ridge), gradient, self.constraints, self.coefficients
            )
            promised = float(gradient @ step)
            for _ in range(30):
                score, mean, objective = self._evaluated(self.coefficients + step)
                if objective <= self.objective + abs(self.objective) * 1e-13:
                    break
                step /= 2
            else:
                return
            surprise = abs(self.objective - objective - promised)
            self.coefficients = self.coefficients + step
            self.score = score
            self.mean = mean
            self.objective = objective
            # Where a step keeps its promise, the loss is quadratic there and nothing is left.
            if is_quadratic or min(promised, surprise) <= precision:
                return

    def tighten(self, ridge: float) -> None:
        """Add to the ridge of every split."""
        splits = slice(self.loss.width, None)
        self.ridge[splits] += ridge
        self.objective += ridge * float(self.coefficients[splits] @ self.coefficients[splits])

    def _unshrunk(self) -> Floats:
        """The curvature, with just enough ridge to be inverted."""
        return self.curvature + np.diag(self.curvature.diagonal() * 1e-10 + TINY)

    def own_share_of_last(self, *, shrunk: bool) -> float:
        """The share of the newest coefficient's curvature that is left once the others adapt."""
        whole = self.curvature + np.diag(self.ridge) if shrunk else self._unshrunk()
        taken = whole[-1, :-1] @ np.linalg.solve(whole[:-1, :-1], whole[:-1, -1])
        return float(1 - taken / (self.curvature[-1, -1] + TINY))

    def held_back(self) -> float:
        """By about how much the deviance would fall without the ridge."""
        gradient = self._by_coefficient(self.leaves, self.sums - self.weight * self.mean)
        return float(gradient @ np.linalg.solve(self._unshrunk(), gradient))

    def worth_of_coefficients(self) -> Floats:
        """By about how much the objective would rise without each, the others being refitted."""
        worth: Floats = self.coefficients**2 / np.diag(
            np.linalg.inv(self.curvature + np.diag(self.ridge))
        )
        return worth


def _constrained_step(
    curvature: Floats, gradient: Floats, constraints: Floats, start: Floats
) -> Floats:
    """Newton's step, subject to `constraints @ (start + step) >= 0`.

    The dual is a least-squares problem with multipliers that are not negative (Lawson and Hanson).
    """
    free = np.linalg.solve(curvature, gradient).astype(np.float64)
    if not (constraints @ (start + free) < 0).any():
        return free
    inverse, slack = np.linalg.inv(curvature), constraints @ (start + free)
    active, force, step = np.zeros(0, np.intp), np.zeros(0), free
    noise = np.abs(slack).max() * 1e-11
    for _ in range(10 * len(start)):
        gaps = constraints @ (start + step)
        if gaps.min() > -noise:
            break
        active, force = np.append(active, gaps.argmin()), np.append(force, 0.0)
        while len(active):
            wanted = np.linalg.lstsq(
                constraints[active] @ inverse @ constraints[active].T, -slack[active]
            )[0]
            if (wanted > 0).all():
                force = wanted.astype(np.float64)
                break
            reach = np.where(wanted > 0, np.inf, force / np.maximum(force - wanted, 1e-300))
            force = force + reach.min() * (wanted - force)
            active, force = np.delete(active, reach.argmin()), np.delete(force, reach.argmin())
        step = free + inverse @ (force @ constraints[active])
    return step
