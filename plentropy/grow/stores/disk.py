"""Rows spilled to a scratch folder: a file per partition and column, read when it is needed."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, overload

import polars as pl
import pyarrow as pa

from plentropy._core.progress import Report
from plentropy._core.threads import in_threads
from plentropy.errors import DataError
from plentropy.grow.binning import Binning, binnings
from plentropy.grow.encode import Columns, entries_of, feature_values
from plentropy.grow.plan import Plan
from plentropy.grow.problem import Problem, make_problem
from plentropy.grow.stores.memory import Part, Result, joined, parked_rows
from plentropy.grow.survey import Survey, merged, survey, usable

FINISHING_SHARE = 0.75
"""A batch is briefly held twice, as pieces and joined."""


def _write(path: Path, frame: pl.DataFrame) -> None:
    try:
        frame.write_ipc(path, compression="uncompressed", record_batch_size=max(1, frame.height))
    except (OSError, pl.exceptions.ComputeError) as error:
        raise DataError(
            f"Cannot write to the scratch folder under {str(path.parents[2])!r}: {error}. "
            "Free some space, name another folder with scratch=, or raise memory_limit."
        ) from error


class _ColumnFiles(Sequence[pl.Series]):
    def __init__(self, paths: list[Path], read: Callable[[Path], pl.DataFrame]) -> None:
        self.paths = paths
        self.read = read
        self.opened: dict[int, pl.Series] = {}

    def __len__(self) -> int:
        return len(self.paths)

    @overload
    def __getitem__(self, position: int) -> pl.Series: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[pl.Series]: ...
    def __getitem__(self, position: Any) -> Any:
        if position not in self.opened:
            self.opened[position] = self.read(self.paths[position]).to_series()
        return self.opened[position]


def _read(path: Path) -> pl.DataFrame:
    return pl.scan_ipc(path, glob=False, hive_partitioning=False).collect()


def _mapped(path: Path) -> pl.DataFrame:
    """Read without copying, so that only the pages in use are touched."""
    with pa.memory_map(str(path)) as file:
        return pl.DataFrame(pa.ipc.open_file(file).read_all())


def _value_reader(plan: Plan) -> Callable[[Path], pl.DataFrame]:
    # Arrow has no 128-bit integer, so only Polars can read the files that hold them.
    dtypes = [plan.schema[name] for name in plan.features]
    wide = any(isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128) for dtype in dtypes)
    return _read if wide else _mapped


class DiskStore:
    def __init__(self, plan: Plan, folders: list[Path], binned: list[bool], capacity: int) -> None:
        self.read_values = _value_reader(plan)
        self.folders = folders
        self.binned = binned
        self.finishes_rows = capacity * FINISHING_SHARE
        self.fetches_values = min(capacity, 1 << 20)

    def _open(self, folder: Path) -> Part:
        values = [folder / f"values-{at}" for at in range(len(self.binned))]
        bins = [folder / f"bins-{at}" if own else values[at] for at, own in enumerate(self.binned)]
        parked = _mapped(folder / "parked") if (folder / "parked").exists() else None
        columns = Columns(_ColumnFiles(values, self.read_values), _ColumnFiles(bins, _mapped))
        return Part(columns, _mapped(folder / "entries"), parked)

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return (work(self._open(folder), *arguments) for folder in self.folders)

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        results = []
        for folder in self.folders:
            part = self._open(folder)
            entries, parked = part.entries, part.parked
            results.append(work(part, *arguments))
            for name, old, new in (
                ("entries", entries, part.entries),
                ("parked", parked, part.parked),
            ):
                if new is not None and new is not old:
                    # The old file may still be mapped, so it must not be written over.
                    _write(folder / "next", new)
                    (folder / "next").replace(folder / name)
        return results

    def _deal(self, folder: Path, ranges: Sequence[range]) -> None:
        part = self._open(folder)
        part.columns = Columns(list(part.columns.values), list(part.columns.bins))
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)

        def write(number: int) -> None:
            piece = parked_rows(part, ranges[number], with_bins=True)
            columns = enumerate([*piece.columns.values, *piece.columns.bins])
            _write(folder / f"columns-{number}", pl.DataFrame({str(n): c for n, c in columns}))
            _write(folder / f"entries-{number}", piece.entries)

        in_threads(write, range(len(ranges)))

    def finish(
        self, ranges: Sequence[range], work: Callable[..., Result], arguments: Sequence[Any]
    ) -> Iterator[Result]:
        """Deal each partition's rows out to their batches once; then load one batch at a time."""
        width = len(self.binned)
        for folder in self.folders if ranges else ():
            self._deal(folder, ranges)

        def piece_of(folder: Path, number: int) -> Part:
            columns = _read(folder / f"columns-{number}").get_columns()
            return Part(
                Columns(columns[:width], columns[width:]), _read(folder / f"entries-{number}")
            )

        for number, argument in enumerate(arguments):
            yield work(joined([piece_of(folder, number) for folder in self.folders]), argument)


@contextmanager
def on_disk(
    batches: Iterable[pl.DataFrame],
    plan: Plan,
    capacity: int,
    scratch: str | os.PathLike[str] | None,
    report: Report,
    height: int | None,
) -> Iterator[tuple[DiskStore, Problem, list[Binning | None]]]:
    if scratch is not None and not Path(scratch).is_dir():
        raise DataError(f"The scratch folder {str(scratch)!r} does not exist. Create it first.")
    with tempfile.TemporaryDirectory(prefix="plentropy-", dir=scratch) as root:
        folders: list[Path] = []
        found: Survey | None = None
        for frame in batches:
            folders.append(Path(root, str(len(folders))))
            own = _spill(frame, plan, folders[-1])
            found = own if found is None else merged(found, own, plan)
            report("Reading", found.height, height)
            del frame
        assert found is not None
        problem = make_problem(plan, found)
        bins = binnings(problem, found)
        for number, folder in enumerate(folders):
            _encode(folder, problem, bins)
            report("Encoding", number + 1, len(folders))
        yield DiskStore(plan, folders, [each is not None for each in bins], capacity), problem, bins


def _spill(frame: pl.DataFrame, plan: Plan, folder: Path) -> Survey:
    folder.mkdir()
    batch = usable(frame, plan)
    _write(folder / "outcome", batch.outcome)
    in_threads(
        lambda at: _write(folder / f"values-{at}", batch.values[at].to_frame()), plan.positions
    )
    return survey(batch, plan)


def _encode(folder: Path, problem: Problem, bins: list[Binning | None]) -> None:
    read_values = _value_reader(problem.plan)

    def of(at: int) -> None:
        path = folder / f"values-{at}"
        if binning := bins[at]:
            _write(folder / f"bins-{at}", binning.bins(read_values(path).to_series()).to_frame())
        else:
            values = _read(path).to_series()
            path.unlink()
            _write(path, feature_values(values, problem, at).to_frame())

    in_threads(of, problem.plan.positions)
    _write(folder / "entries", entries_of(_read(folder / "outcome"), problem))
