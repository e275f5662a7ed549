"""Pruning from the nodes alone: the cost-complexity sequence, and the best tree of a size."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence

import polars as pl

from plentropy.errors import require_choice
from plentropy.measures.formulas import TIE
from plentropy.nodes.model import Node, breadth_first, from_table
from plentropy.nodes.schema import Header, NodeTable

Risk = Callable[[Node], float]


def risk_of(header: Header, risk: str = "errors") -> Risk:
    require_choice("risk", risk, ("errors", "impurity"))
    if header.classes is None or risk == "impurity":
        return lambda node: node.cost
    return lambda node: sum(node.totals) - max(node.totals)


def subtree_roots(root: Node, header: Header) -> Sequence[Node]:
    """The root; or with `over`, each group's. The splits above these are never pruned."""
    roots: Sequence[Node] = [root]
    for _ in header.options.get("over") or ():
        roots = [child for node in roots for child in node.children or [node]]
    return roots


def record_complexities(root: Node, header: Header, risk: str = "errors") -> None:
    """Mark each split with the price per leaf, over the root's risk, at which it is pruned away.

    A split lasts as long as it and the best of its descendants together still earn that price.
    """
    measure = risk_of(header, risk)
    scale = measure(root) or 1.0
    for node in breadth_first(root):
        node.complexity = math.inf
    for subtree in subtree_roots(root, header):
        inner = [node for node in breadth_first(subtree) if node.children]
        heaps: dict[Node, list[tuple[float, float, int]]] = {}
        for node in reversed(inner):
            below = sorted((heaps.pop(child) for child in node.children if child.children), key=len)
            heap = below.pop() if below else []
            for smaller in below:
                for block in smaller:
                    heapq.heappush(heap, block)
            saved = (measure(node) - sum(map(measure, node.children))) / scale
            leaves = max(1, len(node.children) - 1)
            while heap and -heap[0][0] >= saved / leaves:
                _, more_saved, more_leaves = heapq.heappop(heap)
                saved, leaves = saved + more_saved, leaves + more_leaves
            heapq.heappush(heap, (-saved / leaves, saved, leaves))
            heaps[node], node.complexity = heap, saved / leaves if saved > TIE * TIE**0.5 else 0.0
        for node in inner:
            for child in node.children:
                child.complexity = min(child.complexity or 0.0, node.complexity or 0.0)


def pruning_path(table: NodeTable, risk: str) -> pl.DataFrame:
    """One row per tree of the sequence, smallest first, with the least complexity that gives it."""
    header, root = table.header, next(iter(from_table(table).values()))
    record_complexities(root, header, risk)
    measure = risk_of(header, risk)
    inner = [node for node in breadth_first(root) if node.children]
    rows, splits, leaves, total = [], 0, 1, measure(root)
    previous = math.inf
    for node in sorted(inner, key=lambda node: -(node.complexity or 0.0)):
        complexity = node.complexity or 0.0
        if complexity < previous * (1 - TIE):
            rows.append((complexity, splits, leaves, max(0.0, total)))
            previous = complexity
        if not complexity:
            break
        splits, leaves = splits + 1, leaves + len(node.children) - 1
        total -= measure(node) - sum(map(measure, node.children))
    if previous:
        rows.append((0.0, splits, leaves, max(0.0, total)))
    schema = {"complexity": pl.Float64, "splits": pl.Int64, "leaves": pl.Int64, "risk": pl.Float64}
    path = pl.DataFrame(rows, schema=schema, orient="row")
    return path.with_columns(relative_risk=pl.col("risk") / (measure(root) or 1.0))


def cut_at(root: Node, complexity: float) -> None:
    """Prune the splits whose recorded complexity is no more than `complexity`."""
    for node in breadth_first(root):
        if node.children and (node.complexity or 0.0) <= complexity * (1 + TIE):
            node.children = ()


def limit_leaves(root: Node, most: int, risk: Risk) -> None:
    """Keep the subtree of least risk among those of at most `most` leaves."""
    nodes = breadth_first(root)
    if sum(not node.children for node in nodes) <= most:
        return
    slack = risk(root) * TIE
    # least[node][n] is the least risk with up to n + 1 leaves; plans say how to share them out.
    least: dict[Node, list[float]] = {}
    plans: dict[Node, list[list[int]]] = {}
    for node in reversed(nodes):
        risks = [risk(node)]
        below = [least.pop(child) for child in node.children]
        if 0 < len(below) <= most:
            together, plans[node] = [0.0], []
            for theirs in below:
                together, taken = _shared(together, theirs, most - len(below) + 1, slack)
                plans[node].append(taken)
            risks = risks * (len(below) - 1) + [min(risks[0], each) for each in together]
        least[node] = risks
        if len(risks) > 1:
            useful = next((n for n, each in enumerate(risks) if each < risks[0] - slack), math.inf)
            plans[node].append([int(min(useful, most))])
    pending = [(root, most - 1)]
    for node, spare in pending:
        if (
            node not in plans
            or len(plans[node]) <= len(node.children)
            or spare < plans[node][-1][0]
        ):
            node.children = ()
            continue
        spare -= len(node.children) - 1
        for child, taken in reversed(list(zip(node.children, plans[node], strict=False))):
            spare = min(spare, len(taken) - 1)
            pending.append((child, taken[spare]))
            spare -= taken[spare]


def _shared(
    first: list[float], second: list[float], longest: int, slack: float
) -> tuple[list[float], list[int]]:
    """For each number of spare leaves, the least summed risk and how many `second` takes."""
    risks, taken = [], []
    for spare in range(min(longest, len(first) + len(second) - 1)):
        options = range(max(0, spare - len(first) + 1), min(spare, len(second) - 1) + 1)
        sums = [first[spare - n] + second[n] for n in options]
        floor = min(sums)
        risks.append(floor)
        taken.append(
            next(n for n, each in zip(options, sums, strict=True) if each <= floor + slack)
        )
    return risks, taken
