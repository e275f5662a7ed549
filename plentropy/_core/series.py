"""Small steps on whole Series, each by the quickest route that Polars offers.

Arithmetic, `filter` and indexing by UInt32 cost a microsecond a call. Most other methods plan a
query, which costs twenty times that.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import polars as pl

KEPT_INDICES = 1 << 20
GONE = 2**32 - 1
"""In a column of positions: none."""
TRUE = pl.Series([True])


@cache
def _kept_indices() -> pl.Series:
    return pl.int_range(KEPT_INDICES, dtype=pl.UInt32, eager=True)


def indices(length: int) -> pl.Series:
    """0, 1, ... as UInt32. Slicing a kept range spares a query in the inner loops."""
    if length <= KEPT_INDICES:
        return _kept_indices().slice(0, length)
    return pl.int_range(length, dtype=pl.UInt32, eager=True)


@lru_cache(maxsize=256)
def _single(value: Any, dtype: Any) -> pl.Series:
    return pl.Series([value], dtype=dtype)


def filled(value: Any, length: int, dtype: Any) -> pl.Series:
    return _single(value, dtype).new_from_index(0, length)


def floats(values: Iterable[float]) -> pl.Series:
    return pl.Series(list(values), dtype=pl.Float64)


def stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    return pieces[0] if len(pieces) == 1 else pl.concat(pieces, rechunk=True)


def narrowed(values: pl.Series) -> pl.Series:
    """To UInt32 without a range check, for whole numbers that are known to fit."""
    return values.cast(pl.UInt32, wrap_numerical=True)


def largest(values: pl.Series) -> int:
    """Of whole numbers that are not negative; 0 if there are none."""
    return int(values.max() or 0)  # type: ignore[arg-type]


def may_hold_nan(values: pl.Series) -> bool:
    """A sum is NaN if any value is, and is quicker than a search."""
    return values.dtype.is_float() and math.isnan(values.sum())


def larger(first: pl.Series, second: pl.Series) -> pl.Series:
    return first.zip_with(first > second, second)


def where(mask: pl.Series) -> pl.Series:
    """The positions of the true values; filtering a range is much quicker than `arg_true`."""
    return indices(len(mask)).filter(mask) if len(mask) <= KEPT_INDICES else mask.arg_true()


def unique(values: pl.Series) -> pl.Series:
    """The known values. Unlike `Series.unique`, this keeps to its thread, so threads scale."""
    return values.drop_nulls().value_counts(name="").to_series()


def changes(values: pl.Series) -> pl.Series:
    """For each value but the last, whether the next one differs."""
    return values.slice(1) != values.slice(0, max(0, len(values) - 1))


def ordering(*keys: pl.Series) -> pl.Series:
    """A stable `arg_sort` by whole numbers that are not negative.

    Packed with each position into one integer, they sort in a third of the time.
    """
    length = len(keys[0])
    if len(keys) == 1 and keys[0].is_sorted():
        return indices(length)
    sizes = [largest(key) + 1 for key in keys[1:]] + [1 << length.bit_length()]
    dtype = pl.UInt64 if (largest(keys[0]) + 1) * math.prod(sizes) <= 2**64 else pl.UInt128
    packed = keys[0].cast(dtype)
    for key, size in zip([*keys[1:], indices(length)], sizes, strict=True):
        packed = packed * filled(size, 1, dtype) + key.cast(dtype)
    return narrowed(packed.sort(multithreaded=False) & filled(sizes[-1] - 1, 1, dtype))


def outer(slow: pl.Series, fast: pl.Series) -> pl.Series:
    """Every sum of one value from each, in the order of `slow` and then `fast`."""
    place = indices(len(slow) * len(fast))
    turn = place // len(fast)
    return slow[turn] + fast[place - turn * len(fast)]


def expanded(lengths: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Lay out runs of these lengths. Return each position's run, and its place in that."""
    run = indices(len(lengths)).repeat_by(lengths).explode()
    return run, indices(len(run)) - (lengths.cum_sum() - lengths)[run]


def starts_of_runs(values: pl.Series) -> pl.Series:
    """Where each run of equal values starts, and then the length."""
    if len(values) == 0:
        return indices(1)
    return where(stacked([TRUE, changes(values), TRUE]))


def run_lengths(starts: pl.Series) -> pl.Series:
    """`starts` holds the first position of each run and then the length."""
    return starts.slice(1) - starts.slice(0, len(starts) - 1)


def group_starts(group: pl.Series, groups: int) -> pl.Series:
    """Where each of `groups` sorted groups starts, and then the length. Some may be empty."""
    starts = starts_of_runs(group)
    return starts if len(starts) == groups + 1 else group.search_sorted(indices(groups + 1))


def run_sums(values: pl.Series, starts: pl.Series) -> pl.Series:
    """The sum of each run. `starts` holds their first positions and then the length."""
    return running(values, starts, starts.slice(1) - 1, indices(len(starts) - 1))


def running(
    values: pl.Series, starts: pl.Series, at: pl.Series, group: pl.Series, *, exact: bool = False
) -> pl.Series:
    """Sum `values` from the start of a group up to and including each position `at`.

    `starts` holds each group's first position and then the length; `group` is that of each `at`.
    One global cumulative sum serves all groups, five times as fast as `cum_sum().over()`.
    `exact` says that floats hold whole numbers.
    """
    zero = indices(1).cast(values.dtype)
    before = stacked([zero, values]).cum_sum()
    if exact or values.dtype.is_integer():
        return (before[at + 1] - before[starts][group]).cast(pl.Float64)
    # Cancel each group's total at its end, so that a light group after heavy ones keeps its digits.
    firsts, ends = starts.slice(0, len(starts) - 1), starts.slice(1)
    firsts, ends = firsts.filter(ends > firsts), ends.filter(ends > firsts)
    cancelled = stacked([zero, values])
    cancelled.scatter(ends, cancelled[ends] - (before[ends] - before[firsts]))
    before = cancelled.cum_sum()
    return before[at] - before[starts][group] + values[at]


def replaced(frame: pl.DataFrame, **columns: pl.Series) -> pl.DataFrame:
    """`with_columns` for ready Series, without the cost of a query."""
    return pl.DataFrame(frame.to_dict() | columns)


def taken(frame: pl.DataFrame, rows: pl.Series, **columns: pl.Series) -> pl.DataFrame:
    """Some rows of `frame`, with `columns` replaced, without the cost of a query."""
    return pl.DataFrame(
        {
            name: columns[name] if name in columns else frame[name][rows]
            for name in dict.fromkeys([*frame.columns, *columns])
        }
    )
