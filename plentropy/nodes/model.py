"""A tree as linked nodes, which is how it is grown and pruned, and its way to and from a table."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import polars as pl

from plentropy._core.columns import dtype_to_text
from plentropy.measures.formulas import TIE, Criterion
from plentropy.nodes.conditions import Condition, exact_threshold, in_words, stored_threshold
from plentropy.nodes.schema import FORMAT_VERSION, Header, NodeTable, node_schema


@dataclass(slots=True, eq=False)
class Node:
    rows: float = 0.0
    totals: list[float] = field(default_factory=list)
    """Weight per class, class weights included; for regression, the one total weight."""
    cost: float = 0.0
    """Weight × impurity."""
    answer: list[float] = field(default_factory=list)
    """Probability per class; for regression, the one predicted value."""
    label: int = 0
    """The predicted class's position."""
    condition: Condition | None = None
    children: Sequence[Node] = ()
    gain: float | None = None
    split_missing: float | None = None
    training_missing: float | None = None
    complexity: float | None = None


AnyNode = TypeVar("AnyNode", bound=Node)


def breadth_first(root: AnyNode) -> list[AnyNode]:
    """Parents before children, so the reverse works bottom-up with no recursion."""
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)  # type: ignore[arg-type]
    return nodes


def first_largest(values: Sequence[float], tolerance: float = TIE) -> int:
    """The position of the largest value; near ties go to the earlier one."""
    floor = max(values) - tolerance * sum(values)
    position = 0
    while values[position] < floor:
        position += 1
    return position


def class_costs(criterion: Criterion, totals: Sequence[Sequence[float]]) -> pl.Series:
    """The cost of each list of class totals."""
    flat = pl.Series([total for each in totals for total in each], dtype=pl.Float64)
    shape = (len(totals), len(totals[0]))
    terms = criterion.term(flat).reshape(shape).arr.sum()
    return criterion.cost(flat.reshape(shape).arr.sum(), terms).clip(0.0)


def to_table(root: Node, header: Header) -> NodeTable:
    """Number the nodes breadth first and write them out."""
    nodes = breadth_first(root)
    parents = [number for number, node in enumerate(nodes) for _ in node.children]
    depths = [0]
    for parent in parents:
        depths.append(depths[parent] + 1)
    label = pl.Float64() if header.classes is None else header.classes.dtype
    schema = node_schema(label)
    values: dict[str, Any] = {
        "node_id": range(len(nodes)),
        "parent_id": [None, *parents],
        "depth": depths,
        "is_leaf": [not node.children for node in nodes],
        "rows": [node.rows for node in nodes],
        "impurity": [node.cost / (sum(node.totals) or 1.0) for node in nodes],
        **_split_columns(nodes),
        **_test_columns(nodes[1:], [bool(nodes[parent].split_missing) for parent in parents]),
        **_answer_columns(nodes, header),
    }
    everywhere = {
        "classes": None,
        "target": header.target,
        "target_dtype": dtype_to_text(header.target_dtype),
        "format_version": FORMAT_VERSION,
        "tree": 0,
        **dict.fromkeys(("mean", "quantiles", "forced", "score", "positive", "cutoff", "costs")),
    }
    on_root = {
        "class_weights": header.class_weights,
        "options": json.dumps(header.options, ensure_ascii=False, default=_plain_number),
        "summary": json.dumps(header.summary, ensure_ascii=False),
    }
    columns = []
    for name, dtype in schema.items():
        if name == "classes" and header.classes is not None:
            series = header.classes.implode().alias(name).new_from_index(0, len(nodes))
        elif name in everywhere:
            series = pl.Series(name, [everywhere[name]], dtype).new_from_index(0, len(nodes))
        elif name in on_root:
            series = pl.Series(name, [on_root[name]], dtype)
            series = series.append(series.clear(len(nodes) - 1)).rechunk()
        else:
            series = pl.Series(name, values[name], dtype)
        columns.append(series)
    return NodeTable(pl.DataFrame(columns))


def _plain_number(number: Any) -> float:
    """Options may be NumPy's numbers, which JSON does not know."""
    return int(number) if isinstance(number, Integral) else float(number)


def _split_columns(nodes: list[Node]) -> dict[str, list[object]]:
    firsts = [node.children[0].condition if node.children else None for node in nodes]
    return {
        "split_feature": [condition and condition.feature for condition in firsts],
        **{
            name: [getattr(node, name) if node.children else None for node in nodes]
            for name in ("gain", "split_missing", "training_missing", "complexity")
        },
    }


def _test_columns(children: list[Node], saw_missing: list[bool]) -> dict[str, object]:
    tests = [child.condition for child in children if child.condition]
    dtypes = {test.feature: test.dtype for test in tests}
    dtype_texts = {feature: dtype_to_text(dtype) for feature, dtype in dtypes.items()}
    thresholds = [stored_threshold(test.threshold) for test in tests]
    words = [in_words(test, saw_missing=saw) for test, saw in zip(tests, saw_missing, strict=True)]
    return {
        "condition": [None, *words],
        "feature": [None, *(test.feature for test in tests)],
        "feature_dtype": [None, *(dtype_texts[test.feature] for test in tests)],
        "operator": [None, *(test.operator for test in tests)],
        "threshold": [None, *(double for double, _ in thresholds)],
        "threshold_exact": [None, *(numeral for _, numeral in thresholds)],
        "categories": _string_lists([None, *(test.categories for test in tests)]),
        "missing_share": [None, *(test.missing_share for test in tests)],
    }


def _string_lists(lists: list[Sequence[str] | None]) -> pl.Series:
    # Building a List column from Python lists makes one Series per row; slicing one is quicker.
    flat = pl.Series(list(chain.from_iterable(filter(None, lists))), dtype=pl.String)
    lengths = pl.Series([None if each is None else len(each) for each in lists], dtype=pl.Int64)
    starts = (lengths.cum_sum() - lengths).fill_null(0)
    sliced = pl.lit(flat).implode().list.slice(pl.lit(starts), pl.lit(lengths).fill_null(0))
    return pl.select(pl.when(pl.lit(lengths).is_not_null()).then(sliced)).to_series()


def _answer_columns(nodes: list[Node], header: Header) -> dict[str, object]:
    totals = pl.Series([total for node in nodes for total in node.totals], dtype=pl.Float64)
    answers = pl.Series([value for node in nodes for value in node.answer], dtype=pl.Float64)
    if header.classes is None:
        nulls = pl.Series(dtype=pl.List(pl.Float64)).clear(len(nodes))
        return {
            "weight": totals,
            "prediction": answers,
            "class_totals": nulls,
            "probabilities": nulls,
        }
    shape = (len(nodes), len(header.classes))
    if header.class_weights:
        totals = totals / pl.Series(header.class_weights * len(nodes), dtype=pl.Float64)
    return {
        "weight": totals.reshape(shape).arr.sum(),
        "prediction": header.classes.gather([node.label for node in nodes]),
        "class_totals": totals.reshape(shape).arr.to_list(),
        "probabilities": answers.reshape(shape).arr.to_list(),
    }


def from_table(table: NodeTable) -> dict[int, Node]:
    """Link the table's nodes. The result is keyed by node id, with the root first."""
    header = table.header
    frame = table.frame
    labels = [0] * frame.height
    if header.classes is not None:
        positions = pl.int_range(len(header.classes), eager=True)
        labels = frame["prediction"].replace_strict(header.classes, positions).to_list()
    nodes: dict[int, Node] = {}
    for row, label in zip(frame.drop("classes").iter_rows(named=True), labels, strict=True):
        totals = row["class_totals"] or [row["weight"]]
        if header.class_weights:
            totals = [t * w for t, w in zip(totals, header.class_weights, strict=True)]
        nodes[row["node_id"]] = node = Node(
            rows=row["rows"],
            totals=totals,
            cost=row["impurity"] * sum(totals),
            answer=row["probabilities"] or [row["prediction"]],
            label=label,
            children=[],
            gain=row["gain"],
            split_missing=row["split_missing"],
            training_missing=row["training_missing"],
            complexity=row["complexity"],
        )
        if row["parent_id"] is not None:
            node.condition = Condition(
                row["feature"],
                table.features[row["feature"]],
                row["operator"],
                exact_threshold(row["threshold"], row["threshold_exact"]),
                row["categories"],
                row["missing_share"],
            )
            siblings = nodes[row["parent_id"]].children
            assert isinstance(siblings, list)
            siblings.append(node)
    return nodes
