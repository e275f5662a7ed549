"""The typing step: each text column gets the type that all of its values have, or is refused."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import polars as pl

from plentropy._core.columns import column, is_category, is_timestamp, names_of
from plentropy.io.csv import dates
from plentropy.io.csv.copies import lossless_casts
from plentropy.io.csv.options import Csv, spelled
from plentropy.io.csv.tallies import tallies
from plentropy.io.deferred import refusal
from plentropy.io.request import COPY, Request

NO_VALUE = ["", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "None", "\\N", "?", "-"]
NO_VALUE += ["NaN", "nan", "NaT"]
"""Missing in a column of numbers, dates or Booleans; ordinary values in a column of text."""

_COMMA_NUMBER = r"^[+-]?[0-9.]*[0-9],[0-9][0-9,.]*(?:[eE][+-]?[0-9]+)?$"
_SIGN = r"[\s\p{Sc}%()+\-−]*"
_DRESSED_NUMBER = rf"^{_SIGN}[0-9]+(?:[.,][0-9]+|[\s'’][0-9]{{3}})*{_SIGN}$"
NEARLY_ALL = 0.9
FEW_WORDS = 5
DECIMAL_DIGITS = 38

Typing = Callable[[pl.LazyFrame], pl.LazyFrame]


class _UnsettledError(Exception):
    """The text alone does not settle a column's values."""

    def __init__(self, likely: pl.DataType, message: str) -> None:
        super().__init__(message)
        self.likely = likely


def typing_of(frame: pl.LazyFrame, names: Iterable[str], options: Csv, request: Request) -> Typing:
    """Decide the types of the named String columns, for `frame` or any part of it.

    An unsettled column stops a query that selects it. If the request does not read it, it is text.
    """
    names, markers = list(names), names_of(options.missing)
    blanking = [_without(column(name), markers) for name in names] if markers else []
    frame = frame.with_columns(blanking)
    as_text = {n for n, d in (request.dtypes or {}).items() if is_category(d) and d != pl.Boolean}
    as_text.update(names_of(options.text))
    names = [name for name in names if name not in as_text]
    read = [name for name in names if request.reads(name) or not request.copying]
    casts = {}
    for name, facts in zip(read, _survey(frame, read, options), strict=True):
        try:
            casts[name] = _Column(frame, name, facts, options).typed(request.dtype_of(name))
        except _UnsettledError as error:
            if request.reads(name):
                message = f"Column {name!r} of {options.__fspath__()!r} {error}"
                if request.dtypes is None:
                    message += " If it is not needed, leave it out with exclude (--exclude)."
                casts[name] = refusal(column(name), request.dtype_of(name) or error.likely, message)
    if request.copying:
        copied = [name for name in names if request.dtype_of(name) is None]
        exact = lossless_casts(frame, copied) if request.copying == "values" else {}
        for name in copied:
            casts[COPY + name if name in casts else name] = exact.get(name, column(name))
    typed = [cast.alias(name) for name, cast in casts.items()]
    return lambda rows: rows.with_columns(blanking).with_columns(typed)


def _without(text: pl.Expr, markers: list[str]) -> pl.Expr:
    return pl.when(~text.str.strip_chars().is_in(markers)).then(text)


def _value(text: pl.Expr) -> pl.Expr:
    stripped = text.str.strip_chars()
    return pl.when(~stripped.is_in(NO_VALUE)).then(stripped)


def _numeral(value: pl.Expr, decimal_comma: bool | None) -> pl.Expr:
    """Rewrite with a decimal point and no grouping. What breaks the convention is no number."""
    if decimal_comma is None:
        return value
    mark = r".\s" if decimal_comma else r",\s"
    is_grouped = value.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+(?:[^0-9]|$)")
    value = pl.when(is_grouped).then(value.str.replace_all(f"[{mark}]", "")).otherwise(value)
    return value.str.replace_many({",": ".", ".": ","}) if decimal_comma else value


def _survey(frame: pl.LazyFrame, names: list[str], options: Csv) -> list[dict[str, int]]:
    """Count the values of each column that fit each type."""
    value, numeral, number, word = map(pl.col, ("value", "numeral", "number", "word"))
    digits = pl.when(number.is_not_null()).then(numeral)
    facts = {
        "values": value.count(),
        "numbers": number.count(),
        "distinct_numbers": number.drop_nulls().approx_n_unique(),
        "distinct_words": word.drop_nulls().approx_n_unique(),
        "whole": digits.str.contains("^[+-]?[0-9]+$").sum(),
        "int64": digits.cast(pl.Int64, strict=False).count(),
        "codes": digits.str.contains("^0[0-9]+$").sum(),
        "longest": value.str.len_bytes().max(),
        "booleans": word.str.contains("^(?i:true|false)$").sum(),
        "dressed": word.str.contains(_DRESSED_NUMBER).sum(),
        "moments": word.str.contains(dates.MOMENT).sum(),
        "clocks": word.str.contains(f"^{dates.CLOCK}$").sum(),
    }
    if options.date_format:
        dtype = pl.Datetime() if dates.has_clock(options.date_format) else pl.Date()
        facts["formatted"] = dates.parsed(value, options.date_format, dtype).count()
    steps = [
        _value(pl.col("text")).alias("value"),
        _numeral(value, options.decimal_comma).alias("numeral"),
        numeral.cast(pl.Float64, strict=False).alias("number"),
        pl.when(number.is_null()).then(value).alias("word"),
    ]
    largest = ("distinct_numbers", "distinct_words", "longest")
    return tallies(frame, names, facts, steps=steps, largest=largest)


@dataclass
class _Column:
    frame: pl.LazyFrame
    name: str
    facts: dict[str, int]
    options: Csv

    def __post_init__(self) -> None:
        self.value = _value(column(self.name))
        self.numeral = _numeral(self.value, self.options.decimal_comma)
        self.number = self.numeral.cast(pl.Float64, strict=False)
        self.option = partial(spelled, self.options)
        self.as_text = self.option("text", [self.name])

    def typed(self, wanted: pl.DataType | None) -> pl.Expr:
        facts, values = self.facts, self.facts["values"]
        if not values:
            return column(self.name) if wanted is None else pl.lit(None, wanted)
        if wanted is not None and wanted.is_numeric():
            return self.as_number(wanted)
        if wanted is not None and is_timestamp(wanted):
            return self.as_moment(wanted)
        if facts.get("formatted") == values or facts["moments"] >= NEARLY_ALL * values:
            return self.as_moment(None)
        if facts["booleans"] == values:
            return self.value.str.to_lowercase() == "true"
        if facts["clocks"] == values and self.misfit(dates.parsed_clock(self.value)) is None:
            return dates.parsed_clock(self.value)
        return self.as_number(None) if self.holds_numbers() else column(self.name)

    def holds_numbers(self) -> bool:
        """Numbers with a few strays are a number column to refuse, not a column of categories."""
        facts = self.facts
        # A stray leading zero marks whole numbers as codes, but not amounts with fractions.
        has_fractions = facts["whole"] < facts["numbers"]
        if facts["codes"] > has_fractions * (1 - NEARLY_ALL) * facts["values"]:
            return False
        if facts["numbers"] + facts["dressed"] >= NEARLY_ALL * facts["values"]:
            return True
        return bool(facts["distinct_words"] <= min(FEW_WORDS, facts["distinct_numbers"] - 1))

    def as_number(self, wanted: pl.DataType | None) -> pl.Expr:
        facts = self.facts
        if facts["numbers"] < facts["values"]:
            raise self.not_a_number(wanted)
        if wanted is not None and wanted.is_float():
            return self.numeral.cast(wanted)
        if isinstance(wanted, pl.Decimal):
            # The file's own scale, since rounding could carry a value across a threshold.
            places = self.numeral.str.extract(r"\.([0-9]+)").str.len_bytes().max()
            scale = max(wanted.scale, self.frame.select(places).collect().item() or 0)
            wanted = pl.Decimal(DECIMAL_DIGITS, min(scale, DECIMAL_DIGITS))
        if wanted is not None:
            exact = self.numeral.str.replace(r"\.0*$", "").cast(wanted, strict=False)
            if self.misfit(exact) is None:
                return exact
        if facts["int64"] == facts["values"]:
            return self.numeral.cast(pl.Int64)
        if facts["whole"] == facts["values"] and facts["longest"] <= DECIMAL_DIGITS:
            return self.numeral.cast(pl.Decimal(DECIMAL_DIGITS, 0))
        return self.number

    def not_a_number(self, wanted: pl.DataType | None) -> _UnsettledError:
        stray = self.misfit(self.number) or ""
        shown = pl.Series([stray])
        if self.options.decimal_comma is None and shown.str.contains(_COMMA_NUMBER)[0]:
            advice = (
                f"If the comma is a decimal comma, say so: {self.option('decimal_comma', True)}. "
                f"If it groups thousands: {self.option('decimal_comma', False)}."
            )
        elif shown.str.contains(_DRESSED_NUMBER)[0]:
            advice = (
                "Save plain numbers, without units or signs such as $ and %. decimal_comma "
                "(--decimal-comma, --no-decimal-comma) says how decimals and thousands are marked."
            )
        else:
            advice = f"If that is a missing value, say so: {self.option('missing', [stray])}."
        if wanted is None:
            advice += f" If the column holds categories: {self.as_text}."
        return _UnsettledError(pl.Float64(), f"is read as numbers, but holds {stray!r}. {advice}")

    def as_moment(self, wanted: pl.DataType | None) -> pl.Expr:
        """Parse with the one format that fits every value."""
        given = self.options.date_format
        parts = self.value.str.extract_groups(dates.MOMENT).struct
        example, timed, zoned, fine = (
            self.frame.select(
                example=self.value.filter(self.value.str.contains(dates.MOMENT)).min(),
                timed=parts.field("clock").count(),
                zoned=parts.field("zone").count(),
                fine=self.value.str.contains(r"\.[0-9]{7}").any(),
            )
            .collect()
            .row(0)
        )
        formats = dates.day_formats(example) if example else []
        if given and (len(formats) != 1 or self.facts["formatted"]):
            formats, timed = [given], timed or dates.has_clock(given)
        dtype = pl.Datetime("ns" if fine else "us", "UTC" if zoned else None)
        readings = [dates.parsed(self.value, f, dtype if timed else pl.Date()) for f in formats]
        strays = [self.misfit(reading) for reading in readings]
        if None not in strays:
            stray = strays[0] if strays else self.misfit(pl.lit(None))
            raise _UnsettledError(
                pl.Date(),
                f"is read as dates, but holds {stray!r}. Write all dates one way and give its "
                f"format: {self.option('date_format', (formats or ['%d/%m/%Y'])[0])}. If that is a "
                f"missing value: {self.option('missing', [stray or ''])}. "
                f"For text: {self.as_text}.",
            )
        if strays.count(None) > 1:
            raise _UnsettledError(
                pl.Date(),
                f"holds dates such as {example!r}, which may be day first or month first. Say "
                f"which: {self.option('date_format', formats[0])} (or {formats[1]!r}).",
            )
        reading = readings[strays.index(None)]
        if isinstance(wanted, pl.Datetime) and bool(wanted.time_zone) == bool(zoned):
            return reading.cast(wanted)
        return reading

    def misfit(self, reading: pl.Expr) -> str | None:
        """The first value that `reading` cannot read."""
        strays = self.frame.filter(self.value.is_not_null() & reading.is_null())
        found = strays.select(self.value).head(1).collect()
        return str(found.item()) if found.height else None
