"""Names and values as SQL text, by default DuckDB's. Whatever a user wrote stays text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import polars as pl

FRAGILE = re.compile(r"([\0\r\n])|(?<=\{)(?=[{%#])|(?<=\$)(?=\{)")
"""What may not reach the database as written: line ends, and Jinja's and Spark's placeholders."""
FLAT_TERMS = 100
"""How many terms a sum may chain where it is not itself nested."""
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


def backticked(name: str) -> str:
    """A name in a dialect that escapes names as it does strings."""
    return "`" + re.sub(r"[`\\\n\r]", lambda match: f"\\x{ord(match[0]):02x}", name) + "`"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def string(
    text: str,
    quote: Callable[[str], str] = quoted,
    character: str = "chr({})",
    concatenation: str = " || ",
) -> str:
    """A string literal, or several joined where the text is `FRAGILE`."""
    parts = [
        character.format(ord(part)) if place % 2 else quote(part)
        for place, part in enumerate(FRAGILE.split(text))
        if part
    ]
    return f"({concatenation.join(parts)})" if parts[1:] else "".join(parts) or quote("")


def double(value: float) -> str:
    """Without an exponent, a numeral is a DECIMAL."""
    text = repr(float(value))
    if not math.isfinite(value):
        return f"CAST('{text}' AS DOUBLE)"
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def struct(names: Sequence[str], values: Sequence[str]) -> str:
    fields = (f"{quoted(name)}: {value}" for name, value in zip(names, values, strict=True))
    return "{\n" + ",\n".join(map(indented, fields)) + "\n}"


def listed(values: Sequence[str]) -> str:
    return "[\n" + ",\n".join(map(indented, values)) + "\n]"


def added(terms: Sequence[str], flat: int = 3) -> str:
    """Add more than `flat` terms in halves, since parsers limit how deep a chain may nest."""
    if len(terms) <= flat:
        return "\n+ ".join(terms)
    middle = len(terms) // 2
    return f"{added(terms[:middle], flat)}\n+ ({added(terms[middle:], flat)})"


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


def indented(text: str, name_quotes: str = '""', backslash_escapes: bool = False) -> str:
    """Indent SQL by one step, leaving line breaks inside quotes as they are."""
    opening, closing = map(re.escape, name_quotes)
    name = f"{opening}(?:[^{closing}]|{closing}{closing})*{closing}"
    literal = r"'(?:[^'\\]|\\.)*'" if backslash_escapes else "'[^']*'"
    return "  " + re.sub(f"({literal}|{name})|\n", lambda match: match[1] or "\n  ", text)
