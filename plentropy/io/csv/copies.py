"""Types for text that is only copied to an output: each must give back what was written."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from plentropy._core.columns import column
from plentropy.io.csv import dates
from plentropy.io.csv.tallies import tallies

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?"
_EXPONENT = r"^-?[1-9](?:\.[0-9]{0,15}[1-9])?e[+-][0-9]{2}$"
"""How C, Python and R print a very large or small float."""

Parse = Callable[[pl.Expr], pl.Expr]


def _integer(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _boolean(text: pl.Expr) -> pl.Expr:
    return text == "true"


def _date(text: pl.Expr) -> pl.Expr:
    return dates.parsed(text, "%Y-%m-%d", pl.Date())


def _datetime(text: pl.Expr) -> pl.Expr:
    return dates.parsed(text, "%Y-%m-%d", pl.Datetime("us"))


def lossless_casts(frame: pl.LazyFrame, names: Sequence[str]) -> dict[str, pl.Expr]:
    """The String columns that have such a type. `1.10`, `1E5`, `+49` and `NA` have none."""
    text, printed = pl.col("text"), pl.col("printed")
    has_exponent = text.str.contains(_EXPONENT)
    moment = pl.when(text.str.contains(f"^{_DAY}(?:[T ]{_CLOCK})?$")).then(text)
    readings: dict[str, tuple[Parse, pl.Expr]] = {
        "integers": (_integer, _integer(text).cast(pl.String) == text),
        "floats": (_float, (printed == text) | has_exponent),
        "short floats": (_float, (printed.str.strip_suffix(".0") == text) | has_exponent),
        "booleans": (_boolean, text.is_in(["true", "false"])),
        "dates": (_date, _date(moment).is_not_null()),
        "datetimes": (_datetime, _datetime(moment).is_not_null()),
    }
    facts = {"all": text.count()} | {name: fits.sum() for name, (_, fits) in readings.items()}
    found = tallies(frame, names, facts, steps=[_float(text).cast(pl.String).alias("printed")])
    casts: dict[str, pl.Expr] = {}
    for name, counts in zip(names, found, strict=True):
        for reading, (parse, _) in readings.items():
            if counts[reading] == counts["all"] > 0:
                casts.setdefault(name, parse(column(name)))
    return casts
