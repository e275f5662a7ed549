"""The options that give columns and classes their roles, and their way from text to values."""

from __future__ import annotations

import csv
from collections.abc import Collection, Sequence
from typing import Any

import click
import polars as pl

from plentropy._core.roles import Kinds
from plentropy.cli.options import column_names, columns
from plentropy.errors import OptionError, require_columns
from plentropy.io.sources import Data, scan

count = click.option(
    "--count", metavar="COLUMN", help="How many identical rows each row stands for."
)
positive = click.option(
    "--positive",
    metavar="CLASS",
    help="The class that rates refer to.  [default: the later of two]",
)
categorical = columns("--categorical", "Numbers or dates that are labels: a,b,c.")
ordered = click.option(
    "--ordered",
    multiple=True,
    metavar="COLUMN=A,B,C",
    help="A column's categories from least to greatest; an Enum's name will do. Repeatable.",
)

NAME_LISTS = ("features", "columns", "exclude", "over", "categorical")


def keywords(settings: dict[str, Any], data: Data) -> dict[str, Any]:
    """A command's settings as the library takes them, less those that were not given.

    Lists of columns are split and `ordered` is read. `positive` stays text, by which a class of
    any dtype is found.
    """
    values = dict(settings)
    for name in values.keys() & NAME_LISTS:
        values[name] = column_names(values[name], data)
    if "ordered" in values:
        values["ordered"] = _orders(values["ordered"], data) if values["ordered"] else None
    return {name: value for name, value in values.items() if value is not None}


def schema_of(data: Data) -> pl.Schema:
    return scan(data).collect_schema()


def assignment(flag: str, text: str, names: Collection[str]) -> tuple[str, list[str]]:
    """Read COLUMN=A,B,C. A name may hold an equals sign, and a value in double quotes a comma."""
    signs = [at for at, character in enumerate(text) if character == "="]
    if not signs:
        raise OptionError(f"{flag} takes COLUMN=VALUES, as in {flag} size=1,2,3, not {text!r}.")
    at = next((at for at in signs if text[:at] in names), signs[0])
    require_columns([text[:at]], names)
    return text[:at], listed_values(text[at + 1 :])


def listed_values(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True), [])


def _orders(texts: Sequence[str], data: Data) -> dict[str, list[str]]:
    schema = schema_of(data)
    alone = [text for text in texts if isinstance(schema.get(text), pl.Enum)]
    listed = (assignment("--ordered", text, schema) for text in texts if text not in alone)
    return {**Kinds().declaring(schema, None, alone).ordered, **dict(listed)}
