"""Cutting a source into partitions that can be read one at a time, or in different places."""

from __future__ import annotations

import os
from collections.abc import Iterator

import polars as pl

from plentropy.sources import Data


def known_height(data: Data, frame: pl.LazyFrame) -> int | None:
    """The number of rows, unless finding it would mean running the user's query."""
    if isinstance(data, pl.DataFrame):
        return data.height
    if isinstance(data, str | os.PathLike):
        return int(frame.select(pl.len()).collect().item())
    return None


def partitions(data: Data, frame: pl.LazyFrame, rows: int) -> Iterator[pl.LazyFrame]:
    """`frame` is the scan of `data`, narrowed by row-wise steps that keep every row.

    A partition of files reads its own slice. Any other query runs once, here, because its slices
    need not add up to the whole.
    """
    height = known_height(data, frame)
    if height is None:
        yield from (batch.lazy() for batch in frame.collect_batches(chunk_size=rows))
        return
    for start in range(0, height, rows):
        piece = frame.slice(start, rows)
        yield piece.collect().lazy() if isinstance(data, pl.DataFrame) else piece
