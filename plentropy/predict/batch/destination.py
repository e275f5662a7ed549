"""Where scores go: checking the place, writing a format, and publishing a whole folder at once."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from plentropy.errors import DataError, OptionError, listing
from plentropy.io.paths import CSV, FEATHER, FORMATS, NDJSON, PARQUET

PARQUET_SUFFIX = ".parquet"
MARK = "plentropy.tree_id"
"""The Parquet metadata key that tells scores from files that must not be replaced."""


def file_suffix(output: Path) -> str:
    suffix = output.suffix.lower() or PARQUET_SUFFIX
    if suffix not in FORMATS:
        raise OptionError(f"Cannot write {output.name!r}: end its name with {listing(FORMATS)}.")
    return suffix


def sink(frame: pl.LazyFrame, path: Path, suffix: str, tree_id: str) -> None:
    if FORMATS[suffix] == CSV:
        schema = frame.collect_schema()
        unfit = (pl.List, pl.Array, pl.Struct, pl.Binary, pl.Duration)
        if names := [name for name in schema if isinstance(schema[name], unfit)]:
            raise DataError(f"CSV cannot hold {listing(names)}. Write Parquet, or keep less.")
        frame.sink_csv(path, separator="\t" if suffix in (".tsv", ".tab") else ",")
    elif FORMATS[suffix] == FEATHER:
        frame.sink_ipc(path)
    elif FORMATS[suffix] == NDJSON:
        frame.sink_ndjson(path)
    else:
        frame.sink_parquet(path, compression="snappy", metadata={MARK: tree_id})


def require_unread(output: Path) -> None:
    """A query does not list its files, so it may replace only earlier scores in Parquet."""
    is_parquet = FORMATS[file_suffix(output)] == PARQUET
    if output.is_file() and output.stat().st_size and not (is_parquet and _holds_scores(output)):
        raise DataError(
            f"{str(output)!r} is not known to be earlier scores, and may be an input of this "
            "LazyFrame. Delete it first, or choose another output."
        )


@contextmanager
def replacing_folder(final: Path) -> Iterator[Path]:
    """Yield an empty folder, and put it in place of `final` if the block succeeds."""
    _require_replaceable(final)
    with tempfile.TemporaryDirectory(prefix=".plentropy-", dir=final.parent) as scratch:
        draft, earlier = Path(scratch, "partial"), Path(scratch, "earlier")
        draft.mkdir()
        yield draft
        # What a worker that died in mid-file left behind.
        for stray in list(draft.rglob(".plentropy-*")):
            shutil.rmtree(stray)
        _require_replaceable(final)
        try:
            if final.exists():
                draft.chmod(final.stat().st_mode)
                final.rename(earlier)
            draft.rename(final)
        finally:
            if earlier.exists() and not final.exists():
                earlier.rename(final)


def _require_replaceable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise DataError(f"Cannot write the folder {str(folder)!r}: a file has that name.")
    for path in folder.rglob("*"):
        if path.is_symlink() or not (path.is_dir() or _holds_scores(path)):
            raise DataError(
                f"Cannot replace the folder {str(folder)!r}: it holds {str(path)!r}, which is not "
                "from an earlier scoring run. Move that, or choose a new folder."
            )


def _holds_scores(path: Path) -> bool:
    try:
        return path.is_file() and MARK in pl.read_parquet_metadata(path)
    except (OSError, pl.exceptions.PolarsError):
        return False
