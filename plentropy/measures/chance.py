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


def effective_rows(weight: pl.Expr, squares: pl.Expr) -> pl.Expr:
    """Rows of unequal weights are worth (Σw)² / Σw² equal ones, so a lone row is worth one."""
    return (weight**2 / squares).round()


def expected_excess(drawn: pl.Expr, marked: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """E[n ln(n / mean)] for the count n of a contingency cell when the labels are shuffled.

    `drawn` and `marked` are the cell's margins among the table's `rows`, so n is hypergeometric.
    Summed over a table and divided by its rows, this is its expected mutual information in nats.
    """
    mean = drawn * marked / rows
    least = (drawn + marked - rows).clip(0.0)
    spread = (pl.min_horizontal(drawn, marked) - least).ceil().clip(0, SPARSE_TERMS)
    before = pl.int_ranges(0, (spread * (mean < DENSE)).cast(pl.Int64)) + least
    count = before + 1.0
    # Each probability follows from the last by a ratio, so no factorial is needed.
    ratios = (before - drawn) * (before - marked) / (count * (count + (rows - drawn - marked)))
    odds = ratios.list.eval(pl.element().cum_prod())
    terms = (odds * count.list.eval(ENTROPY.term(pl.element()))).list.sum() + ENTROPY.term(least)
    exact = terms / (odds.list.sum() + 1.0) - ENTROPY.term(mean)
    return pl.when(mean < DENSE).then(exact).otherwise(_from_moments(drawn, marked, rows))


def _from_moments(drawn: pl.Expr, marked: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """Taylor's series about the mean, with the fourth moment taken as three variances squared."""
    spread = (1 - drawn / rows) * (1 - marked / rows) * rows / (rows - 1)
    skew = (1 - 2 * drawn / rows) * (1 - 2 * marked / rows) * rows / (rows - 2)
    return spread / 2 + (spread**2 / 4 - spread * skew / 6) / (drawn * marked / rows)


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
