"""The first pass over the rows: what values and classes occur. Surveys of partitions merge."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from plentropy._core.columns import is_missing
from plentropy._core.limits import MAX_CATEGORIES, MAX_CLASSES
from plentropy._core.series import may_hold_nan, unique
from plentropy._core.threads import in_threads
from plentropy.errors import DataError, LimitError
from plentropy.grow.plan import Plan, ambiguous_task
from plentropy.nodes.schema import label_dtype

DISTINCT_CAP = 256
"""An ordered column's price stops rising here, so counting its values can stop too."""
MAX_INTEGER_CLASSES = 20
SAMPLE_STRIDE = 61  # A prime, so that periodic data is sampled evenly.
SAMPLE_ROWS = (2_048, 65_536)
THREADED_ROWS = 4_000


@dataclass
class Batch:
    """The usable rows of one partition, with null for every missing value."""

    values: list[pl.Series]
    outcome: pl.DataFrame
    left_out: Counter[str]

    def slice(self, start: int, length: int) -> Batch:
        values = [each.slice(start, length) for each in self.values]
        return Batch(values, self.outcome.slice(start, length), Counter())


def usable(frame: pl.DataFrame, plan: Plan) -> Batch:
    """Drop the rows that have no target or count for nothing."""
    left_out: Counter[str] = Counter()
    reasons = {"missing target": is_missing(pl.col("target"), frame["target"].dtype)}
    for name, source in ("rows", plan.options.count), ("weight", plan.options.weight):
        if source is not None:
            reasons[f"zero in {source}"] = pl.col(name) == 0
    for reason, test in reasons.items():
        unusable = frame.select(test).to_series().fill_null(False)
        if dropped := int(unusable.sum()):
            left_out[reason], frame = dropped, frame.filter(~unusable)
    for name, source in ("rows", plan.options.count), ("weight", plan.options.weight):
        if source is not None:
            sound = (frame[name].is_finite() & (frame[name] > 0)).fill_null(False)
            if not sound.all():
                raise DataError(
                    f"Weights and counts must be finite and not negative, but {source!r} holds "
                    f"{frame[name].filter(~sound)[0]}. Fix those rows or set them to 0."
                )
    columns = frame.get_columns()
    features = len([series for series in columns if series.name.isdigit()])
    values = in_threads(_nan_as_null, columns[:features], worthwhile=frame.height > 100_000)
    return Batch(values, pl.DataFrame(columns[features:]).rechunk(), left_out)


def _nan_as_null(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if may_hold_nan(values) else values


@dataclass
class Survey:
    height: int
    left_out: Counter[str]
    distinct: list[pl.Series]
    """Every category as text; up to `DISTINCT_CAP` values of an ordered column."""
    missing: list[float]
    outcomes: pl.DataFrame
    """Per class (for regression, one row): label, rows, weight, and norm, the root of Σw²."""
    largest_target: float
    only_zero_and_one: bool
    sample: dict[int, pl.Series]
    """Every `stride`-th value of each ordered column."""
    stride: int


def survey(batch: Batch, plan: Plan) -> Survey:
    height, target = batch.outcome.height, batch.outcome["target"]
    if plan.regression and not target.is_finite().all():
        raise DataError(f"The target {plan.target!r} holds infinity. Filter those rows out.")
    outcomes = _outcomes(batch.outcome, plan)
    _check_classes(outcomes.height, plan)
    stride = max(1, min(SAMPLE_STRIDE, height // SAMPLE_ROWS[0]), height // SAMPLE_ROWS[1])
    sampled = pl.int_range(0, height, stride, dtype=pl.UInt32, eager=True)
    counts = batch.outcome.get_column("rows", default=None)
    return Survey(
        height=height,
        left_out=batch.left_out,
        distinct=distinct_values(batch.values, plan),
        missing=[
            values.null_count() if counts is None else float(counts.filter(values.is_null()).sum())
            for values in batch.values
        ],
        outcomes=outcomes,
        largest_target=float(target.abs().max() or 0) if plan.regression else 0,  # type: ignore[arg-type]
        only_zero_and_one=plan.regression and bool(((target == 0) | (target == 1)).all()),
        sample={
            at: values[sampled] for at, values in enumerate(batch.values) if plan.is_ordered(at)
        },
        stride=stride,
    )


def distinct_values(columns: Sequence[pl.Series], plan: Plan) -> list[pl.Series]:
    def of(position: int) -> pl.Series:
        values = columns[position]
        found = unique(values.head(4 * DISTINCT_CAP))
        if not plan.is_ordered(position):
            if len(found) < _possible(values, plan.schema[plan.columns[position]]):
                found = unique(values)
            return _checked(found.cast(pl.String), position, plan)
        if len(found) < DISTINCT_CAP and len(values) > 4 * DISTINCT_CAP:
            found = unique(values)
        return found.head(DISTINCT_CAP)

    large = bool(columns) and len(columns[0]) > THREADED_ROWS
    return in_threads(of, range(len(columns)), worthwhile=large)


def _possible(values: pl.Series, stored: pl.DataType) -> float:
    """At most how many categories there are, which tells when the first rows have shown all."""
    if isinstance(values.dtype, pl.Enum):
        return len(values.dtype.categories)
    if isinstance(values.dtype, pl.Categorical) and stored == pl.String:
        # `Plan.read` made this dictionary for this column alone.
        return len(values.dtype.categories.to_series())
    return 2 if values.dtype == pl.Boolean else math.inf


def _outcomes(outcome: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    rows = pl.col("rows") if "rows" in outcome.columns else None
    total_rows = pl.len().cast(pl.Float64) if rows is None else rows.sum()
    weight, norm = total_rows, total_rows.sqrt()
    if "weight" in outcome.columns:
        each, times = pl.col("weight"), 1.0 if rows is None else rows
        unit = outcome["weight"].max() or 1.0  # Squares of very large weights would overflow.
        weight, norm = (each * times).sum(), ((each / unit) ** 2 * times).sum().sqrt() * unit
    sums = {"rows": total_rows, "weight": weight, "norm": norm}
    if plan.regression:
        return outcome.select(label=pl.lit(0.0), **sums)
    by_class = outcome.lazy().group_by(label="target").agg(**sums).collect()
    return by_class.cast({"label": label_dtype(plan.schema[plan.target])})


def merged(first: Survey, second: Survey, plan: Plan) -> Survey:
    distinct = []
    for position, pair in enumerate(zip(first.distinct, second.distinct, strict=True)):
        both = pl.concat(pair).unique()
        ordered = plan.is_ordered(position)
        distinct.append(both.head(DISTINCT_CAP) if ordered else _checked(both, position, plan))
    norm = pl.col("norm")
    outcomes = (
        pl.concat([first.outcomes, second.outcomes])
        .filter(pl.col("rows") > 0)
        .group_by("label")
        .agg(pl.col("rows", "weight").sum(), ((norm / norm.max()) ** 2).sum().sqrt() * norm.max())
    )
    _check_classes(outcomes.height, plan)
    height = first.height + second.height
    stride = max(first.stride, second.stride)
    stride *= 2 if height // stride > 2 * SAMPLE_ROWS[1] else 1
    return Survey(
        height=height,
        left_out=first.left_out + second.left_out,
        distinct=distinct,
        missing=[a + b for a, b in zip(first.missing, second.missing, strict=True)],
        outcomes=outcomes,
        largest_target=max(first.largest_target, second.largest_target),
        only_zero_and_one=first.only_zero_and_one and second.only_zero_and_one,
        sample={
            at: pl.concat(
                [each.sample[at].gather_every(stride // each.stride) for each in (first, second)]
            )
            for at in first.sample
        },
        stride=stride,
    )


def _check_classes(classes: int, plan: Plan) -> None:
    dtype = plan.schema[plan.target]
    if plan.options.task is None and dtype.is_integer() and classes > MAX_INTEGER_CLASSES:
        raise ambiguous_task(plan.target, f"holds more than {MAX_INTEGER_CLASSES} integers")
    declared = len(dtype.categories) if isinstance(dtype, pl.Enum) else classes
    if declared > MAX_CLASSES:
        raise LimitError(
            f"The target {plan.target!r} has {declared:,} classes or more, past the limit of "
            f"{MAX_CLASSES:,}. If it is an identifier, choose another target; if it is an amount, "
            "say task='regression'; otherwise merge its rare classes."
        )


def _checked(categories: pl.Series, position: int, plan: Plan) -> pl.Series:
    if len(categories) > MAX_CATEGORIES:
        raise LimitError(
            f"{plan.columns[position]!r} has more than {MAX_CATEGORIES:,} categories. "
            "Leave it out with exclude=, or merge its rare values."
        )
    return categories
