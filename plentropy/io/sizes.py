"""Telling Dask how much memory Polars objects hold, so that its workers know when to spill."""

from __future__ import annotations

import polars as pl
from dask.sizeof import sizeof
from distributed import Client, Worker, WorkerPlugin


def _estimated_size(data: pl.Series | pl.DataFrame) -> int:
    return int(data.estimated_size())


class PolarsSizes(WorkerPlugin):
    """Runs on every worker, also one that joins later."""

    name = "plentropy-sizes"
    idempotent = True

    def setup(self, worker: Worker | None = None) -> None:
        sizeof.register((pl.Series, pl.DataFrame), _estimated_size)  # type: ignore[no-untyped-call]


def teach_sizes(client: Client) -> None:
    plugin = PolarsSizes()
    plugin.setup()
    client.register_plugin(plugin)
