"""Reading the source once, into whichever store its size and the options call for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TYPE_CHECKING

import polars as pl

from plentropy._core.arrays import keep_freed_memory
from plentropy._core.memory import usable_bytes
from plentropy._core.progress import Report, silent
from plentropy._core.threads import in_threads, thread_count
from plentropy.errors import LimitError, OptionError
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.encode import Encoder
from plentropy.grow.dataset.options import Options
from plentropy.grow.dataset.plan import Plan, make_plan, with_group_columns
from plentropy.grow.dataset.problem import make_problem
from plentropy.grow.dataset.reading import Batch, batch_of, selection
from plentropy.grow.dataset.survey import survey
from plentropy.grow.stores.memory import MemoryStore
from plentropy.io.partitions import known_height, partitions
from plentropy.io.sources import Data, implied_kinds, is_arrow_table, scan

if TYPE_CHECKING:
    from distributed import Client

BYTES_PER_VALUE, BYTES_PER_ROW = 20, 240
"""Together, twice what a row takes while it is in use, to leave working room."""
FEWEST_ROWS = 50
SORTED_CLASSES = 32
"""With more, a table with a cell for each class costs more than sorting does."""


@dataclass
class Source:
    data: Data
    frame: pl.LazyFrame
    plan: Plan
    client: Client | None = None

    @classmethod
    def of(cls, data: Data, target: str, options: Options) -> Source:
        keep_freed_memory()
        frame = with_group_columns(scan(data), options)
        # The plan travels to workers, so it holds neither a connection nor data.
        portable = replace(options, client=None, validation=None)
        plan = make_plan(frame.collect_schema(), target, portable, implied_kinds(data))
        return cls(data, frame, plan, options.client)

    @property
    def row_bytes(self) -> int:
        factor = 2 if self.plan.options.algorithm == "c45" else 1
        return (BYTES_PER_VALUE * len(self.plan.columns) + BYTES_PER_ROW) * factor

    @property
    def capacity(self) -> int:
        """How many rows fit in memory."""
        return max(FEWEST_ROWS, usable_bytes(self.plan.options.memory_limit) // self.row_bytes)

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.data, pl.DataFrame) or is_arrow_table(self.data)

    def selection(self) -> pl.LazyFrame:
        return selection(self.frame, self.plan, from_files=not self.is_in_memory)

    def collect(self, frame: pl.LazyFrame, needed_by: str) -> pl.DataFrame:
        """The rows of a query on the source, for a job that needs them all in memory."""
        height, capacity = known_height(self.data, self.frame), self.capacity
        if (height or 0) > capacity:
            raise self.too_large(needed_by)
        if (rows := (frame if height else frame.head(capacity + 1)).collect()).height > capacity:
            raise self.too_large(needed_by)
        return rows

    def too_large(self, option: str) -> LimitError:
        return LimitError(
            f"{option} needs all rows in memory, and the memory limit holds only "
            f"{self.capacity:,} of these. Raise memory_limit, take a sample, or fit one CART tree, "
            "which works at any size."
        )


@contextmanager
def encode(source: Source, report: Report = silent) -> Iterator[Dataset]:
    plan, frame, capacity = source.plan, source.selection(), source.capacity
    streams = plan.options.algorithm != "c45"
    if source.client is not None:
        from plentropy.grow.stores.dask import on_cluster

        if not streams:
            raise OptionError("C4.5 needs all rows in one place: drop client=.")
        with on_cluster(
            source.client, source.data, source.frame, plan, source.row_bytes
        ) as dataset:
            yield dataset
        return

    height = known_height(source.data, source.frame)
    if height is not None and height <= capacity:
        rows = frame.collect(engine="in-memory" if source.is_in_memory else "auto")
        dataset = in_memory(batch_of(rows, plan), plan, ranks=not streams)
        del rows
        yield dataset
        return
    # Polars reads ahead of a running query, which leaves less room for the rows held here.
    with closing(partitions(source.data, frame, capacity // 4)) as slices:
        frames = (each.collect() for each in slices)
        held, room = [frame.clear().collect()], capacity // 2 if streams else capacity
        while height is None and sum(map(len, held)) <= room:
            held.extend(read := list(islice(frames, 1)))
            if not read:
                held[:] = [pl.concat(held[1:] or held)]
                yield in_memory(batch_of(held.pop(), plan), plan, ranks=not streams)
                return
            read.clear()
        if not streams:
            raise source.too_large("algorithm='c45'")

        from plentropy.grow.stores.disk import on_disk

        batches = (batch_of(each, plan) for each in chain((held.pop() for _ in held[1:]), frames))
        with on_disk(batches, plan, capacity, report, height) as dataset:
            yield dataset


def in_memory(batch: Batch, plan: Plan, *, ranks: bool) -> Dataset:
    """With `ranks`, the dataset is ranked however long it is."""
    found = survey(batch, plan)
    problem = make_problem(plan, found)
    tuning = problem.tuning
    ranks |= len(batch) <= tuning.ranked_rows or problem.target.layers > SORTED_CLASSES
    encoder = Encoder(problem, found, ranks=ranks)
    lookups, threads = encoder.lookups(batch), thread_count()
    count = 1 if ranks else -(-len(batch) // tuning.part_rows // threads) * threads
    parts, censuses = zip(
        *in_threads(lambda piece: encoder.encode(piece, lookups), batch.pieces(count)), strict=True
    )
    if ranks:
        return Dataset.ranked(problem, parts[0], encoder.table(censuses), is_whole=True)
    return Dataset(
        problem,
        MemoryStore(list(parts), tuning.batch_rows),
        encoder.table(censuses),
        encoder.has_values,
    )
