"""NumPy's array types, and small steps on runs: stretches of one array laid end to end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


def bounds_of(lengths: Array | Sequence[int]) -> Ints:
    """Where each run of these lengths starts, and then their total."""
    bounds = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=bounds[1:])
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
