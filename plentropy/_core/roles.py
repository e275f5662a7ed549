"""What `features`, `exclude`, `over`, `categorical`, `ordered` and `positive` mean, everywhere."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from plentropy._core.columns import as_category, column, is_category, is_ordered
from plentropy._core.limits import MAX_FEATURES
from plentropy.errors import (
    ColumnError,
    DataError,
    LimitError,
    OptionError,
    listing,
    require_columns,
)

Names: TypeAlias = str | pl.Expr | Iterable[str | pl.Expr] | None
"""Columns by name or by selector. `over=` also takes expressions that compute something."""
Ordered: TypeAlias = Mapping[str, Sequence[Any]] | Names
"""Each column's categories from least to greatest, or Enum columns, which have their own order."""


def listed_names(option: str, given: Names) -> list[str | pl.Expr]:
    """An option's items as a list, which can be read more than once."""
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, str | pl.Expr):
            raise OptionError(f"{option} takes column names or selectors, not {item!r}.")
    return items


def _outputs(option: str, expression: pl.Expr, schema: pl.Schema) -> list[str]:
    require_columns(expression.meta.root_names(), schema)
    try:
        return pl.LazyFrame(schema=schema).select(expression).collect_schema().names()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise ColumnError(f"{option} does not fit the data: {cause}") from error


def named_columns(option: str, given: Names, schema: pl.Schema) -> list[str]:
    """The columns that an option names or selects, each once. All must exist."""
    names: list[str] = []
    for item in listed_names(option, given):
        if isinstance(item, str):
            names.append(item)
        elif item.meta.is_column_selection():
            names += _outputs(option, item, schema)
        else:
            raise OptionError(
                f"{option} takes column names or selectors, and {item} computes something. "
                "Add it to the data with with_columns, and give its name."
            )
    require_columns(names, schema)
    return list(dict.fromkeys(names))


def spelled_out(given: Names) -> list[str]:
    """The columns that an option gives by name, and not through a selector."""
    items = listed_names("features", given)
    named = (item for item in items if isinstance(item, str) or item.meta.is_column())
    return [item if isinstance(item, str) else item.meta.output_name() for item in named]


def group_expressions(over: Names, schema: pl.Schema) -> dict[str, pl.Expr]:
    """The keys of `over=`, by the name that each has in a result."""
    keys: dict[str, pl.Expr] = {}
    for item in listed_names("over", over):
        if isinstance(item, str) or item.meta.is_column_selection():
            keys |= {name: column(name) for name in named_columns("over", item, schema)}
        elif len(names := _outputs("over", item, schema)) == 1:
            keys[names[0]] = item
        else:
            raise OptionError(f"Each expression in over must give one column, unlike {item}.")
    return keys


def offered_columns(
    schema: pl.Schema,
    features: Names,
    exclude: Names,
    *,
    reserved: Collection[str] = (),
    option: str = "features",
) -> list[str]:
    """`features`, or else every column, less those excluded or `reserved` for another role."""
    wanted = schema.names() if features is None else named_columns(option, features, schema)
    left_out = {*reserved, *named_columns("exclude", exclude, schema)}
    return [name for name in wanted if name not in left_out]


def is_usable(dtype: pl.DataType) -> bool:
    return is_ordered(dtype) or is_category(dtype) or dtype == pl.Null


def require_usable(names: Sequence[str], schema: pl.Schema) -> None:
    require_columns(names, schema)
    if refused := [name for name in names if not is_usable(schema[name])]:
        raise ColumnError(
            f"Cannot measure {listing(refused)} ({schema[refused[0]]}): a column must hold "
            "numbers, times or categories. Derive such a column, or leave it out."
        )


def require_few_enough(names: Collection[str]) -> None:
    if len(names) > MAX_FEATURES:
        raise LimitError(
            f"{len(names):,} columns are past the limit of {MAX_FEATURES:,}. "
            "Name fewer with features=."
        )


def category_text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Labels as text. pandas holds integer codes with gaps as floats, so 7.0 reads "7"."""
    if not (dtype.is_float() or dtype.is_decimal()):
        return as_category(values)
    values = values.fill_nan(None) if dtype.is_float() else values
    whole = pl.when(values == values.floor()).then(values.cast(pl.Int128, strict=False))
    return pl.coalesce(as_category(whole), as_category(values))


def category_texts(labels: Iterable[Any]) -> list[str]:
    """Labels of any types, spelled as `category_text` spells a column of them."""
    singles = (pl.Series([label]) for label in labels if not isinstance(label, str))
    others = iter([pl.select(category_text(pl.lit(one), one.dtype)).item() for one in singles])
    return [label if isinstance(label, str) else next(others) for label in labels]


@dataclass(frozen=True)
class Kinds:
    """The columns that are read otherwise than their dtype says."""

    categorical: Collection[str] = ()
    """Numbers or dates that are labels."""
    ordered: Mapping[str, list[str]] = field(default_factory=dict)
    """Categories that have an order: their `category_text`, from least to greatest."""

    def declaring(self, schema: pl.Schema, categorical: Names, ordered: Ordered) -> Kinds:
        """These kinds, which a source implies, overruled by a call's options."""
        labels = named_columns("categorical", categorical, schema)
        orders = _orders(ordered, schema)
        if both := [name for name in labels if name in orders]:
            raise OptionError(f"{listing(both)} cannot be both categorical and ordered. Drop one.")
        for name in (*labels, *orders):
            if not (is_category(dtype := schema[name]) or dtype.is_numeric() or dtype == pl.Date):
                raise ColumnError(f"{name!r} is {dtype}, which cannot be categories. Cast it.")
        implied = {n: order for n, order in self.ordered.items() if n in schema and n not in labels}
        orders = implied | orders
        codes = (n for n in (*self.categorical, *labels) if n in schema and n not in orders)
        return Kinds([n for n in dict.fromkeys(codes) if is_ordered(schema[n])], orders)

    def holds_categories(self, name: str, dtype: pl.DataType) -> bool:
        """Whether the column's values are labels, in an order or not."""
        return is_category(dtype) or name in self.categorical or name in self.ordered

    def require_in_order(self, name: str, seen: Iterable[str]) -> None:
        """Refuse categories that an ordered column's order does not place."""
        placed = set(self.ordered[name])
        if strays := [category for category in seen if category not in placed]:
            raise DataError(
                f"{name!r} holds {listing(strays)}, which its order does not list. Add that to "
                f"ordered={{{name!r}: [...]}}, or make it null."
            )


def _orders(ordered: Ordered, schema: pl.Schema) -> dict[str, list[str]]:
    if not isinstance(ordered, Mapping):
        dtypes = {name: schema[name] for name in named_columns("ordered", ordered, schema)}
        for name, dtype in dtypes.items():
            if not isinstance(dtype, pl.Enum):
                raise OptionError(
                    f"{name!r} is {dtype}, which has no order of categories. Give one, as in "
                    f"ordered={{{name!r}: ['low', 'medium', 'high']}}."
                )
        return {n: d.categories.to_list() for n, d in dtypes.items() if isinstance(d, pl.Enum)}
    require_columns(ordered, schema)
    orders = {}
    for name, labels in ordered.items():
        is_list = isinstance(labels, Iterable) and not isinstance(labels, str | set | frozenset)
        orders[name] = texts = category_texts(list(labels)) if is_list else []
        if not texts or None in texts or len(set(texts)) < len(texts):
            raise OptionError(
                f"ordered[{name!r}] must list each category once, from least to greatest."
            )
    return orders


def class_names(classes: pl.Series) -> list[str]:
    """The labels as text, which is how probabilities are named."""
    if isinstance(classes.dtype, pl.Duration | pl.Time):
        return classes.dt.to_string().to_list()
    return classes.cast(pl.String).to_list()


def position_of_class(option: str, label: Any, classes: pl.Series) -> int:
    """Find a class by its value, or by its text as a command line gives it."""
    labels, text = classes.to_list(), str(label).lower() if classes.dtype == pl.Boolean else label
    if label in labels:
        return labels.index(label)
    spellings = [class_names(classes)]
    if classes.dtype.is_numeric():
        spellings.append(
            pl.select(category_text(pl.lit(classes), classes.dtype)).to_series().to_list()
        )
    for names in spellings:
        if text in names:
            return names.index(text)
    raise OptionError(f"{option} names {label!r}, but the classes are {listing(labels)}.")


def positive_position(positive: Any, classes: pl.Series) -> int | None:
    """The class that rates refer to: `positive`, or else the later of two."""
    if positive is None:
        return 1 if len(classes) == 2 else None
    return position_of_class("positive", positive, classes)
