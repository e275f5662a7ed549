"""Bins of the ordered columns. They come from a sample, and decide only how fast a cut is found."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import polars as pl

from plentropy._core.series import (
    TRUE,
    changes,
    filled,
    indices,
    largest,
    narrowed,
    run_lengths,
    stacked,
    starts_of_runs,
    unique,
)
from plentropy._core.threads import in_threads
from plentropy.bins import Grid
from plentropy.grow.problem import Problem
from plentropy.grow.survey import DISTINCT_CAP, Survey

COARSE_BINS = 126
EXACT_BINS = 256
"""A column of fewer values gets a coarse bin for each."""
FINE_BINS = (COARSE_BINS - 1, 16_384)
ROWS_PER_FINE_BIN = 512
CACHED_ROWS = 1 << 17
SPARED_EDGES = 0.7
TIED_SHARE, TIED_TIMES = 0.002, 4
"""A value that fills this much of the sample gets a fine bin to itself."""
COMMON_SHARE = 0.02
"""And from here a coarse one. With more than 50 of these, fine bins could outgrow UInt16."""

Kind = Literal["values", "tied", "ranges"]
"""The edges may be all the values, each have a bin beside the ranges between, or only end these."""


@dataclass(frozen=True)
class Binning:
    """`step` fine bins make a coarse one. Coarse bin 0 holds the missing values alone."""

    edges: pl.Series
    kind: Kind
    grid: Grid | None
    step: int
    fine: pl.Series
    """The fine bin of each edge or range, in order. Some are skipped."""
    single: pl.Series
    """Whether each of those holds one value."""

    @property
    def coarse_bins(self) -> int:
        return largest(self.fine) // self.step + 1

    def settled(self, *, coarse: bool) -> pl.Series:
        """For each fine bin, whether it, or the coarse bin around it, holds one value at most."""
        span, length = self.step if coarse else 1, self.coarse_bins * self.step
        if self.kind == "ranges" or (self.kind == "values" and span == 1):
            return filled(self.kind == "values", length, pl.Boolean)
        run = self.fine.cast(pl.UInt32) // span
        several = stacked([run.filter(~self.single), run.slice(1).filter(~changes(run))])
        runs = filled(True, length // span, pl.Boolean).scatter(several, False)
        return runs[indices(length) // span]

    def bins(self, values: pl.Series) -> pl.Series:
        starts = range(0, max(1, len(values)), CACHED_ROWS)
        return stacked([self._bins(values.slice(start, CACHED_ROWS)) for start in starts]).rechunk()

    def _bins(self, values: pl.Series) -> pl.Series:
        if self.edges.is_empty():
            return filled(0, len(values), pl.UInt16)
        missing = values.is_null() if values.has_nulls() else None
        known = values if missing is None else self.edges.head(1).zip_with(missing, values)
        bins = self.fine[_places(self.edges, self.kind, self.grid, known)]
        return bins if missing is None else filled(0, 1, pl.UInt16).zip_with(missing, bins)


class BinTables:
    """What refinement looks up about the bins, for all features at once."""

    def __init__(self, binnings: Sequence[Binning | None]) -> None:
        def listed(fact: Callable[[Binning], int]) -> pl.Series:
            return pl.Series([fact(each) if each else 0 for each in binnings], dtype=pl.UInt32)

        self.step = listed(lambda each: each.step)
        self.bins = listed(lambda each: each.coarse_bins * each.step)
        self.exact = listed(lambda each: int(each.kind == "values")) > 0
        self._starts = self.bins.cum_sum() - self.bins
        ordered = [each for each in binnings if each]
        self._settled = {
            coarse: stacked([TRUE.clear(), *(each.settled(coarse=coarse) for each in ordered)])
            for coarse in (False, True)
        }

    def settled(self, feature: pl.Series, fine: pl.Series, *, coarse: bool) -> pl.Series:
        """Whether each fine bin, or the coarse one around it, has no cut inside it."""
        return self._settled[coarse][self._starts[feature] + fine]


def _places(edges: pl.Series, kind: Kind, grid: Grid | None, values: pl.Series) -> pl.Series:
    """Which edge or range each value belongs to."""
    places = (
        grid.edges_before(values).cast(pl.UInt32) if grid else edges.head(-1).search_sorted(values)
    )
    if kind != "tied":
        return places
    edge = edges[places]
    return places * 2 + (values >= edge).cast(pl.UInt32) + (values > edge).cast(pl.UInt32)


def binnings(
    problem: Problem, found: Survey, columns: Sequence[pl.Series] | None = None
) -> list[Binning | None]:
    """With the whole `columns` at hand, one that repeats its values gets a fine bin for each."""
    wanted = min(max(FINE_BINS[0], found.height // ROWS_PER_FINE_BIN), FINE_BINS[1])

    def of(position: int) -> Binning | None:
        if problem.features[position].categories is not None:
            return None
        if len(distinct := found.distinct[position]) < min(EXACT_BINS, DISTINCT_CAP):
            return _laid_out(distinct.sort(), "values", found.height, EXACT_BINS)
        sample = found.sample[position].drop_nulls()
        # A column that is nearly all gaps may have left nothing in the sample.
        sample = (sample if len(sample) else distinct).sort(multithreaded=False)
        starts = starts_of_runs(sample)
        seen, times = sample[starts[:-1]], run_lengths(starts)
        common = seen.filter(times > max(1.0, COMMON_SHARE * len(sample)))
        if _likely_values(times) < min(8 * wanted, FINE_BINS[1]):
            known = unique(columns[position]) if columns else seen.clear()
            if 0 < len(known) <= FINE_BINS[1]:
                return _laid_out(known.sort(), "values", found.height, COARSE_BINS, common)
            return _laid_out(seen, "tied", found.height, COARSE_BINS, common)
        edges = sample[_quantile_places(len(sample), wanted)]
        tied = seen.filter(times > max(TIED_TIMES, TIED_SHARE * len(sample)))
        edges = stacked([edges, tied, common]).sort(multithreaded=False)
        edges = edges[starts_of_runs(edges)[:-1]]
        kind: Kind = "tied" if len(tied) or len(common) else "ranges"
        return _laid_out(edges, kind, found.height, COARSE_BINS, common)

    return in_threads(of, problem.plan.positions)


def _likely_values(times: pl.Series) -> float:
    """Chao's estimate of a column's distinct values, from how often a sample showed each."""
    once, twice = int((times == 1).sum()), int((times == 2).sum())
    return len(times) + once * (once - 1) / (2 * twice + 2)


def _laid_out(
    edges: pl.Series, kind: Kind, rows: int, coarse: int, common: pl.Series | None = None
) -> Binning:
    """A `common` value gets a coarse bin to itself, or that bin would always have to be opened."""
    count = 2 * len(edges) + 1 if kind == "tied" else max(1, len(edges))
    step, place = count // coarse + 1, indices(count)
    fine = place + step
    if common is not None and len(common) and step > 1:
        skips, skipped = filled(0, count + 1, pl.UInt32), 0
        alone = _places(edges, kind, None, common)
        for at in sorted({*alone, *(alone + 1)}):
            skips[at] = gap = -(at + skipped) % step
            skipped += gap
        fine += skips.cum_sum().head(count)
    single = place % 2 == 1 if kind == "tied" else filled(kind == "values", count, pl.Boolean)
    grid = Grid.over(edges, rows, spared=SPARED_EDGES if kind == "ranges" else 1.0)
    return Binning(edges, kind, grid, step, fine.cast(pl.UInt16), single)


@lru_cache(maxsize=16)
def _quantile_places(length: int, count: int) -> pl.Series:
    """Bins narrow toward both ends, where a few rows can make the purest side."""
    angle = (indices(count).cast(pl.Float64) + 0.5) * (math.pi / 2 / count)
    return narrowed(angle.sin() ** 2 * length).unique(maintain_order=True)
