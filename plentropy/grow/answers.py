"""What each node answers: its own rows' outcome, shrunk toward its parent's and kept monotone."""

from __future__ import annotations

import math
from collections.abc import Sequence

from plentropy.grow.buds import Bud
from plentropy.measures.formulas import TIE
from plentropy.nodes.model import Node, breadth_first, first_largest
from plentropy.nodes.pruning import subtree_roots
from plentropy.nodes.schema import AT_MOST, Header

LEAST_DOUBT, DOUBT_PER_SPLIT, DOUBT_POWER = 4.0, 1 / 7, 0.75


def set_answers(buds: Sequence[Bud], header: Header) -> None:
    """`buds` has parents before children. A node that no row reached answers as its parent."""
    options = header.options
    pulls: dict[Node, float] = {}
    for root in subtree_roots(buds[0], header) if is_shrunk(header) else ():
        assert isinstance(root, Bud)
        below = breadth_first(root)
        doubt = _doubt(below)
        pulls |= {bud: bud.saving / (bud.saving + doubt) for bud in below}
    monotone = options.get("monotone") or {}
    limits: dict[Bud, tuple[float, float]] = {}
    buds[0].answer = _own_answer(buds[0], header)
    for bud in buds:
        pull = pulls.get(bud, 1)
        for child in bud.children:
            own = _own_answer(child, header) if child.weight else bud.answer
            if pull != 1:
                own = [old + pull * (new - old) for old, new in zip(bud.answer, own, strict=True)]
            child.answer = own
        if monotone and bud.children:
            test = bud.children[0].condition
            direction = monotone.get(test.feature, 0) if test and test.operator == AT_MOST else 0
            _confine(bud, direction, limits)
        if header.classes is not None:
            weights = header.class_weights
            votes = (
                [p * w for p, w in zip(bud.answer, weights, strict=True)] if weights else bud.answer
            )
            bud.label = first_largest(votes, header.label_tolerance)


def _doubt(buds: Sequence[Bud]) -> float:
    """The saving, in bits, at which a child's answer moves halfway from its parent's to its own.

    Many splits that together explain little are the mark of a tree that is fitting chance, or
    rows that are not independent, such as flights on one stormy day.
    """
    leaves = [bud.cost for bud in buds if not bud.children]
    explained = max(buds[0].cost - sum(leaves), buds[0].cost * TIE)
    odds = sum(leaves) / explained if explained else 0.0
    return LEAST_DOUBT + DOUBT_PER_SPLIT * math.pow(len(leaves) - 1, DOUBT_POWER) * odds


def is_shrunk(header: Header) -> bool:
    return header.options.get("algorithm") == "cart" and header.options.get("prune") == "auto"


def _own_answer(bud: Bud, header: Header) -> list[float]:
    if header.classes is None:
        return [bud.centre + bud.residual / bud.weight]
    totals = bud.totals
    if header.class_weights:
        totals = [total / w for total, w in zip(totals, header.class_weights, strict=True)]
    weight = sum(totals)
    return [total / weight for total in totals]


def _confine(bud: Bud, direction: int, limits: dict[Bud, tuple[float, float]]) -> None:
    """A monotone split parts the range of answers in two, and each side keeps to its own."""
    low, high = limits.get(bud, (-math.inf, math.inf))
    values = [min(max(child.answer[-1], low), high) for child in bud.children]
    ranges = [(low, high)] * len(values)
    if direction and len(values) == 2:
        middle = (values[0] + values[1]) / 2
        ranges = [(low, middle), (middle, high)][::direction]
    for child, (low, high) in zip(bud.children, ranges, strict=True):
        limits[child] = low, high
        value = min(max(child.answer[-1], low), high)
        if value != child.answer[-1]:
            child.answer = [1 - value, value][-len(child.answer) :]
