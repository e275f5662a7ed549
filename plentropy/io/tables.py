"""pandas frames, Arrow tables and Arrow streams."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sized
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from plentropy._core.roles import Kinds
from plentropy.errors import DataError, first_line
from plentropy.io import arrow

UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)

_drained: dict[int, pa.Table] = {}
"""The rows of each reader that can be read only once, for as long as the reader lives."""


class _Columns(NamedTuple):
    schema: pa.Schema
    height: int
    fetch: Callable[[str], pa.ChunkedArray]
    faults: arrow.Faults

    def peek(self, name: str) -> list[pa.Array]:
        return list(self.fetch(name).chunks)


def scan_table(data: Any) -> pl.LazyFrame:
    columns = _of_pandas(data) if _is_pandas(data) else _of_arrow(data)
    frame = arrow.from_columns(*columns)
    casts = arrow.enum_casts(columns.schema, columns.peek)
    return frame.with_columns(casts) if casts else frame


def table_kinds(data: Any) -> Kinds:
    if _is_pandas(data):
        columns = _of_pandas(_as_frame(data).head(0).select_dtypes("category"))
    else:
        columns = _of_arrow(data)
    return arrow.kinds_of(columns.schema, columns.peek)


def table_height(data: Any) -> int:
    return len(data) if _is_pandas(data) else _of_arrow(data).height


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _as_frame(data: Any) -> Any:
    return data.to_frame() if data.ndim == 1 else data


def _of_arrow(data: Any) -> _Columns:
    table = data if isinstance(data, pa.Table) else _drained.get(id(data))
    if table is None:
        try:
            table = pa.RecordBatchReader.from_stream(data).read_all()
        except UNCONVERTIBLE as error:
            raise DataError(
                f"Cannot read this {type(data).__name__} as a table: {first_line(error)}."
            ) from error
        if not isinstance(data, Sized):
            with suppress(TypeError):  # Not every object takes a weak reference.
                weakref.finalize(data, _drained.pop, id(data), None)
                _drained[id(data)] = table
    return _Columns(table.schema, table.num_rows, table.column, {})


def _of_pandas(data: Any) -> _Columns:
    """The columns one by one: the frame's own Arrow stream converts all, and adds the index."""
    frame = _as_frame(data)
    arrow.require_distinct(map(str, frame.columns))
    columns = {str(name): values for name, values in frame.items()}
    types, faults = {}, {}
    for name, values in columns.items():
        try:
            types[name] = _arrow_type(values)
        except UNCONVERTIBLE as error:
            types[name], faults[name] = pa.null(), f"its values have no one type ({_cause(error)})"

    def fetch(name: str) -> pa.ChunkedArray:
        try:
            values = _to_arrow(
                columns[name], types[name] if columns[name].dtype == object else None
            )
        except UNCONVERTIBLE as error:
            raise DataError(f"Column {name!r} cannot be read: {_cause(error)}.") from error
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    return _Columns(pa.schema(types), len(frame), fetch, faults)


def _arrow_type(values: Any) -> pa.DataType:
    from pandas.api.types import infer_dtype

    if values.dtype != object:
        return _to_arrow(values.iloc[:0]).type
    if infer_dtype(values, skipna=True) in ("string", "empty"):
        return pa.large_string()
    # Only its values tell what other objects a column holds.
    kind = _to_arrow(values).type
    return pa.large_string() if pa.types.is_null(kind) else kind


def _to_arrow(values: Any, kind: pa.DataType | None = None) -> pa.Array | pa.ChunkedArray:
    is_sparse = isinstance(values.dtype, sys.modules["pandas"].SparseDtype)
    return pa.array(values.sparse.to_dense() if is_sparse else values, kind, from_pandas=True)


def _cause(error: Exception) -> str:
    return first_line(error)[:200]
