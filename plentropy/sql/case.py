"""The CASE form: a tree, with any answers at its nodes, as one SQL expression.

A row that lacks a feature may be *spread* over a node's children. The CASE of whole rows gives it
null, and a *blend* then adds up the answers of its pieces, each times its share.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from plentropy.measures.formulas import TIE
from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import conditions_of, parent_positions
from plentropy.sql.choices import Choice, Choices, Outcome, nesting
from plentropy.sql.conditions import LINE_WIDTH, Predicates, all_of

MAX_NODES = 20_000
MAX_BRANCHES = 60_000
"""Over all of a writer's expressions: probabilities and blends repeat the tree for each class."""
BRANCHES_A_TERM = 5
"""A term of a blend costs DuckDB's planner about this many branches' memory."""
READABLE_NESTING = 8
"""Up to this depth, CASE nests wherever that spares a test."""
PAIRED_CLASSES = 3
"""Up to this many, a blend for each pair of classes is no longer than one for each class."""


class _Case(NamedTuple):
    clauses: list[tuple[str, _Case | str]]
    otherwise: str


class CaseWriter:
    """Each method takes one answer for each row of the node table."""

    def __init__(self, tree: NodeTable, predicates: Predicates) -> None:
        self._predicates, self._dialect, self._branches = predicates, predicates.dialect, 0
        if (size := tree.frame.height) > MAX_NODES:
            raise self._dialect.too_large(f"it has {size:,} nodes, over {MAX_NODES:,}")
        self._children: list[list[tuple[Condition, int]]] = [[] for _ in range(size)]
        # The features that no whole row lacks at each node, and those that no piece of one does.
        never_null = frozenset(predicates.not_null)
        self._known, self._known_in_pieces = [never_null], [never_null]
        parents, depths = parent_positions(tree.frame).to_list()[1:], [0]
        for child, (parent, test) in enumerate(zip(parents, conditions_of(tree), strict=True), 1):
            self._children[parent].append((test, child))
            depths.append(depths[parent] + 1)
            for known, lacking in (
                (self._known, test.missing_share == 1),
                (self._known_in_pieces, test.missing_share > 0),
            ):
                same = lacking or test.feature in known[parent]
                known.append(known[parent] if same else known[parent] | {test.feature})
        self._depth = max(depths)
        self.blends = any(self._spreads(node, self._known) for node in range(size))
        """Whether any row can be spread."""

    def whole(self, answers: Sequence[str], *, if_spread: str | None = None) -> str:
        """The answer, as SQL, of the deepest node that holds the whole row; or else `if_spread`."""
        return self._checked(self._outcomes(answers, self._known, if_spread)[0])

    def mean(self, values: Sequence[float]) -> str:
        """A double: the value of the node where the row stops, or the blend of its pieces'."""
        dialect = self._dialect
        is_plain = dialect.reads_plainly(values)
        texts = [repr(value) if is_plain else dialect.double(value) for value in values]
        blend = self._blend(values) if self.blends else None
        mean = self._whole_or(texts, blend)
        return dialect.as_double(mean) if is_plain else mean

    def label(
        self,
        own: Sequence[str],
        labels: Sequence[str],
        scores: Sequence[Sequence[float]],
        tie: float,
    ) -> str:
        """A whole row's `own` label. A spread row's is the first with the largest blended score.

        `scores` has a number for each of `labels`. Two tie if they differ by `tie` × their sum.
        """
        if not self.blends or len(labels) == 1:
            return self.whole(own)
        positions = range(len(labels))
        if self._dialect.greatest and len(labels) > PAIRED_CLASSES:
            blends = [self._blend([each[k] for each in scores]) for k in positions]
            return self._whole_or(own, self._dialect.first_largest(blends, labels, tie))
        # A lead is linear in the scores, so it can be blended itself. Once the earlier labels
        # have lost, a label wins if it leads each later one.
        slack, lines = [tie * sum(each) for each in scores], []
        for first in positions[:-1]:
            leads = (
                [each[first] - each[later] + more for each, more in zip(scores, slack, strict=True)]
                for later in positions[first + 1 :]
            )
            tests = [f"(\n{self._dialect.indented(self._blend(lead))}\n) >= 0" for lead in leads]
            lines.append(f"WHEN {' AND '.join(tests)} THEN {labels[first]}")
        body = self._dialect.indented("\n".join([*lines, f"ELSE {labels[-1]}"]))
        return self._whole_or(own, f"CASE\n{body}\nEND")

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
        self._count(len(answers) - 1)
        choices, outcomes = Choices(), list(answers)
        for node in reversed(range(len(outcomes))):
            if children := self._children[node]:
                heirs = (outcomes[child] for test, child in children if test.missing_share == 1)
                missing: Outcome | None = next(heirs, answers[node])
                if children[0][0].feature in known[node]:
                    missing = None
                elif if_spread and self._spreads(node, known):
                    missing = if_spread
                branches = [(test, outcomes[child]) for test, child in children]
                outcomes[node] = choices.between(branches, answers[node], missing)
        return outcomes

    def _whole_or(self, answers: Sequence[str], blend: str | None) -> str:
        if blend is None:
            return self.whole(answers)
        whole, indented = self.whole(answers, if_spread="NULL"), self._dialect.indented
        return f"COALESCE(\n{indented(whole)},\n{indented(blend)}\n)"

    def _blend(self, values: Sequence[float]) -> str:
        if self._depth > (limit := self._dialect.max_blend_depth):
            raise self._dialect.too_large(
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
            self._count(BRANCHES_A_TERM * len(terms))
            if terms and shared != 0:
                terms.append(self._text(shared))
            blends[node] = _sum(terms) if terms else shared
        return self._text(blends[0])

    def _term(self, test: Condition, value: str, may_lack: bool) -> str:
        """A child's blend, times the share of the row that enters it."""
        share = test.missing_share if may_lack else None
        weight = Choices().between([(test, 1.0)], 0.0, share)
        predicates = self._predicates
        enters = predicates.passes(test)
        if share:
            enters += f" OR {predicates.missing(test.feature, test.dtype)}"
        return self._dialect.weighted(value, self._text(weight, one_line=True), enters)

    # Text

    def _count(self, branches: int) -> None:
        self._branches += branches
        if self._branches > MAX_BRANCHES:
            raise self._dialect.too_large(f"it needs over {MAX_BRANCHES:,} branches")

    def _checked(self, outcome: Outcome) -> str:
        case = self._outermost(outcome)
        checks = [
            (test + "\n " * (len(test) + len(result) > LINE_WIDTH), result)
            for test, result in self._predicates.checks()
        ]
        return self._written(_Case([*checks, *case.clauses], case.otherwise))

    def _text(self, outcome: Outcome, *, one_line: bool = False) -> str:
        case = self._outermost(outcome)
        if one_line and case.clauses:
            whens = " ".join(f"WHEN {test} THEN {result}" for test, result in case.clauses)
            return f"CASE {whens} ELSE {case.otherwise} END"
        return self._written(case)

    def _written(self, case: _Case | str) -> str:
        if isinstance(case, str) or not case.clauses:
            return case if isinstance(case, str) else case.otherwise
        lines = [f"WHEN {test} THEN {self._written(result)}" for test, result in case.clauses]
        body = self._dialect.indented("\n".join([*lines, f"ELSE {case.otherwise}"]))
        return f"CASE\n{body}\nEND"

    def _outermost(self, outcome: Outcome) -> _Case:
        if nesting(outcome) > (limit := self._dialect.max_case_nesting):
            raise self._dialect.too_large(f"CASE may nest only {limit} deep")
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
            clauses, str(int(outcome)) if outcome in (0, 1) else self._dialect.double(outcome)
        )

    def _clauses(self, choice: Choice, last: Outcome) -> list[tuple[str, Outcome]]:
        """A test for each outcome but `last`."""
        predicates, missing = self._predicates, choice.missing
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


def _sum(terms: Sequence[str]) -> str:
    """Add in pairs, so that a thousand terms nest ten deep."""
    if len(terms) <= 3:
        return "\n+ ".join(terms)
    middle = len(terms) // 2
    return f"{_sum(terms[:middle])}\n+ ({_sum(terms[middle:])})"
