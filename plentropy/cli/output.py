"""What commands write: text, JSON and tables."""

from __future__ import annotations

import io
import json
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import polars as pl

SCREEN_ROWS = 100


def prepare_stdout() -> None:
    """A pipe or file gets UTF-8 in any locale, and a terminal escapes what it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def print_text(text: str) -> None:
    """Exact for a pipe or file, with control characters spelled out for a terminal."""
    if sys.stdout.isatty():
        from plentropy.show.words import printable

        text = "\n".join(map(printable, text.split("\n")))
    # `click.echo` would strip escape sequences from the string literals of SQL.
    print(text, flush=True)


def print_json(value: object) -> None:
    print_text(json.dumps(value, ensure_ascii=sys.stdout.isatty(), default=str))


def print_table(frame: pl.DataFrame, *, as_json: bool, max_rows: int | None = None) -> None:
    if as_json:
        print_text(frame.write_json())
    else:
        from plentropy.show.terminal import print_frame

        print_frame(frame, max_rows=max_rows)


def print_screenful(frame: pl.DataFrame, *, as_json: bool) -> None:
    """A pipe or file still gets every row."""
    print_table(frame, as_json=as_json, max_rows=SCREEN_ROWS if sys.stdout.isatty() else None)


def as_printed(bounds: pl.Series, *, upward: bool) -> pl.Series:
    """Round to the six digits of a table, in the direction that lets a user type them back."""
    digits = Context(prec=6, rounding=ROUND_CEILING if upward else ROUND_FLOOR)
    # Twelve digits first, or 0.19999999999999998 would print as 0.199999.
    rounded = [float(digits.plus(Decimal(f"{each:.12g}"))) for each in bounds]
    return pl.Series(bounds.name, rounded, pl.Float64)
