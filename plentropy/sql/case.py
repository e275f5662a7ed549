"""The CASE form: the whole tree written into one SELECT."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from plentropy._core.roles import class_names
from plentropy.errors import LimitError
from plentropy.measures.formulas import TIE
from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import Node, breadth_first, from_table
from plentropy.nodes.schema import ABOVE, AT_MOST, KNOWN, NodeTable
from plentropy.sql.conditions import NEVER, Dialect
from plentropy.sql.text import indented

MAX_NODES = 20_000
MAX_BRANCHES = 60_000
"""Over all the query's expressions: probabilities and blends repeat the tree for each class."""
BRANCHES_A_TERM = 5
"""A term of a blend costs DuckDB's planner about this many branches' memory."""


def case_sql(
    tree: NodeTable, table: str | Sequence[str], outputs: Sequence[str], dialect: Dialect
) -> str:
    source = dialect.table(table)
    header = tree.header
    writer = _Writer(tree, dialect)
    columns = [dialect.input_columns(outputs), f"{writer.prediction()} AS prediction"]
    if "probability" in outputs and header.classes is not None:
        values = [writer.value(position) for position in range(len(header.classes))]
        columns += dialect.probability_columns(class_names(header.classes), values)
    if "node_id" in outputs:
        columns.append(f"{writer.node_id()} AS node_id")
    return f"SELECT {columns[0]},\n" + ",\n".join(map(indented, columns[1:])) + f"\nFROM {source}"


def _too_large(reason: str) -> LimitError:
    return LimitError(
        f"This tree is too large for a CASE query: {reason}. Use DuckDB's join form, "
        "to_sql(table, nodes=...) or --nodes, or prune the tree."
    )


def _test(child: Node) -> Condition:
    assert child.condition is not None
    return child.condition


def _spreads(node: Node) -> bool:
    return any(0 < _test(child).missing_share < 1 for child in node.children)


def _takes_every_value(node: Node) -> bool:
    """Whether each known value has a child to go to."""
    tests = {test.operator: test.threshold for test in map(_test, node.children)}
    return KNOWN in tests or ({AT_MOST, ABOVE} <= tests.keys() and tests[AT_MOST] == tests[ABOVE])


def _sum(terms: Sequence[str]) -> str:
    """Add in pairs, so that a thousand terms nest ten deep."""
    if len(terms) <= 3:
        return "\n+ ".join(terms)
    middle = len(terms) // 2
    return f"{_sum(terms[:middle])}\n+ ({_sum(terms[middle:])})"


class _Writer:
    def __init__(self, tree: NodeTable, dialect: Dialect) -> None:
        if tree.frame.height > MAX_NODES:
            raise _too_large(f"it has {tree.frame.height:,} nodes, over {MAX_NODES:,}")
        self._header, self._dialect, self._branches = tree.header, dialect, 0
        linked = from_table(tree)
        for node_id in tree.frame.filter("is_leaf")["node_id"]:
            linked[node_id].children = ()
        self._ids = {node: node_id for node_id, node in linked.items()}
        self._nodes = breadth_first(next(iter(linked.values())))
        self._sizes: dict[Node, int] = {}
        heights: dict[Node, int] = {}
        for node in reversed(self._nodes):
            self._sizes[node] = 1 + sum(self._sizes[child] for child in node.children)
            heights[node] = max((heights[child] + 1 for child in node.children), default=0)
        self._blends = any(map(_spreads, self._nodes))
        if self._blends and (depth := heights[self._nodes[0]]) > dialect.max_blend_depth:
            raise _too_large(
                f"it blends missing values over {depth:,} levels, and {dialect.name} "
                f"takes {dialect.max_blend_depth}"
            )

    def prediction(self) -> str:
        header, dialect = self._header, self._dialect
        if header.classes is None:
            return dialect.typed(self.value(0), header.prediction_dtype)
        labels = dialect.literals(header.classes)
        whole = self._walk(self._nodes[0], lambda node: labels[node.label], null_if_spread=True)
        if self._blends:
            scores = [self._blend(position) for position in range(len(labels))]
            if header.class_weights:
                weights = map(dialect.double, header.class_weights)
                scores = [f"({s}) * {weight}" for s, weight in zip(scores, weights, strict=True)]
            tie = header.label_tolerance
            whole = self._whole_or(whole, dialect.first_largest(scores, labels, tie))
        return (
            dialect.typed(whole, header.classes.dtype)
            if header.classes.dtype.is_integer()
            else whole
        )

    def value(self, position: int) -> str:
        """One class's probability, or the predicted number."""

        def answer(node: Node) -> str:
            return self._dialect.double(node.answer[position])

        whole = self._walk(self._nodes[0], answer, null_if_spread=True)
        return self._whole_or(whole, self._blend(position)) if self._blends else whole

    def node_id(self) -> str:
        found = self._walk(self._nodes[0], lambda node: str(self._ids[node]), null_if_spread=False)
        return self._dialect.typed(found, pl.Int64())

    @staticmethod
    def _whole_or(whole: str, blended: str) -> str:
        return f"COALESCE(\n{indented(whole)},\n{indented(blended)}\n)"

    def _count(self, branches: int) -> None:
        self._branches += branches
        if self._branches > MAX_BRANCHES:
            raise _too_large(f"it needs over {MAX_BRANCHES:,} branches")

    def _missing(self, node: Node) -> str:
        test = _test(node.children[0])
        return self._dialect.missing(self._dialect.identifier(test.feature), test.dtype)

    def _walk(
        self, node: Node, answer: Callable[[Node], str], *, null_if_spread: bool, nesting: int = 1
    ) -> str:
        """The answer of the node where a whole row stops.

        Rows for the largest child fall through to the next WHEN, so however deep the tree,
        CASE nests no deeper than the logarithm of its size.
        """
        if node.children and nesting > (limit := self._dialect.max_case_nesting):
            raise _too_large(f"{self._dialect.name} nests CASE only {limit} deep")
        takes = self._dialect.takes
        clauses: list[tuple[str, str]] = []
        while node.children:
            self._count(len(node.children))
            largest = max(reversed(node.children), key=self._sizes.__getitem__)
            spreads = null_if_spread and _spreads(node)
            if spreads:
                clauses.append((self._missing(node), "NULL"))
            for child in node.children:
                if child is not largest:
                    below = self._walk(
                        child, answer, null_if_spread=null_if_spread, nesting=nesting + 1
                    )
                    clauses.append((takes(_test(child)), below))
            placed = spreads or any(_test(child).missing_share == 1 for child in node.children)
            if not (placed and _takes_every_value(node)):
                if not largest.children:
                    clauses.append((takes(_test(largest)), answer(largest)))
                    break
                clauses.append((takes(_test(largest), negated=True), answer(node)))
            node = largest
        lines = [f"WHEN {test} THEN {result}" for test, result in clauses]
        body = indented("\n".join([*lines, f"ELSE {answer(node)}"]))
        return f"CASE\n{body}\nEND" if clauses else answer(node)

    def _blend(self, position: int) -> str:
        """One value, averaged over every node that a piece of the row reaches."""
        dialect, zero = self._dialect, self._dialect.double(0)
        sums: dict[Node, str | None] = {}  # None where the whole subtree answers 0
        for node in reversed(self._nodes):
            own = node.answer[position]
            if not node.children:
                sums[node] = dialect.double(own) if own else None
                continue
            missing, terms = self._missing(node), []
            # The deepest term comes first, where it costs a parser the least stack.
            for child in sorted(node.children, key=self._sizes.__getitem__, reverse=True):
                if below := sums.pop(child):
                    terms.append(self._term(child, missing, below))
            if own and (stopped := self._stopped_share(node, missing)):
                terms.append(f"{dialect.double(own)} * {stopped}")
            self._count(BRANCHES_A_TERM * len(terms))
            sums[node] = _sum(terms) if terms else None
        return sums[self._nodes[0]] or zero

    def _term(self, child: Node, missing: str, below: str) -> str:
        dialect = self._dialect
        share, passes = dialect.double(_test(child).missing_share), dialect.passes(_test(child))
        if not child.children:
            return f"{below} * CASE WHEN {missing} THEN {share} WHEN {passes} THEN 1 ELSE 0 END"
        return dialect.weighted_subtree(below, missing, share, passes)

    def _stopped_share(self, node: Node, missing: str) -> str | None:
        """The share of a row that goes to none of the node's children, if that can happen."""
        tests = [_test(child) for child in node.children]
        rest = 1 - sum(test.missing_share for test in tests)
        if_missing = f"WHEN {missing} THEN {self._dialect.double(rest) if rest > TIE else 0}"
        if _takes_every_value(node):
            return f"CASE {if_missing} ELSE 0 END" if rest > TIE else None
        self._count(len(tests))
        passed = [
            f"WHEN {test} THEN 0" for test in map(self._dialect.passes, tests) if test != NEVER
        ]
        return " ".join(["CASE", if_missing, *passed, "ELSE 1 END"])
