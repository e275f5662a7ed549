"""Cutting a source into partitions that can be read one at a time, or in different places."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import closing

import polars as pl

from plentropy._core.limits import MAX_ROWS
from plentropy.errors import LimitError
from plentropy.io.database import stored_height
from plentropy.io.paths import FEATHER, PARQUET, common_format, find
from plentropy.io.relay import all_batches
from plentropy.io.sources import Data, DuckDB, as_database, is_arrow_table
from plentropy.io.stdin import STDIN


def is_columnar_files(data: Data) -> bool:
    """Whether any slice of the rows can be read without those before it, by any process."""
    if isinstance(data, DuckDB) or not isinstance(data, str | os.PathLike):
        return False
    found = find(data)
    if os.fspath(data) == STDIN or (kind := common_format(found, data)) not in (PARQUET, FEATHER):
        return False
    from plentropy.io.columnar import is_native

    return all(is_native(file.path, kind) for file in found)


def known_height(data: Data, frame: pl.LazyFrame) -> int | None:
    """The number of rows, unless finding it would mean running a query or parsing text."""
    if isinstance(data, pl.DataFrame):
        return data.height
    if is_arrow_table(data):
        from plentropy.io.tables import table_height

        return table_height(data)
    if database := as_database(data):
        return stored_height(database)
    return _height_of_files(frame) if is_columnar_files(data) else None


def _height_of_files(frame: pl.LazyFrame) -> int:
    try:
        return int(frame.select(pl.len()).collect().item())
    except pl.exceptions.ComputeError as error:
        if "maximum length" not in str(error):
            raise
        raise LimitError(
            f"These files hold more than the {MAX_ROWS:,} rows that Polars can number. "
            "Choose fewer with a glob."
        ) from error


def partitions(data: Data, frame: pl.LazyFrame, rows: int) -> Generator[pl.LazyFrame, None, None]:
    """`frame` is the scan of `data`, narrowed by row-wise steps that keep every row.

    A partition of columnar files reads its own slice. Anything else runs once, here: a query's
    slices need not add up to the whole, and each slice of text would parse all that precedes it.
    Close the generator if it is left unfinished, which frees a DuckDB relation's connection.
    """
    if isinstance(data, pl.DataFrame):
        for start in range(0, data.height, rows):
            yield frame.slice(start, rows).collect().lazy()
    elif is_columnar_files(data):
        for start in range(0, _height_of_files(frame), rows):
            yield frame.slice(start, rows)
    else:
        yield from _streamed(frame, rows)


def _streamed(frame: pl.LazyFrame, rows: int) -> Iterator[pl.LazyFrame]:
    """Polars keeps several batches ready, so they stay as small as the source makes them."""
    held: list[pl.DataFrame] = []
    height = 0
    with closing(all_batches(frame)) as batches:
        for batch in batches:
            while height + batch.height >= rows:
                held.append(batch.head(rows - height))
                batch, height = batch.slice(rows - height), 0
                yield _emptied(held)
            if batch.height:
                held.append(batch)
                height += batch.height
    if held:
        yield _emptied(held)


def _emptied(batches: list[pl.DataFrame]) -> pl.LazyFrame:
    """Leaves the consumer the only reference, so that it can free the rows."""
    joined = pl.concat(batches, rechunk=False).lazy()
    batches.clear()
    return joined
