"""The value that an expression counts for each row, from which its labels can be read again.

Polars counts integers about twice as fast as text or structs, so a pair of labels is packed into
one. Each part is the label itself, or its hash.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl


class Key(NamedTuple):
    values: pl.Expr
    """Null for a row that is left out."""
    parts: Callable[[pl.Expr], list[pl.Expr]]
    """Splits a key into one for each argument."""


def target_key(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An integer of at most 64 bits for each label, and null for a missing one."""
    is_whole = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)
    if is_whole or dtype.is_temporal() or isinstance(dtype, pl.Boolean | pl.Enum | pl.Categorical):
        return label.to_physical()
    return pl.when(label.is_not_null()).then(label.hash())


def cell_key(
    label: pl.Expr, dtype: pl.DataType, others: Sequence[Sequence[pl.Expr]], *, is_target: bool
) -> Key:
    """Three arguments do not fit in an integer, and none of them may be a target."""
    if len(others) == 2:
        triple = _together([each.hash() for each in (label, *map(_together, others))])
        return Key(triple, lambda key: [key.struct.field(name) for name in "012"])
    first = target_key(label, dtype) if is_target else label.hash()
    if not others:
        return Key(first, lambda key: [key])
    second = _together(others[0]).hash()
    whole: pl.DataType
    if is_target and dtype in (pl.Boolean, pl.Int8, pl.UInt8):
        whole, size, second = pl.UInt64(), 1 << 56, second & ((1 << 56) - 1)
    else:
        whole, size = pl.UInt128(), 1 << 64
    step = pl.lit(size, whole)
    pair = first.cast(whole, wrap_numerical=True) * step + second.cast(whole)
    return Key(pair, lambda key: [part.cast(pl.UInt64) for part in (key // step, key % step)])


def _together(columns: Sequence[pl.Expr]) -> pl.Expr:
    if len(columns) == 1:
        return columns[0]
    return pl.struct(each.alias(str(at)) for at, each in enumerate(columns))
