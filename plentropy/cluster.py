"""Handing the partitions of a table to the workers of a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy.errors import missing_extra
from plentropy.sources import Data

if TYPE_CHECKING:
    from distributed import Client, Future

PARTITION_CELLS = 10_000_000


@contextmanager
def connected(address: str | None) -> Iterator[Client | None]:
    """Yield a client of the scheduler at `address`, or None where there is no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise missing_extra("dask", "Working on a cluster") from error
    with Client(address) as client:  # type: ignore[no-untyped-call]
        yield client


def map_partitions(
    client: Client, data: Data, frame: pl.LazyFrame, work: Callable[..., Any], *arguments: Any
) -> list[Future[Any]]:
    """Run `work(partition, *arguments)` on the workers for each LazyFrame partition, in order.

    `frame` is the scan of `data`, narrowed by row-wise steps that keep every row. Workers read
    their own slices of files. Any other source runs once, here, and its batches are sent, because
    slices of a query need not add up to the query.
    """
    workers = max(1, len(client.nthreads()))  # type: ignore[no-untyped-call]
    rows = max(1, PARTITION_CELLS // max(1, frame.collect_schema().len()))
    partitions: Iterator[pl.LazyFrame]
    if isinstance(data, str | os.PathLike | pl.DataFrame):
        height = frame.select(pl.len()).collect().item()
        rows = min(rows, max(1, -(-height // workers)))
        partitions = (frame.slice(start, rows) for start in range(0, height, rows))
        if isinstance(data, pl.DataFrame):
            partitions = (partition.collect().lazy() for partition in partitions)
    else:
        partitions = (batch.lazy() for batch in frame.collect_batches(chunk_size=rows))
    submit: Callable[..., Future[Any]] = client.submit
    return [submit(work, partition, *arguments, pure=False) for partition in partitions]
