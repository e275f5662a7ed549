"""Growing a sum of trees, after Tan and others, "Fast Interpretable Greedy-Tree Sums".

The candidates are every leaf of every tree, and the root of a new tree. Each step makes the split
that gains most among those that pay, and then refits all the leaves together. Searching every leaf
at every step would be slow, so a leaf's last gain decides when it is searched again.

A later split can make an earlier one needless. So growth overshoots, and then the weakest splits
go, one at a time, until each that is left pays and matters given all the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from plentropy._core.limits import MAX_SUM_SPLITS
from plentropy._core.progress import Report
from plentropy.grow.algorithms.cart import FEW_ROWS, MARGIN, MIN_IMPORTANCE, TOKEN_PRICE, discounted
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import PATIENCE
from plentropy.measures.formulas import BITS_PER_NAT, TIE, TINY
from plentropy.sums.joint import Joint
from plentropy.sums.losses import SquaredLoss, loss_for
from plentropy.sums.search import Node, Searcher

TURNS = 2
"""How often growth overshoots and is cut back."""
OVERSHOOT = 1.5
DOUBT = 3.0
"""A split that saves this many bits keeps half of the difference between its sides."""
LEAST_RIDGE = 0.25
SEARCHED_VALUES = 300_000
"""A step may always search again the leaves that hold this many values."""


@dataclass
class Made:
    """A split that was made. These lie in the order of their coefficients."""

    node: Node
    bits: float
    """What one unit of its gain saves."""
    price: float
    gain: float = 0.0


class Growth:
    def __init__(self, dataset: Dataset, max_splits: int | None) -> None:
        self.problem, self.max_splits, options = (
            dataset.problem,
            max_splits,
            dataset.problem.plan.options,
        )
        loss, root = loss_for(self.problem), EncodedRows(dataset).describe(np.zeros(1, np.intp))
        self.offset = float(root.centre[0]) if type(loss) is SquaredLoss else 0.0
        """Taken off a numeric target, so that its squares keep their digits."""
        outcome = dataset.part.outcome
        self.joint = Joint(
            loss, outcome._replace(y=outcome.y - self.offset) if self.offset else outcome
        )
        self.searcher, self.every_row = Searcher(dataset, self.joint), dataset.part.entries.rows
        self.is_scorecard, self.deepest = (
            options.max_depth == 1,
            math.inf if options.max_depth in (None, 1) else options.max_depth,
        )
        self.importance = (
            MIN_IMPORTANCE * (max_splits is None)
            if options.min_importance is None
            else options.min_importance
        )
        self.unit = 2 / BITS_PER_NAT if self.problem.target.labelled else 1.0
        """The deviance in one unit of a tree's cost."""
        self.cost = float(root.cost[0]) * self.unit
        self.first_deviance, self.step = self.joint.deviance, 0
        self.roots: list[Node] = []
        self.made: list[Made] = []
        self.proven: set[int] = set()
        self.leaves = [
            Node(self.every_row, score, tuple(self.problem.candidates))
            for score in range(self.joint.loss.width)
        ]
        self.ended_by_floor, self.swept_at = False, -math.inf

    @property
    def floor(self) -> float:
        explained = self.first_deviance - self.joint.deviance
        return max(self.importance * min(explained, self.cost - explained), self.cost * TIE)

    def gain_of(self, node: Node) -> float:
        """What a node's split gained when it was made, in a tree's unit."""
        return (
            next((each.gain for each in self.made if each.node.number == node.number), 0.0)
            / self.unit
        )

    def _price(self, node: Node) -> float:
        """Beside the split's own, that of naming its class."""
        assert node.split is not None
        price = node.split.price[0] + math.log2(self.joint.loss.width)
        price = discounted(price) if node.split.feature[0] in self.proven else price
        return float(min(price, TOKEN_PRICE) if self.problem.rows < FEW_ROWS else price)

    def _promise(self, node: Node) -> float:
        """A leaf's gain less its price; if it would not pay, minus the bits that it lacks."""
        if node.split is None:
            return -math.inf
        profit = node.saving - self._price(node)
        return (
            float(node.split.gain[0]) * profit / node.saving / self.cost if profit > 0 else profit
        )

    def _best(self) -> Node | None:
        """Search the new leaves, and the most promising others for as long as they might win."""
        room = max(1.5 * len(self.every_row), SEARCHED_VALUES / len(self.problem.candidates))
        waiting = sorted(
            self.leaves, key=lambda node: (node.searched_at >= 0, -round(self._promise(node), 12))
        )
        lengths = np.cumsum([len(node.rows) * (node.searched_at >= 0) for node in waiting])
        count = int(lengths.searchsorted(room, "right"))
        self.searcher.search(waiting[:count], self.step)
        best = max(waiting[:count], key=lambda node: round(self._promise(node), 12))
        if not self._is_worthy(best) and self.swept_at < len(self.made) - PATIENCE:
            self.searcher.search(waiting[count:], self.step)
            best, self.swept_at = (
                max(waiting, key=lambda node: round(self._promise(node), 12)),
                len(self.made),
            )
        return best if best.split is not None and best.split.gain[0] > -self.cost else None

    def _is_worthy(self, node: Node) -> bool:
        return (
            node.split is not None and self._promise(node) > 0 and node.split.gain[0] > self.floor
        )

    def grow(self, report: Report) -> None:
        most = MAX_SUM_SPLITS if self.max_splits is None else self.max_splits
        if not (self.problem.candidates and self.cost > 0 and most and self.deepest):
            return
        for _ in range(TURNS):
            strikes, self.swept_at = 0, -math.inf
            while (
                strikes < PATIENCE
                and len(self.made) < min(MAX_SUM_SPLITS, most * OVERSHOOT + PATIENCE)
                and self.leaves
            ):
                if (node := self._best()) is None:
                    break
                made = self._split(node)
                strikes = (
                    0
                    if made.gain * made.bits > made.price and made.gain > self.floor
                    else strikes + 1
                )
                report(f"{len(self.made)} splits", 0, None)
            self._eliminate(most)
        if (
            self.problem.rows >= FEW_ROWS
            and sum(each.gain * each.bits - each.price for each in self.made) < MARGIN
        ):
            self._eliminate(0)
        self.joint.fit(self.cost * 1e-14, afresh=True)

    def _split(self, node: Node) -> Made:
        joint, price, feature = self.joint, self._price(node), int(node.split.feature[0])  # type: ignore[union-attr]
        sides, bits = self.searcher.divide(node)
        if (
            self.problem.target.labelled
            and min(map(len, sides)) < math.floor(math.log10(self.problem.rows))
            and self.searcher.outcome.rows is None
        ):
            bits = 0.0
        self.leaves.remove(node)
        if node.tree < 0:
            others = tuple(at for at in node.features if not (self.is_scorecard and at == feature))
            self.leaves += [Node(node.rows, node.score, others)] if others else []
            node.number, node.tree = joint.plant(node.score), len(joint.leaves) - 1
            node.features = (feature,) if self.is_scorecard else node.features
            self.roots.append(node)
        numbers, before = joint.divide(node.tree, node.number, sides), joint.deviance
        node.children = [
            Node(rows, node.score, node.features, node.tree, number, node.depth + 1)
            for rows, number in zip(sides, numbers, strict=True)
        ]
        self.leaves += node.children if node.depth + 1 < self.deepest else []
        self.made.append(made := Made(node, bits, price))
        # As in the default tree, a difference is shrunk by its own evidence.
        saving = max(float(node.split.gain[0]) * bits, 0.1)  # type: ignore[union-attr]
        joint.ridge[-1] = joint.curvature[-1, -1] * DOUBT / saving + (
            0 if self.searcher.is_squared else LEAST_RIDGE * self.searcher.dispersion
        )
        self._constrain()
        joint.fit(abs(float(node.split.gain[0])) * 0.05 + self.cost * TIE)  # type: ignore[union-attr]
        made.gain, self.step = before - joint.deviance, self.step + 1
        if made.gain * bits > price:
            self.proven.add(feature)
        return made

    def _constrain(self) -> None:
        """No leaf on a monotone split's low side may score above one on its high side."""
        if (directions := self.problem.directions) is None:
            return
        basis, rows = self.joint.basis, [self.joint.constraints[:0]]
        for node in (each.node for each in self.made):
            assert node.split is not None
            feature = int(node.split.feature[0])
            if directions[feature] and node.split.bin[0]:
                low, high = (
                    basis[[leaf.number for leaf in leaves_under(child, feature)]]
                    for child in node.children
                )
                rows.append((high[:, None] - low).reshape(-1, basis.shape[1]) * directions[feature])
        self.joint.constraints = np.concatenate(rows)

    def _eliminate(self, most: int) -> None:
        joint, bases = self.joint, self.joint.loss.width
        joint.fit(self.cost * TIE, afresh=True)
        while twigs := [
            at
            for at, each in enumerate(self.made)
            if not any(child.children for child in each.node.children)
        ]:
            worth, floor = joint.worth_of_coefficients()[bases:], self.floor
            margin: dict[int, float] = {
                at: min(
                    float(worth[at]) * self.made[at].bits / (self.made[at].price + TINY),
                    float(worth[at]) / floor,
                )
                for at in twigs
            }
            at = min(twigs, key=lambda at: round(margin[at], 9))
            if margin[at] > 1:
                if len(self.made) <= most:
                    break
                at = min(twigs, key=lambda at: round(float(worth[at]) / self.cost, 12))
            self.ended_by_floor |= (
                worth[at] < floor and worth[at] * self.made[at].bits > self.made[at].price
            )
            node = self.made.pop(at).node
            joint.remove(
                node.tree,
                node.number,
                (node.children[0].number, node.children[1].number),
                bases + at,
            )
            self.leaves = [leaf for leaf in self.leaves if leaf not in node.children] + [node] * (
                node.depth > 0 or self.is_scorecard
            )
            node.children, node.searched_at = [], -1
            self._constrain()
            joint.objective = math.inf if len(joint.constraints) else joint.objective
            joint.fit(max(worth[at] * 0.05, self.cost * TIE))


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
