"""Writing a file so that only a complete one ever replaces another, and never an input."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from plentropy.errors import DataError, OptionError, first_line
from plentropy.io.database import is_relation, reads_other_files
from plentropy.io.paths import FORMATS, file_format, would_read
from plentropy.io.sources import Data, as_database, files
from plentropy.io.stdin import STDIN
from plentropy.io.where import unfiltered

SCRATCH = ".plentropy-"
SCORES_MARK = "plentropy.tree_id"
"""The Parquet metadata key that tells scores from files that must not be replaced."""
SUFFIXES = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "SVG": (".svg", ".txt"),
    "HTML": (".html", ".htm", ".txt"),
    "DOT": (".dot", ".gv", ".txt"),
}
KNOWN_SUFFIXES = {
    *FORMATS,
    *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".pdf", ".eps", ".ps"),
    *(".json", ".yaml", ".sql", ".pkl", ".pickle", ".joblib", ".onnx", ".pmml", ".gz", ".zip"),
}
PROBE_BYTES = 2**20


@contextmanager
def replacing(path: str | os.PathLike[str], holding: str | None = None) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it into place if the block succeeds.

    `holding` is a key of `SUFFIXES`. A name that promises another format is then refused.
    """
    if holding is not None:
        require_suffix(path, holding)
    final = resolved(path)
    if final.exists() and not final.is_file():
        raise DataError(f"Cannot write {str(path)!r}: it is not a plain file. Give a file name.")
    with scratch_for(path, final.parent) as scratch:
        # A name no `*.parquet` glob matches, should the process be killed.
        draft = scratch / "partial"
        yield draft
        flush(draft)
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
        flush(final.parent)


def require_suffix(path: str | os.PathLike[str], holding: str) -> None:
    suffix = Path(path).suffix.lower()
    if suffix in KNOWN_SUFFIXES and suffix not in SUFFIXES[holding]:
        raise OptionError(
            f"This is saved as {holding}, which {str(path)!r} would not suggest. "
            f"Name it {str(Path(path).with_suffix(SUFFIXES[holding][0]))!r}."
        )


@contextmanager
def scratch_for(output: str | os.PathLike[str], parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`. A failure to write names `output` and the cause."""
    final, scratch = resolved(output), parent / f"{SCRATCH}{uuid.uuid4().hex[:12]}"
    # Not `mkdtemp`: its mode 0700 shuts out workers, and on Windows stays with what is moved out.
    shared = final.stat().st_mode if final.exists() else 0o777
    mode = 0o700 | 0o070 * bool(shared & stat.S_IRGRP) | 0o007 * bool(shared & stat.S_IROTH)
    try:
        scratch.mkdir(mode)
        yield scratch
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = _lack_of_room(scratch) or getattr(error, "strerror", None) or first_line(error)
        raise DataError(f"Cannot write {os.fspath(output)!r}: {cause}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _lack_of_room(scratch: Path) -> str | None:
    """Polars reports a full disk as a damaged file, so the system is asked to write some more."""
    try:
        drafts = [path for path in scratch.iterdir() if path.is_file()]
        with max(drafts, key=os.path.getsize, default=scratch / "probe").open("ab") as draft:
            draft.write(os.urandom(PROBE_BYTES))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"{error.strerror}. Make room, or write elsewhere"
    return None


def flush(path: Path) -> None:
    """Put a file's bytes, or a folder's names, on the disk, lest a power cut lose them."""
    is_folder = path.is_dir()
    # Windows and some file systems cannot do so for a folder.
    with suppress(*[OSError] * is_folder):
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_apart(output: str | os.PathLike[str], *inputs: Data | None) -> None:
    """Refuse, before any work, an output that is, holds or would become one of the inputs."""
    final = resolved(output)
    for source in (unfiltered(data)[0] for data in inputs if data is not None):
        if isinstance(source, str | os.PathLike):
            _require_apart_from_path(output, source)
        if _is_table(final) and not _is_own_work(final):
            require_unread(output, source)


def require_unread(output: str | os.PathLike[str], data: Data) -> None:
    """Refuse to replace a file for a source whose own files cannot be listed."""
    if _is_table(resolved(output)) and _hides_its_files(unfiltered(data)[0]):
        raise DataError(
            f"{str(output)!r} may be an input of this query or stream, so it is not replaced. "
            "Delete it first, or choose another output."
        )


def _require_apart_from_path(
    output: str | os.PathLike[str], source: str | os.PathLike[str]
) -> None:
    final = resolved(output)
    for file in files(source) or ():
        if file.resolve().is_relative_to(final) or (final.exists() and final.samefile(file)):
            raise DataError(
                f"Writing {str(output)!r} would overwrite the input {str(file)!r}. "
                "Choose another output."
            )
    if final.is_relative_to(Path(source).expanduser().resolve()):
        raise DataError(
            f"{str(output)!r} is inside the input folder, where the next run would read it as "
            "data. Choose an output outside it."
        )
    require_unmatched(final, source)


def require_unmatched(final: Path, source: str | os.PathLike[str]) -> None:
    if would_read(source, final):
        raise DataError(
            f"{str(final)!r} matches the input {os.fspath(source)!r}, so the next run would read "
            "it as data. Choose another output, or a narrower glob."
        )


def _is_table(path: Path) -> bool:
    """Whether this is a file that a query might read."""
    may_be_data = file_format(path) is not None or path.suffix.lower() not in KNOWN_SUFFIXES
    return may_be_data and path.is_file() and path.stat().st_size > 0


def _hides_its_files(source: Data) -> bool:
    if database := as_database(source):
        return reads_other_files(database)
    if isinstance(source, str | os.PathLike):
        return os.fspath(source) == STDIN
    # A table in memory has a length, and no files.
    return isinstance(source, pl.LazyFrame) or is_relation(source) or not hasattr(source, "__len__")


def _is_own_work(path: Path) -> bool:
    """Whether this is Parquet that holds scores, a tree or bins."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if marks_of(path):
        return True
    try:
        names = set(pq.read_schema(path).names)
    except (OSError, pa.ArrowException):
        return False
    return names >= {"node_id", "parent_id", "format_version"} or names >= {"feature", "bin", "woe"}


def marks_of(path: Path) -> dict[str, str] | None:
    """The metadata of a Parquet file of scores; None for any other file."""
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
    except (OSError, pl.exceptions.PolarsError):
        return None
    return metadata if SCORES_MARK in metadata else None


def resolved(path: str | os.PathLike[str]) -> Path:
    if os.fspath(path) == STDIN:
        raise DataError("Cannot write '-': results go to a file, not standard output. Name one.")
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise DataError(f"Cannot write {str(path)!r}: its folder does not exist. Create it first.")
    return final
