"""Growing a sum of trees, after Tan and others, "Fast Interpretable Greedy-Tree Sums".

The candidates are every leaf of every tree, and the root of a new tree. Each step makes the split
that gains most beyond its price, and then refits all the leaves together.

A later split can make an earlier one needless. So growth overshoots, and then the weakest splits
go, one at a time, until each that is left pays and matters given all the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from plentropy._core.limits import MAX_SUM_SPLITS
from plentropy._core.progress import Report
from plentropy.grow.algorithms.cart import FEW_ROWS, MARGIN, MIN_IMPORTANCE
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import PATIENCE
from plentropy.grow.splits import Splits
from plentropy.measures.formulas import BITS_PER_NAT, TIE, TINY
from plentropy.sums.choice import Chooser
from plentropy.sums.joint import Joint
from plentropy.sums.losses import SquaredLoss, loss_for
from plentropy.sums.search import Node, Searcher

TURNS = 2
"""How often growth overshoots and is cut back."""
OVERSHOOT = 1.5
"""Growth goes so far past `max_splits`."""
DOUBT = 3.0
"""A split that saves this many bits keeps half of the difference between its sides."""
LEAST_RIDGE = 0.05
"""Keeps a score finite where a leaf holds one class alone."""
LEAST_OWN_SHARE = 0.01
ROUGHLY = 0.05
"""While the sum grows, it is refitted to within this share of the last split's gain."""


@dataclass
class Made:
    """A split that was made. These lie in the order of their coefficients."""

    node: Node
    split: Splits
    bits: float
    """What one unit of its gain saves."""
    price: float
    gain: float = 0.0

    def pays(self, gain: float) -> bool:
        return gain * self.bits > self.price


class Growth:
    def __init__(self, dataset: Dataset, max_splits: int | None) -> None:
        self.problem = problem = dataset.problem
        options, loss, outcome = problem.plan.options, loss_for(problem), dataset.part.outcome
        self.max_splits, self.every_row = max_splits, dataset.part.entries.rows
        self.is_scorecard = options.max_depth == 1
        self.deepest = math.inf if options.max_depth in (None, 1) else options.max_depth
        default = MIN_IMPORTANCE if max_splits is None else 0.0
        self.importance = default if options.min_importance is None else options.min_importance

        root = EncodedRows(dataset).describe(np.zeros(1, np.intp))
        self.offset = float(root.centre[0]) if type(loss) is SquaredLoss else 0.0
        """Taken off a numeric target, so that its squares keep their digits."""
        self.unit = 2 / BITS_PER_NAT if problem.target.labelled else 1.0
        """The deviance in one unit of a tree's cost."""
        self.cost = float(root.cost[0]) * self.unit
        centred = outcome._replace(y=outcome.y - self.offset) if self.offset else outcome
        self.joint = Joint(loss, centred)
        self.first_deviance = self.joint.deviance
        self.searcher = Searcher(dataset, self.joint)
        self.chooser = Chooser(self.searcher, self.cost)

        self.roots: list[Node] = []
        self.made: list[Made] = []
        self.leaves = [
            Node(self.every_row, problem.rows, score, tuple(problem.candidates))
            for score in range(loss.width)
        ]
        self.ended_by_floor, self.least_ridge = False, 0.0

    @property
    def floor(self) -> float:
        explained = self.first_deviance - self.joint.deviance
        return max(self.importance * min(explained, self.cost - explained), self.cost * TIE)

    def gains(self) -> dict[int, float]:
        """By node number, each split's part of what the sum explains, in a tree's unit."""
        return {each.node.number: max(each.gain, 0.0) / self.unit for each in self.made}

    def grow(self, report: Report) -> None:
        most = MAX_SUM_SPLITS if self.max_splits is None else self.max_splits
        if not (self.problem.candidates and self.cost > 0 and most and self.deepest):
            return
        for _ in range(TURNS):
            self._advance(min(MAX_SUM_SPLITS, most * OVERSHOOT + PATIENCE), report)
            self._eliminate(most)
            if not self.made:
                break
        profit = sum(each.gain * each.bits - each.price for each in self.made)
        if self.problem.rows >= FEW_ROWS and profit < MARGIN:
            self._eliminate(0)
        self._renew_ridge()
        self.joint.fit(self.cost * 1e-14, afresh=True)

    def _advance(self, most: float, report: Report) -> None:
        """Add splits until `PATIENCE` in a row have failed to pay or to matter."""
        strikes, is_swept = 0, False
        while strikes < PATIENCE and len(self.made) < most and self.leaves and not self._is_exact():
            node = self.chooser.best(self.leaves)
            if node is None or not (is_swept or self._is_worthy(node)):
                node, is_swept = self.chooser.best(self.leaves, afresh=True), True
            if node is None:
                return
            made = self._split(node)
            strikes = 0 if made.pays(made.gain) and made.gain > self.floor else strikes + 1
            report(f"{len(self.made)} splits", 0, None)

    def _is_exact(self) -> bool:
        """Whether little is left but what shrinking holds back, which more splits would chase."""
        if self.problem.target.labelled:
            return False  # Classes that can be told apart are always held back, short of certainty.
        left = self.cost - (self.first_deviance - self.joint.deviance)
        return left < self.cost / 4 and left < 3 * self.joint.held_back()

    def _is_worthy(self, node: Node) -> bool:
        assert node.split is not None
        return self.chooser.promise_of(node) > 0 and bool(node.split.gain[0] > self.floor)

    def _split(self, node: Node) -> Made:
        assert node.split is not None
        joint, searcher = self.joint, self.searcher
        feature, expected = int(node.split.feature[0]), abs(float(node.split.gain[0]))
        sides, bits = searcher.divide(node)
        sizes = [searcher.size_of(rows) for rows in sides]
        # The more rows there are, the longer the runs of one class that chance puts side by side.
        if self.problem.target.labelled and min(sizes) < math.floor(math.log10(self.problem.rows)):
            bits = 0.0
        self.made.append(made := Made(node, node.split, bits, self.chooser.price(node)))
        self.leaves.remove(node)
        if node.tree < 0:
            self._plant(node, feature)
        self._renew_ridge()
        before = joint.deviance
        numbers = joint.divide(node.tree, node.number, sides)
        node.children = [
            Node(rows, size, node.score, node.features, node.tree, number, node.depth + 1)
            for rows, size, number in zip(sides, sizes, numbers, strict=True)
        ]
        self.leaves += node.children if node.depth + 1 < self.deepest else []
        # As in the default tree, a difference is shrunk by its own evidence. What the other splits
        # can imitate of this one hides that much of its gain, and takes that much of its curvature.
        own = max(joint.own_share_of_last(shrunk=True), LEAST_OWN_SHARE)
        joint.ridge[-1] = joint.curvature[-1, -1] * own * DOUBT / max(expected * bits / own, 0.1)
        joint.ridge[-1] += self.least_ridge
        if joint.own_share_of_last(shrunk=False) < 1e-6:
            made.bits = 0.0  # It repeats other splits, and gains only by undoing their shrinking.
        self._constrain()
        joint.fit(expected * ROUGHLY + self.cost * TIE)
        made.gain = before - joint.deviance
        self.chooser.proven[feature] |= made.pays(made.gain)
        return made

    def _renew_ridge(self) -> None:
        """The least ridge follows the dispersion of counts, which falls as the sum grows."""
        least = 0.0 if self.searcher.is_squared else LEAST_RIDGE * self.searcher.dispersion
        self.joint.tighten(least - self.least_ridge)
        self.least_ridge = least

    def _plant(self, node: Node, feature: int) -> None:
        """Make a root a tree, and offer a new root. A scorecard has one tree for each feature."""
        others = tuple(at for at in node.features if not (self.is_scorecard and at == feature))
        self.leaves += [Node(node.rows, node.size, node.score, others)] if others else []
        node.number, node.tree = self.joint.plant(node.score), len(self.joint.leaves) - 1
        node.features = (feature,) if self.is_scorecard else node.features
        self.roots.append(node)

    def _constrain(self) -> None:
        """No leaf on a monotone split's low side may score above one on its high side."""
        if (directions := self.problem.directions) is None:
            return
        basis, rows = self.joint.basis, [self.joint.constraints[:0]]
        for each in self.made:
            feature = int(each.split.feature[0])
            if directions[feature] and each.split.bin[0]:
                low, high = (
                    basis[[leaf.number for leaf in leaves_under(child, feature)]]
                    for child in each.node.children
                )
                rows.append((high[:, None] - low).reshape(-1, basis.shape[1]) * directions[feature])
        self.joint.constraints = np.concatenate(rows)

    def _eliminate(self, most: int) -> None:
        """Undo the weakest splits whose children are leaves, down to `most` or fewer."""
        joint, bases = self.joint, self.joint.loss.width
        self._renew_ridge()
        joint.fit(self.cost * TIE, afresh=True)
        worths = joint.worth_of_coefficients()[bases:]
        while self.made:
            floor = self.floor
            is_twig = [not any(own.children for own in each.node.children) for each in self.made]
            paid = worths * [each.bits / (each.price + TINY) for each in self.made]
            margins = np.where(is_twig, np.minimum(paid, worths / floor), np.inf)
            if margins.min() > 1:
                if len(self.made) <= most:
                    return
                margins = np.where(is_twig, worths / self.cost, np.inf)
            # Fewer digits, so that the order in which rows were added up cannot decide a tie.
            at = int(margins.astype(np.float32).argmin())
            made, worth, deviance = self.made[at], float(worths[at]), joint.deviance
            self.ended_by_floor |= worth < floor and made.pays(worth)
            self._undo(at)
            joint.fit(max(worth * ROUGHLY, self.cost * TIE))
            # What is still explained of its gain goes to the splits that have taken over its work.
            before, worths = np.delete(worths, at), joint.worth_of_coefficients()[bases:]
            rises, left = np.maximum(worths - before, TINY), made.gain - joint.deviance + deviance
            for each, share in zip(self.made, (rises / rises.sum()).tolist(), strict=True):
                each.gain += share * left

    def _undo(self, at: int) -> None:
        joint, node = self.joint, self.made.pop(at).node
        children = node.children[0].number, node.children[1].number
        joint.remove(node.tree, node.number, children, joint.loss.width + at)
        self.leaves = [leaf for leaf in self.leaves if leaf not in node.children]
        self.leaves += [node] if node.depth or self.is_scorecard else []
        node.children, node.promises = [], np.zeros(0)
        self._constrain()
        if len(joint.constraints):
            joint.objective = math.inf  # What is left may break them, so any step must be taken.


def leaves_under(node: Node, known: int = -1) -> list[Node]:
    """Less those that hold only rows which lack the feature `known`."""
    leaves, waiting = [], [node]
    for each in waiting:
        leaves += [] if each.children else [each]
        parts_missing = (
            each.split is not None and each.split.feature[0] == known and not each.split.bin[0]
        )
        waiting += each.children[int(parts_missing) :]
    return leaves
