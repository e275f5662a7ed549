"""Parquet and Feather files: scanned by Polars, or by pyarrow where Polars would fail on them."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from plentropy._core.roles import Kinds
from plentropy.io import arrow
from plentropy.io.deferred import on_demand
from plentropy.io.paths import PARQUET, stamp
from plentropy.io.relay import Batches

BATCH_ROWS = 65_536


class _Stored(NamedTuple):
    schema: pa.Schema
    faults: arrow.Faults
    is_native: bool


def scan_columnar(path: Path, kind: str) -> pl.LazyFrame:
    if is_native(path, kind):
        return scan_natively([path], kind)
    schema, faults, _ = _stored(path, kind)
    return on_demand(arrow.dtypes_of(schema) | dict(faults), partial(_read, path, kind))


def scan_natively(paths: list[Path], kind: str) -> pl.LazyFrame:
    # Polars would also read partitions from the folders above the one that was named.
    scan = pl.scan_parquet if kind == PARQUET else pl.scan_ipc
    return scan(paths, glob=False, hive_partitioning=False)


def is_native(path: Path, kind: str) -> bool:
    """Whether Polars reads the file, and so can read any slice of it."""
    return _is_native(path, kind, stamp(path))


def stored_enums(paths: Sequence[Path], kind: str) -> list[pl.Expr]:
    return arrow.enum_casts(_stored(paths[0], kind).schema, partial(_peek, paths, kind))


def stored_kinds(paths: Sequence[Path], kind: str) -> Kinds:
    return arrow.kinds_of(_stored(paths[0], kind).schema, partial(_peek, paths, kind))


@lru_cache(maxsize=65_536)
def _is_native(path: Path, kind: str, version: object) -> bool:
    return _stored(path, kind).is_native


def _stored(path: Path, kind: str) -> _Stored:
    """One column of a type that Polars lacks makes it panic on the whole file."""
    try:
        with pa.OSFile(str(path)) as file:
            if kind != PARQUET:
                schema = _feather(file).schema
                is_plain = all(
                    arrow.is_plain(each) and not _has_signed_keys(each) for each in schema
                )
                return _Stored(schema, {}, is_plain)
            parquet = pq.ParquetFile(file)
            schema, layout = parquet.schema_arrow, parquet.schema
    except (pa.ArrowException, OSError):
        # Polars writes types that pyarrow lacks, and reports a damaged file itself.
        return _Stored(pa.schema([]), {}, is_native=True)
    intervals = [each.path for each in layout if each.converted_type == "INTERVAL"]
    faults = {
        name: "Polars has no type for an INTERVAL"
        for path in intervals
        for name in schema.names
        if path == name or path.startswith(f"{name}.")
    }
    is_plain = not faults and "(Variant" not in str(layout) and all(map(arrow.is_plain, schema))
    return _Stored(schema, faults, is_plain)


def _feather(file: pa.NativeFile, places: list[int] | None = None) -> pa.ipc.RecordBatchFileReader:
    options = pa.ipc.IpcReadOptions(included_fields=places)
    try:
        return pa.ipc.open_file(file, options=options)
    except TypeError:
        # The type that pandas registers for intervals fails on a stored column of `pd.cut`.
        intervals = pa.array(sys.modules["pandas"].interval_range(0, 1)).type
        pa.unregister_extension_type(intervals.extension_name)
        try:
            return pa.ipc.open_file(file, options=options)
        finally:
            pa.register_extension_type(intervals)


def _has_signed_keys(field: pa.Field) -> bool:
    """pandas keys a missing category -1, which Polars refuses in a Feather file."""
    return bool(
        pa.types.is_dictionary(field.type) and pa.types.is_signed_integer(field.type.index_type)
    )


def _read(path: Path, kind: str, names: list[str]) -> Batches:
    for batch in _batches(path, kind, names):
        yield arrow.to_polars(pa.Table.from_batches([batch]).select(names))


def _batches(path: Path, kind: str, names: list[str]) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        if kind == PARQUET:
            yield from pq.ParquetFile(file, pre_buffer=False).iter_batches(
                BATCH_ROWS, columns=names
            )
            return
        places = sorted(map(_feather(file).schema.get_field_index, names))
        reader = _feather(file, places)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def _peek(paths: Sequence[Path], kind: str, name: str) -> Iterator[pa.Array]:
    for path in paths:
        schema = _stored(path, kind).schema
        if name not in schema.names:
            yield pa.nulls(0)
        elif not pa.types.is_dictionary(schema.field(name).type):
            yield from (batch[name].unique() for batch in _batches(path, kind, [name]))
        elif kind != PARQUET:
            yield from (batch[name] for batch in islice(_batches(path, kind, [name]), 1))
        else:
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                for group in range(file.num_row_groups):
                    yield from (b[name] for b in islice(file.iter_batches(1, [group], [name]), 1))
