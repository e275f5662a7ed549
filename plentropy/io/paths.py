"""The files that a path, glob or folder names, with their format and hive partition."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from plentropy.errors import DataError, listing, suggestion

PARQUET, CSV, FEATHER, NDJSON = "Parquet", "CSV", "Feather", "NDJSON"
FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), PARQUET),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), CSV),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), FEATHER),
    **dict.fromkeys((".ndjson", ".jsonl"), NDJSON),
}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class DataFile(NamedTuple):
    path: Path
    partition: dict[str, str | None]
    """The `key=value` folders between the named folder and the file."""


def file_format(path: Path) -> str | None:
    return FORMATS.get(os.path.splitext(path.name.lower().removesuffix(".gz"))[1])


def find(source: str | os.PathLike[str]) -> list[DataFile]:
    """List the files in name order. A name that exists is never taken for a pattern."""
    name = os.fspath(source)
    path = Path(os.path.expanduser(name)).absolute()
    if "://" in name or not name:
        raise DataError(
            f"{name!r} is not a local path. For remote data, pass a frame: pl.scan_parquet(url)."
        )
    if path.is_file():
        return [DataFile(path, {})]
    if path.is_dir():
        root, pattern = path, "**"
    elif path.exists():
        raise DataError(f"{name!r} is not a plain file. Save the data to a file first.")
    elif _is_pattern(name):
        root = next(parent for parent in path.parents if parent.is_dir())
        pattern = str(path.relative_to(root))
    else:
        neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
        raise DataError(f"No file or folder {name!r}{suggestion(path.name, neighbours)}.")
    found = [
        DataFile(root / relative, _partition(relative))
        for relative in sorted(_matches(root, pattern))
    ]
    if not found:
        raise DataError(f"No data files in {name!r}. Give Parquet, CSV, Feather or NDJSON files.")
    for file in found:
        if file.partition.keys() != found[0].partition.keys():
            raise DataError(
                f"{name!r} mixes partition layouts: {str(found[0].path)!r} is partitioned by "
                f"[{listing(found[0].partition)}] and {str(file.path)!r} by "
                f"[{listing(file.partition)}]. Move one, or choose files with a glob."
            )
    return found


def _is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?\[]", name))


def _matches(root: Path, pattern: str) -> set[Path]:
    """Files that match, or lie in folders that do, less the markers and notes kept beside data."""
    names = glob.glob(pattern, root_dir=root, recursive=True)
    if pattern != "**":
        names += glob.glob(os.path.join(pattern, "**"), root_dir=root, recursive=True)
    named = pattern.startswith("_") or f"{os.sep}_" in pattern
    return {
        path
        for path in map(Path, names)
        if not (root / path).is_dir()
        and not path.name.upper().startswith("README")
        and (named or not any(part.startswith("_") and "=" not in part for part in path.parts))
    }


def _partition(relative: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}
