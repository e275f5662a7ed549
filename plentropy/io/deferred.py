"""LazyFrames whose columns are read, or refused, only when a query selects them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import NoReturn

import polars as pl
from polars.io.plugins import register_io_source

from plentropy._core.columns import column
from plentropy.errors import DataError
from plentropy.io.relay import Batches, Relay

Read = Callable[[list[str]], Batches]
"""Takes the names of some columns, and yields their rows in order."""


def refusal(beside: pl.Expr, dtype: pl.DataType, message: str) -> pl.Expr:
    """A column as long as `beside` that stops any query which reads it."""
    return beside.map_batches(partial(_refuse, message), return_dtype=dtype, is_elementwise=True)


def _refuse(message: str, values: pl.Series) -> NoReturn:
    raise DataError(message)


def on_demand(dtypes: Mapping[str, pl.DataType | str], read: Read) -> pl.LazyFrame:
    """A table of these columns. One that cannot be read has the reason in place of its dtype."""
    schema = {name: dtype for name, dtype in dtypes.items() if not isinstance(dtype, str)}
    faults = {
        name: f"Column {name!r} cannot be read: {reason}. Convert it to numbers or text."
        for name, reason in dtypes.items()
        if isinstance(reason, str)
    }
    if not schema:
        raise DataError(next(iter(faults.values()), "The data has no columns."))

    def source(
        names: list[str] | None, predicate: pl.Expr | None, rows: int | None, size: int | None
    ) -> Iterator[pl.DataFrame]:
        return Relay(_pieces(read(names or list(schema)), predicate, rows, size))

    frame = register_io_source(source, schema=schema, is_pure=True)
    if not faults:
        return frame
    return frame.select(
        refusal(pl.first(), pl.Object(), faults[name]).alias(name)
        if name in faults
        else column(name)
        for name in dtypes
    )


def _pieces(
    batches: Batches, predicate: pl.Expr | None, rows: int | None, size: int | None
) -> Batches:
    with closing(batches):
        for batch in batches:
            if rows is not None:
                batch = batch.head(rows)
                rows -= batch.height
            if rows == 0:
                batches.close()  # Now, since the query may end before this goes on.
            # Polars gives each piece to one thread, however large it is.
            for piece in batch.iter_slices(size) if size and batch.height else [batch]:
                yield piece if predicate is None else piece.filter(predicate)
