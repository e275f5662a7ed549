"""Contributions and reasons in the CASE form. docs/decisions.md defines them."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plentropy.nodes.conditions import Condition
from plentropy.nodes.explanations import Explanation, base_name
from plentropy.nodes.rules import Allowed
from plentropy.nodes.schema import ABOVE, MISSING, NodeTable
from plentropy.nodes.shape import conditions_of, parent_array
from plentropy.sql.case import CaseWriter
from plentropy.sql.conditions import all_of
from plentropy.sql.dialects.base import Clause
from plentropy.sql.select import Select

FEW_VISITS = 4


def contribution_columns(
    tree: NodeTable, writer: CaseWriter, explained: Explanation
) -> dict[str, str]:
    fields = {base_name(tree): writer.dialect.double(explained.base)}
    for feature in tree.features:
        fields[feature] = writer.total(_by_node(tree, explained, feature, "part"))
    return writer.dialect.struct_columns("contributions", "contribution", fields)


def add_reasons(
    select: Select, tree: NodeTable, writer: CaseWriter, explained: Explanation, k: int
) -> None:
    dialect, k = writer.dialect, min(k, max(1, len(tree.features)))
    if tree.is_sum or writer.blends:
        reasons = _ranked_by_row(select, tree, writer, explained, k)
    else:
        reasons = _ranked_by_node(tree, writer, explained, k)
    items = dict(enumerate(reasons, 1))
    select.outputs |= dialect.list_columns("reasons", "reason", items, pl.String())


def _by_node(tree: NodeTable, explained: Explanation, feature: str, column: str) -> list[float]:
    own, values = explained.parts.filter(feature=pl.lit(feature)), np.zeros(tree.frame.height)
    values[own["node"].to_numpy()] = own[column].to_numpy()
    found: list[float] = values.tolist()
    return found


def _ranked_by_node(
    tree: NodeTable, writer: CaseWriter, explained: Explanation, k: int
) -> list[str]:
    """A row that ends at one node has that node's reasons, but for the features that it lacks."""
    dialect = writer.dialect
    ranked = (
        explained.parts.with_columns((pl.col("points") + 0.5).floor())
        .filter(pl.col("points") > 0)
        .sort(-pl.col("points"), "place")
        .with_columns(rank=pl.int_range(pl.len()).over("node"))
        .filter(pl.col("rank") < k)
    )
    answers = [["NULL"] * tree.frame.height for _ in range(k)]
    for rank, node, feature, reason in ranked["rank", "node", "feature", "reason"].iter_rows():
        words, lacking = dialect.string(reason), dialect.string(f"{feature} {MISSING}")
        if feature not in writer.known[node] and words != lacking:
            lacks = writer.predicates.missing(feature, tree.features[feature])
            words = f"CASE WHEN {lacks} THEN {lacking} ELSE {words} END"
        answers[rank][node] = words
    return [
        writer.whole(each)[0] if set(each) != {"NULL"} else _no_text(writer) for each in answers
    ]


def _no_text(writer: CaseWriter) -> str:
    """A null that has a type, with no need to name one."""
    return "NULLIF({0}, {0})".format(writer.dialect.string(""))


def _ranked_by_row(
    select: Select, tree: NodeTable, writer: CaseWriter, explained: Explanation, k: int
) -> list[str]:
    """Each feature gets a key: its whole points, then its place. Each reason has the next key."""
    dialect, wording = writer.dialect, _Wording(tree, writer, explained)
    raising = set(explained.parts.filter(pl.col("points") > 0)["feature"])
    features = [feature for feature in tree.features if feature in raising]
    count, words = len(features), {}
    for place, feature in enumerate(features, 1):
        text = select.working(f"words_{place}", wording.of(feature))
        points = dialect.indented(writer.total(_by_node(tree, explained, feature, "points")))
        key = f"FLOOR(0.5 + (\n{points}\n)) * {count} + {count - place}"
        words[select.working(f"key_{place}", key)] = text
    reasons, left = [], list(words)
    for rank in range(1, min(k, count) + 1):
        top = select.working(f"top_{rank}", dialect.largest(left), rank)
        clauses = [(f"{top} < {count}", "NULL"), *((f"{top} = {key}", words[key]) for key in words)]
        reasons.append(dialect.case(clauses[:-1], clauses[-1][1]))
        left = [f"CASE WHEN {key} < {top} THEN {key} ELSE -1 END" for key in words]
    return reasons + [_no_text(writer)] * (k - len(reasons))


class _Visit(NamedTuple):
    """A node whose test narrows the reason of each row that comes to it, whole or in part."""

    node: int
    allowed: Allowed
    is_first: bool
    """Whether its parent is a root, so that the feature's value alone decides who comes."""


class _Wording:
    """Writes all the tests on one feature that a row passed, merged as in a rule."""

    def __init__(self, tree: NodeTable, writer: CaseWriter, explained: Explanation) -> None:
        self._features, self._writer, self._terms = tree.features, writer, explained.terms
        self._parents: list[int] = parent_array(tree.frame).tolist()
        children = (node for node, parent in enumerate(self._parents) if parent >= 0)
        self._tests: dict[int, Condition] = dict(zip(children, conditions_of(tree), strict=True))

    def of(self, feature: str) -> str:
        visits = [
            _Visit(
                node,
                Allowed.by(test)._replace(categories=self._terms[node].allowed.categories),
                self._parents[node] not in self._tests,
            )
            for node, test in self._tests.items()
            if test.feature == feature
        ]
        if _agree_on_order(visits):
            visits.sort(key=_tightest_first)
        is_range = all(each.allowed.categories is None for each in visits)
        words: tuple[list[Clause], str]
        if is_range and sum(not each.is_first for each in visits) > FEW_VISITS:
            words = [], self._range(feature, visits)
        else:
            words = self._case(feature, visits, Allowed(), Allowed(), frozenset(), 1)
        dialect, predicates = self._writer.dialect, self._writer.predicates
        if feature in predicates.not_null:
            return dialect.case(*words)
        lacks = predicates.missing(feature, self._features[feature])
        return dialect.case([(lacks, dialect.string(f"{feature} {MISSING}")), *words[0]], words[1])

    def _range(self, feature: str, visits: Sequence[_Visit]) -> str:
        """Each bound is found alone, as `_case` would list every pair of them."""
        dialect, dtype = self._writer.dialect, self._features[feature]
        self._writer.count(2 * len(visits))
        lows, highs, prefixes = [], [], []
        for node, allowed, _ in visits:
            comes, words = self._comes_to(node), allowed.in_words(feature, dtype)
            if allowed.at_most is not None:
                highs.append((comes, dialect.string(words)))
            elif allowed.above is not None:
                lows.append((comes, dialect.string(words)))
                bound = words.removeprefix(f"{feature} {ABOVE} ")
                prefixes.append((comes, dialect.string(f"{bound} < ")))
        low = dialect.case(lows, dialect.string(Allowed().in_words(feature, dtype)))
        if not highs:
            return low
        high = dialect.joined(
            dialect.case(prefixes, dialect.string("")), dialect.case(highs, "NULL")
        )
        return f"COALESCE({high}, {low})"

    def _case(
        self,
        feature: str,
        visits: Sequence[_Visit],
        merged: Allowed,
        possible: Allowed,
        excluded: frozenset[str],
        depth: int,
    ) -> tuple[list[Clause], str]:
        """The clauses and the ELSE for a row whose value is `possible` and not `excluded`."""
        dialect, clauses = self._writer.dialect, []
        for place, (node, allowed, is_first) in enumerate(visits):
            narrowed, passing = merged.narrowed(allowed), possible.narrowed(allowed)
            left = None if passing.categories is None else set(passing.categories) - excluded
            if not passing.known or left == set() or narrowed[:3] == merged[:3]:
                continue
            before = None if possible.categories is None else set(possible.categories) - excluded
            if is_first and passing[:2] == possible[:2] and left == before:
                merged = narrowed
                continue
            if depth > dialect.max_case_nesting:
                raise dialect.too_large(f"the reasons on {feature!r} would nest CASE too deep")
            self._writer.count(1)
            below = self._case(feature, visits[place + 1 :], narrowed, passing, excluded, depth + 1)
            clauses.append((self._comes_to(node), dialect.case(*below)))
            if is_first:
                possible = possible.narrowed(Allowed(allowed.at_most, allowed.above))
                excluded |= set(allowed.categories or ())
        return clauses, dialect.string(merged.in_words(feature, self._features[feature]))

    def _comes_to(self, node: int) -> str:
        """For a row that has the node's own feature."""
        predicates, feature, steps = self._writer.predicates, self._tests[node].feature, []
        while test := self._tests.get(node):
            whole = test._replace(missing_share=float(test.missing_share > 0))
            steps.append(
                predicates.passes(test) if test.feature == feature else predicates.takes(whole)
            )
            node = self._parents[node]
        return all_of(reversed(steps))


def _agree_on_order(visits: Sequence[_Visit]) -> bool:
    """Otherwise a reason lists categories as the last of its tests does, so their order counts."""
    lists = {tuple(each.allowed.categories) for each in visits if each.allowed.categories}
    return all(
        one.narrowed(other) == other.narrowed(one)
        for one, other in combinations((Allowed(categories=each) for each in lists), 2)
    )


def _tightest_first(visit: _Visit) -> tuple[int, Any]:
    """The first bound on each side that a row passes then settles that side."""
    above, at_most, categories, *_ = visit.allowed
    if categories is not None:
        return (0 if visit.is_first else 1), len(categories)
    if above is None:
        return 3, at_most or 0
    # Negating a Decimal would round it.
    return 2, above.copy_negate() if isinstance(above, Decimal) else -above
