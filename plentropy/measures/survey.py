"""Passes over a table, here or on a cluster: one to place bin edges, and one for each count."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from plentropy._core.columns import column, is_missing, is_ordered
from plentropy._core.threads import in_threads
from plentropy.bins import MAX_BINS, MOST_CODES, Sketch, comparable, default_bins
from plentropy.errors import ColumnError, DataError, require_whole
from plentropy.io.cluster import map_partitions
from plentropy.io.partitions import is_columnar_files, partitions
from plentropy.io.sources import Data
from plentropy.measures.counting import THREADED_ROWS, Coded, Question, added, batches, count

if TYPE_CHECKING:
    from distributed import Client, Future

SLICE_CELLS = 45_000_000
LEAST_SLICE_ROWS = 1_000_000
"""About a row group or more, since a slice decodes every row group that it touches."""

Result = TypeVar("Result")
Sketches = tuple[int, list[Sketch]]
"""The number of rows, and a sketch of each column."""


def require_bins(bins: int | None) -> None:
    if bins is not None:
        require_whole("bins", bins, 2, MAX_BINS)


def kept_rows(frame: pl.LazyFrame, target: str | None, weight: str | None) -> pl.LazyFrame:
    """Leave out the rows that lack a target, and those that weigh nothing."""
    schema = frame.collect_schema()
    if target is not None:
        frame = frame.filter(~is_missing(column(target), schema[target]))
    if weight is not None:
        frame = frame.filter(column(weight).cast(pl.Float64).fill_nan(None) != 0)
    return frame


@dataclass(frozen=True)
class Survey:
    """The rows to measure. `frame` is the scan of `data`."""

    data: Data
    frame: pl.LazyFrame
    target: str | None = None
    weight: str | None = None
    client: Client | None = None

    def __post_init__(self) -> None:
        if self.weight is not None:
            dtype = self.frame.collect_schema()[self.weight]
            if not (dtype.is_numeric() or dtype == pl.Boolean):
                raise ColumnError(
                    f"The weight {self.weight!r} is {dtype}. Give a column of numbers."
                )

    def sketch(self, names: Sequence[str]) -> tuple[int, dict[str, Sketch]]:
        """Count the rows and sketch the ordered columns among `names`. Bad weights are refused."""
        schema = self.frame.collect_schema()
        ordered = {name: schema[name] for name in names if is_ordered(schema[name])}
        if not ordered and self.weight is None:
            return 0, {}
        work = partial(_sketch, dtypes=ordered, weight=self.weight)
        rows, sketches = self._total(list(ordered), work, _both_sketches)
        return rows, dict(zip(ordered, sketches, strict=True))

    def require_sound_weights(self) -> None:
        self.sketch([])

    def coded(self, names: Sequence[str], bins: int | None) -> dict[str, Coded]:
        """How to count each column: an ordered one by bins, any other by labels."""
        schema = self.frame.collect_schema()
        rows, sketches = self.sketch(names)
        coded = {name: Coded(name, schema[name]) for name in names}
        for name, sketch in sketches.items():
            holds_codes = schema[name].is_integer() and sketch.has_at_most(MOST_CODES)
            keeps_codes = holds_codes and (bins is None or name == self.target)
            edges = sketch.edges(MOST_CODES if keeps_codes else bins or default_bins(rows))
            coded[name] = Coded(name, schema[name], edges, is_exact=sketch.has_at_most(len(edges)))
        return coded

    def count(self, question: Question) -> pl.DataFrame:
        asked = [*question.features, question.label, question.given]
        names = [*question.groups, *(each.name for each in asked if each)]
        work = partial(count, question=question._replace(weight=self.weight))
        return self._total(names, work, lambda left, right: added([left, right]))

    def _total(
        self,
        names: list[str],
        work: Callable[[pl.LazyFrame], Result],
        add: Callable[[Result, Result], Result],
    ) -> Result:
        roles = [name for name in (self.target, self.weight) if name is not None]
        frame = self.frame.select(column(name) for name in dict.fromkeys([*names, *roles]))
        arguments = (work, self.target, self.weight)
        if self.client is None:
            return reduce(add, (_on_kept_rows(each, *arguments) for each in self._slices(frame)))
        futures: list[Future[Result]] = map_partitions(
            self.client, self.data, frame, _on_kept_rows, *arguments
        )
        if not futures:
            return _on_kept_rows(frame.clear(), *arguments)
        return reduce(add, (future.result() for future in futures))

    def _slices(self, frame: pl.LazyFrame) -> list[pl.LazyFrame]:
        """Polars reads Parquet far ahead of a slower consumer, and a slice bounds how far."""
        if not is_columnar_files(self.data):
            return [frame]
        rows = max(LEAST_SLICE_ROWS, SLICE_CELLS // frame.collect_schema().len())
        return list(partitions(self.data, frame, rows)) or [frame]


def _on_kept_rows(
    frame: pl.LazyFrame,
    work: Callable[[pl.LazyFrame], Result],
    target: str | None,
    weight: str | None,
) -> Result:
    return work(kept_rows(frame, target, weight))


def _sketch(frame: pl.LazyFrame, dtypes: dict[str, pl.DataType], weight: str | None) -> Sketches:
    read = [
        comparable(column(name), dtype).alias(str(place))
        for place, (name, dtype) in enumerate(dtypes.items())
    ]
    if weight is not None:
        read.append(column(weight).cast(pl.Float64).alias("weight"))
    rows, sketches = 0, dict[int, Sketch]()
    for batch in batches(frame.select(read)):
        weights = None if weight is None else _checked(batch["weight"], weight)
        extend = partial(_extend, sketches, batch, weights)
        in_threads(extend, range(len(dtypes)), worthwhile=batch.height > THREADED_ROWS)
        rows += batch.height
    return rows, [sketches[place] for place in range(len(dtypes))]


def _extend(
    sketches: dict[int, Sketch], batch: pl.DataFrame, weights: pl.Series | None, place: int
) -> None:
    known = sketches.get(place)
    part = Sketch.of(batch[str(place)], weights, known.dropped_bits if known else 0)
    sketches[place] = known + part if known else part


def _both_sketches(left: Sketches, right: Sketches) -> Sketches:
    pairs: Iterable[tuple[Sketch, Sketch]] = zip(left[1], right[1], strict=True)
    return left[0] + right[0], [one + other for one, other in pairs]


def _checked(weights: pl.Series, name: str) -> pl.Series:
    if (bad := weights.filter((weights < 0) | weights.is_infinite())).len():
        raise DataError(
            f"The weight {name!r} holds {bad[0]}. Weights must be finite and not negative."
        )
    return weights
