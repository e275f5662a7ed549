"""The entropy of every column of a table."""

from __future__ import annotations

import polars as pl

from plentropy.columns import column, nan_as_null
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
from plentropy.sources import Data, scan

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
        height, bundles = 1, [list(values)]
        if len(names) > 1:
            sized = pl.collect_all([frame.select(pl.len()), rows.head(PROBED_ROWS)])
            height, bundles = sized[0].item(), _bundles(sized[1], keys)
        queries = [rows.group_by(*keys, *bundle).len() for bundle in bundles]
        # Every value may be distinct, so only a pass's worth of columns is counted at once.
        width = max(1, min(PASS_COLUMNS, PASS_CELLS // max(1, height)))
        counts = (
            table
            for start in range(0, len(queries), width)
            for table in pl.collect_all(queries[start : start + width], engine="streaming")
        )
        tables: dict[str, pl.DataFrame] = {}
        for bundle, table in zip(bundles, counts, strict=True):
            tables |= {at: _sums(table, at, keys, is_alone=len(bundle) == 1) for at in bundle}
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


def _bundles(first_rows: pl.DataFrame, keys: list[str]) -> list[list[str]]:
    """Columns that seem to have few values are counted together, in one group-by."""
    groups = first_rows.select(keys).n_unique() if keys else 1
    sizes = first_rows.drop(keys).select(pl.all().n_unique()).row(0, named=True)
    return [list(bundle) for bundle in bundled(sizes, JOINT_GROUPS // max(1, groups))]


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
