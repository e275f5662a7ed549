"""What a user must be told about a finished tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from unicodedata import normalize

import numpy as np
import polars as pl

from plentropy._core.arrays import Array
from plentropy._core.roles import named_columns
from plentropy._core.spellings import lookalike_note
from plentropy._core.suspects import FEWEST_AMOUNTS, holds_numbers
from plentropy.grow.algorithms.cart import FEW_ROWS
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.growing_tree import GrowingTree
from plentropy.nodes.links import Links

GIVEAWAY = {"classes": 0.85, "numbers": 0.97}
"""The share of the root's cost that one column must remove to be suspect."""
FLAG_PURITY, FLAG_COVERAGE, FLAG_ROWS = 0.99, 0.5, 20
"""A suspect branch holds the rarer of two classes almost alone, and at least half of it."""
_NUMERAL = re.compile(r"\s*[+-]?\.?\d")


def notes_on(problem: Problem, tree: GrowingTree, links: Links) -> list[str]:
    columns = column_notes(problem, tree.splits.feature[links.is_split].tolist())
    if len(tree) == 1:
        return [f"The tree is a single leaf: {_why_a_leaf(problem, tree)}.", *columns]
    notes = list(leaks(problem, tree, links))
    if problem.plan.options.is_default_tree and problem.rows < FEW_ROWS:
        notes.append(
            f"{problem.rows:,.0f} rows prove little: these splits describe them, and may not hold "
            "for others."
        )
    return [*notes, *tree.notes, *columns]


def column_notes(problem: Problem, used: list[int]) -> Iterator[str]:
    """On columns that may not be what they were taken for."""
    plan, classes = problem.plan, problem.classes
    is_labelled = plan.kinds.holds_categories(plan.target, plan.schema[plan.target])
    is_open = plan.options.task is None and not is_labelled
    if is_open and classes is not None and classes.dtype.is_integer() and len(classes) > 2:
        yield (
            f"The {len(classes)} whole numbers of {plan.target!r} were taken as classes. If they "
            "are amounts, say task='regression'; if they count events, criterion='poisson'."
        )
    if classes is not None and classes.dtype == pl.String and _may_look_alike(classes):
        yield from filter(None, [lookalike_note(plan.target, classes)])
    for position in sorted(set(problem.row_counters).intersection(used)):
        yield (
            f"{plan.columns[position]!r} looks like a row counter. Exclude it, unless the order of "
            "the rows means something."
        )
    for position, name in enumerate(plan.features):
        texts = problem.dictionaries.get(position, ())
        if (
            len(texts) >= FEWEST_AMOUNTS
            and plan.schema[name] == pl.String
            and _NUMERAL.match(texts[len(texts) // 2].as_py())  # Spares most columns the query.
            and holds_numbers(pl.Series(texts))
            and name not in plan.kinds.ordered
            and name not in named_columns("categorical", plan.options.categorical, plan.schema)
        ):
            yield (
                f"{name!r} holds numbers as text, so it was read as categories. Cast it to a "
                "number, or name it in categorical=."
            )


def _may_look_alike(labels: pl.Series) -> bool:
    """Whether two have the same letters and digits. It spares most fits a query."""
    plain = (normalize("NFKC", label).upper().lower() for label in labels.to_list())
    return len({"".join(filter(str.isalnum, label)) for label in plain}) < len(labels)


def leaks(problem: Problem, tree: GrowingTree, links: Links) -> Iterator[str]:
    """Look at the nodes that the root's feature reaches alone."""
    feature, stats = int(tree.splits.feature[0]), tree.stats
    if feature >= len(problem.plan.columns):
        return
    continues = links.is_split & (tree.splits.feature == feature)
    reached = np.ones(len(tree), bool)
    for level in links.levels[1:]:
        reached[level] = (reached & continues)[links.parent[level]]
        if not reached[level].any():
            reached[level.stop :] = False
            break
    ends, name = reached & ~continues, problem.plan.columns[feature]
    advice = "Exclude it if it is an identifier or would not be known when predicting."
    share = 1 - stats.cost[ends].sum() / stats.cost[0] if stats.cost[0] else 0.0
    if share >= GIVEAWAY["numbers" if problem.plan.numeric else "classes"]:
        yield f"{name!r} alone explains {share:.0%} of the target: a likely leak. {advice}"
    elif problem.classes is not None and len(problem.classes) == 2:
        totals: Array = stats.amounts.T / (problem.class_weights or 1.0)
        rare = int(totals[0].argmin())
        flagged = (
            ends & (totals[:, rare] >= totals.sum(axis=1) * FLAG_PURITY) & (stats.rows >= FLAG_ROWS)
        )
        if (covered := totals[flagged, rare].sum() / totals[0, rare]) >= FLAG_COVERAGE:
            yield (
                f"{name!r} alone picks out {covered:.0%} of {problem.classes[rare]!r} and next to "
                f"nothing else: a likely leak. {advice}"
            )


def _why_a_leaf(problem: Problem, tree: GrowingTree) -> str:
    options = problem.plan.options
    if not problem.target.may_gain(tree.stats)[0]:
        return "the target has only one value"
    if not problem.candidates:
        return "there is no usable feature"
    if options.max_depth == 0 or options.max_leaves == 1:
        return "max_depth or max_leaves allows no split"
    if ((problem.distinct + (problem.missing > 0))[problem.candidates] <= 1).all():
        return "every feature is constant"
    limits = [
        name
        for name in ("min_samples_leaf", "min_samples_split", "min_gain", "monotone", "max_leaves")
        if getattr(options, name)
    ]
    within = f" within {' and '.join(limits)}" if limits else ""
    if options.is_default_tree:
        return f"no split{within} does better than chance would (prune='none' splits regardless)"
    was_found = tree.splits.feature[0] >= 0
    if options.algorithm != "c45":
        return f"no useful split fits{within}" if was_found else f"no split{within} is possible"
    if was_found:
        return f"splits were found, but none{within} lowers the errors enough for C4.5's pruning"
    return f"no split{within} passes C4.5's tests of gain and branch size"
