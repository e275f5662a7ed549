"""The interface to the rows, and the store that holds them all in memory.

A store runs functions of one partition. What they return depends only on that partition and on
their arguments, so partitions may live anywhere, and a lost one can be computed again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import iadd
from threading import get_ident
from typing import Any, Protocol, TypeVar

from plentropy._core.arrays import Array
from plentropy._core.threads import in_threads, thread_count
from plentropy.grow.dataset.encode import Part

Result = TypeVar("Result")
Job = TypeVar("Job")


class Store(Protocol):
    batch_rows: float
    """How many rows `gather` should bring together at once."""

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Run `work(part, *arguments)` on each partition, in order."""

    def total(self, work: Callable[..., Array], *arguments: Any) -> Array:
        """Add up `work(part, *arguments, table)`, which adds to a table or makes one from None."""

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Like `map`, but it keeps the entries and state that `work` assigns to its part."""

    def gather(
        self,
        take: Callable[[Part, Any], Part],
        selections: Sequence[Any],
        work: Callable[[list[Part], Any], Result],
        arguments: Sequence[Any],
    ) -> Iterator[Result]:
        """For each selection, `take` a piece of every partition, and run `work` on the pieces."""


def in_turns(
    work: Callable[[Job], Result], jobs: Sequence[Job], *, turns: int = 4
) -> Iterator[Result]:
    """`in_threads`, a few jobs at a time, so that not all results are held at once."""
    step = turns * thread_count()
    for first in range(0, len(jobs), step):
        yield from in_threads(work, jobs[first : first + step])


def added_up(work: Callable[[Job, Any], Array], jobs: Sequence[Job]) -> Array:
    """Each thread adds its jobs to one table: fresh memory costs more than the additions do."""
    tables: dict[int, Array] = {}

    def add(job: Job) -> None:
        tables[get_ident()] = work(job, tables.get(get_ident()))

    in_threads(add, jobs)
    total: Array = reduce(iadd, tables.values())
    return total


class MemoryStore:
    def __init__(self, parts: list[Part], batch_rows: float) -> None:
        self.parts, self.batch_rows = parts, batch_rows

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return in_turns(lambda part: work(part, *arguments), self.parts)

    def total(self, work: Callable[..., Array], *arguments: Any) -> Array:
        return added_up(lambda part, table: work(part, *arguments, table), self.parts)

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        return in_threads(lambda part: work(part, *arguments), self.parts)

    def gather(
        self,
        take: Callable[[Part, Any], Part],
        selections: Sequence[Any],
        work: Callable[[list[Part], Any], Result],
        arguments: Sequence[Any],
    ) -> Iterator[Result]:
        def one(number: int) -> Result:
            return work([take(part, selections[number]) for part in self.parts], arguments[number])

        return in_turns(one, range(len(selections)), turns=16)
