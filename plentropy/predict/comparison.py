"""Which rows two models answer differently, and under which of their rules."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np
import polars as pl

from plentropy._core.amounts import Amounts
from plentropy._core.arrays import Array, Ints
from plentropy.errors import DataError, OptionError, listing
from plentropy.io.sources import Data
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import as_matrix
from plentropy.predict import answers
from plentropy.predict.batches import Batches, totals_by

NOTICEABLE = 0.1
"""Of the target's standard deviation, or of a Poisson model's mean rate."""


class _Model:
    def __init__(self, table: NodeTable) -> None:
        self.table, self.classes = table, table.header.classes
        answer = answers.prediction if self.classes is None else answers.label_position
        self._scorer = answers.Scorer(table, [answer(table)])
        self._scores = as_matrix(table.frame["score"]) if table.is_sum else None

    def __call__(self, frame: pl.DataFrame) -> tuple[Array, Array]:
        """Each row's class position or number, and the node whose rule stands for it."""
        parts, [answer] = self._scorer.scored(frame)
        stops = np.concatenate(parts, axis=1)
        found = (
            answer.to_numpy() if self.classes is not None else answer.cast(pl.Float64).to_numpy()
        )
        if self._scores is None or not len(stops):
            return found, stops[0] if len(stops) else np.zeros(len(found), np.uint32)
        if self.classes is None:
            pushes = np.abs(self._scores[stops, 0])
        elif len(self.classes) == 2:
            pushes = self._scores[stops, 0] * (2 * found - 1)
        else:
            pushes = self._scores[stops, found]
        return found, stops[pushes.argmax(axis=0), np.arange(len(found))]

    def described(self, side: str, pairs: pl.DataFrame) -> list[pl.Series]:
        nodes, prediction = pairs[f"{side}_node"], pairs[f"{side}_sum"] / pairs["weight"]
        if self.classes is not None:
            prediction = self.classes[pairs[f"{side}_class"]].cast(
                self.table.header.prediction_dtype
            )
        columns = (
            prediction,
            answers.rules_of(self.table)[nodes],
            self.table.frame["node_id"][nodes],
        )
        names = "prediction", "rule", "node_id"
        return [each.alias(f"{side}_{name}") for name, each in zip(names, columns, strict=True)]


def compare(
    old: NodeTable,
    new: NodeTable,
    data: Data,
    *,
    tolerance: float | None,
    weight: str | None,
    count: str | None,
) -> pl.DataFrame:
    models = {"old": _Model(old), "new": _Model(new)}
    same_class, tolerance = _same_classes(old, new), _tolerance(old, tolerance)
    features = {**old.features, **new.features}
    batches = Batches(data, features, {}, Amounts(weight, count), headers=[new.header, old.header])

    def paired() -> Iterator[pl.DataFrame]:
        for batch in batches:
            scored = {side: model(batch.columns) for side, model in models.items()}
            before, after = scored["old"][0], scored["new"][0]
            changed = (
                np.abs(after - before) > tolerance
                if same_class is None
                else same_class[before] != after
            )
            columns = {"changed": changed, "rows": batch.rows, "weight": batch.weight}
            for side, (found, nodes) in scored.items():
                columns[f"{side}_node"] = nodes * changed
                columns[f"{side}_class"] = (
                    found * changed if same_class is not None else np.zeros_like(nodes)
                )
                columns[f"{side}_sum"] = found * batch.weight
            yield pl.DataFrame(columns)

    keys = ["changed", "old_node", "new_node", "old_class", "new_class"]
    if (pairs := totals_by(keys, paired())) is None:
        raise DataError("There is nothing to compare: no row has a weight and a count above 0.")
    pairs = pairs.with_columns(share=pl.col("weight") / pl.sum("weight"))
    moves = pairs.filter("changed").sort(-pl.col("share").round(12), *keys)
    kept = pairs.filter(~pl.col("changed")).select(
        pl.lit(False).alias("changed"), pl.sum("rows", "share")
    )
    described = zip(*(model.described(side, moves) for side, model in models.items()), strict=True)
    moves = moves.select("changed", "rows", "share").hstack(
        [each for pair in described for each in pair]
    )
    return pl.concat([kept, moves], how="diagonal").cast({"rows": batches.rows_dtype})


def _same_classes(old: NodeTable, new: NodeTable) -> Ints | None:
    """The new position of each old class, or -1. None for regression."""
    before, after = old.header, new.header
    if (before.classes is None) != (after.classes is None):
        raise OptionError("One tree predicts classes and the other numbers. Give two of a kind.")
    if before.classes is None or after.classes is None:
        units = [
            (each.target_dtype.is_temporal() and each.target_dtype, each.options.get("exposure"))
            for each in (before, after)
        ]
        if units[0] != units[1]:
            raise OptionError(
                "The trees predict in different units of time or of exposure, so their answers "
                "cannot be compared. Fit both with one unit."
            )
        return None
    positions = {label: position for position, label in enumerate(after.classes)}
    found = np.array([positions.get(label, -1) for label in before.classes])
    if (found < 0).all():
        raise OptionError(
            f"The trees share no class: one has {listing(before.classes)} and the other "
            f"{listing(after.classes)}. Fit both with the same labels."
        )
    return found


def _tolerance(old: NodeTable, tolerance: float | None) -> float:
    if tolerance is None:
        if old.header.classes is not None:
            return 0.0
        rate, variance = old.frame.select("prediction", "impurity").row(0)
        return NOTICEABLE * float(rate if old.header.is_poisson else math.sqrt(max(variance, 0)))
    if old.header.classes is not None:
        raise OptionError("tolerance= is for regression: a label either changes or does not.")
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise OptionError(f"tolerance must be a number, 0 or more, not {tolerance!r}.")
    return float(tolerance)
