"""Some of the source's rows as NumPy arrays: numbers as they are, and labels as codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from plentropy._core.amounts import Amounts
from plentropy._core.arrays import Array, Flags, Floats
from plentropy._core.columns import is_category, is_missing
from plentropy._core.exchange import stored_values, to_arrow, to_numpy
from plentropy._core.threads import in_threads
from plentropy.errors import DataError
from plentropy.grow.dataset.chunks import Chunks
from plentropy.grow.dataset.dictionaries import dictionary_encoded
from plentropy.grow.dataset.plan import Plan

THREADED_VALUES = 400_000
LONG_CHUNK = 1 << 15
BOOLEANS = to_arrow(np.array([False, True]))


@dataclass
class ColumnValues:
    values: Array | Chunks
    """Numbers, or codes into `dictionary`. Where `known` is false, a number may be anything."""
    known: Flags | None = None
    """Which values are not null, if some are. NaN is missing too."""
    dictionary: pa.Array | None = None
    """Labels, or numbers too wide for 64 bits. Some may not occur."""

    def __getitem__(self, rows: slice) -> ColumnValues:
        return ColumnValues(
            self.values[rows], None if self.known is None else self.known[rows], self.dictionary
        )

    def known_values(self, rows: slice = slice(None)) -> Array:
        """Floats keep their NaN."""
        values = np.asarray(self.values[rows])
        return values if self.known is None else values[self.known[rows]]


@dataclass
class Batch:
    """The usable rows of one stretch of the source."""

    columns: list[ColumnValues]
    target: Array
    """Numbers, or codes of classes."""
    labels: pl.Series | None
    """What the target's codes stand for, where it holds classes."""
    amounts: dict[str, Floats]
    """Those of "count", "weight" and "exposure" that are given."""
    left_out: Counter[str]

    def __len__(self) -> int:
        return len(self.target)

    def __sizeof__(self) -> int:
        """Dask reads it, to know when to spill."""
        arrays = [each.values for each in self.columns]
        return sum(each.nbytes for each in (*arrays, self.target, *self.amounts.values()))

    def pieces(self, count: int) -> Iterator[Batch]:
        for number in range(count):
            rows = slice(len(self) * number // count, len(self) * (number + 1) // count)
            amounts = {role: values[rows] for role, values in self.amounts.items()}
            yield replace(
                self,
                columns=[each[rows] for each in self.columns],
                target=self.target[rows],
                amounts=amounts,
            )


def selection(frame: pl.LazyFrame, plan: Plan, *, from_files: bool) -> pl.LazyFrame:
    """The query whose result `batch_of` takes."""
    columns = [_physical(plan, position) for position in range(len(plan.columns))]
    if from_files:
        # A scan fills a dictionary without ever building the strings.
        for position, name in enumerate(plan.columns):
            if plan.schema[name] == pl.String:
                columns[position] = columns[position].cast(pl.Categorical(pl.Categories.random()))
    if plan.imposed and plan.imposed.fails is not None:
        columns.append(plan.imposed.fails)
    return frame.select(*(each.alias(str(at)) for at, each in enumerate(columns)), *plan.outcome())


def _physical(plan: Plan, position: int) -> pl.Expr:
    dtype, values = plan.schema[plan.columns[position]], plan.values(position)
    if plan.has_labels(position) or not isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128):
        return values
    is_narrow = isinstance(dtype, pl.Decimal) and dtype.precision <= 18
    return values.cast(pl.Int64 if is_narrow else pl.Decimal(38, 0))


def batch_of(frame: pl.DataFrame, plan: Plan) -> Batch:
    frame, left_out = usable(frame, plan)
    series = frame.to_dict()
    amounts: dict[str, Floats] = {
        role: series.pop(role).to_numpy()
        for role in ("count", "weight", "exposure")
        if role in series
    }
    labels = None
    if not plan.numeric and not is_category(series["y"].dtype):
        labels = series["y"].unique().sort()
        series["y"] = labels.search_sorted(series["y"])
    exported = [_exported(each) for each in series.values()]
    large = frame.height * frame.width > THREADED_VALUES
    *columns, target = in_threads(lambda column: column(), exported, worthwhile=large)
    if target.dictionary is not None:
        labels = pl.Series(target.dictionary)
    y = np.asarray(target.values)
    if plan.numeric and not np.isfinite(y).all():
        raise DataError(f"The target {plan.target!r} holds infinity. Filter those rows out.")
    if plan.options.criterion == "poisson" and (y < 0).any():
        raise DataError(f"Poisson needs counts, and {plan.target!r} holds {y.min()}.")
    return Batch(columns, y, labels, amounts, left_out)


def usable(frame: pl.DataFrame, plan: Plan) -> tuple[pl.DataFrame, Counter[str]]:
    """Drop and count the rows that have no target or count for nothing."""
    target, left_out = frame["y"], Counter[str]()
    reasons = {}
    if target.has_nulls() or (target.dtype.is_float() and target.is_nan().any()):
        reasons["missing target"] = is_missing(pl.col("y"), target.dtype)
    for role in "count", "weight", "exposure":
        if role in frame:
            name = getattr(plan.options, role)
            Amounts(name).require_sound(frame[role].to_frame(name))
            reasons[f"zero or nothing in {name}"] = pl.col(role) == 0
    for reason, test in reasons.items():
        if dropped := int((unusable := frame.select(test).to_series()).sum()):
            if (
                reason.endswith(f" in {plan.options.exposure}")
                and (frame["y"].filter(unusable) > 0).any()
            ):
                raise DataError(
                    f"Some rows have events but no exposure in {plan.options.exposure!r}, which no "
                    "rate explains. Fix them or filter them out."
                )
            left_out[reason], frame = dropped, frame.filter(~unusable)
    return frame, left_out


def _exported(series: pl.Series) -> Callable[[], ColumnValues]:
    """Hand a column over, so that threads can work on it without calling Polars."""
    dtype, dictionary = series.dtype, None
    is_number = dtype.is_float() or dtype.is_integer()
    if is_number and series.n_chunks() == 1 and not series.null_count():
        return partial(ColumnValues, series.to_numpy())
    if isinstance(dtype, pl.Enum):
        dictionary = dtype.categories.to_arrow()
    elif isinstance(dtype, pl.Categorical):
        dictionary = dtype.categories.to_series().to_arrow()
    elif dtype == pl.Boolean:
        series, dictionary = series.cast(pl.UInt8), BOOLEANS
    chunks = pa.chunked_array(series if dictionary is None else series.to_physical())
    return partial(_column, chunks, dictionary)


def _column(chunks: pa.ChunkedArray, dictionary: pa.Array | None) -> ColumnValues:
    known = to_numpy(chunks.is_valid()) if chunks.null_count else None
    if pa.types.is_integer(chunks.type) or pa.types.is_floating(chunks.type):
        if dictionary is None and len(chunks) >= LONG_CHUNK * chunks.num_chunks:
            return ColumnValues(Chunks(stored_values(chunks)), known)
        return ColumnValues(to_numpy(chunks), known, dictionary)
    codes, dictionary = dictionary_encoded(chunks)
    return ColumnValues(codes, known, dictionary)
