"""Rows that score with a tree or inspect it."""

from __future__ import annotations

from benchmarks import checks, peers, trees
from benchmarks.cases.shared import (
    FLOATS,
    MEDIUM,
)
from benchmarks.data import Model, Table
from benchmarks.jobs import Job, job
from benchmarks.rows import (
    Rival,
    Row,
    Target,
    faster,
    times_baseline,
)


def tree_of_depth(depth: int | None) -> Model:
    return Model(Table(100_000, seed=7), depth)


def scoring(name: str, ours: Job, *targets: Target, baseline: Rival | None = None) -> Row:
    """Beside scikit-learn, or else a baseline, with the very same tree."""
    options = {"model": ours.options["model"], "from_file": ours.setup not in trees.IN_MEMORY}
    peer = Rival(job(peers.sklearn_predict, FLOATS, **options), checks.same_predictions)
    return Row(name, ours, [baseline or peer], targets, needs=["scikit-learn"])


DEPTH_8 = tree_of_depth(8)
OWN_TREE = Model(MEDIUM, 12, "cart")
GAPS = Table(200_000, kind="mixed", missing=0.2)
SCORE = job(trees.score, FLOATS, model=DEPTH_8)
CASE = job(trees.score_sql, FLOATS, model=DEPTH_8)


SCORING = [
    *(
        scoring(
            f"score: file to file, depth {depth}, 2M × 20",
            job(trees.score, FLOATS, model=tree_of_depth(depth)),
            faster(times, "scikit-learn"),
        )
        for depth, times in ((4, 2), (8, 1.5), (16, 1.2))
    ),
    *(
        scoring(
            f"score: expression in memory, {f'depth {depth}' if depth else 'fully grown'}, 2M × 20",
            job(trees.predict, FLOATS, model=tree_of_depth(depth)),
            faster(1.5, "scikit-learn"),
        )
        for depth in (4, 8, 16, None)
    ),
    scoring(
        "score: probability, node and rule in memory, depth 8, 2M × 20",
        job(trees.explain, FLOATS, model=DEPTH_8),
    ),
    scoring(
        "score: file to file by DuckDB, depth 8, 2M × 20",
        job(trees.score, FLOATS, model=DEPTH_8, engine="duckdb"),
    ),
    scoring("score: SQL by CASE, depth 8, 2M × 20", CASE),
    scoring(
        "score: SQL by join, depth 8, 2M × 20",
        job(trees.score_sql, FLOATS, model=DEPTH_8, nodes="nodes"),
        times_baseline(2),
        baseline=Rival(CASE, checks.same_predictions, "CASE"),
    ),
    Row(
        "score: blended C4.5 answers in SQL, depth 4, 200k × 20 with 20% missing",
        job(trees.score_sql, GAPS, model=Model(GAPS, 4, "c45"), nodes="nodes"),
        [
            Rival(
                job(trees.score, GAPS, model=Model(GAPS, 4, "c45")),
                checks.same_predictions,
                "Polars",
            )
        ],
    ),
    *(
        Row(
            f"tree: {name}, depth 12, 200k × 20",
            job(trees.method, MEDIUM, model=OWN_TREE, name=name),
        )
        for name in trees.METHODS
    ),
]
