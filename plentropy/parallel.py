"""Running independent Polars work side by side. Polars releases the GIL, so threads scale."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import polars as pl

Job = TypeVar("Job")
Result = TypeVar("Result")
_ALONE = ContextVar("alone", default=False)


@contextmanager
def on_this_thread() -> Iterator[None]:
    """For callbacks that Polars runs: they hold one of its threads, and helpers could starve."""
    token = _ALONE.set(True)
    try:
        yield
    finally:
        _ALONE.reset(token)


def in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, worthwhile: bool = True
) -> list[Result]:
    """Map `work` over `jobs` in order, on as many threads as Polars uses."""
    jobs = list(jobs)
    threads = min(pl.thread_pool_size(), len(jobs)) if worthwhile else 1
    if threads <= 1 or _ALONE.get():
        return [work(job) for job in jobs]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, jobs))
    finally:
        pool.shutdown(cancel_futures=True)
