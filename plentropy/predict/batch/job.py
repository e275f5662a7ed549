"""Scoring one stream of rows into one file, in a single pass. A cluster's workers run this too."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from plentropy._core.columns import column
from plentropy._core.roles import class_names
from plentropy.errors import ColumnError, listing, require_columns
from plentropy.io.outputs import SCORES_MARK
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import require_classes
from plentropy.predict import answers
from plentropy.predict.batch.destination import sink
from plentropy.predict.batch.feed import Feed, FeedCounts

ENGINES = ("polars", "duckdb")

Engine = Callable[[pl.DataFrame], tuple[pl.Series, list[pl.Series]]]


@dataclass(frozen=True)
class Outputs:
    """The columns to add after the prediction."""

    probabilities: bool
    node_id: bool
    rule: bool
    tree_id: bool


@dataclass(frozen=True, eq=False)
class Job:
    table: NodeTable
    tree_id: str
    engine: str
    outputs: Outputs
    flat: bool
    """Whether probabilities get a column each, for a format that has no structs."""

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
            counted = feed.count(batch, nodes)
            with lock:
                counts.add(counted)
                advance(batch.height)
            return pl.DataFrame([*map(batch.get_column, kept), *self._finished(nodes, columns)])

        written = {name: schema[name] for name in kept} | self._added
        read = frame.select(self.columns_read(kept, schema))
        rows = read.map_batches(scored, schema=written, streamable=True)
        sink(rows, path, suffix, {SCORES_MARK: self.tree_id, **(marks or {})})
        return counts

    @cached_property
    def feed(self) -> Feed:
        return Feed(self.table)

    @cached_property
    def _answers(self) -> list[answers.Answer]:
        asked = [answers.prediction, *[answers.probability] * self.outputs.probabilities]
        return [answer(self.table) for answer in asked]

    @cached_property
    def _engine(self) -> Engine:
        if self.engine == "polars":
            return answers.Scorer(self.table, self._answers)
        from plentropy.predict.batch.duckdb_engine import DuckDBScorer

        return DuckDBScorer(self.table, probabilities=self.outputs.probabilities)

    @cached_property
    def _of_nodes(self) -> list[pl.Series]:
        """The outputs that depend on the node alone."""
        asked = [*[answers.node_id] * self.outputs.node_id, *[answers.rule] * self.outputs.rule]
        ids = pl.repeat(self.tree_id, self.table.frame.height, eager=True).alias("tree_id")
        return [answer(self.table).of_nodes for answer in asked] + [ids] * self.outputs.tree_id

    @cached_property
    def _added(self) -> dict[str, pl.DataType]:
        no_rows = [answer.of_nodes.clear() for answer in self._answers]
        columns = self._finished(pl.Series(dtype=pl.UInt32), no_rows)
        return {each.name: each.dtype for each in columns}

    def _finished(self, nodes: pl.Series, columns: list[pl.Series]) -> list[pl.Series]:
        if self.flat and self.outputs.probabilities:
            prediction, probability = columns
            names = class_names(require_classes(self.table.header))
            fields = probability.struct.rename_fields([f"probability_{name}" for name in names])
            columns = [prediction, *fields.struct.unnest()]
        return columns + [each[nodes] for each in self._of_nodes]
