"""Writing a file so that only a complete one ever replaces another, and never an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plentropy.errors import DataError
from plentropy.io.sources import Data, files


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it into place if the block succeeds."""
    final = _resolved(path)
    if final.exists() and not final.is_file():
        raise DataError(f"Cannot write {str(path)!r}: it is not a plain file. Give a file name.")
    with tempfile.TemporaryDirectory(prefix=".plentropy-", dir=final.parent) as scratch:
        # A name no `*.parquet` glob matches, should the process be killed.
        draft = Path(scratch, "partial")
        yield draft
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)


def require_apart(output: str | os.PathLike[str], *inputs: Data | None) -> None:
    """Refuse, before any work, an output that is, holds or lies inside one of the inputs."""
    final = _resolved(output)
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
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


def _resolved(path: str | os.PathLike[str]) -> Path:
    final = Path(path).expanduser().resolve()
    if not final.parent.is_dir():
        raise DataError(f"Cannot write {str(path)!r}: its folder does not exist. Create it first.")
    return final
