"""The first pass over the rows: which categories and classes occur. Surveys of batches merge."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from plentropy._core.arrays import Array, Floats, distinct
from plentropy._core.exchange import to_arrow
from plentropy._core.limits import MAX_CATEGORIES, MAX_CLASSES
from plentropy._core.threads import in_threads
from plentropy.errors import LimitError
from plentropy.grow.dataset.plan import Plan, ambiguous_task
from plentropy.grow.dataset.reading import THREADED_VALUES, Batch, ColumnValues
from plentropy.grow.targets.base import times
from plentropy.measures.formulas import summed

MAX_INTEGER_CLASSES = 20
SAMPLE_ROWS = 32_768
BLOCK_ROWS = 1 << 17
HASHES = 4_096
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Uniqueness:
    """An integer column's smallest hashes, which repeat as its values do, in any order of rows."""

    hashes: Array
    least: int
    most: int

    @classmethod
    def of(cls, values: Array) -> Uniqueness:
        least, most = (int(values.min()), int(values.max())) if len(values) else (2**64, -(2**64))
        if most - least < len(values) / 2:
            return cls(np.zeros(min(len(values), HASHES), np.uint64), least, most)
        hashes = values.astype(np.uint64) * _SCRAMBLE
        return cls(
            np.partition(hashes, HASHES)[:HASHES].copy() if len(hashes) > HASHES else hashes,
            least,
            most,
        )

    def __add__(self, other: Uniqueness) -> Uniqueness:
        hashes = np.sort(np.concatenate([self.hashes, other.hashes]))[:HASHES]
        return Uniqueness(hashes, min(self.least, other.least), max(self.most, other.most))

    @property
    def share(self) -> float:
        """Distinct values over rows."""
        return len(distinct(self.hashes)) / max(1, len(self.hashes))


@dataclass
class Survey:
    height: int
    left_out: Counter[str]
    dictionaries: dict[int, pa.Array]
    """By position, the values that occur in each coded column."""
    samples: dict[int, Array]
    """The values of every `stride`-th row of each other column."""
    stride: int
    integers: dict[int, Uniqueness]
    labels: pl.Series | None
    totals: Floats
    """For each of `labels`, or else in one column: rows, Σw, and the root of Σw²."""
    largest_target: float
    only_zero_and_one: bool


def survey(batch: Batch, plan: Plan) -> Survey:
    stride = len(batch) // SAMPLE_ROWS | 1  # Odd, so that alternating rows are sampled evenly.
    coded = {at: each for at, each in enumerate(batch.columns) if each.dictionary is not None}
    plain = {at: each for at, each in enumerate(batch.columns) if at not in coded}
    integers = {
        at: each for at, each in plain.items() if plan.schema[plan.columns[at]].is_integer()
    }

    def of_each(columns: dict[int, ColumnValues], work: object) -> dict[int, Array]:
        large = len(batch) * len(columns) > THREADED_VALUES
        return dict(zip(columns, in_threads(work, columns.values(), worthwhile=large), strict=True))  # type: ignore[arg-type]

    y, totals = batch.target, _totals(batch)
    occurs, rates = totals[0].nonzero()[0], rates_of(batch) if plan.numeric else np.zeros(0)
    found = Survey(
        height=len(batch),
        left_out=batch.left_out,
        dictionaries=of_each(coded, _occurring),
        samples=of_each(plain, lambda each: each.known_values(slice(None, None, stride))),
        stride=stride,
        integers=of_each(integers, lambda each: Uniqueness.of(each.known_values())),  # type: ignore[arg-type]
        labels=None if batch.labels is None else batch.labels[occurs.astype(np.uint32)],
        totals=totals if batch.labels is None else totals[:, occurs],
        largest_target=float(max(rates.max(initial=0), -rates.min(initial=0))),
        only_zero_and_one=plan.numeric and bool(((y == 0) | (y == 1)).all()),
    )
    return _within_limits(found, plan)


def rates_of(batch: Batch) -> Floats:
    """A numeric target, per unit of exposure where there is one."""
    exposure = batch.amounts.get("exposure")
    return batch.target if exposure is None else batch.target / exposure


def _occurring(column: ColumnValues) -> pa.Array:
    assert column.dictionary is not None
    occurs = np.zeros(len(column.dictionary), bool)
    occurs[column.known_values(slice(SAMPLE_ROWS))] = True
    if not occurs.all():
        occurs[column.known_values()] = True
    return column.dictionary if occurs.all() else column.dictionary.filter(to_arrow(occurs))


def _totals(batch: Batch) -> Floats:
    count, weight = batch.amounts.get("count"), batch.amounts.get("weight")
    # Squares of very large weights would overflow.
    unit = 1.0 if weight is None else weight.max(initial=0) or 1.0

    def of_block(start: int) -> Floats:
        rows = slice(start, start + BLOCK_ROWS)
        y, copies = batch.target[rows], None if count is None else count[rows]

        def by_class(values: Floats | None) -> Array:
            if batch.labels is None:
                return np.array([len(y) if values is None else values.sum()])
            return np.bincount(y, values, len(batch.labels))

        if weight is None:
            return np.tile(by_class(copies), (3, 1))
        total = times(copies, scaled := weight[rows] / unit)
        return np.array([by_class(copies), by_class(total), by_class(total * scaled)])

    rows, weights, squares = summed(map(of_block, range(0, max(1, len(batch)), BLOCK_ROWS)))
    return np.array([rows, weights * unit, np.sqrt(squares) * unit])


def merge(first: Survey, second: Survey, plan: Plan) -> Survey:
    height, stride = first.height + second.height, max(first.stride, second.stride)
    stride *= 3 if height // stride > 4 * SAMPLE_ROWS else 1
    labels, places = None, np.zeros(2, np.intp)
    if first.labels is not None and second.labels is not None:
        both = pl.concat([first.labels, second.labels])
        labels = both.unique().sort()
        places = labels.search_sorted(both).to_numpy()
    totals = np.zeros((3, 1 if labels is None else len(labels)))
    parts = np.hstack([first.totals, second.totals])
    np.add.at(totals[:2].T, places, parts[:2].T)
    np.hypot.at(totals[2], places, parts[2])
    found = Survey(
        height=height,
        left_out=first.left_out + second.left_out,
        dictionaries={
            at: pc.unique(pa.concat_arrays([each, second.dictionaries[at]]))
            for at, each in first.dictionaries.items()
        },
        samples={
            at: np.concatenate(
                [each.samples[at][:: stride // each.stride] for each in (first, second)]
            )
            for at in first.samples
        },
        stride=stride,
        integers={at: each + second.integers[at] for at, each in first.integers.items()},
        labels=labels,
        totals=totals,
        largest_target=max(first.largest_target, second.largest_target),
        only_zero_and_one=first.only_zero_and_one and second.only_zero_and_one,
    )
    return _within_limits(found, plan)


def _within_limits(found: Survey, plan: Plan) -> Survey:
    dtype, classes = plan.schema[plan.target], found.totals.shape[1]
    is_open = plan.options.task is None and not plan.kinds.holds_categories(plan.target, dtype)
    if is_open and dtype.is_integer() and classes > MAX_INTEGER_CLASSES:
        raise ambiguous_task(plan.target, f"holds more than {MAX_INTEGER_CLASSES} integers")
    if (declared := len(dtype.categories) if isinstance(dtype, pl.Enum) else classes) > MAX_CLASSES:
        raise LimitError(
            f"The target {plan.target!r} has {declared:,} classes or more, past the limit of "
            f"{MAX_CLASSES:,}. If it is an identifier, choose another target; if it is an amount, "
            "say task='regression'; otherwise merge its rare classes."
        )
    for position, categories in found.dictionaries.items():
        if len(categories) > MAX_CATEGORIES and plan.has_labels(position):
            raise LimitError(
                f"{plan.columns[position]!r} has more than {MAX_CATEGORIES:,} categories. "
                "Leave it out with exclude=, or merge its rare values."
            )
    return found
