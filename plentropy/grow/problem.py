"""Everything the builder knows before it looks for a split."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from plentropy._core.columns import as_category
from plentropy.errors import DataError, OptionError, listing
from plentropy.grow.plan import Plan, ambiguous_task
from plentropy.grow.survey import Survey
from plentropy.grow.tally import COUNT_ENTROPY
from plentropy.measures.formulas import CRITERIA, ENTROPY, Criterion
from plentropy.nodes.schema import Header, label_dtype

IDENTIFIER_SHARE = 0.9
IDENTIFIER_ROWS = 10


@dataclass(frozen=True)
class Feature:
    name: str
    dtype: pl.DataType
    categories: pl.Series | None
    """Code 0 is missing and code i is category i − 1. None for an ordered column."""
    distinct: int
    missing_rows: float
    direction: int
    """1 or −1 if the answer may only rise or only fall with this feature."""

    @cached_property
    def names(self) -> list[str]:
        return [] if self.categories is None else self.categories.to_list()


@dataclass(frozen=True)
class Problem:
    plan: Plan
    features: list[Feature]
    candidates: list[int]
    """The positions of the features that compete for splits."""
    classes: pl.Series | None
    class_weights: list[float] | None
    rows: float
    rows_left_out: dict[str, int]
    weight_scale: float
    """Multiplies weights so that they total (Σw)² / Σw²."""
    target_scale: float
    """A power of two that divides a regression target, so that its squares stay finite."""
    fractional: bool = False
    """Whether the rows arrive already cut into fractions."""

    @cached_property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def criterion_name(self) -> str:
        options = self.plan.options
        own = "gain_ratio" if options.algorithm == "c45" else "entropy"
        return options.criterion or ("squared_error" if self.plan.regression else own)

    @cached_property
    def criterion(self) -> Criterion:
        criterion = CRITERIA[self.criterion_name]
        return self.entropy if criterion is ENTROPY else criterion

    @cached_property
    def entropy(self) -> Criterion:
        return COUNT_ENTROPY if self.whole_rows else ENTROPY

    @cached_property
    def whole_rows(self) -> bool:
        """Whether every weight is a number of whole rows, and so exact."""
        options = self.plan.options
        spread = self.spreads and any(feature.missing_rows for feature in self.features)
        weighted = (options.weight, options.count, options.class_weight) != (None, None, None)
        return not (weighted or spread or self.fractional)

    @cached_property
    def is_c45(self) -> bool:
        return self.plan.options.algorithm == "c45"

    @cached_property
    def spreads(self) -> bool:
        """ID3 and C4.5: a branch per category, and missing values spread over the branches."""
        return self.plan.options.algorithm != "cart"

    @cached_property
    def priced(self) -> bool:
        return _is_priced(self.plan)

    @cached_property
    def least_rows(self) -> int:
        return self.plan.options.min_samples_leaf or (2 if self.is_c45 else 1)

    @cached_property
    def deepest(self) -> float:
        options = self.plan.options
        limits = [options.max_depth, options.max_leaves and options.max_leaves - 1]
        return min((n for n in limits if n is not None), default=math.inf) + len(self.plan.over)

    @cached_property
    def directions(self) -> pl.Series | None:
        directions = [feature.direction for feature in self.features]
        return pl.Series(directions, dtype=pl.Float64) if any(directions) else None

    @cached_property
    def distinct(self) -> pl.Series:
        return pl.Series([feature.distinct for feature in self.features], dtype=pl.Float64)

    @cached_property
    def ordered(self) -> pl.Series:
        return pl.Series([f.categories is None for f in self.features], dtype=pl.Boolean)

    def header(self, notes: list[str]) -> Header:
        plan = self.plan
        offered = [self.features[position].name for position in self.candidates]
        identifiers = sorted(set(plan.features) - set(offered))
        options: dict[str, Any] = {
            field.name: getattr(plan.options, field.name)
            for field in dataclasses.fields(plan.options)
            if field.name not in ("fuse", "exclude")
        }
        if isinstance(options["class_weight"], Mapping):
            options["class_weight"] = {str(k): float(w) for k, w in options["class_weight"].items()}
        options |= {
            "criterion": self.criterion_name,
            "task": "regression" if plan.regression else "classification",
            "features": offered,
            "over": plan.over or None,
            "monotone": {f.name: f.direction for f in self.features if f.direction} or None,
        }
        summary = {
            "rows": round(self.rows),
            "rows_left_out": self.rows_left_out,
            "columns_left_out": plan.left_out
            | dict.fromkeys(identifiers, "nearly every row has a value of its own"),
            "notes": notes,
        }
        dtype = plan.schema[plan.target]
        return Header(plan.target, dtype, self.classes, self.class_weights, options, summary)


def _is_priced(plan: Plan) -> bool:
    return plan.options.algorithm == "cart" and plan.options.prune == "auto"


def make_problem(plan: Plan, found: Survey) -> Problem:
    if found.height == 0:
        causes = ", ".join(f"{count:,} with {reason}" for reason, count in found.left_out.items())
        raise DataError(
            "There are no rows to learn from"
            + (f": all were left out ({causes})." if causes else ". Check the source or filter.")
        )
    dtype = plan.schema[plan.target]
    if plan.options.task is None and dtype.is_float() and found.only_zero_and_one:
        raise ambiguous_task(plan.target, "is a float that holds only 0 and 1")
    outcomes = found.outcomes.sort("label")
    classes, class_weights = None, None
    if not plan.regression:
        classes = dtype.categories if isinstance(dtype, pl.Enum) else outcomes["label"]
        outcomes = classes.to_frame("label").join(outcomes, "label", "left", maintain_order="left")
        class_weights = _class_weights(plan, classes, outcomes["weight"].to_list())
        if plan.options.monotone and len(classes) > 2:
            raise OptionError(f"monotone needs two classes or regression, not {len(classes)}.")
    factors = pl.Series(class_weights or [1.0] * outcomes.height)
    total = float((outcomes["weight"] * factors).sum())
    norm = math.hypot(*(outcomes["norm"] * factors).drop_nulls())
    rows = float(outcomes["rows"].sum())
    features = [_feature(plan, found, position) for position in plan.positions]
    return Problem(
        plan=plan,
        features=features,
        candidates=[
            position
            for position in range(len(plan.features))
            if not (_is_priced(plan) and _is_identifier(features[position], found, position, rows))
        ],
        classes=classes,
        class_weights=class_weights,
        rows=rows,
        rows_left_out=dict(found.left_out),
        weight_scale=total / norm / norm if class_weights or plan.options.weight else 1.0,
        target_scale=math.ldexp(0.5, math.frexp(found.largest_target)[1]) if plan.regression else 1,
    )


def _feature(plan: Plan, found: Survey, position: int) -> Feature:
    name = plan.columns[position]
    dtype, distinct = plan.schema[name], found.distinct[position]
    categories = None
    if isinstance(dtype, pl.Enum):
        categories = distinct = dtype.categories
    elif not plan.is_ordered(position):
        categories = (
            distinct.cast(dtype).sort().cast(pl.String) if dtype.is_integer() else distinct.sort()
        )
    direction = int((plan.options.monotone or {}).get(name, 0))
    missing = found.missing[position]
    return Feature(name, label_dtype(dtype), categories, len(distinct), missing, direction)


def _is_identifier(feature: Feature, found: Survey, position: int, rows: float) -> bool:
    seen = len(found.distinct[position])
    return feature.categories is not None and seen > max(IDENTIFIER_ROWS, IDENTIFIER_SHARE * rows)


def _class_weights(
    plan: Plan, classes: pl.Series, totals: list[float | None]
) -> list[float] | None:
    wanted = plan.options.class_weight
    if wanted is None:
        return None
    if not isinstance(wanted, Mapping):
        present = [total for total in totals if total]
        return [sum(present) / len(present) / total if total else 1.0 for total in totals]
    # Labels typed on a command line arrive as text.
    texts = classes.to_frame("label").select(as_category(pl.col("label"))).to_series()
    positions = {label: at for labels in (texts, classes) for at, label in enumerate(labels)}
    if unknown := [label for label in wanted if label not in positions]:
        raise OptionError(
            f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}."
        )
    by_position = {positions[label]: float(weight) for label, weight in wanted.items()}
    return [by_position.get(position, 1.0) for position in range(len(classes))]
