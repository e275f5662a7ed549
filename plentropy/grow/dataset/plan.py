"""What the schema alone decides: the task, the features, and the query that reads them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from plentropy._core.amounts import Amounts, as_amount
from plentropy._core.columns import column, is_category, is_ordered, is_timestamp
from plentropy._core.roles import (
    Kinds,
    category_text,
    group_expressions,
    named_columns,
    offered_columns,
    require_few_enough,
)
from plentropy.errors import ColumnError, OptionError, listing, require_columns
from plentropy.grow.dataset.imposed import Imposed
from plentropy.grow.dataset.options import Options


@dataclass(frozen=True)
class Plan:
    target: str
    options: Options
    schema: pl.Schema
    kinds: Kinds
    numeric: bool
    """Whether the target is a number to predict, and not a class."""
    features: list[str]
    over: list[str]
    left_out: dict[str, str]
    imposed: Imposed | None

    @cached_property
    def columns(self) -> list[str]:
        """Inside the builder, a column is named by its position in this list."""
        return [*self.features, *self.over]

    @property
    def inputs(self) -> list[str]:
        roles = [self.target, *self.options.amounts.names, *filter(None, [self.options.exposure])]
        return list(dict.fromkeys([*self.columns, *roles]))

    def has_labels(self, position: int) -> bool:
        name = self.columns[position]
        return position >= len(self.features) or self.kinds.holds_categories(
            name, self.schema[name]
        )

    def is_ordered(self, position: int) -> bool:
        graded = position < len(self.features) and self.features[position] in self.kinds.ordered
        return graded or not self.has_labels(position)

    def tested_dtype(self, position: int) -> pl.DataType:
        """The dtype that the node table records."""
        dtype = self.schema[self.columns[position]]
        if isinstance(dtype, pl.Enum | pl.Categorical):
            return pl.String()
        holds_codes = self.has_labels(position) and (dtype.is_float() or dtype.is_decimal())
        return pl.Int64() if holds_codes else dtype

    def texts(self, position: int) -> pl.Expr:
        return category_text(column(self.columns[position]), self.schema[self.columns[position]])

    def values(self, position: int) -> pl.Expr:
        """A column as the builder compares it: labels as they are, and other values physical."""
        values, dtype = column(self.columns[position]), self.schema[self.columns[position]]
        if self.has_labels(position):
            return values if is_category(dtype) else self.texts(position)
        return values.cast(pl.Float32) if dtype == pl.Float16 else values.to_physical()

    def outcome(self) -> list[pl.Expr]:
        """The target "y" and, where given, each row's "count", "weight" and "exposure"."""
        target = column(self.target)
        if self.numeric:
            is_time = self.schema[self.target].is_temporal()
            target = (target.to_physical() if is_time else target).cast(pl.Float64)
        given = {role: getattr(self.options, role) for role in ("count", "weight", "exposure")}
        amounts = [
            as_amount(column(name)).alias(role) for role, name in given.items() if name is not None
        ]
        return [target.alias("y"), *amounts]


def make_plan(schema: pl.Schema, target: str, options: Options, implied: Kinds) -> Plan:
    if not isinstance(target, str):
        raise OptionError(f"target must be the name of a column, not a {type(target).__name__}.")
    require_columns([target, *(options.monotone or ()), *(options.first_split or ())], schema)
    options.amounts.require_in(schema)
    Amounts(options.exposure).require_in(schema)
    amounts = [*options.amounts.names, *filter(None, [options.exposure])]
    named = named_columns("features", options.features, schema)
    over = list(group_expressions(options.over, schema))
    if target in (*named, *over, *amounts):
        raise OptionError(f"{target!r} is the target, so it cannot serve as anything else.")
    kinds = implied.declaring(schema, options.categorical, options.ordered)
    for name in over:
        if not (
            kinds.holds_categories(name, dtype := schema[name])
            or dtype.is_integer()
            or dtype == pl.Date
        ):
            raise ColumnError(f"over needs categories, integers or dates; {name!r} is {dtype}.")

    reserved = [target, *over, *(amounts if options.features is None else ())]
    offered = offered_columns(schema, options.features, options.exclude, reserved=reserved)
    asked_for = {
        *named,
        *(options.monotone or ()),
        *(options.first_split or ()),
        *kinds.categorical,
    }
    reasons = {name: _why_unusable(schema[name], named=name in asked_for) for name in offered}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if named and left_out:
        raise ColumnError(
            f"A tree cannot split on {listing(left_out)}: {next(iter(left_out.values()))}. "
            "Cast to a number or a string, or drop it from features."
        )
    features = [name for name in offered if name not in left_out]
    require_few_enough(features)
    for name in options.monotone or ():
        if name not in features or not (
            name in kinds.ordered or not kinds.holds_categories(name, schema[name])
        ):
            raise OptionError(
                f"monotone needs an ordered feature, and {name!r} is not one. "
                "Give categories their order with ordered=."
            )
    imposed = options.first_split and Imposed.of(options.first_split, features, schema, kinds)
    numeric = _is_numeric(target, schema[target], options, kinds)
    if options.prune not in ("auto", "none") and options.risk is None:
        options = replace(
            options, risk="log_loss" if options.algorithm == "cart" and not numeric else "errors"
        )
    return Plan(target, options, schema, kinds, numeric, features, over, left_out, imposed or None)


def _why_unusable(dtype: pl.DataType, *, named: bool) -> str | None:
    if is_timestamp(dtype) and not named:
        return "dates are used only when features= names them"
    return None if is_ordered(dtype) or is_category(dtype) else f"its type is {dtype}"


def _is_numeric(target: str, dtype: pl.DataType, options: Options, kinds: Kinds) -> bool:
    if not (is_ordered(dtype) or is_category(dtype)):
        raise ColumnError(f"The target {target!r} is {dtype}. Cast it to a number or a string.")
    labelled = kinds.holds_categories(target, dtype)
    task = options.task or ("regression" if options.criterion == "poisson" else None)
    if task is None and dtype.is_temporal() and not labelled:
        raise ambiguous_task(target, f"is {dtype}")
    by_dtype = (dtype.is_float() or dtype.is_decimal()) and not labelled
    if not (by_dtype if task is None else task == "regression"):
        if options.criterion in ("squared_error", "poisson"):
            raise OptionError(
                f"criterion={options.criterion!r} is for regression: add task='regression'."
            )
        return False
    if is_category(dtype) and dtype != pl.Boolean:
        raise ColumnError(f"Regression needs a numeric target, and {target!r} is {dtype}.")
    for_classes = {
        f"algorithm={options.algorithm!r}": options.algorithm != "cart",
        f"criterion={options.criterion!r}": options.criterion in ("entropy", "gini"),
        "risk='log_loss'": options.risk == "log_loss",
        **{
            name: getattr(options, name) is not None
            for name in ("class_weight", "positive", "costs")
        },
    }
    for option, given in for_classes.items():
        if given:
            raise OptionError(
                f"{option} needs classes, but {target!r} is taken as a number to predict. "
                "Drop the option, or add task='classification'."
            )
    return True


def ambiguous_task(target: str, because: str) -> OptionError:
    return OptionError(
        f"The target {target!r} {because}, which could mean classes or amounts. "
        "Say task='classification' or task='regression'."
    )


def with_group_columns(frame: pl.LazyFrame, options: Options) -> pl.LazyFrame:
    """Compute the expressions of `over=`. A tree holds no code, so scoring needs their columns."""
    schema = frame.collect_schema()
    keys = group_expressions(options.over, schema)
    computed = {name: key for name, key in keys.items() if not key.meta.is_column_selection()}
    for name in computed.keys() & schema.keys():
        raise OptionError(
            f"A tree stores no expression, so it would take the raw {name!r} for the group. Give "
            "that expression a new name with alias, and add the same column when you score."
        )
    return frame.with_columns(**computed) if computed else frame
