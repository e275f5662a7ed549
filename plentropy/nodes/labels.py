"""From probabilities to a label: by cut-off, by least expected cost, or else the most probable."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats, Ints
from plentropy._core.roles import position_of_class
from plentropy.errors import OptionError
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix, positive_of, require_classes, require_positive

Costs: TypeAlias = Mapping[tuple[Any, Any], float]
"""By (actual, predicted) class. Other errors cost 1, and other right answers 0."""


def first_largest(votes: Floats, tolerance: float = TIE, sizes: Floats | None = None) -> Ints:
    """Per row, the position of the largest vote. Near ties go to the earlier one.

    `sizes` are those of the votes before any of their terms cancelled.
    """
    floor = votes.max(axis=1) - tolerance * np.abs(votes if sizes is None else sizes).sum(axis=1)
    positions: Ints = (votes >= floor[:, None]).argmax(axis=1)
    return positions


def labels_of(probabilities: Floats, header: Header) -> Ints:
    """The position of each row's label. `probabilities` has a column per class."""
    if header.costs is not None:
        costs = np.array(header.costs)
        return first_largest(-(probabilities @ costs), sizes=probabilities @ np.abs(costs))
    votes = probabilities * header.class_weights if header.class_weights else probabilities
    if header.cutoff is None or header.positive is None or votes.shape[1] == 1:
        return first_largest(votes, header.label_tolerance)
    others = np.delete(np.arange(votes.shape[1]), header.positive)
    reached = probabilities[:, header.positive] >= header.cutoff * (1 - TIE)
    return np.where(reached, header.positive, others[first_largest(votes[:, others])])


def node_labels(table: NodeTable) -> pl.Series:
    """The label that the table's rule gives each node's probabilities."""
    positions = labels_of(as_matrix(table.frame["probabilities"]), table.header)
    return require_classes(table.header).gather(positions)


def cost_matrix(costs: Costs, classes: pl.Series) -> list[list[float]]:
    """Read the option `costs` into the form of `Header.costs`."""
    example = "as in {('bad', 'good'): 4}"
    if not isinstance(costs, Mapping):
        raise OptionError(f"costs must map (actual, predicted) pairs to numbers, {example}.")
    matrix = 1.0 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise OptionError(f"costs has the key {pair!r}. Give (actual, predicted), {example}.")
        if not _is_finite(cost):
            raise OptionError(f"costs[{pair!r}] must be a finite number, not {cost!r}.")
        actual, predicted = (position_of_class("costs", label, classes) for label in pair)
        matrix[actual, predicted] = float(cost)
    rows: list[list[float]] = matrix.tolist()
    return rows


def relabelled(
    table: NodeTable, cutoff: float | None = None, costs: Costs | None = None, positive: Any = None
) -> NodeTable:
    """The table under another rule for labels. `positive` alone keeps the rule and the labels."""
    header = table.header
    classes = require_classes(header)
    if cutoff is not None and costs is not None:
        raise OptionError("Give cutoff= or costs=, not both: each of them decides the label.")
    if cutoff is not None and not (_is_finite(cutoff) and 0 <= cutoff <= 1):
        raise OptionError(f"cutoff must be a probability, from 0 to 1, not {cutoff!r}.")
    shown = header.positive if positive is None else positive_of(header, positive)
    if cutoff is not None:
        shown = require_positive(header, positive)
    changes = [classes.gather(pl.Series([shown], dtype=pl.UInt32)).alias("positive")]
    if (monotone := header.options.get("monotone")) and (shown == 0) != (header.positive == 0):
        # The directions are those of the positive class, and the other class runs the other way.
        turned = header.options | {"monotone": {name: -way for name, way in monotone.items()}}
        changes.append(pl.Series("options", [json.dumps(turned, ensure_ascii=False)]))
    if positive is not None and cutoff is None and costs is None:
        if header.cutoff is not None and shown != header.positive:
            stored = classes[require_positive(header)]
            raise OptionError(
                f"The tree's cut-off is on the probability of {stored!r}. "
                f"Give a cutoff= for {positive!r} too."
            )
        return _with_first_row(table, changes)
    matrix = None if costs is None else cost_matrix(costs, classes)
    changes += [
        pl.Series("cutoff", [None if cutoff is None else float(cutoff)], pl.Float64),
        pl.Series("costs", [matrix], table.frame.schema["costs"]),
    ]
    table = _with_first_row(table, changes)
    return NodeTable(table.frame.with_columns(prediction=node_labels(table)))


def _with_first_row(table: NodeTable, values: list[pl.Series]) -> NodeTable:
    rest = table.frame.height - 1
    return NodeTable(
        table.frame.with_columns(pl.concat([each, each.clear(rest)]).rechunk() for each in values)
    )


def _is_finite(value: Any) -> bool:
    return (
        isinstance(value, Real | Decimal) and not isinstance(value, bool) and math.isfinite(value)
    )
