"""`plentropy drift`."""

from __future__ import annotations

from typing import Any

import click
import polars as pl

import plentropy as pe
from plentropy.cli import options, roles
from plentropy.cli.output import print_table
from plentropy.errors import OptionError, listing
from plentropy.io.sources import Data

DRIFTED = 4


@click.command()
@click.argument("reference")
@click.argument("current")
@click.option(
    "--threshold",
    type=float,
    metavar="PSI",
    help=f"Exit with {DRIFTED} if any PSI is above this. By custom, 0.25 is a large shift.",
)
@options.columns("--columns", "Only these columns: a,b,c.")
@options.exclude
@options.columns("--over", "Compare each group of these columns of CURRENT.")
@options.weight
@roles.count
@roles.categorical
@roles.ordered
@click.option("--bins", type=int, metavar="N", help="For each ordered column.  [default: 10]")
@options.as_json
@options.reads_data
def drift(
    reference: Data, current: Data, threshold: float | None, as_json: bool, **settings: Any
) -> None:
    """Measure how far each column has moved from a reference.

    REFERENCE is data, or a file that `bins` wrote.

    \b
    Examples:
      plentropy drift last_year.parquet today.csv --threshold 0.25
      plentropy drift bins.parquet orders/ --over month --json
    """
    if threshold is not None and not threshold >= 0:
        raise OptionError(f"--threshold must be 0 or more, not {threshold}.")
    moved = pe.drift(reference, current, **roles.keywords(settings, current)).collect()
    print_table(moved, as_json=as_json)
    if threshold is not None and (past := moved.filter(pl.col("psi") > threshold)).height:
        names = past["column"].unique(maintain_order=True)
        click.echo(f"The PSI of {listing(names)} is above {threshold:g}.", err=True)
        click.get_current_context().exit(DRIFTED)
