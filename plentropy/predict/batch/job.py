"""Scoring one stream of rows into one file, in a single pass. A cluster's workers run this too."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from plentropy._core.arrays import Array
from plentropy._core.columns import column
from plentropy.errors import ColumnError, listing, require_columns
from plentropy.io.outputs import SCORES_MARK
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers
from plentropy.predict.batch.destination import sink
from plentropy.predict.batch.feed import Feed, FeedCounts
from plentropy.predict.batch.outputs import Outputs
from plentropy.predict.routes import routes_of

ENGINES = ("polars", "duckdb")

Engine = Callable[[pl.DataFrame], tuple[pl.Series, list[pl.Series]]]


@dataclass(frozen=True, eq=False)
class Job:
    table: NodeTable
    tree_id: str
    engine: str
    outputs: Outputs
    flat: bool
    """Whether lists and structs are written as a column for each item."""

    def __reduce__(self) -> tuple[object, ...]:
        # A worker builds its own engine: a DuckDB connection cannot travel.
        return Job, (self.table, self.tree_id, self.engine, self.outputs, self.flat)

    def require_room(self, kept: list[str], schema: pl.Schema) -> None:
        """Refuse, before any work, to keep a column that is absent or has an output's name."""
        require_columns(kept, schema)
        if unreadable := [name for name in kept if schema[name] == pl.Object]:
            raise ColumnError(
                f"Cannot copy {listing(unreadable)}, whose values have no type that Polars reads. "
                "Convert that to numbers or text, or name the other columns with keep= (--keep)."
            )
        if clashes := [name for name in self._added if name in kept]:
            raise ColumnError(
                f"The data already has {listing(clashes)}, which the output would overwrite. "
                "Rename it, or leave it out with keep= (--keep)."
            )

    def columns_read(self, kept: list[str], schema: pl.Schema) -> list[pl.Expr]:
        # With no column to read, a batch would not know its height.
        any_one = [name for name in schema if schema[name] != pl.Object][:1]
        return [column(name) for name in dict.fromkeys([*kept, *self.table.features]) or any_one]

    def write(
        self,
        frame: pl.LazyFrame,
        kept: list[str],
        path: Path,
        suffix: str,
        advance: Callable[[int], None] = lambda rows: None,
        marks: Mapping[str, str] | None = None,
    ) -> FeedCounts:
        """Write the `kept` columns and the answers in the format of `suffix`, and count them."""
        schema, feed, engine = frame.collect_schema(), self.feed, self._engine
        counts, lock = FeedCounts(), threading.Lock()

        def scored(batch: pl.DataFrame) -> pl.DataFrame:
            nodes, columns = engine(batch)
            stops = self._stops(nodes, batch.height)
            counted = feed.count(batch, stops)
            with lock:
                counts.add(counted)
                advance(batch.height)
            return pl.DataFrame([*map(batch.get_column, kept), *self._finished(stops, columns)])

        written = {name: schema[name] for name in kept} | self._added
        read = frame.select(self.columns_read(kept, schema))
        rows = read.map_batches(scored, schema=written, streamable=True)
        sink(rows, path, suffix, {SCORES_MARK: self.tree_id, **(marks or {})})
        return counts

    @cached_property
    def feed(self) -> Feed:
        return Feed(self.table)

    @cached_property
    def _predictions(self) -> list[answers.Answer]:
        return self.outputs.predictions(self.table)

    @cached_property
    def _details(self) -> list[answers.Answer]:
        return self.outputs.details(self.table)

    @cached_property
    def _of_nodes(self) -> list[pl.Series]:
        return self.outputs.of_nodes(self.table)

    @cached_property
    def _engine(self) -> Engine:
        if self.engine == "polars":
            return answers.Scorer(self.table, self._predictions + self._details)
        from plentropy.predict.batch.duckdb_engine import DuckDBScorer

        in_sql = DuckDBScorer(self.table, probabilities=self.outputs.probabilities)
        if not self._details:
            return in_sql
        walked = answers.Scorer(self.table, self._details)

        def both(batch: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
            nodes, columns = in_sql(batch)
            return nodes, columns + walked.scored(batch)[1]

        return both

    @cached_property
    def _added(self) -> dict[str, pl.DataType]:
        no_rows = [answer.of_nodes.clear() for answer in self._predictions + self._details]
        stops = self._stops(pl.Series(dtype=pl.UInt32), 0)
        return {each.name: each.dtype for each in self._finished(stops, no_rows)}

    def _stops(self, nodes: pl.Series, height: int) -> Array:
        """An engine's node positions, with a row for each row and a column for each tree."""
        trees = len(routes_of(self.table).roots)
        if not (height and trees):
            return np.zeros((height, trees), np.uint32)
        return (nodes.explode() if self.table.is_sum else nodes).to_numpy().reshape(height, trees)

    def _finished(self, stops: Array, answered: list[pl.Series]) -> list[pl.Series]:
        table, outputs = self.table, self.outputs
        columns = answered + [
            answers.as_lists(each, stops.T) if table.is_sum else each[stops[:, 0]]
            for each in self._of_nodes
        ]
        if outputs.tree_id:
            columns.append(pl.Series("tree_id", [self.tree_id]).new_from_index(0, len(stops)))
        if self.flat:
            return [each for values in columns for each in outputs.flattened(table, values)]
        return columns
