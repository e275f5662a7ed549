"""What each feature adds to a node's answer, and that feature's condition there in words.

A step from a parent to a child changes the answer, and the change goes to the feature that the
step tests. docs/decisions.md defines the contributions and reasons that follow from this.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy.nodes.rules import Term, paths
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import class_position, parent_array, require_positive

POINT_BITS = 30


class Explanation(NamedTuple):
    base: float
    """The answer before any test: the root's, or the sum of the scores of a sum's roots."""
    parts: pl.DataFrame
    """A row for each node and each feature that its path tests.

    `node` is the node's position and `place` that of the `feature` in `NodeTable.features`.
    `part` is the feature's contribution there. `points` is the same in a unit to which reasons
    round a row's totals, so that float noise breaks no tie. `reason` is the feature's merged
    condition, and `term` the position of the last node on the path that tests it.
    """
    terms: dict[int, Term]
    """By `term`."""


def explained_values(table: NodeTable, label: Any, option: str) -> Floats:
    """Each node's number or score, or that of the class `label`, by default the positive one."""
    nodes, header = table.frame, table.header
    if header.classes is None and label is None:
        return (nodes["score"].list.first() if table.is_sum else nodes["prediction"]).to_numpy()
    position = (
        require_positive(header, option=option) if label is None else class_position(header, label)
    )
    if not table.is_sum:
        return nodes["probabilities"].list.get(position).to_numpy()
    if header.classes is not None and len(header.classes) == 2:
        return (nodes["score"].list.first() * (1 if position else -1) + 0.0).to_numpy()
    return nodes["score"].list.get(position).to_numpy()


def explanation(table: NodeTable, label: Any = None, option: str = "label") -> Explanation:
    """`option` is the caller's name for `label`."""
    values, parents = explained_values(table, label, option), parent_array(table.frame)
    steps, parent_of = (values - values[parents]).tolist(), parents.tolist()
    place_of = {feature: place for place, feature in enumerate(table.features)}
    tested = table.frame["feature"].to_list()
    terms: dict[int, Term] = {}
    part_of, words = [0.0] * len(steps), [""] * len(steps)
    nodes: list[int] = []
    listed: list[int] = []
    spans = []
    for node, path in enumerate(paths(table)):
        spans.append(slice(len(listed), len(listed) + len(path)))
        nodes += [node] * len(path)
        listed += [term.node for term in path.values()]
        if path:
            terms[node] = path[feature := tested[node]]
            earlier = (part_of[t] for t in listed[spans[parent_of[node]]] if tested[t] == feature)
            part_of[node], words[node] = next(earlier, 0.0) + steps[node], terms[node].words
    positions, last = np.array(nodes, np.intp), np.array(listed, np.intp)
    parts = np.array(part_of)[last]
    exponent = math.frexp(np.abs(parts).max(initial=0.0))[1]
    frame = pl.DataFrame(
        {
            "node": positions,
            "node_id": table.frame["node_id"].gather(positions),
            "feature": table.frame["feature"].gather(last),
            "place": np.array([place_of.get(feature, -1) for feature in tested])[last],
            "part": parts,
            "points": np.ldexp(parts, POINT_BITS - exponent),
            "reason": pl.Series(words, dtype=pl.String).gather(last),
            "term": last,
        }
    )
    return Explanation(math.fsum(values[parents < 0]), frame, terms)


def base_name(table: NodeTable) -> str:
    """The field of the contributions that holds the base: no feature's name."""
    name = "base"
    while name in table.features:
        name += "_"
    return name
