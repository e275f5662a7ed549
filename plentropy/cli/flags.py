"""The options of a fit as flags. They come from the one declaration, so none can be missed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Any

import click

from plentropy._core.columns import column
from plentropy.cli import options, roles
from plentropy.cli.options import Command
from plentropy.errors import OptionError, require_columns
from plentropy.grow.dataset.options import Options, SumOptions
from plentropy.io.sources import Data, scan

DECLARED = {each.name: each for kind in (Options, SumOptions) for each in fields(kind)}
SPELLED_OTHERWISE = {
    "ordered": roles.ordered,
    "costs": roles.costs,
    "client": options.scheduler,
    "monotone": options.repeatable(
        "--monotone", "COLUMN=1|-1", "The answer may only rise, or only fall, with this column."
    ),
    "class_weight": options.repeatable(
        "--class-weight", "balanced|CLASS=W", "Weigh the classes in splits and labels."
    ),
    "first_split": click.option(
        "--first-split",
        metavar="COLUMN[=VALUES]",
        help="Impose the root's split: age=30, region=N,S, or age for its best cut.",
    ),
    "fuse": click.option(
        "--fuse/--no-fuse", default=None, help="--no-fuse runs one query for each node."
    ),
}
"""Options whose Python values have no plain form as text."""
METAVARS = {
    "weight": "COLUMN",
    "count": "COLUMN",
    "exposure": "COLUMN",
    "positive": "CLASS",
    "memory_limit": "SIZE",
    "scratch": "FOLDER",
    "validation": "DATA",
}


def fit_options(command: Command) -> Command:
    for name, declared in reversed(DECLARED.items()):
        command = (SPELLED_OTHERWISE.get(name) or _flag(declared))(command)
    return command


def _flag(declared: Field[Any]) -> Callable[[Command], Command]:
    """A flag that is not given is None, which leaves the default to the library."""
    flag, rules = f"--{declared.name.replace('_', '-')}", declared.metadata
    purpose = rules["purpose"]
    if declared.name in roles.NAME_LISTS:
        return options.columns(flag, purpose)
    if declared.default is False:
        return click.option(flag, is_flag=True, default=None, help=purpose)
    if declared.default is not None:
        purpose += f"  [default: {declared.default}]"
    if "choices" in rules:
        return click.option(flag, type=click.Choice(rules["choices"]), help=purpose)
    if "whole" in rules:
        return click.option(flag, type=int, metavar="N", help=purpose)
    if "within" in rules:
        return click.option(flag, type=float, metavar="NUMBER", help=purpose)
    return click.option(flag, metavar=METAVARS.get(declared.name), help=purpose)


def require_suited(settings: dict[str, Any], *, is_sum: bool) -> None:
    """Refuse a flag that only the other kind of model takes."""
    taken = {each.name for each in fields(SumOptions if is_sum else Options)}
    for name, value in settings.items():
        if name not in taken and value not in (None, ()):
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            raise click.UsageError(
                f"{flag} is for a single tree. A sum is bounded by --max-splits and --max-depth."
                if is_sum
                else f"{flag} is for a sum: add --sum, or bound the tree with --max-leaves."
            )


def fit_keywords(settings: dict[str, Any], data: Data, target: str) -> dict[str, Any]:
    """The flags that were given, as `fit` and `fit_sum` take them."""
    weights, split = settings["class_weight"], settings["first_split"]
    values = {
        "monotone": _numbers("--monotone", settings["monotone"], int),
        "class_weight": "balanced"
        if weights == ("balanced",)
        else _numbers("--class-weight", weights, float),
        "costs": _costs(settings["costs"], data, target),
        "first_split": None if split is None else roles.parsed_split("--first-split", split, data),
    }
    return roles.keywords(settings | values, data)


def _numbers(flag: str, values: Sequence[str], number: type[float]) -> dict[str, float] | None:
    try:
        pairs = (value.rsplit("=", 1) for value in values)
        return {name: number(text) for name, text in pairs} or None
    except ValueError:
        raise OptionError(
            f"{flag} takes NAME=NUMBER, as in {flag} a=1. Repeat it for each name."
        ) from None


def _costs(values: Sequence[str], data: Data, target: str) -> dict[tuple[str, str], float] | None:
    """Finding the classes takes a pass over the data, so it is done only where they are needed."""
    if all(value.count(":") < 2 for value in values):
        return roles.parsed_costs(values)
    require_columns([target], roles.schema_of(data))
    classes = scan(data).select(column(target).drop_nulls().unique().sort()).collect().to_series()
    return roles.parsed_costs(values, classes)
