"""Rows that fit a tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchmarks import checks, peers, trees
from benchmarks.cases.shared import (
    FLOATS,
    MEDIUM,
    MEDIUM_MIXED,
    MIXED,
    SMALL,
    STRINGS,
    TINY,
    WIDE,
    unpruned,
)
from benchmarks.data import Table
from benchmarks.jobs import Trial, job
from benchmarks.rows import (
    Rival,
    Row,
    Target,
    faster,
    times_arrow_size,
    times_baseline,
    within_ms,
)

SKLEARN, YDF, LIGHTGBM = peers.sklearn_fit, peers.ydf_fit, peers.lightgbm_fit

HEADLINE = [faster(1.2, "LightGBM"), faster(8, "YDF"), times_arrow_size(2.5)]
THRICE = [faster(3, "YDF", "scikit-learn")]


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


FITS = [
    shape("2M × 20 floats", FLOATS, LIGHTGBM, YDF, SKLEARN, *HEADLINE, faster(20, "scikit-learn")),
    shape("2M × 20 mixed", MIXED, LIGHTGBM, YDF, *HEADLINE),
    shape("2M × 20 strings", STRINGS, LIGHTGBM, YDF, *HEADLINE),
    shape("2M × 20, 10 classes", Table(classes=10), YDF, SKLEARN, *THRICE),
    shape("2M × 20, regression", Table(classes=0), LIGHTGBM, YDF, SKLEARN, *THRICE),
    shape("2M × 20, weights", Table(weighted=True), LIGHTGBM, YDF, SKLEARN, *THRICE),
    shape("2M × 20, 20% missing", Table(missing=0.2), LIGHTGBM, YDF, SKLEARN, *THRICE),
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
