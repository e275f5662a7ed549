"""The entropy of every column of a table."""

from __future__ import annotations

import polars as pl

from plentropy._core.columns import column, nan_as_null
from plentropy._core.roles import Names, Ordered
from plentropy.features.contingency.packing import bundled
from plentropy.features.study import Study
from plentropy.io.sources import Data
from plentropy.measures.formulas import ENTROPY
from plentropy.measures.labels import nonzero, ratio, snapped

OUTPUTS = pl.Schema(
    {
        "column": pl.String(),
        "entropy": pl.Float64(),
        "normalized_entropy": pl.Float64(),
        "distinct": pl.Int64(),
        "missing_share": pl.Float64(),
        "rows": pl.Int64(),
    }
)
PASS_CELLS = 10_000_000
PASS_COLUMNS = 100
PROBED_ROWS = 4_000
JOINT_GROUPS = 2_000


def profile(
    data: Data,
    *,
    over: Names = None,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    count: str | None = None,
    categorical: Names = None,
    ordered: Ordered = None,
) -> pl.LazyFrame:
    """One row per column, and per group of `over`: its entropy in bits and what it holds.

    Every value is a label. Missing values count only in `missing_share` and `rows`.
    `normalized_entropy` is entropy over log2(`distinct`), and 0 for a constant.

    Parameters
    ----------
    data : table or path
    columns, exclude : names or selectors, optional
        The columns to use and to leave out.
    over, weight, count
        As in `rank_features`.
    categorical, ordered
        Checked as in `rank_features`. They change no figure, as every value is a label already.

    Examples
    --------
    >>> pe.profile(melons).select("column", pl.col("entropy").round(3), "distinct").collect().row(0)
    ('colour', 1.58, 3)
    """
    study = Study.of(
        data, weight=weight, count=count, categorical=categorical, ordered=ordered, over=over
    )
    groups = study.group_schema(OUTPUTS)
    names = study.offer(columns, exclude, option="columns").names
    frame, amounts, keys = study.frame, study.amounts, list(study.group_keys())

    def compute() -> pl.DataFrame:
        amounts.require_sound(frame)
        study.require_in_order(names)
        values = {str(at): _values(name, study.schema[name]) for at, name in enumerate(names)}
        sums = {"rows": amounts.rows(), "weight": amounts.total_weight()} if amounts.names else {}
        rows = frame.select(**study.group_keys(), **values, **sums)
        if sums:
            rows = rows.filter(pl.col("weight") > 0)
        # Every value may be distinct, so only a pass's worth of columns is counted at once.
        height = frame.select(pl.len()).collect().item() if len(names) > 1 else 1
        width = max(1, min(PASS_COLUMNS, PASS_CELLS // max(1, height)))
        tables: dict[str, pl.DataFrame] = {}
        for start in range(0, len(names), width):
            tables |= _count_pass(rows, keys, list(values)[start : start + width])
        table = pl.concat(
            tables[str(at)].with_columns(column=pl.lit(name)) for at, name in enumerate(names)
        )
        if keys:
            table = table.sort(keys, nulls_last=True, maintain_order=True)
        return study.with_group_names(_measures(table), OUTPUTS)

    return pl.defer(compute, schema={**groups, **OUTPUTS})


def _values(name: str, dtype: pl.DataType) -> pl.Expr:
    values = nan_as_null(column(name), dtype)
    # A Parquet scan hands over its dictionary codes, which group faster than text.
    return values.cast(pl.Categorical(pl.Categories.random())) if dtype == pl.String else values


def _count_pass(rows: pl.LazyFrame, keys: list[str], names: list[str]) -> dict[str, pl.DataFrame]:
    """Columns whose first rows show few values share a group-by."""
    bundles = [names]
    if len(names) > 1:
        first_rows = rows.select(*keys, *names).head(PROBED_ROWS).collect()
        groups = first_rows.select(keys).n_unique() if keys else 1
        sizes = {name: first_rows[name].n_unique() for name in names}
        bundles = [list(each) for each in bundled(sizes, JOINT_GROUPS // max(1, groups))]
    sums = pl.sum("rows", "weight") if "weight" in rows.collect_schema() else pl.len().alias("rows")
    queries = [rows.group_by(*keys, *bundle).agg(sums) for bundle in bundles]
    return {
        name: _sums(counts, name, keys, is_alone=len(bundle) == 1)
        for bundle, counts in zip(bundles, pl.collect_all(queries, engine="streaming"), strict=True)
        for name in bundle
    }


def _sums(counts: pl.DataFrame, name: str, keys: list[str], *, is_alone: bool) -> pl.DataFrame:
    rows = pl.col("rows").cast(pl.Float64)
    counts = counts.with_columns(rows, weight=pl.col("weight") if "weight" in counts else rows)
    if not is_alone:
        counts = counts.group_by(*keys, name).agg(pl.sum("rows", "weight"))
    known = pl.col("weight") * pl.col(name).is_not_null()
    parts = counts.select(
        *keys,
        "rows",
        "weight",
        known=known,
        distinct=(known > 0).cast(pl.Int64),
        terms=ENTROPY.term(known),
    )
    return parts.group_by(keys).sum() if keys else parts.sum()


def _measures(sums: pl.DataFrame) -> pl.DataFrame:
    known, weight = pl.col("known"), pl.col("weight")
    return sums.with_columns(
        entropy=snapped(ENTROPY.cost(known, pl.col("terms")) / nonzero(known)),
        missing_share=(weight - known).clip(0.0) / nonzero(weight),
        rows=pl.col("rows").round().cast(pl.Int64),
    ).with_columns(normalized_entropy=ratio(pl.col("entropy"), pl.col("distinct").log(2)))
