"""Options that several commands share, and their way from text to values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from plentropy.errors import OptionError
from plentropy.io.cluster import connected
from plentropy.io.sources import Csv, Data, scan

Command = Callable[..., None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
target = click.option("-t", "--target", required=True, metavar="COLUMN", help="What to predict.")
weight = click.option("--weight", metavar="COLUMN", help="Each row's relative weight.")
task = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Needed where the target's type does not tell.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."
)


def columns(flag: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar="COLUMNS", help=purpose)


features = columns("--features", "Use only these columns: a,b,c.")
exclude = columns("--exclude", "Leave these columns out.")


def column_names(values: Sequence[str], data: Data) -> list[str] | None:
    """Split each value at its commas, unless a column has that very name."""
    has_comma = any("," in value for value in values)
    known = scan(data, dtypes={}).collect_schema().names() if has_comma else []
    parts = [[value] if value in known else value.split(",") for value in values]
    return [name for names in parts for name in names if name] if values else None


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    with ExitStack() as stack:
        try:
            client = stack.enter_context(connected(scheduler))
        except (ValueError, OSError) as error:
            raise OptionError(
                f"Cannot reach a Dask scheduler at {scheduler!r}: {error}. Give the address that "
                f"`dask scheduler` printed, as in tcp://HOST:8786."
            ) from error
        yield client


_CSV_OPTIONS = [
    click.option("--separator", metavar="CHAR", help="CSV: between fields; 'tab' for a tab."),
    click.option(
        "--decimal-comma/--no-decimal-comma",
        default=None,
        help="CSV: numbers read 1.234,5, or 1,234.5.",
    ),
    click.option("--encoding", metavar="NAME", help="CSV: as in gbk, cp1252 or utf-16."),
    click.option("--date-format", metavar="FORMAT", help="CSV: as in %d/%m/%Y."),
    click.option("--skip-rows", type=int, metavar="N", help="CSV: lines above the header."),
    click.option("--missing", multiple=True, metavar="TEXT", help="CSV: also means missing."),
    click.option("--text", multiple=True, metavar="COLUMN", help="CSV: keep this column as text."),
    click.option("--ragged", is_flag=True, default=None, help="CSV: fill or cut uneven rows."),
    click.option("--quoted/--no-quoted", default=None, help='CSV: whether " encloses fields.'),
    click.option(
        "--total-row/--no-total-row", default=None, help="CSV: drop or keep a last row of totals."
    ),
]


def reads_data(command: Command) -> Command:
    """Add the CSV options, and apply them to the command's `data` and `validation`."""

    @wraps(command)
    def with_csv_options(**arguments: Any) -> None:
        values = {field.name: arguments.pop(field.name) for field in fields(Csv)[1:]}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        if given.get("separator") in ("tab", r"\t"):
            given["separator"] = "\t"
        for name in ("data", "validation"):
            if given and arguments.get(name) is not None:
                arguments[name] = Csv(arguments[name], **given)
        command(**arguments)

    decorated: Command = with_csv_options
    for add_option in reversed(_CSV_OPTIONS):
        decorated = add_option(decorated)
    return decorated
