"""Pruning from the nodes alone: the cost-complexity sequence, and the best subtree of a size.

A tree's *risk* is the sum of its leaves' risks. At a price for each leaf, the best subtree keeps
the splits that save more than they cost (Breiman and others, 1984). A split's *complexity* is the
price, as a share of the root's risk, at which it goes.
"""

from __future__ import annotations

import dataclasses
import heapq
import math
import sys

import numpy as np
import polars as pl

from plentropy._core.arrays import Flags, Floats, run_bounds
from plentropy.errors import require_choice
from plentropy.measures.formulas import TIE
from plentropy.nodes.links import Links, breadth_first
from plentropy.nodes.model import OF_SPLITS, header_columns
from plentropy.nodes.monotone import keep_monotone
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix

RISKS = ("errors", "impurity", "log_loss")


def error_risks(totals: Floats, header: Header) -> Floats:
    """The misclassified weight of each node, or its least cost. `totals` has a row per node."""
    if header.costs is not None:
        least: Floats = (totals @ np.array(header.costs)).min(axis=1)
        return least
    totals = totals * header.class_weights if header.class_weights else totals
    errors: Floats = totals.sum(axis=1) - totals.max(axis=1)
    return errors


def risks_of(table: NodeTable, risk: str) -> Floats:
    require_choice("risk", risk, RISKS)
    nodes, header = table.frame, table.header
    weight = nodes["weight"].to_numpy()
    if header.classes is not None:
        totals = as_matrix(nodes["class_totals"])
        if risk == "errors":
            return error_risks(totals, header)
        if risk == "log_loss":
            answers = np.maximum(as_matrix(nodes["probabilities"]), sys.float_info.epsilon)
            losses: Floats = -(totals * np.log(answers)).sum(axis=1)
            return losses
        weight = totals @ np.array(header.class_weights) if header.class_weights else weight
    impurities: Floats = weight * nodes["impurity"].to_numpy()
    return impurities


def fixed_splits(table: NodeTable, links: Links) -> Flags:
    """The splits that are never pruned: those of `over=`, forced ones, and those above them."""
    forced = table.frame["forced"].fill_null(False).to_numpy()
    grouping = links.depth < len(table.header.options.get("over") or ())
    fixed: Flags = (grouping | (links.over_subtrees(forced.astype(int)) > 0)) & links.is_split
    return fixed


def complexities(links: Links, risk: Floats, fixed: Flags) -> Floats:
    """A split lasts as long as it and the best of its descendants together earn the price."""
    saved = (links.saved(risk) / (risk[0] or 1.0)).tolist()
    added, parents = np.maximum(1, links.branches - 1).tolist(), links.parent.tolist()
    free = (links.is_split & ~fixed).nonzero()[0]
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    rates = []
    for node in free[::-1].tolist():
        heap, total, leaves = heaps.pop(node, None) or [], saved[node], added[node]
        while heap and -heap[0][0] >= total / leaves:
            _, more, more_leaves = heapq.heappop(heap)
            total, leaves = total + more, leaves + more_leaves
        heapq.heappush(heap, (-total / leaves, total, leaves))
        rates.append(total / leaves if total > TIE**1.5 else 0.0)
        if siblings := heaps.get(parents[node]):
            heap, smaller = (heap, siblings) if len(heap) > len(siblings) else (siblings, heap)
            for block in smaller:
                heapq.heappush(heap, block)
        heaps[parents[node]] = heap
    complexity = np.where(fixed, math.inf, 0.0)
    complexity[free] = rates[::-1]
    for level in links.levels[1:]:
        np.minimum(complexity[level], complexity[links.parent[level]], out=complexity[level])
    return complexity


def pruning_path(table: NodeTable, risk: str) -> pl.DataFrame:
    """One row per tree of the sequence, smallest first, with the least complexity that gives it."""
    links, risks = Links.of(table.frame), risks_of(table, risk)
    complexity = complexities(links, risks, fixed_splits(table, links))
    order = np.argsort(-complexity, kind="stable")[: np.count_nonzero(complexity)]
    steps = np.append(complexity[order], 0.0)
    is_new = steps < np.append(math.inf, steps[:-1]) * (1 - TIE)
    splits = run_bounds(is_new.cumsum())[int(not is_new[0]) : -1]
    total = np.maximum(0.0, risks[0] - np.append(0.0, links.saved(risks)[order].cumsum())[splits])
    return pl.DataFrame(
        {
            "complexity": steps[splits],
            "splits": splits,
            "leaves": 1 + np.append(0, (links.branches[order] - 1).cumsum())[splits],
            "risk": total,
            "relative_risk": total / (risks[0] or 1.0),
        }
    )


def with_splits(table: NodeTable, splits: Flags, why_a_leaf: str) -> NodeTable:
    """The tree that keeps only `splits`, with its nodes numbered afresh."""
    order, links = breadth_first(Links.of(table.frame).parent, splits, np.zeros(1, np.intp))
    is_split, header = pl.lit(pl.Series(links.is_split)), table.header
    if len(links) == 1 < table.frame.height:
        notes = [f"The tree is a single leaf: {why_a_leaf}."]
        header = dataclasses.replace(header, summary=header.summary | {"notes": notes})
    nodes = table.frame[order].with_columns(
        pl.when(is_split).then(pl.col(OF_SPLITS)),
        *header_columns(header, len(order)),
        node_id=pl.Series(np.arange(len(order))),
        parent_id=pl.Series(links.parent).replace(-1, None),
        is_leaf=~is_split,
    )
    return keep_monotone(with_complexities(NodeTable(nodes)))


def with_complexities(table: NodeTable) -> NodeTable:
    links = Links.of(table.frame)
    found = complexities(links, risks_of(table, "errors"), fixed_splits(table, links))
    complexity = pl.when(~pl.col("is_leaf")).then(pl.Series(found))
    return NodeTable(table.frame.with_columns(complexity=complexity))
