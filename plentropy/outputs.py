"""Writing a file so that only a complete one ever replaces another."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plentropy.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it into place if the block succeeds."""
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise DataError(f"Cannot write {str(path)!r}: its folder does not exist. Create it first.")
    if final.exists() and not final.is_file():
        raise DataError(f"Cannot write {str(path)!r}: it is not a plain file. Give a file name.")
    with tempfile.TemporaryDirectory(prefix=".plentropy-", dir=final.parent) as scratch:
        # A name no `*.parquet` glob matches, should the process be killed.
        draft = Path(scratch, "partial")
        yield draft
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
