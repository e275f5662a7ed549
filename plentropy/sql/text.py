"""Names and values as DuckDB text. Whatever a user wrote stays text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import polars as pl

from plentropy.errors import OptionError

_PART = r'"(?:[^"]|"")+"|[^."][^.]*'
_TYPES = {
    pl.Boolean: "BOOLEAN",
    pl.Int8: "TINYINT",
    pl.Int16: "SMALLINT",
    pl.Int32: "INTEGER",
    pl.Int64: "BIGINT",
    pl.Int128: "HUGEINT",
    pl.UInt8: "UTINYINT",
    pl.UInt16: "USMALLINT",
    pl.UInt32: "UINTEGER",
    pl.UInt64: "UBIGINT",
    pl.Float16: "FLOAT",
    pl.Float32: "FLOAT",
    pl.Float64: "DOUBLE",
    pl.Date: "DATE",
    pl.Time: "TIME_NS",
    pl.Duration: "INTERVAL",
}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def double(value: float) -> str:
    """Without an exponent, a numeral is a DECIMAL."""
    text = repr(float(value))
    if not math.isfinite(value):
        return f"CAST('{text}' AS DOUBLE)"
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def table_name(name: str | Sequence[str], quote: Callable[[str], str] = identifier) -> str:
    """Quote a table's name. A string is split on dots outside quotes; a sequence is its parts."""
    if not isinstance(name, str):
        parts = list(name) if isinstance(name, Sequence) else []
    elif re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        parts = [
            part[1:-1].replace('""', '"') if part.startswith('"') else part
            for part in re.findall(rf"({_PART})(?:\.|\Z)", name)
        ]
    else:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(isinstance(part, str) and part for part in parts):
        raise OptionError(
            f"{name!r} is not a table name. Write table, schema.table or catalog.schema.table, "
            "with double quotes around a part that holds a dot, or give the parts as a list."
        )
    return ".".join(map(quote, parts))


def relation(name: str | Sequence[str]) -> str:
    """A table's name, a Parquet file's path, or a plain `read_parquet('...')` as it stands."""
    if isinstance(name, str) and re.fullmatch(r'[^"]*[/\\][^"]*\.parquet', name):
        return identifier(name)
    if isinstance(name, str) and re.fullmatch(r"read_parquet\('(?:[^']|'')*'\)", name):
        return name
    return table_name(name)


def struct(names: Sequence[str], values: Sequence[str]) -> str:
    fields = (f"{string(name)}: {value}" for name, value in zip(names, values, strict=True))
    return "{\n" + ",\n".join(map(indented, fields)) + "\n}"


def let(name: str, value: str, body: str) -> str:
    """Compute `value` once and call it `name` in `body`. No input column can hide the name."""
    return f"list_transform([{value}], lambda {name}:\n{indented(body)}\n)[1]"


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision}, {dtype.scale})"
    if isinstance(dtype, pl.Datetime):
        return "TIMESTAMP" + "TZ" * bool(dtype.time_zone) + "_NS" * (dtype.time_unit == "ns")
    return _TYPES.get(dtype.base_type(), "VARCHAR")


def value_texts(values: pl.Series) -> list[str]:
    """Each value as text that SQL casts back to it."""
    if isinstance(values.dtype, pl.Duration):
        return [f"{count} microseconds" for count in values.dt.total_microseconds()]
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        values = values.dt.convert_time_zone("UTC")
    if isinstance(values.dtype, pl.Time):
        return values.dt.to_string("%H:%M:%S%.f").to_list()
    return values.cast(pl.String).to_list()


def indented(text: str) -> str:
    """Indent SQL by one step, leaving line breaks inside quotes as they are."""
    quoted_or_break = r"""('[^']*'|"[^"]*")|\n"""
    return "  " + re.sub(quoted_or_break, lambda match: match[1] or "\n  ", text)
