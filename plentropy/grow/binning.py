"""Bins of the ordered columns. They come from a sample, and decide only how fast a cut is found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import polars as pl

from plentropy.bins import Grid
from plentropy.grow.problem import Problem
from plentropy.grow.survey import DISTINCT_CAP, Survey
from plentropy.parallel import in_threads
from plentropy.series import filled, indices, narrowed, stacked

COARSE_BINS = 126
EXACT_BINS = 255
"""A column of up to this many values gets a coarse bin for each."""
FINE_BINS = (COARSE_BINS - 1, 16_384)
ROWS_PER_FINE_BIN = 512
CACHED_ROWS = 1 << 17
SPARED_EDGES = 0.7


@dataclass(frozen=True)
class Binning:
    """`step` fine bins make a coarse one. Coarse bin 0 holds the missing values alone."""

    edges: pl.Series
    kind: Literal["values", "tied", "ranges"]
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


def binnings(problem: Problem, found: Survey) -> list[Binning | None]:
    wanted = min(max(FINE_BINS[0], found.height // ROWS_PER_FINE_BIN), FINE_BINS[1])

    def of(position: int) -> Binning | None:
        if problem.features[position].categories is not None:
            return None
        if len(distinct := found.distinct[position]) <= min(EXACT_BINS, DISTINCT_CAP - 1):
            edges = distinct.sort()
            return Binning(edges, "values", 1, Grid.over(edges, found.height))
        sample = found.sample[position].drop_nulls()
        # A column that is nearly all gaps may have left nothing in the sample.
        sample = (sample if len(sample) else distinct).sort(multithreaded=False)
        repeats = sample.n_unique() <= min(len(sample) // 4, 8 * wanted, FINE_BINS[1])
        quantiles = sample if repeats else sample[_quantile_places(len(sample), wanted)]
        edges = quantiles.unique(maintain_order=True)
        tied = len(edges) < len(quantiles)
        step = len(edges) * (2 if tied else 1) // COARSE_BINS + 1
        grid = Grid.over(edges, found.height, spared=1.0 if tied else SPARED_EDGES)
        return Binning(edges, "tied" if tied else "ranges", step, grid)

    return in_threads(of, problem.plan.positions)


@lru_cache(maxsize=16)
def _quantile_places(length: int, count: int) -> pl.Series:
    """Bins narrow toward both ends, where a few rows can make the purest side."""
    angle = (indices(count).cast(pl.Float64) + 0.5) * (math.pi / 2 / count)
    return narrowed(angle.sin() ** 2 * length).unique(maintain_order=True)
