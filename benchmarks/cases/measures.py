"""Rows that measure, rank, select, bin and code."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from benchmarks import checks, peers, toolkit
from benchmarks.cases.shared import (
    FLOATS,
    MEDIUM,
    MEDIUM_STRINGS,
    MIXED,
    STRINGS,
    unpruned,
)
from benchmarks.data import Table
from benchmarks.jobs import job
from benchmarks.rows import (
    Rival,
    Row,
    faster,
    times_baseline,
)


def duckdb(table: Table, *queries: Any) -> list[Rival]:
    return [Rival(job(peers.duckdb_query, table, query=q), checks.same_values) for q in queries]


GAINS = duckdb(STRINGS, peers.gains_by_feature, peers.gains_in_one_pass)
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
