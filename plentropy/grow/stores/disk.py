"""Rows spilled to a scratch folder, and mapped into memory a few partitions at a time."""

from __future__ import annotations

import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from plentropy._core.arrays import Array
from plentropy._core.progress import Report
from plentropy._core.threads import in_threads, thread_count
from plentropy.errors import DataError
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.encode import Census, Encoder, Part
from plentropy.grow.dataset.plan import Plan
from plentropy.grow.dataset.problem import make_problem
from plentropy.grow.dataset.reading import Batch, ColumnValues
from plentropy.grow.dataset.survey import Survey, merge, survey
from plentropy.grow.stores.memory import Result, added_up, in_turns

ALIGNMENT = 64
PART_ROWS = 1 << 19


class Spill:
    """Some objects whose arrays lie in a file, which is never changed once it is written.

    Only the arrays' bytes go to disk. What describes them stays here, so nothing is unpickled from
    a file.
    """

    def __init__(self, path: Path, objects: Iterable[Any]) -> None:
        self.path, self.items = path, []
        weakref.finalize(self, _remove, path)
        try:
            with path.open("wb") as file:
                file.write(b"\0")  # An empty file cannot be mapped.
                for each in objects:
                    buffers: list[pickle.PickleBuffer] = []
                    description = pickle.dumps(each, protocol=5, buffer_callback=buffers.append)
                    spans = []
                    for buffer in buffers:
                        file.write(bytes(-file.tell() % ALIGNMENT))
                        spans.append(slice(start := file.tell(), start + file.write(buffer.raw())))
                    self.items.append((description, spans))
        except OSError as error:
            raise DataError(
                f"Cannot write to the scratch folder under {str(path.parents[1])!r}: {error}. "
                "Free some space, name another folder with scratch=, or raise memory_limit."
            ) from error

    def load(self, number: int = 0) -> Any:
        description, spans = self.items[number]
        with self.path.open("rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(description, buffers=[view[span] for span in spans])


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is still mapped, until the folder goes.
        path.unlink()


class DiskStore:
    def __init__(self, folder: Path, batch_rows: float) -> None:
        self.folder, self.batch_rows, self.names = folder, batch_rows, count()
        self.parts: list[list[Spill]] = []
        """For each partition: its values; its bins and outcomes; its entries and state."""

    def spill(self, objects: Iterable[Any]) -> Spill:
        return Spill(self.folder / str(next(self.names)), objects)

    @staticmethod
    def _open(files: list[Spill]) -> Part:
        return Part(files[0].load(), *files[1].load(), *files[2].load())

    def map(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return in_turns(lambda files: work(self._open(files), *arguments), self.parts, turns=2)

    def total(self, work: Callable[..., Array], *arguments: Any) -> Array:
        return added_up(lambda files, table: work(self._open(files), *arguments, table), self.parts)

    def update(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        def one(files: list[Spill]) -> Result:
            result = work(part := self._open(files), *arguments)
            files[2] = self.spill([(part.entries, part.state)])
            return result

        return in_threads(one, self.parts)

    def gather(
        self,
        take: Callable[[Part, Any], Part],
        selections: Sequence[Any],
        work: Callable[[list[Part], Any], Result],
        arguments: Sequence[Any],
    ) -> Iterator[Result]:
        """Each partition is read once, and dealt into a file with a piece for each selection."""

        def deal(files: list[Spill]) -> Spill:
            part = self._open(files)
            files.clear()
            return self.spill(take(part, selection) for selection in selections)

        dealt = in_threads(deal, self.parts)
        return in_turns(
            lambda at: work([each.load(at) for each in dealt], arguments[at]),
            range(len(selections)),
        )


@contextmanager
def on_disk(
    batches: Iterable[Batch], plan: Plan, capacity: int, report: Report, height: int | None
) -> Iterator[Dataset]:
    scratch = plan.options.scratch
    if scratch is not None and not Path(scratch).is_dir():
        raise DataError(f"The scratch folder {str(scratch)!r} does not exist. Create it first.")
    with tempfile.TemporaryDirectory(
        prefix="plentropy-", dir=scratch and os.fspath(scratch)
    ) as folder:
        store, found = DiskStore(Path(folder), max(2, capacity / 2 / thread_count())), None
        for batch in batches:
            found = _spilled(store, batch, found, plan)
            report("Reading", found.height, height)
            del batch
        assert found is not None
        encoder, censuses = Encoder(make_problem(plan, found), found, ranks=False), []
        for files in store.parts:
            censuses.append(_encoded(store, files, encoder))
            report("Encoding", len(censuses), len(store.parts))
        yield Dataset(encoder.problem, store, encoder.table(censuses), encoder.has_values)


def _spilled(store: DiskStore, batch: Batch, found: Survey | None, plan: Plan) -> Survey:
    own = survey(batch, plan)
    for piece in batch.pieces(-(-len(batch) // PART_ROWS)):
        values = {at: piece.columns[at].values for at in own.samples}
        rest = [
            ColumnValues(np.zeros(0), each.known) if at in values else each
            for at, each in enumerate(piece.columns)
        ]
        store.parts.append([store.spill([values]), store.spill([replace(piece, columns=rest)])])
    return own if found is None else merge(found, own, plan)


def _encoded(store: DiskStore, files: list[Spill], encoder: Encoder) -> Census:
    batch = files[1].load()
    for at, values in files[0].load().items():
        batch.columns[at].values = values
    part, census = encoder.encode(batch, encoder.lookups(batch))
    files[1:] = store.spill([(part.bins, part.outcome)]), store.spill([(part.entries, None)])
    return census
