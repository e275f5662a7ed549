"""Each feature's best test at a node, as a table to read."""

from __future__ import annotations

import math
from typing import Any

import polars as pl

from plentropy.grow.branches import snap_to_values, two_way_tests
from plentropy.grow.buds import Split
from plentropy.grow.cuts import Found
from plentropy.grow.level import Level
from plentropy.grow.policies import compete, gain_ratios, policy_for, splits_of
from plentropy.grow.problem import Feature, Problem
from plentropy.grow.ranks import Ranks
from plentropy.nodes.conditions import in_words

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


def ranked_splits(level: Level, found: list[Found], ranks: Ranks) -> pl.DataFrame:
    """One row per node and feature, each node's best first. A feature with no split gains 0."""
    problem = level.problem
    rows: dict[tuple[int, int], dict[str, Any]] = {
        (slot, at): {"slot": slot, "feature": name, "gain": 0.0, "gain_ratio": 0.0, "chosen": False}
        for slot in range(len(level.buds))
        for at, name in enumerate(problem.plan.features)
    }
    if found:
        best, winners = compete(policy_for(level), found)
        splits = [
            (slot, ranks.place(split, at)) for slot, at, split in splits_of(level, best, found)
        ]
        if problem.is_c45:
            snap_to_values([split for _, split in splits], ranks.distinct)
        unit, won = problem.target_scale * problem.target_scale, set(winners)
        ratios = gain_ratios(level, best)
        for place, (slot, split) in enumerate(splits):
            gain, score = max(0.0, split.gain) * unit, best["score"][place]
            is_gain = not problem.priced and problem.criterion_name != "gain_ratio"
            rows[slot, split.feature] |= {
                "gain": gain,
                "gain_ratio": max(0.0, ratios[place]) * unit,
                "score": None if score == -math.inf else gain if is_gain else score,
                "chosen": place in won,
                **_test(split, problem.features[split.feature], problem),
            }
    table = pl.DataFrame(list(rows.values()), schema={"slot": pl.Int64, **RANKING})
    # Rounded, so that tied features stay in column order.
    order = ["slot", ~pl.col("chosen"), -pl.col("score").round_sig_figs(10)]
    return table.sort(order, nulls_last=True, maintain_order=True)


def _test(split: Split, feature: Feature, problem: Problem) -> dict[str, Any]:
    if feature.categories is not None and not split.codes:
        return {"condition": f"one branch per value of {feature.name}"}
    test = two_way_tests(split, feature, float(split.missing_left and not problem.spreads), 0.0)[0]
    return {
        "condition": in_words(test, saw_missing=split.missing > 0),
        "threshold": None if test.threshold is None else float(test.threshold),
        "categories": test.categories,
    }
