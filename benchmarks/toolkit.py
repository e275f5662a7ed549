"""plentropy's side of the rows that measure, rank, select, bin and code."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks.checks import keyed_values
from benchmarks.data import Table
from benchmarks.jobs import Evidence, Trial
from benchmarks.trees import command

GINI = "SELECT 1 - sum(n * n) / sum(n) ** 2 FROM (SELECT count(*) n FROM t GROUP BY y)"
GINI_WITHIN = """SELECT sum(n - squares / n) / sum(n) FROM (SELECT sum(n) n, sum(n * n) squares
    FROM (SELECT x0, count(*) n FROM t GROUP BY x0, y) GROUP BY x0)"""
JOINT = "entropy(hash(x0, y))"
GAIN = f"(entropy(x0) + entropy(y) - {JOINT})"
SURPRISES = "SELECT x0, -log2(count(*) / sum(count(*)) OVER ()) bits FROM t GROUP BY x0"
GIVEN_X1 = "entropy(hash(x0, x1)) + entropy(hash(y, x1)) - entropy(hash(x0, y, x1)) - entropy(x1)"

# plentropy's expression, and the same in DuckDB.
EXPRESSIONS: dict[str, tuple[Callable[[], pl.Expr], str]] = {
    "entropy": (lambda: pe.entropy("x0"), "SELECT entropy(x0) FROM t"),
    "entropy in groups": (lambda: pe.entropy("x0"), "SELECT g, entropy(x0) FROM t GROUP BY g"),
    "gini": (lambda: pe.gini("y"), GINI),
    "self_information": (
        lambda: pe.self_information("x0").mean(),
        f"SELECT avg(bits) FROM t JOIN ({SURPRISES}) USING (x0)",
    ),
    "conditional_entropy": (
        lambda: pe.conditional_entropy("y", by="x0"),
        f"SELECT {JOINT} - entropy(x0) FROM t",
    ),
    "information_gain": (lambda: pe.information_gain("y", by="x0"), f"SELECT {GAIN} FROM t"),
    "gain_ratio": (lambda: pe.gain_ratio("y", by="x0"), f"SELECT {GAIN} / entropy(x0) FROM t"),
    "gini_gain": (lambda: pe.gini_gain("y", by="x0"), f"SELECT ({GINI}) - ({GINI_WITHIN})"),
    "conditional_mutual_information": (
        lambda: pe.conditional_mutual_information("x0", "y", given="x1"),
        f"SELECT {GIVEN_X1} FROM t",
    ),
}


def expression(table: Table, name: str) -> Trial:
    measure, _ = EXPRESSIONS[name]
    if name.endswith("in groups"):
        return Trial(lambda: table.scan().group_by("g").agg(measure()).collect(), keyed_values)
    return Trial(lambda: table.scan().select(measure()).collect(), keyed_values)


def profile(table: Table) -> Trial:
    return Trial(
        lambda: pe.profile(table.path, over="g").collect(),
        lambda result: keyed_values(result.select("g", "column", "entropy")),
    )


def _bear_on_target(features: pl.Series) -> dict[str, bool]:
    even = all(int(name[1:]) % 2 == 0 for name in features)
    return {f"the first {len(features)} bear on the target": even and len(features) > 0}


def _ranking(result: pl.DataFrame) -> Evidence:
    holds = _bear_on_target(result["feature"].head(3))
    return {**keyed_values(result.select("feature", "gain")), "holds": holds}


def rank(table: Table, **options: Any) -> Trial:
    return Trial(lambda: pe.rank_features(table.path, "y", **options).collect(), _ranking)


def rank_command(table: Table) -> Trial:
    arguments = ["rank", table.path, "--target", "y", "--json"]
    return command(arguments, lambda output: _ranking(pl.read_json(io.StringIO(output))))


def select(table: Table) -> Trial:
    return Trial(
        lambda: pe.select_features(table.path, "y", 5).collect(),
        lambda result: {"holds": _bear_on_target(result["feature"])},
    )


def discretize(table: Table) -> Trial:
    def evidence(bins: pe.Bins) -> Evidence:
        cuts = bins.table.filter(pl.col("upper").is_finite())
        return keyed_values(
            cuts.select("feature", pl.int_range(pl.len()).over("feature").alias("cut"), "upper")
        )

    return Trial(lambda: pe.discretize(table.path, "y"), evidence)


def drift(table: Table, current: Table) -> Trial:
    return Trial(
        lambda: pe.drift(table.path, current.path, exclude="y").collect(),
        lambda result: keyed_values(result.select("column", "js_divergence")),
    )


def matrix(table: Table) -> Trial:
    def evidence(result: pl.DataFrame) -> Evidence:
        pairs = result.unpivot(index="column").filter(pl.col("column") < pl.col("variable"))
        return keyed_values(pairs.select(pl.format("{} {}", "column", "variable"), "value"))

    return Trial(lambda: pe.mutual_information_matrix(table.path).collect(), evidence)


def huffman(table: Table) -> Trial:
    def evidence(code: pe.Code) -> Evidence:
        words = table.scan().select("x0").collect()["x0"]
        sample, bits = words.head(10_000).to_list(), words.unique_counts().entropy(2)
        assert bits is not None and code.mean_length is not None
        holds = {
            "H ≤ mean length < H + 1": bits <= code.mean_length < bits + 1,
            "decodes what it encodes": code.decode(code.encode(sample)) == sample,
        }
        return {"holds": holds}

    return Trial(lambda: pe.huffman(table.path, "x0"), evidence)
