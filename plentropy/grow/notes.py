"""What a user must be told about a finished tree."""

from __future__ import annotations

from plentropy.grow.buds import Bud
from plentropy.grow.problem import Problem

GIVEAWAY = {"classification": 0.85, "regression": 0.97}
"""The share of the root's cost that one column must remove to be suspect."""


def notes_on(root: Bud, problem: Problem) -> list[str]:
    if not root.children:
        return [f"The tree is a single leaf: {_why_a_leaf(root, problem)}."]
    assert root.split is not None
    feature, remaining, buds = root.split.feature, 0.0, [root]
    for bud in buds:
        if bud.children and bud.split and bud.split.feature == feature:
            buds.extend(bud.children)
        else:
            remaining += bud.cost
    share = 1 - remaining / root.cost if root.cost else 0.0
    if share < GIVEAWAY["regression" if problem.plan.regression else "classification"]:
        return []
    return [
        f"{problem.features[feature].name!r} alone explains {share:.0%} of the target. "
        "Exclude it if it is an identifier or would not be known when predicting."
    ]


def _why_a_leaf(root: Bud, problem: Problem) -> str:
    options = problem.plan.options
    classes = sum(total > 0 for total in root.totals)
    if root.cost == 0 if problem.plan.regression else classes == 1:
        return "the target has only one value"
    if not problem.candidates:
        return "there is no usable feature"
    if problem.deepest == 0:
        return "max_depth or max_leaves allows no split"
    if all(feature.distinct + bool(feature.missing_rows) <= 1 for feature in problem.features):
        return "every feature is constant"
    limits = [
        n for n in ("min_samples_leaf", "min_gain", "monotone", "max_leaves") if getattr(options, n)
    ]
    within = f" within {' and '.join(limits)}" if limits else ""
    if problem.priced:
        return f"no split{within} does better than chance would (prune='none' splits regardless)"
    if root.split is not None:
        return f"no split{within} lowers the errors enough to survive pruning"
    return f"no split{within} is possible"
