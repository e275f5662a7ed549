"""Rows about where the data lives, threads, growth with the rows, and the limits."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import checks
from benchmarks.cases import fits
from benchmarks.cases.fits import DEPTH_8, FLOATS, MEDIUM, fit, tests
from benchmarks.data import Given, Table, stored_as
from benchmarks.rows import Row, memory_within, serial_within, time_within, within_gb
from benchmarks.sides import Side, ours

SHEET = Table(10_000, kind="mixed")
HUGE = Table(20_000_000)


def _from(source: Any, **options: Any) -> Side:
    return ours(lambda rows: pe.fit(rows, "y", **DEPTH_8, **options), source, answer=tests)


def _shape(mine: checks.Fit, theirs: checks.Fit) -> tuple[bool, str]:
    # A workbook keeps 16 digits of a number, which may move a threshold's last one.
    return checks.same_tree(
        *({"tests": each["tests"].drop("threshold")} for each in (mine, theirs))
    )


def _in_database(table: Table, /, **how: str) -> Given:
    return Given(lambda path: pe.DuckDB(path, **how), stored_as(table, "duckdb"))


IN_MEMORY = replace(_from(MEDIUM.frame()), name="from a frame")
SOME = replace(
    _from(Given(lambda rows: rows.filter(pl.col("x2") > 0), MEDIUM.frame())), name="from a frame"
)
PARQUET = stored_as(MEDIUM, "parquet")

SOURCES = [
    *(
        Row(f"{name}, depth 8, 200k × 20", _from(source), beside, checks.same_tree)
        for name, source, beside in (
            ("Parquet", PARQUET, IN_MEMORY),
            ("CSV", stored_as(MEDIUM, "csv"), IN_MEMORY),
            ("Delta", stored_as(MEDIUM, "delta"), IN_MEMORY),
            ("DuckDB table", _in_database(MEDIUM, table="t"), IN_MEMORY),
            ("DuckDB query", _in_database(MEDIUM, sql="FROM t WHERE x2 > 0"), SOME),
            ("Where on Parquet", Given(lambda path: pe.Where(path, "x2 > 0"), PARQUET), SOME),
        )
    ),
    Row(
        "Excel, depth 8, 10k × 20",
        _from(stored_as(SHEET, "xlsx")),
        replace(_from(SHEET.frame()), name="from a frame"),
        _shape,
    ),
]


def threads(name: str, side: Side, check: checks.Check = checks.same_tree) -> Row:
    two = side if os.cpu_count() == 2 else replace(side, threads=2)
    return Row(name, two, replace(side, name="one thread", threads=1), check, serial_within(0.15))


def _same_loss(two: checks.Fit, one: checks.Fit) -> tuple[bool, str]:
    return abs(two["explained"] - one["explained"]) < 1e-9, "same held-out loss"


THREADS = [
    *(threads(row.name, row.ours) for row in (fits.ON_FLOATS, fits.ON_MIXED, fits.REGRESSION)),
    threads("no options, 2M × 20", fits.NO_OPTIONS),
    threads("sum of trees, 1M × 20", fits.SUM, _same_loss),
]


def _cluster() -> Any:
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard the scheduler still serves HTTP, so keep that on loopback too.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    client = Client(cluster)
    client.run(lambda: pe.fit.__name__)
    return client


def _on_dask(path: Any, client: Any) -> pe.Tree:
    return pe.fit(path, "y", features=pl.selectors.starts_with("x"), **DEPTH_8, client=client)


def _same_root(*both: checks.Fit) -> tuple[bool, str]:
    large, small = (each["tests"]["feature"][1] for each in both)
    return large == small, "same column at the root"


def tenfold(name: str, large: Side, small: Side) -> Row:
    linear = [*time_within(12), *memory_within(12)]
    return Row(
        f"ten times the rows, {name}", large, replace(small, name="a tenth"), _same_root, linear
    )


def _huge(table: Table, limit: str) -> Side:
    return _from(_in_database(table, table="t"), memory_limit=limit)


SPILLED, HELD = _huge(HUGE, "1GB"), _huge(HUGE, "16GB")
GROWTH = [
    *(
        Row(
            row.name,
            row.ours,
            replace(row.ours, name="version 0.1", old=True),
            checks.equal_loss,
            memory_within(1),
        )
        for row in (fits.FROM_FILE, fits.WEIGHTED)
    ),
    tenfold("depth 8, 2M × 20", fits.ON_FLOATS.ours, fit(Table(200_000), **DEPTH_8)),
    tenfold("no options, 2M × 20", fits.NO_OPTIONS, fit(Table(200_000))),
    Row(
        "DuckDB table in 1 GB, depth 8, 20M × 20",
        SPILLED,
        replace(HELD, name="in 16 GB"),
        checks.same_tree,
        within_gb(1.3),
    ),
    tenfold("DuckDB table in 1 GB, 20M × 20", SPILLED, _huge(FLOATS, "1GB")),
    Row(
        "two Dask workers (the client's memory), depth 8, 2M × 20",
        ours(_on_dask, FLOATS.file, Given(_cluster), answer=tests),
        replace(fits.FROM_FILE.ours, name="one process"),
        checks.same_tree,
    ),
]

LIMITS = [
    Row(
        "1,000 classes, depth 8, 200k × 20 mixed",
        fit(replace(MEDIUM, classes=1_000), **DEPTH_8, task="classification"),
        None,
        checks.beats_a_constant,
    ),
    Row("no options, 5k × 5,000 columns", fit(Table(5_000, 5_000)), None, checks.beats_a_constant),
    Row(
        "a chain 2,000 deep",
        ours(
            lambda rows: pe.fit(rows, "y", prune="none"),
            # Each split can set apart only one row.
            Given(lambda: pl.select(x=pl.int_range(2_001), y=pl.int_range(2_001) % 2)),
            answer=lambda tree: tree.nodes["is_leaf"].sum() == 2_001,
        ),
        None,
        checks.holds("a leaf for each row"),
    ),
]
