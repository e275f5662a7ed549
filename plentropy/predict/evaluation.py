"""How well a model does on rows whose target is known, beside the constant on its first row."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy._core.roles import Names
from plentropy.io.sources import Data
from plentropy.measures.formulas import x_log_y
from plentropy.nodes.labels import Costs, first_largest
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import label_positions, positive_of, require_classes
from plentropy.predict import answers
from plentropy.predict.cells import LEAST_PROBABILITY, ScoredCells, by_keys, cells_of
from plentropy.predict.curves import CALIBRATION_BINS, binned, by_score, ranking_measures
from plentropy.predict.labelled import Labelled, LabelledRows

_weight = pl.col("weight")
_OF_ONE_CLASS = ("ks", "precision", "recall", "average_precision", "constant_average_precision")


def evaluate(
    table: NodeTable,
    data: Data,
    *,
    over: Names = None,
    weight: str | None = None,
    count: str | None = None,
    positive: Any = None,
    costs: Costs | None = None,
) -> pl.DataFrame:
    """One row of measures, or one per group of `over`. docs/decisions.md defines them."""
    shown = positive_of(table.header, positive)
    if table.header.classes is None and costs is None:
        rows = LabelledRows(table, data, weight=weight, count=count, over=over)
        return by_keys(_of_numbers(table, rows), rows.batches.keys, rows.batches.rows_dtype)
    cells = cells_of(table, data, over=over, weight=weight, count=count)
    return by_keys(_of_classes(table, cells, shown, costs), cells.keys, cells.rows_dtype)


def _mean(values: pl.Expr) -> pl.Expr:
    return (values * _weight).sum() / _weight.sum()


def log_losses(probabilities: Floats) -> Floats:
    """In nats, from the probability of each row's own class."""
    losses: Floats = np.abs(np.log(probabilities.clip(LEAST_PROBABILITY)))
    return losses


def deviances(events: Floats, rates: Floats, exposure: Floats | float) -> Floats:
    expected = rates.clip(LEAST_PROBABILITY) * exposure
    halves: Floats = x_log_y(events, events / expected) - events + expected
    return 2 * halves


def _of_numbers(table: NodeTable, rows: LabelledRows) -> pl.DataFrame:
    scorer, twins = answers.Scorer(table, [answers.prediction(table)]), ("", "constant_")
    constant = table.frame["prediction"][:1].to_numpy()
    is_poisson = table.header.is_poisson

    def summed(batch: Labelled) -> pl.DataFrame:
        predicted = scorer.scored(batch.features)[1][0].cast(pl.Float64).to_numpy()
        exposure = 1.0 if batch.exposure is None else batch.exposure
        losses = {"exposure": np.broadcast_to(exposure, predicted.shape).copy()}
        for whose, rates in zip(twins, (predicted, constant), strict=True):
            errors = rates * exposure - batch.target
            losses |= {f"{whose}mse": errors * errors, f"{whose}mae": np.abs(errors)}
            if is_poisson:
                losses[f"{whose}deviance"] = deviances(batch.target, rates, exposure)
        actual = pl.col("actual")
        given = {"group": batch.group, "actual": batch.target, "rows": batch.rows}
        return (
            pl.DataFrame({**given, "weight": batch.weight, **losses})
            .group_by("group")
            .agg(
                pl.sum("rows", "weight"),
                *(_mean(pl.col(name)) for name in losses),
                mean=_mean(actual),
                # About the batch's own mean, as Σy² − (Σy)²/n loses a target with a large offset.
                variance=_mean((actual - _mean(actual)) ** 2),
                least=actual.min(),
                most=actual.max(),
            )
        )

    batches, mean = pl.concat([summed(batch) for batch in rows]), pl.col("mean")
    variance = pl.when(pl.min("least") < pl.max("most")).then(
        _mean(pl.col("variance") + (mean - _mean(mean)) ** 2)
    )
    measures = {f"{whose}rmse": _mean(pl.col(f"{whose}mse")).sqrt() for whose in twins}
    measures |= {f"{whose}mae": _mean(pl.col(f"{whose}mae")) for whose in twins}
    measures |= {f"{whose}r2": 1 - _mean(pl.col(f"{whose}mse")) / variance for whose in twins}
    for name in [f"{whose}deviance" for whose in twins] * is_poisson:
        measures[name] = _mean(pl.col(name)) / _mean(pl.col("exposure"))
    return batches.group_by("group").agg(pl.sum("rows"), **measures)


def _of_classes(
    table: NodeTable, cells: ScoredCells, shown: int | None, costs: Costs | None
) -> pl.DataFrame:
    count, actual = len(require_classes(table.header)), cells["actual"]
    is_known, own = actual < count, np.minimum(actual, count - 1)
    prior = table.frame["probabilities"][0].to_numpy()[None]
    # A cut-off or costs may label the first row with a class that is seldom right.
    is_relabelled = table.header.cutoff is not None or table.header.costs is not None
    likeliest = first_largest(prior)[0] if is_relabelled else label_positions(table)[0]
    cheapest = first_largest(-prior @ cells.cost_matrix(costs))[0]
    models = {
        "": (cells["predicted"], cells.probabilities, cells["answer"]),
        "constant_": (likeliest, prior, np.zeros_like(actual)),
    }
    losses = {}
    for whose, (predicted, probabilities, answer) in models.items():
        # A class that the model never saw has probability 0.
        right = probabilities[answer, own] * is_known
        losses[f"{whose}accuracy"] = actual == predicted
        losses[f"{whose}log_loss"] = log_losses(right)
        if shown is None:
            squares = np.einsum("ij,ij->i", probabilities, probabilities)[answer]
            losses[f"{whose}brier"] = squares - 2 * right + 1
        else:
            losses[f"{whose}brier"] = (probabilities[answer, shown] - (actual == shown)) ** 2
        if costs is not None or table.header.costs is not None:
            losses[f"{whose}cost"] = cells.costs(costs, cheapest if whose else predicted)
    means = (
        cells.frame.with_columns(**losses)
        .group_by("group")
        .agg(pl.sum("rows"), *(_mean(pl.col(name)) for name in losses))
    )
    found = means.join(_by_class(cells, shown), on="group", nulls_equal=True)
    twinned = [
        [whose + name for whose in models if whose + name in found]
        for name in ("accuracy", "log_loss", "auc", "brier", "cost")
    ]
    order = [*twinned[0], *twinned[1], *twinned[2], *_OF_ONE_CLASS, *twinned[3]]
    return found.select("group", "rows", *order, "calibration_error", *twinned[4]).join(
        _confusion(cells), on="group", nulls_equal=True
    )


def _by_class(cells: ScoredCells, shown: int | None) -> pl.DataFrame:
    """The measures of one class against the rest: for `shown`, or their mean over those present."""
    count = cells.probabilities.shape[1]
    present = [each for each in np.unique(cells["actual"]).tolist() if each < count]
    # A third label, new to the model, is all that makes two classes' AUCs differ.
    has_one_auc = shown is not None and (count > 2 or len(cells.labels) == count)
    positions = {shown} if has_one_auc else {*present, shown or 0}
    each_class = pl.concat([_against_rest(cells, each) for each in positions if each is not None])
    counted = pl.col("is_present") if shown is None else pl.col("class") == shown
    return each_class.group_by("group").agg(
        pl.mean("auc"),
        pl.when(pl.col("auc").count() > 0).then(0.5).alias("constant_auc"),
        pl.col(*_OF_ONE_CLASS, "calibration_error").filter(counted).mean(),
    )


def _against_rest(cells: ScoredCells, position: int) -> pl.DataFrame:
    is_chosen, hits = pl.col("predicted") == position, pl.col("hits")
    marked = cells.of_class(position).with_columns(
        chosen=_weight * is_chosen, found=hits * is_chosen
    )
    scores = by_score(marked, "chosen", "found").collect(engine="in-memory").lazy()
    gap = (pl.col("predicted") - pl.col("observed")).abs()
    errors = binned(scores, CALIBRATION_BINS).group_by("group").agg(calibration_error=_mean(gap))
    return (
        scores.group_by("group")
        .agg(
            **ranking_measures(),
            precision=pl.sum("found") / pl.sum("chosen"),
            recall=pl.sum("found") / hits.sum(),
            constant_average_precision=pl.when(hits.sum() > 0).then(hits.sum() / _weight.sum()),
            is_present=hits.sum() > 0,
        )
        .with_columns(pl.col(pl.Float64).fill_nan(None), pl.lit(position).alias("class"))
        .join(errors, on="group", nulls_equal=True)
        .collect(engine="in-memory")
    )


def _confusion(cells: ScoredCells) -> pl.DataFrame:
    pairs = cells.frame.group_by("group", "actual", "predicted").agg(pl.sum("rows", "weight"))
    return (
        pairs.with_columns(
            pl.col("rows").cast(cells.rows_dtype),
            actual=cells.labels[pairs["actual"]],
            predicted=require_classes(cells.header)[pairs["predicted"]],
        )
        .sort("actual", "predicted")
        .group_by("group")
        .agg(confusion=pl.struct("actual", "predicted", "rows", "weight"))
    )
