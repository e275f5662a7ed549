"""Running NumPy and pyarrow work side by side. Both release the GIL, so threads scale.

The work must not call Polars: the caller may be one of Polars' own threads, as inside
`map_batches`, and with all of those waiting here nothing would be left to run the query.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import polars as pl

Job = TypeVar("Job")
Result = TypeVar("Result")

_state = threading.local()


def thread_count() -> int:
    """As many as Polars uses, so that POLARS_MAX_THREADS bounds both; 1 inside `in_threads`."""
    return 1 if getattr(_state, "busy", False) else pl.thread_pool_size()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(1, pl.thread_pool_size() - 1), "plentropy")


def in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, worthwhile: bool = True
) -> list[Result]:
    """Map `work` over `jobs` in order. The calling thread takes its share."""
    waiting = list(enumerate(jobs))[::-1]
    threads = min(thread_count(), len(waiting)) if worthwhile else 1
    if threads <= 1:
        return [work(job) for _, job in reversed(waiting)]
    results: dict[int, Result] = {}

    def take_jobs() -> None:
        _state.busy = True
        try:
            while True:
                try:
                    number, job = waiting.pop()
                except IndexError:
                    return
                results[number] = work(job)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.
            _state.busy = False

    helpers = [_pool(os.getpid()).submit(copy_context().run, take_jobs) for _ in range(threads - 1)]
    try:
        take_jobs()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[number] for number in range(len(results))]
