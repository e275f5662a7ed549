"""Cutting a source into partitions that can be read one at a time, or in different places."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from plentropy._core.limits import MAX_ROWS
from plentropy.errors import LimitError
from plentropy.io.paths import CSV, NDJSON, file_format
from plentropy.io.sources import Data, files


def is_columnar_files(data: Data) -> bool:
    """Whether any slice of the rows can be read without those before it."""
    paths = files(data)
    return bool(paths and file_format(paths[0]) not in (CSV, NDJSON))


def known_height(data: Data, frame: pl.LazyFrame) -> int | None:
    """The number of rows, unless finding it would mean running a query or parsing text."""
    if isinstance(data, pl.DataFrame):
        return data.height
    if not is_columnar_files(data):
        return None
    try:
        return int(frame.select(pl.len()).collect().item())
    except pl.exceptions.ComputeError as error:
        if "maximum length" not in str(error):
            raise
        raise LimitError(
            f"These files hold more than the {MAX_ROWS:,} rows that Polars can number. "
            "Choose fewer with a glob."
        ) from error


def partitions(data: Data, frame: pl.LazyFrame, rows: int) -> Iterator[pl.LazyFrame]:
    """`frame` is the scan of `data`, narrowed by row-wise steps that keep every row.

    A partition of columnar files reads its own slice. Anything else runs once, here: a query's
    slices need not add up to the whole, and each slice of text would parse all that precedes it.
    """
    height = known_height(data, frame)
    if height is None:
        yield from (batch.lazy() for batch in frame.collect_batches(chunk_size=rows))
        return
    for start in range(0, height, rows):
        piece = frame.slice(start, rows)
        yield piece.collect().lazy() if isinstance(data, pl.DataFrame) else piece
