"""Rows about growth with the input, clusters, data beyond memory, and the limits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from benchmarks import checks, limits, toolkit, trees
from benchmarks.cases.scoring import DEPTH_8, SCORE
from benchmarks.cases.shared import (
    FLOATS,
    HUGE,
    MEDIUM,
    STRINGS,
    WIDE,
    unpruned,
)
from benchmarks.data import Table
from benchmarks.jobs import Job, job
from benchmarks.rows import (
    Rival,
    Row,
    memory_times_baseline,
    times_baseline,
    within_gb,
)

LINEAR = [times_baseline(12), memory_times_baseline(12)]
SPILLED = unpruned(HUGE, memory_limit="1GB")


def scaling(name: str, large: Job, small: Job) -> Row:
    return Row(f"scaling: {name}", large, [Rival(small, None, "a tenth")], LINEAR)


def on_dask(name: str, alone: Job, check: checks.Check, *needs: str) -> Row:
    ours = Job(trees.on_cluster, alone.table, {"work": alone.setup, **alone.options})
    return Row(f"dask: {name}", ours, [Rival(alone, check, "one process")], needs=["Dask", *needs])


SCALE = [
    scaling("10× rows, depth 8, 2M × 20", unpruned(FLOATS), unpruned(MEDIUM)),
    scaling(
        "10× columns, depth 8, 20k × 2,000", unpruned(WIDE), unpruned(replace(WIDE, columns=200))
    ),
    on_dask("fit, depth 8, 2M × 20", unpruned(FLOATS), checks.same_tree),
    on_dask("rank_features, 2M × 20 strings", job(toolkit.rank, STRINGS), checks.same_values),
    on_dask("score, depth 8, 2M × 20", SCORE, checks.same_predictions, "scikit-learn"),
    Row(
        "large: fit in 1 GB, depth 8, 20M × 20",
        SPILLED,
        [Rival(unpruned(HUGE), checks.same_tree, "in memory")],
        [within_gb(1.2), times_baseline(2.5)],
    ),
    Row(
        "large: 10× rows in 1 GB, depth 8, 20M × 20",
        SPILLED,
        [Rival(unpruned(FLOATS, memory_limit="1GB"), None, "a tenth")],
        LINEAR,
    ),
    Row(
        "large: 10× rows in memory, depth 8, 20M × 20",
        unpruned(HUGE),
        [Rival(unpruned(FLOATS), None, "a tenth")],
        LINEAR,
    ),
    Row(
        "large: fit pure noise in 1 GB, depth 8, 6M × 20",
        unpruned(Table(6_000_000, noise=True), memory_limit="1GB"),
        targets=[within_gb(1.2)],
    ),
    Row("large: rank_features, 20M × 20", job(toolkit.rank, HUGE), targets=[within_gb(1)]),
    Row(
        "large: score, depth 8, 20M × 20",
        job(trees.score, HUGE, model=DEPTH_8),
        targets=[within_gb(1)],
        needs=["scikit-learn"],
    ),
]


def within_limit(name: str, table: Table, **options: Any) -> Row:
    return Row(f"limit: {name}", job(limits.fit, table, **options))


def past_limit(name: str) -> Row:
    return Row(f"limit: refusing {name}", job(limits.refusal, None, name=name))


LIMITS = [
    within_limit(
        "1,000 classes, depth 8, 200k × 20 mixed",
        Table(200_000, kind="mixed", classes=1_000),
        max_depth=8,
        prune="none",
    ),
    within_limit(
        "1,000 classes by 100,000 categories, depth 3, 200k × 20",
        Table(200_000, classes=1_000, categories=100_000),
        max_depth=3,
        prune="none",
    ),
    within_limit("default, 5k × 5,000 columns", Table(5_000, 5_000)),
    within_limit(
        "default, 2M × 4 with 1,000,000 categories", Table(columns=4, categories=1_000_000)
    ),
    Row("limit: a chain 2,000 deep", job(limits.chain, None, depth=2_000)),
    *map(past_limit, limits.REFUSED),
]
