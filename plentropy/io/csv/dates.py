"""Dates and times written as text."""

from __future__ import annotations

import re

import polars as pl

CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?"
ZONE = r" ?(?:Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)"
CLOCK_FORMATS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY, _YEAR = "[0-9]{1,2}", "[0-9]{4}"
_DAY_FORMATS = {
    **{f"{_YEAR}[{s}]{_DAY}[{s}]{_DAY}": [f"%Y{s}%m{s}%d"] for s in "-/."},
    **{f"{_DAY}[{s}]{_DAY}[{s}]{_YEAR}": [f"%d{s}%m{s}%Y", f"%m{s}%d{s}%Y"] for s in "-/."},
    f"{_DAY}/{_DAY}/[0-9]{{2}}": ["%d/%m/%y", "%m/%d/%y"],
    **{f"{_DAY}{s}{_MONTH}{s}{_YEAR}": [f"%d{s}%B{s}%Y"] for s in "- "},
    f"{_DAY}-{_MONTH}-[0-9]{{2}}": ["%d-%B-%y"],
    f"{_MONTH} {_DAY}, {_YEAR}": ["%B %d, %Y"],
    f"{_YEAR}年{_DAY}月{_DAY}日": ["%Y年%m月%d日"],
}
_AFTER_DAY = f"(?:[T ](?P<clock>{CLOCK})(?P<zone>{ZONE})?)?"
MOMENT = f"^(?:{'|'.join(_DAY_FORMATS)}){_AFTER_DAY}$"
"""Matches the dates and datetimes that need no `date_format`, or only the order of its parts."""


def day_formats(example: str) -> list[str]:
    """The formats that a value matching `MOMENT` may be in."""
    return next(
        formats for day, formats in _DAY_FORMATS.items() if re.fullmatch(day + _AFTER_DAY, example)
    )


def has_clock(date_format: str) -> bool:
    return bool(re.search("%-?[HIklTRXcs+]", date_format))


def parsed(text: pl.Expr, date_format: str, dtype: pl.DataType) -> pl.Expr:
    """Null where the text does not fit. A format with no clock takes any usual one after it."""
    if isinstance(dtype, pl.Date):
        return text.str.to_date(date_format, strict=False)
    assert isinstance(dtype, pl.Datetime)
    formats = [date_format]
    if not has_clock(date_format):
        text = text.str.replace("([0-9])T([0-9])", "$1 $2")
        formats += [f"{date_format} {clock}" for clock in CLOCK_FORMATS]
        if dtype.time_zone:
            text = text.str.replace(" ?UTC$", "Z")
            formats = [f"{each}%#z" for each in formats[1:]]
    return pl.coalesce(
        text.str.to_datetime(each, time_unit=dtype.time_unit, strict=False) for each in formats
    )


def parsed_clock(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(text.str.to_time(each, strict=False) for each in CLOCK_FORMATS)
