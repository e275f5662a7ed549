"""Arrow columns as Polars columns, with the categories and orders that Polars would lose."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import polars as pl
import pyarrow as pa

from plentropy._core.columns import column
from plentropy._core.roles import Kinds, category_text
from plentropy._core.threads import in_threads
from plentropy.errors import DataError, listing
from plentropy.io.deferred import on_demand
from plentropy.io.relay import Batches

THREADED_ROWS = 100_000

Peek = Callable[[str], Iterable[pa.Array]]
"""Gives a column's chunks. Of a dictionary column, only each chunk's dictionary is needed."""
Faults = Mapping[str, str]
"""Why each of some columns cannot be read."""


def from_columns(
    schema: pa.Schema, height: int, fetch: Callable[[str], pa.ChunkedArray], faults: Faults
) -> pl.LazyFrame:
    """A table in memory. Each column is converted when a query first selects it."""
    converted: dict[str, pl.Series] = {}

    def read(names: list[str]) -> Batches:
        if new := [name for name in names if name not in converted]:
            arrays = in_threads(fetch, new, worthwhile=height > THREADED_ROWS)
            table = pa.Table.from_arrays(arrays, schema=pa.schema(map(schema.field, new)))
            converted.update(to_polars(table).to_dict())
        yield pl.DataFrame({name: converted[name] for name in names})

    return on_demand(dtypes_of(schema) | dict(faults), read)


def require_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise DataError(f"The data repeats {listing(repeated)}. Give each column its own name.")


def dtypes_of(schema: pa.Schema) -> dict[str, pl.DataType | str]:
    """What `to_polars` makes of each column, or why it cannot."""
    require_distinct(schema.names)
    return {field.name: _dtype(field.type, _notes(field)) for field in schema}


def is_plain(field: pa.Field) -> bool:
    """Whether Polars can read such a column of a file by itself."""
    return _polars_takes(field.type) and _closed_side(field) is None


def to_polars(table: pa.Table) -> pl.DataFrame:
    for place, field in enumerate(table.schema):
        if (values := _adapted(field, table, place)) is not None:
            table = table.set_column(place, field.name, values)
    frame = pl.from_arrow(table, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    frame.columns = table.column_names  # Polars renames a column that is called "".
    return frame


def _adapted(field: pa.Field, table: pa.Table, place: int) -> pa.ChunkedArray | None:
    if _closed_side(field) is not None:
        chunks = (
            pa.DictionaryArray.from_arrays(each.indices, _texts(field, each.dictionary).to_arrow())
            for each in table[place].chunks
        )
        return pa.chunked_array(chunks, pa.dictionary(field.type.index_type, pa.large_string()))
    if pa.types.is_timestamp(field.type) and not _polars_takes(field.type):
        # Polars has no zone such as +05:30. The instants stay the same.
        return table[place].cast(pa.timestamp(field.type.unit, "UTC"))
    return None


def _notes(field: pa.Field) -> tuple[tuple[bytes, bytes], ...]:
    """The metadata that bears on a column's type."""
    notes = (field.metadata or {}).items()
    return tuple(note for note in notes if note[0].startswith((b"_PL", b"ARROW:")))


def _one_null(field: pa.Field) -> pa.Table:
    """Given no rows at all, Polars panics on a type that it lacks."""
    return pa.Table.from_arrays([pa.nulls(1, field.type)], schema=pa.schema([field]))


@lru_cache(maxsize=1024)
def _dtype(kind: pa.DataType, notes: tuple[tuple[bytes, bytes], ...]) -> pl.DataType | str:
    field = pa.field("x", kind, metadata=dict(notes))
    if is_plain(field) or pa.types.is_timestamp(kind) or _closed_side(field):
        return to_polars(_one_null(field)).dtypes[0]
    return f"Polars has no type for {kind}"


@lru_cache(maxsize=1024)
def _polars_takes(kind: pa.DataType) -> bool:
    if "decimal256" in str(kind):  # Its values would panic.
        return False
    try:
        pl.from_arrow(_one_null(pa.field("x", kind)))
    except (pl.exceptions.PolarsError, pa.ArrowException):
        return False
    return True


def _closed_side(field: pa.Field) -> str | None:
    """Where a column of `pd.cut` closes its intervals; None for any other column."""
    if not pa.types.is_dictionary(field.type):
        return None
    if getattr(field.type.value_type, "extension_name", None) == "pandas.interval":
        return str(field.type.value_type.closed)
    # Where pandas is not loaded, Arrow does not know the type.
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.interval":
        return str(json.loads(notes[b"ARROW:extension:metadata"])["closed"])
    return None


def _texts(field: pa.Field, labels: pa.Array) -> pl.Series:
    if (side := _closed_side(field)) is None:
        values = to_polars(pa.Table.from_arrays([labels], ["x"]))
        return values.select(category_text(pl.first(), values.dtypes[0])).to_series()
    opening, closing = "(["[side in ("left", "both")], ")]"[side in ("right", "both")]
    ends = getattr(labels, "storage", labels).to_pylist()
    texts = [f"{opening}{each['left']}, {each['right']}{closing}" for each in ends]
    return pl.Series(texts, dtype=pl.String)


def _categoricals(schema: pa.Schema) -> dict[str, bool]:
    """The columns of categories, and whether each is ordered."""
    # Parquet keeps a dictionary only of text. Of the others, only pandas' own notes tell.
    noted = {
        each.get("field_name"): bool(each["metadata"].get("ordered"))
        for each in (schema.pandas_metadata or {}).get("columns", ())
        if each.get("pandas_type") == "categorical" and each.get("metadata")
    }
    found = {}
    for field in schema:
        if pa.types.is_dictionary(field.type):
            # Polars marks every Enum ordered, but only `ordered=` says that its order matters.
            if not isinstance(_dtype(field.type, _notes(field)), pl.Enum):
                found[field.name] = bool(field.type.ordered)
        elif field.name in noted and _holds_codes(field):
            found[field.name] = noted[field.name]
    return found


def _holds_codes(field: pa.Field) -> bool:
    dtype = _dtype(field.type, _notes(field))
    return not isinstance(dtype, str) and (dtype.is_numeric() or dtype == pl.Date)


def _holds_words(field: pa.Field) -> bool:
    return isinstance(_dtype(field.type, _notes(field)), pl.Categorical)


def _order(field: pa.Field, peek: Peek) -> list[str] | None:
    """The categories from least to greatest, unless the chunks disagree on that."""
    chunks = list(peek(field.name))
    if not chunks or any(each.type != field.type for each in chunks):
        return None
    if not pa.types.is_dictionary(field.type):
        return (
            _texts(field, pa.chunked_array(chunks).unique().sort()).drop_nulls().to_list() or None
        )
    orders = {tuple(_texts(field, each.dictionary).drop_nulls()) for each in chunks}
    longest = max(orders, key=len)
    for order in orders:
        rest = iter(longest)
        if not all(category in rest for category in order):
            return None
    return list(dict.fromkeys(longest)) or None


def enum_casts(schema: pa.Schema, peek: Peek) -> list[pl.Expr]:
    """Turn ordered categories of text into Enums, which keep their order."""
    fields = (schema.field(name) for name, ordered in _categoricals(schema).items() if ordered)
    orders = {field.name: _order(field, peek) for field in fields if _holds_words(field)}
    return [column(name).cast(pl.Enum(order)) for name, order in orders.items() if order]


def kinds_of(schema: pa.Schema, peek: Peek) -> Kinds:
    require_distinct(schema.names)
    codes, orders = [], {}
    for name, is_ordered in _categoricals(schema).items():
        field = schema.field(name)
        is_usable = _holds_codes(field) or _holds_words(field)
        if is_usable and is_ordered and (order := _order(field, peek)):
            orders[name] = order
        elif _holds_codes(field):
            codes.append(name)
    return Kinds(tuple(codes), orders)
