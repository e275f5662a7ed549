"""Options that several commands share, and their way from text to values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from plentropy.cli.reading import reads_data as reads_data
from plentropy.errors import OptionError
from plentropy.io.cluster import connected
from plentropy.io.sources import Data, scan

Command = Callable[..., None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
target = click.option("-t", "--target", required=True, metavar="COLUMN", help="What to predict.")
saved_model = click.option("-o", "--output", metavar="TREE", help="Save it as this Parquet file.")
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


def repeatable(flag: str, metavar: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{purpose} Repeatable.")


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
