"""The tables and the fit that rows of several groups use."""

from __future__ import annotations

from typing import Any

from benchmarks import trees
from benchmarks.data import Table
from benchmarks.jobs import Job, job

FLOATS, MIXED, STRINGS = (Table(kind=kind) for kind in ("floats", "mixed", "strings"))
MEDIUM, SMALL, TINY, HUGE = (Table(rows) for rows in (200_000, 10_000, 150, 20_000_000))
MEDIUM_MIXED, MEDIUM_STRINGS = (Table(200_000, kind=kind) for kind in ("mixed", "strings"))
WIDE = Table(20_000, 2_000)


def unpruned(table: Table, max_depth: int | None = 8, **options: Any) -> Job:
    return job(trees.fit, table, **{"max_depth": max_depth, "prune": "none", **options})
