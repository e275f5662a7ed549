"""Rows that score: to files, as expressions and in SQL."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks, data, peers
from benchmarks.cases.fits import MEDIUM, complete
from benchmarks.data import File, Given, Table, scratch
from benchmarks.rows import Row, faster, time_within
from benchmarks.sides import Side, ours, peer

LARGE, FEWER = complete(2_000_000), complete(200_000)
SHALLOW, DEEP = (data.twins(replace(FEWER, draw=1), depth) for depth in (8, 16))


def fitted(name: str, *roles: str, learner: str = "fit", **options: Any) -> File:
    """A model of MEDIUM. The first of `roles` is the target."""
    rows = MEDIUM.frame(*roles)
    return data.model(name, lambda: getattr(pe, learner)(data.value(rows), roles[0], **options))


def loaded(model: File) -> Given:
    return Given(pe.load, model)


TREE = fitted("tree", "y")
REGRESSION = fitted("regression", "amount", max_leaves=32)
SUM = fitted("sum", "y", learner="fit_sum")
STUMPS = fitted("stumps", "y", learner="fit_sum", max_depth=1)


def scores(_: object = None) -> pl.DataFrame:
    return pl.read_parquet(scratch("scores.parquet"))


def to_file(model: File, table: Table, column: str = "prediction", **options: Any) -> Side:
    def work(tree: Path, rows: Path) -> object:
        return pe.score(tree, rows, scratch("scores.parquet"), keep=[], **options)

    return ours(work, model, table.file, answer=lambda _: scores().select(pl.col(column)))


def in_memory(model: File, table: Table, outputs: Callable[[Any], Any], **more: Any) -> Side:
    return ours(lambda tree, rows: rows.select(outputs(tree)), loaded(model), table.frame(), **more)


def in_sql(model: File, table: Table, column: str = "prediction", **options: Any) -> Side:
    """From a Parquet file to a frame. A join may lose the order, so rows carry their number."""

    def connect(tree: Path, rows: Path) -> Any:
        connection = pe.connect(tree)
        connection.read_parquet(str(rows), file_row_number=True).create_view("t")
        return connection

    def work(tree: pe.Tree, connection: Any) -> pl.DataFrame:
        query = connection.sql(tree.to_sql("t", **options))
        return query.select("file_row_number", column).pl()

    def answer(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("file_row_number").drop("file_row_number")

    return ours(work, loaded(model), Given(connect, model, table.file), answer=answer)


def _own_sql(path: Path, connection: Any) -> None:
    query = connection.sql(pe.load(path).to_sql("t")).select("prediction")
    query.write_parquet(str(scratch("scores.parquet")))


def _predict(model: Any, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"label": model.predict(peers.float32(rows), check_input=False)})


def _predict_file(saved: Path, path: Path) -> None:
    model = data.unpickled(saved)
    rows = data.scan(path).drop("y").cast(pl.Float32).collect()
    _predict(model, rows).write_parquet(scratch("scores.parquet"))


def _rules_by_node(model: Any) -> pl.Series:
    tree, rules = model.tree_, {0: ""}
    for node in range(tree.node_count):
        for child, sign in ((tree.children_left[node], "<="), (tree.children_right[node], ">")):
            rules[child] = f"{rules[node]} x{tree.feature[node]} {sign} {tree.threshold[node]:.4g}"
    return pl.Series([rules[node] for node in range(tree.node_count)])


def _three_outputs(model: Any, rules: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    nodes = model.apply(peers.float32(rows), check_input=False)
    probability = model.tree_.value[:, 0, 1].take(nodes)
    return pl.DataFrame({"p": probability, "node": nodes, "rule": rules.gather(nodes)})


def _grouped_alike(outputs: pl.DataFrame) -> pl.DataFrame:
    """Nodes are numbered and rules worded differently, so give each the first row that has it."""
    numbered = outputs.with_row_index()
    return numbered.select(
        pl.nth(1), *(pl.min("index").over(name).alias(name) for name in outputs.columns[1:])
    )


def _path_parts(model: Any, rows: pl.DataFrame) -> pl.DataFrame:
    """Each step's change in probability goes to the column tested, as in `treeinterpreter`."""
    import numpy as np

    tree = model.tree_
    probability, parts = tree.value[:, 0, 1], np.zeros((tree.node_count, tree.n_features))
    for node in np.flatnonzero(tree.children_left >= 0):
        for child in (tree.children_left[node], tree.children_right[node]):
            parts[child] = parts[node]
            parts[child, tree.feature[node]] += probability[child] - probability[node]
    nodes = model.apply(peers.float32(rows), check_input=False)
    return pl.DataFrame(parts, schema=data.features(rows).columns)[nodes]


def _same_parts(mine: pl.DataFrame, theirs: pl.DataFrame) -> tuple[bool, str]:
    parts = mine.unnest("contributions").drop("base")
    return checks.same_values(parts, theirs.select(parts.columns))


def _coverage(bounds: pl.DataFrame) -> float:
    truth = data.read(NEW.file.path, "amount")["amount"]
    return truth.is_between(bounds["low"], bounds["high"]).mean()


def _covers(share: float, _: object) -> tuple[bool, str]:
    return 0.85 <= share <= 0.93, f"the 90% interval covers {share:.1%} of new rows"


def interfaces(
    name: str, model: File, output: Callable[[Any], Any], column: str, **options: Any
) -> list[Row]:
    """One output to a file and in SQL, each beside its expression."""
    beside = replace(in_memory(model, NEW, output), name="as an expression")
    sides = {"file to file": to_file(model, NEW, column, **options)}
    if "quantiles" not in options:
        sides["in SQL"] = in_sql(model, NEW, column, **options)
    return [
        Row(f"{name} {how}, 200k × 20", side, beside, checks.same_values)
        for how, side in sides.items()
    ]


def _points(model: pe.Tree) -> pl.Expr:
    """Unrounded: 600 at odds of 50 to 1, and 20 more for each doubling."""
    risk = model.predict_proba(1)
    return 600 + 20 * ((1 - risk) / risk / 50).log(2)


NEW = replace(MEDIUM, draw=1)
FILE_TO_FILE = to_file(SHALLOW.ours, LARGE)
BY_CASE = in_sql(SHALLOW.ours, LARGE)
SKLEARN_FILE = peer("scikit-learn", _predict_file, SHALLOW.pickled, LARGE.file, answer=scores)

ROWS = [
    Row(
        "file to file, depth 8, 2M × 20",
        FILE_TO_FILE,
        SKLEARN_FILE,
        checks.same_values,
        faster(1.5),
    ),
    Row(
        "file to file, depth 16, 2M × 20",
        to_file(DEEP.ours, LARGE),
        replace(SKLEARN_FILE, inputs=(DEEP.pickled, LARGE.file)),
        checks.same_values,
        faster(1.5),
    ),
    Row(
        "probability, node and rule in memory, depth 8, 2M × 20",
        in_memory(
            SHALLOW.ours,
            LARGE,
            lambda tree: (tree.predict_proba(1), tree.node_id(), tree.rule()),
            answer=_grouped_alike,
        ),
        peer(
            "scikit-learn",
            _three_outputs,
            SHALLOW.theirs,
            Given(_rules_by_node, SHALLOW.theirs),
            LARGE.frame(),
            answer=_grouped_alike,
        ),
        checks.same_values,
        faster(1.5),
    ),
    Row(
        "label in memory, depth 8, 2M × 20",
        in_memory(SHALLOW.ours, LARGE, lambda tree: tree.predict()),
        peer("scikit-learn", _predict, SHALLOW.theirs, LARGE.frame()),
        checks.same_values,
    ),
    Row(
        'engine="duckdb", depth 8, 2M × 20',
        to_file(SHALLOW.ours, LARGE, engine="duckdb"),
        Side("its own SQL", _own_sql, (SHALLOW.ours, Given(peers.database, LARGE.file)), scores),
        checks.same_values,
        time_within(1.3),
    ),
    Row("SQL by CASE, depth 8, 2M × 20", BY_CASE, SKLEARN_FILE, checks.same_values),
    Row(
        "SQL by join, depth 8, 2M × 20",
        in_sql(SHALLOW.ours, LARGE, nodes="nodes"),
        replace(BY_CASE, name="by CASE"),
        checks.same_values,
    ),
    Row(
        "contributions in memory, depth 8, 200k × 20",
        in_memory(SHALLOW.ours, FEWER, lambda tree: tree.contributions(1)),
        peer("scikit-learn", _path_parts, SHALLOW.theirs, FEWER.frame()),
        _same_parts,
    ),
    Row(
        "two quantiles in memory, 200k × 20",
        in_memory(
            REGRESSION,
            NEW,
            lambda tree: (
                tree.predict_quantile(0.05).alias("low"),
                tree.predict_quantile(0.95).alias("high"),
            ),
            answer=_coverage,
        ),
        None,
        _covers,
    ),
    *interfaces(
        "contributions",
        TREE,
        lambda tree: tree.contributions(),
        "contributions",
        contributions=True,
    ),
    *interfaces("reasons", TREE, lambda tree: tree.reasons(3), "reasons", reasons=3),
    *interfaces(
        "a quantile",
        REGRESSION,
        lambda tree: tree.predict_quantile(0.9),
        "^quantile.*$",
        quantiles=[0.9],
    ),
    *interfaces("a sum's label", SUM, lambda model: model.predict(), "prediction"),
    *interfaces("a sum's reasons", SUM, lambda model: model.reasons(3), "reasons", reasons=3),
    Row(
        "a scorecard's points in SQL, 200k × 20",
        ours(
            lambda model, t: t.sql(model.scorecard_sql("t")).select("points").pl(),
            loaded(STUMPS),
            Given(peers.database, NEW.file),
        ),
        replace(in_memory(STUMPS, NEW, _points), name="unrounded, as an expression"),
        checks.within(10.5),  # Half a point for the base and for each column.
    ),
]
