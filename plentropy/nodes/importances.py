"""How much each feature's splits lower the tree's impurity."""

from __future__ import annotations

import polars as pl

from plentropy.measures.formulas import TINY
from plentropy.nodes.schema import NodeTable


def importances(table: NodeTable) -> pl.DataFrame:
    """One row per feature offered to the fit, largest first.

    `gain` is the decrease in impurity per training row, over the feature's `splits`, and
    `importance` its share of all features' gain.
    """
    nodes, header = table.frame, table.header
    weight = nodes["weight"]
    if header.class_weights:
        # Gains were measured on class-weighted rows.
        class_weights = pl.Series([header.class_weights], dtype=pl.List(pl.Float64))
        weight = (nodes["class_totals"] * class_weights).list.sum()
    decrease = nodes["gain"].fill_null(0.0).clip(0.0) * weight / (weight[0] or 1.0)
    used = (
        pl.DataFrame({"feature": nodes["split_feature"], "gain": decrease})
        .group_by("feature")
        .agg(pl.sum("gain"), splits=pl.len().cast(pl.Int64))
    )
    offered = pl.DataFrame({"feature": pl.Series(offered_features(table), dtype=pl.String)})
    found = offered.join(used, on="feature", how="left", maintain_order="left").fill_null(0)
    return with_shares(found, "gain")


def offered_features(table: NodeTable) -> list[str]:
    return list(dict.fromkeys([*(table.header.options.get("features") or ()), *table.features]))


def with_shares(features: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Add each feature's `importance`, its share of the measures above 0, and sort by it."""
    values = pl.col(measure)
    share = values.clip(0.0) / (values.clip(0.0).sum() + TINY)
    return features.select("feature", share.alias("importance"), pl.exclude("feature")).sort(
        pl.col("importance").round(12),
        values.clip(upper_bound=0.0),
        descending=True,
        maintain_order=True,
    )
