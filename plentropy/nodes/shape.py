"""Small facts about a node table that several readers need."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints
from plentropy._core.roles import position_of_class, positive_position
from plentropy.errors import OptionError, listing
from plentropy.nodes.conditions import Condition, exact_threshold
from plentropy.nodes.schema import Header, NodeTable


def parent_positions(nodes: pl.DataFrame) -> pl.Series:
    """The row of each node's parent, null where it has none. Edits leave gaps in node ids."""
    return pl.Series("parent_id", parent_array(nodes)).cast(pl.UInt32, strict=False)


def parent_array(nodes: pl.DataFrame) -> Ints:
    """`parent_positions` with -1 for a root."""
    ids, parents = nodes["node_id"].to_numpy(), nodes["parent_id"]
    wanted, order = parents.fill_null(0).to_numpy(), ids.argsort(kind="stable")
    found = order.take(ids.searchsorted(wanted, sorter=order), mode="clip")
    return np.where(parents.is_not_null().to_numpy() & (ids[found] == wanted), found, -1)


def roots_of(parents: Ints) -> Ints:
    """Each node's root. For a node on or under a cycle, some node of that cycle."""
    above = np.where(parents < 0, np.arange(len(parents)), parents)
    for _ in range(len(parents).bit_length()):
        above = above[above]
    return above


def path_sums(parents: Ints, values: Array) -> Array:
    """Each node's value added to those of its ancestors."""
    sums, above = values.copy(), parents.copy()
    # Each round doubles how far up `above` points, so any depth takes few rounds.
    while len(climbing := np.flatnonzero(above >= 0)):
        sums[climbing] += sums[above[climbing]]
        above[climbing] = above[above[climbing]]
    return sums


def as_matrix(lists: pl.Series) -> Floats:
    """A column of equally long lists of numbers, with a row for each."""
    return lists.explode().to_numpy().reshape(len(lists), -1)


def conditions_of(table: NodeTable) -> list[Condition]:
    """The test that leads to each node that has a parent, in table order."""
    tests = table.frame.select(
        "feature", "operator", "threshold", "threshold_exact", "categories", "missing_share"
    ).filter(table.frame["parent_id"].is_not_null())
    return [
        Condition(feature, table.features[feature], operator, exact_threshold(cut, exact), *rest)
        for feature, operator, cut, exact, *rest in tests.iter_rows()
    ]


def require_lone(table: NodeTable, method: str) -> NodeTable:
    if table.is_sum:
        raise OptionError(f"{method} needs a single tree, and this model is a sum of trees.")
    return table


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
    try:
        return position_of_class("label", label, classes)
    except OptionError:
        message = f"The tree has no class {label!r}. Its classes are: {listing(classes)}."
        raise OptionError(message) from None


def label_positions(table: NodeTable) -> Ints:
    """The position of each node's `prediction` among the classes."""
    classes = require_classes(table.header)
    positions = pl.int_range(len(classes), eager=True)
    return table.frame["prediction"].replace_strict(classes, positions).to_numpy()


def positive_of(header: Header, positive: Any = None) -> int | None:
    """The class that rates refer to: `positive`, else the stored one, else the later of two."""
    if positive is not None:
        return class_position(header, positive)
    if header.classes is None or header.positive is not None:
        return header.positive
    return positive_position(None, header.classes)


def require_positive(header: Header, positive: Any = None, option: str = "positive") -> int:
    classes = require_classes(header)
    position = 0 if len(classes) == 1 and positive is None else positive_of(header, positive)
    if position is None:
        raise OptionError(
            f"The tree has {len(classes):,} classes. Name one with {option}=: {listing(classes)}."
        )
    return position
