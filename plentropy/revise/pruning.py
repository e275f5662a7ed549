"""`Tree.prune`: a smaller table, by whichever measure was asked for."""

from __future__ import annotations

import dataclasses
from numbers import Real

from plentropy.errors import OptionError, require_whole
from plentropy.io.sources import Data
from plentropy.nodes.model import Node, from_table, to_table
from plentropy.nodes.pruning import (
    cut_at,
    limit_leaves,
    record_complexities,
    risk_of,
    subtree_roots,
)
from plentropy.nodes.schema import NodeTable
from plentropy.revise.validation import pruned_by_validation

IMPURITY_TIEBREAK = 1e-6


def pruned(
    table: NodeTable,
    max_leaves: int | None,
    complexity: float | None,
    validation: Data | None,
    risk: str,
) -> NodeTable:
    if sum(each is not None for each in (max_leaves, complexity, validation)) != 1:
        raise OptionError("Give prune exactly one of max_leaves, complexity and validation.")
    if validation is not None:
        root = pruned_by_validation(table, validation, top_down=False)
        return rebuilt(root, table, "no split lowers the validation errors")
    header, root = table.header, next(iter(from_table(table).values()))
    if max_leaves is not None:
        require_whole("max_leaves", max_leaves, 1)
        measure = risk_of(header, risk)
        for subtree in subtree_roots(root, header):
            limit_leaves(subtree, max_leaves, lambda n: measure(n) + n.cost * IMPURITY_TIEBREAK)
        return rebuilt(root, table, f"no useful split fits in {max_leaves} leaves")
    if not (isinstance(complexity, Real) and complexity >= 0):
        raise OptionError(f"complexity must be a number, 0 or more, not {complexity!r}.")
    record_complexities(root, header, risk)
    cut_at(root, float(complexity))
    return rebuilt(root, table, f"every split was pruned at complexity {complexity:.3g}")


def rebuilt(root: Node, original: NodeTable, why_a_leaf: str) -> NodeTable:
    header = original.header
    if not root.children and original.frame.height > 1:
        notes = {"notes": [f"The tree is a single leaf: {why_a_leaf}."]}
        header = dataclasses.replace(header, summary=header.summary | notes)
    record_complexities(root, header)
    return to_table(root, header)
