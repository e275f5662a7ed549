"""Rows as the builder reads them: codes for categories, and bins for ordered values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from plentropy._core.series import filled, indices, largest
from plentropy._core.threads import in_threads
from plentropy.grow.binning import Binning
from plentropy.grow.problem import Problem
from plentropy.grow.survey import THREADED_ROWS, Batch


@dataclass
class Columns:
    """One partition's features, by position."""

    values: Sequence[pl.Series]
    """Ordered values in their physical type, with nulls; codes for categories."""
    bins: Sequence[pl.Series]
    """Fine bins; the same as `values` for categories, and where the rows are too few to bin."""

    def take(self, rows: pl.Series, *, with_bins: bool) -> Columns:
        def gathered(columns: Sequence[pl.Series]) -> list[pl.Series]:
            large = len(rows) > THREADED_ROWS
            return in_threads(lambda at: columns[at][rows], range(len(columns)), worthwhile=large)

        return Columns(gathered(self.values), gathered(self.bins) if with_bins else [])


def encode(
    batch: Batch, problem: Problem, binned: list[Binning | None] | None
) -> tuple[Columns, pl.DataFrame]:
    """Return the features, and one entry per row, all in slot 0."""

    def of(position: int) -> tuple[pl.Series, pl.Series]:
        values = feature_values(batch.values[position], problem, position)
        binning = binned[position] if binned else None
        return values, values if binning is None else binning.bins(values)

    large = batch.outcome.height > THREADED_ROWS
    pairs = in_threads(of, problem.plan.positions, worthwhile=large)
    columns = Columns([values for values, _ in pairs], [bins for _, bins in pairs])
    return columns, entries_of(batch.outcome, problem)


def feature_values(values: pl.Series, problem: Problem, position: int) -> pl.Series:
    categories = problem.features[position].categories
    return values if categories is None else _codes(values, categories)


def _codes(values: pl.Series, categories: pl.Series) -> pl.Series:
    """Number values by their place in `categories`, from 1; missing is 0."""
    dtype = (
        pl.UInt8 if len(categories) < 255 else pl.UInt16 if len(categories) < 65_535 else pl.UInt32
    )
    if isinstance(values.dtype, pl.Enum):
        return (values.to_physical().cast(dtype) + 1).fill_null(0).rechunk()
    # Each category is looked up once, under the number that this partition gave it.
    own = categories == "true" if values.dtype == pl.Boolean else categories.cast(values.dtype)
    numbers = own.to_physical().cast(pl.UInt32)
    lookup = filled(0, largest(numbers) + 1, dtype)
    lookup.scatter(numbers, (indices(len(categories)) + 1).cast(dtype))
    codes = lookup[values.to_physical().cast(pl.UInt32)]
    return (codes.fill_null(0) if codes.has_nulls() else codes).rechunk()


def entries_of(outcome: pl.DataFrame, problem: Problem) -> pl.DataFrame:
    """See `plentropy.grow.entries` for the columns."""
    height, target, classes = outcome.height, outcome["target"], problem.classes
    if classes is None:
        target = target / problem.target_scale
    elif isinstance(target.dtype, pl.Enum | pl.Categorical):
        target = _codes(target, classes).cast(pl.UInt16) - 1
    else:
        target = classes.search_sorted(target).cast(pl.UInt16)
    columns = {"slot": filled(0, height, pl.UInt32), "row": indices(height), "target": target}
    if "rows" in outcome.columns:
        columns["rows"] = outcome["rows"]
    factors = [outcome["weight"]] if "weight" in outcome.columns else []
    if problem.class_weights:
        factors.append(pl.Series(problem.class_weights)[target.cast(pl.UInt32)])
    if factors:
        weight = factors[0] * problem.weight_scale
        for factor in [*factors[1:], *([outcome["rows"]] if "rows" in columns else [])]:
            weight = weight * factor
        columns["weight"] = weight
    return pl.DataFrame(columns)
