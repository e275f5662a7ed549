"""NumPy's array types, and small steps on runs: stretches of one array laid end to end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of temporary arrays, and not map and fault it in afresh.

    It does so for blocks up to the largest that has been freed, at most 32 MiB (see mallopt(3)).
    """
    np.empty(31 << 20, np.uint8)


def bounds_of(lengths: Array | Sequence[int]) -> Ints:
    """Where each run of these lengths starts, and then their total."""
    bounds = np.zeros(len(lengths) + 1, np.intp)
    bounds[1:] = lengths
    np.add.accumulate(bounds, out=bounds)
    return bounds


def run_bounds(*keys: Array) -> Ints:
    """Where each run of equal keys starts, and then the length."""
    is_new = np.ones(len(keys[0]) + 1, bool)
    np.not_equal(keys[0][1:], keys[0][:-1], out=is_new[1:-1])
    for key in keys[1:]:
        is_new[1:-1] |= key[1:] != key[:-1]
    return is_new.nonzero()[0]


def run_lengths(bounds: Ints) -> Ints:
    return bounds[1:] - bounds[:-1]


def run_numbers(bounds: Ints) -> Ints:
    """For each position, the run that it lies in."""
    return np.arange(len(bounds) - 1).repeat(run_lengths(bounds))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, end to end."""
    bounds = bounds_of(lengths)
    positions = (starts - bounds[:-1]).repeat(lengths)
    positions += np.arange(bounds[-1])
    return positions


def batches(sizes: Array, room: float) -> Iterator[slice]:
    """Neighbours whose sizes add up to at most `room`. A larger item is a batch by itself."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        stop = int(ends.searchsorted(ends[start] - sizes[start] + room, "right"))
        yield slice(start, stop := max(stop, start + 1))
        start = stop


def running(values: Array, bounds: Ints, order: Array | None = None) -> Array:
    """Cumulative sums along the last axis that start again with each run. No run may be empty.

    With `order`, of `values[order]`, where each row of `order` shuffles every run within itself.
    Floats are summed as 62-bit integers in a unit fitted to their run. That is several times as
    quick, and a light run after heavy ones keeps its digits.
    """
    starts, unit = bounds[:-1], None
    if values.dtype.kind == "f":
        reach = np.add.reduceat(np.abs(values), starts, axis=-1)
        exponent = np.maximum(np.frexp(reach)[1] - 62, -1000)
        unit = np.ldexp(1.0, exponent).repeat(run_lengths(bounds), axis=-1)
        values = values / unit
    sums = values.astype(np.int64)
    totals = np.add.reduceat(sums, starts, axis=-1)
    if order is not None:
        sums = sums.take(order)
    sums[..., starts[1:]] -= totals[..., :-1]
    np.add.accumulate(sums, axis=-1, out=sums)
    return sums if unit is None else sums * unit


def stable_order(*keys: Array) -> Ints:
    """Positions sorted by integer keys, the first one leading. Ties keep their order.

    Packed with each position into one integer, keys sort in a third of `argsort`'s time.
    """
    length = len(keys[0])
    if length < 400:
        return np.lexsort(keys[::-1])
    place_bits = length.bit_length()
    room, order, positions = 64 - place_bits, None, np.arange(length, dtype=np.uint64)
    words: list[tuple[Array, int]] = []
    for key in reversed(keys):
        digits = (key.astype(np.int64) - key.min()).view(np.uint64)
        bits = int(digits.max()).bit_length()
        if bits > room:
            words.append((digits & np.uint64((1 << room) - 1), room))
            digits, bits = digits >> np.uint64(room), bits - room
        if words and words[-1][1] + bits <= room:
            lesser, used = words.pop()
            digits, bits = digits << np.uint64(used) | lesser, used + bits
        words.append((digits, bits))
    for word, _ in words:
        packed = (word if order is None else word.take(order)) << np.uint64(place_bits)
        packed |= positions
        packed.sort()
        step = (packed & np.uint64((1 << place_bits) - 1)).view(np.int64)
        order = step if order is None else order.take(step)
    assert order is not None
    return order


def distinct(values: Array) -> Array:
    """In order. `numpy.unique` hashes first, which takes several times as long."""
    ascending = np.sort(values)
    return ascending.take(run_bounds(ascending)[:-1])


def numbered(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct keys, which lie below `size`, in order; and each key's place among them."""
    if size <= 8 * len(keys) + 4_096:
        occurs = np.zeros(size, bool)
        occurs[keys] = True
        occurring, places = occurs.nonzero()[0], np.empty(size, np.uint32)
        places[occurring] = np.arange(len(occurring))
        return occurring, places.take(keys).astype(np.intp)
    order = stable_order(keys)
    ascending, numbers = keys.take(order), np.empty(len(keys), np.intp)
    bounds = run_bounds(ascending)
    numbers[order] = run_numbers(bounds)
    return ascending.take(bounds[:-1]), numbers


class Record:
    """Base of the dataclasses that are tables: each field has an item along its last axis."""

    def __len__(self) -> int:
        return int(next(iter(vars(self).values())).shape[-1])

    def __getitem__(self, at: Array | slice) -> Self:
        if isinstance(at, slice):
            return type(self)(*[array[..., at] for array in vars(self).values()])
        at = at.nonzero()[0] if at.dtype == bool else at
        return type(self)(*[array.take(at, -1) for array in vars(self).values()])

    def __setitem__(self, at: Array | slice, other: Self) -> None:
        for name, array in vars(self).items():
            array[..., at] = getattr(other, name)

    @classmethod
    def joined(cls, records: Sequence[Self]) -> Self:
        if len(records) == 1:
            return records[0]
        fields = zip(*(vars(record).values() for record in records), strict=True)
        return cls(*[np.concatenate(arrays, axis=-1) for arrays in fields])
