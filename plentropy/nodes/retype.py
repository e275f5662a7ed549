"""Giving a node table's columns their dtypes back after a trip through another engine."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from plentropy._core.columns import dtype_from_text
from plentropy.errors import TreeFormatError, listing
from plentropy.nodes.schema import FORMAT_VERSION, label_dtype, node_schema

OPTIONAL = ("depth", "is_leaf", "condition", "split_feature", "gain", "complexity", "summary")
"""Columns that are derived again, or that no score depends on."""
SINCE_FORMAT_2 = ("mean", "quantiles", "forced", "tree", "score", "positive", "cutoff", "costs")
"""A plain tree can do without these too."""


def require_node_columns(names: Collection[str], source: str = "This table") -> None:
    if absent := [name for name in ("node_id", "format_version") if name not in names]:
        raise TreeFormatError(
            f"{source} is not a tree: it has no column {listing(absent)}. "
            "Give a file written by Tree.save or `plentropy fit`."
        )


def retyped(nodes: pl.DataFrame) -> pl.DataFrame:
    """The table in `node_schema`. Columns that the format does not know are dropped."""
    require_node_columns(nodes.columns)
    if nodes.is_empty():
        raise TreeFormatError("The node table has no rows. A tree needs at least its root.")
    if format_of(nodes) == 1:
        # Columns of these names are then the user's own.
        nodes = nodes.drop(SINCE_FORMAT_2, strict=False)
    required = [name for name in node_schema(pl.Null()) if name not in OPTIONAL + SINCE_FORMAT_2]
    if absent := [name for name in required if name not in nodes]:
        raise TreeFormatError(
            f"The node table has no column {listing(absent)}. Keep every column when you edit it."
        )
    target_dtype = parsed_dtype(_the_one(_cast(nodes["target_dtype"], pl.String())))
    label = label_dtype(target_dtype) if nodes["classes"].count() else pl.Float64()
    return pl.DataFrame(
        _cast(nodes[name] if name in nodes else pl.Series(name).clear(nodes.height), dtype)
        for name, dtype in node_schema(label).items()
    )


def parsed_dtype(text: str) -> pl.DataType:
    try:
        dtype = dtype_from_text(text)
        # A time zone or a precision is checked only once Polars has to use it.
        pl.Series([None]).cast(dtype)
    except (ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise TreeFormatError(f"The node table names an unknown dtype, {text[:80]!r}.") from error
    return dtype


def format_of(nodes: pl.DataFrame) -> int:
    known = _cast(nodes["format_version"], pl.Int64()).drop_nulls().unique().sort().to_list()
    if known and known[-1] > FORMAT_VERSION:
        raise TreeFormatError(
            f"The tree is in format {known[-1]}, newer than this plentropy reads "
            f"({FORMAT_VERSION}). Upgrade plentropy."
        )
    if not known or known[0] < 1:
        raise TreeFormatError(f"The node table's format_version must be {FORMAT_VERSION}.")
    return int(known[-1])


def _the_one(values: pl.Series) -> str:
    distinct = values.drop_nulls().unique(maintain_order=True)
    if len(distinct) != 1:
        raise TreeFormatError(
            f"The node table must hold one {values.name}, but holds [{listing(distinct)}]."
        )
    return str(distinct[0])


def _cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    if values.dtype == dtype:
        return values
    if not values.count():
        return pl.Series(values.name, dtype=dtype).clear(len(values))
    problem = (
        f"The node table's column {values.name!r} is {values.dtype}, and cannot become {dtype}."
    )
    if isinstance(dtype, pl.List) != isinstance(values.dtype, pl.List | pl.Array):
        raise TreeFormatError(problem)
    try:
        if isinstance(dtype, pl.List) and values.dtype == pl.List(pl.Binary):
            return values.list.eval(_from_bytes(pl.element())).cast(dtype)
        if values.dtype == pl.Binary and dtype == pl.Int128:
            return values.to_frame().select(_from_bytes(pl.first())).to_series()
        cast = values.cast(dtype)
    except pl.exceptions.PolarsError as error:
        raise TreeFormatError(problem) from error
    if dtype.is_integer() and values.dtype.is_numeric() and (cast != values).any():
        raise TreeFormatError(problem)
    return cast


def _from_bytes(values: pl.Expr) -> pl.Expr:
    """DuckDB reads a Parquet Int128 as its bytes, and writes it back so."""
    return values.bin.reinterpret(dtype=pl.Int128, endianness="little")
