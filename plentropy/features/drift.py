"""How far each column of a table has moved from a reference."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from plentropy._core.roles import Names, Ordered, named_columns
from plentropy.errors import DataError, OptionError, listing, require_columns
from plentropy.features.bins.evidence import count_by_bin
from plentropy.features.bins.layout import MISSING, OTHER, RARE
from plentropy.features.bins.loading import is_bins_table
from plentropy.features.bins.quantiles import even_bins
from plentropy.features.bins.table import Bins, dtypes_of, layouts_of
from plentropy.features.contingency.edges import require_bins
from plentropy.features.study import Study
from plentropy.io.sources import Data, scan
from plentropy.measures.distributions import js_divergence, kl_divergence, psi
from plentropy.measures.labels import ROUNDING
from plentropy.predict.inputs import checked

MEASURES = ("psi", "js_divergence", "kl_divergence", "reference_missing", "current_missing")
OUTPUTS = pl.Schema(
    {"column": pl.String(), **dict.fromkeys(MEASURES, pl.Float64()), "rows": pl.Int64()}
)
SURGE_DEVIATIONS = 5
"""A rare category surges if it has twice the rows that it could, and this many deviations more."""


def drift(
    reference: Data | Bins,
    current: Data,
    *,
    over: Names = None,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    count: str | None = None,
    categorical: Names = None,
    ordered: Ordered = None,
    bins: int = 10,
) -> pl.LazyFrame:
    """One row per column of `reference`, and per group of `current`, the largest PSI first.

    Missing values and new categories have bins of their own. For `psi` and `kl_divergence`, a bin
    that is empty on one side counts there as half a row, so both stay finite.

    Parameters
    ----------
    reference : table, path or Bins
        A table is binned by `quantile_bins`. Stored bins bring their own counts.
    current : table or path
    over : names, selectors or expressions, optional
        Compare each group of `current`.
    weight, count : str, optional
        As in `rank_features`, for `current` and for a reference that is a table.
    columns, exclude, categorical, ordered, bins
        As in `quantile_bins`.

    Examples
    --------
    >>> moved = pe.drift(melons.head(8), melons.tail(9)).collect()
    >>> moved.select("column", "js_divergence").row(0)
    ('ripe', 1.0)
    """
    require_bins(bins)
    stored = _stored_bins(reference)
    if stored is not None:
        before = _study_of_stored(stored, categorical, ordered)
    else:
        assert not isinstance(reference, Bins)
        before = Study.of(
            reference, weight=weight, count=count, categorical=categorical, ordered=ordered
        )
    now = Study.of(current, weight=weight, count=count, over=over, dtypes=before.schema)
    groups = now.group_schema(OUTPUTS)
    excluded = named_columns("exclude", exclude, pl.Schema({**now.schema, **before.schema}))
    left_out = [name for name in (*excluded, *now.amounts.names) if name in before.schema]
    offer = replace(before, groups=now.groups).offer(columns, left_out, option="columns")
    require_columns(offer.names, now.schema)

    def compute() -> pl.DataFrame:
        names = offer.names if stored is not None else before.vetted(offer)
        binned = stored if stored is not None else even_bins(before, names, bins)
        layouts = layouts_of(binned, names)
        rows = checked(now.frame, {layout.name: layout.dtype for layout in layouts})
        counts = count_by_bin(replace(now, frame=rows), layouts)
        if counts.is_empty():
            raise DataError("The current data has no rows, so there is nothing to compare.")
        keys = list(now.group_keys())
        return now.with_group_names(_compared(_cells(binned.table, counts, keys), keys), OUTPUTS)

    return pl.defer(compute, schema={**groups, **OUTPUTS})


def _stored_bins(reference: Data | Bins) -> Bins | None:
    if isinstance(reference, Bins):
        return reference
    return Bins(reference) if is_bins_table(scan(reference).collect_schema()) else None


def _study_of_stored(bins: Bins, categorical: Names, ordered: Ordered) -> Study:
    """A table of no rows with the bins' columns."""
    study = Study.of(pl.LazyFrame(schema=dtypes_of(bins)), categorical=categorical, ordered=ordered)
    layouts = layouts_of(bins, [*study.kinds.categorical, *study.kinds.ordered])
    if ranges := [layout.name for layout in layouts if layout.cuts is not None]:
        raise OptionError(
            f"The stored bins of {listing(ranges)} are ranges. To compare categories, make the "
            "bins again with categorical= or ordered=."
        )
    return study


def _cells(bins: pl.DataFrame, counts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The shares `now` and `before` of each cell of each group and feature.

    A cell is a bin, or the categories of a pooled bin that have surged.
    """
    each, kind = [*keys, "feature"], pl.col("kind")
    total, rows = (pl.sum(name).over("feature") for name in ("count", "rows"))
    stored = bins.with_row_index("order").select(
        "feature",
        "kind",
        "order",
        bin=pl.int_range(pl.len()).over("feature"),
        before=pl.col("count") / total,
        rows_before=rows,
        singles=(pl.col("singles") * (kind == RARE)).sum().over("feature") / total,
        # A category that was never seen may have had a share of about one row.
        most=pl.when(kind.is_in([RARE, OTHER])).then(
            (pl.col("commonest") / total).fill_null(1 / rows)
        ),
    )
    seen = counts.with_columns(
        now=pl.col("weight") / pl.sum("weight").over(each), rows_now=pl.sum("rows").over(each)
    ).join(stored.select("feature", "bin", "most"), on=["feature", "bin"])
    found, allowed = (pl.col(name) * pl.col("rows_now") for name in ("now", "most"))
    surges = found > 2 * allowed + SURGE_DEVIATIONS * (allowed.sqrt() + 1)
    by_bin = (
        seen.with_columns(surges=surges.fill_null(False))
        .group_by(*each, "bin")
        .agg(
            pl.sum("now"),
            surge_now=(pl.col("now") * pl.col("surges")).sum(),
            surge_before=(pl.col("most") * pl.col("surges")).sum(),
        )
    )
    grid = seen.group_by(each).agg(pl.first("rows_now")).join(stored, on="feature")
    grid = grid.join(by_bin, on=[*each, "bin"], how="left", nulls_equal=True)
    grid = grid.with_columns(pl.col("now", "surge_now", "surge_before").fill_null(0.0))
    grid = grid.with_columns(surge_before=pl.min_horizontal("surge_before", "before"))
    rest = grid.with_columns(
        (pl.col(side) - pl.col(f"surge_{side}")).clip(0.0) for side in ("now", "before")
    )
    surged = grid.filter(pl.col("surge_now") > 0).with_columns(
        now="surge_now", before="surge_before"
    )
    return pl.concat([_allowing_for_new(rest, each), surged])


def _allowing_for_new(cells: pl.DataFrame, each: list[str]) -> pl.DataFrame:
    """Good and Turing: new categories are to be expected at the rate of those seen only once."""
    is_new, is_rare = ((pl.col("kind") == kind).cast(pl.Float64) for kind in (OTHER, RARE))
    new, rare = (
        (pl.col(side) * at).sum().over(each) for side, at in (("now", is_new), ("before", is_rare))
    )
    expected = pl.min_horizontal("singles", new, rare)
    return cells.with_columns(before=pl.col("before") + expected * (is_new - is_rare))


def _compared(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    def filled(side: str, other: str) -> pl.Expr:
        # Never more than the other side's share: a small batch is not blamed for a rare bin.
        half_a_row = pl.min_horizontal(0.5 / pl.col(f"rows_{side}"), other)
        return pl.when(pl.col(side) > ROUNDING).then(side).otherwise(half_a_row)

    def missing(side: str) -> pl.Expr:
        return pl.col(side).filter(pl.col("kind") == MISSING).sum()

    cells = cells.with_columns(p=filled("now", "before"), q=filled("before", "now"))
    scores = cells.group_by(*keys, "feature").agg(
        pl.col("order").min(),
        psi=psi("p", "q"),
        js_divergence=js_divergence("now", "before"),
        kl_divergence=kl_divergence("p", "q"),
        reference_missing=missing("before"),
        current_missing=missing("now"),
        rows=pl.col("rows_now").first().round().cast(pl.Int64),
    )
    ordered = scores.sort(*keys, -pl.col("psi").round(11), "order", nulls_last=True)
    return ordered.rename({"feature": "column"})
