"""Counting many coded columns of the same rows. Those of few codes share one key and one pass."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import polars as pl

from plentropy._core.series import indices, outer
from plentropy._core.threads import in_threads
from plentropy.measures.histogram import histogram

JOINT_CELLS = 1 << 15
ROWS_PER_JOINT_CELL = 3
ROWS_PER_HASHED_CELL = 64
"""Sums of weights or targets go through a hash table, where a cell costs far more."""
BLOCK_KEYS = 1 << 19
"""Keys are made in blocks of about this many, which stay in the cache."""
THREADED_KEYS = 200_000

Name = TypeVar("Name")


class Block(NamedTuple):
    """Some of the rows."""

    codes: Callable[[int], pl.Series]
    """Reads a column."""
    own_set: pl.Series
    """Which set each row is counted in, such as its class."""


def count_columns(
    sizes: Mapping[int, int], blocks: Sequence[Block], sets: int, measures: Mapping[str, pl.Series]
) -> dict[int, pl.DataFrame]:
    """For each column, whose codes lie below its size, a `histogram` by set and then code."""
    rows = sum(len(block.own_set) for block in blocks)
    affordable = rows // sets // (ROWS_PER_HASHED_CELL if measures else ROWS_PER_JOINT_CELL)
    bundles = bundled(sizes, min(JOINT_CELLS, affordable))

    def counted(some: list[dict[int, int]]) -> dict[int, pl.DataFrame]:
        cells = [math.prod(bundle.values()) for bundle in some]
        *firsts, length = accumulate((sets * each for each in cells), initial=0)
        keys = [
            _joint_cell(bundle, block) + (block.own_set * size + first)
            for bundle, size, first in zip(some, cells, firsts, strict=True)
            for block in blocks
        ]
        sums = {name: pl.concat([each] * len(some)) for name, each in measures.items()}
        joint = histogram(pl.concat(keys), length, sums)
        return {
            at: table
            for bundle, size, first in zip(some, cells, firsts, strict=True)
            for at, table in _by_column(joint.slice(first, sets * size), bundle)
        }

    threads = pl.thread_pool_size() if rows * len(bundles) > THREADED_KEYS else 1
    step = max(1, min(BLOCK_KEYS // max(1, rows), -(-len(bundles) // threads)))
    jobs = [bundles[at : at + step] for at in range(0, len(bundles), step)]
    return {at: table for each in in_threads(counted, jobs) for at, table in each.items()}


def bundled(sizes: Mapping[Name, int], cells: int) -> list[dict[Name, int]]:
    """Fill each bundle with the largest columns that keep it within `cells` combinations."""
    waiting = sorted(sizes, key=sizes.__getitem__)
    bundles = []
    while waiting:
        bundle, fitting = {}, len(waiting)
        while fitting:
            name = waiting.pop(fitting - 1)
            bundle[name] = sizes[name]
            room = cells // max(1, math.prod(bundle.values()))
            fitting = bisect_right(waiting, room, key=sizes.__getitem__)
        bundles.append(bundle)
    return bundles


def _joint_cell(bundle: dict[int, int], block: Block) -> pl.Series:
    first, *others = bundle
    cell = block.codes(first)
    # Narrow codes stay narrow, which halves the memory that they pass through.
    dtype = pl.UInt32 if cell.dtype == pl.UInt32 else pl.UInt16
    for at in others:
        cell = cell.cast(dtype) * bundle[at] + block.codes(at).cast(dtype)
    return cell.cast(pl.UInt32)


def _by_column(joint: pl.DataFrame, bundle: dict[int, int]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Peel a bundle's columns off its joint counts, the last one first."""
    first, *others = bundle
    rest = math.prod(bundle.values())
    for at in reversed(others):
        size, rest = bundle[at], rest // bundle[at]
        turned = outer(indices(size), indices(rest) * size)
        turned = outer(indices(joint.height // len(turned)) * len(turned), turned)
        yield at, pl.DataFrame([_fixed_run_sums(each[turned], rest) for each in joint])
        joint = pl.DataFrame([_fixed_run_sums(each, size) for each in joint])
    yield first, joint


def _fixed_run_sums(values: pl.Series, length: int) -> pl.Series:
    return values.reshape((-1, length)).arr.sum()
