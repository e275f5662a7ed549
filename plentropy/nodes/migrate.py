"""Filling in the columns that format 1 lacks, as far as its own imply them."""

from __future__ import annotations

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import parent_array, parent_positions, path_sums


def from_format_1(table: NodeTable) -> pl.DataFrame:
    """Mark the splits of `over=` as forced, and recover each regression node's mean."""
    header = table.header
    over = header.options.get("over") or []
    imposed = (pl.col("depth") < len(over)) & pl.col("split_feature").is_in(over)
    nodes = table.frame.with_columns(forced=pl.when(~pl.col("is_leaf")).then(imposed))
    if header.classes is not None:
        return nodes
    if header.options.get("prune") == "auto" or header.options.get("monotone"):
        return nodes.with_columns(mean=pl.Series(_means(nodes), nan_to_null=True))
    # Such a tree came from scikit-learn, and predicts medians.
    has_medians = "absolute_error" in str(header.summary.get("notes"))
    return nodes if has_medians else nodes.with_columns(mean="prediction")


def _means(nodes: pl.DataFrame) -> Floats:
    """The observed means under predictions that were shrunk or bounded; NaN where they are lost.

    A split's gain is the variance of its two children's means, and their weighted mean is the
    parent's. That fixes both but for their order, which the predictions kept.
    """
    parent = nodes.select("weight", "gain", "forced", "prediction")[parent_positions(nodes)]
    weight, prediction = pl.col("weight"), pl.col("prediction")
    whole, other = pl.col("parent_weight"), pl.col("parent_weight") - weight
    side = (prediction - prediction.min()).sign() - (prediction.max() - prediction).sign()
    is_intact = (pl.len() == 2) & ((weight.sum() - whole).abs() <= TIE * whole) & (side != 0)
    step = (
        pl.when(pl.col("parent_id").is_null())
        .then(prediction)
        .when("parent_forced")
        .then(prediction - pl.col("parent_prediction"))
        .when(is_intact.over("parent_id") & (weight > 0))
        .then(side.over("parent_id") * (pl.col("parent_gain") * other.clip(0) / weight).sqrt())
    )
    steps = nodes.hstack(parent.rename(lambda name: f"parent_{name}")).select(step).to_series()
    means = path_sums(parent_array(nodes), steps.to_numpy())
    return np.where(np.isfinite(means), means, np.nan)
