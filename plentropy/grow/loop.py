"""The growth loop: search the open leaves, divide those that should be, and repeat.

Each turn is a *wave*. Usually a wave is one level of the tree. With `max_leaves` it is the leaves
whose splits are among the best found so far, so the tree grows best first.
"""

from __future__ import annotations

import math

import numpy as np

from plentropy._core.arrays import Flags, Ints, run_bounds, run_lengths
from plentropy._core.limits import MAX_DEPTH
from plentropy._core.progress import Report, silent
from plentropy.errors import DataError, LimitError
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.quantiles import CELLS, Points
from plentropy.grow.rows import Rows
from plentropy.grow.search.counting import merged

BREADTH, SPARE_SPLITS = 3, 20
"""For L leaves, a split is made if it is among the best BREADTH × L + SPARE_SPLITS."""
MOST_BEST_FIRST = 2_000
"""For more leaves than this, growing every node is no slower."""


def deepest(problem: Problem) -> float:
    options = problem.plan.options
    limits = [options.max_depth, options.max_leaves and options.max_leaves - 1]
    return min((limit for limit in limits if limit is not None), default=math.inf) + len(
        problem.plan.over
    )


def start(rows: Rows) -> tuple[GrowingTree, Ints]:
    """The root with the splits that no search chooses, and the leaves below those."""
    plan = rows.problem.plan
    tree, leaves = GrowingTree.of_roots(rows.describe(np.zeros(1, np.intp))), np.zeros(1, np.intp)
    for position in range(len(plan.features), len(plan.columns)):
        leaves = _impose(rows, tree, leaves, position, leaves[:0])
    tree.places.subtree[leaves] = leaves
    if plan.imposed is None:
        return tree, leaves
    if plan.imposed.fails is not None:
        children = _impose(rows, tree, leaves, len(plan.columns), leaves[:0])
    else:
        offers = rows.search(tree, leaves, plan.imposed.position)
        tree.splits[nodes := leaves[offers.slot]] = offers
        others = np.setdiff1d(leaves, nodes)
        children = np.append(
            others, _impose(rows, tree, nodes, None, others) if len(nodes) else nodes
        )
    if len(children) == len(leaves):
        raise DataError(
            f"The forced split on {plan.features[plan.imposed.position]!r} leaves all the rows "
            "on one side. Choose a cut that parts them, within min_samples_leaf and monotone."
        )
    rows.problem.algorithm.record(tree, children[children > leaves.max()])
    return tree, children


def _impose(rows: Rows, tree: GrowingTree, nodes: Ints, position: int | None, kept: Ints) -> Ints:
    tree.places.fixed[nodes] = True
    if position is not None:
        tree.splits.feature[nodes] = position
    children = rows.divide(tree, nodes, kept)
    after = np.bincount(tree.places.parent[children], tree.stats.cost[children])[nodes]
    if position is not None:
        tree.splits.gain[nodes] = np.maximum(0.0, tree.stats.cost[nodes] - after)
    return children


def grow(rows: Rows, tree: GrowingTree, leaves: Ints, report: Report = silent) -> Ints:
    """Grow from `leaves`. Return those that were set aside, whose rows are still in place."""
    problem, algorithm, limit = rows.problem, rows.problem.algorithm, deepest(rows.problem)
    most = problem.plan.options.max_leaves or math.inf
    best_first = algorithm.grows_best_first and most <= MOST_BEST_FIRST
    waiting = aside = leaves[:0]
    first = leaves
    while problem.candidates:
        leaves = leaves[(tree.places.depth[leaves] < limit) & algorithm.may_split(tree, leaves)]
        if algorithm.grows_apart and not best_first:
            small = rows.sets_aside(tree, leaves, limit - tree.places.depth[leaves])
            aside, leaves = np.append(aside, leaves[small]), leaves[~small]
        waiting = np.append(waiting, leaves)
        due = algorithm.is_due(tree, waiting)
        if best_first:
            # No split gains more than its node costs.
            due &= _is_among_best(
                tree, waiting, tree.stats.cost[waiting], BREADTH * int(most) + SPARE_SPLITS
            )
        nodes, waiting = np.sort(waiting[due]), waiting[~due]
        if not len(nodes):
            break
        report(f"Growing depth {tree.places.depth[nodes].max() + 1}", 0, None)
        offers = rows.search(tree, nodes)
        tree.splits[searched := nodes[offers.slot]] = offers
        if best_first:
            searched = searched[
                _is_among_best(
                    tree, searched, tree.splits.gain[searched], BREADTH * int(most) + SPARE_SPLITS
                )
            ]
        if not len(searched):
            break
        if tree.places.depth[searched].max() >= MAX_DEPTH:
            raise LimitError(f"The tree is past the depth limit of {MAX_DEPTH:,}. Set max_depth.")
        leaves = rows.divide(tree, searched, np.append(waiting, aside))
        algorithm.record(tree, leaves)
    if problem.target.has_quantiles:
        places = tree.places
        ends = np.setdiff1d(
            np.append(first, np.flatnonzero(places.parent >= 0)),
            np.append(aside, np.flatnonzero(places.divided)),
        )
        stats = tree.stats[ends]
        tree.points.append(
            Points.of(
                ends, stats, *merged(rows.cells(tree.addresses(ends), stats), len(ends) * CELLS)
            )
        )
    return aside


def _is_among_best(tree: GrowingTree, nodes: Ints, gain: np.ndarray, count: int) -> Flags:
    """Whether each gain would be among the `count` best splits found in its node's subtree."""
    found = np.flatnonzero((tree.splits.feature >= 0) & ~tree.places.fixed)
    found = found[np.lexsort((-tree.splits.gain[found], tree.places.subtree[found]))]
    bounds = run_bounds(tree.places.subtree[found])
    bar = np.full(tree.places.subtree.max() + 1, -np.inf)
    last = found[bounds[:-1][run_lengths(bounds) >= count] + count - 1]
    bar[tree.places.subtree[last]] = tree.splits.gain[last] * (1 - 1e-6)
    return gain >= bar[tree.places.subtree[nodes]]
