"""The table that describes bins: one row per bin, in plain columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from plentropy._core.columns import dtype_from_text, dtype_to_text, is_ordered
from plentropy.errors import DataError, listing
from plentropy.nodes.conditions import (
    Threshold,
    membership_in_words,
    stored_threshold,
    threshold_in_words,
)
from plentropy.nodes.schema import label_dtype

RANGE, CATEGORIES, OTHER, MISSING = "range", "categories", "other", "missing"

SCHEMA = pl.Schema(
    {
        "feature": pl.String(),
        "bin": pl.Int64(),
        "condition": pl.String(),
        **dict.fromkeys(("count", "share", "rate", "woe", "iv"), pl.Float64()),
        "kind": pl.String(),
        "lower": pl.Float64(),
        "upper": pl.Float64(),
        # As the node table's `threshold_exact`.
        "upper_exact": pl.String(),
        "categories": pl.List(pl.String),
        "feature_dtype": pl.String(),
    }
)


def range_bins(name: str, dtype: pl.DataType, cuts: Sequence[Threshold]) -> pl.DataFrame:
    """A bin up to and including each cut, one above the last, and one for missing values."""
    rows = []
    for lower, upper in zip([None, *cuts], [*cuts, None], strict=True):
        low, high = (
            None if cut is None else threshold_in_words(cut, dtype) for cut in (lower, upper)
        )
        if high:
            words = f"{low} < {name} <= {high}" if low else f"{name} <= {high}"
        else:
            words = f"{name} > {low}" if low else f"{name} is not missing"
        double, numeral = stored_threshold(upper)
        bounds = {"lower": stored_threshold(lower)[0], "upper": double, "upper_exact": numeral}
        rows.append({"kind": RANGE, "condition": words, **bounds})
    return _numbered(name, dtype, rows)


def category_bins(name: str, dtype: pl.DataType, groups: Sequence[Sequence[str]]) -> pl.DataFrame:
    """A bin for each group, one for all other categories, and one for missing values."""
    stored = pl.String() if dtype == pl.Null else label_dtype(dtype)
    rows: list[dict[str, Any]] = [
        {
            "kind": CATEGORIES,
            "condition": f"{name} {membership_in_words(group, stored)}",
            "categories": list(group),
        }
        for group in groups
    ]
    rest = f"{name} is anything else" if groups else f"{name} is not missing"
    return _numbered(name, stored, [*rows, {"kind": OTHER, "condition": rest}])


def _numbered(name: str, dtype: pl.DataType, rows: list[dict[str, Any]]) -> pl.DataFrame:
    rows = [*rows, {"kind": MISSING, "condition": f"{name} is missing"}]
    shared = {"feature": name, "feature_dtype": dtype_to_text(dtype)}
    return pl.DataFrame([{**row, **shared, "bin": at} for at, row in enumerate(rows)], SCHEMA)


def is_bins_table(schema: pl.Schema) -> bool:
    return all(name in schema for name in SCHEMA)


def checked_features(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each feature's bins in order, once they are known to give every value exactly one bin."""
    if not is_bins_table(table.schema):
        absent = [name for name in SCHEMA if name not in table]
        raise DataError(f"This is not a table of bins: it lacks {listing(absent)}.")
    try:
        typed = table.select(SCHEMA.names()).cast(SCHEMA)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"This is not a table of bins: {error}") from error
    parts = typed.partition_by("feature", as_dict=True)
    features = {name: bins.sort("bin") for (name,), bins in parts.items()}
    if broken := [name for name, bins in features.items() if not _covers_every_value(bins)]:
        raise DataError(
            f"The bins of {listing(broken)} do not give each value one bin. A feature needs "
            "rising ranges of which the last is open, or distinct categories and an 'other' bin; "
            "then a 'missing' bin."
        )
    return features


def _covers_every_value(bins: pl.DataFrame) -> bool:
    kinds = bins["kind"].to_list()
    try:
        dtype = dtype_from_text(bins["feature_dtype"][0] or "")
    except ValueError:
        return False
    if len(kinds) < 2 or bins["bin"].drop_nulls().n_unique() < len(kinds):
        return False
    if is_ordered(dtype):
        cuts = bins["upper"][:-2]
        rises = not cuts.has_nulls() and cuts.is_sorted() and bins["upper"][-2] is None
        return rises and kinds == [RANGE] * (len(kinds) - 1) + [MISSING]
    distinct = bool(bins["categories"].explode().drop_nulls().is_unique().all())
    return distinct and kinds == [CATEGORIES] * (len(kinds) - 2) + [OTHER, MISSING]
