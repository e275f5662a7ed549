"""plentropy's side of the rows that try its limits. The system stops a job that passes the caps."""

from __future__ import annotations

import resource
from collections.abc import Callable
from typing import Any

import polars as pl

import plentropy as pe
from benchmarks import trees
from benchmarks.data import Table
from benchmarks.jobs import Trial, scratch
from plentropy._core import limits

CAP_BYTES = 4_000_000_000
CAP_PROCESSOR_SECONDS = 60


def _capped(trial: Trial) -> Trial:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_PROCESSOR_SECONDS, CAP_PROCESSOR_SECONDS))
    return trial


def _alternating(rows: int) -> pl.DataFrame:
    """Each split can set apart only one row, so the tree is a chain."""
    return pl.select(x=pl.int_range(rows), y=pl.int_range(rows) % 2)


def fit(table: Table, **options: Any) -> Trial:
    return _capped(trees.fit(table, **options))


def chain(_: None, depth: int) -> Trial:
    rows = _alternating(depth + 1)
    return _capped(
        Trial(
            lambda: pe.fit(rows, "y", prune="none"),
            lambda tree: {"holds": {"a leaf for each row": tree.rules().height == rows.height}},
        )
    )


# Each input, and what its error must name.
REFUSED: dict[str, tuple[Callable[[], pl.DataFrame], str]] = {
    "an identifier as the target, 2M rows": (
        lambda: _alternating(2_000_000).with_columns(y=pl.format("id {}", "x")),
        "identifier",
    ),
    "20,001 columns": (
        lambda: _alternating(100).select(
            "y", *(pl.col("x").alias(f"x{at}") for at in range(limits.MAX_FEATURES + 1))
        ),
        "features=",
    ),
    "5,000,001 categories": (
        lambda: _alternating(limits.MAX_CATEGORIES + 1).cast({"x": pl.String}),
        "exclude=",
    ),
    "a chain 5,001 deep": (lambda: _alternating(limits.MAX_DEPTH + 2), "max_depth"),
}


def refusal(_: None, name: str) -> Trial:
    make, way_out = REFUSED[name]
    make().write_parquet(path := scratch("rows.parquet"))

    def work() -> str:
        try:
            pe.fit(path, "y", prune="none")
        except pe.LimitError as error:
            return str(error)
        return ""

    return _capped(Trial(work, lambda text: {"holds": {f"names {way_out}": way_out in text}}))
