"""Scanning the files of a path as one table."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from plentropy._core.columns import column, is_category, names_of
from plentropy.errors import DataError, first_line, listing, missing_extra, require_columns
from plentropy.io import columnar
from plentropy.io.csv import dates
from plentropy.io.csv.layout import scan_text
from plentropy.io.csv.options import Csv, Excel
from plentropy.io.csv.records import TextFile
from plentropy.io.csv.text_types import Typing, typing_of
from plentropy.io.excel import sheet_text
from plentropy.io.paths import (
    CSV,
    DELTA,
    DUCKDB,
    EXCEL,
    FEATHER,
    FORMATS,
    NDJSON,
    PARQUET,
    DataFile,
    common_format,
    file_format,
    find,
)
from plentropy.io.request import STORED_INDEX, Request
from plentropy.io.stdin import suffix_by_content


class FilePart(NamedTuple):
    file: DataFile
    frame: pl.LazyFrame
    schema: pl.Schema
    """The columns that the file holds itself."""


def scan_files(source: str | os.PathLike[str], request: Request) -> pl.LazyFrame:
    parts, typing = _parts(source, request, merged=True)
    return typing(_stacked(parts))


def scan_each_file(
    source: str | os.PathLike[str], request: Request
) -> tuple[list[tuple[DataFile, pl.LazyFrame]], list[str]]:
    """Each file's rows, typed as the whole table is, and the columns that only folders hold."""
    parts, typing = _parts(source, request, merged=False)
    schema = _stacked(parts).collect_schema()

    def widened(frame: pl.LazyFrame) -> pl.LazyFrame:
        if frame.collect_schema() == schema:
            return frame
        return pl.concat([pl.LazyFrame(schema=schema), frame], how="diagonal_relaxed")

    return [(part.file, typing(widened(part.frame))) for part in parts], _keys(parts)


def _keys(parts: list[FilePart]) -> list[str]:
    return [key for key in parts[0].file.partition if key not in parts[0].schema]


def _stacked(parts: list[FilePart]) -> pl.LazyFrame:
    frames = [part.frame for part in parts]
    return pl.concat(frames, how="diagonal_relaxed") if len(frames) > 1 else frames[0]


def _parts(
    source: str | os.PathLike[str], request: Request, *, merged: bool
) -> tuple[list[FilePart], Typing]:
    found = find(source)
    kind = common_format(found, source)
    if kind == DUCKDB:
        raise DataError(f"{os.fspath(source)!r} holds a database. Name that file itself.")
    options = source if isinstance(source, Csv) else (Excel if kind == EXCEL else Csv)(source)
    parts = [_part(file, kind, options, request) for file in found]
    _require_same_columns(parts, kind)
    if merged and kind == PARQUET and len(parts) > 1:
        parts = _merged_scans(parts)
    if found[0].partition:
        parts = _with_partitions(parts, Csv(source), request)
    if kind in (CSV, EXCEL):
        whole = _stacked(parts)
        require_columns(names_of(options.text), whole.collect_schema())
        return parts, typing_of(whole, parts[0].schema, options, request)
    if kind == NDJSON:
        return parts, _json_typing(_stacked(parts), options, request)
    casts = [] if kind == DELTA else columnar.stored_enums([file.path for file in found], kind)
    return parts, lambda rows: rows.with_columns(casts) if casts else rows


def _part(file: DataFile, kind: str, options: Csv, request: Request) -> FilePart:
    path = file.path
    with _reading(path, kind):
        if kind in (PARQUET, FEATHER):
            frame = columnar.scan_columnar(path, kind)
        elif kind == DELTA:
            frame = _scan_delta(path)
        elif kind == NDJSON:
            frame = _scan_json(path)
        else:
            content = sheet_text(path, options) if isinstance(options, Excel) else None
            frame = scan_text(TextFile(path, options, content), request)
        return FilePart(file, frame, frame.collect_schema())


def _scan_json(path: Path) -> pl.LazyFrame:
    # `scan_ndjson` takes every name for a pattern.
    source = path.read_bytes() if re.search(r"[*?\[]", str(path)) else path
    try:
        schema = pl.scan_ndjson(source, infer_schema_length=None).collect_schema()
    except pl.exceptions.PolarsError:
        _refuse_bad_json(path)
        raise
    return pl.scan_ndjson(source, schema=schema)


def _refuse_bad_json(path: Path) -> None:
    """Polars does not say on which line it failed."""

    def refuse(word: str) -> None:
        raise ValueError(f"JSON has no {word}, so write null")

    with TextFile(path, Csv(path)).opened() as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip() and not isinstance(json.loads(line, parse_constant=refuse), dict):
                    raise ValueError("it is another kind of value")
            except ValueError as error:
                raise DataError(
                    f"NDJSON has one JSON object on each line, and line {number} of {str(path)!r} "
                    f"is none: {getattr(error, 'msg', error)}."
                ) from None


def _scan_delta(folder: Path) -> pl.LazyFrame:
    try:
        import deltalake
    except ImportError as error:
        raise missing_extra("delta", f"Reading the Delta table {str(folder)!r}") from error
    try:
        return pl.scan_delta(deltalake.DeltaTable(folder))
    except deltalake.exceptions.DeltaError as error:
        raise DataError(f"Cannot read {str(folder)!r} as Delta: {first_line(error)}.") from error


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        if kind != DELTA:
            _require_content(path, kind)
        yield
    except (OSError, EOFError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Cannot read {str(path)!r} as {kind}: {first_line(error)}. It may be damaged or "
            "incomplete, or another kind of file."
        ) from error


def _require_content(path: Path, kind: str) -> None:
    if not path.stat().st_size:
        raise DataError(f"{str(path)!r} is empty (0 bytes). Write it again, or remove it.")
    suffix = suffix_by_content(path)
    if kind == PARQUET and file_format(path) is None and suffix != ".parquet":
        advice = "If it is delimited text, say so: pe.Csv(path) or --separator CHAR"
        if path.suffix.lower() == ".arff":
            advice = "Save ARFF as CSV, with Weka's Explorer or scipy.io.arff.loadarff"
        raise DataError(
            f"{str(path)!r} is not a kind of file that plentropy reads: Parquet, CSV, Feather, "
            f"NDJSON, Excel or DuckDB, each known by its suffix. {advice}."
        )
    if kind == CSV and FORMATS.get(suffix) in (PARQUET, FEATHER, EXCEL):
        raise DataError(f"{str(path)!r} is not text. If it is {FORMATS[suffix]}, name it {suffix}.")


def _require_same_columns(parts: list[FilePart], kind: str) -> None:
    """Files may differ in column order and in the width of a number, and in nothing else."""
    first = parts[0]
    seen: dict[str, tuple[pl.DataType, Path]] = {}
    for part in parts:
        unshared = first.schema.keys() ^ part.schema.keys()
        odd = sorted(name for name in unshared if not STORED_INDEX.fullmatch(name))
        # JSON writers leave out a key that has no value.
        if odd and kind != NDJSON:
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


def _merged_scans(parts: list[FilePart]) -> list[FilePart]:
    """One scan for each run of files with the same partition and schema."""
    if not all(columnar.is_native(part.file.path, PARQUET) for part in parts):
        return parts
    runs = [list(run) for _, run in groupby(parts, lambda part: (part.file.partition, part.schema))]
    return [
        run[0]._replace(frame=columnar.scan_natively([part.file.path for part in run], PARQUET))
        for run in runs
    ]


def _with_partitions(parts: list[FilePart], options: Csv, request: Request) -> list[FilePart]:
    """Add the partition columns that the files do not hold themselves."""
    if not (keys := _keys(parts)):
        return parts
    text = pl.DataFrame(
        {key: [part.file.partition[key] for part in parts] for key in keys},
        dict.fromkeys(keys, pl.String),
    )
    request = replace(request, dtypes=request.dtypes or {})
    values = typing_of(text.lazy(), keys, options, request)(text.lazy()).collect()
    # `v=1.1` and `v=1.10` are two partitions.
    values = values.with_columns(
        text[key]
        for key in keys
        if not request.reads(key) and values[key].n_unique() < text[key].n_unique()
    )
    return [
        part._replace(
            frame=part.frame.with_columns(
                pl.lit(each.slice(place, 1)).first() for each in values.iter_columns()
            )
        )
        for place, part in enumerate(parts)
    ]


def _json_typing(frame: pl.LazyFrame, options: Csv, request: Request) -> Typing:
    """JSON has numbers and strings, but no dates and no narrow or decimal numbers."""
    schema, request = frame.collect_schema(), replace(request, dtypes=request.dtypes or {})
    asked = [name for name in request.dtypes or () if name in schema]
    asked = [name for name in asked if not schema[name].is_nested()]
    strings = [name for name in schema if schema[name] == pl.String and name not in asked]
    is_dated = frame.select(column(name).str.contains(dates.MOMENT).all() for name in strings)
    dated = [each.name for each in is_dated.collect() if each[0]]
    as_text = [column(name).cast(pl.String) for name in asked]
    typing = typing_of(frame.with_columns(as_text), asked + dated, options, request)
    return lambda rows: typing(rows.with_columns(as_text))
