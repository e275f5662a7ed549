"""Users' text and numbers, made fit to be read."""

from __future__ import annotations

import math
import re

from rich.cells import cell_len, set_cell_size

# Control codes, marks that reorder or hide text, and code points that XML forbids. The joiners
# U+200C and U+200D stay: Persian and emoji need them.
UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)


def printable(text: str) -> str:
    r"""Spell out whatever a terminal would obey or a page would hide, line breaks included.

    >>> print(printable("\x1b[2J好瓜\n"))
    \x1b[2J好瓜\n
    """
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def name_text(name: str) -> str:
    """A name that shows even when it is empty."""
    return printable(name) or "''"


def clipped(text: str, cells: int) -> str:
    """Fit a name to a width. The middle goes, since long names tend to differ at their ends."""
    if cell_len(text) <= cells:
        return text
    head = set_cell_size(text, cells - cells // 2 - 1).rstrip()
    tail = set_cell_size(text[::-1], cells // 2).rstrip()[::-1]
    return f"{head}…{tail}"


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and every digit before the point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def decimals_for(size: float, digits: int) -> int:
    """How many decimals give a number of this size so many significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0


def fixed(value: float, decimals: int, sign: str = "") -> str:
    """For a column of numbers, whose points line up."""
    if decimals > 15 or abs(value) >= 1e15:
        return f"{value:{sign}.6g}"
    return f"{value:{sign}z,.{decimals}f}"


def amount(count: float) -> str:
    """A number of rows, which is fractional where missing values were spread."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{amount(count)} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float, decimals: int | None = None) -> str:
    """Only none reads 0%, and only all reads 100%. By default, a decimal only near those ends."""
    if share <= 0 or share >= 1 - 1e-12:
        return f"{share:z.0%}"
    least = 0.01 / 10 ** (1 if decimals is None else decimals)
    if decimals is None:
        decimals = int(share < 0.095 or share > 0.99)
    if share < least:
        return f"<{least:.{decimals}%}"
    if share > 1 - least:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"
