"""Labelled rows counted by their class and their answer, which is all that the measures need."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats, Ints
from plentropy._core.roles import Names
from plentropy.errors import ColumnError, OptionError, listing
from plentropy.io.sources import Data
from plentropy.measures.formulas import TIE
from plentropy.nodes.labels import Costs, cost_matrix, labels_of
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix, label_positions, parent_array, require_classes
from plentropy.predict import answers
from plentropy.predict.batches import totals_by
from plentropy.predict.labelled import LabelledRows
from plentropy.predict.routes import routes_of

LEAST_PROBABILITY = sys.float_info.epsilon
"""Keeps the loss of a confident mistake finite, at the value scikit-learn uses."""


@dataclass(frozen=True)
class ScoredCells:
    header: Header
    frame: pl.DataFrame
    """group, actual and predicted (positions in `labels`), answer, rows and weight."""
    probabilities: Floats
    """A row for each `answer`."""
    labels: pl.Series
    """The model's classes, then those that it never saw."""
    keys: list[str]
    rows_dtype: pl.DataType

    def __getitem__(self, name: str) -> Ints:
        return self.frame[name].to_numpy()

    def of_class(self, position: int) -> pl.LazyFrame:
        """The cells with that class's `score`, and their weight as `hits` in it and `others`."""
        is_class, weight = pl.col("actual") == position, pl.col("weight")
        score = pl.Series(self.probabilities[self["answer"], position])
        return self.frame.lazy().with_columns(
            score=score, hits=weight * is_class, others=weight * ~is_class
        )

    def cost_matrix(self, costs: Costs | None) -> Floats:
        """By actual and predicted class: these costs, or the stored ones, or 1 for each error."""
        if costs is None and self.header.costs is not None:
            return np.array(self.header.costs)
        return np.array(cost_matrix({} if costs is None else costs, require_classes(self.header)))

    def costs(self, costs: Costs | None, predicted: Ints | int) -> Floats:
        """Each cell's cost for a row that gets this label. Any label is wrong for a new class."""
        known = self.cost_matrix(costs)
        matrix = np.vstack([known, np.ones(len(known))])
        found: Floats = matrix[np.minimum(self["actual"], len(known)), predicted]
        return found

    def labels_without(self, position: int) -> Ints:
        """Each cell's label where a cut-off on this class is not reached."""
        header = dataclasses.replace(self.header, costs=None, positive=position, cutoff=np.inf)
        return labels_of(self.probabilities, header)[self["answer"]]


def cells_of(
    table: NodeTable,
    data: Data | None,
    *,
    over: Names = None,
    weight: str | None = None,
    count: str | None = None,
) -> ScoredCells:
    """Count `data` in one pass. Without it, the training rows as the nodes hold them."""
    require_classes(table.header)
    if data is None:
        _require_no_data_needed(table, over=over, weight=weight, count=count)
        return _of_training(table)
    rows = LabelledRows(table, data, weight=weight, count=count, over=over)
    # A node stands for its probabilities, unless rows mix several.
    mixes = table.is_sum or routes_of(table).can_spread
    asked = [answers.label_position, *[answers.probability] * mixes]
    scorer = answers.Scorer(table, [answer(table) for answer in asked])

    def scored() -> Iterator[pl.DataFrame]:
        for batch in rows:
            stops, columns = scorer.scored(batch.features)
            answer = columns[1] if mixes else np.concatenate(stops, axis=1)[0]
            yield pl.DataFrame(
                {
                    "group": batch.group,
                    "actual": batch.target,
                    "predicted": columns[0],
                    "answer": answer,
                    "rows": batch.rows,
                    "weight": batch.weight,
                }
            )

    frame = totals_by(["group", "actual", "predicted", "answer"], scored())
    assert frame is not None
    probabilities = as_matrix(table.frame["probabilities"])
    if mixes:
        probabilities = frame["answer"].struct.unnest().to_numpy()
        frame = frame.with_columns(answer=pl.int_range(pl.len()))
    batches = rows.batches
    return ScoredCells(
        table.header, frame, probabilities, rows.labels, batches.keys, batches.rows_dtype
    )


def _require_no_data_needed(table: NodeTable, **options: Any) -> None:
    if table.is_sum:
        raise OptionError("A sum does not hold how its training rows scored. Give it data.")
    require_data_for(**options)


def require_data_for(**options: Any) -> None:
    if given := [f"{name}=" for name, value in options.items() if value is not None]:
        raise OptionError(f"{' and '.join(given)} can only be read from data. Give the data too.")


def _of_training(table: NodeTable) -> ScoredCells:
    nodes, classes = table.frame, require_classes(table.header)
    parents = parent_array(nodes)
    # The rows that stop at a node are those that none of its children took.
    reaching = np.column_stack([as_matrix(nodes["class_totals"]), nodes["rows"].to_numpy()])
    stopping = reaching.copy()
    np.subtract.at(stopping, parents[1:], reaching[1:])
    stopping[
        stopping
        <= TIE * reaching.max(axis=1, keepdims=True) * (~nodes["is_leaf"]).to_numpy()[:, None]
    ] = 0
    totals, rows = stopping[:, :-1], stopping[:, -1]
    answer, actual = np.nonzero(totals)
    weight = totals[answer, actual]
    frame = pl.DataFrame(
        {
            "group": np.zeros(len(answer), np.uint8),
            "actual": actual,
            "predicted": label_positions(table)[answer],
            "answer": answer,
            "rows": rows[answer] * weight / totals.sum(axis=1)[answer],
            "weight": weight,
        }
    )
    return ScoredCells(
        table.header, frame, as_matrix(nodes["probabilities"]), classes, [], pl.Float64()
    )


def by_keys(result: pl.DataFrame, keys: list[str], rows_dtype: pl.DataType) -> pl.DataFrame:
    """Finish a result that starts with `group` and has `rows`."""
    if clashes := [key for key in keys if key in result.columns[1:]]:
        raise ColumnError(f"over={listing(clashes)} is also the name of a measure. Rename it.")
    result = result.cast({"rows": rows_dtype}).sort("group", nulls_last=True, maintain_order=True)
    return result.unnest("group") if keys else result.drop("group")
