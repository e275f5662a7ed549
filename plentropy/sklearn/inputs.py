"""scikit-learn's `X` and `y` as Polars columns, with strings and missing values as they are."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, column_or_1d

from plentropy._core.memory import usable_bytes
from plentropy._core.roles import Kinds, Names, Ordered, named_columns
from plentropy.errors import DataError, LimitError
from plentropy.io.sources import implied_kinds, scan

Array: TypeAlias = NDArray[Any]


def is_table(X: Any) -> bool:
    return isinstance(X, pl.LazyFrame) or (
        hasattr(X, "columns") and hasattr(X, "__arrow_c_stream__")
    )


def as_table(X: Any) -> Any:
    """A Polars frame, or else a checked array of two dimensions, dense or sparse."""
    if is_table(X):
        return scan(X).collect()
    if isinstance(X, list | tuple):
        # NumPy would turn the numbers of a mixed row into strings.
        X = np.array(X, dtype=object)
    return check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False, input_name="X")


def columns_at(table: Any, places: Sequence[int]) -> list[pl.Series]:
    """Some columns of `as_table`. A frame's keep their names; an array's are x0, x1, ..."""
    if isinstance(table, pl.DataFrame):
        return [table.to_series(place) for place in places]
    if isinstance(table, np.ndarray):
        return [as_series(f"x{place}", table[:, place]) for place in places]
    size = table.shape[0] * len(places) * table.dtype.itemsize
    if size > usable_bytes(None):
        raise LimitError(
            f"A tree reads a sparse X with its zeros filled in, and those {size / 1e9:,.1f} GB do "
            "not fit in memory. Select fewer columns first, or use a narrower dtype."
        )
    dense = table[:, places].toarray(order="F")
    return [pl.Series(f"x{place}", values) for place, values in zip(places, dense.T, strict=True)]


def as_frame(X: Any) -> pl.DataFrame:
    table = as_table(X)
    return pl.DataFrame(columns_at(table, range(table.shape[1])))


def as_series(name: str, values: Array) -> pl.Series:
    if values.dtype != object:
        return pl.Series(name, values)
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    items = [
        None if item is pandas_missing or item != item else plain(item) for item in values.tolist()
    ]
    kinds = {type(item) for item in items if item is not None}
    if len(kinds) <= 1 and kinds <= {str, bool, int}:
        return pl.Series(name, items)
    return pl.Series(name, np.array(items, dtype=float))


def as_target(y: Any) -> Array:
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    values: Array = column_or_1d(y, warn=True)
    check_array(values, dtype=None, ensure_2d=False, input_name="y")
    if values.dtype != object:
        return values
    series = as_series("y", values)
    if series.has_nulls():
        raise DataError("y has missing values. Drop those rows first.")
    return series.to_numpy()


def plain(value: Any) -> Any:
    """A NumPy scalar, as parameter grids and label arrays hold, as its Python value."""
    return value.item() if isinstance(value, np.generic) else value


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def kind_options(X: Any, schema: pl.Schema, categorical: Names, ordered: Ordered) -> dict[str, Any]:
    """The two options, with what a pandas frame says of its categoricals added to them."""
    named = named_columns("categorical", categorical, schema)
    kinds = (implied_kinds(X) if is_table(X) else Kinds()).declaring(schema, named, ordered)
    return {"categorical": [*named, *kinds.categorical], "ordered": kinds.ordered}
