"""One walk for the several outputs that a query asks of one tree.

Polars calls each expression's function apart, on the very same column buffers. A walk is kept under
their addresses until every expression has used it. Since a NumPy array may change under a frame,
a walk never outlives its query: Polars plans all of a query's expressions before it runs any, so
those planned since the last run belong together.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from plentropy._core.arrays import Array
from plentropy._core.columns import is_category, is_ordered
from plentropy.predict.inputs import is_plain, unnamed

Walk: TypeAlias = Callable[[], Array]
Walks: TypeAlias = Callable[[int, Callable[[], Walk]], Array]
"""The stops of the part of a batch that starts at some row, given how to prepare its walk."""

BATCHES_A_THREAD = 2

_PLANNING: weakref.WeakKeyDictionary[Any, weakref.ref[Query]] = weakref.WeakKeyDictionary()


def unshared(start: int, prepare: Callable[[], Walk]) -> Array:
    return prepare()()


@dataclass
class _Batch:
    buffers: object
    """Held, so that no other column can get their addresses."""
    users: set[int] = field(default_factory=set)
    stops: dict[int, Array] = field(default_factory=dict)
    walking: threading.Lock = field(default_factory=threading.Lock)

    def walks(self, start: int, prepare: Callable[[], Walk]) -> Array:
        if start not in self.stops:
            # Preparing calls Polars, which may need the threads that would wait for the lock.
            walk = prepare()
            with self.walking:
                if start not in self.stops:
                    self.stops[start] = walk()
        return self.stops[start]


class Query:
    """The expressions of one tree that were planned together. Only their plan keeps it alive."""

    def __init__(self) -> None:
        self._members, self._has_run = 0, False
        self._batches: dict[Hashable, _Batch] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Query, ()

    @classmethod
    def join(cls, tree: object) -> tuple[Query, int]:
        """Return the query that is being planned for `tree`, and a number in it."""
        query = _PLANNING[tree]() if tree in _PLANNING else None
        if query is None or query._has_run:
            query = cls()
            _PLANNING[tree] = weakref.ref(query)
        query._members += 1
        return query, query._members

    def walks(self, member: int, frame: pl.DataFrame) -> Walks:
        self._has_run = True
        if self._members < 2:
            return unshared
        key, buffers = zip(*map(_address, frame.get_columns()), strict=True)
        room = BATCHES_A_THREAD * pl.thread_pool_size()
        with self._lock:
            batch = self._batches.pop(key, None)
            if batch is None or member in batch.users:
                batch = _Batch(buffers)
            batch.users.add(member)
            if len(batch.users) < self._members:
                self._batches[key] = batch
            if len(self._batches) > room:
                del self._batches[next(iter(self._batches))]
        return batch.walks


def _address(values: pl.Series) -> tuple[Hashable, object]:
    """Where a column's values lie, and the object to hold so that they stay there."""
    dtype = values.dtype
    if values.n_chunks() == 1 and is_plain(values):
        array = values.to_numpy()
        return (dtype, len(array), array.__array_interface__["data"]), array
    # Arrow has no integers of 128 bits, and an object equals no other.
    if dtype in (pl.Int128, pl.UInt128) or not (is_ordered(dtype) or is_category(dtype)):
        return object(), None
    import pyarrow as pa

    stored = unnamed(values) if dtype.is_decimal() else unnamed(values).to_physical()
    chunks = pa.chunked_array(stored).chunks
    places = [(c.offset, len(c), *(each.address for each in c.buffers() if each)) for c in chunks]
    return (dtype, *places), chunks
