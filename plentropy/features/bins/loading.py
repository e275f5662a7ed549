"""Opening a stored table of bins, which may have been edited by hand."""

from __future__ import annotations

import polars as pl

from plentropy.errors import DataError, listing
from plentropy.features.bins.layout import CATEGORIES, OTHER, SCHEMA, TESTS, Binning
from plentropy.features.study import note

REQUIRED = SCHEMA.names()[: SCHEMA.names().index("mean")]
"""Version 0.1 saved only these."""


def is_bins_table(schema: pl.Schema) -> bool:
    return all(name in schema for name in REQUIRED)


def loaded(table: pl.DataFrame) -> tuple[dict[str, Binning], pl.DataFrame]:
    """Each feature's layout, and the table with its conditions and lower bounds written anew."""
    typed = _typed(table)
    parts = {
        name: bins.sort("bin")
        for (name,), bins in typed.partition_by("feature", as_dict=True).items()
    }
    layouts = {
        name: layout
        for name, bins in parts.items()
        if name is not None
        and bins["bin"].drop_nulls().n_unique() == bins.height
        and (layout := Binning.of(bins))
    }
    if broken := [name for name in parts if name not in layouts]:
        raise DataError(
            f"The bins of {listing(broken)} do not give each value one bin. A feature needs "
            "rising ranges of which the last is open, or distinct categories; then its special "
            "codes, one to a bin; an 'other' bin if it has categories; and a 'missing' bin."
        )
    stored = pl.concat([typed.clear(), *parts.values()])
    tests = pl.DataFrame([row for each in layouts.values() for row in each.rows()], SCHEMA)
    renewed = stored.with_columns(tests.select(TESTS))
    is_reworded = stored["condition"] != renewed["condition"]
    if moved := _features(stored, ~is_reworded & stored["lower"].ne_missing(renewed["lower"])):
        raise DataError(
            f"The bins of {listing(moved)} have a `lower` that is not the `upper` of the bin "
            "before. To move a cut, change that `upper`."
        )
    if edited := _features(stored, is_reworded):
        note(
            f"The bins of {listing(edited)} were edited. Their conditions are renewed, but their "
            "counts, rates and weights of evidence are the old ones until you call refit(data)."
        )
    return layouts, renewed


def _features(bins: pl.DataFrame, chosen: pl.Series) -> list[str]:
    return bins["feature"].filter(chosen).unique(maintain_order=True).to_list()


def _typed(table: pl.DataFrame) -> pl.DataFrame:
    if absent := [name for name in REQUIRED if name not in table]:
        raise DataError(f"This is not a table of bins: it lacks {listing(absent)}.")
    count, kind = pl.col("count").cast(pl.Float64), pl.col("kind")
    # Where `other` pooled the rare categories, none was commoner than a category that has a bin.
    least_kept = count.filter(kind == CATEGORIES).min().over("feature")
    stand_ins = {"rows": count, "commonest": pl.when(kind == OTHER, count > 0).then(least_kept)}
    columns = [
        pl.col(name) if name in table else stand_ins.get(name, pl.lit(None)).alias(name)
        for name in SCHEMA
    ]
    try:
        return table.select(columns).cast(SCHEMA)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"This is not a table of bins: {error}") from error
