"""One feature's bins, and the rows that describe them in a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import polars as pl

from plentropy._core.columns import dtype_from_text, dtype_to_text, is_ordered
from plentropy.nodes.conditions import (
    Threshold,
    exact_threshold,
    membership_in_words,
    stored_threshold,
    threshold_in_words,
)

RANGE, CATEGORIES, SPECIAL = "range", "categories", "special"
RARE, OTHER, MISSING = "rare", "other", "missing"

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
        **dict.fromkeys(("mean", "rows", "singles", "commonest"), pl.Float64()),
        "target": pl.String(),
        "positive": pl.String(),
    }
)
TESTS = ("condition", "kind", "lower", "upper", "upper_exact", "categories", "feature_dtype")
"""The columns that a layout decides."""


@dataclass(frozen=True)
class Binning:
    """The bins in order: ranges or groups, each special code, rare, other, and missing.

    A feature has ranges if it has `cuts`. Only one of groups has a rare or an other bin.
    """

    name: str
    dtype: pl.DataType
    cuts: Sequence[Threshold] | None = None
    groups: Sequence[Sequence[str]] = ()
    specials: Sequence[str] = ()
    rare: Sequence[str] = ()

    @classmethod
    def of(cls, bins: pl.DataFrame) -> Binning | None:
        """Read a feature's rows. None unless they give every value exactly one bin."""
        try:
            dtype = dtype_from_text(bins["feature_dtype"][0] or "")
        except ValueError:
            return None
        kinds, cuts = bins["kind"].to_list(), None
        members: dict[str, list[list[str]]] = {CATEGORIES: [], SPECIAL: [], RARE: []}
        for kind, categories in zip(kinds, bins["categories"].to_list(), strict=True):
            members.get(kind, []).append(categories or [])
        if ranges := kinds.count(RANGE):
            *cuts, last = map(exact_threshold, bins["upper"][:ranges], bins["upper_exact"][:ranges])
            if last is not None or not is_ordered(dtype) or not _rise(cuts):
                return None
        specials, rare = ([c for each in members[kind] for c in each] for kind in (SPECIAL, RARE))
        layout = cls(bins["feature"][0], dtype, cuts, members[CATEGORIES], specials, rare)  # type: ignore[arg-type]
        listed = [category for group in layout.members() for category in group]
        is_sound = kinds == layout.kinds() and len(set(listed) - {None}) == len(listed)
        if is_sound and is_ordered(dtype):
            is_sound = not typed_codes(listed, dtype).has_nulls()
        return layout if is_sound else None

    def kinds(self) -> list[str]:
        specials = [SPECIAL] * len(self.specials)
        if self.cuts is not None:
            return [RANGE] * (len(self.cuts) + 1) + specials + [MISSING]
        return (
            [CATEGORIES] * len(self.groups) + specials + [RARE] * bool(self.rare) + [OTHER, MISSING]
        )

    def members(self) -> list[Sequence[str]]:
        """The categories or codes of each bin that lists some."""
        return [*self.groups, *([code] for code in self.specials), *[self.rare] * bool(self.rare)]

    def rows(self) -> list[dict[str, Any]]:
        """The `feature` and the TESTS of each bin."""
        name, rows = self.name, [] if self.cuts is None else self._ranges(self.cuts)
        rows += [
            {"condition": f"{name} {self._membership(group)}", "categories": group}
            for group in map(list, self.members())
        ]
        if self.rare:
            rows[-1]["condition"] = f"{name} is one of {len(self.rare):,} rare values"
        if self.cuts is None:
            rows.append({"condition": f"{name} is {'anything else' if rows else 'not missing'}"})
        rows.append({"condition": f"{name} is missing"})
        shared = {"feature": name, "feature_dtype": dtype_to_text(self.dtype)}
        return [row | shared | {"kind": kind} for row, kind in zip(rows, self.kinds(), strict=True)]

    def special_values(self) -> list[Threshold]:
        """The special codes of a feature of ranges, in the unit of its cuts."""
        codes = typed_codes(self.specials, self.dtype)
        return (codes.to_physical() if self.dtype.is_temporal() else codes).to_list()

    def _membership(self, group: list[str]) -> str:
        listed = sorted(group, key=Decimal) if self.dtype.is_numeric() else group
        return membership_in_words(listed, self.dtype)

    def _ranges(self, cuts: Sequence[Threshold]) -> list[dict[str, Any]]:
        name, rows = self.name, []
        codes = (
            list(zip(self.specials, self.special_values(), strict=True)) if self.specials else []
        )
        for lower, upper in pairwise([None, *cuts, None]):
            low, high = (
                None if x is None else threshold_in_words(x, self.dtype) for x in (lower, upper)
            )
            if high:
                words = f"{low} < {name} <= {high}" if low else f"{name} <= {high}"
            else:
                words = f"{name} > {low}" if low else f"{name} is not missing"
            inside = [
                code
                for code, value in codes
                if (lower is None or value > lower) and (upper is None or value <= upper)
            ]
            words += f" except {', '.join(inside)}" * bool(inside)
            double, numeral = stored_threshold(upper)
            bounds = {"lower": stored_threshold(lower)[0], "upper": double, "upper_exact": numeral}
            rows.append({"condition": words, **bounds})
        return rows


def table_of_layouts(layouts: Sequence[Binning]) -> pl.DataFrame:
    """A table of bins that has no figures yet."""
    rows = [row | {"bin": at} for layout in layouts for at, row in enumerate(layout.rows())]
    return pl.DataFrame(rows, SCHEMA)


def stored_dtype(dtype: pl.DataType) -> pl.DataType:
    return pl.String() if isinstance(dtype, pl.Enum | pl.Categorical | pl.Null) else dtype


def typed_codes(codes: Sequence[str], dtype: pl.DataType) -> pl.Series:
    """Texts as values of an ordered dtype, and null where it has no such value."""
    texts = pl.Series(codes, dtype=pl.String)
    if isinstance(dtype, pl.Date):
        return texts.str.to_date("%Y-%m-%d", strict=False)
    if dtype.is_temporal():
        return texts.clear(len(texts))
    typed = texts.cast(pl.Float32 if dtype == pl.Float16 else dtype, strict=False)
    if dtype.is_decimal():  # The cast rounds.
        is_exact = [
            value is not None and value == Decimal(x) for x, value in zip(codes, typed, strict=True)
        ]
        return typed.zip_with(pl.Series(is_exact, dtype=pl.Boolean), typed.clear(len(typed)))
    return typed


def _rise(cuts: Sequence[Threshold | None]) -> bool:
    known = [cut for cut in cuts if cut is not None and cut == cut]
    return len(known) == len(cuts) and all(low <= high for low, high in pairwise(known))
