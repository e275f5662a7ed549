"""Rows that fit a tree or a sum of trees, from a frame in memory unless they say otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks, data, peers
from benchmarks.checks import Fit
from benchmarks.data import ROLES, Real, Table
from benchmarks.rows import Row, faster, time_within, within_ms
from benchmarks.sides import Side, ours

FLOATS, MIXED, STRINGS = (Table(kind=kind) for kind in ("floats", "mixed", "strings"))
MEDIUM = Table(200_000, kind="mixed")
FLIGHTS = Real()
REAL = {
    "Arrests, 5k × 7": (Real(source="carData Arrests", target="released"), "y"),
    "Caravan, 6k × 85": (Real(source="ISLR Caravan", target="Purchase"), "y"),
    "DoctorContacts, 19k × 14": (Real(source="Ecdat DoctorContacts", target="mdu"), "amount"),
    "nassCDS, 25k × 12": (
        Real(source="DAAG nassCDS", target="dead", without=("caseid", "injSeverity")),
        "y",
    ),
    "diamonds, 51k × 9": (Real(source="ggplot2 diamonds", target="price"), "amount"),
}
DEPTH_8 = {"max_depth": 8, "prune": "none"}


def complete(rows: int) -> Table:
    """Floats with none missing, on which scikit-learn is quickest and searches the same splits."""
    return Table(rows, missing=False)


def tests(tree: pe.Tree) -> Fit:
    return {"tests": tree.nodes.select("parent_id", "feature", "threshold", "categories", "rows")}


def fit(table: Table, *roles: str, from_file: bool = False, **options: Any) -> Side:
    """The first of `roles` is the target."""
    roles = roles or ("y",)
    options |= {"exclude": [name for name in ROLES if name not in roles]} if from_file else {}

    def answer(tree: pe.Tree) -> Fit:
        rows = data.read(table.file.path, *roles)
        found = tests(tree) | checks.training_fit(rows, tree.node_id())
        if "y" in rows and table.rows < 1_000_000:
            found["nodes"] = tree.nodes
            right = (tree.predict() == pl.col("y")).mean()
            found["accuracy"] = table.held_out().select(right).item()
        return found

    source = table.file if from_file else table.frame(*roles)
    return ours(lambda rows: pe.fit(rows, roles[0], **options), source, answer=answer)


def fit_sum(table: Table, **options: Any) -> Side:
    def answer(model: pe.Tree) -> Fit:
        new = table.held_out()
        return checks.held_out_fit(new["y"], new.select(model.predict_proba(1)).to_series())

    return ours(lambda rows: pe.fit_sum(rows, "y", **options), table.frame(), answer=answer)


def depth_8(name: str, times: float, table: Table, *roles: str, from_file: bool = False) -> Row:
    weight = {"weight": "w"} if "w" in roles else {}
    return Row(
        f"depth 8, {name}",
        fit(table, *roles, from_file=from_file, **DEPTH_8, **weight),
        peers.lightgbm(table, *roles, from_file=from_file, max_depth=8),
        checks.as_good,
        faster(times),
    )


def fully_grown(rows: int, times: float) -> Row:
    table = complete(rows)
    sides = fit(table, prune="none"), peers.sklearn(table)
    return Row(f"fully grown, {rows // 1000}k × 20", *sides, checks.equal_loss, faster(times))


def _estimator(rows: pl.DataFrame, kind: Any) -> pe.Tree:
    return kind(**DEPTH_8).fit(rows.drop("y"), rows["y"]).tree_


def _classifier() -> Any:
    from plentropy.sklearn import TreeClassifier

    return TreeClassifier


def _shown_beside(mine: Fit, theirs: Fit) -> tuple[bool, str]:
    """C5.0 is a later algorithm than C4.5, so its accuracy is shown and J48's is the check."""
    return checks.beats_a_constant(mine, None)[0], checks.as_accurate(mine, theirs)[1]


ON_FLOATS = depth_8("2M × 20 floats", 1.5, FLOATS)
ON_MIXED = depth_8("2M × 20 mixed", 1.5, MIXED)
WEIGHTED = depth_8("2M × 20, weights", 1.5, FLOATS, "y", "w")
REGRESSION = depth_8("2M × 20, regression", 1.5, FLOATS, "amount")
FROM_FILE = depth_8("2M × 20 floats, from Parquet", 1.5, FLOATS, from_file=True)
NO_OPTIONS = fit(FLOATS)
C45 = fit(MEDIUM, algorithm="c45")
EXACT = fit(complete(200_000), **DEPTH_8)

FITS = [
    ON_FLOATS,
    ON_MIXED,
    depth_8("2M × 20 strings", 1.5, STRINGS),
    WEIGHTED,
    Row(
        "depth 8, 2M × 20, balanced classes",
        fit(FLOATS, **DEPTH_8, class_weight="balanced"),
        peers.lightgbm(FLOATS, max_depth=8, is_unbalance=True),
        checks.as_good,
        faster(1.5),
    ),
    REGRESSION,
    FROM_FILE,
    depth_8("2M × 20 mixed, from Parquet", 1.5, MIXED, from_file=True),
    Row(
        "max_leaves=32, 2M × 20",
        fit(FLOATS, max_leaves=32),
        peers.lightgbm(FLOATS, num_leaves=32),
        checks.as_good,
        faster(1.2),
    ),
    Row(
        "no options, beside 256 leaves, 2M × 20",
        NO_OPTIONS,
        peers.lightgbm(FLOATS),
        checks.explains(0.8),  # It gives up the splits that matter least.
        faster(1),
    ),
    depth_8("flights, 311k × 21", 1, FLIGHTS),
    *(depth_8(name, 1, table, target) for name, (table, target) in REAL.items()),
    depth_8("20k × 2,000 columns", 1, Table(20_000, 2_000)),
    depth_8("2M × 20, 1,000,000 categories", 1, Table(identifier=True)),
    Row(
        "depth 8, 200k × 20",
        EXACT,
        peers.sklearn(complete(200_000), max_depth=8),
        checks.equal_loss,
    ),
    Row(
        "depth 8, 50k × 20, 10 classes",
        fit(replace(complete(50_000), classes=10), **DEPTH_8),
        peers.sklearn(replace(complete(50_000), classes=10), max_depth=8),
        checks.equal_loss,
    ),
    fully_grown(200_000, 4),
    fully_grown(10_000, 2),
    Row(
        "no options, 150 × 20",
        fit(complete(150)),
        peers.sklearn(complete(150)),
        checks.as_accurate,
        within_ms(8),
    ),
    Row(
        'prune="cv", beside eleven full trees, 32k × 20',
        fit(complete(32_000), prune="cv"),
        peers.sklearn(complete(32_000), folds=10),
        checks.as_accurate,
        faster(3),
    ),
    Row("C4.5 beside C5.0, 200k × 20 mixed", C45, peers.c50(MEDIUM), _shown_beside, faster(10)),
    Row("C4.5 beside J48, 200k × 20 mixed", C45, peers.j48(MEDIUM), checks.as_accurate),
    Row(
        "TreeClassifier, depth 8, 200k × 20",
        ours(_estimator, complete(200_000).frame(), data.Given(_classifier), answer=tests),
        replace(EXACT, name="fit"),
        checks.same_tree,
    ),
]

PLAIN = replace(fit(MEDIUM), name="no options")
POISSON = fit(
    MEDIUM, "claims", "years", criterion="poisson", exposure="years", max_leaves=32, prune="none"
)


def option(name: str, claim: str, test: Callable[[pe.Tree], object], **options: Any) -> Row:
    """The option alone, beside the fit with none. The tree must be nearly as good, and obey it."""

    def check(mine: Fit, plain: Fit) -> tuple[bool, str]:
        good, seen = checks.explains(0.8)(mine, plain)
        return good and bool(test(pe.load(mine["nodes"]))), f"{claim}; {seen}"

    roles = [options[role] for role in ("weight", "count") if role in options]
    return Row(f"{name}, 200k × 20", fit(MEDIUM, "y", *roles, **options), PLAIN, check)


def _root_has(column: str, total: pl.Expr) -> Callable[[pe.Tree], bool]:
    def test(tree: pe.Tree) -> bool:
        expected = pl.scan_parquet(MEDIUM.file.path).select(total).collect().item()
        return math.isclose(tree.nodes[column][0], expected)

    return test


def _labels_more(tree: pe.Tree) -> bool:
    more = (tree.predict() == 1).sum() > (tree.predict_proba(1) >= 0.5).sum()
    return MEDIUM.held_out().select(more).item()


def _rises(tree: pe.Tree) -> bool:
    rows = MEDIUM.held_out()
    raised = rows.with_columns(pl.col("x6") + 5)
    low, high = (each.select(tree.predict_proba(1)).to_series() for each in (rows, raised))
    return (low <= high).all()


def _in_runs(tree: pe.Tree) -> bool:
    places = tree.nodes.filter(feature="x1")["categories"].drop_nulls().to_list()
    runs = [sorted(map(GRADES.index, each)) for each in places]
    return bool(runs) and all(run[-1] - run[0] == len(run) - 1 for run in runs)


GRADES = [f"kind {level}" for level in range(7)]
GINI = 2 * pl.mean("y") * (1 - pl.mean("y"))
OPTIONS = [
    option("Gini", "the root's impurity", _root_has("impurity", GINI), criterion="gini"),
    option("weight", "the root's weight", _root_has("weight", pl.sum("w")), weight="w"),
    option("count", "the root's rows", _root_has("rows", pl.sum("copies")), count="copies"),
    option("class_weight", "more rows labelled 1", _labels_more, class_weight="balanced"),
    option("costs", "more rows labelled 1", _labels_more, costs={(1, 0): 4}),
    option("monotone", "never falls", _rises, monotone={"x6": 1}),
    option("ordered", "splits between neighbours", _in_runs, ordered={"x1": GRADES}),
    option(
        "categorical",
        "no threshold on the column",
        lambda tree: tree.nodes.filter(feature="x6")["threshold"].count() == 0,
        categorical=["x6"],
    ),
    option(
        "first_split",
        "the root's split",
        lambda tree: tree.nodes["condition"][1] == "x2 <= 0",
        first_split={"x2": 0},
    ),
    Row("min_importance=0, 200k × 20", fit(MEDIUM, min_importance=0), PLAIN, checks.explains(1)),
    Row(
        "Poisson with exposure, 32 leaves, 200k × 20",
        POISSON,
        peers.lightgbm(MEDIUM, "claims", "years", num_leaves=32),
        checks.as_good,
    ),
    Row(
        "ID3, 50k × 20 strings",
        fit(Table(50_000, kind="strings"), algorithm="id3"),
        None,
        checks.beats_a_constant,
    ),
    Row(
        "fuse=False, 8 leaves, 10k × 20",
        fit(complete(10_000), max_leaves=8, fuse=False),
        replace(fit(complete(10_000), max_leaves=8), name="fused"),
        checks.same_tree,
    ),
]

SUM = fit_sum(Table(1_000_000, kind="mixed"))
SUMS = [
    Row(
        "no options, beside 100 rounds, flights",
        fit_sum(FLIGHTS),
        peers.lightgbm(FLIGHTS, rounds=100),
        checks.explains(0.5),  # with about a hundredth of the splits
        faster(1),
    ),
    Row(
        "max_splits=20, 100k × 20",
        fit_sum(complete(100_000), max_splits=20),
        peers.figs(complete(100_000), 20),
        checks.as_accurate,
        faster(10),
    ),
    Row(
        "scorecard, beside 100 stumps, 200k × 20",
        fit_sum(MEDIUM, max_depth=1),
        peers.lightgbm(MEDIUM, rounds=100, num_leaves=2, learning_rate=0.5),
        checks.explains(0.9),
    ),
    Row(
        "ten times the rows, no options, 1M × 20",
        SUM,
        replace(fit_sum(Table(100_000, kind="mixed")), name="a tenth"),
        checks.as_good,
        time_within(12),
    ),
]
