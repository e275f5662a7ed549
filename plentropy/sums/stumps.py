"""A scorecard's trees as stumps.

While it grows, a scorecard has one tree for each column, so that a new cut is searched within the
bins that exist. Each split of such a tree then becomes a stump over all the rows.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from plentropy._core.arrays import Floats
from plentropy.sums.search import Node

if TYPE_CHECKING:
    from plentropy.sums.growth import Growth


def as_stumps(
    growth: Growth, roots: list[Node], scores: dict[Node, float], bases: Floats
) -> tuple[list[Node], dict[Node, float], Floats]:
    stump_scores: dict[Node, float] = {}
    stumps, bases = [], bases.copy()
    weight, directions = growth.joint.row_weight, growth.problem.directions
    for root in roots:
        assert root.split is not None
        feature = int(root.split.feature[0])
        bins, order = growth.searcher.dataset.part.bins[feature], _in_order(root)
        leaves, inner = order[::2], order[1::2]
        mass = np.array(
            [len(leaf.rows) if weight is None else weight[leaf.rows].sum() for leaf in leaves]
        )
        lacking = np.array([not bins[leaf.rows].all() for leaf in leaves])
        goes_right = np.array(
            [_goes_right(node, order, growth.problem.ordered[feature]) for node in inner]
        )
        shares = goes_right @ mass / mass.sum()
        design = np.column_stack([np.ones(len(leaves)), (goes_right - shares[:, None]).T])
        level, *steps = np.linalg.solve(design, [scores[leaf] for leaf in leaves])
        bases[root.score] += level
        for node, right, share, step in zip(inner, goes_right, shares, steps, strict=True):
            assert node.split is not None
            if abs(step) <= 1e-9 * np.abs(steps).max() or (
                directions is not None and node.split.bin[0] and step * directions[feature] < 0
            ):
                continue
            sides = [
                np.concatenate(
                    [leaf.rows for leaf, side in zip(leaves, right, strict=True) if side == own]
                )
                for own in (False, True)
            ]
            split = node.split[np.zeros(1, np.intp)]
            split.missing[0] = growth.problem.missing[feature]
            split.missing_left[0] = not right[lacking].any()
            if split.members[0] is not None:
                split.members[0] = np.sort(
                    np.concatenate(
                        [
                            np.unique(bins[rows]).astype(np.intp) * 2 + at
                            for at, rows in enumerate(sides)
                        ]
                    )
                )
            children = [
                Node(rows, growth.searcher.size_of(rows), root.score, (), depth=1) for rows in sides
            ]
            stumps.append(replace(node, rows=root.rows, depth=0, split=split, children=children))
            stump_scores |= {
                stumps[-1]: 0.0,
                children[0]: -share * step,
                children[1]: (1 - share) * step,
            }
    return stumps, stump_scores, bases


def _in_order(node: Node) -> list[Node]:
    """From left to right, so leaves and splits alternate."""
    return (
        [*_in_order(node.children[0]), node, *_in_order(node.children[1])]
        if node.children
        else [node]
    )


def _goes_right(node: Node, order: list[Node], is_ordered: bool) -> list[bool]:
    """For each leaf, its side in the node's stump."""
    assert node.split is not None
    if is_ordered and node.split.bin[0]:
        return [at > order.index(node) for at in range(0, len(order), 2)]
    left = _in_order(node.children[0])
    return [leaf not in left for leaf in order[::2]]
