"""A short name for what a tree computes. Stored scores cite it, so this recipe must not change."""

from __future__ import annotations

import hashlib
import json
import math

import polars as pl

from plentropy._core.columns import dtype_to_text
from plentropy.nodes.schema import NodeTable

SHARE_STEP = 2.0**-20
OFF_GRID = 1 / math.pi
"""Moves the rounding boundaries away from the simple fractions where statistics tend to fall."""


def tree_id(table: NodeTable) -> str:
    """Hash the tests exactly, and the answers to about six digits: float sums vary by run."""
    nodes, header = table.frame, table.header
    exact = ("node_id", "parent_id", "feature", "feature_dtype", "operator", "threshold_exact")
    content: list[object] = [
        header.target,
        dtype_to_text(header.target_dtype),
        *(nodes[name].to_list() for name in exact),
        [None if cut is None else (cut + 0.0).hex() for cut in nodes["threshold"].to_list()],
        [each and sorted(each) for each in nodes["categories"].to_list()],
        _steps(nodes["missing_share"], SHARE_STEP),
    ]
    if header.classes is None:
        content += _scores(table) if table.is_sum else _means(nodes["prediction"])
    else:
        weights = pl.Series(header.class_weights or [1.0] * len(header.classes), dtype=pl.Float64)
        content += [
            header.classes.to_physical().to_list(),
            *(_scores(table) if table.is_sum else _labels(nodes)),
            _steps(weights / (weights.sum() or 1.0), SHARE_STEP),
        ]
    if header.cutoff is not None:
        content += ["cutoff", header.positive, (header.cutoff + 0.0).hex()]
    if header.costs is not None:
        content += ["costs", [(cost + 0.0).hex() for row in header.costs for cost in row]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _steps(values: pl.Series, step: float) -> list[int | None]:
    return (values / step + OFF_GRID).floor().clip(-(2.0**62), 2.0**62).cast(pl.Int64).to_list()


def _labels(nodes: pl.DataFrame) -> list[object]:
    labels = nodes["prediction"].to_physical().to_list()
    return [labels, _steps(nodes["probabilities"].explode(), SHARE_STEP)]


def _scores(table: NodeTable) -> list[object]:
    scores = table.frame["score"].explode()
    if table.header.classes is not None or table.header.is_poisson:
        return ["log scores", _steps(scores, SHARE_STEP)]
    # The sums that the base gives with one node each differ as the model's predictions do.
    return ["scores", *_means(pl.concat([scores.head(1), scores.slice(1) + scores[0]]))]


def _means(predictions: pl.Series) -> list[object]:
    """Round on the scale of the differences between predictions, whatever their offset."""
    low, high = predictions.sort()[[0, -1]]
    scale = max(high * SHARE_STEP - low * SHARE_STEP, max(-low, high) * SHARE_STEP**2, 1e-300)
    exponent = math.frexp(scale * OFF_GRID)[1]
    return [exponent, _steps(predictions, 2.0**exponent)]
