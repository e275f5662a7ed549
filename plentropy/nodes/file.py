"""A node table as a Parquet file. The columns are the whole model, so there is no metadata."""

from __future__ import annotations

import os

import polars as pl

from plentropy.errors import DataError, TreeFormatError
from plentropy.io.outputs import replacing
from plentropy.io.sources import Data, files, scan
from plentropy.nodes.retype import require_node_columns
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.validate import validated


def write(table: NodeTable, path: str | os.PathLike[str]) -> None:
    with replacing(path, "Parquet") as draft, draft.open("wb") as file:
        table.frame.write_parquet(file)


def read(source: Data) -> NodeTable:
    """Read and check a node table, which may have been edited since it was saved."""
    name = repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "This table"
    files(source)  # A path that names nothing is no fault of a tree.
    try:
        frame = scan(source)
        # Before any row is read: the file may be a large table given by mistake.
        require_node_columns(frame.collect_schema().names(), name)
        nodes = frame.collect()
    except (DataError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise TreeFormatError(f"{name} is not a tree that can be read. {cause}") from error
    return validated(nodes)
