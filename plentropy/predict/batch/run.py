"""A scoring run: check everything, score into a draft, look at the counts, then publish."""

from __future__ import annotations

import dataclasses
import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from plentropy._core.columns import column, names_of
from plentropy._core.progress import progress, silent
from plentropy.errors import DataError, OptionError, require_choice
from plentropy.io.cluster import map_partitions
from plentropy.io.csv.text_types import typed
from plentropy.io.outputs import replacing, require_apart
from plentropy.io.partitions import known_height
from plentropy.io.paths import CSV, FORMATS, DataFile, find
from plentropy.io.sources import Csv, Data, hive_columns, scan
from plentropy.nodes.identity import tree_id
from plentropy.nodes.schema import NodeTable
from plentropy.predict.batch import destination
from plentropy.predict.batch.destination import PARQUET_SUFFIX
from plentropy.predict.batch.job import ENGINES, Job, Outputs
from plentropy.predict.batch.summary import FeedCounts, ScoreSummary, broken_features
from plentropy.predict.inputs import checked

if TYPE_CHECKING:
    from distributed import Client, Future

Advance = Callable[[int], None]


class Part(NamedTuple):
    """One input file's rows, and the file that their scores go to."""

    frame: pl.LazyFrame
    kept: list[str]
    path: Path


def run(
    table: NodeTable,
    data: Data,
    output: str | os.PathLike[str],
    outputs: Outputs,
    *,
    engine: str,
    keep: str | Sequence[str] | None,
    partitioned: bool,
    allow_broken_feed: bool,
    client: Client | None,
    spared: Sequence[Path],
) -> ScoreSummary:
    """Do the work of `pe.score`. `spared` are further files that the output must not replace."""
    require_choice("engine", engine, ENGINES)
    final = Path(output).expanduser().resolve()
    if partitioned and not isinstance(data, str | os.PathLike):
        raise OptionError("partitioned=True copies the layout of a folder. Give a path as data.")
    suffix = PARQUET_SUFFIX if partitioned else destination.file_suffix(final)
    require_apart(output, *spared, data)
    if isinstance(data, pl.LazyFrame):
        destination.require_unread(final)
    frame = scan(data, dtypes=table.features)
    checked(frame, table.features)
    schema = frame.collect_schema()
    kept = schema.names() if keep is None else names_of(keep)
    job = Job(table, tree_id(table), engine, outputs, flat=FORMATS[suffix] == CSV)
    job.require_room(kept, schema)

    publishing = destination.replacing_folder(final) if partitioned else replacing(output)
    with _readable_errors(output), publishing as draft, _counting(data, frame) as advance:
        written = 1
        if partitioned:
            assert isinstance(data, str | os.PathLike)
            parts = list(_parts(data, schema, kept, draft))
            counts, written = _write_parts(job, parts, client, advance), len(parts)
        elif client is None:
            counts = job.write(frame, kept, draft, suffix, advance)
        else:
            futures = map_partitions(client, data, frame, _write_piece, job, kept, draft.parent)
            counts, pieces = _gathered(client, futures, advance)
            if pieces:
                scores = pl.scan_parquet(pieces, glob=False, hive_partitioning=False)
                destination.sink(scores, draft, suffix, job.tree_id)
        if not counts.rows:
            raise DataError("The data has no rows, so there is nothing to score.")
        broken = broken_features(table, counts, allowed=allow_broken_feed)
    missing, unseen = dict(counts.missing.most_common()), dict(counts.unseen.most_common())
    return ScoreSummary(
        counts.rows, os.fspath(output), written, engine, job.tree_id, missing, unseen, broken
    )


@contextmanager
def _readable_errors(output: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DataError(f"Nothing was written to {os.fspath(output)!r}: {cause}.") from error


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


def _parts(
    data: str | os.PathLike[str], schema: pl.Schema, kept: list[str], draft: Path
) -> Iterator[Part]:
    """Pair each input file with a file under the same `key=value` folders, which it creates."""
    found, keys = find(data), hive_columns(data)
    texts = pl.LazyFrame([file.partition for file in found], dict.fromkeys(keys, pl.String))
    values = typed(texts, keys, Csv(data), schema).collect()
    files_in: Counter[Path] = Counter()
    for number, file in enumerate(found):
        source = dataclasses.replace(data, path=file.path) if isinstance(data, Csv) else file.path
        frame = scan(source, dtypes=schema)
        own = frame.collect_schema()
        in_path = [key for key in keys if key not in own]
        frame = frame.with_columns(
            *(pl.lit(values[key].slice(number, 1)).first() for key in in_path),
            *(pl.lit(None).alias(name) for name in schema if name not in own and name not in keys),
        )
        frame = frame.select(column(name).cast(dtype) for name, dtype in schema.items())
        folder = draft.joinpath(*_folders(file))
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"part-{files_in[folder]:05d}{PARQUET_SUFFIX}"
        files_in[folder] += 1
        yield Part(frame, [name for name in kept if name not in in_path], path)


def _folders(file: DataFile) -> list[str]:
    """The file's `key=value` folders, spelled as they are."""
    named = [folder for folder in file.path.parent.parts if "=" in folder]
    return named[len(named) - len(file.partition) :]


def _write_parts(
    job: Job, parts: list[Part], client: Client | None, advance: Advance
) -> FeedCounts:
    if client is not None:
        submit: Callable[..., Future[Any]] = client.submit
        futures = [submit(_write_part, job, *part, pure=False) for part in parts]
        return _gathered(client, futures, advance)[0]
    counts = FeedCounts()
    for part in parts:
        counts.add(job.write(*part, PARQUET_SUFFIX, advance))
    return counts


def _write_piece(
    frame: pl.LazyFrame, job: Job, kept: list[str], folder: Path
) -> tuple[FeedCounts, Path]:
    return _write_part(job, frame, kept, folder / uuid.uuid4().hex)


def _write_part(
    job: Job, frame: pl.LazyFrame, kept: list[str], path: Path
) -> tuple[FeedCounts, Path]:
    """A worker's task. The cluster may run it twice, so it too replaces only with a whole file."""
    if not path.parent.is_dir():
        raise DataError("A worker cannot see the output's folder. Write to a shared file system.")
    with replacing(path) as draft:
        return job.write(frame, kept, draft, PARQUET_SUFFIX), path


def _gathered(
    client: Client, futures: list[Future[Any]], advance: Advance
) -> tuple[FeedCounts, list[Path]]:
    counts, paths = FeedCounts(), []
    try:
        for future in futures:
            counted, path = future.result()
            counts.add(counted)
            paths.append(path)
            advance(counted.rows)
    finally:
        client.cancel(futures)  # type: ignore[no-untyped-call]
    return counts, paths
