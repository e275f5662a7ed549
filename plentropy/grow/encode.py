"""Rows as the builder reads them: codes for categories, bins or ranks for ordered values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from plentropy.grow.problem import Problem
from plentropy.grow.survey import DISTINCT_CAP, THREADED_ROWS, Batch, Survey
from plentropy.grow.tally import filled, indices, stacked
from plentropy.parallel import in_threads

COARSE_BINS = 250
FINE_BINS = (256, 16_384)
ROWS_PER_FINE_BIN = 512
CROWDING = 4
CACHED_ROWS = 1 << 17


@dataclass(frozen=True)
class Binning:
    """Bins of an ordered column. `step` fine bins make a coarse one; coarse bin 0 is missing.

    The edges come from a sample, and decide only how fast the exact cut is found.
    """

    edges: pl.Series
    tied: bool
    """Whether each edge has an odd-numbered bin to itself, in which there is nothing to cut."""
    step: int
    even: tuple[float, float] | None = None
    """The start and the bins per unit, where arithmetic can stand in for a search of the edges."""

    @property
    def coarse_bins(self) -> int:
        return len(self.edges) * (2 if self.tied else 1) // self.step + 2

    def bins(self, values: pl.Series) -> pl.Series:
        starts = range(0, max(1, len(values)), CACHED_ROWS)
        return stacked([self._bins(values.slice(start, CACHED_ROWS)) for start in starts]).rechunk()

    def _bins(self, values: pl.Series) -> pl.Series:
        if self.even:
            bins = ((values - self.even[0]) * self.even[1]).clip(0, len(self.edges))
        else:
            bins = self.edges.search_sorted(values, "left")
        if self.tied:
            at_edge = self.edges[bins.clip(upper_bound=len(self.edges) - 1)] == values
            bins = bins * 2 + at_edge.cast(pl.UInt32)
        bins = bins.cast(pl.UInt16) + self.step
        if values.has_nulls():
            bins = (bins * values.is_not_null().cast(pl.UInt16)).fill_null(0)
        return bins


def binnings(problem: Problem, found: Survey) -> list[Binning | None]:
    wanted = min(max(FINE_BINS[0], found.height // ROWS_PER_FINE_BIN), FINE_BINS[1])

    def of(position: int) -> Binning | None:
        if problem.features[position].categories is not None:
            return None
        if len(found.distinct[position]) <= min(COARSE_BINS, DISTINCT_CAP - 1):
            return Binning(found.distinct[position].sort(), len(found.distinct[position]) > 0, 1)
        sample = found.sample[position].drop_nulls().sort()
        repeats = sample.n_unique() <= min(len(sample) // 4, 8 * wanted, FINE_BINS[1])
        quantiles = sample if repeats else sample.gather_every(len(sample) // wanted + 1)
        edges = quantiles.unique(maintain_order=True)
        tied = len(edges) < len(quantiles)
        step = len(edges) * (2 if tied else 1) // COARSE_BINS + 1
        return Binning(edges, tied, step, None if tied else _even_bins(edges))

    return in_threads(of, problem.plan.positions)


def _even_bins(edges: pl.Series) -> tuple[float, float] | None:
    """Bins of equal width serve floats that are spread well enough for none to be crowded."""
    if not edges.dtype.is_float() or len(edges) < COARSE_BINS:
        return None
    trim = len(edges) // 500
    low, high = edges[trim], edges[-1 - trim]
    if not 1e-30 < high - low < 1e30:
        return None
    narrowest = edges.gather_every(len(edges) // 16).diff().min()
    assert isinstance(narrowest, float)
    return (low, len(edges) / (high - low)) if narrowest * 16 * CROWDING > high - low else None


@dataclass
class Columns:
    """One partition's features, by position."""

    values: Sequence[pl.Series]
    """Ordered values in their physical type, with nulls; codes for categories."""
    bins: Sequence[pl.Series]
    """Fine bins; the same codes for categories. Empty where the rows are too few to bin."""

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
    columns = Columns([values for values, _ in pairs], [bins for _, bins in pairs if binned])
    return columns, entries_of(batch.outcome, problem)


def feature_values(values: pl.Series, problem: Problem, position: int) -> pl.Series:
    categories = problem.features[position].categories
    return values if categories is None else _codes(values, categories)


def _codes(values: pl.Series, categories: pl.Series) -> pl.Series:
    """Number values by their place in `categories`, from 1; missing is 0."""
    dtype = pl.UInt16 if len(categories) < 2**16 - 1 else pl.UInt32
    if isinstance(values.dtype, pl.Enum):
        return (values.to_physical().cast(dtype) + 1).fill_null(0).rechunk()
    # Each category is looked up once, under the number that this partition gave it.
    own = categories == "true" if values.dtype == pl.Boolean else categories.cast(values.dtype)
    numbers = own.to_physical().cast(pl.UInt32)
    lookup = filled(0, int(numbers.max() or 0) + 1, dtype)  # type: ignore[arg-type]
    lookup.scatter(numbers, (indices(len(categories)) + 1).cast(dtype))
    return lookup[values.to_physical().cast(pl.UInt32)].fill_null(0).rechunk()


def entries_of(outcome: pl.DataFrame, problem: Problem) -> pl.DataFrame:
    """See `plentropy.grow.entries` for the columns."""
    height, target, classes = outcome.height, outcome["target"], problem.classes
    if classes is None:
        target = target / problem.target_scale
    elif isinstance(target.dtype, pl.Enum | pl.Categorical):
        target = _codes(target, classes) - 1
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


def ranked(columns: Sequence[pl.Series]) -> list[tuple[pl.Series, pl.Series]]:
    """Per column, each value's dense rank from 1 (0 if missing), and the distinct values."""
    if len({len(values) for values in columns}) > 1:
        return in_threads(lambda values: ranked([values])[0], columns)
    frame = pl.DataFrame({str(at): values for at, values in enumerate(columns)}).rechunk()
    results = []
    for values, ranks in zip(frame, frame.select(_DENSE_RANKS), strict=True):
        holder = filled(0, len(ranks) + 1, pl.UInt32).scatter(ranks, indices(len(ranks)))
        results.append((ranks, values[holder.slice(1, int(ranks.max() or 0))]))  # type: ignore[arg-type]
    return results


_DENSE_RANKS = pl.all().rank("dense").fill_null(0)
