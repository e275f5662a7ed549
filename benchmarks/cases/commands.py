"""Rows that go through the command line."""

from __future__ import annotations

from benchmarks import checks, toolkit, trees
from benchmarks.cases.scoring import DEPTH_8, OWN_TREE, SCORE, scoring
from benchmarks.cases.shared import (
    FLOATS,
    MEDIUM,
    STRINGS,
    unpruned,
)
from benchmarks.jobs import job
from benchmarks.rows import (
    Rival,
    Row,
    ms_over_baseline,
)

COMMANDS = [
    Row(
        "command: import plentropy",
        job(trees.import_alone, None, modules="plentropy"),
        [Rival(job(trees.import_alone, None, modules="polars"), None, "import polars")],
        [ms_over_baseline(50)],
    ),
    Row(
        "command: fit the watermelons",
        job(trees.watermelon_command, None),
        [Rival(job(trees.import_alone, None, modules="polars, duckdb"), None, "two imports")],
        [ms_over_baseline(400)],
    ),
    Row(
        "command: fit, depth 8, 2M × 20 floats",
        job(trees.fit_command, FLOATS, max_depth=8),
        [Rival(unpruned(FLOATS), checks.same_tree, "in Python")],
    ),
    scoring(
        "command: score, depth 8, 2M × 20",
        job(trees.score_command, FLOATS, model=DEPTH_8),
        baseline=Rival(SCORE, checks.same_predictions, "in Python"),
    ),
    Row(
        "command: rank, 2M × 20 strings",
        job(toolkit.rank_command, STRINGS),
        [Rival(job(toolkit.rank, STRINGS), checks.same_values, "in Python")],
    ),
    Row(
        "command: evaluate, depth 12, 200k × 20",
        job(trees.evaluate_command, MEDIUM, model=OWN_TREE),
    ),
    *(
        Row(
            f"command: {name}, depth 12",
            job(trees.printing_command, None, model=OWN_TREE, name=name, more=more),
        )
        for name, more in (("show", []), ("sql", ["--table", "t"]), ("query", ["FROM importances"]))
    ),
]
