"""The formats that scores are written in."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from plentropy.errors import DataError, OptionError, listing
from plentropy.io.paths import CSV, FEATHER, NDJSON, WRITTEN_FORMATS

PARQUET_SUFFIX = ".parquet"


def file_suffix(output: Path) -> str:
    suffix = output.suffix.lower() or PARQUET_SUFFIX
    if suffix not in WRITTEN_FORMATS:
        suffixes = ", ".join(WRITTEN_FORMATS)
        raise OptionError(f"Cannot write {output.name!r}: end its name with one of {suffixes}.")
    return suffix


def sink(frame: pl.LazyFrame, path: Path, suffix: str, marks: dict[str, str]) -> None:
    if WRITTEN_FORMATS[suffix] == CSV:
        schema = frame.collect_schema()
        unfit = (pl.List, pl.Array, pl.Struct, pl.Binary, pl.Duration)
        if names := [name for name in schema if isinstance(schema[name], unfit)]:
            raise DataError(f"CSV cannot hold {listing(names)}. Write Parquet, or keep less.")
        frame.sink_csv(path, separator="\t" if suffix in (".tsv", ".tab") else ",")
    elif WRITTEN_FORMATS[suffix] == FEATHER:
        frame.sink_ipc(path)
    elif WRITTEN_FORMATS[suffix] == NDJSON:
        frame.sink_ndjson(path)
    else:
        frame.sink_parquet(path, compression="snappy", metadata=marks)
