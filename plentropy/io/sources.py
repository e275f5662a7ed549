"""What `data` may be, and how it becomes a LazyFrame."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Mapping, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import polars as pl

from plentropy._core.roles import Kinds
from plentropy.errors import DataError
from plentropy.io.csv.options import Csv
from plentropy.io.paths import find

__all__ = ["ArrowStream", "Csv", "Data", "files", "hive_columns", "scan"]


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowStream | str | os.PathLike[str]

_drained: dict[int, pl.DataFrame] = {}
"""The rows of each reader that can be read only once, for as long as the reader lives."""


def scan(data: Data, *, dtypes: Mapping[str, pl.DataType] | None = None) -> pl.LazyFrame:
    """Return `data` as a LazyFrame.

    `dtypes` types the named columns where they are stored as text: in CSV, NDJSON and the names
    of partition folders. A value that the dtype would round keeps a wider one.
    """
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if isinstance(data, str | os.PathLike):
        from plentropy.io.files import scan_files

        return scan_files(data, dtypes)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_arrow(data).lazy()
    raise DataError(f"Cannot read a {type(data).__name__}: give a frame, an Arrow table or a path.")


def implied_kinds(data: Data) -> Kinds:
    """What a source says of its columns beyond their dtypes."""
    return Kinds()


def files(data: Data) -> list[Path] | None:
    """The absolute paths that `data` names, in reading order; None if it is not a path."""
    return [file.path for file in find(data)] if isinstance(data, str | os.PathLike) else None


def hive_columns(data: Data) -> list[str]:
    """The keys of the `key=value` folders under `data`, outermost first."""
    return list(find(data)[0].partition) if isinstance(data, str | os.PathLike) else []


def _from_arrow(data: ArrowStream) -> pl.DataFrame:
    if id(data) in _drained:
        return _drained[id(data)]
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(data, pandas.DataFrame):
            # Its Arrow stream would add the index, which a tree would take for a feature.
            return pl.DataFrame(pl.from_pandas(data))
        frame = pl.DataFrame(data)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(f"Cannot read this {type(data).__name__} as a table: {error}") from error
    if not isinstance(data, Sized):
        with suppress(TypeError):  # Not every object takes a weak reference.
            weakref.finalize(data, _drained.pop, id(data), None)
            _drained[id(data)] = frame
    return frame
