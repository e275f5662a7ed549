"""Every measure of how `value` and `label` depend on each other, from a count table."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from plentropy.measures.chance import chi_square_tail, effective_rows, expected_excess
from plentropy.measures.formulas import BITS_PER_NAT, ENTROPY, GINI, cost_of_totals
from plentropy.measures.labels import bits_of_totals, ratio, snapped, snapped_signed

WEIGHT, SQUARES = pl.col("weight"), pl.col("squares")


def dependence(counts: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One row per `keys` and feature: its `weight`, entropies, gains and significance."""
    names = [*keys, "feature"]
    tables = counts.select(names).unique().with_row_index("table")
    cells = counts.drop("rows").join(tables, on=names, nulls_equal=True).lazy()
    values = cells.group_by("table", "value").agg(
        WEIGHT.sum(),
        SQUARES.sum(),
        entropy_terms=ENTROPY.term(WEIGHT).sum(),
        gini_terms=GINI.term(WEIGHT).sum(),
    )
    margins = pl.collect_all([values, cells.group_by("table", "label").agg(WEIGHT.sum())])
    values, classes = (margin.lazy() for margin in margins)
    of_values = values.group_by("table").agg(
        WEIGHT.sum(),
        rows=effective_rows(WEIGHT.sum(), SQUARES.sum()),
        values=pl.len().cast(pl.Float64),
        value_bits=bits_of_totals(WEIGHT),
        entropy_left=ENTROPY.cost(WEIGHT, pl.col("entropy_terms")).sum(),
        gini_left=GINI.cost(WEIGHT, pl.col("gini_terms")).sum(),
    )
    of_classes = classes.group_by("table").agg(
        classes=pl.len().cast(pl.Float64),
        label_bits=bits_of_totals(WEIGHT),
        gini=cost_of_totals(GINI, WEIGHT),
    )
    sums = of_values.join(of_classes, on="table").collect()
    sums = sums.join(_chance_gain(sums, values, classes), on="table").join(tables, on="table")
    gain, value_bits = pl.col("gain"), pl.col("value_bits")
    scored = sums.with_columns(
        gain=snapped(pl.col("label_bits") - pl.col("entropy_left") / WEIGHT),
        gini_gain=snapped((pl.col("gini") - pl.col("gini_left")) / WEIGHT),
    )
    return scored.with_columns(
        gain_ratio=ratio(gain, value_bits),
        symmetric_uncertainty=ratio(2 * gain, value_bits + pl.col("label_bits")),
        adjusted_gain=snapped_signed(gain - pl.col("chance")),
        p_value=_p_values(scored),
    )


def _chance_gain(sums: pl.DataFrame, values: pl.LazyFrame, classes: pl.LazyFrame) -> pl.DataFrame:
    """The mean gain over all shuffles of the labels."""
    whole = sums.lazy().select("table", "rows", total="weight")
    draws = values.join(whole, on="table").select(
        "table",
        "rows",
        share=WEIGHT / pl.col("total"),
        drawn=pl.min_horizontal(effective_rows(WEIGHT, SQUARES), "rows"),
    )
    # Values of one size have one expectation, so an identifier costs a single row.
    sizes = draws.group_by("table", "rows", "drawn").agg(pl.col("share").sum())
    marks = classes.join(whole, on="table").select(
        "table", marked=WEIGHT * (pl.col("rows") / pl.col("total"))
    )
    excess = expected_excess(*map(pl.col, ("drawn", "marked", "rows")))
    bits = excess * pl.col("share") / pl.col("drawn") * BITS_PER_NAT
    cells = sizes.join(marks, on="table").select("table", chance=bits)
    return cells.group_by("table").agg(snapped(pl.col("chance").sum())).collect()


def _p_values(scored: pl.DataFrame) -> pl.Series:
    """The G-test, with G scaled to the mean it really has under independence.

    Unscaled, G follows χ² only in well-filled tables, and calls an identifier significant.
    """
    values = pl.col("values")
    # When shuffling cannot change the gain, nothing is tested.
    is_testable = (pl.col("chance") > 0) & (pl.col("chance") < pl.col("label_bits") - 1e-9)
    is_testable &= pl.col("chance") < pl.col("value_bits") - 1e-9
    freedom = (values - 1) * (pl.col("classes") - 1) * is_testable
    statistic = pl.when(is_testable).then(pl.col("gain") / pl.col("chance") * freedom)
    return chi_square_tail(*scored.select(statistic.otherwise(0.0).alias("g"), freedom))
