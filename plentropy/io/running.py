"""Streaming DuckDB's results. A connection runs one query at a time, and refuses a second."""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

import duckdb
import polars as pl
import pyarrow as pa

from plentropy.io.relay import Batches

PAUSES = (0.01, 0.05, 0.2, 0.5)
LONGEST_WAIT = 1.0
HEARTBEAT = 0.1

Started = TypeVar("Started")

_starting = threading.Lock()
_on_shared_connections: weakref.WeakSet[RunningQuery] = weakref.WeakSet()


class RunningQuery:
    def __init__(self, relation: duckdb.DuckDBPyRelation, rows: int, *, is_shared: bool) -> None:
        self.lock = threading.Lock()
        self._reader = relation.to_arrow_reader(rows)
        self._held: deque[pa.RecordBatch] | None = None
        if is_shared:
            _on_shared_connections.add(self)

    def next_table(self) -> pa.Table | None:
        with self.lock:
            if self._held is None:
                batch = next(self._reader, None)
            else:
                batch = self._held.popleft() if self._held else None
        return None if batch is None else pa.Table.from_batches([batch])

    def finish_early(self) -> None:
        """Free the connection by taking the remaining rows into memory."""
        with self.lock:
            if self._held is None:
                self._held = deque(self._reader)
                self._reader.close()

    def close(self) -> None:
        with self.lock:
            self._held = deque()
            self._reader.close()


def interruptible(
    batches: Batches, no_rows: pl.DataFrame, interrupt: Callable[[], None]
) -> Batches:
    """Polars heeds Ctrl-C only between batches, so it gets empty ones while a query is at work."""
    with closing(batches), ThreadPoolExecutor(1) as pool:
        while True:
            coming = pool.submit(next, batches, None)
            try:
                while wait([coming], HEARTBEAT).not_done:
                    yield no_rows
            finally:
                while not coming.done():
                    interrupt()
                    wait([coming], HEARTBEAT)
            if (batch := coming.result()) is None:
                return
            yield batch


def when_free(start: Callable[[], Started]) -> Started:
    """Start a query, even if another of ours still holds the same connection."""
    # Polars takes a moment to let go of a stream that it no longer needs.
    for pause in PAUSES:
        with suppress(duckdb.ResourceInUseException):
            return _between_batches(start)
        time.sleep(pause)
    for query in list(_on_shared_connections):
        query.finish_early()
    return _between_batches(start)


def _between_batches(start: Callable[[], Started]) -> Started:
    """Even a refused start would make a read on that connection fail."""
    with ExitStack() as stack:

        def hold(lock: threading.Lock) -> None:
            # Its holder may be a query that reads from this one.
            if lock.acquire(timeout=LONGEST_WAIT):
                stack.callback(lock.release)

        hold(_starting)
        for query in list(_on_shared_connections):
            hold(query.lock)
        return start()
