"""Scanning the files of a path as one table."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from plentropy._core.columns import column, is_category, names_of
from plentropy.errors import DataError, listing, require_columns
from plentropy.io.csv import dates
from plentropy.io.csv.layout import scan_text
from plentropy.io.csv.options import Csv
from plentropy.io.csv.text_types import typed
from plentropy.io.paths import CSV, FEATHER, NDJSON, PARQUET, DataFile, file_format, find

Dtypes = Mapping[str, pl.DataType] | None


class Part(NamedTuple):
    file: DataFile
    frame: pl.LazyFrame
    schema: pl.Schema


def scan_files(source: str | os.PathLike[str], dtypes: Dtypes) -> pl.LazyFrame:
    found = find(source)
    options = source if isinstance(source, Csv) else Csv(source)
    kind = _common_format(found, source)
    parts = [_part(file, kind, options) for file in found]
    _require_same_columns(parts, kind)
    frames = [part.frame for part in parts]
    if kind == PARQUET and len(parts) > 1:
        parts, frames = _merged_scans(parts)
    if found[0].partition:
        frames = _with_partitions(parts, frames, options, dtypes)
    frame = pl.concat(frames, how="diagonal_relaxed") if len(frames) > 1 else frames[0]
    if kind == CSV:
        require_columns(names_of(options.text), frame.collect_schema())
        return typed(frame, parts[0].schema, options, dtypes)
    return _typed_json(frame, options, dtypes) if kind == NDJSON else frame


def _common_format(found: list[DataFile], source: str | os.PathLike[str]) -> str:
    # Hive and Spark write Parquet files with no suffix.
    default = CSV if isinstance(source, Csv) else PARQUET
    examples = {file_format(file.path) or default: file.path.name for file in found}
    if len(examples) > 1:
        raise DataError(
            f"{os.fspath(source)!r} mixes kinds of file, such as {listing(examples.values())}. "
            f"Choose one kind with a glob, as in 'folder/**/*.parquet'."
        )
    [kind] = examples
    if isinstance(source, Csv) and kind != CSV:
        raise DataError(f"{os.fspath(source)!r} is {kind}, not CSV. Leave out the CSV options.")
    return kind


def _part(file: DataFile, kind: str, options: Csv) -> Part:
    with _reading(file.path, kind):
        if kind == PARQUET:
            frame = _scan_parquet([file.path])
        elif kind == FEATHER:
            frame = pl.scan_ipc(file.path, glob=False, hive_partitioning=False)
        elif kind == NDJSON:
            # `scan_ndjson` takes every name for a pattern.
            has_pattern = any(sign in str(file.path) for sign in "*?[")
            source = file.path.read_bytes() if has_pattern else file.path
            schema = pl.scan_ndjson(source, infer_schema_length=None).collect_schema()
            frame = pl.scan_ndjson(source, schema=schema)
        else:
            frame = scan_text(file.path, options)
        return Part(file, frame, frame.collect_schema())


def _scan_parquet(paths: list[Path]) -> pl.LazyFrame:
    # Polars would also read partitions from the folders above the one that was named.
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        if not path.stat().st_size:
            raise DataError(f"{str(path)!r} is empty (0 bytes). Write it again, or remove it.")
        yield
    except (OSError, EOFError, pl.exceptions.PolarsError) as error:
        advice = "It may be damaged or incomplete, or another kind of file."
        if file_format(path) is None:
            advice = "Name files .parquet, .csv, .tsv, .feather or .ndjson, by what they hold."
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DataError(f"Cannot read {str(path)!r} as {kind}: {cause}. {advice}") from error


def _require_same_columns(parts: list[Part], kind: str) -> None:
    """Files may differ in column order and in the width of a number, and in nothing else."""
    first = parts[0]
    seen: dict[str, tuple[pl.DataType, Path]] = {}
    for part in parts:
        # JSON writers leave out a key that has no value.
        if kind != NDJSON and (odd := sorted(first.schema.keys() ^ part.schema.keys())):
            raise DataError(
                f"{str(first.file.path)!r} and {str(part.file.path)!r} have different columns: "
                f"only one has {listing(odd)}. Choose files of one table with a glob."
            )
        for name, dtype in part.schema.items():
            if dtype == pl.Null:
                continue
            earlier, path = seen.setdefault(name, (dtype, part.file.path))
            if dtype != earlier and not (_family(dtype) and _family(dtype) == _family(earlier)):
                raise DataError(
                    f"Column {name!r} is {earlier} in {str(path)!r} and {dtype} in "
                    f"{str(part.file.path)!r}. Write the files with one type."
                )


def _family(dtype: pl.DataType) -> str | None:
    if is_category(dtype) and dtype != pl.Boolean:
        return "text"
    return "number" if dtype.is_numeric() else None


def _merged_scans(parts: list[Part]) -> tuple[list[Part], list[pl.LazyFrame]]:
    """One scan for each run of files with the same partition and schema."""
    runs = [list(run) for _, run in groupby(parts, lambda part: (part.file.partition, part.schema))]
    scans = [_scan_parquet([part.file.path for part in run]) for run in runs]
    return [run[0] for run in runs], scans


def _with_partitions(
    parts: list[Part], frames: list[pl.LazyFrame], options: Csv, dtypes: Dtypes
) -> list[pl.LazyFrame]:
    """Add the partition columns that the files do not hold themselves."""
    keys = [key for key in parts[0].file.partition if key not in parts[0].schema]
    if not keys:
        return frames
    text = pl.LazyFrame(
        {
            key: pl.Series([part.file.partition[key] for part in parts], dtype=pl.String)
            for key in keys
        }
    )
    values = typed(text, keys, Csv(options.path), dtypes or {}).collect()
    return [
        frame.with_columns(pl.lit(each.slice(place, 1)).first() for each in values.iter_columns())
        for place, frame in enumerate(frames)
    ]


def _typed_json(frame: pl.LazyFrame, options: Csv, dtypes: Dtypes) -> pl.LazyFrame:
    """JSON has numbers and strings, but no dates and no narrow or decimal numbers."""
    schema = frame.collect_schema()
    asked = [name for name in dtypes or () if name in schema and not schema[name].is_nested()]
    strings = [name for name in schema if schema[name] == pl.String and name not in asked]
    is_dated = frame.select(column(name).str.contains(dates.MOMENT).all() for name in strings)
    dated = [each.name for each in is_dated.collect() if each[0]]
    frame = frame.with_columns(column(name).cast(pl.String) for name in asked)
    return typed(frame, asked + dated, options, dtypes or {})
