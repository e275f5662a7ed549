"""New answers for old tests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from plentropy.grow.answers import Described
from plentropy.io.sources import Data
from plentropy.nodes.model import header_columns
from plentropy.nodes.monotone import keep_monotone
from plentropy.nodes.pruning import fixed_splits
from plentropy.nodes.schema import NodeTable
from plentropy.predict.inputs import lacking
from plentropy.predict.labelled import Labelled, LabelledRows
from plentropy.revise.visits import Visits


class _Watched:
    """Passes rows on, and counts those that lack each feature."""

    def __init__(self, rows: Iterable[Labelled], features: Iterable[str]) -> None:
        self.rows, self.missing = rows, dict.fromkeys(features, 0.0)

    def __iter__(self) -> Iterator[Labelled]:
        self.missing = dict.fromkeys(self.missing, 0.0)
        for batch in self.rows:
            for name in self.missing:
                self.missing[name] += float(batch.rows[lacking(batch.features[name])].sum())
            yield batch


@np.errstate(all="ignore")
def refit(table: NodeTable, data: Data, *, weight: str | None, count: str | None) -> NodeTable:
    rows = LabelledRows(
        table, data, weight=weight, count=count, inherited=("weight", "count"), new_classes=False
    )
    visits = Visits(table, watched := _Watched(rows, table.features))
    stats = visits.reaching
    links = visits.links
    header = table.header
    amounts = rows.batches.amounts
    header = replace(
        header,
        summary=header.summary
        | {"rows": round(stats.rows[0]), "rows_left_out": dict(rows.left_out), "notes": []},
        options=header.options | {"weight": amounts.weight, "count": amounts.count},
    )
    described = Described(
        visits.target,
        links,
        stats,
        visits.points() if visits.target.has_quantiles else None,
        *visits.scales,
    )
    gain = np.maximum(0.0, links.saved(stats.cost)) / np.where(stats.weight > 0, stats.weight, 1.0)
    # `split_missing` stays, as it decides how the unchanged tests are worded.
    renewed = described.columns(header, fixed_splits(table, links)) | {
        "gain": gain * visits.target.cost_unit(visits.scales[1])
    }
    missing = (
        pl.col("split_feature").replace_strict(
            watched.missing, default=None, return_dtype=pl.Float64
        )
        / stats.rows[0]
    )
    nodes = table.frame.with_columns(
        *(pl.Series(name, values) for name, values in renewed.items()),
        *header_columns(header, len(links)),
        training_missing=missing,
    )
    return keep_monotone(
        NodeTable(
            nodes.with_columns(pl.when(~pl.col("is_leaf")).then(pl.col("gain", "complexity")))
        )
    )
