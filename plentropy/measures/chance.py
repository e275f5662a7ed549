"""What gain chance alone would give, and how surprising a gain is."""

from __future__ import annotations

import math

import polars as pl

from plentropy.measures.formulas import ENTROPY

DENSE = 20.0
"""From this expected count on, a cell's moments stand in for its exact distribution."""
SPARSE_TERMS = 64
"""A count whose mean is under DENSE goes this far with probability below 1e-14."""
EXACT_FREEDOM = 400


def expected_excess(cells: pl.DataFrame) -> pl.Series:
    """E[n ln(n / mean)] for the count n of a contingency cell when the labels are shuffled.

    `cells` has the margins `drawn` and `marked` and the table's `rows`, so n is hypergeometric.
    Summed over a table and divided by its rows, this is its expected mutual information in nats.
    """
    mean = pl.col("drawn") * pl.col("marked") / pl.col("rows")
    result = cells.select(_from_moments(mean)).to_series()
    sparse = cells.select(mean < DENSE).to_series().arg_true()
    if sparse.is_empty():
        return result
    few = cells[sparse]
    return result.scatter(sparse, _summed_exactly(few["drawn"], few["marked"], few["rows"]))


def _from_moments(mean: pl.Expr) -> pl.Expr:
    """Taylor's series about the mean, with the fourth moment taken as three variances squared."""
    rows = pl.col("rows")
    drawn, marked = pl.col("drawn") / rows, pl.col("marked") / rows
    spread = (1 - drawn) * (1 - marked) * rows / (rows - 1)
    skew = (1 - 2 * drawn) * (1 - 2 * marked) * rows / (rows - 2)
    return spread / 2 + (spread**2 / 4 - spread * skew / 6) / mean


def _summed_exactly(drawn: pl.Series, marked: pl.Series, rows: pl.Series) -> pl.Series:
    count = (drawn + marked - rows).clip(0.0)
    steps = (drawn.zip_with(drawn < marked, marked) - count).ceil().clip(0, SPARSE_TERMS).max()
    # Each probability follows from the last by a ratio, so no factorial is needed.
    odds = count * 0.0 + 1.0
    all_odds, terms = odds, ENTROPY.term(count)
    for _ in range(int(steps)):  # type: ignore[arg-type]
        ways = (drawn - count) * (marked - count)
        count = count + 1.0
        odds = odds * (ways + ways.abs()) / (count * (rows - drawn - marked + count) * 2.0)
        all_odds, terms = all_odds + odds, terms + odds * ENTROPY.term(count)
    return terms / all_odds - ENTROPY.term(drawn * marked / rows)


def chi_square_tail(statistic: pl.Series, freedom: pl.Series) -> pl.Series:
    """P(χ² ≥ statistic) for whole degrees of freedom, given as Float64; 1 where there are none."""
    half, is_odd = statistic / 2, (freedom % 2 == 1).cast(pl.Float64)
    # Q(s + 1, x) = Q(s, x) + x^s e^-x / Γ(s + 1), from Q(0, x) = 0 or Q(1/2, x) = erfc(√x).
    tail = half.sqrt().erfc() * is_odd
    term = (-half).exp() * (half.sqrt() / math.gamma(1.5) * is_odd + (1.0 - is_odd))
    shape = is_odd / 2
    exact = freedom.filter(freedom <= EXACT_FREEDOM)
    for _ in range(int(exact.max() or 0) // 2):  # type: ignore[arg-type]
        tail = tail + term * (shape * 2 < freedom).cast(pl.Float64)
        shape = shape + 1.0
        term = term * half / shape
    # Wilson and Hilferty: the cube root of a χ² of many degrees is normal.
    variance = 2 / (9 * freedom)
    normal = (((statistic / freedom).cbrt() - 1 + variance) / (2 * variance).sqrt()).erfc() / 2
    tail = tail.zip_with(freedom <= EXACT_FREEDOM, normal).clip(0.0, 1.0)
    return tail.set(freedom < 1, 1.0)
