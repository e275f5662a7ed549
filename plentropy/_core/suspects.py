"""Signs that a column is not what its dtype says."""

from __future__ import annotations

import re

import polars as pl

_THINGS = (
    "row|record|line|case|serial|seq|sequence|obs|observation|sample|subject|respondent|person|"
    "patient|passenger|student|employee|member|customer|cust|client|user|account|acct|"
    "application|loan|policy|claim|order|invoice|ticket|transaction|item|product"
)
_IDENTIFIER = re.compile(
    rf"""
    (.*\ )?(id|uid|pk|identifier)(\ \d+)? | id\ .*
    | (.*\ )?({_THINGS})\ ?(id|key|no|nr|num|number|idx|index)
    # What pandas, R, Polars and spreadsheets call the row numbers that they write.
    | row(\ ?names?)? | index | idx | key | no | nr | obs | unnamed\ \d+ | (index\ )?level\ \d+
    | .*[编序]号 |
    """,
    re.VERBOSE,
)
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_AMOUNT = r"^[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?$"
FEWEST_AMOUNTS = 10
"""Fewer different numbers than this serve as well when they are taken for labels."""


def looks_like_identifier(name: str) -> bool:
    """Whether a column of unique integers under this name numbers its rows.

    >>> [looks_like_identifier(name) for name in ("customerID", "Unnamed: 0", "amount_paid")]
    [True, True, False]
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return name == "...1" or _IDENTIFIER.fullmatch(" ".join(words).lower()) is not None


def holds_numbers(texts: pl.Series) -> bool:
    """Whether a column's distinct texts are amounts that a reader left as text.

    All but blanks must be numbers. Whole numbers with no blank among them, and numbers with
    leading zeros, are taken for codes that are text on purpose.

    >>> holds_numbers(pl.Series([" ", *(f"{amount}.5" for amount in range(20))]))
    True
    """
    texts = texts.drop_nulls().cast(pl.String).str.strip_chars().str.to_lowercase()
    filled = texts.filter(~texts.is_in(_BLANKS))
    if len(filled) < FEWEST_AMOUNTS or not filled.str.contains(_AMOUNT).all():
        return False
    return len(filled) < len(texts) or bool(filled.str.contains(".", literal=True).any())
