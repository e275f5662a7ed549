"""Each feature's best test at a node, as a table to read."""

from __future__ import annotations

import math

import polars as pl

from plentropy._core.columns import dtype_to_text
from plentropy.grow.algorithms import Algorithm
from plentropy.grow.algorithms.base import gain_ratio
from plentropy.grow.dataset.plan import Plan
from plentropy.nodes.conditions import condition_words

RANKING = pl.Schema(
    {
        "feature": pl.String(),
        "condition": pl.String(),
        "gain": pl.Float64(),
        "gain_ratio": pl.Float64(),
        "score": pl.Float64(),
        "chosen": pl.Boolean(),
        "threshold": pl.Float64(),
        "categories": pl.List(pl.String),
    }
)


def ranking(
    offers: pl.LazyFrame, plan: Plan, algorithm: Algorithm, target_scale: float, nodes: int = 1
) -> pl.LazyFrame:
    """A row for each node and feature, each node's best first. A feature with no split gains 0.

    `offers` has "node", the position as "feature", the offer, its score, and its left test.
    """
    positions, gain, score = range(len(plan.features)), pl.col("gain"), pl.col("score")
    every = pl.LazyFrame({"position": positions, "feature": plan.features})
    every = pl.LazyFrame({"node": pl.Series(range(nodes), dtype=pl.Int32)}).join(every, how="cross")
    unit = algorithm.target.cost_unit(target_scale)
    per_row = (gain / pl.col("weight") * unit).clip(0.0)
    words = condition_words(
        [dtype_to_text(plan.tested_dtype(at)) for at in positions if not plan.has_labels(at)],
        pl.col("missing") > 0,
    )
    table = every.join(
        offers.rename({"feature": "position"}), on=["node", "position"], how="left"
    ).with_columns(
        condition=pl.coalesce(
            words, pl.when(gain.is_not_null()).then("one branch per value of " + pl.col("feature"))
        ),
        total_gain=gain,
        gain=per_row.fill_null(0.0),
        gain_ratio=(gain_ratio(pl.col, gain) * unit).clip(0.0).fill_null(0.0),
        score=pl.when(score > -math.inf).then(
            per_row if type(algorithm).score is Algorithm.score else score
        ),
        chosen=pl.col("chosen").fill_null(False),
    )
    # Rounded, so that tied features stay in column order.
    order = "node", ~pl.col("chosen"), -score.round_sig_figs(10), "position"
    return table.sort(order, nulls_last=True).select(*RANKING, pl.exclude(*RANKING))
