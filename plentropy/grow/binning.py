"""Bins of the ordered columns. They come from a sample, and decide only how fast a cut is found."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import polars as pl

from plentropy.bins import Grid
from plentropy.grow.problem import Problem
from plentropy.grow.survey import DISTINCT_CAP, Survey
from plentropy.parallel import in_threads
from plentropy.series import filled, indices, narrowed, stacked, starts_of_runs, unique

COARSE_BINS = 126
EXACT_BINS = 256
"""A column of fewer values gets a coarse bin for each."""
FINE_BINS = (COARSE_BINS - 1, 16_384)
ROWS_PER_FINE_BIN = 512
CACHED_ROWS = 1 << 17
SPARED_EDGES = 0.7
UNSEEN_SHARE = 0.2
TIED_SHARE = 0.005
"""Fewer repeated edges than this are coincidences."""

Kind = Literal["values", "tied", "ranges"]


@dataclass(frozen=True)
class Binning:
    """`step` fine bins make a coarse one. Coarse bin 0 holds the missing values alone."""

    edges: pl.Series
    kind: Kind
    """With "values", each bin holds one value; with "tied", every second bin holds just an edge."""
    step: int
    grid: Grid | None

    @property
    def coarse_bins(self) -> int:
        return len(self.edges) * (2 if self.kind == "tied" else 1) // self.step + 2

    def bins(self, values: pl.Series) -> pl.Series:
        starts = range(0, max(1, len(values)), CACHED_ROWS)
        return stacked([self._bins(values.slice(start, CACHED_ROWS)) for start in starts]).rechunk()

    def _bins(self, values: pl.Series) -> pl.Series:
        if self.edges.is_empty():
            return filled(0, len(values), pl.UInt16)
        missing = values.is_null() if values.has_nulls() else None
        known = values if missing is None else self.edges.head(1).zip_with(missing, values)
        if self.grid:
            bins = self.grid.edges_before(known)
        else:
            bins = self.edges.head(-1).search_sorted(known, "left").cast(pl.UInt16)
        if self.kind == "tied":
            edge = self.edges[bins]
            bins = bins * 2 + (known >= edge).cast(pl.UInt16) + (known > edge).cast(pl.UInt16)
        bins += self.step
        return bins if missing is None else filled(0, 1, pl.UInt16).zip_with(missing, bins)


def binnings(
    problem: Problem, found: Survey, columns: Sequence[pl.Series] | None = None
) -> list[Binning | None]:
    """With the whole `columns` at hand, one that repeats its values gets a fine bin for each."""
    wanted = min(max(FINE_BINS[0], found.height // ROWS_PER_FINE_BIN), FINE_BINS[1])

    def binning(edges: pl.Series, kind: Kind, coarse: int = COARSE_BINS) -> Binning:
        step = len(edges) * (2 if kind == "tied" else 1) // coarse + 1
        grid = Grid.over(edges, found.height, spared=SPARED_EDGES if kind == "ranges" else 1.0)
        return Binning(edges, kind, step, grid)

    def of(position: int) -> Binning | None:
        if problem.features[position].categories is not None:
            return None
        if len(distinct := found.distinct[position]) < min(EXACT_BINS, DISTINCT_CAP):
            return binning(distinct.sort(), "values", EXACT_BINS)
        sample = found.sample[position].drop_nulls()
        # A column that is nearly all gaps may have left nothing in the sample.
        sample = (sample if len(sample) else distinct).sort(multithreaded=False)
        times = starts_of_runs(sample).diff().slice(1)
        # Good and Turing: values seen once tell the share of rows whose value was not seen.
        few_unseen = (times == 1).sum() < UNSEEN_SHARE * len(sample)
        repeats = few_unseen and len(times) < min(4 * wanted, FINE_BINS[1])
        if repeats and columns and len(values := unique(columns[position])) <= FINE_BINS[1]:
            return binning(values.sort(), "values")
        quantiles = sample if repeats else sample[_quantile_places(len(sample), wanted)]
        edges = quantiles.unique(maintain_order=True)
        tied = len(edges) < len(quantiles) * (1 - TIED_SHARE)
        return binning(edges, "tied" if tied else "ranges")

    return in_threads(of, problem.plan.positions)


@lru_cache(maxsize=16)
def _quantile_places(length: int, count: int) -> pl.Series:
    """Bins narrow toward both ends, where a few rows can make the purest side."""
    angle = (indices(count).cast(pl.Float64) + 0.5) * (math.pi / 2 / count)
    return narrowed(angle.sin() ** 2 * length).unique(maintain_order=True)
