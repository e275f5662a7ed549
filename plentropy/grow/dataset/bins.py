"""Numbers as small integers in the same order, where 0 stands for a missing value.

A short column is *ranked*: each value gets a bin of its own. A long one is *binned* from a sample,
so a bin may hold several values, and a search that needs them reads the column again. Either way
the bins only decide how fast a split is found. Shifting their numbers right makes coarser bins.

Values of every type are compared as *keys*: 64-bit integers in the same order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import (
    Array,
    Flags,
    Ints,
    bounds_of,
    run_bounds,
    run_lengths,
    run_numbers,
    stable_order,
)
from plentropy.grow.dataset.problem import DISTINCT_CAP

_SIGN, _MAGNITUDE = -(2**63), 2**63 - 1
_DROPPED_BITS = 14
"""Of a Float32, which leaves the sign, the exponent and nine bits: the value's *cell*."""
_HALF, _INFINITY = 1 << (31 - _DROPPED_BITS), 0x7F800000 >> _DROPPED_BITS
EMPTY, SINGLE, SEVERAL = range(3)


def keys_of(values: Array) -> Ints:
    if values.dtype.kind != "f":
        return (
            values.view(np.int64) ^ _SIGN if values.dtype == np.uint64 else values.astype(np.int64)
        )
    # Adding 0 drops the sign of −0.
    bits: Ints = np.add(values, 0.0, dtype=np.float64).view(np.int64)
    bits ^= (bits >> 63) & _MAGNITUDE
    return bits


def floats_of(keys: Ints) -> Array:
    return (keys ^ ((keys >> 63) & _MAGNITUDE)).view(np.float64)


@dataclass
class Contents:
    """What each bin of one ordered feature holds."""

    keys: Ints
    """Its value, where it holds just one."""
    fill: Array | None = None
    """EMPTY, SINGLE or SEVERAL. None where values rarely repeat, so that knowing would not help."""

    @classmethod
    def of_codes(cls, count: int) -> Contents:
        return cls(np.arange(count + 1), np.full(count + 1, SINGLE, np.uint8))


class BinTable:
    """The contents of all features' bins, end to end."""

    def __init__(self, sizes: Ints, room: Ints) -> None:
        """`room` is the most bins that each feature's contents may have."""
        self.sizes, self._starts = sizes, bounds_of(room)
        self._keys = np.zeros(self._starts[-1] + 1, np.intp)
        self.fills: dict[int, Array] = {}

    def put(self, feature: int, contents: Contents) -> None:
        start, self.sizes[feature] = self._starts[feature], len(contents.keys)
        self._keys[start : start + len(contents.keys)] = contents.keys
        if contents.fill is not None:
            self.fills[feature] = contents.fill

    def keys(self, feature: Array, bins: Array) -> Ints:
        return self._keys.take(self._starts[feature] + bins, mode="clip")

    def of(self, feature: int) -> Contents:
        start = self._starts[feature]
        return Contents(self._keys[start : start + self.sizes[feature]], self.fills.get(feature))


def bin_dtype(size: int) -> type[np.unsignedinteger]:
    """With room to round a bin number up before it is shifted."""
    return np.uint16 if size <= 60_000 else np.uint32


def ranked(values: Array, known: Flags | None, bins: Array) -> tuple[Contents, int]:
    """Fill `bins` where values are known. Return the bins' contents, and the distinct values."""
    if known is not None:
        rows = known.nonzero()[0]
        found = ranked(values.take(rows), None, own := np.empty(len(rows), bins.dtype))
        bins[rows] = own
        return found
    if not len(values):
        return Contents.of_codes(0), 0
    keys, order = keys_of(values), None
    least = int(keys.min())
    if int(keys.max()) - least <= 2 * len(keys):
        keys -= least
        counts = np.bincount(keys)
        places = counts.nonzero()[0]
        distinct, times = places + least, counts[places]
    else:
        order = stable_order(
            keys >> (len(keys).bit_length() + 1) if values.dtype.kind == "f" else keys
        )
        keys = keys.take(order)
        if (keys[1:] < keys[:-1]).any():  # Floats that share their leading bits.
            repair = np.argsort(keys, kind="stable")
            order, keys = order[repair], keys[repair]
        bounds = run_bounds(keys)
        distinct, times = keys[bounds[:-1]], run_lengths(bounds)
    numbers, fill = np.arange(1, len(times) + 1, dtype=bins.dtype), None
    table = np.concatenate([distinct[:1], distinct])
    if len(times) > DISTINCT_CAP and times.max() * 64 > len(keys):
        # Numbered by its middle row, a very common value is alone in its coarse bin as well.
        numbers = times.cumsum() - times // 2
        # A skipped bin takes the key of the one below, so that the keys can be searched.
        table = table.repeat(np.diff(numbers, prepend=0, append=numbers[-1] + 1))
    if len(times) <= DISTINCT_CAP or numbers[-1] > len(times):
        fill = np.zeros(len(table), np.uint8)
        fill[numbers] = SINGLE
    if order is None:
        counts[places] = numbers
        bins[:] = counts.take(keys)
    else:
        bins[order] = numbers if len(times) == len(keys) else numbers.repeat(times)
    return Contents(table, fill), len(times)


class Quantiles:
    """A long column's bins. The leading bits of value − median index a table, with no search."""

    def __init__(self, sample: Array, most: int) -> None:
        sample = sample[sample == sample]
        sample = np.sort(sample) if len(sample) else np.zeros(1, sample.dtype)
        self.median = float(np.nan_to_num(sample[len(sample) // 2], posinf=0, neginf=0))
        values = run_bounds(sample)
        self.sampled = sample[values[:-1]] if len(values) <= DISTINCT_CAP else None
        """All the sample's values, if they are few."""
        raw = self._cells(sample)
        # The bits of negative floats run backward.
        cells = np.where(raw < _HALF, raw + _HALF, 2 * _HALF - 1 - raw)
        cells[cells == _HALF - 1] = _HALF
        bounds = run_bounds(cells)
        # Sampled cells alternate with the gaps between them.
        edges = np.append(
            0, np.append(cells[bounds[:-1]].repeat(2) + np.tile([0, 1], len(bounds) - 1), 2 * _HALF)
        )
        if len(bounds) <= min(DISTINCT_CAP, most) // 2:
            numbers = np.arange(1, len(edges))
        else:
            below = np.interp(
                np.arange(len(edges) - 1) / 2, np.arange(len(bounds)), bounds / len(sample)
            )
            # Bins narrow toward both ends, where a few rows can make the purest side.
            numbers = 1 + (np.arcsin(np.sqrt(below)) * ((most - 1) / (np.pi / 2))).astype(np.intp)
        runs = run_bounds(numbers)
        self.numbers, self.lengths = numbers[runs[:-1]].astype(np.uint16), run_lengths(edges[runs])
        self.size = int(numbers[-1]) + 1
        self.typical, self.fill = None, None
        if self.sampled is not None or run_lengths(values).max() * 1_000 > len(sample):
            own = numbers[2 * run_numbers(bounds) + 1]
            self.typical, self.fill = np.full(self.size, sample[0]), np.zeros(self.size, np.uint8)
            self.typical[own], self.fill[own] = sample, SINGLE

    def _cells(self, values: Array) -> Ints:
        centred = np.empty(len(values), np.float32)
        np.subtract(values, np.float64(self.median), out=centred, casting="unsafe")
        cells: Ints = np.right_shift(
            centred.view(np.uint32), _DROPPED_BITS, out=np.empty(len(values), np.intp)
        )
        return cells

    def place(self, values: Array, known: Flags | None, bins: Array) -> tuple[Array, Array]:
        """Fill `bins`. Return the bins that turn out to hold several values, and some of those."""
        ascending = self.numbers.astype(bins.dtype).repeat(self.lengths)
        table = np.concatenate([ascending[_HALF:], ascending[_HALF - 1 :: -1]])
        table[_HALF] = table[0]  # −0 and +0.
        table[_INFINITY + 1 : _HALF] = table[_HALF + _INFINITY + 1 :] = 0  # NaN.
        table.take(self._cells(values), out=bins, mode="clip")
        if known is not None:
            bins *= known
        at = np.zeros(0, np.intp)
        if self.typical is not None:
            at = ((self.typical.take(bins) != values) & (bins != 0)).nonzero()[0]
        # Both are copies: even an empty view would keep a partition's file mapped.
        strangers = np.unique(values.take(at[:0] if self.sampled is None else at))
        return np.bincount(bins.take(at)).nonzero()[0], strangers[:DISTINCT_CAP].copy()

    def contents(self, several: Array) -> Contents:
        if self.typical is None or self.fill is None:
            return Contents(np.zeros(self.size, np.intp))
        fill = self.fill.copy()
        fill[several] = SEVERAL
        return Contents(keys_of(self.typical), fill)
