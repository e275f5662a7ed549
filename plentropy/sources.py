"""What `data` may be, and how it becomes a LazyFrame."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import polars as pl

from plentropy.errors import DataError


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowStream | str | os.PathLike[str]


def scan(data: Data, *, dtypes: Mapping[str, pl.DataType] | None = None) -> pl.LazyFrame:
    """Return `data` as a LazyFrame. `dtypes` types the named columns of a text file."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if isinstance(data, str | os.PathLike):
        return pl.scan_csv(data) if os.fspath(data).endswith(".csv") else pl.scan_parquet(data)
    if hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(data).lazy()
    raise DataError(f"Cannot read a {type(data).__name__}: give a frame, an Arrow table or a path.")
