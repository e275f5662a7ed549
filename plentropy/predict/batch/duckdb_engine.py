"""Scoring batches with the tree's SQL, in DuckDB.

One query finds the nodes where each row stops, and their answers are looked up. Only rows that are
spread over missing values go through a second query, which blends.
"""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cached_property

import duckdb
import numpy as np
import polars as pl

from plentropy._core.columns import column
from plentropy._core.roles import class_names
from plentropy.errors import LimitError
from plentropy.nodes.conditions import NANOSECONDS
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import parent_array
from plentropy.predict import answers
from plentropy.predict.inputs import EXACT_IN_DOUBLE, features_of
from plentropy.predict.mixes import Summands
from plentropy.predict.routes import routes_of
from plentropy.sql.query import stops_sql, to_sql

CASE_NODES, BLENDED_CASE_NODES = 2_000, 200
"""Past these sizes the join form is quicker, as its text does not grow with the tree."""
OVER_HALF_A_STEP = 1.25 * 2.0**-53


class _Statement:
    """A query over the table `batch`, planned once: that can cost more than running it."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, query: str, like: pl.DataFrame) -> None:
        self._cursor, self._rows = cursor, _Rows(like.clear())
        cursor.register("batch", self._rows).execute(f"PREPARE scoring AS {query}")

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        self._rows.table = batch.to_arrow()
        found: pl.DataFrame = self._cursor.sql("EXECUTE scoring").pl()
        self._rows.table = self._rows.table.schema.empty_table()
        if "place" not in found:
            return found
        # A join that was planned for no rows may put either table first.
        return (found if found["place"].is_sorted() else found.sort("place")).drop("place")


class _Rows:
    """An Arrow source whose rows can change after DuckDB has taken its schema."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.table = frame.to_arrow()

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


class DuckDBScorer:
    """Called like `answers.Scorer`, and gives the prediction and, on request, the probability."""

    def __init__(self, table: NodeTable, *, probabilities: bool) -> None:
        self._table, self._probabilities, nodes = table, probabilities, table.frame
        asked = [answers.prediction, *[answers.probability] * probabilities]
        self._answers = [answer(table) for answer in asked]
        self._aliases = {name: f"f{number}" for number, name in enumerate(table.features)}
        self._plain = _numbered(table, self._aliases)
        self._spreads = np.zeros(nodes.height, bool)
        is_part = nodes["missing_share"].is_between(0, 1, closed="none").fill_null(False)
        self._spreads[parent_array(nodes)[is_part.to_numpy()]] = True
        # A CASE would round such a threshold to compare it with a column that has become float.
        large = nodes.filter(pl.col("threshold").abs() >= EXACT_IN_DOUBLE)["feature"]
        self._may_use_case = not any(table.features[name].is_integer() for name in large)
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._idle: dict[tuple[object, ...], list[_Statement]] = {}
        self._stops = self._stops_query()
        self._blends = self._blends_query() if self._spreads.any() else ""

    def __call__(self, frame: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
        features = self._table.features
        frame = features_of(frame, features)
        values = (
            _portable(column(name), frame.get_column(name).dtype, features[name]).alias(alias)
            for name, alias in self._aliases.items()
        )
        batch = frame.select(pl.int_range(frame.height, dtype=pl.UInt32).alias("place"), *values)
        found = self._run(self._stops, batch)
        if self._table.is_sum:
            stops = found.cast(pl.UInt32).to_numpy(order="fortran").T[1:]
            mix = Summands(frame, routes_of(self._table), stops)
            columns = [each.of_mixes(mix) for each in self._answers if each.of_mixes]
            return pl.Series("node", stops.T), columns
        nodes = found.to_series().cast(pl.UInt32)
        listed, sources = [each.of_nodes for each in self._answers], nodes.to_numpy()
        if self._blends and len(rows := np.flatnonzero(self._spreads[sources])):
            blended, sources = self._blended(batch[rows]), sources.copy()
            sources[rows] = len(self._spreads) + np.arange(len(rows))
            listed = [pl.concat(pair, rechunk=True) for pair in zip(listed, blended, strict=True)]
        return nodes, [each[sources] for each in listed]

    def _stops_query(self) -> str:
        if self._may_use_case and self._table.frame.height <= CASE_NODES:
            with suppress(LimitError):
                return stops_sql(self._plain, "batch")
        query = to_sql(self._plain, "batch", nodes=self._nodes, node_id=True)
        if not self._table.is_sum:
            return f"SELECT place, node_id FROM ({query})"
        items = (f", node_id[{n}] AS n{n}" for n in range(1, self._table.frame["tree"].n_unique()))
        return f"SELECT place, 0 AS base{''.join(items)} FROM ({query})"

    def _blends_query(self) -> str:
        wanted, query = self._probabilities, None
        if self._may_use_case and self._table.frame.height <= BLENDED_CASE_NODES:
            with suppress(LimitError):
                query = to_sql(self._plain, "batch", probabilities=wanted)
        query = query or to_sql(self._plain, "batch", nodes=self._nodes, probabilities=wanted)
        return f"SELECT place, prediction{', probability' * wanted} FROM ({query})"

    @cached_property
    def _nodes(self) -> str:
        """The name of the node table, which is copied into DuckDB only for the join form."""
        self._database.from_arrow(self._plain.frame.to_arrow()).create("nodes")
        return "nodes"

    def _run(self, query: str, batch: pl.DataFrame) -> pl.DataFrame:
        """Each thread takes a statement that no other is running."""
        idle = self._idle.setdefault((query, *batch.dtypes), [])
        try:
            statement = idle.pop()
        except IndexError:
            statement = _Statement(self._database.cursor(), query, batch)
        found = statement(batch)
        idle.append(statement)
        return found

    def _blended(self, batch: pl.DataFrame) -> list[pl.Series]:
        header, scored = self._table.header, self._run(self._blends, batch)
        prediction = scored["prediction"]
        if header.classes is not None:
            prediction = header.classes[prediction].alias("prediction")
        columns = [prediction.cast(header.prediction_dtype)]
        if self._probabilities and header.classes is not None:
            columns.append(scored["probability"].struct.rename_fields(class_names(header.classes)))
        return columns


def _numbered(table: NodeTable, aliases: dict[str, str]) -> NodeTable:
    """The tree with numbers for its names, labels and ids, since SQL cannot hold every one."""
    nodes, header = table.frame, table.header
    changes = [
        pl.col("node_id", "parent_id").replace_strict(nodes["node_id"], range(nodes.height)),
        pl.col("feature", "split_feature").replace(aliases),
        pl.lit("target").alias("target"),
        pl.lit(None, pl.String).alias("summary"),
        pl.lit(json.dumps({"algorithm": header.options.get("algorithm")})).alias("options"),
        pl.lit("Float64" if header.classes is None else "Int64").alias("target_dtype"),
    ]
    if header.classes is not None:
        positions = list(range(len(header.classes)))
        changes += [
            pl.col("prediction", "positive").replace_strict(
                header.classes, positions, return_dtype=pl.Int64
            ),
            pl.lit(positions, pl.List(pl.Int64)).alias("classes"),
        ]
    return NodeTable(nodes.with_columns(changes))


def _portable(values: pl.Expr, given: pl.DataType, trained: pl.DataType) -> pl.Expr:
    """A column in a form that reaches DuckDB through Arrow with nothing lost. NaN becomes null."""
    if isinstance(given, pl.Duration) and isinstance(trained, pl.Duration):
        # Rounding up keeps a value on its side of any whole threshold.
        nanoseconds = values.to_physical().cast(pl.Int128) * NANOSECONDS[given.time_unit]
        counts = 0 - (0 - nanoseconds) // NANOSECONDS[trained.time_unit]
        return counts.clip(-(2**63), 2**63 - 1).cast(pl.Int64)
    if given.is_integer() and trained.is_float():
        # So does this, where an integer is too large for a double to hold.
        double = values.cast(pl.Float64)
        rounded_down = double.cast(pl.Int128, strict=False) < values.cast(pl.Int128)
        return (
            pl.when(rounded_down).then(double + double.abs() * OVER_HALF_A_STEP).otherwise(double)
        )
    if isinstance(given, pl.Int128):
        return values.cast(pl.String if given == trained else pl.Decimal(38, 0))
    if isinstance(given, pl.Enum | pl.Categorical):
        return values.cast(pl.String)
    return values.cast(pl.Float64).fill_nan(None) if given.is_float() else values
