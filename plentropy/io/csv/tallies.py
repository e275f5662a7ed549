"""Counting, in one streaming pass, the values of each text column that pass some tests."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from plentropy._core.columns import column
from plentropy.io.relay import all_batches

BATCH_CELLS = 500_000


def tallies(
    frame: pl.LazyFrame,
    names: Sequence[str],
    facts: Mapping[str, pl.Expr],
    *,
    steps: Sequence[pl.Expr] = (),
    largest: Collection[str] = (),
) -> list[dict[str, int]]:
    """`facts` aggregate the column "text", and those that `steps` derive from it in turn.

    Facts add up over batches, except that of those in `largest` the maximum is kept.
    """
    if not names:
        return []

    def tally(batch: pl.DataFrame) -> pl.DataFrame:
        # Stacking the columns keeps the query the same size however wide the file is.
        stacked = batch.lazy().unpivot(variable_name="place", value_name="text")
        for step in (pl.col("place").cast(pl.Enum(batch.columns)), *steps):
            stacked = stacked.with_columns(step)
        counts = {name: fact.cast(pl.Int64) for name, fact in facts.items()}
        return stacked.group_by("place").agg(**counts).collect()

    # Stacking a whole file would buffer it.
    text = frame.select(column(name).alias(str(place)) for place, name in enumerate(names))
    batches = all_batches(text, max(1, BATCH_CELLS // len(names)))
    found = (
        pl.concat(list(map(tally, batches)) or [tally(text.clear().collect())])
        .group_by("place")
        .agg(pl.col(name).max() if name in largest else pl.col(name).sum() for name in facts)
        .rows_by_key("place", named=True, unique=True)
    )
    return [found.get(str(place), dict.fromkeys(facts, 0)) for place in range(len(names))]
