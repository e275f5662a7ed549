"""Small facts about a node table that several readers need."""

from __future__ import annotations

from typing import Any

import polars as pl

from plentropy._core.roles import class_names
from plentropy._core.series import indices
from plentropy.errors import OptionError, listing
from plentropy.nodes.conditions import Condition, exact_threshold
from plentropy.nodes.schema import Header, NodeTable


def parent_positions(nodes: pl.DataFrame) -> pl.Series:
    """The row of each node's parent, null where it has none. Edits leave gaps in node ids."""
    positions = indices(nodes.height)
    return nodes["parent_id"].replace_strict(nodes["node_id"], positions, default=None)


def conditions_of(table: NodeTable) -> list[Condition]:
    """The test that leads to each node after the root."""
    tests = table.frame.slice(1).select(
        "feature", "operator", "threshold", "threshold_exact", "categories", "missing_share"
    )
    return [
        Condition(feature, table.features[feature], operator, exact_threshold(cut, exact), *rest)
        for feature, operator, cut, exact, *rest in tests.iter_rows()
    ]


def require_classes(header: Header) -> pl.Series:
    if header.classes is None:
        raise OptionError(
            f"The tree for {header.target!r} is a regression tree, so it has no classes or "
            "probabilities. Ask for its prediction."
        )
    return header.classes


def class_position(header: Header, label: Any) -> int:
    """Find a class by its value, or by its text as a command line gives it."""
    classes = require_classes(header)
    labels = classes.to_list()
    for spellings in (labels, class_names(classes)):
        if label in spellings:
            return spellings.index(label)
    raise OptionError(f"The tree has no class {label!r}. Its classes are: {listing(labels)}.")
