"""A scoring run: check everything, score into a draft, look at the counts, then publish."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy._core.columns import names_of
from plentropy._core.progress import progress, silent
from plentropy.errors import BrokenFeedError, DataError, OptionError, first_few, require_choice
from plentropy.io.cluster import map_partitions
from plentropy.io.outputs import (
    SCORES_MARK,
    flush,
    replacing,
    require_apart,
    require_unmatched,
    require_unread,
    resolved,
    scratch_for,
)
from plentropy.io.partitions import known_height
from plentropy.io.paths import CSV, DELTA, DUCKDB, WRITTEN_FORMATS
from plentropy.io.request import Copying
from plentropy.io.sources import Data, format_of, scan, scan_by_file
from plentropy.io.stdin import STDIN
from plentropy.io.where import unfiltered
from plentropy.nodes.identity import tree_id
from plentropy.nodes.schema import NodeTable
from plentropy.predict.batch import destination
from plentropy.predict.batch.destination import PARQUET_SUFFIX
from plentropy.predict.batch.feed import FeedCounts
from plentropy.predict.batch.folder import Folder, ScoredFile, part_name, partition_folder
from plentropy.predict.batch.job import ENGINES, Job
from plentropy.predict.batch.outputs import Outputs
from plentropy.predict.batch.summary import ScoreSummary
from plentropy.predict.inputs import checked

if TYPE_CHECKING:
    from distributed import Client, Future

Advance = Callable[[int], None]


def run(
    table: NodeTable,
    data: Data,
    output: str | os.PathLike[str],
    outputs: Outputs,
    *,
    engine: str,
    keep: str | Sequence[str] | None,
    partitioned: bool,
    replace_all: bool,
    allow_broken_feed: bool,
    client: Client | None,
    spared: Sequence[Path],
) -> ScoreSummary:
    """Do the work of `pe.score`. `spared` are further files that the output must not replace."""
    require_choice("engine", engine, ENGINES)
    if replace_all and not partitioned:
        raise OptionError("replace_all=True clears a folder of scores. Add partitioned=True.")
    final = resolved(output)
    folder = Folder(final, _layout_of(data), replace_all=replace_all) if partitioned else None
    suffix = PARQUET_SUFFIX if partitioned else destination.file_suffix(final)
    is_text = WRITTEN_FORMATS[suffix] == CSV
    require_apart(output, *spared, data)
    copying: Copying = "text" if is_text or (keep is not None and not keep) else "values"
    frame = scan(data, dtypes=table.features, copying=copying)
    checked(frame, table.features)
    schema = frame.collect_schema()
    if "prediction" in schema:
        require_unread(output, data)
    kept = schema.names() if keep is None else names_of(keep)
    job = Job(table, tree_id(table), engine, outputs, flat=is_text)
    job.require_room(kept, schema)

    with _counting(data, frame) as advance:
        scoring = _Scoring(job, data, kept, client, advance, allow_broken_feed)
        if folder is None:
            return scoring.into_file(frame, output, suffix)
        return scoring.into_folder(folder, output, copying)


def _layout_of(data: Data) -> str | os.PathLike[str]:
    source = unfiltered(data)[0]
    is_plain = format_of(source) not in (DELTA, DUCKDB)
    if isinstance(source, str | os.PathLike) and os.fspath(source) != STDIN and is_plain:
        return source
    raise OptionError(
        "partitioned=True copies the layout of a folder of plain files. Give a path to one as "
        "data, or write one file."
    )


@contextmanager
def _counting(data: Data, frame: pl.LazyFrame) -> Iterator[Advance]:
    """Yield a function that moves the progress bar on by some rows."""
    with progress() as report:
        done, total = 0, None if report is silent else known_height(data, frame)

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            report(f"Scored {done:,} rows", done, total)

        yield advance


@dataclass(frozen=True)
class _Scoring:
    job: Job
    data: Data
    kept: list[str]
    client: Client | None
    advance: Advance
    allow_broken_feed: bool

    def into_file(
        self, frame: pl.LazyFrame, output: str | os.PathLike[str], suffix: str
    ) -> ScoreSummary:
        job, kept, client = self.job, self.kept, self.client
        with replacing(output) as draft:
            if client is None:
                counts = job.write(frame, kept, draft, suffix, self.advance)
            else:
                counts, pieces = FeedCounts(), []
                read = frame.select(job.columns_read(kept, frame.collect_schema()))
                futures = map_partitions(
                    client, self.data, read, _write_piece, job, kept, draft.parent
                )
                for counted, piece in self._results(futures):
                    counts.add(counted)
                    pieces.append(piece)
                if pieces:
                    scores = pl.scan_parquet(pieces, glob=False, hive_partitioning=False)
                    destination.sink(scores, draft, suffix, {SCORES_MARK: job.tree_id})
            broken = self._approved(counts)
        return self._summary(counts, output, broken, files=1, earlier=0)

    def into_folder(
        self, folder: Folder, output: str | os.PathLike[str], copying: Copying
    ) -> ScoreSummary:
        parts, in_paths = scan_by_file(self.data, dtypes=self.job.table.features, copying=copying)
        inputs = [file for file, _ in parts]
        folder.earlier(inputs)
        for partition in set(map(partition_folder, inputs)):
            require_unmatched(folder.path / partition / part_name(0), folder.source)
        is_filtered = unfiltered(self.data)[1] is not None
        kept = [name for name in self.kept if name not in in_paths]
        with scratch_for(output, folder.scratch_parent()) as scratch:
            drafts = [ScoredFile(file, scratch / str(number)) for number, file in enumerate(inputs)]
            tasks = [
                (frame, kept, each.draft, folder.marks(file))
                for (file, frame), each in zip(parts, drafts, strict=True)
            ]
            counts, scored = FeedCounts(), []
            with closing(self._written(tasks)) as written:
                for each, counted in zip(drafts, written, strict=True):
                    counts.add(counted)
                    # A file that a condition passes over was not scored, so it replaces nothing.
                    scored += [each] * bool(counted.rows or not is_filtered)
            broken = self._approved(counts)
            earlier = folder.publish(scored, scratch)
        return self._summary(counts, output, broken, files=len(scored), earlier=earlier)

    def _written(
        self, tasks: list[tuple[pl.LazyFrame, list[str], Path, dict[str, str]]]
    ) -> Generator[FeedCounts, None, None]:
        if self.client is not None:
            submit: Callable[..., Future[Any]] = self.client.submit
            futures = [submit(_write_part, self.job, *task, pure=False) for task in tasks]
            yield from (counts for counts, _ in self._results(futures))
            return
        for frame, kept, path, marks in tasks:
            counts = self.job.write(frame, kept, path, PARQUET_SUFFIX, self.advance, marks)
            flush(path)
            yield counts

    def _results(self, futures: list[Future[Any]]) -> Iterator[tuple[FeedCounts, Path]]:
        assert self.client is not None
        try:
            for future in futures:
                counts, path = future.result()
                self.advance(counts.rows)
                yield counts, path
        finally:
            self.client.cancel(futures)  # type: ignore[no-untyped-call]

    def _approved(self, counts: FeedCounts) -> list[str]:
        """Refuse scores that must not be published. Returns the broken features let through."""
        if not counts.rows:
            raise DataError("The data has no rows, so there is nothing to score.")
        faults = self.job.feed.faults(counts)
        if faults and not self.allow_broken_feed:
            causes = first_few(list(faults.values()), "; ")
            raise BrokenFeedError(
                f"The feed looks broken, so nothing was written: {causes}. Repair the data, or "
                "pass allow_broken_feed=True (--allow-broken-feed)."
            )
        return list(faults)

    def _summary(
        self,
        counts: FeedCounts,
        output: str | os.PathLike[str],
        broken: list[str],
        *,
        files: int,
        earlier: int,
    ) -> ScoreSummary:
        job = self.job
        missing, unseen = (dict((+each).most_common()) for each in (counts.missing, counts.unseen))
        return ScoreSummary(
            counts.rows,
            os.fspath(output),
            files,
            job.engine,
            job.tree_id,
            missing,
            unseen,
            broken,
            earlier,
        )


def _write_piece(
    frame: pl.LazyFrame, job: Job, kept: list[str], folder: Path
) -> tuple[FeedCounts, Path]:
    return _write_part(job, frame, kept, folder / uuid.uuid4().hex, {})


def _write_part(
    job: Job, frame: pl.LazyFrame, kept: list[str], path: Path, marks: dict[str, str]
) -> tuple[FeedCounts, Path]:
    """A worker's task. The cluster may run it twice, so it too replaces only with a whole file."""
    if not path.parent.is_dir():
        raise DataError("A worker cannot see the output's folder. Write to a shared file system.")
    with replacing(path) as draft:
        return job.write(frame, kept, draft, PARQUET_SUFFIX, marks=marks), path
