"""Random scorecards, and their totals from each feature's exact contribution to the log odds."""

import math

import polars as pl

import plentropy as pe
from tests.sql.tables import LABELS, random_sum

SCALE = {"points": 500, "odds": 20, "double": 40, "positive": "yes"}


def scorecard_model(random, frame):
    """Trees that each test one column, by one kind of test."""
    while True:
        nodes = random_sum(random, frame, LABELS[0], depth=2).nodes
        nodes = nodes.filter(pl.col("feature").drop_nulls().n_unique().over("tree") <= 1)
        kinds = nodes.group_by("feature").agg(pl.col("threshold", "categories").count())
        if kinds.filter(pl.col("threshold") > 0, pl.col("categories") > 0).is_empty():
            return pe.load(
                nodes.with_columns(score=pl.col("score") * (pl.col("depth") > 0).cast(pl.Float64))
            )


def points_of(model, frame):
    parts = frame.select(model.contributions("no")).unnest("contributions")
    factor = SCALE["double"] / math.log(2)
    offset = SCALE["points"] - factor * math.log(SCALE["odds"])
    return [
        round(offset + factor * base) + sum(round(factor * part) for part in others)
        for base, *others in parts.rows()
    ]
