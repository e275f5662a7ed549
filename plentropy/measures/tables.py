"""What the whole-table functions share: choosing columns, checking options, deferring work."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

import polars as pl

from plentropy._core.columns import column, is_category, is_ordered, names_of
from plentropy._core.limits import MAX_FEATURES
from plentropy.errors import ColumnError, LimitError, listing, require_columns

Names: TypeAlias = str | Iterable[str] | None


def is_usable(dtype: pl.DataType) -> bool:
    return is_ordered(dtype) or is_category(dtype) or dtype == pl.Null


def require_usable(names: Sequence[str], schema: pl.Schema) -> None:
    require_columns(names, schema)
    if refused := [name for name in names if not is_usable(schema[name])]:
        raise ColumnError(
            f"Cannot measure {listing(refused)} ({schema[refused[0]]}): a column must hold "
            "numbers, times or categories. Derive such a column, or leave it out."
        )


def chosen_columns(
    schema: pl.Schema, wanted: Names, exclude: Names, *, reserved: Sequence[str] = ()
) -> list[str]:
    """The `wanted` columns, or else every usable one, less those excluded or with another role."""
    excluded = names_of(exclude)
    require_columns([*reserved, *excluded], schema)
    if wanted is None:
        names = [name for name, dtype in schema.items() if is_usable(dtype)]
    else:
        names = names_of(wanted)
    left_out = {*reserved, *excluded}
    names = [name for name in names if name not in left_out]
    require_usable(names, schema)
    if not names:
        raise ColumnError(f"No column is left to measure. The data has: {listing(schema)}.")
    if len(names) > MAX_FEATURES:
        raise LimitError(
            f"{len(names):,} columns is past the limit of {MAX_FEATURES:,}. Name fewer."
        )
    return names


def group_schema(schema: pl.Schema, over: Names, outputs: Collection[str]) -> pl.Schema:
    """The `over` columns, which lead the result and so cannot share a name with its others."""
    names = names_of(over)
    require_columns(names, schema)
    if clashes := [name for name in names if name in outputs]:
        raise ColumnError(f"The result has its own {listing(clashes)}. Rename that `over` column.")
    return pl.Schema({name: schema[name] for name in names})


def group_keys(groups: Sequence[str]) -> list[str]:
    """Working names for the `over` columns, which clash with nothing."""
    return [f"group {position}" for position in range(len(groups))]


def as_group_keys(groups: Sequence[str]) -> list[pl.Expr]:
    return [column(name).alias(key) for name, key in zip(groups, group_keys(groups), strict=True)]


def with_group_names(
    table: pl.DataFrame, groups: Sequence[str], outputs: Iterable[str]
) -> pl.DataFrame:
    keys = group_keys(groups)
    return table.select(*keys, *outputs).rename(dict(zip(keys, groups, strict=True)))


def given_names(*names: str | None) -> list[str]:
    return [name for name in names if name is not None]
