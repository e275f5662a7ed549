"""The CASE form: a tree or a sum of trees, with any answers at its nodes, as one SQL expression.

A row that lacks a feature may be *spread* over a node's children. The CASE of whole rows gives it
null, and a *blend* then adds up the answers of its pieces, each times its share.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from plentropy.measures.formulas import TIE
from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import conditions_of, parent_array
from plentropy.sql.choices import Choice, Choices, Outcome, nesting
from plentropy.sql.conditions import LINE_WIDTH, Predicates, all_of
from plentropy.sql.text import FLAT_TERMS, added

MAX_NODES = 20_000
MAX_BRANCHES = 60_000
"""Over all of a writer's expressions: probabilities and blends repeat the tree for each class."""
BRANCHES_A_TERM = 5
"""A term of a blend costs DuckDB's planner about this many branches' memory."""
READABLE_NESTING = 8
"""Up to this depth, CASE nests wherever that spares a test."""


class _Case(NamedTuple):
    clauses: list[tuple[str, _Case | str]]
    otherwise: str


class CaseWriter:
    """Each method takes one answer for each row of the node table."""

    def __init__(self, tree: NodeTable, predicates: Predicates) -> None:
        self.predicates, self.dialect, self._branches = predicates, predicates.dialect, 0
        if (size := tree.frame.height) > MAX_NODES:
            raise self.dialect.too_large(f"it has {size:,} nodes, over {MAX_NODES:,}")
        self._is_sum, self._depth = tree.is_sum, tree.frame["depth"].to_numpy().max()
        self._children: list[list[tuple[Condition, int]]] = [[] for _ in range(size)]
        self._roots: list[int] = []
        never_null, tests = frozenset(predicates.not_null), iter(conditions_of(tree))
        self.known = [never_null] * size
        """The features that no whole row lacks at each node."""
        self._known_in_pieces = [never_null] * size
        for child, parent in enumerate(parent_array(tree.frame).tolist()):
            if parent < 0:
                self._roots.append(child)
                continue
            self._children[parent].append((test := next(tests), child))
            for known, lacking in (
                (self.known, test.missing_share == 1),
                (self._known_in_pieces, test.missing_share > 0),
            ):
                same = lacking or test.feature in known[parent]
                known[child] = known[parent] if same else known[parent] | {test.feature}
        self.blends = any(self._spreads(node, self.known) for node in range(size))
        """Whether any row can be spread."""

    def whole(self, answers: Sequence[str]) -> list[str]:
        """For each tree, the answer of the deepest node that holds the whole row."""
        outcomes = self._outcomes(answers, self.known, None)
        *others, last = (outcomes[root] for root in self._roots)
        return [*map(self._text, others), self._checked(last)]

    def whole_or(self, answers: Sequence[str], if_spread: str | None) -> str:
        """A single tree's answer for a whole row, or else `if_spread`."""
        if if_spread is None:
            return self.whole(answers)[0]
        whole = self._checked(self._outcomes(answers, self.known, "NULL")[0])
        indented = self.dialect.indented
        return f"COALESCE(\n{indented(whole)},\n{indented(if_spread)}\n)"

    def total(self, values: Sequence[float]) -> str:
        """A double: the value where the row stops, blended over pieces or added over trees."""
        dialect = self.dialect
        if self._is_sum:
            outcomes = self._outcomes(values, self.known, None)
            trees = [outcomes[root] for root in self._roots]
            base = dialect.double(math.fsum(map(_constant, trees)))
            terms = [self._text(each) for each in trees if isinstance(each, Choice)]
            return added([self.checked([], base), *terms], flat=FLAT_TERMS)
        is_plain = dialect.reads_plainly(values)
        texts = [repr(value) if is_plain else dialect.double(value) for value in values]
        mean = self.whole_or(texts, self.blend(values) if self.blends else None)
        return dialect.as_double(mean) if is_plain else mean

    def checked(self, clauses: Sequence[tuple[str, _Case | str]], otherwise: str) -> str:
        """A CASE that first checks what the tests written so far take for granted."""
        checks = [
            (test + "\n " * (len(test) + len(result) > LINE_WIDTH), result)
            for test, result in self.predicates.checks()
        ]
        return self._written(_Case([*checks, *clauses], otherwise))

    def count(self, branches: int) -> None:
        self._branches += branches
        if self._branches > MAX_BRANCHES:
            raise self.dialect.too_large(f"it needs over {MAX_BRANCHES:,} branches")

    # Outcomes

    def _spreads(self, node: int, known: list[frozenset[str]]) -> bool:
        return any(
            0 < test.missing_share < 1 and test.feature not in known[node]
            for test, _ in self._children[node]
        )

    def _outcomes(
        self, answers: Sequence[Outcome], known: list[frozenset[str]], if_spread: str | None
    ) -> list[Outcome]:
        """Each node's subtree as an outcome, for whole rows."""
        choices, outcomes = Choices(), list(answers)
        for node in reversed(range(len(outcomes))):
            children, own = self._children[node], answers[node]
            if all(outcomes[child] == own for _, child in children) and (
                not if_spread or not self._spreads(node, known)
            ):
                continue
            self.count(len(children))
            heirs = (outcomes[child] for test, child in children if test.missing_share == 1)
            missing: Outcome | None = next(heirs, own)
            if children[0][0].feature in known[node]:
                missing = None
            elif if_spread and self._spreads(node, known):
                missing = if_spread
            branches = [(test, outcomes[child]) for test, child in children]
            outcomes[node] = choices.between(branches, own, missing)
        return outcomes

    def blend(self, values: Sequence[float]) -> str:
        """The mean of the values where a row's pieces end, by their shares."""
        if self._depth > (limit := self.dialect.max_blend_depth):
            raise self.dialect.too_large(
                f"it blends missing values over {self._depth:,} levels, and the limit is {limit}"
            )
        known, choices = self._known_in_pieces, Choices()
        # Where nothing below a node spreads, this is its blend. Other nodes are replaced below.
        blends = self._outcomes(values, known, None)
        spread_below = [False] * len(blends)
        for node in reversed(range(len(blends))):
            children = self._children[node]
            spread_below[node] = self._spreads(node, known) or any(
                spread_below[child] for _, child in children
            )
            if not spread_below[node]:
                continue
            may_lack = children[0][0].feature not in known[node]
            # Children with one value share a CASE. Each other child is a term of its own.
            fixed = [(test, _constant(blends[child])) for test, child in children]
            missing = _share_out(fixed, values[node]) if may_lack else None
            shared = choices.between(fixed, values[node], missing)
            terms = [
                self._term(test, self._text(blends[child]), may_lack)
                for test, child in children
                if not isinstance(blends[child], float)
            ]
            # The deepest term comes first, where it costs a parser the least stack.
            terms.sort(key=len, reverse=True)
            self.count(BRANCHES_A_TERM * len(terms))
            if terms and shared != 0:
                terms.append(self._text(shared))
            blends[node] = added(terms) if terms else shared
        return self._text(blends[0])

    def _term(self, test: Condition, value: str, may_lack: bool) -> str:
        """A child's blend, times the share of the row that enters it."""
        share = test.missing_share if may_lack else None
        weight = Choices().between([(test, 1.0)], 0.0, share)
        enters = self.predicates.passes(test)
        if share:
            enters += f" OR {self.predicates.missing(test.feature, test.dtype)}"
        return self.dialect.weighted(value, self._text(weight, one_line=True), enters)

    # Text

    def _checked(self, outcome: Outcome) -> str:
        return self.checked(*self._outermost(outcome))

    def _text(self, outcome: Outcome, *, one_line: bool = False) -> str:
        case = self._outermost(outcome)
        if one_line and case.clauses:
            whens = " ".join(f"WHEN {test} THEN {result}" for test, result in case.clauses)
            return f"CASE {whens} ELSE {case.otherwise} END"
        return self._written(case)

    def _written(self, case: _Case | str) -> str:
        if isinstance(case, str) or not case.clauses:
            return case if isinstance(case, str) else case.otherwise
        clauses = [(test, self._written(result)) for test, result in case.clauses]
        return self.dialect.case(clauses, case.otherwise)

    def _outermost(self, outcome: Outcome) -> _Case:
        if nesting(outcome) > (limit := self.dialect.max_case_nesting):
            raise self.dialect.too_large(f"CASE may nest only {limit} deep")
        return self._case(outcome, max(nesting(outcome), min(limit, READABLE_NESTING)))

    def _case(self, outcome: Outcome, room: int) -> _Case:
        """A CASE that nests at most `room` deep.

        One outcome of each choice needs no test: its rows fall through to the next WHEN. So however
        deep the tree, CASE need nest no deeper than the logarithm of its size.
        """
        clauses: list[tuple[str, _Case | str]] = []
        while isinstance(outcome, Choice):
            last = _untested(outcome, room)
            for test, result in self._clauses(outcome, last):
                below = self._case(result, room - 1)
                # No later WHEN takes the rows that this one takes, unless they are missing.
                falls_alike = last == below.otherwise and result != outcome.missing
                if falls_alike and len(below.clauses) == 1:
                    clauses.append((all_of([test, below.clauses[0][0]]), below.clauses[0][1]))
                else:
                    clauses.append((test, below if below.clauses else below.otherwise))
            outcome = last
        if isinstance(outcome, str):
            return _Case(clauses, outcome)
        return _Case(
            clauses, str(int(outcome)) if outcome in (0, 1) else self.dialect.double(outcome)
        )

    def _clauses(self, choice: Choice, last: Outcome) -> list[tuple[str, Outcome]]:
        """A test for each outcome but `last`."""
        predicates, missing = self.predicates, choice.missing
        passes = predicates.passes_known if missing == last else predicates.passes
        tests = {
            outcome: " OR ".join(map(passes, conditions))
            for outcome, conditions in choice.arms.items()
            if outcome != last
        }
        clauses = []
        if missing is not None and missing != last:
            # This goes first, since NaN may pass the other tests.
            lacks = predicates.missing(choice.feature, choice.dtype)
            clauses.append(
                (f"{tests.pop(missing)} OR {lacks}" if missing in tests else lacks, missing)
            )
        clauses += [(test, outcome) for outcome, test in tests.items()]
        if choice.rest is not None and choice.rest != last:
            others = [f"NOT ({predicates.passes(test)})" for test in choice.arms.get(last, ())]
            if missing == last:
                others.append(predicates.known(choice.feature, choice.dtype))
            clauses.append((all_of(others), choice.rest))
        return clauses


def _untested(choice: Choice, room: int) -> Outcome:
    """The outcome whose test would be longest, unless another is too deep to be nested."""
    deepest = max(reversed(choice.outcomes), key=nesting)
    if nesting(deepest) >= room:
        return deepest
    if choice.rest is not None:
        return choice.rest
    return (
        choice.missing if choice.missing in choice.arms else max(reversed(choice.arms), key=nesting)
    )


def _constant(blend: Outcome) -> float:
    return blend if isinstance(blend, float) else 0.0


def _share_out(children: Sequence[tuple[Condition, float]], own: float) -> float:
    """The mean of the children's values by share. What their shares leave over stops here."""
    pieces = [(test.missing_share, value) for test, value in children if test.missing_share]
    if (left := 1 - sum(share for share, _ in pieces)) > TIE:
        pieces.append((left, own))
    if len({value for _, value in pieces}) == 1:
        return pieces[0][1]
    return sum(share * value for share, value in pieces)
