"""Where a threshold lies between a node's two neighbouring values.

Values come in two kinds: `real`, as Float64, and `whole`, the stored integers of every other type.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from plentropy._core.arrays import Ints
from plentropy.grow.dataset.bins import floats_of, keys_of
from plentropy.grow.dataset.problem import Problem
from plentropy.nodes.conditions import NANOSECONDS

ROUND_SECONDS = (86_400, 3_600, 60, 1)


def kind_of(dtype: pl.DataType) -> str:
    return "real" if dtype.is_float() else "whole"


def values_of(problem: Problem, position: int, keys: Ints) -> pl.Series:
    """The values, or for ordered categories the codes, that some keys stand for."""
    dtype = problem.plan.schema[problem.plan.columns[position]]
    if problem.plan.has_labels(position):
        return pl.Series(keys, dtype=pl.Int128)
    if position in problem.dictionaries:
        return pl.Series(problem.dictionaries[position].take(np.maximum(0, keys - 1))).to_physical()
    if dtype.is_float():
        return pl.Series(floats_of(keys))
    return pl.Series((keys ^ -(2**63)).view(np.uint64) if dtype == pl.UInt64 else keys).cast(
        pl.Int128
    )


def keys_for(problem: Problem, position: int, values: pl.Series) -> Ints:
    """Invert `values_of`."""
    if values.dtype.is_float():
        return keys_of(values.to_numpy())
    if position in problem.dictionaries and not problem.plan.has_labels(position):
        return (
            pl.Series(problem.dictionaries[position])
            .to_physical()
            .search_sorted(values)
            .to_numpy()
            .astype(np.intp)
            + 1
        )
    return (values - values_of(problem, position, np.zeros(1, np.intp))).cast(pl.Int64).to_numpy()


def midpoint(lower: pl.Expr, upper: pl.Expr, kind: str) -> pl.Expr:
    if kind == "whole":
        return lower + (upper - lower) // 2
    return pl.when((middle := (lower + upper) / 2) < upper).then(middle).otherwise(lower)


def lowered_keys(problem: Problem, position: int, lower: Ints, upper: Ints, keys: Ints) -> Ints:
    """Of the ascending `keys`, the last one that is not above each midpoint."""
    low, high, values = (values_of(problem, position, each) for each in (lower, upper, keys))
    middle = pl.select(midpoint(pl.lit(low), pl.lit(high), kind_of(low.dtype))).to_series()
    return np.maximum(
        lower, keys[values.search_sorted(middle, "right").to_numpy().astype(np.intp) - 1]
    )


def threshold_columns(dtypes: dict[str, pl.DataType], *, shortest: bool) -> list[pl.Expr]:
    """`threshold` and `threshold_exact`, from `feature_dtype` and "lower real", "upper whole", etc.

    The threshold is the midpoint, or the number with the fewest digits that parts the same rows.
    """
    doubles, numerals = [pl.lit(None, pl.Float64)], [pl.lit(None, pl.String)]
    for text, dtype in dtypes.items():
        lower, upper = (pl.col(f"{side} {kind_of(dtype)}") for side in ("lower", "upper"))
        own = pl.col("feature_dtype") == text
        if dtype.is_float():
            doubles.insert(0, pl.when(own).then(_real_threshold(lower, upper, dtype, shortest)))
            continue
        whole = _round_whole(lower, upper, dtype) if shortest else midpoint(lower, upper, "whole")
        double = whole.cast(pl.Float64)
        numeral = pl.when(double.abs() >= 2.0**53).then(whole.cast(pl.String))
        if isinstance(dtype, pl.Decimal):
            numeral = _decimal_numeral(whole, dtype.scale)
            double = numeral.cast(pl.Float64)
        elif dtype.is_integer() and not shortest:
            low, high = lower.cast(pl.Float64), upper.cast(pl.Float64)
            double = (
                pl.when((low.abs() < 2.0**51) & (high.abs() < 2.0**51))
                .then((low + high) / 2)
                .otherwise(double)
            )
        doubles.insert(0, pl.when(own).then(double))
        numerals.insert(0, pl.when(own).then(numeral))
    return [pl.coalesce(doubles).alias("threshold"), pl.coalesce(numerals).alias("threshold_exact")]


def _real_threshold(lower: pl.Expr, upper: pl.Expr, dtype: pl.DataType, shortest: bool) -> pl.Expr:
    middle = (lower + upper) / 2

    def stored(value: pl.Expr) -> pl.Expr:
        return value if dtype == pl.Float64 else value.cast(pl.Float32).cast(pl.Float64)

    def rounded(exponent: pl.Expr) -> pl.Expr:
        """Dividing by a whole power of ten gives the double nearest to the decimal. Ties go down."""
        up, down = (10.0 ** (exponent * sign).clip(0, 300) for sign in (1, -1))
        return stored((middle * down / up - 0.501).ceil() * up / down)

    tried = [stored(middle)]
    if shortest:
        # The gap holds a multiple of the largest power of ten within it, and at most one of the next.
        exponent = (upper - lower).log10().floor()
        tried[:0] = rounded(exponent + 1), rounded(exponent)
    elif dtype == pl.Float64:
        # Between 0.1 and 0.2 lies 0.15, not 0.15000000000000002.
        short = rounded(middle.abs().log10().floor() - 13)
        tried.insert(
            0,
            pl.when(
                ((short - middle).abs() <= 2.0 ** (middle.abs().log(2).floor() - 51))
                & (short > lower)
            ).then(short),
        )
    fitting = [
        pl.when(each.is_finite() & (lower <= each) & (each < upper)).then(each) for each in tried
    ]
    threshold = pl.coalesce(*fitting, lower)
    return pl.when(threshold == 0).then(0.0).otherwise(threshold)  # Not −0.


def _round_whole(lower: pl.Expr, upper: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A power of ten divides it, or for times a day, an hour, a minute or a second."""
    middle, steps = midpoint(lower, upper, "whole"), []
    if isinstance(dtype, pl.Datetime | pl.Duration | pl.Time):
        second = 10**9 // (1 if isinstance(dtype, pl.Time) else NANOSECONDS[dtype.time_unit])
        steps = [pl.lit(each * second, pl.Int128) for each in ROUND_SECONDS]
    elif dtype != pl.Date:
        digits = (upper - lower).cast(pl.String).str.len_bytes().clip(1, 38)
        steps = [pl.lit(10, pl.Int128).pow(digits), pl.lit(10, pl.Int128).pow(digits - 1)]
    multiples = [(middle + (step - 1) // 2) // step * step for step in steps]
    return pl.coalesce(
        *(pl.when((lower <= each) & (each < upper)).then(each) for each in multiples), middle
    )


def _decimal_numeral(whole: pl.Expr, scale: int) -> pl.Expr:
    digits = whole.cast(pl.String).str.strip_prefix("-").str.zfill(scale + 1)
    sign = pl.when(whole < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + (digits.str.head(-scale) + "." + digits.str.tail(scale) if scale else digits)
