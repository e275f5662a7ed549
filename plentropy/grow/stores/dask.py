"""Rows on a Dask cluster. Every step is a pure task, so Dask recomputes what a lost worker held."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from operator import iadd, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array
from plentropy._core.columns import column
from plentropy._core.memory import usable_bytes
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.encode import Census, Encoder, Part
from plentropy.grow.dataset.plan import Plan
from plentropy.grow.dataset.problem import make_problem
from plentropy.grow.dataset.reading import Batch, batch_of, selection
from plentropy.grow.dataset.survey import merge, survey
from plentropy.grow.stores.memory import Result
from plentropy.io.cluster import map_partitions
from plentropy.io.sources import Data

if TYPE_CHECKING:
    from distributed import Client, Future

BATCHES_PER_WORKER = 4


class DaskStore:
    def __init__(self, client: Client, parts: list[Future[Any]], batch_rows: float) -> None:
        self.submit: Callable[..., Future[Any]] = partial(client.submit, pure=False)
        self.parts, self.batch_rows = parts, batch_rows
        self.changes: list[Future[Any] | None] = [None] * len(parts)
        """Each partition's latest entries and state."""

    def _each(
        self, step: Callable[..., Any], work: Callable[..., Any], arguments: Sequence[Any]
    ) -> list[Future[Any]]:
        # Bound in a partial, the arguments are not searched for keys of the task graph.
        task = partial(step, work, arguments)
        return [self.submit(task, *pair) for pair in zip(self.parts, self.changes, strict=True)]

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return (future.result() for future in self._each(_result, work, arguments))

    def total(self, work: Callable[..., Array], *arguments: Any) -> Array:
        tables = self.map(work, *arguments, None)
        total: Array = reduce(iadd, tables, next(tables).copy())  # The first may be read-only.
        return total

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        steps = self._each(_step, work, arguments)
        self.changes = [self.submit(itemgetter(1), step) for step in steps]
        return [future.result() for future in [self.submit(itemgetter(0), step) for step in steps]]

    def gather(
        self,
        take: Callable[[Part, Any], Part],
        selections: Sequence[Any],
        work: Callable[[list[Part], Any], Result],
        arguments: Sequence[Any],
    ) -> Iterator[Result]:
        futures = [
            self.submit(partial(_gathered, work, argument), self._each(_result, take, [chosen]))
            for chosen, argument in zip(selections, arguments, strict=True)
        ]
        return (future.result() for future in futures)


@np.errstate(all="ignore")
def _step(
    work: Callable[..., Result], arguments: Sequence[Any], part: Part, changes: Any
) -> tuple[Result, Any]:
    part = replace(part) if changes is None else replace(part, entries=changes[0], state=changes[1])
    return work(part, *arguments), (part.entries, part.state)


def _result(
    work: Callable[..., Result], arguments: Sequence[Any], part: Part, changes: Any
) -> Result:
    return _step(work, arguments, part, changes)[0]


@np.errstate(all="ignore")
def _gathered(
    work: Callable[[list[Part], Any], Result], argument: Any, pieces: list[Part]
) -> Result:
    return work(pieces, argument)


def _batch(plan: Plan, partition: pl.LazyFrame) -> Batch:
    return batch_of(selection(partition, plan, from_files=False).collect(), plan)


@np.errstate(all="ignore")
def _encoded(encoder: Encoder, batch: Batch) -> tuple[Part, Census]:
    return encoder.encode(batch, encoder.lookups(batch))


@contextmanager
def on_cluster(
    client: Client, data: Data, source: pl.LazyFrame, plan: Plan, row_bytes: int
) -> Iterator[Dataset]:
    submit: Callable[..., Future[Any]] = partial(client.submit, pure=False)
    batches = map_partitions(
        client, data, source.select(map(column, plan.inputs)), partial(_batch, plan)
    )
    surveys = [submit(partial(survey, plan=plan), batch) for batch in batches]
    found = reduce(
        partial(merge, plan=plan),
        (each.result() for each in surveys),
        survey(_batch(plan, source.clear()), plan),
    )
    encoder = Encoder(make_problem(plan, found), found, ranks=False)
    encoded = [submit(partial(_encoded, encoder), batch) for batch in batches]
    parts, censuses = ([submit(itemgetter(at), each) for each in encoded] for at in range(2))

    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    room = min(
        (usable_bytes(each["memory_limit"] or None) // each["nthreads"] // 2 for each in workers),
        default=usable_bytes(None),
    )
    room = room if plan.options.memory_limit is None else usable_bytes(plan.options.memory_limit)
    share = found.height / (BATCHES_PER_WORKER * max(1, len(workers)))
    store = DaskStore(client, parts, max(2, min(room / row_bytes, share)))
    bins = encoder.table(each.result() for each in censuses)
    del batches, surveys, encoded, parts, censuses
    try:
        yield Dataset(encoder.problem, store, bins, encoder.has_values)
    finally:
        # Dask forgets a task with its last future, which a traceback would otherwise keep.
        store.parts, store.changes = [], []
