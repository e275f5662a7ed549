"""Every row of the table. A name's first word is its group, for `--only`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchmarks import checks, peers, toolkit, trees
from benchmarks.data import Model, Table
from benchmarks.jobs import Job, Trial, job
from benchmarks.rows import (
    Rival,
    Row,
    Target,
    faster,
    memory_times_baseline,
    ms_over_baseline,
    times_arrow_size,
    times_baseline,
    within_gb,
    within_ms,
)

FLOATS, MIXED, STRINGS = (Table(kind=kind) for kind in ("floats", "mixed", "strings"))
MEDIUM, SMALL, TINY, HUGE = (Table(rows) for rows in (200_000, 10_000, 150, 20_000_000))
MEDIUM_MIXED, MEDIUM_STRINGS = (Table(200_000, kind=kind) for kind in ("mixed", "strings"))
WIDE = Table(20_000, 2_000)
SKLEARN, YDF, LIGHTGBM = peers.sklearn_fit, peers.ydf_fit, peers.lightgbm_fit

HEADLINE = [faster(1.2, "LightGBM"), faster(8, "YDF"), times_arrow_size(2.5)]
THRICE = [faster(3, "YDF", "scikit-learn")]
LINEAR = [times_baseline(12), memory_times_baseline(12)]


def unpruned(table: Table, max_depth: int | None = 8, **options: Any) -> Job:
    return job(trees.fit, table, **{"max_depth": max_depth, "prune": "none", **options})


def learner(setup: Callable[..., Trial], table: Table, **options: Any) -> Rival:
    """scikit-learn searches the same splits on complete floats. The others only come close."""
    exact = setup is SKLEARN and table.kind == "floats" and not table.missing
    check = checks.equal_loss if exact else checks.loss_no_worse
    return Rival(job(setup, table, **{"max_depth": 8, **options}), check)


def shape(name: str, table: Table, *parts: Callable[..., Trial] | Target, depth: Any = 8) -> Row:
    """An unpruned fit. `parts` are the peers to run and the targets to meet."""
    targets = [part for part in parts if isinstance(part, Target)]
    rivals = [learner(part, table, max_depth=depth) for part in parts if callable(part)]
    size = "fully grown" if depth is None else f"depth {depth}"
    return Row(f"fit: {size}, {name}", unpruned(table, depth), rivals, targets)


def option(name: str, *rivals: Rival, table: Table = MEDIUM, **options: Any) -> Row:
    keeps_accuracy = options.get("prune") in ("cv", "post")
    plain = Rival(unpruned(MEDIUM), checks.as_accurate if keeps_accuracy else None, "plain fit")
    return Row(f"option: {name}, depth 8, 200k × 20", unpruned(table, **options), [*rivals, plain])


def duckdb(table: Table, *queries: Any) -> list[Rival]:
    return [Rival(job(peers.duckdb_query, table, query=q), checks.same_values) for q in queries]


def tree_of_depth(depth: int | None) -> Model:
    return Model(Table(100_000, seed=7), depth)


def scoring(name: str, ours: Job, *targets: Target, baseline: Rival | None = None) -> Row:
    """Beside scikit-learn, or else a baseline, with the very same tree."""
    options = {"model": ours.options["model"], "from_file": ours.setup not in trees.IN_MEMORY}
    peer = Rival(job(peers.sklearn_predict, FLOATS, **options), checks.same_predictions)
    return Row(name, ours, [baseline or peer], targets, needs=["scikit-learn"])


def scaling(name: str, large: Job, small: Job) -> Row:
    return Row(f"scaling: {name}", large, [Rival(small, None, "a tenth")], LINEAR)


def on_dask(name: str, alone: Job, check: checks.Check, *needs: str) -> Row:
    ours = Job(trees.on_cluster, alone.table, {"work": alone.setup, **alone.options})
    return Row(f"dask: {name}", ours, [Rival(alone, check, "one process")], needs=["Dask", *needs])


DEPTH_8 = tree_of_depth(8)
OWN_TREE = Model(MEDIUM, 12, "cart")
GAPS = Table(200_000, kind="mixed", missing=0.2)
SCORE = job(trees.score, FLOATS, model=DEPTH_8)
CASE = job(trees.score_sql, FLOATS, model=DEPTH_8)
GAINS = duckdb(STRINGS, peers.gains_by_feature, peers.gains_in_one_pass)
SPILLED = unpruned(HUGE, memory_limit="1GB")

FITS = [
    shape("2M × 20 floats", FLOATS, LIGHTGBM, YDF, SKLEARN, *HEADLINE, faster(20, "scikit-learn")),
    shape("2M × 20 mixed", MIXED, LIGHTGBM, YDF, *HEADLINE),
    shape("2M × 20 strings", STRINGS, LIGHTGBM, YDF, *HEADLINE),
    shape("2M × 20, 10 classes", Table(classes=10), YDF, *THRICE),
    shape("2M × 20, regression", Table(classes=0), LIGHTGBM, YDF, *THRICE),
    shape("2M × 20, weights", Table(weighted=True), LIGHTGBM, YDF, *THRICE),
    shape("2M × 20, 20% missing", Table(missing=0.2), LIGHTGBM, YDF, *THRICE),
    shape("flights", Table(336_776, kind="flights"), LIGHTGBM, YDF, SKLEARN, *THRICE),
    shape("2M × 20, heavy ties", Table(ties=True), LIGHTGBM),
    shape("2M × 20, sorted", Table(ordered=True), LIGHTGBM),
    shape("2M × 20, 1% positives", Table(positives=0.01), LIGHTGBM),
    shape("2M × 20, 5,000 categories", Table(categories=5_000), LIGHTGBM),
    shape("2M × 20, 1,000,000 categories", Table(categories=1_000_000), LIGHTGBM),
    shape("20k × 2,000 columns", WIDE, LIGHTGBM),
    shape("50k × 20, 100 classes", Table(50_000, classes=100), YDF),
    shape("200k × 20", MEDIUM, LIGHTGBM, YDF, SKLEARN),
    shape("10k × 20", SMALL, LIGHTGBM, YDF, SKLEARN),
    shape("150 × 20", TINY, LIGHTGBM, SKLEARN),
    shape("200k × 20", MEDIUM, YDF, SKLEARN, faster(3, "scikit-learn"), depth=None),
    shape("10k × 20", SMALL, YDF, SKLEARN, faster(1, "scikit-learn"), depth=None),
    Row(
        "fit: default, 150 × 20",
        job(trees.fit, TINY),
        [Rival(job(SKLEARN, TINY), checks.as_accurate)],
        [within_ms(30)],
    ),
    Row(
        "fit: default, 2M × 20 floats",
        job(trees.fit, FLOATS),
        [Rival(unpruned(FLOATS), checks.as_accurate, "depth 8")],
        [times_baseline(6)],
    ),
    Row(
        "fit: C4.5, 200k × 20 mixed",
        job(trees.fit, MEDIUM_MIXED, algorithm="c45"),
        [Rival(job(peer, MEDIUM_MIXED), checks.as_accurate) for peer in (peers.c50, peers.j48)],
        [faster(4, "C5.0"), faster(3, "Weka")],
    ),
    Row("fit: ID3, depth 4, 2M × 20 strings", unpruned(STRINGS, 4, algorithm="id3")),
    Row(
        "fit: scikit-learn estimator, depth 8, 200k × 20",
        job(trees.fit_estimator, MEDIUM, max_depth=8, prune="none"),
        [learner(SKLEARN, MEDIUM), learner(LIGHTGBM, MEDIUM)],
        needs=["scikit-learn"],
    ),
]

OPTIONS = [
    option("Gini", learner(SKLEARN, MEDIUM, criterion="gini"), criterion="gini"),
    option("max_leaves", learner(LIGHTGBM, MEDIUM, num_leaves=32), max_leaves=32),
    option(
        "monotone",
        # A constraint changes the leaves' answers, which the training loss does not see.
        replace(
            learner(LIGHTGBM, MEDIUM, monotone_constraints=[1] + [0] * 19), check=checks.as_accurate
        ),
        monotone={"x0": 1},
    ),
    option("class_weight", table=replace(MEDIUM, positives=0.01), class_weight="balanced"),
    option("count", table=replace(MEDIUM, groups=10), count="g"),
    option("over 10 groups", table=replace(MEDIUM, groups=10), over="g"),
    option("prune by 10 folds", prune="cv"),
    option("prune while growing", prune="pre", validation=replace(MEDIUM, seed=2)),
    option("prune by reduced error", prune="post", validation=replace(MEDIUM, seed=2)),
    Row(
        "option: fuse=False, depth 4, 10k × 20",
        unpruned(SMALL, 4, fuse=False),
        [Rival(unpruned(SMALL, 4), checks.same_tree, "fused")],
    ),
]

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

PAIR = Table(columns=2, kind="strings", groups=100)
TOOLKIT = [
    *(
        Row(
            f"expression: {name}, 2M rows",
            job(toolkit.expression, PAIR, name=name),
            duckdb(PAIR, sql),
        )
        for name, (_, sql) in toolkit.EXPRESSIONS.items()
    ),
    *(
        Row(
            f"toolkit: profile over {groups:,} groups, 2M × 3",
            job(toolkit.profile, table := replace(PAIR, groups=groups)),
            duckdb(table, peers.entropy_per_group),
            [faster(1, "DuckDB")],
        )
        for groups in (100, 100_000)
    ),
    Row(
        "toolkit: rank_features, 2M × 20 strings",
        job(toolkit.rank, STRINGS),
        [*GAINS, Rival(job(peers.sklearn_gains, STRINGS), checks.same_values)],
        [faster(1.5, "DuckDB"), faster(10, "scikit-learn")],
    ),
    Row(
        "toolkit: rank_features, 2M × 20 floats",
        job(toolkit.rank, FLOATS),
        [Rival(unpruned(FLOATS), None, "depth-8 fit")],
        [times_baseline(1.5)],
    ),
    Row("toolkit: select_features, 5 of 2M × 20 mixed", job(toolkit.select, MIXED)),
    Row(
        "toolkit: discretize, 200k × 20 floats",
        job(toolkit.discretize, MEDIUM),
        [Rival(job(peers.weka_discretize, MEDIUM), checks.same_cuts)],
    ),
    Row(
        "toolkit: drift, 2M against 200k × 20 strings",
        job(toolkit.drift, STRINGS, current=MEDIUM_STRINGS),
        [Rival(job(peers.scipy_drift, STRINGS, current=MEDIUM_STRINGS), checks.same_values)],
    ),
    Row(
        "toolkit: mutual_information_matrix, 200k × 21",
        job(toolkit.matrix, MEDIUM_STRINGS),
        duckdb(MEDIUM_STRINGS, peers.information_per_pair),
    ),
    Row("toolkit: huffman, 2M rows of 5,000 values", job(toolkit.huffman, Table(categories=5_000))),
]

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

ROWS = [*FITS, *OPTIONS, *SCORING, *TOOLKIT, *COMMANDS, *SCALE]
