"""How well a tree does on rows whose target is known, beside the constant at its root."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

import polars as pl

from plentropy._core.columns import column, is_missing, names_of
from plentropy.errors import ColumnError, DataError, listing, require_columns
from plentropy.io.sources import Data, scan
from plentropy.nodes.schema import NodeTable, label_dtype
from plentropy.predict import expression
from plentropy.predict.inputs import checked
from plentropy.predict.routes import routes_of

LEAST_PROBABILITY = sys.float_info.epsilon
"""Keeps the log loss of a confident mistake finite, at the value scikit-learn uses."""

_group, _actual, _weight = pl.col("group"), pl.col("actual"), pl.col("weight")
_TOTALS = (
    pl.len().cast(pl.Int64).alias("rows"),
    _weight.sum(),
    (_weight.is_finite() & (_weight > 0)).fill_null(False).all().alias("sound"),
)


def evaluate(
    table: NodeTable,
    data: Data,
    *,
    over: str | Sequence[str] | None = None,
    weight: str | None = None,
) -> pl.DataFrame:
    """One row of measures, or one per group of `over`. Rows with no target are left out."""
    header, keys = table.header, names_of(over)
    target = label_dtype(header.target_dtype)
    if header.classes is None and target.is_numeric():
        target = pl.Float64()
    needed = {**table.features, header.target: target}
    frame = scan(data, dtypes=needed)
    require_columns([*needed, *keys, *names_of(weight)], frame.collect_schema())
    frame = checked(frame, needed)
    schema = frame.collect_schema()
    weights = pl.lit(1.0, pl.Float64)
    if weight is not None:
        if not schema[weight].is_numeric():
            raise ColumnError(f"The weight {weight!r} is {schema[weight]}. Give a numeric column.")
        weights = column(weight).cast(pl.Float64)
    actual = column(header.target)
    frame = frame.filter(~is_missing(actual, schema[header.target]), weights.ne_missing(0.0))
    # A cast to an integer label would round 1.5 into a class.
    actual = (actual if target.is_integer() else actual.cast(target)).alias("actual")
    if header.classes is None:
        actual = actual.to_physical().cast(pl.Float64)
    group = pl.struct(map(column, keys)) if keys else pl.lit(0, pl.UInt8)

    def rows(*answers: pl.Expr) -> pl.LazyFrame:
        return frame.select(actual, *answers, group=group, weight=weights)

    measure = _regression if header.classes is None else _classification
    measures = measure(table, rows).sort("group", nulls_last=True)
    if clashes := [key for key in keys if key in measures.columns[1:]]:
        raise ColumnError(f"over={listing(clashes)} is also the name of a measure. Rename it.")
    return measures.unnest("group") if keys else measures.drop("group")


def _collected(totals: pl.LazyFrame) -> pl.DataFrame:
    found = totals.collect()
    if found.is_empty():
        raise DataError("There is nothing to evaluate: no row has a target and a weight above 0.")
    if not found["sound"].all():
        raise DataError("A weight is missing, negative or infinite. Fix it, or drop its row.")
    return found


def _mean(values: pl.Expr) -> pl.Expr:
    return (values * _weight).sum() / _weight.sum()


def _regression(table: NodeTable, rows: Callable[..., pl.LazyFrame]) -> pl.DataFrame:
    errors = {
        "": pl.col("prediction") - _actual,
        "constant_": table.frame["prediction"][0] - _actual,
    }
    found = _collected(
        rows(expression.predict(table).cast(pl.Float64))
        .group_by("group")
        .agg(
            *_TOTALS,
            *(_mean(error * error).alias(f"{whose}mse") for whose, error in errors.items()),
            *(_mean(error.abs()).alias(f"{whose}mae") for whose, error in errors.items()),
            mean=_mean(_actual),
            varies=_actual.min() < _actual.max(),
        )
    )
    # A second pass, as Σy² − (Σy)²/n loses the variance of a target with a large offset.
    variances = (
        rows()
        .join(found.lazy().select("group", "mean"), on="group", nulls_equal=True)
        .group_by("group")
        .agg(variance=_mean((_actual - pl.col("mean")) ** 2))
        .collect()
    )
    variance = pl.when("varies").then("variance")
    return found.join(variances, on="group", nulls_equal=True).select(
        "group",
        "rows",
        *(pl.col(f"{whose}mse").sqrt().alias(f"{whose}rmse") for whose in errors),
        *(f"{whose}mae" for whose in errors),
        *((1 - pl.col(f"{whose}mse") / variance).alias(f"{whose}r2") for whose in errors),
    )


def _classification(table: NodeTable, rows: Callable[..., pl.LazyFrame]) -> pl.DataFrame:
    nodes, classes = table.frame, table.header.classes
    assert classes is not None
    # Rows with the same answer and label are counted together: that is few, unless rows blend.
    blends = not routes_of(table).spreads.is_empty()
    answer = expression.predict_proba(table) if blends else expression.node_id(table)
    predicted = expression.predict(table).cast(classes.dtype)
    cells = _collected(
        rows(answer.alias("answer"), predicted.alias("predicted"))
        .group_by("group", "actual", "predicted", "answer")
        .agg(_TOTALS)
    )
    if blends:
        probabilities = cells.select(pl.concat_list(pl.col("answer").struct.unnest())).to_series()
        source = pl.int_range(cells.height, eager=True)
    else:
        probabilities = nodes["probabilities"]
        source = cells["answer"].replace_strict(nodes["node_id"], range(nodes.height))
    positions = {label: position for position, label in enumerate(classes)}
    labels = cells["actual"].unique()
    truth = cells["actual"].replace_strict(
        labels, [positions.get(label) for label in labels], return_dtype=pl.Int64
    )
    cells = cells.with_columns(
        truth=truth,
        chosen=cells["predicted"].replace_strict(classes, range(len(classes))),
        probability=probabilities.explode().gather(source * len(classes) + truth),
        prior=nodes["probabilities"][0].gather(truth),
    )
    seen = truth.drop_nulls().unique().sort().to_list()
    aucs = pl.concat(
        [_auc(cells, probabilities.list.get(each)[source], each) for each in seen or [0]]
    )
    confusion = (
        cells.group_by("group", "actual", "predicted")
        .agg(pl.sum("rows", "weight"))
        .sort("actual", "predicted")
        .group_by("group")
        .agg(confusion=pl.struct("actual", "predicted", "rows", "weight"))
    )
    return (
        cells.group_by("group")
        .agg(
            pl.sum("rows"),
            accuracy=_mean(pl.col("truth").eq_missing(pl.col("chosen"))),
            constant_accuracy=_mean(pl.col("truth").eq_missing(positions[nodes["prediction"][0]])),
            log_loss=_log_loss(pl.col("probability")),
            constant_log_loss=_log_loss(pl.col("prior")),
        )
        .join(aucs.group_by("group").agg(pl.mean("auc")), on="group", nulls_equal=True)
        .with_columns(constant_auc=pl.when(pl.col("auc").is_not_null()).then(0.5))
        .join(confusion, on="group", nulls_equal=True)
    )


def _log_loss(probability: pl.Expr) -> pl.Expr:
    """In nats. A label that the tree never saw has probability 0."""
    return _mean(probability.fill_null(0.0).clip(LEAST_PROBABILITY).log().abs())


def _auc(cells: pl.DataFrame, scores: pl.Series, position: int) -> pl.DataFrame:
    """Each group's AUC for one class against the rest; null where it lacks either."""
    is_class = pl.col("truth").eq_missing(position)
    hits, others = pl.col("hits"), pl.col("others")
    # A row of the class beats the other rows that score lower, and half of those that tie.
    wins = (hits * (others.cum_sum() - others / 2)).sum()
    return (
        cells.lazy()
        .with_columns(score=scores)
        .group_by("group", "score")
        .agg(hits=(_weight * is_class).sum(), others=(_weight * ~is_class).sum())
        .sort("score")
        .group_by("group")
        .agg(auc=(wins / hits.sum() / others.sum()).fill_nan(None))
        .collect(engine="in-memory")
    )
