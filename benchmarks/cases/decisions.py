"""Rows that validate, edit, explain and draw a tree. It is judged on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks, data, peers
from benchmarks.cases.fits import MEDIUM, complete
from benchmarks.cases.scoring import FEWER, NEW, SHALLOW, SUM, TREE, loaded
from benchmarks.data import Given, scratch
from benchmarks.rows import Row
from benchmarks.sides import Side, ours, peer

THEIRS, CONVERTED = SHALLOW.theirs, SHALLOW.ours
METRICS = ("accuracy", "auc", "average_precision", "brier", "precision", "recall")


def on_rows(work: Callable[..., Any], *columns: str) -> Side:
    return ours(work, loaded(CONVERTED), FEWER.frame(), answer=lambda got: got.select(columns))


def sklearn(work: Callable[..., pl.DataFrame]) -> Side:
    """`work` gets each row's leaf, probability and class."""

    def scored(model: Any, rows: pl.DataFrame) -> pl.DataFrame:
        leaves = model.apply(peers.float32(rows), check_input=False)
        return work(leaves, model.tree_.value[:, 0, 1].take(leaves), rows["y"].to_numpy())

    return peer("scikit-learn", scored, THEIRS, FEWER.frame())


def _metrics(_: Any, p: Any, y: Any) -> pl.DataFrame:
    from sklearn import metrics

    metrics.log_loss(y, p)  # Timed but not compared, as the two clip a probability of 0 apart.
    precision, recall, _, _ = metrics.precision_recall_fscore_support(y, p > 0.5, average="binary")
    figures = (
        metrics.accuracy_score(y, p > 0.5),
        metrics.roc_auc_score(y, p),
        metrics.average_precision_score(y, p),
        metrics.brier_score_loss(y, p),
        precision,
        recall,
    )
    return pl.DataFrame([figures], schema=METRICS, orient="row")


def _curve(_: Any, p: Any, y: Any) -> pl.DataFrame:
    from sklearn.metrics import precision_recall_curve

    precision, recall, cutoff = precision_recall_curve(y, p)
    return pl.DataFrame({"cutoff": cutoff, "recall": recall[:-1], "p": precision[:-1]}).reverse()


def _leaf_rates(leaves: Any, _: Any, y: Any) -> pl.DataFrame:
    rates = pl.DataFrame({"leaf": leaves, "y": y}).group_by("leaf").agg(pl.len(), pl.mean("y"))
    return rates.drop("leaf").sort("len", "y")


def _permuted(model: Any, rows: pl.DataFrame) -> pl.DataFrame:
    from sklearn.inspection import permutation_importance

    x, y = peers.float32(rows), rows["y"].to_numpy()
    found = permutation_importance(model, x, y, scoring="neg_brier_score", random_state=0)
    return pl.DataFrame({"feature": data.features(rows).columns, "loss": found.importances_mean})


def _same_leader(*tables: pl.DataFrame) -> tuple[bool, str]:
    mine, theirs = (each.sort(pl.nth(1), descending=True)["feature"].head(3) for each in tables)
    return mine[0] in theirs and theirs[0] in mine, "the same columns lead"


def _changed(old: pe.Tree, new: pe.Tree, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select((old.predict() != new.predict()).sum())


def alone(name: str, work: Callable[..., Any], claim: str, test: Callable[..., object]) -> Row:
    """`work(tree, training rows)`, with no peer. `test(result, tree)` must hold."""

    def answer(result: Any) -> bool:
        return bool(test(result, pe.load(TREE.path)))

    side = ours(work, loaded(TREE), MEDIUM.frame(), answer=answer)
    return Row(name, side, None, checks.holds(claim))


def _leaves(tree: pe.Tree) -> int:
    return tree.nodes["is_leaf"].sum()


def root_column(tree: pe.Tree) -> str:
    return tree.nodes["split_feature"][0]


def _saved_and_loaded(tree: pe.Tree, _: object) -> pe.Tree:
    tree.save(scratch("tree.parquet"))
    return pe.load(scratch("tree.parquet"))


def in_sql(query: str, python: Side) -> tuple[Side, Side]:
    """`query` reads `scored`, the tree's SQL on a DuckDB table. Beside it is the same in Python."""

    def work(tree: pe.Tree, connection: Any) -> pl.DataFrame:
        scored = tree.to_sql("t", node_id=True, probabilities=True)
        return connection.sql(f"WITH scored AS ({scored}) {query}").pl()

    side = ours(work, loaded(CONVERTED), Given(peers.database, FEWER.file, True))
    return side, replace(python, name="in Python")


SEGMENTS_SQL = "SELECT count(*) n, avg(y) rate FROM scored GROUP BY node_id ORDER BY n, rate"
GAINS_SQL = """SELECT probability."1" cutoff, sum(sum(y)) OVER taken / sum(sum(y)) OVER () captured,
    sum(sum(y)) OVER taken / sum(count(*)) OVER taken FROM scored GROUP BY cutoff
    WINDOW taken AS (ORDER BY cutoff DESC) ORDER BY cutoff DESC"""
SEGMENTS = ours(
    lambda tree, rows: tree.segments(rows),
    loaded(CONVERTED),
    FEWER.frame(),
    answer=lambda leaves: leaves.select("rows", "observed").drop_nulls().sort(pl.all()),
)
GAINS = on_rows(lambda tree, rows: tree.gains(rows), "cutoff", "captured", "precision")
EVALUATE = on_rows(lambda tree, rows: tree.evaluate(rows), *METRICS)
PAIR = loaded(TREE), loaded(SUM), NEW.frame()
COMPARE = ours(
    lambda *given: pe.compare(*given),
    *PAIR,
    answer=lambda pairs: pairs.filter("changed").select(pl.sum("rows")),
)
SHUFFLED = replace(complete(50_000), draw=2).frame()

ROWS = [
    Row("evaluate, 200k × 20", EVALUATE, sklearn(_metrics), checks.same_values),
    Row("gains, 200k × 20", GAINS, sklearn(_curve), checks.same_values),
    Row("segments, 200k × 20", SEGMENTS, sklearn(_leaf_rates), checks.same_values),
    Row("gains in SQL, 200k × 20", *in_sql(GAINS_SQL, GAINS), checks.same_values),
    Row("segments in SQL, 200k × 20", *in_sql(SEGMENTS_SQL, SEGMENTS), checks.same_values),
    Row(
        "permutation importances, 50k × 20",
        ours(
            lambda tree, rows: tree.importances(rows).select("feature", "loss_increase"),
            loaded(CONVERTED),
            SHUFFLED,
        ),
        peer("scikit-learn", _permuted, THEIRS, SHUFFLED),
        _same_leader,
    ),
    Row(
        "compare a tree with a sum, 200k × 20",
        COMPARE,
        Side("counting the changes alone", _changed, PAIR),
        checks.same_values,
    ),
    alone(
        "calibration, 200k × 20",
        lambda tree, rows: tree.calibration(rows),
        "the bins hold the root's rate",
        lambda got, tree: (
            abs(got["observed"].dot(got["rows"]) - tree.nodes["class_totals"][0][1]) < 1e-3
        ),
    ),
    alone(
        "regrow below the root's first child, 200k × 20",
        lambda tree, rows: tree.regrow(rows, 1, split={"x2": 0}),
        "the imposed split is there",
        lambda got, _: "x2 <= 0" in got.nodes.filter(parent_id=1)["condition"],
    ),
    alone(
        "refit, 200k × 20",
        lambda tree, rows: tree.refit(rows),
        "same rows in each node",
        lambda got, tree: got.nodes["rows"].equals(tree.nodes["rows"]),
    ),
    alone(
        "steps at the root, 200k × 20",
        lambda tree, rows: tree.steps(rows, node=0),
        "the root's split is chosen",
        lambda got, tree: got.filter("chosen")["feature"][0] == root_column(tree),
    ),
    alone(
        "split_query at the root, 200k × 20",
        lambda tree, rows: tree.split_query(rows).collect(),
        "the root's gain",
        lambda got, tree: abs(got.filter("chosen")["gain"][0] - tree.nodes["gain"][0]) < 1e-9,
    ),
    alone(
        "prune and relabel",
        lambda tree, _: tree.prune(max_leaves=4).relabel(cutoff=0.2),
        "at most four leaves, labelled by the cut-off",
        lambda got, _: (
            _leaves(got) <= 4
            and got.nodes.select(
                (pl.col("probabilities").list.last() >= 0.2)
                .eq(pl.col("prediction").cast(pl.Int64) == 1)
                .all()
            ).item()
        ),
    ),
    alone(
        "save and load",
        _saved_and_loaded,
        "same nodes",
        lambda got, tree: got.nodes.equals(tree.nodes),
    ),
    alone(
        "text, SVG and DOT",
        lambda tree, _: (tree.to_text(), tree.to_svg(), tree.to_dot()),
        "each names the root's column",
        lambda got, tree: all(root_column(tree) in text for text in got),
    ),
    alone(
        "the page, with 200k × 20 to judge on",
        lambda tree, rows: tree.to_html(data=rows),
        "it names the root's column",
        lambda got, tree: root_column(tree) in got,
    ),
    Row(
        "rules in SQL",
        ours(
            lambda tree: pe.connect(tree).sql("SELECT node_id, rule FROM rules ORDER BY 1").pl(),
            loaded(TREE),
        ),
        Side(
            "in Python",
            lambda tree: tree.rules().select("node_id", "rule").sort("node_id"),
            (loaded(TREE),),
        ),
        checks.same_values,
    ),
]
