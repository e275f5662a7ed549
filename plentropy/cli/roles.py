"""The options that give columns and classes their roles, and their way from text to values."""

from __future__ import annotations

import csv
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import click
import polars as pl

from plentropy._core.roles import Kinds, class_names
from plentropy.cli.options import column_names, columns
from plentropy.errors import OptionError, listing, require_columns
from plentropy.io.sources import Data, scan

count = click.option(
    "--count", metavar="COLUMN", help="How many identical rows each row stands for."
)
fitted_count = click.option(
    "--count", metavar="COLUMN", help="How many rows each row stands for.  [default: the fit's]"
)
fitted_positive = click.option(
    "--positive",
    metavar="CLASS",
    help="The class that rates refer to.  [default: the stored one, else the later of two]",
)
costs = click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="ACTUAL:PREDICTED=N",
    help="What one error costs; others cost 1. Repeatable.",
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


def number_or_text(text: str) -> float | str:
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return text


def parsed_costs(
    values: Sequence[str], classes: pl.Series | None = None
) -> dict[tuple[str, str], float] | None:
    """Read `--cost`. Where a label itself holds ":", the classes decide where it ends."""
    names, found = [] if classes is None else class_names(classes), {}
    for value in values:
        pair, _, number = value.rpartition("=")
        cuts = [(pair[:at], pair[at + 1 :]) for at, each in enumerate(pair) if each == ":"]
        try:
            [labels] = cuts if len(cuts) == 1 else (cut for cut in cuts if {*cut} <= {*names})
            found[labels] = float(number)
        except ValueError:
            example = f"with two of the classes {listing(names)}" if names else "as in bad:good=4"
            raise OptionError(
                f"--cost takes ACTUAL:PREDICTED=NUMBER, {example}, not {value!r}."
            ) from None
    return found or None


def parsed_split(flag: str, text: str, data: Data) -> dict[str, Any]:
    """Read COLUMN=CUT, COLUMN=A,B or, for the column's best split, COLUMN."""
    schema = schema_of(data)
    if text in schema or "=" not in text:
        require_columns([text], schema)
        return {text: None}
    name, texts = assignment(flag, text, schema)
    if not texts:
        raise OptionError(f"{flag} {text} has no value. For the best split, give {flag} {name}.")
    values: list[Any] = texts
    if schema[name].is_integer() or schema[name].is_float():
        values = [number_or_text(each) for each in texts]
    elif schema[name] == pl.Boolean:
        values = [each.lower() for each in texts]
    return {name: values if len(values) > 1 else values[0]}


def _orders(texts: Sequence[str], data: Data) -> dict[str, list[str]]:
    schema = schema_of(data)
    alone = [text for text in texts if isinstance(schema.get(text), pl.Enum)]
    listed = (assignment("--ordered", text, schema) for text in texts if text not in alone)
    return {**Kinds().declaring(schema, None, alone).ordered, **dict(listed)}
