"""Pruning against a validation table."""

from __future__ import annotations

from plentropy.io.sources import Data, scan
from plentropy.measures.formulas import TIE
from plentropy.nodes.model import Node, breadth_first, from_table
from plentropy.nodes.pruning import subtree_roots
from plentropy.nodes.schema import NodeTable
from plentropy.revise.visits import labelled_rows, visits


def pruned_by_validation(table: NodeTable, validation: Data, *, top_down: bool) -> Node:
    """Top down, a split must lower the validation errors at once, or growth stops there.

    Bottom up (reduced error), a subtree goes if a leaf in its place makes fewer errors.
    """
    header, nodes = table.header, from_table(table)
    names = scan(validation).collect_schema()
    weight, count = (header.options.get(option) for option in ("weight", "count"))
    rows = labelled_rows(
        table, validation, weight if weight in names else None, count if count in names else None
    )
    reaching, stopping = visits(table, nodes, *rows)
    regression = header.classes is None
    as_leaf = {node: visit.risk(node, regression=regression) for node, visit in reaching.items()}
    risks = dict(as_leaf)
    root = next(iter(nodes.values()))
    for subtree in subtree_roots(root, header):
        for node in reversed(breadth_first(subtree)):
            if not node.children:
                continue
            below = as_leaf if top_down else risks
            as_split = stopping[node].risk(node, regression=regression)
            as_split += sum(below[child] for child in node.children)
            slack = TIE * (as_leaf[node] if regression else sum(reaching[node].totals))
            if as_split < as_leaf[node] - slack or (
                not top_down and as_split <= as_leaf[node] + slack
            ):
                risks[node] = as_split
            else:
                node.children = ()
    return root
