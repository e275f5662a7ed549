"""The options of `discretize` that say something of single columns, read and checked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import polars as pl

from plentropy._core.roles import category_texts
from plentropy.errors import OptionError, listing, require_choice, require_columns
from plentropy.features.bins.layout import Binning, stored_dtype, typed_codes
from plentropy.features.contingency.edges import has_order
from plentropy.features.study import Study, note
from plentropy.nodes.conditions import Threshold, as_float32

Direction: TypeAlias = Literal[1, -1, "auto"]
Monotone: TypeAlias = Direction | Mapping[str, Direction] | None
Special: TypeAlias = Sequence[Any] | Mapping[str, Sequence[Any]] | None
Edges: TypeAlias = Mapping[str, Sequence[Any]] | None
Groups: TypeAlias = Mapping[str, Sequence[Any]] | None


def named_by(option: str, given: Mapping[str, Any] | None, schema: pl.Schema) -> list[str]:
    if not isinstance(given, Mapping | None):
        raise OptionError(f"{option} maps columns to lists, as in {option}={{'age': [...]}}.")
    require_columns(given or (), schema)
    return list(given or ())


def directions_of(monotone: Monotone, study: Study, names: list[str]) -> dict[str, tuple[int, ...]]:
    """The directions to try for each feature that has any."""
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        require_choice("monotone", monotone, (1, -1, "auto"))
        unordered = [name for name in names if not has_order(study, name)]
        if enums := [name for name in unordered if isinstance(study.schema[name], pl.Enum)]:
            note(f"monotone follows the order of {listing(enums)} only if ordered= names them.")
        monotone = {name: monotone for name in names if name not in unordered}
    require_columns(monotone, names)
    for name, way in monotone.items():
        require_choice(f"monotone[{name!r}]", way, (1, -1, "auto"))
        if not has_order(study, name):
            raise OptionError(
                f"{name!r} holds categories, which have no order to be monotone in. Give them "
                "one with ordered=."
            )
    return {name: (1, -1) if way == "auto" else (int(way),) for name, way in monotone.items()}


def special_codes(special: Special, study: Study, names: list[str]) -> dict[str, list[str]]:
    """Each feature's codes as text. Those of a plain list go to every column of their type."""
    if not isinstance(special, Mapping):
        codes = [] if special is None else _values("special", special)
        return {name: _suited(codes, stored_dtype(study.schema[name])) for name in names}
    require_columns(special, names)
    found: dict[str, list[str]] = {name: [] for name in names}
    for name, given in special.items():
        dtype = stored_dtype(study.schema[name])
        found[name] = texts = _distinct_texts(_values(f"special[{name!r}]", given))
        if dtype not in (pl.String, pl.Boolean) and typed_codes(texts, dtype).has_nulls():
            raise OptionError(
                f"special[{name!r}] lists {listing(texts)}, but the column is {dtype}. Codes are "
                "numbers, dates or text of the column's own type."
            )
    return found


def layout_of_edges(study: Study, name: str, edges: Any, specials: list[str]) -> Binning:
    dtype, listed = stored_dtype(study.schema[name]), _values(f"edges[{name!r}]", edges)
    if not has_order(study, name):
        raise OptionError(f"{name!r} holds categories. Give groups=, or an order with ordered=.")
    order = [each for each in study.kinds.ordered.get(name, ()) if each not in specials]
    try:
        if name in study.kinds.ordered:
            cuts: list[Any] = [order.index(text) + 1 for text in category_texts(listed)]
        else:
            cuts = [_threshold(edge, dtype) for edge in listed]
    except (TypeError, ValueError, ArithmeticError, pl.exceptions.PolarsError):
        raise OptionError(
            f"edges[{name!r}] lists {listing(listed)}, which are not all values of that column."
        ) from None
    if not all(low < high for low, high in pairwise(cuts)) or any(cut != cut for cut in cuts):
        raise OptionError(f"edges[{name!r}] must rise, unlike {listing(listed)}.")
    if name in study.kinds.ordered:
        return layout_of_neighbours(name, dtype, order, cuts, specials)
    return Binning(name, dtype, [cut for cut in cuts if math.isfinite(cut)], specials=specials)


def layout_of_neighbours(
    name: str, dtype: pl.DataType, order: Sequence[str], cuts: Sequence[int], specials: list[str]
) -> Binning:
    """A group for each stretch of an order."""
    stretches = (order[start:stop] for start, stop in pairwise([0, *cuts, len(order)]))
    groups = [[each for each in stretch if each not in specials] for stretch in stretches]
    return Binning(name, dtype, groups=[group for group in groups if group], specials=specials)


def layout_of_groups(study: Study, name: str, groups: Any, specials: list[str]) -> Binning:
    option = f"groups[{name!r}]"
    texts = [_distinct_texts(_values(option, group)) for group in _values(option, groups)]
    listed = [*specials, *(text for group in texts for text in group)]
    if not all(texts) or len(set(listed)) < len(listed):
        raise OptionError(f"{option} must be lists of categories, with each category in one bin.")
    seen = study.kept_rows().select(study.text(name).unique()).collect().to_series()
    known = {*seen, *specials, *study.kinds.ordered.get(name, ())}
    if absent := [text for text in listed if text not in known]:
        note(f"{option} lists {listing(absent)}, which no row has.")
    dtype = stored_dtype(study.schema[name])
    if dtype not in (pl.String, pl.Boolean) and typed_codes(listed, dtype).has_nulls():
        raise OptionError(f"{option} lists {listing(absent)}, but the column is {dtype}.")
    return Binning(name, dtype, groups=texts, specials=specials)


def _values(option: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if any(value is None or (isinstance(value, float) and math.isnan(value)) for value in values):
        raise OptionError(f"{option} cannot list a missing value, which has a bin of its own.")
    return values


def _distinct_texts(values: list[Any]) -> list[str]:
    return list(dict.fromkeys(category_texts(values)))


def _suited(codes: list[Any], dtype: pl.DataType) -> list[str]:
    texts = _distinct_texts(
        [code for code in codes if isinstance(code, str) == (dtype == pl.String)]
    )
    if dtype == pl.String or not texts:
        return texts
    if dtype == pl.Boolean:
        return []
    return [
        text
        for text, code in zip(texts, typed_codes(texts, dtype), strict=True)
        if code is not None
    ]


def _threshold(edge: Any, dtype: pl.DataType) -> Threshold:
    """An edge, which may be text, in the unit of the column's thresholds."""
    if dtype.is_temporal():
        moment = pl.Series([edge])
        if isinstance(edge, str) and isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
            moment = moment.str.strptime(dtype)
        if not moment.dtype.is_temporal():
            raise TypeError
        if isinstance(dtype, pl.Datetime) and getattr(moment.dtype, "time_zone", None) is None:
            moment = moment.cast(pl.Datetime(dtype.time_unit)).dt.replace_time_zone(dtype.time_zone)
        return int(moment.cast(dtype).to_physical()[0])
    number = Decimal(str(edge))
    if dtype.is_decimal() and number.is_finite():
        return number
    if dtype.is_integer() and number.is_finite() and number == int(number):
        return int(number)
    # A Float32 that reads 0.1 must pass `<= 0.1`.
    return as_float32(float(number)) if dtype == pl.Float32 else float(number)
