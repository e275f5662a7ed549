"""Rows on a Dask cluster. Every step is a pure task, so Dask recomputes what a lost worker held."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy._core.memory import usable_bytes
from plentropy.grow.binning import Binning, binnings
from plentropy.grow.encode import Columns, encode
from plentropy.grow.plan import Plan
from plentropy.grow.problem import Problem, make_problem
from plentropy.grow.stores.memory import Part, Result, joined, parked_rows
from plentropy.grow.survey import Batch, merged, survey, usable
from plentropy.io.cluster import map_partitions
from plentropy.io.sources import Data

if TYPE_CHECKING:
    from distributed import Client, Future

BATCHES_PER_WORKER = 4
State = tuple[pl.DataFrame, pl.DataFrame | None]
"""A partition's entries and parked entries."""


class DaskStore:
    def __init__(self, client: Client, encoded: list[Future[Any]], finishes_rows: float) -> None:
        self.submit: Callable[..., Future[Any]] = partial(client.submit, pure=False)
        self.columns = [self.submit(itemgetter(0), each) for each in encoded]
        self.states = [self.submit(_first_state, each) for each in encoded]
        self.finishes_rows = finishes_rows
        self.fetches_values = 1 << 20

    def _each(self, step: Callable[..., Any], *arguments: Any) -> list[Future[Any]]:
        # Bound in a partial, the arguments are not searched for keys of the task graph.
        task = partial(step, *arguments)
        return [self.submit(task, *pair) for pair in zip(self.columns, self.states, strict=True)]

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return (future.result() for future in self._each(_result, work, arguments))

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        steps = self._each(_step, work, arguments)
        self.states = [self.submit(itemgetter(1), step) for step in steps]
        return [future.result() for future in [self.submit(itemgetter(0), step) for step in steps]]

    def finish(
        self, ranges: Sequence[range], work: Callable[..., Result], arguments: Sequence[Any]
    ) -> Iterator[Result]:
        futures = [
            self.submit(partial(_finish, work, argument), self._each(_parked, numbers))
            for numbers, argument in zip(ranges, arguments, strict=True)
        ]
        return (future.result() for future in futures)


def _first_state(encoded: tuple[Columns, pl.DataFrame]) -> State:
    return encoded[1], None


def _step(
    work: Callable[..., Result], arguments: Sequence[Any], columns: Columns, state: State
) -> tuple[Result, State]:
    part = Part(columns, *state)
    return work(part, *arguments), (part.entries, part.parked)


def _result(
    work: Callable[..., Result], arguments: Sequence[Any], columns: Columns, state: State
) -> Result:
    return work(Part(columns, *state), *arguments)


def _parked(numbers: range, columns: Columns, state: State) -> Part:
    return parked_rows(Part(columns, *state), numbers, with_bins=True)


def _finish(work: Callable[..., Result], argument: Any, pieces: list[Part]) -> Result:
    return work(joined(pieces), argument)


def _batch(plan: Plan, partition: pl.LazyFrame) -> Batch:
    return usable(plan.read(partition).collect(), plan)


@contextmanager
def on_cluster(
    client: Client,
    data: Data,
    source: pl.LazyFrame,
    plan: Plan,
    capacity: int | None,
    row_bytes: int,
) -> Iterator[tuple[DaskStore, Problem, list[Binning | None]]]:
    """`capacity` is the rows that one task may hold; by default, what the workers' limits allow."""
    submit: Callable[..., Future[Any]] = partial(client.submit, pure=False)
    batches = map_partitions(client, data, source.select(plan.inputs()), partial(_batch, plan))
    surveys = [submit(partial(survey, plan=plan), batch) for batch in batches]
    empty = survey(_batch(plan, source.clear()), plan)
    found = reduce(partial(merged, plan=plan), (each.result() for each in surveys), empty)
    problem = make_problem(plan, found)
    bins = binnings(problem, found)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    if capacity is None:
        limits = [usable_bytes(w["memory_limit"] or None) // w["nthreads"] for w in workers]
        capacity = min(limits, default=usable_bytes(None)) // 2 // row_bytes
    share = problem.rows / (BATCHES_PER_WORKER * max(1, len(workers)))
    encoder = partial(encode, problem=problem, binned=bins)
    store = DaskStore(
        client, [submit(encoder, batch) for batch in batches], max(2, min(capacity, share))
    )
    del batches, surveys
    try:
        yield store, problem, bins
    finally:
        # Dask forgets a task with its last future, which a traceback would otherwise keep.
        store.columns, store.states = [], []
