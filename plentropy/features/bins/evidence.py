"""What the rows in each bin show: counts, rates, weights of evidence and means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from plentropy._core.columns import column
from plentropy._core.roles import class_names, positive_position
from plentropy.errors import DataError, OptionError
from plentropy.features.bins.layout import OTHER, RARE, SCHEMA, Binning, table_of_layouts
from plentropy.features.bins.lookup import position, position_of_category
from plentropy.features.contingency.counting import Coded, Question
from plentropy.features.contingency.edges import MOST_CODES, Task, by_value, is_class, require_task
from plentropy.features.contingency.survey import count_table
from plentropy.features.study import Study


class Outcome(NamedTuple):
    """How the target is read: as a number, as one class against the rest, or as many classes."""

    number: pl.Expr | None
    """The target itself, or whether it is the positive class."""
    classes: pl.Series | None = None
    positive: str | None = None

    @classmethod
    def of(cls, study: Study, task: Task | None, positive: Any) -> Outcome:
        require_task(study, task, positive)
        target = study.target
        assert target is not None
        first_values = study.kept_rows().select(column(target).unique().head(MOST_CODES + 1))
        values = first_values.collect().to_series()
        if values.is_empty():
            raise DataError(f"No row has a value of {target!r}, so there is nothing to bin by.")
        is_number = study.is_quantity(target) and values.dtype.is_numeric()
        if task == "regression" and not is_number:
            raise OptionError(f"{target!r} is {values.dtype}, which has no mean. Make it a number.")
        if task is None and positive is None and is_number:
            has_fractions = not values.dtype.is_integer() and (values != values.floor()).any()
            task = "regression" if has_fractions or len(values) > MOST_CODES else None
        if task == "regression":
            number = column(target).cast(pl.Float64)
            if study.kept_rows().select(number.is_infinite().any()).collect().item():
                raise DataError(f"{target!r} holds an infinity, which has no mean. Make it null.")
            return cls(number)
        classes = study.classes()
        if (at := positive_position(positive, classes)) is None:
            return cls(None, classes)
        return cls(is_class(study, classes, at), classes, class_names(classes)[at])


def counted(study: Study, layout: Binning) -> Coded:
    """Ranges are counted by bin, and groups by category."""
    if layout.cuts is not None:
        return Coded(layout.name, position(layout))
    if layout.dtype == pl.Date:
        return Coded(layout.name, column(layout.name).cast(pl.Date).cast(pl.String))
    return by_value(study, layout.name)


def count_by_bin(
    study: Study, layouts: Sequence[Binning], outcome: pl.Expr | None = None
) -> pl.DataFrame:
    question = Question([counted(study, layout) for layout in layouts], outcome=outcome)
    return with_bins(count_table(study, question), layouts)


def with_bins(counts: pl.DataFrame, layouts: Sequence[Binning]) -> pl.DataFrame:
    """A count table of `counted` features, with each `feature`'s name and its `bin`'s position."""
    parts = [counts.clear().with_columns(feature=pl.lit(""), bin=pl.lit(0, pl.Int64))]
    for (at,), part in counts.partition_by("feature", as_dict=True).items():
        layout, value = layouts[at], pl.col("value")
        place = value if layout.cuts is not None else position_of_category(value, layout)
        place = (
            pl.when(value.is_null()).then(len(layout.kinds()) - 1).otherwise(place.cast(pl.Int64))
        )
        parts.append(part.with_columns(feature=pl.lit(layout.name), bin=place.cast(pl.Int64)))
    return pl.concat(parts)


def described(study: Study, layouts: Sequence[Binning], outcome: Outcome | None) -> pl.DataFrame:
    """The table of these bins, with the figures of the study's rows."""
    table = with_counts(layouts, count_by_bin(study, layouts, outcome and outcome.number))
    if outcome is not None:
        table = table.with_columns(
            target=pl.lit(study.target), positive=pl.lit(outcome.positive, pl.String)
        )
        if outcome.classes is None:
            table = _with_means(table)
        elif outcome.positive is not None:
            table = _with_evidence(table)
    return table.select(SCHEMA.names())


def with_counts(layouts: Sequence[Binning], counts: pl.DataFrame) -> pl.DataFrame:
    """The table of these bins with the figures that need no target, `squares` and any `total`."""
    if counts.is_empty():
        raise DataError("The data has no rows, so there is nothing to bin.")
    weight, sums = pl.col("weight"), [x for x in ("rows", "squares", "total") if x in counts]
    figures = counts.group_by("feature", "bin").agg(
        pl.sum(*sums),
        count=weight.sum(),
        singles=(weight * (pl.col("rows") <= 1)).sum(),
        commonest=weight.max(),
    )
    table = table_of_layouts(layouts).drop("count", "rows", "singles", "commonest")
    table = table.join(figures, on=["feature", "bin"], how="left", maintain_order="left")
    count, pools = pl.col("count").fill_null(0.0), pl.col("kind").is_in([RARE, OTHER])
    return table.with_columns(
        count,
        pl.col("rows").fill_null(0.0),
        pl.when(pools).then(pl.col("singles", "commonest")),
        share=count / count.sum().over("feature"),
    )


def _of_feature(amount: pl.Expr) -> pl.Expr:
    return amount.sum().over("feature")


def _with_means(table: pl.DataFrame) -> pl.DataFrame:
    count, total = pl.col("count"), pl.col("total")
    overall = _of_feature(total) / _of_feature(count)
    return table.with_columns(mean=(total / count).fill_null(overall))


def _with_evidence(table: pl.DataFrame) -> pl.DataFrame:
    count, positives = pl.col("count"), pl.col("total")
    half_a_row = _of_feature(pl.col("squares")) / _of_feature(count) / 2

    def smoothed_share(amount: pl.Expr) -> pl.Expr:
        return (amount + half_a_row) / _of_feature(amount + half_a_row)

    # An empty bin's shares are null: it is no evidence either way.
    hits, misses = smoothed_share(positives), smoothed_share(count - positives)
    woe = (hits / misses).log()
    return table.with_columns(
        rate=(positives / count).clip(0.0, 1.0),
        woe=woe.fill_null(0.0),
        iv=((hits - misses) * woe).fill_null(0.0),
    )
