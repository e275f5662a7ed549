"""Passes over a table, here or on a cluster, in batches of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import polars as pl

from plentropy._core.amounts import Amounts, as_amount
from plentropy._core.columns import column
from plentropy.features.contingency.counting import Counter, Question, added
from plentropy.features.contingency.sketch import Sketch, sketch_columns
from plentropy.features.study import Study
from plentropy.io.cluster import map_partitions
from plentropy.io.partitions import is_columnar_files, partitions

if TYPE_CHECKING:
    from distributed import Future

BATCH_CELLS = 16_000_000
LEAST_BATCH_ROWS = 10_000
SLICE_CELLS = 45_000_000
LEAST_SLICE_ROWS = 1_000_000
"""About a row group or more, since a slice decodes every row group that it touches."""

Result = TypeVar("Result")


class Sketches(NamedTuple):
    rows: float
    columns: list[Sketch]

    def plus(self, other: Sketches) -> Sketches:
        pairs = zip(self.columns, other.columns, strict=True)
        return Sketches(self.rows + other.rows, [one + another for one, another in pairs])


def sketch_table(
    study: Study, columns: Sequence[pl.Expr], subset: pl.Expr | None = None
) -> list[Sketches]:
    """Sketch `comparable` columns: in all rows, and then in those of the `subset`, if given."""
    read = {str(at): values for at, values in enumerate(columns)}
    work = partial(_sketch, places=list(read))
    read |= {} if subset is None else {"subset": subset}
    return _total(study, read, work, lambda left, right: list(map(Sketches.plus, left, right)))


def count_table(study: Study, question: Question, *, by_group: bool = True) -> pl.DataFrame:
    """See `Counter.table`. The groups have the names of `Study.group_keys`."""
    groups = study.group_keys() if by_group else {}
    read = {place: coded.values for place, coded in question.columns().items()} | groups
    if question.outcome is not None:
        read["total"] = question.outcome.cast(pl.Float64) * study.amounts.total_weight()
    work = partial(_count, question=question, groups=list(groups))
    return _total(study, read, work, lambda left, right: added([left, right]))


def _total(
    study: Study,
    read: Mapping[str, pl.Expr],
    work: Callable[[pl.LazyFrame, Amounts], Result],
    add: Callable[[Result, Result], Result],
) -> Result:
    """Add up the `work` on every partition of the `read` columns."""
    amounts = {f"amount {name}": as_amount(column(name)) for name in study.amounts.names}
    named = {**read, **amounts, "is kept": study.is_kept()}
    frame = study.frame.select(values.alias(name) for name, values in named.items())
    if study.client is None:
        return reduce(add, (work(each, study.amounts) for each in _slices(study, frame)))
    futures: list[Future[Result]] = map_partitions(
        study.client, study.data, frame, work, study.amounts
    )
    if not futures:
        return work(frame.clear(), study.amounts)
    return reduce(add, (future.result() for future in futures))


def _slices(study: Study, frame: pl.LazyFrame) -> list[pl.LazyFrame]:
    """Polars reads Parquet far ahead of a slower consumer, and a slice bounds how far."""
    if not is_columnar_files(study.data):
        return [frame]
    rows = max(LEAST_SLICE_ROWS, SLICE_CELLS // frame.collect_schema().len())
    return list(partitions(study.data, frame, rows)) or [frame]


def _feed(frame: pl.LazyFrame, amounts: Amounts, take: Callable[[pl.DataFrame], None]) -> None:
    """Give `take` the kept rows in at least one batch, with whichever sums are not 1 for each."""
    schema, failures, is_fed = frame.collect_schema(), [], False

    def give(batch: pl.DataFrame) -> bool:
        nonlocal is_fed
        is_fed = True
        try:
            kept = batch if batch["is kept"].all() else batch.filter("is kept")
            take(kept.hstack(_sums(kept, amounts)))
        except Exception as error:  # Polars would change its type.
            failures.append(error)
        return bool(failures)

    # Waiting on `collect_batches` deadlocks when the caller is one of Polars' own threads.
    rows = max(LEAST_BATCH_ROWS, BATCH_CELLS // len(schema))
    frame.sink_batches(give, chunk_size=rows, lazy=True).collect(engine="streaming")
    if not is_fed:
        give(pl.DataFrame(schema=schema))
    if failures:
        raise failures[0]


def _sums(batch: pl.DataFrame, amounts: Amounts) -> list[pl.Series]:
    if not amounts.names:
        return []
    given = pl.DataFrame({name: batch[f"amount {name}"] for name in amounts.names})
    amounts.require_sound(given)
    sums = {} if amounts.count is None else {"rows": amounts.rows()}
    if amounts.weight is not None:
        sums |= {"weight": amounts.total_weight(), "squares": amounts.total_squares()}
    return given.select(**sums).get_columns()


def _count(
    frame: pl.LazyFrame, amounts: Amounts, question: Question, groups: list[str]
) -> pl.DataFrame:
    counter = Counter(question, frame.collect_schema(), groups)
    _feed(frame.with_columns(counter.readers), amounts, counter.add)
    return counter.table()


def _sketch(frame: pl.LazyFrame, amounts: Amounts, places: list[str]) -> list[Sketches]:
    found: dict[int, Sketches] = {}

    def add(batch: pl.DataFrame) -> None:
        for at, part in enumerate(
            [batch, batch.filter("subset")] if "subset" in batch else [batch]
        ):
            rows = float(part["rows"].sum()) if "rows" in part else part.height
            weights = part.get_column("weight" if "weight" in part else "rows", default=None)
            earlier = found.get(at, Sketches(0, []))
            columns = sketch_columns(part.select(places), weights, earlier.columns)
            found[at] = Sketches(earlier.rows + rows, columns)

    _feed(frame, amounts, add)
    return list(found.values())
