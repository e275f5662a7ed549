"""What `data` may be, and how it becomes a LazyFrame."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import polars as pl
import polars.selectors as cs

from plentropy._core.columns import column
from plentropy._core.roles import Kinds
from plentropy.errors import DataError
from plentropy.io.csv.options import Csv, Excel
from plentropy.io.database import DuckDB, is_relation, scan_database
from plentropy.io.paths import DUCKDB, FEATHER, PARQUET, DataFile, common_format, file_format, find
from plentropy.io.request import COPY, STORED_INDEX, Copying, Dtypes, Request
from plentropy.io.where import Where, compared_columns, filtered, unfiltered

__all__ = ["ArrowStream", "Csv", "Data", "DuckDB", "Excel", "Where", "files", "scan"]


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowStream | str | os.PathLike[str] | Where


def scan(data: Data, *, dtypes: Dtypes = None, copying: Copying = None) -> pl.LazyFrame:
    """Return `data` as a LazyFrame. A column that cannot be read stops only a query that uses it.

    `dtypes` types the named columns where they are stored as text: in CSV, NDJSON and the names
    of partition folders. A value that the dtype would round keeps a wider one.

    `copying` says that the other columns go to an output, so nothing in them may change. They stay
    "text", or become "values" where a type gives back just what was written.
    """
    source, condition = unfiltered(data)
    database = source if is_relation(source) else as_database(source)
    if database is not None:
        return _chosen(scan_database(database, condition), None, Request(dtypes, copying))
    request = Request(dtypes, copying, compared_columns(condition))
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy()
    elif isinstance(source, pl.Series):
        frame = source.to_frame().lazy()
    elif isinstance(source, str | os.PathLike):
        from plentropy.io.files import scan_files

        frame = scan_files(source, request)
    elif is_arrow_table(source):
        from plentropy.io.tables import scan_table

        frame = scan_table(source)
    else:
        kind = type(source).__name__
        raise DataError(f"Cannot read a {kind}: give a frame, an Arrow table or a path.")
    return _chosen(frame, condition, request)


def scan_by_file(
    data: Data, *, dtypes: Dtypes, copying: Copying
) -> tuple[list[tuple[DataFile, pl.LazyFrame]], list[str]]:
    """The rows that `scan` gives for a path, by file, and the columns that only folders hold."""
    from plentropy.io.files import scan_each_file

    source, condition = unfiltered(data)
    assert isinstance(source, str | os.PathLike)
    request = Request(dtypes, copying, compared_columns(condition))
    parts, in_paths = scan_each_file(source, request)
    return [(file, _chosen(frame, condition, request)) for file, frame in parts], in_paths


def _chosen(frame: pl.LazyFrame, condition: str | None, request: Request) -> pl.LazyFrame:
    if condition is not None:
        frame = filtered(frame, condition)
    names = frame.collect_schema().names()
    if twins := [name for name in names if name.startswith(COPY)]:
        frame = frame.with_columns(column(name).alias(name.removeprefix(COPY)) for name in twins)
    numbering = filter(request.drops_row_numbers, filter(STORED_INDEX.fullmatch, names))
    spare = [*twins, *numbering]
    return frame.drop(cs.by_name(spare)) if spare else frame


def implied_kinds(data: Data) -> Kinds:
    """What a source says of its columns beyond their dtypes: its categoricals, and their orders."""
    source = unfiltered(data)[0]
    if is_arrow_table(source):
        from plentropy.io.tables import table_kinds

        return table_kinds(source)
    if (kind := format_of(source)) in (PARQUET, FEATHER):
        from plentropy.io.columnar import stored_kinds

        return stored_kinds(files(source) or [], str(kind))
    return Kinds()


def files(data: Data) -> list[Path] | None:
    """The absolute paths that `data` names, in reading order; None if it is not a path."""
    source = unfiltered(data)[0]
    return [file.path for file in find(source)] if isinstance(source, str | os.PathLike) else None


def format_of(data: Data) -> str | None:
    """How the files of `data` are stored; None if it is not a path."""
    source = unfiltered(data)[0]
    if isinstance(source, DuckDB):
        return DUCKDB
    return common_format(find(source), source) if isinstance(source, str | os.PathLike) else None


def as_database(source: Data) -> DuckDB | None:
    if isinstance(source, DuckDB):
        return source
    if isinstance(source, Csv) or not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    return DuckDB(source) if file_format(path) == DUCKDB and not path.is_dir() else None


def is_arrow_table(source: Data) -> bool:
    """Whether this is a pandas frame, an Arrow table or a stream that is read into one."""
    is_polars = isinstance(source, pl.DataFrame | pl.LazyFrame | pl.Series)
    return not is_polars and hasattr(source, "__arrow_c_stream__") and not is_relation(source)
