"""Reading a feature whose dtype may differ from the one it had in training."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Flags, Floats
from plentropy._core.columns import as_category, column, is_missing, is_ordered
from plentropy._core.roles import category_text
from plentropy.errors import ColumnError, first_few, require_columns
from plentropy.nodes.conditions import NANOSECONDS, Threshold, exact_threshold

EXACT_IN_DOUBLE = 2**53
NANOSECONDS_A_DAY = 86_400 * 10**9
ROWS_A_VALUE, MANY_ROWS = 4, 10_000
_STORED_AS_CODES = (pl.Boolean, pl.Enum, pl.Categorical)
_NUMPY_DTYPES = {
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    *(pl.Float32, pl.Float64),
}


def _family(dtype: pl.DataType) -> object:
    """Within a family a value means the same, whichever dtype holds it."""
    if dtype.is_numeric():
        return "number"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "instant"
    if isinstance(dtype, pl.Datetime | pl.Date):
        return "calendar"
    return dtype.base_type()


def can_stand_for(given: pl.DataType, trained: pl.DataType) -> bool:
    return given == trained or _family(given) == _family(trained)


def checked(frame: pl.LazyFrame, features: Mapping[str, pl.DataType]) -> pl.LazyFrame:
    """Report every absent or harmfully retyped feature at once, or return `frame` fit to score.

    A column with no values has whatever dtype its reader guessed, so it gets the trained one.
    """
    schema = frame.collect_schema()
    retyped = [
        name
        for name, trained in features.items()
        if name in schema and not can_stand_for(schema[name], trained)
    ]
    faults = [
        f"{name!r} is {_brief(schema[name])} but was {_brief(features[name])} in training"
        for name in retyped
        if frame.select(column(name))
        .filter(~is_missing(column(name), schema[name]))
        .head(1)
        .collect()
        .height
    ]
    problems = []
    try:
        require_columns(features, schema)
    except ColumnError as absent:
        problems.append(str(absent))
    if faults:
        problems.append(f"Column {first_few(faults, '; ')}. Cast to the training dtype.")
    if problems:
        raise ColumnError(" ".join(problems))
    return frame.with_columns(pl.lit(None, features[name]).alias(name) for name in retyped)


def features_of(frame: pl.DataFrame, features: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """`checked` for a table in memory, which costs no query when all is well."""
    if all(
        name in frame and can_stand_for(frame.get_column(name).dtype, trained)
        for name, trained in features.items()
    ):
        return frame
    return checked(frame.lazy(), features).collect()


def _brief(dtype: pl.DataType) -> str:
    return "Enum" if isinstance(dtype, pl.Enum) else str(dtype)


def category_values(name: str, given: pl.DataType, trained: pl.DataType) -> pl.Expr:
    """The column as text, or as a dictionary of text, spelled as it was in training."""
    values = column(name)
    if _family(given) == "text":
        return values
    if trained.is_integer():
        return category_text(values, given)
    return as_category(values.cast(trained, strict=False))


def per_distinct_value(values: pl.Series, function: pl.Expr) -> Array | None:
    """A function of one column, worked out once for each value. None unless that is quicker.

    It is for dictionaries, Booleans and integer codes, whose values number a small table.
    """
    if len(values) < MANY_ROWS or values.null_count() == len(values):
        return None
    dtype = values.dtype
    if not (dtype.is_integer() or dtype.is_float() or isinstance(dtype, _STORED_AS_CODES)):
        return None
    distinct = unnamed(values).unique()
    numbers = distinct.cast(pl.Float64) if dtype.is_numeric() else _codes(distinct)
    known = numbers.drop_nulls().to_numpy()
    if not ((known >= 0) & (known < len(values) / ROWS_A_VALUE) & (known == np.floor(known))).all():
        return None
    listed = distinct.drop_nulls().extend_constant(None, 1).alias(values.name)
    results = listed.to_frame().select(function.alias("")).to_series()
    places = np.zeros(int(known.max()) + 1, np.intp)
    places[known.astype(np.intp)] = np.arange(len(known))
    found = results[places][_codes(unnamed(values))]
    return (found.fill_null(results[-1]) if found.has_nulls() else found).to_numpy()


def _codes(values: pl.Series) -> pl.Series:
    return values.to_physical().cast(pl.UInt32)


def unnamed(values: pl.Series) -> pl.Series:
    """Many methods of a Series find it by name, which fails for a name such as `^a$`."""
    return values.alias("")


def is_plain(values: pl.Series) -> bool:
    """Whether a column holds numbers that NumPy can read where they lie."""
    return type(values.dtype) in _NUMPY_DTYPES and not values.has_nulls()


def lacking(values: pl.Series) -> Flags:
    """Which values are missing."""
    if values.dtype.is_float():
        missing: Flags = np.isnan(values.to_numpy())
        return missing
    return (
        unnamed(values).is_null().to_numpy() if values.has_nulls() else np.zeros(len(values), bool)
    )


def count_lacking(values: pl.Series) -> int:
    if not values.dtype.is_float():
        return values.null_count()
    if not is_plain(values):
        return values.null_count() + int(unnamed(values).is_nan().sum())
    # One NaN makes the least value NaN, which is quicker to find than a count.
    return (
        int(np.count_nonzero(lacking(values))) if np.isnan(values.to_numpy().min(initial=0)) else 0
    )


class ExactOrder(NamedTuple):
    """Float64 values and thresholds that compare exactly as a column and its tests do."""

    values: pl.Expr
    thresholds: Floats
    ranked: bool = False


def ordered_values(
    name: str, given: pl.DataType, trained: pl.DataType, tests: pl.DataFrame
) -> ExactOrder:
    """Missing values come out as null or NaN. Tests with no threshold get infinity."""
    values, numerals = column(name), tests.get_column("threshold_exact")
    doubles = tests.get_column("threshold").to_numpy()
    doubles = np.where(np.isnan(doubles), math.inf, doubles)
    if not is_ordered(trained):
        return ExactOrder(pl.when(values.is_not_null()).then(0.0).cast(pl.Float64), doubles)
    if isinstance(trained, pl.Date):
        values, given = values.cast(pl.Date), trained
    scale = unit_of(trained, counted=False) / unit_of(given, counted=True)
    small = ((np.abs(doubles) < EXACT_IN_DOUBLE) | np.isinf(doubles)).all()
    if small and scale == 1 and not (given.is_decimal() or numerals.null_count() < len(doubles)):
        return ExactOrder(values.to_physical().cast(pl.Float64), doubles)
    exact = [exact_threshold(*each) for each in zip(doubles.tolist(), numerals, strict=True)]
    if given.is_float():
        return ExactOrder(values.cast(pl.Float64), np.array([_double_at_most(t) for t in exact]))
    # Doubles cannot tell these values apart, so each is replaced by its rank among the cuts.
    cuts = [_count_at_most(each, scale, as_written=given.is_decimal()) for each in exact]
    edges = sorted({int(cut) for cut in cuts if math.isfinite(cut)})
    ranks = {edge: float(rank) for rank, edge in enumerate(edges)}
    counts = values.to_physical().cast(pl.Int128)
    rank = pl.lit(pl.Series(edges, dtype=pl.Int128)).search_sorted(counts, side="left")
    return ExactOrder(
        pl.when(values.is_not_null()).then(rank.cast(pl.Float64)),
        np.array([ranks[int(cut)] if math.isfinite(cut) else cut for cut in cuts]),
        ranked=True,
    )


def unit_of(dtype: pl.DataType, *, counted: bool) -> Fraction:
    """The size of a threshold's unit or, if `counted`, of one step of the stored integer."""
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return Fraction(NANOSECONDS[dtype.time_unit])
    if isinstance(dtype, pl.Decimal) and counted:
        return Fraction(1, 10**dtype.scale)
    return Fraction(NANOSECONDS_A_DAY if isinstance(dtype, pl.Date) else 1)


def _double_at_most(threshold: Threshold | None) -> float:
    assert threshold is not None
    double = float(threshold)
    rounded_up = isinstance(threshold, int) and double > threshold
    return math.nextafter(double, -math.inf) if rounded_up else double


def _count_at_most(threshold: Threshold | None, scale: Fraction, *, as_written: bool) -> float:
    """The largest stored integer that passes; infinite where every one does, or none."""
    assert threshold is not None
    if isinstance(threshold, float) and math.isinf(threshold):
        return threshold
    # The decimal 0.3 must pass `<= 0.3`, though the double 0.3 lies just below it.
    cut = math.floor(Fraction(Decimal(str(threshold)) if as_written else threshold) * scale)
    return cut if -(2**127) <= cut < 2**127 else math.inf if cut > 0 else -math.inf
