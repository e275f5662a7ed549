"""Finding each row's bin."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import polars as pl

from plentropy._core.columns import column, is_missing
from plentropy._core.roles import category_text
from plentropy.errors import ColumnError
from plentropy.features.bins.layout import Binning, typed_codes
from plentropy.nodes.conditions import stored_threshold
from plentropy.predict.inputs import can_stand_for, ordered_values

COMPARED_CUTS = 40


def position(layout: Binning) -> pl.Expr:
    """The position of each row's bin among the layout's."""
    missing = len(layout.kinds()) - 1

    def planned(values: pl.Expr, given: pl.DataType) -> pl.Expr:
        if given == pl.Null or not can_stand_for(given, layout.dtype):
            lacks = is_missing(values, given)
            refuse = partial(_all_missing, layout=layout, given=given)
            return lacks.map_batches(refuse, pl.UInt32, is_elementwise=True) * missing
        if layout.dtype == pl.Date:
            values, given = values.cast(pl.Date), layout.dtype
        if layout.cuts is None:
            known = position_of_category(category_text(values, given), layout)
        else:
            known = _position_of_number(values, given, layout)
        lacking = pl.when(is_missing(values, given)).then(pl.lit(missing, pl.UInt32))
        return lacking.otherwise(known.cast(pl.UInt32))

    return column(layout.name).pipe_with_dtype(planned)


def position_of_category(texts: pl.Expr, layout: Binning) -> pl.Expr:
    """For a layout of groups. Null counts as any other category."""
    members = layout.members()
    listed = pl.Series([category for group in members for category in group], dtype=pl.String)
    places = pl.Series([at for at, group in enumerate(members) for _ in group], dtype=pl.UInt32)
    return texts.replace_strict(listed, places, default=len(members), return_dtype=pl.UInt32)


def is_code(values: pl.Expr, dtype: pl.DataType, codes: Sequence[str]) -> pl.Expr:
    """Whether a number or date is one of these special codes."""
    typed = typed_codes(codes, dtype).drop_nulls()
    return values.cast(typed.dtype).is_in(typed.implode())


def _position_of_number(values: pl.Expr, given: pl.DataType, layout: Binning) -> pl.Expr:
    assert layout.cuts is not None
    tests = pl.DataFrame(
        list(map(stored_threshold, layout.cuts)),
        {"threshold": pl.Float64, "threshold_exact": pl.String},
        orient="row",
    )
    numbers, cuts, _ = ordered_values(layout.name, given, layout.dtype, tests)
    if len(cuts) > COMPARED_CUTS:
        place = pl.lit(pl.Series(cuts)).search_sorted(numbers, side="left")
    else:
        above = ((numbers > cut).cast(pl.UInt8) for cut in cuts.tolist())
        place = sum(above, start=pl.lit(0, pl.UInt8))
    for at, code in enumerate(layout.specials, start=len(cuts) + 1):
        place = pl.when(is_code(values, given, [code])).then(pl.lit(at, pl.UInt32)).otherwise(place)
    return place


def _all_missing(lacks: pl.Series, layout: Binning, given: pl.DataType) -> pl.Series:
    """A column with no values has whatever dtype its reader guessed, so only values are refused."""
    if not lacks.all():
        raise ColumnError(
            f"{layout.name!r} is {given} but its bins are for {layout.dtype}. Cast it."
        )
    return lacks.cast(pl.UInt32)
