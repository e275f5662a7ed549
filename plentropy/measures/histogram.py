"""Rows and sums per whole-number key: the aggregation behind every count table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import polars as pl

STREAMING_ROWS = 100_000
SPARE_KEYS = 4_096
_ZERO = pl.Series([0.0])


def count_by(keys: pl.Series, measures: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Per key that occurs, the sum of each measure, and "rows" unless that is a measure too."""
    if not measures and 0 < (largest := int(keys.max() or 0)) < len(keys) + SPARE_KEYS:  # type: ignore[arg-type]
        rows = histogram(keys, largest + 1, {}).to_series()
        occurs = rows > 0
        return pl.DataFrame(
            {"key": occurs.arg_true().cast(keys.dtype), "rows": rows.filter(occurs)}
        )
    sums = [pl.col(name).sum() for name in measures]
    if "rows" not in measures:
        sums.append(pl.len().cast(pl.Float64).alias("rows"))
    engine: Literal["streaming", "in-memory"]
    engine = "streaming" if len(keys) > STREAMING_ROWS else "in-memory"
    frame = pl.DataFrame({"key": keys, **measures})
    return frame.lazy().group_by("key").agg(sums).collect(engine=engine)


def histogram(keys: pl.Series, length: int, measures: Mapping[str, pl.Series]) -> pl.DataFrame:
    """As `count_by`, with a row for every key from 0 to `length` − 1 and no column "key"."""
    if measures or length < 2:
        table = count_by(keys, measures)
        return pl.DataFrame(
            {
                name: _ZERO.new_from_index(0, length).scatter(table["key"], table[name])
                for name in table.columns[1:]
            }
        )
    # `hist` needs no hashing. With both ends present, its k-th equal bin holds just the key k.
    ends = pl.Series([0, length - 1], dtype=keys.dtype)
    padded = ends.clone().append(keys)
    counts = padded.hist(bin_count=length, include_category=False, include_breakpoint=False)
    rows = counts.to_series().cast(pl.Float64)
    return rows.scatter(ends, rows[ends] - 1).to_frame("rows")
