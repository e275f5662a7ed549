"""A split that the user imposes. It is read as one more column: whether each row fails its test."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import polars as pl

from plentropy._core.columns import column, nan_as_null
from plentropy._core.roles import Kinds, category_text
from plentropy.errors import OptionError


@dataclass(frozen=True)
class Imposed:
    position: int
    """Of the tested feature."""
    fails: pl.Expr | None = None
    """Null where the value is missing. None asks for the feature's best split."""
    cut: float | int | None = None
    """The largest physical value that passes."""
    categories: list[str] | None = None

    @classmethod
    def of(
        cls, split: Mapping[str, Any], features: list[str], schema: pl.Schema, kinds: Kinds
    ) -> Imposed:
        [(name, given)] = split.items()
        if name not in features:
            raise OptionError(
                f"A split on {name!r} cannot be forced, as it is not among the features."
            )
        position, dtype = features.index(name), schema[name]
        if given is None:
            return cls(position)
        if not kinds.holds_categories(name, dtype):
            cut = _physical_cut(name, given, dtype)
            values = nan_as_null(column(name), dtype).to_physical()
            exact = pl.Float64 if dtype.is_float() else pl.Int128
            return cls(position, values.cast(exact) > pl.lit(cut, exact), cut)
        several = isinstance(given, list | tuple | set | frozenset | pl.Series)
        labels = pl.Series(list(given) if several else [given], strict=False)
        texts: list[str] = (
            pl.select(category_text(pl.lit(labels), labels.dtype)).to_series().to_list()
        )
        if not several and texts[0] in (order := kinds.ordered.get(name, [])):
            texts = order[: order.index(texts[0]) + 1]
        return cls(position, ~category_text(column(name), dtype).is_in(texts), None, texts)


def _physical_cut(name: str, given: Any, dtype: pl.DataType) -> float | int:
    try:
        if dtype.is_temporal():
            moment = pl.Series([given])
            moment = moment.str.strptime(dtype) if isinstance(given, str) else moment  # type: ignore[arg-type]
            if (
                isinstance(dtype, pl.Datetime)
                and dtype.time_zone
                and not getattr(moment.dtype, "time_zone", None)
            ):
                moment = moment.cast(pl.Datetime(dtype.time_unit)).dt.replace_time_zone(
                    dtype.time_zone
                )
            if not moment.dtype.is_temporal():
                raise ValueError
            return int(moment.cast(dtype).to_physical().item())
        exact = Fraction(Decimal(str(given)))
        if dtype.is_float():
            return float(pl.Series([float(exact)]).cast(dtype).item())
        scale = dtype.scale if isinstance(dtype, pl.Decimal) else 0
        return math.floor(exact * Fraction(10) ** scale)
    except (ValueError, TypeError, ArithmeticError, pl.exceptions.PolarsError) as error:
        raise OptionError(
            f"{name!r} is {dtype}, so its forced split takes one such value, the largest that goes "
            f"left, and not {given!r}. If it holds labels, name it in categorical=."
        ) from error
