"""Scoring batches with the tree's SQL, in DuckDB."""

from __future__ import annotations

import json
from contextlib import suppress

import duckdb
import polars as pl

from plentropy._core.columns import column
from plentropy._core.roles import class_names
from plentropy.errors import LimitError
from plentropy.nodes.conditions import NANOSECONDS
from plentropy.nodes.schema import NodeTable
from plentropy.predict.inputs import EXACT_IN_DOUBLE, features_of
from plentropy.sql.query import to_sql

CASE_NODES = 200
"""Each batch plans its query again, and the join form's text does not grow with the tree."""
OVER_HALF_A_STEP = 1.25 * 2.0**-53


class DuckDBScorer:
    """Called like `answers.Scorer`, and gives the prediction and, on request, the probability."""

    def __init__(self, table: NodeTable, *, probabilities: bool) -> None:
        self._table, self._probabilities = table, probabilities
        self._aliases = {name: f"f{number}" for number, name in enumerate(table.features)}
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        plain, query = _numbered(table, self._aliases), None
        # A CASE would round such a threshold to compare it with a column that has become float.
        large = table.frame.filter(pl.col("threshold").abs() >= EXACT_IN_DOUBLE)["feature"]
        has_large_integers = any(table.features[name].is_integer() for name in large)
        if table.frame.height <= CASE_NODES and not has_large_integers:
            with suppress(LimitError):
                query = to_sql(plain, "batch", probabilities=probabilities, node_id=True)
        if query is None:
            self._database.from_arrow(plain.frame.to_arrow()).create("nodes")
            query = to_sql(plain, "batch", nodes="nodes", probabilities=probabilities, node_id=True)
        outputs = "place, node_id, prediction" + ", probability" * probabilities
        self._query = f"SELECT {outputs} FROM ({query})"

    def __call__(self, frame: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
        header, features = self._table.header, self._table.features
        frame = features_of(frame, features)
        batch = frame.select(
            pl.int_range(frame.height).alias("place"),
            *(
                _portable(column(name), frame.get_column(name).dtype, features[name]).alias(alias)
                for name, alias in self._aliases.items()
            ),
        )
        with self._database.cursor() as cursor:
            scored = cursor.register("batch", batch.to_arrow()).sql(self._query).pl()
        scored = scored if scored["place"].is_sorted() else scored.sort("place")
        prediction = scored["prediction"]
        if header.classes is not None:
            prediction = header.classes[prediction].alias("prediction")
        columns = [prediction.cast(header.prediction_dtype)]
        if self._probabilities and header.classes is not None:
            columns.append(scored["probability"].struct.rename_fields(class_names(header.classes)))
        return scored["node_id"].cast(pl.UInt32), columns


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
            pl.col("prediction").replace_strict(header.classes, positions, return_dtype=pl.Int64),
            pl.lit(positions, pl.List(pl.Int64)).alias("classes"),
        ]
    return NodeTable(nodes.with_columns(changes))


def _portable(values: pl.Expr, given: pl.DataType, trained: pl.DataType) -> pl.Expr:
    """A column in a form that reaches DuckDB through Arrow with nothing lost."""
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
    return values.cast(pl.Float64) if given.is_float() else values
