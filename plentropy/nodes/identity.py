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
        [None if cut is None else (cut + 0.0).hex() for cut in nodes["threshold"]],
        [each and sorted(each) for each in nodes["categories"].to_list()],
        _steps(nodes["missing_share"], SHARE_STEP),
    ]
    if header.classes is None:
        content += _means(nodes["prediction"])
    else:
        weights = pl.Series(header.class_weights or [1.0] * len(header.classes), dtype=pl.Float64)
        content += [
            header.classes.to_physical().to_list(),
            nodes["prediction"].to_physical().to_list(),
            _steps(nodes["probabilities"].explode(), SHARE_STEP),
            _steps(weights / (weights.sum() or 1.0), SHARE_STEP),
        ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _steps(values: pl.Series, step: float) -> list[int | None]:
    return (values / step + OFF_GRID).floor().cast(pl.Int64).to_list()


def _means(predictions: pl.Series) -> list[object]:
    """Round on the scale of the differences between predictions, whatever their offset."""
    low, high = predictions.sort()[[0, -1]]
    scale = max(high * SHARE_STEP - low * SHARE_STEP, max(-low, high) * SHARE_STEP**2, 1e-300)
    exponent = math.frexp(scale * OFF_GRID)[1]
    return [exponent, _steps(predictions, 2.0**exponent)]
