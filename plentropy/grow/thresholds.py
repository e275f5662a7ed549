"""Where a threshold lies between a node's two neighbouring values.

Values come in two kinds: `real`, as Float64, and `whole`, the stored integers of every other type.
The rules serve NumPy arrays and the expressions of `split_query` alike.
"""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from plentropy._core.arrays import Ints
from plentropy.grow.dataset.bins import floats_of, keys_of
from plentropy.grow.dataset.problem import Problem
from plentropy.measures.formulas import Values, either, log2
from plentropy.nodes.conditions import NANOSECONDS

ROUND_SECONDS = (1, 60, 3_600, 86_400)
EXACT_HALVES = 2**51
"""Below this, a double holds any whole number or half of one."""
_POWERS = np.array([float(10**exponent) for exponent in range(301)])


def kind_of(dtype: pl.DataType) -> str:
    return "real" if dtype.is_float() else "whole"


def values_of(problem: Problem, position: int, keys: Ints) -> pl.Series:
    """The values, or for ordered categories the codes, that some keys stand for."""
    dtype = problem.plan.schema[problem.plan.columns[position]]
    if problem.plan.has_labels(position):
        return pl.Series(keys, dtype=pl.Int128)
    if position in problem.dictionaries:
        return pl.Series(problem.dictionaries[position]).to_physical()[np.maximum(0, keys - 1)]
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


def midpoint(lower: Values, upper: Values, kind: str) -> Values:
    if kind == "whole":
        return lower // 2 + upper // 2 + (lower % 2) * (upper % 2)  # No step can overflow.
    return either((middle := (lower + upper) / 2) < upper, middle, lower)


def lowered_keys(problem: Problem, position: int, lower: Ints, upper: Ints, keys: Ints) -> Ints:
    """Of the ascending `keys`, the last one that is not above each midpoint."""
    low, high, values = (values_of(problem, position, each) for each in (lower, upper, keys))
    middle = pl.select(midpoint(pl.lit(low), pl.lit(high), kind_of(low.dtype))).to_series()
    return np.maximum(
        lower, keys[values.search_sorted(middle, "right").to_numpy().astype(np.intp) - 1]
    )


def threshold_columns(dtypes: dict[str, pl.DataType], *, shortest: bool) -> list[pl.Expr]:
    """`threshold` and `threshold_exact`, from `feature_dtype`, "lower real", "upper whole", etc."""
    doubles: list[pl.Expr] = [pl.lit(None, pl.Float64)]
    numerals: list[pl.Expr] = [pl.lit(None, pl.String)]
    for text, dtype in dtypes.items():
        lower, upper = (pl.col(f"{side} {kind_of(dtype)}") for side in ("lower", "upper"))
        own, double = pl.col("feature_dtype") == text, threshold(lower, upper, dtype, shortest)
        if not dtype.is_float():
            whole = _whole_threshold(lower, upper, dtype, shortest)
            numeral: pl.Expr = pl.when(double.abs() >= 2.0**53).then(whole.cast(pl.String))
            if isinstance(dtype, pl.Decimal):
                numeral = _decimal_numeral(whole, dtype.scale)
                double = numeral.cast(pl.Float64)
            numerals.insert(0, pl.when(own).then(numeral))
        doubles.insert(0, pl.when(own).then(double))
    return [pl.coalesce(doubles).alias("threshold"), pl.coalesce(numerals).alias("threshold_exact")]


def threshold(lower: Values, upper: Values, dtype: pl.DataType, shortest: bool) -> Values:
    """The midpoint, or the number with the fewest digits that parts the same rows, as a double."""
    if dtype.is_float():
        return _real_threshold(lower, upper, dtype, shortest)
    double = _double(_whole_threshold(lower, upper, dtype, shortest))
    if shortest or not dtype.is_integer():
        return double
    low, high = _double(lower), _double(upper)
    return either((abs(low) < EXACT_HALVES) & (abs(high) < EXACT_HALVES), (low + high) / 2, double)


def _real_threshold(lower: Values, upper: Values, dtype: pl.DataType, shortest: bool) -> Values:
    middle = (lower + upper) / 2

    def stored(value: Values) -> Values:
        return value if dtype == pl.Float64 else _double(value, single=True)

    def rounded(exponent: Values) -> Values:
        """Dividing by a power of ten gives the double nearest to the decimal. Ties go down."""
        up, down = _power_of_ten(exponent, "real"), _power_of_ten(-exponent, "real")
        return stored(-_floor(0.501 - middle * down / up) * up / down)

    tried = [stored(middle)]
    if shortest:
        # The gap holds a multiple of the largest power of ten in it, and at most one of the next.
        exponent = _exponent(upper - lower)
        tried += rounded(exponent), rounded(exponent + 1)
    elif dtype == pl.Float64:
        # Between 0.1 and 0.2 lies 0.15, not 0.15000000000000002.
        short = rounded(_exponent(abs(middle)) - 13)
        is_near = abs(short - middle) <= 2.0 ** (_floor(log2(abs(middle))) - 51)
        tried.append(either(is_near & (short > lower), short, math.inf))
    found = _last_within(lower, upper, lower, tried)
    return either(found == 0, 0.0, found)  # Not −0.


def _whole_threshold(lower: Values, upper: Values, dtype: pl.DataType, shortest: bool) -> Values:
    """At its shortest a power of ten divides it, or for times a day, hour, minute or second."""
    middle, steps = midpoint(lower, upper, "whole"), []
    if not shortest:
        return middle
    if isinstance(dtype, pl.Datetime | pl.Duration | pl.Time):
        second = 10**9 // (1 if isinstance(dtype, pl.Time) else NANOSECONDS[dtype.time_unit])
        steps = [each * second for each in ROUND_SECONDS]
    elif dtype != pl.Date:
        exponent = _exponent(_double(upper // 2 - lower // 2) * 2 + _double(upper % 2 - lower % 2))
        steps = [_power_of_ten(exponent, "whole"), _power_of_ten(exponent + 1, "whole")]
    tried = [(middle + (step - 1) // 2) // step * step for step in steps]
    return _last_within(lower, upper, middle, tried)


def _last_within(lower: Values, upper: Values, found: Values, tried: list[Values]) -> Values:
    for each in tried:
        found = either((lower <= each) & (each < upper) & (_double(each) > -math.inf), each, found)
    return found


def _exponent(size: Values) -> Values:
    """Of the largest power of ten up to a size. The nudge makes every logarithm agree on 1000."""
    return _floor(log2(size) * math.log10(2) + 1e-9)


def _power_of_ten(exponent: Values, kind: str) -> Values:
    """Looked up, as `pow` may be off by a bit. Negative exponents give 1."""
    if isinstance(exponent, pl.Expr):
        whole = [10**each for each in range(39)]
        table = pl.Series(_POWERS) if kind == "real" else pl.Series(whole, dtype=pl.Int128)
        return pl.lit(table).gather(exponent.fill_nan(0).clip(0, len(table) - 1).cast(pl.UInt32))
    powers = _POWERS if kind == "real" else _POWERS[:19].astype(np.int64)
    return powers.take(exponent.astype(np.intp), mode="clip")


def _floor(values: Values) -> Values:
    return values.floor() if isinstance(values, pl.Expr) else np.floor(values)


def _double(values: Values, *, single: bool = False) -> Values:
    """With `single`, by way of Float32."""
    if isinstance(values, pl.Expr):
        return (values.cast(pl.Float32) if single else values).cast(pl.Float64)
    return (values.astype(np.float32) if single else values).astype(float, copy=False)


def _decimal_numeral(whole: pl.Expr, scale: int) -> pl.Expr:
    digits = whole.cast(pl.String).str.strip_prefix("-").str.zfill(scale + 1)
    sign = pl.when(whole < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + (digits.str.head(-scale) + "." + digits.str.tail(scale) if scale else digits)
