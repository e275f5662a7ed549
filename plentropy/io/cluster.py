"""Handing the partitions of a table to the workers of a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy.errors import missing_extra
from plentropy.io.partitions import known_height, partitions
from plentropy.io.sources import Data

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
    """Run `work(partition, *arguments)` on the workers for each LazyFrame partition, in order."""
    from plentropy.io.sizes import teach_sizes

    teach_sizes(client)
    rows = max(1, PARTITION_CELLS // max(1, frame.collect_schema().len()))
    if height := known_height(data, frame):
        workers = max(1, len(client.nthreads()))  # type: ignore[no-untyped-call]
        rows = min(rows, -(-height // workers))
    submit: Callable[..., Future[Any]] = client.submit
    return [submit(work, each, *arguments, pure=False) for each in partitions(data, frame, rows)]
