"""How far each column of a table has moved from a reference."""

from __future__ import annotations

import polars as pl

from plentropy._core.columns import names_of
from plentropy.errors import DataError, require_columns
from plentropy.features.binning import Bins, count_by_bin, dtypes_of, quantile_bins
from plentropy.features.layout import MISSING, is_bins_table
from plentropy.io.sources import Data, scan
from plentropy.measures.distributions import js_divergence, kl_divergence, psi
from plentropy.measures.survey import Survey, require_bins
from plentropy.measures.tables import (
    Names,
    chosen_columns,
    group_keys,
    group_schema,
    with_group_names,
)
from plentropy.predict.inputs import checked

MEASURES = ("psi", "js_divergence", "kl_divergence", "reference_missing", "current_missing")
OUTPUTS = pl.Schema(
    {"column": pl.String(), **dict.fromkeys(MEASURES, pl.Float64()), "rows": pl.Int64()}
)


def drift(
    reference: Data | Bins,
    current: Data,
    *,
    over: Names = None,
    columns: Names = None,
    exclude: Names = None,
    bins: int = 10,
) -> pl.LazyFrame:
    """One row per column of `reference`, and per group of `current`, the largest PSI first.

    `reference` is a table, binned by `quantile_bins`, or stored bins with their counts. Missing
    values and unseen categories have bins of their own. For `psi` and `kl_divergence`, a bin
    that is empty on one side counts there as half a row, so both stay finite.

    >>> moved = pe.drift(melons.head(8), melons.tail(9)).collect()
    >>> moved.select("column", "js_divergence").row(0)
    ('ripe', 1.0)
    """
    require_bins(bins)
    source = _opened(reference)
    before = (
        pl.Schema(dtypes_of(source.table)) if isinstance(source, Bins) else source.collect_schema()
    )
    frame = scan(current, dtypes=before)
    schema = frame.collect_schema()
    groups = group_schema(schema, over, OUTPUTS)
    require_columns(names_of(exclude), {**before, **schema})
    left_out = [name for name in [*names_of(exclude), *groups] if name in before]
    names = chosen_columns(before, columns, left_out)
    require_columns(names, schema)

    def compute() -> pl.DataFrame:
        binned = (
            source if isinstance(source, Bins) else quantile_bins(source, columns=names, bins=bins)
        )
        table = binned.table.filter(pl.col("feature").is_in(names))
        rows = checked(frame, dtypes_of(table))
        counts = count_by_bin(Survey(rows, rows), table, groups=groups.names())
        if counts.is_empty():
            raise DataError("The current data has no rows, so there is nothing to compare.")
        keys = group_keys(groups.names())
        return with_group_names(_compared(table, counts, keys), groups.names(), OUTPUTS)

    return pl.defer(compute, schema={**groups, **OUTPUTS})


def _opened(reference: Data | Bins) -> pl.LazyFrame | Bins:
    if isinstance(reference, Bins):
        return reference
    frame = scan(reference)
    return Bins(frame) if is_bins_table(frame.collect_schema()) else frame


def _compared(bins: pl.DataFrame, counts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    each = [*keys, "feature"]
    stored = bins.select("feature", "bin", "kind", before="count").with_row_index("order")
    grid = counts.select(each).unique().join(stored, on="feature")
    now = counts.select(*each, "bin", now="weight")
    cells = grid.join(now, on=[*each, "bin"], how="left", nulls_equal=True).with_columns(
        pl.col("before", "now").fill_null(0.0)
    )

    def share(side: str) -> pl.Expr:
        return pl.col(side) / pl.col(side).sum().over(each)

    def filled(side: str, other: str) -> pl.Expr:
        # Never more than the other side's share: a small batch is not blamed for a rare bin.
        half_a_row = pl.min_horizontal(0.5 / pl.col(side).sum().over(each), share(other))
        return pl.when(pl.col(side) > 0).then(share(side)).otherwise(half_a_row)

    def missing(side: str) -> pl.Expr:
        return pl.col(side).filter(pl.col("kind") == MISSING).sum() / pl.col(side).sum()

    cells = cells.with_columns(p=filled("now", "before"), q=filled("before", "now"))
    scores = cells.group_by(each).agg(
        pl.col("order").min(),
        psi=psi("p", "q"),
        js_divergence=js_divergence("now", "before"),
        kl_divergence=kl_divergence("p", "q"),
        reference_missing=missing("before"),
        current_missing=missing("now"),
        rows=pl.col("now").sum().cast(pl.Int64),
    )
    ordered = scores.sort(*keys, -pl.col("psi").round(11), "order", nulls_last=True)
    return ordered.rename({"feature": "column"})
