"""`plentropy profile`."""

from __future__ import annotations

from typing import Any

import click

import plentropy as pe
from plentropy.cli import options, roles
from plentropy.cli.output import print_table
from plentropy.io.sources import Data


@click.command()
@click.argument("data")
@options.columns("--columns", "Only these columns: a,b,c.")
@options.exclude
@options.columns("--over", "One profile for each group of these columns.")
@options.weight
@roles.count
@roles.categorical
@roles.ordered
@options.as_json
@options.reads_data
def profile(data: Data, as_json: bool, **settings: Any) -> None:
    """Show each column's entropy, distinct values and missing share.

    \b
    Examples:
      plentropy profile orders.csv
      plentropy profile orders/ --over region --columns price,status --json
    """
    print_table(pe.profile(data, **roles.keywords(settings, data)).collect(), as_json=as_json)
