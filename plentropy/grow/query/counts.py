"""The first half of a split's query: from a node's rows to their sums by value and class."""

from __future__ import annotations

from dataclasses import dataclass, replace

import polars as pl

from plentropy._core.amounts import failing, is_unsound
from plentropy._core.columns import column, is_missing, nan_as_null
from plentropy._core.roles import category_text, class_names
from plentropy.grow.algorithms.c45 import is_many_valued
from plentropy.grow.dataset.plan import Plan
from plentropy.grow.dataset.problem import (
    DISTINCT_CAP,
    IDENTIFIER_ROWS,
    IDENTIFIER_SHARE,
    may_be_identifier,
)
from plentropy.grow.dataset.survey import MAX_INTEGER_CLASSES
from plentropy.grow.targets import Sample, Target
from plentropy.grow.targets.base import squared_weight
from plentropy.measures.formulas import TINY

VALUES = {"real": pl.Float64(), "whole": pl.Int128(), "text": pl.String()}
"""The columns that hold a feature's values, whatever its type."""
_rows, _weight, _label = pl.col("rows"), pl.col("weight"), pl.col("label")


def value_columns(plan: Plan, position: int) -> dict[str, pl.Expr]:
    """Those of `VALUES` that a column fills. They sort as its values do."""
    name = plan.columns[position]
    values, dtype = column(name), plan.schema[name]
    if not plan.has_labels(position):
        if dtype.is_float():
            return {"real": nan_as_null(values.cast(pl.Float64), dtype) + 0.0}
        return {"whole": values.to_physical().cast(pl.Int128)}
    text = plan.texts(position)
    if plan.is_ordered(position):
        return {
            "whole": text.cast(pl.Enum(plan.kinds.ordered[name])).to_physical().cast(pl.Int128) + 1
        }
    if isinstance(dtype, pl.Enum) or plan.tested_dtype(position).is_integer():
        return {
            "whole": (values.to_physical() if isinstance(dtype, pl.Enum) else text).cast(pl.Int128),
            "text": text,
        }
    return {"text": text}


@dataclass(frozen=True)
class NodeRows:
    """The source, and the part of each of its rows that lies in one node."""

    source: pl.LazyFrame
    plan: Plan
    tests: tuple[pl.Expr, ...] = ()
    shares: tuple[pl.Expr, ...] = ()
    weight_scale: float = 1.0
    target_scale: float = 1.0

    def narrowed(self, test: pl.Expr, share: pl.Expr | None = None) -> NodeRows:
        shares = self.shares if share is None else (*self.shares, share)
        return replace(self, tests=(*self.tests, test), shares=shares)

    def frame(self, *others: pl.Expr) -> pl.LazyFrame:
        """The usable rows: `others`, their class as "label", and the columns of `sample`."""
        y, *amounts = self.plan.outcome()
        given = {each.meta.output_name(): each for each in amounts}
        dtype = pl.Float64() if self.plan.numeric else self.plan.schema[self.plan.target]
        usable = [~is_missing(y, dtype)]
        usable += [
            each + failing(is_unsound(each), f"negative or infinite {role}") != 0
            for role, each in given.items()
        ]
        rows = given.get("count", pl.repeat(1.0, pl.len()))
        for share in self.shares:
            rows = rows * share
        outcome = {
            "label": y,
            "rows": rows,
            "weight": rows * given.get("weight", 1.0) * self.weight_scale,
        }
        if self.plan.numeric:
            exposure = given.get("exposure", pl.lit(1.0))
            y = (y + failing(y.is_infinite(), "infinite target")) / exposure / self.target_scale
            outcome |= {"label": pl.lit(0, pl.UInt8), "y": y, "exposure": exposure}
        elif isinstance(dtype, pl.Enum | pl.Categorical):
            outcome["label"] = y.cast(pl.String)
        return self.source.filter(*usable, *self.tests).select(*others, **outcome)

    @property
    def sample(self) -> Sample:
        options = self.plan.options
        weight = None if options.weight is None else _weight
        return Sample(pl.col("y"), _rows, weight, options.exposure and pl.col("exposure"))

    def by_value(
        self, positions: list[int], centre: pl.LazyFrame | None = None, **sums: pl.Expr
    ) -> pl.LazyFrame:
        """One group-by for each feature, stacked: "feature", `VALUES`, "label" and the sums."""
        tables = []
        for position in positions:
            values = value_columns(self.plan, position)
            rows = self.frame(*(each.alias(name) for name, each in values.items()))
            grouped = _with_centre(rows, centre).group_by(*values, "label").agg(**sums)
            held = [
                pl.col(name) if name in values else pl.lit(None, dtype).alias(name)
                for name, dtype in VALUES.items()
            ]
            tables.append(
                grouped.select(pl.lit(position, pl.Int64).alias("feature"), *held, "label", *sums)
            )
        return pl.concat(tables).cache()


@dataclass(frozen=True)
class Training:
    """What a split takes from the training set as a whole."""

    classes: pl.LazyFrame
    """label, its position, and the factor of its weights."""
    features: pl.LazyFrame
    """A row for each, with its `Facts`."""
    values: pl.LazyFrame
    """The values of each feature, to which C4.5 lowers its thresholds."""

    @classmethod
    def of(cls, rows: NodeRows) -> Training:
        plan, positions = rows.plan, list(range(len(rows.plan.features)))
        values = (
            rows.by_value(positions, rows=_rows.sum()).group_by("feature", *VALUES).agg(_rows.sum())
        )
        known = pl.any_horizontal(pl.col(*VALUES).is_not_null())
        dtypes = [plan.schema[name] for name in plan.features]
        declared = [
            len(plan.kinds.ordered[name])
            if name in plan.kinds.ordered
            else len(dtype.categories)
            if isinstance(dtype, pl.Enum)
            else None
            for name, dtype in zip(plan.features, dtypes, strict=True)
        ]
        given = pl.LazyFrame(
            {
                "feature": positions,
                "ordered": [plan.is_ordered(at) for at in positions],
                "declared": pl.Series(declared, dtype=pl.Float64),
                "suspect": [may_be_identifier(plan, at) for at in positions],
                "direction": [(plan.options.monotone or {}).get(name, 0) for name in plan.features],
            }
        )
        seen, distinct = pl.col("seen"), pl.coalesce("declared", "seen")
        competes = ~(
            pl.col("suspect") & (seen > IDENTIFIER_ROWS) & (seen > _rows * IDENTIFIER_SHARE)
        )
        features = (
            given.join(
                values.group_by("feature").agg(
                    _rows.sum(),
                    seen=known.sum().cast(pl.Float64),
                    lacking=_rows.filter(~known).sum(),
                ),
                on="feature",
            )
            .with_columns(
                distinct=pl.when("ordered").then(distinct.clip(0, DISTINCT_CAP)).otherwise(distinct)
            )
            .with_columns(
                many_valued=is_many_valued(pl.col("ordered"), pl.col("distinct"), _rows),
                competes=competes,
            )
            .with_columns(
                features=pl.sum("competes").cast(pl.Float64),
                only_many_valued=pl.col("many_valued").filter("competes").all(),
            )
        )
        return cls(_classes(rows).cache(), features.drop("rows").cache(), values)


def _classes(rows: NodeRows) -> pl.LazyFrame:
    plan, options = rows.plan, rows.plan.options
    dtype, text = plan.schema[plan.target], _label.cast(pl.String)
    classes = (
        rows.frame().group_by("label").agg(_weight.sum(), squares=(_weight * _weight / _rows).sum())
    )
    declared = dtype.categories if isinstance(dtype, pl.Enum) else None
    order = None if plan.numeric else plan.kinds.ordered.get(plan.target) or declared
    if order is None:
        classes = classes.sort("label")
    elif isinstance(dtype, pl.Enum):
        classes = pl.LazyFrame({"label": order}).join(
            classes, "label", "left", maintain_order="left"
        )
    else:
        classes = classes.sort(category_text(_label, dtype).cast(pl.Enum(order)))

    def is_class(label: object) -> pl.Expr:
        return text == (
            label
            if isinstance(label, str)
            else class_names(pl.Series([label]).cast(dtype, strict=False))[0]
        )

    factor = pl.lit(1.0)
    if options.class_weight == "balanced":
        factor = (_weight.mean() / _weight).fill_null(1.0)
    elif options.class_weight:
        for label, weight in options.class_weight.items():
            unknown = failing(
                ~is_class(label).any(), f"class_weight names {label!r}, which is not a class"
            )
            factor = pl.when(is_class(label)).then(float(weight)).otherwise(factor) + unknown
    if options.class_weight or options.weight:
        factor = factor * (_weight * factor).sum() / (pl.col("squares") * factor * factor).sum()
    if (
        options.task is None
        and dtype.is_integer()
        and not (plan.numeric or plan.kinds.holds_categories(plan.target, dtype))
    ):
        factor = factor + failing(
            pl.len() > MAX_INTEGER_CLASSES, "the target could be classes or amounts: say task="
        )
    is_last = pl.row_index() == pl.len() - 1
    return classes.select(
        "label",
        position=pl.row_index(),
        factor=factor,
        is_last=is_last,
        is_positive=is_last if options.positive is None else is_class(options.positive),
        all_classes=pl.len().cast(pl.Float64),
    )


def node_sums(
    rows: NodeRows, training: Training, target: Target, centre: pl.LazyFrame | None
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The node's amount in each class, and one row of its `Facts`."""
    frame, sample = _with_centre(rows.frame(), centre), rows.sample
    moments = {
        f"moment {at}": each.sum()
        for at, each in enumerate(target.moments(sample, pl.col("centre")))
    }
    squares = _rows if sample.weight is None else squared_weight(sample)
    by_class = weighted(
        frame.group_by("label").agg(**sums_of(sample, target), squares=squares.sum(), **moments),
        training,
    ).cache()
    node = {
        "rows": _rows.sum(),
        "weight": _weight.sum(),
        "centre": pl.lit(0.0) if centre is None else pl.first("centre"),
    }
    node["evidence"] = node["weight"] / ((pl.col("squares") * pl.col("factor") ** 2).sum() + TINY)
    scaled = [pl.first(name) * pl.first("factor") for name in moments]
    cost, worth = target.cost_and_worth(
        node.__getitem__, lambda criterion: criterion.term(pl.col("amount")).sum(), scaled
    )
    return by_class, _with_centre(by_class, centre).select(
        **node,
        cost=cost,
        worth=worth,
        classes=pl.len().cast(pl.Float64),
        all_classes=pl.first("all_classes"),
        whole_amount=pl.sum("amount"),
    )


def centre_of(rows: NodeRows) -> pl.LazyFrame | None:
    weight = _weight * pl.col("exposure")
    mean = (weight * pl.col("y")).sum() / weight.sum()
    return rows.frame().select(centre=mean).cache() if rows.plan.numeric else None


def _with_centre(frame: pl.LazyFrame, centre: pl.LazyFrame | None) -> pl.LazyFrame:
    return frame if centre is None else frame.join(centre, how="cross")


def sums_of(sample: Sample, target: Target) -> dict[str, pl.Expr]:
    measures = target.measures(sample, pl.col("centre"))
    weight = measures[int(target.has_weights)]
    return {
        "rows": measures[0].sum(),
        "weight": weight.sum(),
        "amount": (weight if target.labelled else measures[-1]).sum(),
    }


def weighted(sums: pl.LazyFrame, training: Training) -> pl.LazyFrame:
    return sums.join(training.classes, on="label").with_columns(
        pl.col("weight", "amount") * pl.col("factor")
    )
