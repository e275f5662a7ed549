"""Rows and sums per whole-number key: the aggregation behind every count table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import polars as pl

from plentropy._core.series import filled, largest, narrowed, run_lengths, starts_of_runs, where

STREAMING_ROWS = 100_000
SPARE_KEYS = 4_096


def count_by(keys: pl.Series, measures: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Per key that occurs, the sum of each measure, and "rows" unless that is a measure too."""
    if not measures and len(keys):
        return _count_plain(keys)
    sums = [pl.col(name).sum() for name in measures]
    if "rows" not in measures:
        sums.append(pl.len().cast(pl.Float64).alias("rows"))
    engine: Literal["streaming", "in-memory"]
    engine = "streaming" if len(keys) > STREAMING_ROWS else "in-memory"
    frame = pl.DataFrame({"key": keys, **measures})
    return frame.lazy().group_by("key").agg(sums).collect(engine=engine)


def _count_plain(keys: pl.Series) -> pl.DataFrame:
    """Keys that lie close together are counted in place, and others by sorting."""
    least = int(keys.min())  # type: ignore[arg-type]
    length = largest(keys) - least + 1
    if length < len(keys) + SPARE_KEYS:
        rows = histogram(narrowed(keys - least), length, {}).to_series()
        found = where(rows > 0)
        return pl.DataFrame({"key": found.cast(keys.dtype) + least, "rows": rows[found]})
    keys = keys.sort(multithreaded=False)
    starts = starts_of_runs(keys)
    rows = run_lengths(starts).cast(pl.Float64)
    return pl.DataFrame({"key": keys[starts[:-1]], "rows": rows})


def histogram(keys: pl.Series, length: int, measures: Mapping[str, pl.Series]) -> pl.DataFrame:
    """As `count_by`, with a row for every key from 0 to `length` − 1 and no column "key"."""
    if measures:
        table = count_by(keys, measures)
        return pl.DataFrame(
            {
                name: filled(0.0, length, pl.Float64).scatter(table["key"], table[name])
                for name in table.columns[1:]
            }
        )
    if length < 2:
        return filled(float(len(keys)), length, pl.Float64).to_frame("rows")
    # `hist` needs no hashing. With both ends present, its k-th equal bin holds just the key k.
    ends = pl.Series([0, length - 1], dtype=keys.dtype)
    padded = ends.clone().append(keys)
    counts = padded.hist(bin_count=length, include_category=False, include_breakpoint=False)
    rows = counts.to_series().cast(pl.Float64)
    return rows.scatter(ends, rows[ends] - 1).to_frame("rows")
