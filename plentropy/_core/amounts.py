"""What `weight=` and `count=` mean, for every function that takes them.

`count` is how many identical rows a row stands for, and `weight` is the relative weight of each of
those. Both are numbers or Booleans. A row whose weight or count is missing or zero is absent, and a
negative or infinite one is an error.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from plentropy._core.columns import column
from plentropy.errors import ColumnError, DataError, OptionError, require_columns


def as_amount(values: pl.Expr) -> pl.Expr:
    """Float64, with 0 for a missing value."""
    return values.cast(pl.Float64).fill_nan(None).fill_null(0.0)


def is_unsound(amount: pl.Expr) -> pl.Expr:
    return (amount < 0) | amount.is_infinite()


def failing(fault: pl.Expr, complaint: str) -> pl.Expr:
    """0.0, or a failed query where `fault` holds, for checks inside a lazy plan.

    An expression cannot raise, but a failed cast quotes the text that it could not convert.
    """
    return pl.when(fault).then(pl.lit(complaint)).cast(pl.Float64).fill_null(0.0)


def checked_amount(values: pl.Expr, what: str) -> pl.Expr:
    """`as_amount` for a lazy plan, which fails on a negative or infinite value."""
    amount = as_amount(values)
    return amount + failing(is_unsound(amount), f"negative or infinite {what}")


@dataclass(frozen=True)
class Amounts:
    """The names of a call's weight and count columns."""

    weight: str | None = None
    count: str | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(n for n in (self.count, self.weight) if n is not None))

    def require_in(self, schema: Mapping[str, pl.DataType]) -> None:
        for option, name in ("weight", self.weight), ("count", self.count):
            if not isinstance(name, str | None):
                raise OptionError(f"{option} must name a column, not a {type(name).__name__}.")
        require_columns(self.names, schema)
        for name in self.names:
            if not (schema[name].is_numeric() or schema[name] in (pl.Boolean, pl.Null)):
                raise ColumnError(
                    f"Weights and counts must be numbers, and {name!r} is {schema[name]}. Cast it."
                )

    def rows(self) -> pl.Expr:
        """How many rows each row stands for."""
        return pl.lit(1.0, pl.Float64) if self.count is None else as_amount(column(self.count))

    def each_weight(self) -> pl.Expr:
        """The weight of each of those rows."""
        return pl.lit(1.0, pl.Float64) if self.weight is None else as_amount(column(self.weight))

    def total_weight(self) -> pl.Expr:
        return self.rows() * self.each_weight()

    def total_squares(self) -> pl.Expr:
        """The sum of those rows' squared weights."""
        return self.rows() * self.each_weight() ** 2

    def is_present(self) -> pl.Expr:
        return pl.all_horizontal(True, *(as_amount(column(name)) != 0 for name in self.names))

    def faults(self) -> list[pl.Expr]:
        """Aggregations: for each of `names`, a value that cannot serve, or null."""
        amounts = [as_amount(column(name)) for name in self.names]
        return [pl.when(is_unsound(amount)).then(amount).min() for amount in amounts]

    def refuse(self, faults: Mapping[str, float | None]) -> None:
        """Raise if the result of `faults` holds a value."""
        for name in self.names:
            if faults[name] is not None:
                raise DataError(
                    f"Weights and counts must be finite and not negative, but {name!r} holds "
                    f"{faults[name]}. Fix those rows or set them to 0."
                )

    def require_sound(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        """Read the columns through, and raise on a value that cannot serve."""
        if self.names:
            self.refuse(frame.lazy().select(self.faults()).collect().row(0, named=True))
