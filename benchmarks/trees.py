"""plentropy's side of the rows that fit, score and inspect trees."""

from __future__ import annotations

import importlib
import json
import math
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks.checks import digest, training_loss
from benchmarks.data import Model, Table
from benchmarks.jobs import Evidence, Trial, child_peak_bytes, peak_bytes, run_program, scratch

COMMAND = Path(sysconfig.get_path("scripts"), "plentropy")


def fit(table: Table, **options: Any) -> Trial:
    fit = pe.fit
    if table.weighted:
        options["weight"] = "w"
    if table.classes > 20:
        options["task"] = "classification"
    if "validation" in options:
        options["validation"] = options["validation"].path

    def evidence(tree: pe.Tree) -> Evidence:
        found = tree_evidence(table, tree)
        if "max_leaves" in options:
            found["holds"]["keeps to max_leaves"] = _leaves(tree) <= options["max_leaves"]
        for name in options.get("monotone", ()):
            rows = table.held_out()
            raised = rows.with_columns(pl.col(name) + pl.col(name).std() / 4)
            low, high = (each.select(tree.predict_proba(1)).to_series() for each in (rows, raised))
            found["holds"][f"never falls as {name} rises"] = (low <= high).all()
        return found

    return Trial(lambda: fit(table.path, "y", **options), evidence)


def tree_evidence(table: Table, tree: pe.Tree) -> Evidence:
    found = training_loss(table, tree.node_id())
    found["tests"] = digest(*tree.nodes.select("parent_id", "condition", "threshold"))
    if table.classes and table.kind != "flights" and not table.categories:
        found["accuracy"] = table.held_out().select((tree.predict() == pl.col("y")).mean()).item()
    return found


def fit_estimator(table: Table, **options: Any) -> Trial:
    from plentropy.sklearn import TreeClassifier

    def work() -> pe.Tree:
        frame = table.scan().collect()
        return TreeClassifier(**options).fit(frame.drop("y"), frame["y"]).tree_

    return Trial(work, lambda tree: tree_evidence(table, tree))


def on_cluster(table: Table, work: Callable[..., Trial], **options: Any) -> Trial:
    """The same work on two Dask workers. Memory is the sum of the three processes' peaks."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard the scheduler still serves HTTP, so keep that on loopback too.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client = Client(cluster)  # type: ignore[no-untyped-call]
    client.run(lambda: importlib.import_module("plentropy.fitting").__name__)
    trial = work(table, client=client, **options)

    def evidence(answer: Any) -> Evidence:
        with cluster, client:
            return trial.evidence(answer)

    return Trial(trial.work, evidence, lambda: peak_bytes() + sum(client.run(peak_bytes).values()))


def scored(table: Table, labels: pl.Series) -> Evidence:
    truth = table.scan().select("y").collect()["y"]
    right = len(labels) == len(truth) and (labels == truth).sum() > 0.55 * len(truth)
    return {"predictions": digest(labels), "holds": {"labels beat chance": right}}


def scored_file(table: Table) -> Evidence:
    return scored(table, pl.read_parquet(scratch("scores.parquet"))["prediction"])


def predict(table: Table, model: Model) -> Trial:
    tree, frame = pe.load(model.path), table.scan().collect()
    return Trial(
        lambda: frame.select(tree.predict()).to_series(), lambda labels: scored(table, labels)
    )


def explain(table: Table, model: Model) -> Trial:
    tree, frame = pe.load(model.path), table.scan().collect()

    def evidence(result: pl.DataFrame) -> Evidence:
        found = scored(table, (result["probability"] > 0.5 + 1e-9).cast(pl.Int64))
        pairs = result.select("node_id", "rule").n_unique()
        found["holds"]["one rule a node"] = pairs == result["node_id"].n_unique() > 1
        return found

    return Trial(lambda: frame.select(tree.predict_proba(1), tree.node_id(), tree.rule()), evidence)


IN_MEMORY = (predict, explain)


def score(table: Table, model: Model, **options: Any) -> Trial:
    score = pe.score
    return Trial(
        lambda: score(model.path, table.path, scratch("scores.parquet"), keep=[], **options),
        lambda _: scored_file(table),
    )


def score_sql(table: Table, model: Model, nodes: str | None = None) -> Trial:
    tree = pe.load(model.path)
    connection = pe.connect(tree)
    connection.read_parquet(str(table.path)).create_view("t")
    # The row number restores the order that a join may lose, which only the check needs.
    connection.read_parquet(str(table.path), file_row_number=True).create_view("numbered")

    def evidence(_: None) -> Evidence:
        rows = connection.sql(tree.to_sql("numbered", nodes=nodes)).order("file_row_number")
        return scored(table, rows.select("prediction").pl()["prediction"])

    def work() -> Any:
        return connection.sql(tree.to_sql("t", nodes=nodes)).select("prediction").pl()

    return Trial(work, evidence)


def _leaves(tree: pe.Tree) -> int:
    return int(tree.nodes["is_leaf"].sum())


def _saved_and_loaded(tree: pe.Tree, _: Path) -> pe.Tree:
    tree.save(scratch("tree.parquet"))
    return pe.load(scratch("tree.parquet"))


def _accuracy(tree: pe.Tree) -> float:
    leaves = tree.nodes.filter("is_leaf")
    return float(leaves["class_totals"].list.max().sum()) / float(leaves["weight"].sum())


def _root(tree: pe.Tree) -> str:
    return str(tree.nodes["split_feature"][0])


# The work on a tree and the file it was fitted to, a claim about the result, and its test.
METHODS: dict[str, tuple[Callable[[pe.Tree, Path], Any], str, Callable[[Any, pe.Tree], bool]]] = {
    "save and load": (
        _saved_and_loaded,
        "same nodes",
        lambda got, tree: got.nodes.equals(tree.nodes),
    ),
    "rules": (
        lambda tree, _: tree.rules(),
        "a rule for each leaf",
        lambda got, tree: got["rule"].n_unique() == _leaves(tree),
    ),
    "rules by SQL": (
        lambda tree, _: pe.connect(tree).sql("FROM rules").pl(),
        "a rule for each leaf",
        lambda got, tree: got["rule"].n_unique() == _leaves(tree),
    ),
    "importances": (
        lambda tree, _: tree.importances(),
        "they sum to 1",
        lambda got, _: math.isclose(got["importance"].sum(), 1),
    ),
    "pruning path and prune": (
        lambda tree, _: (tree.pruning_path(), tree.prune(max_leaves=50)),
        "up to 50 leaves, and no more errors than the path's tree of that size",
        lambda got, _: (
            _leaves(got[1]) <= 50
            and got[1].pruning_path()["risk"].min()
            <= got[0].filter(pl.col("leaves") <= 50)["risk"].min()
        ),
    ),
    "refit": (
        lambda tree, data: tree.refit(data),
        "same rows in each node",
        lambda got, tree: got.nodes["rows"].equals(tree.nodes["rows"]),
    ),
    "evaluate": (
        lambda tree, data: tree.evaluate(data),
        "the node table's accuracy",
        lambda got, tree: math.isclose(got["accuracy"][0], _accuracy(tree)),
    ),
    "alternatives": (
        lambda tree, data: tree.alternatives(data),
        "the root's split comes first",
        lambda got, tree: got["feature"][0] == _root(tree),
    ),
    "split_query": (
        lambda _, data: pe.split_query(data, "y").collect(),
        "the root's gain",
        lambda got, tree: math.isclose(got["gain"].max(), tree.nodes["gain"][0]),
    ),
    "text, SVG, DOT and HTML": (
        lambda tree, _: (tree.to_text(), tree.to_svg(), tree.to_dot(), tree.to_html()),
        "each names the root's split",
        lambda got, tree: all(_root(tree) in text for text in got),
    ),
}


def method(table: Table, model: Model, name: str) -> Trial:
    work, claim, holds = METHODS[name]
    tree = pe.load(model.path)
    return Trial(lambda: work(tree, table.path), lambda got: {"holds": {claim: holds(got, tree)}})


def command(arguments: list[object], evidence: Callable[[str], Evidence]) -> Trial:
    return Trial(lambda: run_program(COMMAND, *arguments), evidence, child_peak_bytes)


def fit_command(table: Table, max_depth: int) -> Trial:
    output = scratch("tree.parquet")
    options = ["--max-depth", max_depth, "--prune", "none", "-o", output]
    return command(
        ["fit", table.path, "--target", "y", *options],
        lambda _: tree_evidence(table, pe.load(output)),
    )


def score_command(table: Table, model: Model) -> Trial:
    options = ["--keep", "y", "-o", scratch("scores.parquet")]
    return command(["score", model.path, table.path, *options], lambda _: scored_file(table))


def printing_command(_: None, model: Model, name: str, more: list[str]) -> Trial:
    root = _root(pe.load(model.path))
    return command(
        [name, model.path, *more],
        lambda output: {"holds": {"names the root's split": root in output}},
    )


def evaluate_command(table: Table, model: Model) -> Trial:
    def evidence(output: str) -> Evidence:
        right = math.isclose(json.loads(output)[0]["accuracy"], _accuracy(pe.load(model.path)))
        return {"holds": {"the node table's accuracy": right}}

    return command(["evaluate", model.path, table.path, "--json"], evidence)


def watermelon_command(_: None) -> Trial:
    source, output = Path(__file__).parents[1] / "data" / "watermelon.csv", scratch("tree.parquet")
    return command(
        ["fit", source, "--target", "好瓜", "--algorithm", "id3", "-o", output],
        lambda _: {"holds": {"the textbook's root": _root(pe.load(output)) == "纹理"}},
    )


def import_alone(_: None, modules: str) -> Trial:
    heavy = "{'numpy', 'pyarrow', 'duckdb'} & {*sys.modules} - {*sys.argv[1].split(', ')}"
    code = f"import sys, {modules}; print(len({heavy}))"
    return Trial(
        lambda: run_program(sys.executable, "-c", code, modules),
        lambda output: {"holds": {"loads no NumPy, pyarrow or DuckDB": int(output) == 0}},
        child_peak_bytes,
    )
