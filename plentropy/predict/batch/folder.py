"""A folder of scores: which earlier files a run replaces, and publishing it by partition."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from plentropy.errors import DataError, listing
from plentropy.io.outputs import flush, marks_of
from plentropy.io.paths import CLUTTER, DataFile, file_format, would_read

SOURCE_MARK = "plentropy.source"
"""The Parquet metadata key for the input file, as a path from the folder of scores."""
PART = re.compile(r"part-\d+\.parquet")


class ScoredFile(NamedTuple):
    """An input file, and the scratch file that holds its scores."""

    file: DataFile
    draft: Path


def part_name(number: int) -> str:
    return f"part-{number:05d}.parquet"


def partition_folder(file: DataFile) -> Path:
    """The file's `key=value` folders, spelled as they are."""
    named = [folder for folder in file.path.parent.parts if "=" in folder]
    return Path(*named[len(named) - len(file.partition) :])


class Folder:
    def __init__(self, path: Path, source: str | os.PathLike[str], *, replace_all: bool) -> None:
        self.path, self.source, self._replace_all = path, source, replace_all

    def scratch_parent(self) -> Path:
        """Outside the table of scores if the disk allows, so that no reader meets a draft."""
        top = self.path
        while "=" in top.name:
            top = top.parent
        home = self.path if self.path.exists() else self.path.parent
        for folder in (top.parent, self.path.parent):
            if folder.stat().st_dev == home.stat().st_dev and os.access(folder, os.W_OK):
                return folder
        return home

    def marks(self, file: DataFile) -> dict[str, str]:
        source = file.path.resolve()
        with suppress(ValueError):  # On Windows, no path leads to another drive.
            source = Path(os.path.relpath(source, self.path))
        return {SOURCE_MARK: source.as_posix()}

    def earlier(self, files: Sequence[DataFile]) -> dict[Path, Path | None]:
        """Each earlier file of scores, with its input. Refuses a folder that `files` do not fit."""
        for folder in {self.path / partition_folder(file) for file in files}:
            for each in (folder, *folder.parents):
                if each.is_symlink() or (each.exists() and not each.is_dir()):
                    raise DataError(
                        f"Cannot write the folder {str(each)!r}: a file or link has that name."
                    )
        earlier = {}
        for path in self._visible_files():
            if (marks := marks_of(path)) is not None:
                source = marks.get(SOURCE_MARK)
                earlier[path] = None if source is None else (self.path / source).resolve()
            elif file_format(path) is not None and path.suffix != ".txt":
                raise DataError(
                    f"Cannot write into the folder {str(self.path)!r}: it holds {str(path)!r}, "
                    "which is not from an earlier scoring run. Move that, or choose a new folder."
                )
        if not self._replace_all:
            self._require_layout(_keys(partition_folder(files[0])), earlier)
        return earlier

    def _visible_files(self) -> Iterator[Path]:
        for folder, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                path = Path(folder, name)
                if not (name.startswith((".", "_")) or CLUTTER.match(name) or path.is_symlink()):
                    yield path

    def _require_layout(self, keys: list[str], earlier: Collection[Path]) -> None:
        """Under two layouts, the same rows could stand twice."""
        for path in earlier:
            folders = path.parent.relative_to(self.path)
            is_partition = PART.fullmatch(path.name) and all("=" in each for each in folders.parts)
            if is_partition and _keys(folders) != keys:
                raise DataError(
                    f"{str(self.path)!r} is partitioned by [{listing(_keys(folders))}], and this "
                    f"data by [{listing(keys)}]. Keep the keys with a glob, as in 'in/month=3*', "
                    "or name the partition in the output, as in 'scores/month=3'. To delete the "
                    "earlier scores, pass replace_all=True (--replace-all)."
                )

    def publish(self, scored: Sequence[ScoredFile], scratch: Path) -> int:
        """Put the scores in place. Returns the number of earlier files that remain."""
        files = [each.file for each in scored]
        earlier = self.earlier(files)
        stale = set(earlier) if self._replace_all else self._superseded(files, earlier)
        draft = scratch / "scores"
        numbers: dict[Path, Iterator[int]] = defaultdict(count)
        written = set()
        for file, path in scored:
            folder = partition_folder(file)
            names = (self.path / folder / part_name(n) for n in numbers[folder])
            final = next(name for name in names if name in stale or not os.path.lexists(name))
            written.add(final)
            (draft / folder).mkdir(parents=True, exist_ok=True)
            path.rename(draft / folder / final.name)
        for made, _, _ in os.walk(draft):
            flush(Path(made))
        # Only the main thread hears Ctrl-C, and it waits here, so the last steps are never cut.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self._put_in_place, draft, stale, written).result()
        return len(earlier) - len(stale)

    def _superseded(self, files: list[DataFile], earlier: dict[Path, Path | None]) -> set[Path]:
        partitions = {self.path / partition_folder(file) for file in files}
        inputs = {file.path.resolve() for file in files}
        homes = {path.parent for path in inputs}

        def is_superseded(path: Path, source: Path | None) -> bool:
            if source is None or source in inputs:
                return True
            # Without a key, nothing says that another input's rows are the same rows.
            is_keyed = "=" in path.parent.name
            if source.exists():
                return is_keyed and source.parent not in homes
            return is_keyed or would_read(self.source, source)

        return {
            path
            for path, source in earlier.items()
            if path.parent in partitions
            and PART.fullmatch(path.name)
            and is_superseded(path, source)
        }

    def _put_in_place(self, draft: Path, stale: set[Path], written: set[Path]) -> None:
        _merge(draft, self.path, stale)
        for path in stale - written:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # Up to the first folder that holds something.
                os.removedirs(path.parent)


def _keys(folders: Path) -> list[str]:
    return [folder.partition("=")[0] for folder in folders.parts]


def _merge(draft: Path, final: Path, stale: set[Path]) -> None:
    """Each step is one rename, so a run that is killed leaves every partition whole."""
    entries = sorted(draft.iterdir())
    if not final.exists():
        draft.rename(final)
        flush(final.parent)
    elif entries[0].is_dir():
        for entry in entries:
            _merge(entry, final / entry.name, stale)
    else:
        changed = {final / entry.name for entry in entries} | (stale & set(final.iterdir()))
        if len(changed) > 1 and _swapped(draft, final, changed):
            flush(final.parent)
            return
        for entry in entries:
            entry.replace(final / entry.name)
        flush(final)


def _swapped(draft: Path, final: Path, changed: set[Path]) -> bool:
    """Exchange two folders in one step, where the system can. Other files go along."""
    others = [path for path in final.iterdir() if path not in changed]
    if any(path.is_dir() for path in others) or final == Path.cwd():
        return False
    try:
        for path in others:
            os.link(path, draft / path.name, follow_symlinks=False)
        shutil.copymode(final, draft)
    except (OSError, NotImplementedError):
        return False
    flush(draft)
    return exchange(draft, final)


def exchange(one: Path, other: Path) -> bool:
    system = ctypes.CDLL(None) if os.name == "posix" else None
    first, second, swap, from_here = bytes(one), bytes(other), 2, -100
    if sys.platform == "linux" and (call := getattr(system, "renameat2", None)):
        return bool(call(from_here, first, from_here, second, swap) == 0)
    if call := getattr(system, "renamex_np", None):
        return bool(call(first, second, swap) == 0)
    return False
