"""What the schema alone decides: the task, the features, and the query that reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from plentropy._core.columns import (
    as_category,
    column,
    is_category,
    is_ordered,
    is_timestamp,
    names_of,
)
from plentropy._core.limits import MAX_FEATURES
from plentropy.errors import ColumnError, LimitError, OptionError, listing, require_columns
from plentropy.grow.options import Options
from plentropy.nodes.schema import label_dtype


@dataclass(frozen=True)
class Plan:
    target: str
    options: Options
    schema: pl.Schema
    regression: bool
    features: list[str]
    over: list[str]
    left_out: dict[str, str]

    @cached_property
    def columns(self) -> list[str]:
        """Inside the builder, a column is named by its position in this list."""
        return [*self.features, *self.over]

    @property
    def input_names(self) -> list[str]:
        amounts = names_of(self.options.weight) + names_of(self.options.count)
        return list(dict.fromkeys([*self.columns, self.target, *amounts]))

    def inputs(self) -> list[pl.Expr]:
        return [column(name) for name in self.input_names]

    def is_ordered(self, position: int) -> bool:
        return position < len(self.features) and is_ordered(self.schema[self.features[position]])

    def read(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Select the columns in their physical form, with "target", "rows" and "weight"."""
        values = [self._values(position).alias(str(position)) for position in self.positions]
        return frame.select(*values, *self.outcome())

    @property
    def positions(self) -> range:
        return range(len(self.features) + len(self.over))

    def outcome(self) -> list[pl.Expr]:
        """The target, and where given the rows each row stands for and the weight of each."""
        target = column(self.target)
        if self.regression:
            is_time = self.schema[self.target].is_temporal()
            target = (target.to_physical() if is_time else target).cast(pl.Float64)
        elif is_category(label := label_dtype(self.schema[self.target])) and label != pl.Boolean:
            target = _coded(target, self.schema[self.target])
        amounts = {"rows": self.options.count, "weight": self.options.weight}
        return [
            target.alias("target"),
            *(column(n).cast(pl.Float64).alias(to) for to, n in amounts.items() if n is not None),
        ]

    def _values(self, position: int) -> pl.Expr:
        name = self.columns[position]
        values, dtype = column(name), self.schema[name]
        if not self.is_ordered(position):
            return _coded(values, dtype)
        return values.cast(pl.Float32) if dtype == pl.Float16 else values.to_physical()


def _coded(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Dictionary-code a column; a Parquet scan does so without building the strings."""
    if isinstance(dtype, pl.Enum | pl.Categorical | pl.Boolean):
        return values
    text = values if dtype == pl.String else as_category(values)
    return text.cast(pl.Categorical(pl.Categories.random()))


def make_plan(schema: pl.Schema, target: str, options: Options) -> Plan:
    if not isinstance(target, str):
        raise OptionError(f"target must be the name of a column, not a {type(target).__name__}.")
    amounts = names_of(options.weight) + names_of(options.count)
    named, excluded = names_of(options.features), names_of(options.exclude)
    over, monotone = names_of(options.over), list(options.monotone or ())
    require_columns([target, *amounts, *named, *excluded, *over, *monotone], schema)
    if target in (*named, *over, *amounts):
        raise OptionError(f"{target!r} is the target, so it cannot serve as anything else.")
    for name in amounts:
        if not schema[name].is_numeric():
            raise ColumnError(f"Weights and counts must be numbers; {name!r} is {schema[name]}.")
    for name in over:
        if not (is_category(dtype := schema[name]) or dtype.is_integer() or dtype == pl.Date):
            raise ColumnError(f"over needs categories, integers or dates; {name!r} is {dtype}.")

    taken = {target, *over, *excluded, *(amounts if options.features is None else ())}
    offered = [n for n in (schema if options.features is None else named) if n not in taken]
    reasons = {name: _why_unusable(schema[name], named=bool(named)) for name in offered}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if named and left_out:
        raise ColumnError(
            f"A tree cannot split on {listing(left_out)}: {next(iter(left_out.values()))}. "
            "Cast to a number or a string, or drop it from features."
        )
    features = [name for name in offered if name not in left_out]
    if len(features) > MAX_FEATURES:
        raise LimitError(
            f"{len(features):,} features are past the limit of {MAX_FEATURES:,}. "
            "Choose among them with rank_features and pass features=."
        )
    for name in monotone:
        if name not in features or not is_ordered(schema[name]):
            raise OptionError(f"monotone needs an ordered feature, and {name!r} is not one.")
    regression = _is_regression(target, schema[target], options)
    return Plan(target, options, schema, regression, features, over, left_out)


def _why_unusable(dtype: pl.DataType, *, named: bool) -> str | None:
    if is_timestamp(dtype) and not named:
        return "dates are used only when features= names them"
    if not (is_ordered(dtype) or is_category(dtype)):
        return f"its type is {dtype}"
    return None


def _is_regression(target: str, dtype: pl.DataType, options: Options) -> bool:
    if not (is_ordered(dtype) or is_category(dtype)):
        raise ColumnError(f"The target {target!r} is {dtype}. Cast it to a number or a string.")
    if options.task is None and dtype.is_temporal():
        raise ambiguous_task(target, f"is {dtype}")
    by_dtype = dtype.is_float() or dtype.is_decimal()
    regression = by_dtype if options.task is None else options.task == "regression"
    if not regression:
        if options.criterion == "squared_error":
            raise OptionError("criterion='squared_error' is for regression: add task='regression'.")
        return False
    if is_category(dtype) and dtype != pl.Boolean:
        raise ColumnError(f"Regression needs a numeric target, and {target!r} is {dtype}.")
    for_classes = {
        f"algorithm={options.algorithm!r}": options.algorithm != "cart",
        f"criterion={options.criterion!r}": options.criterion not in (None, "squared_error"),
        "class_weight": options.class_weight is not None,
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
