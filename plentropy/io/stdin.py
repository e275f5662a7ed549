"""Standard input, saved to a temporary file, since most jobs read their data more than once."""

from __future__ import annotations

import atexit
import shutil
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from plentropy.errors import DataError

STDIN = "-"
SIGNATURES = {
    b"PAR1": ".parquet",
    b"ARROW1": ".feather",
    b"PK\x03\x04": ".xlsx",
    b"\x1f\x8b": ".csv.gz",
    b'{"': ".ndjson",
}


def suffix_by_content(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    return next((suffix for sign, suffix in SIGNATURES.items() if start.startswith(sign)), ".csv")


def saved_input() -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError(
            "'-' means standard input, but nothing is piped in. Pipe a file, or name it."
        )
    return _saved(sys.stdin)


@lru_cache(maxsize=1)
def _saved(stream: TextIO) -> Path:
    folder = tempfile.mkdtemp(prefix="plentropy-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, "standard input")
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(stream.buffer, file)
    except OSError as error:
        raise DataError(
            f"Cannot save standard input in {folder!r}: {error.strerror}. Set TMPDIR to a folder "
            "with more room, or name a file."
        ) from error
    if not path.stat().st_size:
        raise DataError("Standard input is empty. Check the command that feeds it.")
    return path.rename(path.with_suffix(suffix_by_content(path)))
