"""What a column is: its kind, its missing values, and the form in which it is compared."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

_PLAIN_DTYPES: dict[str, pl.DataType] = {
    str(dtype()): dtype()
    for dtype in (
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128),
        *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
        *(pl.Float16, pl.Float32, pl.Float64),
        *(pl.Boolean, pl.String, pl.Categorical, pl.Date, pl.Time),
    )
}


def column(name: str) -> pl.Expr:
    """The column with exactly this name: `pl.col` would expand `*` and `^a$`."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return cs.by_name(name).as_expr() if is_pattern else pl.col(name)


def names_of(names: str | Iterable[str] | None) -> list[str]:
    """Read an option that takes one column name, several or none."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def is_ordered(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal()


def is_category(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Boolean)


def is_timestamp(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date | pl.Datetime)


def nan_as_null(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return values.fill_nan(None) if dtype.is_float() else values


def is_missing(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return values.is_nan().fill_null(True) if dtype.is_float() else values.is_null()


def as_category(values: pl.Expr) -> pl.Expr:
    """Categories are matched as text; Booleans read "true" and "false" in every engine."""
    return values.cast(pl.String)


def dtype_to_text(dtype: pl.DataType) -> str:
    """Name a dtype for the node table, as in `Datetime(us, UTC)` or `Decimal(10, 2)`."""
    if isinstance(dtype, pl.Datetime):
        zone = f", {dtype.time_zone}" if dtype.time_zone else ""
        return f"Datetime({dtype.time_unit}{zone})"
    if isinstance(dtype, pl.Duration):
        return f"Duration({dtype.time_unit})"
    if isinstance(dtype, pl.Decimal):
        return f"Decimal({dtype.precision}, {dtype.scale})"
    if isinstance(dtype, pl.Enum):
        return f"Enum({json.dumps(dtype.categories.to_list(), ensure_ascii=False)})"
    return str(dtype.base_type())


def dtype_from_text(text: str) -> pl.DataType:
    """Invert `dtype_to_text` without evaluating anything. Raises ValueError on other text."""
    if text in _PLAIN_DTYPES:
        return _PLAIN_DTYPES[text]
    if match := re.fullmatch(r"Datetime\((ms|us|ns)(?:, (.+))?\)", text):
        return pl.Datetime(match[1], match[2])  # type: ignore[arg-type]
    if match := re.fullmatch(r"Duration\((ms|us|ns)\)", text):
        return pl.Duration(match[1])  # type: ignore[arg-type]
    if match := re.fullmatch(r"Decimal\((\d+), (\d+)\)", text):
        return pl.Decimal(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"Enum\((\[.*\])\)", text, re.DOTALL):
        return pl.Enum([str(category) for category in json.loads(match[1])])
    raise ValueError(f"{text!r} is not a dtype that a tree can use")
