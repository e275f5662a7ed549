"""What a caller needs of a source's columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

Dtypes: TypeAlias = Mapping[str, pl.DataType] | None
Copying: TypeAlias = Literal["text", "values"] | None

STORED_INDEX = re.compile(r"__index_level_\d+__")
"""What Arrow, Parquet and Feather call the unnamed index of a pandas frame."""
COPY = "\0copy of "
"""Names the twin of a column that a filter reads as a number and an output copies as text."""


@dataclass(frozen=True)
class Request:
    dtypes: Dtypes = None
    """The columns that are read, with their types. None reads them all."""
    copying: Copying = None
    """Whether the other columns go to an output, and whether that holds text or typed values."""
    compared: Collection[str] = ()
    """The columns that a filter reads."""

    def dtype_of(self, name: str) -> pl.DataType | None:
        return (self.dtypes or {}).get(name)

    def reads(self, name: str) -> bool:
        return self.dtypes is None or name in self.dtypes or name in self.compared

    def drops_row_numbers(self, name: str) -> bool:
        """Row numbers that pandas or R stored tell nothing, but an output may need them."""
        return not self.copying and self.dtype_of(name) is None
