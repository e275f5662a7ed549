"""Growing a tree again below one of its nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Ints
from plentropy.errors import DataError, OptionError, require_whole
from plentropy.grow.algorithms.cart import PayingCart, Whole
from plentropy.grow.build import grow, write_table
from plentropy.grow.stores.loading import Source, encode
from plentropy.io.sources import Data
from plentropy.nodes.links import Links, breadth_first
from plentropy.nodes.model import OF_SPLITS, header_columns
from plentropy.nodes.monotone import keep_monotone
from plentropy.nodes.pruning import risks_of, with_complexities
from plentropy.nodes.schema import NodeTable
from plentropy.revise.node_source import (
    path_shares,
    position_of_node,
    require_known_labels,
    source_for,
    with_trained_classes,
)
from plentropy.revise.refit import refit

_OF_TESTS = (
    "condition",
    "feature",
    "feature_dtype",
    "operator",
    "threshold",
    "threshold_exact",
    "categories",
    "missing_share",
)


@np.errstate(all="ignore")
def regrow(
    table: NodeTable, data: Data, node: int, split: Mapping[str, Any] | None, max_leaves: int | None
) -> NodeTable:
    """Every node outside the subtree keeps its test, and on the training rows its answer too."""
    position, links, header = position_of_node(table, node), Links.of(table.frame), table.header
    groups = len(header.options.get("over") or ())
    if links.depth[position] < groups:
        raise OptionError(f"Node {node} parts the groups of over=. Regrow a node inside a group.")
    if max_leaves is not None:
        require_whole("max_leaves", max_leaves, 1)
    old = breadth_first(links.parent, links.is_split, np.array([position]))[0]
    group = (roots := links.inherited(np.arange(len(links)), groups)) == roots[position]
    other_leaves = int((group & ~links.is_split).sum() - (~links.is_split[old]).sum())
    limits = _limits(table, int(links.depth[position]) - groups, other_leaves, max_leaves, split)
    require_known_labels(table, data, new_classes=False)
    with encode(_node_source(table, data, position, limits)) as dataset:
        problem = dataset.problem
        if isinstance(algorithm := problem.algorithm, PayingCart):
            unit = problem.weight_scale / problem.target.cost_unit(problem.target_scale)
            risks = risks_of(table, "impurity") * unit
            root = int(roots[position])
            algorithm.whole = Whole(
                table.frame["rows"][root], risks[root], links.saved(risks)[group].sum()
            )
        subtree = write_table(problem, *grow(dataset)).frame

    grafted, is_new = _grafted(table, links, old, subtree)
    renewed, before = refit(grafted, data, weight=None, count=None), grafted.frame
    now, then = (each["weight"].filter(~is_new) for each in (renewed.frame, before))
    if not np.allclose(now, then, atol=0):
        # Children must add up to their parents.
        nodes, header = renewed.frame, renewed.header
        notes = ["These are not the training rows, so every node's answer was renewed from them."]
    else:
        nodes = pl.concat([renewed.frame.filter(is_new), before.filter(~is_new)]).sort("node_id")
        nodes = nodes.with_columns(before["gain"], renewed.frame["training_missing"])
        notes = []
    options = header.options | ({} if max_leaves is None else {"max_leaves": max_leaves})
    header = replace(header, options=options, summary=header.summary | {"notes": notes})
    nodes = nodes.with_columns(header_columns(header, nodes.height))
    return keep_monotone(with_complexities(NodeTable(nodes)))


def _limits(
    table: NodeTable,
    depth: int,
    other_leaves: int,
    max_leaves: int | None,
    split: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """What the limits of the whole tree leave for the subtree."""
    options = table.header.options
    most, deepest = max_leaves or options.get("max_leaves"), options.get("max_depth")
    if most is not None and most - other_leaves < 1 + (split is not None):
        raise OptionError(
            f"The rest of the tree has {other_leaves:,} leaves, so max_leaves={most} leaves no "
            "room here. Give regrow a larger max_leaves, or prune elsewhere."
        )
    return {
        "max_leaves": most and int(most - other_leaves),
        "max_depth": None if deepest is None else max(0, deepest - depth),
        "first_split": split,
        "prune": "none" if options.get("prune") == "none" else "auto",
        "risk": None,
        "one_se": False,
    }


def _node_source(table: NodeTable, data: Data, position: int, changes: dict[str, Any]) -> Source:
    """The rows that reach the node, with their shares as counts."""
    whole, header = source_for(table, data, **changes), table.header
    frame, options = whole.frame, whole.plan.options
    count = None
    for passes, share in path_shares(table, position, whole.plan.schema):
        frame = frame.filter(passes)
        if share is not None:
            count = share * (options.amounts.rows() if count is None else count)
    if count is not None:
        name = "count" + "_" * max(map(len, whole.plan.schema))
        frame, options = frame.with_columns(count.alias(name)), replace(options, count=name)
    if frame.head(1).collect().is_empty():
        raise DataError(f"No row of the data reaches node {table.frame['node_id'][position]}.")
    return with_trained_classes(frame, header, options)


def _grafted(
    table: NodeTable, links: Links, old: Ints, subtree: pl.DataFrame
) -> tuple[NodeTable, pl.Series]:
    """The table with the subtree's tests under `old[0]`, whose answer the new nodes start with."""
    nodes, position = table.frame, int(old[0])
    copies = nodes[np.full(subtree.height, position)].with_columns(
        subtree.select(*OF_SPLITS, "is_leaf")
    )
    added = copies.slice(1).with_columns(subtree.slice(1).select(_OF_TESTS))
    every = pl.concat([nodes.head(position), copies.head(1), nodes.slice(position + 1), added])
    own = subtree["parent_id"].slice(1).to_numpy()
    parent = np.append(links.parent, np.where(own == 0, position, own + len(links) - 1))
    parent[old[1:]] = -1
    order, joined = breadth_first(parent, np.ones(len(parent), bool), np.zeros(1, np.intp))
    frame = every[order].with_columns(
        *header_columns(table.header, len(order)),
        node_id=pl.Series(np.arange(len(order))),
        parent_id=pl.Series(joined.parent).replace(-1, None),
        depth=pl.Series(joined.depth),
    )
    return NodeTable(frame), pl.Series(order >= len(links))
