"""Reading the source once, into whichever store its size and the resources call for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from plentropy._core.memory import usable_bytes
from plentropy._core.progress import Report
from plentropy.errors import LimitError, OptionError
from plentropy.grow.binning import Binning, binnings
from plentropy.grow.encode import encode
from plentropy.grow.growers import BINNED_FACTOR, sorted_below
from plentropy.grow.options import Options
from plentropy.grow.plan import Plan, make_plan
from plentropy.grow.problem import Problem, make_problem
from plentropy.grow.stores.memory import MemoryStore, Part, PartitionedStore, Store
from plentropy.grow.survey import survey, usable
from plentropy.io.partitions import known_height, partitions
from plentropy.io.sources import Data, scan

if TYPE_CHECKING:
    from distributed import Client

BYTES_PER_VALUE = 20
BYTES_PER_ROW = 240
"""With `BYTES_PER_VALUE`, twice what a row takes while it is in use, to leave working room."""
C45_FACTOR = 2
FEWEST_ROWS = 50
PART_ROWS = 2_000_000
MOST_PARTS = 32


@dataclass(frozen=True, kw_only=True)
class Resources:
    memory_limit: int | str | None = None
    scratch: str | os.PathLike[str] | None = None
    client: Client | None = None


@dataclass
class Loaded:
    store: Store
    problem: Problem
    binnings: list[Binning | None] | None


@contextmanager
def loaded(
    data: Data, target: str, options: Options, resources: Resources, report: Report
) -> Iterator[Loaded]:
    source = scan(data)
    plan = make_plan(source.collect_schema(), target, options)
    frame = plan.read(source)
    capacity = _capacity(plan, resources)
    if resources.client is not None:
        from plentropy.grow.stores.dask import on_cluster

        if not _can_stream(options):
            raise OptionError("C4.5 and fuse=False need all rows in one place: drop client=.")
        limit = None if resources.memory_limit is None else capacity
        with on_cluster(resources.client, data, source, plan, limit, _row_bytes(plan)) as spread:
            yield Loaded(*spread)
        return

    height = known_height(data, source)
    if height is not None and height <= capacity:
        yield _in_memory(frame.collect(), plan)
        return
    # Polars reads ahead of a running query, which leaves less room for the rows held here.
    rows = capacity // (4 if height is None else 2)
    room = capacity // 2 if _can_stream(options) else capacity
    batches = (each.collect() for each in partitions(data, frame, rows))
    held, rows_held = [frame.clear().collect()], 0
    while height is None and rows_held <= room:
        if (batch := next(batches, None)) is None:
            yield _in_memory(pl.concat(held[1:] or held), plan, release=held)
            return
        held.append(batch)
        rows_held += batch.height
    if not _can_stream(options):
        raise _too_large("algorithm='c45'" if options.fuse else "fuse=False", capacity)
    from plentropy.grow.stores.disk import on_disk

    batch = None
    remaining = chain((held.pop() for _ in held[1:]), batches)
    with on_disk(remaining, plan, capacity, resources.scratch, report, height) as spilled:
        yield Loaded(*spilled)


def collected(data: Data, target: str, options: Options, resources: Resources) -> pl.DataFrame:
    """The columns that a fit reads, for cross-validation, which needs them in memory."""
    source = scan(data)
    plan = make_plan(source.collect_schema(), target, options)
    capacity = _capacity(plan, resources)
    # Columns that the fit leaves out stay as empty ones, for its summary to name.
    unused = {
        name: pl.lit(None, plan.schema[name])
        for name in plan.schema
        if name not in plan.input_names
    }
    frame = source.with_columns(**unused).head(capacity + 1).collect()
    if frame.height > capacity:
        raise _too_large("prune='cv'", capacity)
    return frame


def _row_bytes(plan: Plan) -> int:
    factor = C45_FACTOR if plan.options.algorithm == "c45" else 1
    return (BYTES_PER_VALUE * len(plan.positions) + BYTES_PER_ROW) * factor


def _capacity(plan: Plan, resources: Resources) -> int:
    return max(FEWEST_ROWS, usable_bytes(resources.memory_limit) // _row_bytes(plan))


def _too_large(option: str, capacity: int) -> LimitError:
    return LimitError(
        f"{option} needs all rows in memory, and the memory limit holds only {capacity:,} of "
        "these. Raise memory_limit, take a sample, or drop the option: CART works at any size."
    )


def _can_stream(options: Options) -> bool:
    return options.algorithm != "c45" and options.fuse


def _in_memory(
    frame: pl.DataFrame, plan: Plan, release: list[pl.DataFrame] | None = None
) -> Loaded:
    batch = usable(frame, plan)
    del frame
    if release:
        release.clear()
    found = survey(batch, plan)
    problem = make_problem(plan, found)
    is_large = found.height >= BINNED_FACTOR * sorted_below(problem)
    bins = (
        binnings(problem, found, batch.values) if is_large and _can_stream(plan.options) else None
    )
    if bins is None or found.height < 2 * PART_ROWS:
        return Loaded(MemoryStore(Part(*encode(batch, problem, bins))), problem, bins)
    rows = max(PART_ROWS, found.height // MOST_PARTS)
    pieces = (batch.slice(start, rows) for start in range(0, found.height, rows))
    store = PartitionedStore([Part(*encode(piece, problem, bins)) for piece in pieces])
    return Loaded(store, problem, bins)
