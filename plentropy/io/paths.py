"""The files that a path, glob or folder names, with their format and hive partition."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from plentropy.errors import DataError, listing, suggestion
from plentropy.io.csv.options import Csv, Excel
from plentropy.io.stdin import STDIN, saved_input

PARQUET, CSV, FEATHER, NDJSON = "Parquet", "CSV", "Feather", "NDJSON"
EXCEL, DUCKDB, DELTA = "Excel", "DuckDB", "Delta"
WRITTEN_FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), PARQUET),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), CSV),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), FEATHER),
    **dict.fromkeys((".ndjson", ".jsonl"), NDJSON),
}
FORMATS = {
    **WRITTEN_FORMATS,
    **dict.fromkeys((".data", ".dat", ".psv"), CSV),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls"), EXCEL),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), DUCKDB),
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
CLUTTER = re.compile(r"readme|~\$|thumbs\.db$|desktop\.ini$", re.IGNORECASE)


class DataFile(NamedTuple):
    path: Path
    """A file, or the folder of a Delta table."""
    partition: dict[str, str | None]
    """The `key=value` folders between the named folder and the file."""


def file_format(path: Path) -> str | None:
    return FORMATS.get(os.path.splitext(path.name.lower().removesuffix(".gz"))[1])


def is_delta(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def find(source: str | os.PathLike[str]) -> list[DataFile]:
    """List the files in name order. A name that exists is never taken for a pattern."""
    name = os.fspath(source)
    if name == STDIN:
        return [DataFile(saved_input(), {})]
    path = _absolute(name)
    if "://" in name or not name:
        raise DataError(
            f"{name!r} is not a local path. For remote data, pass a frame: pl.scan_parquet(url)."
        )
    if path.is_file() or is_delta(path):
        return [DataFile(path, {})]
    if not (search := _search(name)):
        if path.exists():
            raise DataError(f"{name!r} is not a plain file. Save the data, or pipe it in as '-'.")
        neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
        raise DataError(f"No file or folder {name!r}{suggestion(path.name, neighbours)}.")
    root, pattern = search
    matches = _each_once(root, _matches(root, pattern))
    found = [DataFile(root / relative, _partition(relative)) for relative in matches]
    if not found:
        raise DataError(f"No data files in {name!r}. Give Parquet, CSV, Feather or NDJSON files.")
    _refuse_table_formats(name, {file.path.parent for file in found})
    for file in found:
        if file.partition.keys() != found[0].partition.keys():
            raise DataError(
                f"{name!r} mixes partition layouts: {str(found[0].path)!r} is partitioned by "
                f"[{listing(found[0].partition)}] and {str(file.path)!r} by "
                f"[{listing(file.partition)}]. Move one, or choose files with a glob."
            )
    return found


def common_format(found: list[DataFile], source: str | os.PathLike[str]) -> str:
    declared = EXCEL if isinstance(source, Excel) else CSV if isinstance(source, Csv) else None
    # Hive and Spark write Parquet files with no suffix.
    examples = {file_format(file.path) or declared or PARQUET: file.path.name for file in found}
    if len(examples) > 1:
        raise DataError(
            f"{os.fspath(source)!r} mixes kinds of file, such as {listing(examples.values())}. "
            f"Choose one kind with a glob, as in 'folder/**/*.parquet'."
        )
    [kind] = [DELTA] if found[0].path.is_dir() else examples
    if declared not in (None, kind):
        raise DataError(
            f"{os.fspath(source)!r} is {kind}, not {declared}. Leave out the {declared} options."
        )
    return kind


def would_read(source: str | os.PathLike[str], file: Path) -> bool:
    """Whether a folder or glob would take in a file with this resolved path."""
    if not (search := _search(os.fspath(source))):
        return False
    root, pattern = search[0].resolve(), search[1]
    if not file.is_relative_to(root):
        return False
    relative = file.relative_to(root)
    is_hidden = any(part.startswith(".") for part in relative.parts)
    return (
        not is_hidden and _is_data(relative, pattern) and _fits(relative.parts, Path(pattern).parts)
    )


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the path, or a folder above it, matches."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_fits(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


def _absolute(name: str) -> Path:
    return Path(os.path.expanduser(name)).absolute()


def _search(name: str) -> tuple[Path, str] | None:
    """The folder to look in and the pattern to look for, unless this names one thing."""
    path = _absolute(name)
    if path.is_dir():
        return path, "**"
    if path.exists() or not re.search(r"[*?\[]", name):
        return None
    root = next(parent for parent in path.parents if parent.is_dir())
    return root, str(path.relative_to(root))


def _matches(root: Path, pattern: str) -> set[Path]:
    """Files that match, or lie in folders that do."""
    names = glob.glob(pattern, root_dir=root, recursive=True)
    if pattern != "**":
        names += glob.glob(os.path.join(pattern, "**"), root_dir=root, recursive=True)
    paths = map(Path, names)
    return {path for path in paths if _is_data(path, pattern) and not os.path.isdir(root / path)}


def _is_data(relative: Path, pattern: str) -> bool:
    """False for the markers and notes that are kept beside data."""
    is_named = pattern.startswith("_") or f"{os.sep}_" in pattern
    is_marker = any(part.startswith("_") and "=" not in part for part in relative.parts)
    return not CLUTTER.match(relative.name) and (is_named or not is_marker)


def _each_once(root: Path, matches: Iterable[Path]) -> list[Path]:
    """Where links such as `latest` lead to a file again, keep its own name."""
    real_root, names = root.resolve(), dict[str, Path]()
    for relative in sorted(matches):
        real = os.path.realpath(root / relative)
        if real not in names or real == str(real_root / relative):
            names[real] = relative
    return sorted(names.values())


def _refuse_table_formats(name: str, folders: set[Path]) -> None:
    """These keep deleted and overwritten rows in their files, so only their logs tell the table."""
    for folder in sorted({above for each in folders for above in (each, *each.parents)}):
        if is_delta(folder):
            kind = "a Delta"
            way = "Name that folder itself, and choose rows with pe.Where (--where)"
        elif (folder / ".hoodie").is_dir():
            kind, way = "a Hudi", "Read it with Hudi's own library, and pass the Arrow table"
        elif glob.glob("metadata/*.metadata.json*", root_dir=folder):
            kind, way = "an Iceberg", "Pass pl.scan_iceberg(...), or export it to Parquet"
        else:
            continue
        raise DataError(
            f"{name!r} takes files from {str(folder)!r}, {kind} table, where they may hold "
            f"deleted rows. {way}."
        )


def _partition(relative: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}
