"""A tree's leaves as segments: what each promised, and what some rows show."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy._core.roles import Names
from plentropy.errors import ColumnError, OptionError, listing
from plentropy.io.sources import Data
from plentropy.measures.student import t_quantile
from plentropy.nodes.rules import node_rules
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix, label_positions, positive_of
from plentropy.predict.labelled import LabelledRows
from plentropy.revise.visits import Visits

CONFIDENCE, ALARM = 0.95, 0.99
"""Of the intervals, and of the test that flags a leaf: with many leaves, 95% would cry wolf."""


@np.errstate(all="ignore")
def segments(
    table: NodeTable,
    data: Data | None,
    positive: Any,
    over: Names,
    weight: str | None,
    count: str | None,
) -> pl.DataFrame:
    nodes, header = table.frame, table.header
    shown, size = positive_of(header, positive), nodes.height
    # Each node with its class, or with the one column of a number.
    has_own_class = shown is None and header.classes is not None
    own = np.arange(size), label_positions(table) if has_own_class else np.full(size, shown or 0)
    mass, rows = nodes["weight"].to_numpy(), nodes["rows"].to_numpy()
    if header.classes is None:
        expected, variance = nodes["prediction"].to_numpy(), nodes["impurity"].to_numpy()
        totals = (nodes["mean"].fill_null(nodes["prediction"]).to_numpy() * mass)[:, None]
    else:
        expected, variance = as_matrix(nodes["probabilities"])[own], np.zeros(size)
        totals = as_matrix(nodes["class_totals"])
    trained = _Figures(header, rows, mass, totals[own] / mass, rows, variance, expected)
    is_leaf, groups = nodes["is_leaf"].to_numpy(), None

    if data is None:
        if (over, weight, count) != (None, None, None):
            raise OptionError("over=, weight= and count= describe data. Give the data too.")
        seen, copies, overall, whole = trained, 1, totals[0][own[1]] / mass[0], mass[0]
        listed = is_leaf
    else:
        visits = Visits(
            table,
            LabelledRows(table, data, weight=weight, count=count, over=over),
            class_weights=False,
            new_classes=True,
        )
        stats, (weight_scale, target_scale) = visits.stopping, visits.scales
        groups, copies = visits.groups if len(visits.groups) else None, len(stats) // size
        answers = visits.target.answers(stats).reshape(copies, size, -1) * target_scale
        weights = stats.weight.reshape(copies, size) / weight_scale
        whole = weights.sum(axis=1, keepdims=True)
        overall = np.einsum("gn,gnk->gk", weights / whole, answers)[:, own[1]]
        effective = stats.rows if header.is_poisson else stats.weight * stats.evidence
        spread = stats.cost / stats.weight * target_scale**2
        rows, effective, spread = (e.reshape(copies, size) for e in (stats.rows, effective, spread))
        observed = np.where(weights > 0, answers[:, own[0], own[1]], np.nan)
        seen = _Figures(header, rows, weights, observed, effective, spread, expected)
        listed = is_leaf | (weights > 0)

    lower, upper = seen.interval()
    columns = {
        "rows": seen.rows,
        "share": seen.weight / whole,
        "expected": expected,
        "observed": seen.observed,
        "lower": lower,
        "upper": upper,
        "lift": seen.observed / np.where(overall == 0, np.nan, overall),
        "training_share": np.where(is_leaf, mass / mass[0], 0.0),
    }
    columns["share_shift"] = columns["share"] - columns["training_share"]
    # Both the promise and the new figure are estimates.
    margin = NormalDist().inv_cdf((1 + ALARM) / 2) * np.sqrt(
        seen.squared_error(trained) + trained.squared_error(trained)
    )
    is_off = (np.abs(seen.observed - expected) > margin) & ((expected < lower) | (expected > upper))
    node, group = np.tile(np.arange(size), copies), np.arange(copies).repeat(size)
    result = pl.DataFrame(
        [
            nodes["node_id"][node],
            node_rules(table)[node],
            nodes["prediction"].cast(header.prediction_dtype)[node],
            *(
                pl.Series(name, np.broadcast_to(values, (copies, size)).ravel(), nan_to_null=True)
                for name, values in columns.items()
            ),
        ]
    ).with_columns(
        held_up=pl.when(pl.col("rows") > 0, data is not None).then(
            pl.Series(~np.broadcast_to(is_off, (copies, size)).ravel())
        )
    )
    keys = [] if groups is None else groups.struct.unnest()[group].get_columns()
    if clashes := [key.name for key in keys if key.name in result]:
        raise ColumnError(
            f"over={listing(clashes)} is also the name of a column of the result. Rename it."
        )
    result = pl.DataFrame([*keys, *result]).filter(np.broadcast_to(listed, (copies, size)).ravel())
    return result.sort(
        *(pl.nth(at) for at in range(len(keys))), -pl.col("expected"), "node_id", nulls_last=True
    )


@dataclass
class _Figures:
    """Of the rows in each node: their mean, and how far it can be trusted."""

    header: Header
    rows: Floats
    weight: Floats
    observed: Floats
    effective: Floats
    """The independent rows that the weights are worth."""
    variance: Floats
    expected: Floats

    def interval(self) -> tuple[Floats, Floats]:
        """Student's for a mean; the score interval for a share (Wilson's) or a rate."""
        n, mean, level = self.effective, self.observed, (1 + CONFIDENCE) / 2
        if self.header.classes is None and not self.header.is_poisson:
            reach = t_quantile(level, n - 1) * np.sqrt(self.variance / (n - 1))
            return mean - reach, mean + reach
        z = NormalDist().inv_cdf(level)
        if self.header.is_poisson:
            pull = z * z / self.weight
            variance, scale, most = mean, np.ones(1), np.inf
        else:
            pull = z * z / n
            variance, scale, most = mean * (1 - mean), 1 + pull, 1.0
        middle, reach = mean + pull / 2, np.sqrt(pull * variance + pull * pull / 4)
        return np.maximum(0.0, (middle - reach) / scale), np.minimum(most, (middle + reach) / scale)

    def squared_error(self, trained: _Figures) -> Floats:
        """Of the mean. A share's is taken between promise and outcome, so that 0 and 1 have one."""
        middle = (self.expected + self.observed) / 2
        if self.header.is_poisson:
            return middle / self.weight
        if self.header.classes is None:
            return np.fmax(self.variance, trained.variance) / self.effective
        return middle * (1 - middle) / self.effective
