"""The entropy of every column of a table."""

from __future__ import annotations

import polars as pl

from plentropy._core.columns import column, nan_as_null
from plentropy.io.sources import Data, scan
from plentropy.measures.formulas import ENTROPY
from plentropy.measures.joint import bundled
from plentropy.measures.labels import nonzero, ratio, snapped
from plentropy.measures.tables import (
    Names,
    as_group_keys,
    chosen_columns,
    group_keys,
    group_schema,
    with_group_names,
)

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
    data: Data, *, over: Names = None, columns: Names = None, exclude: Names = None
) -> pl.LazyFrame:
    """One row per column, and per group of `over`: its entropy in bits and what it holds.

    Every value is a label. Missing values count only in `missing_share` and `rows`.
    `normalized_entropy` is entropy over log2(`distinct`), and 0 for a constant.

    >>> pe.profile(melons).select("column", pl.col("entropy").round(3), "distinct").collect().row(0)
    ('colour', 1.58, 3)
    """
    frame = scan(data)
    schema = frame.collect_schema()
    groups = group_schema(schema, over, OUTPUTS)
    names = chosen_columns(schema, columns, exclude, reserved=groups.names())
    keys = group_keys(groups.names())

    def compute() -> pl.DataFrame:
        values = {str(at): _values(name, schema[name]) for at, name in enumerate(names)}
        rows = frame.select(*as_group_keys(groups.names()), **values)
        # Every value may be distinct, so only a pass's worth of columns is counted at once.
        height = frame.select(pl.len()).collect().item() if len(names) > 1 else 1
        width = max(1, min(PASS_COLUMNS, PASS_CELLS // max(1, height)))
        tables: dict[str, pl.DataFrame] = {}
        for start in range(0, len(names), width):
            tables |= _count_pass(rows, keys, list(values)[start : start + width])
        sums = pl.concat(
            tables[str(at)].with_columns(column=pl.lit(name)) for at, name in enumerate(names)
        )
        if keys:
            sums = sums.sort(keys, nulls_last=True, maintain_order=True)
        return with_group_names(_measures(sums), groups.names(), OUTPUTS)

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
    queries = [rows.group_by(*keys, *bundle).len() for bundle in bundles]
    return {
        name: _sums(counts, name, keys, is_alone=len(bundle) == 1)
        for bundle, counts in zip(bundles, pl.collect_all(queries, engine="streaming"), strict=True)
        for name in bundle
    }


def _sums(counts: pl.DataFrame, name: str, keys: list[str], *, is_alone: bool) -> pl.DataFrame:
    rows = pl.col("len").cast(pl.Int64)
    if not is_alone:
        counts = counts.group_by(*keys, name).agg(rows.sum())
    known = rows * pl.col(name).is_not_null()
    parts = counts.select(
        *keys,
        rows=rows,
        known=known,
        distinct=(known > 0).cast(pl.Int64),
        terms=ENTROPY.term(known.cast(pl.Float64)),
    )
    return parts.group_by(keys).sum() if keys else parts.sum()


def _measures(sums: pl.DataFrame) -> pl.DataFrame:
    known, rows = pl.col("known").cast(pl.Float64), pl.col("rows")
    return sums.with_columns(
        entropy=snapped(ENTROPY.cost(known, pl.col("terms")) / nonzero(known)),
        missing_share=(rows - known) / nonzero(rows),
    ).with_columns(normalized_entropy=ratio(pl.col("entropy"), pl.col("distinct").log(2)))
