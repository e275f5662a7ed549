"""`plentropy rank`."""

from __future__ import annotations

from typing import Any

import click

import plentropy as pe
from plentropy.cli import options, roles
from plentropy.cli.output import print_table
from plentropy.io.sources import Data


@click.command()
@click.argument("data")
@options.target
@options.features
@options.exclude
@options.columns("--over", "Rank within each group of these columns.")
@options.weight
@roles.count
@roles.categorical
@roles.ordered
@click.option("--positive", metavar="CLASS", help="Rank for this class against the rest.")
@options.task
@click.option("--bins", type=int, metavar="N", help="How many bins an ordered column is cut into.")
@options.scheduler
@options.as_json
@options.reads_data
def rank(data: Data, target: str, scheduler: str | None, as_json: bool, **settings: Any) -> None:
    """Rank columns by what they tell about the target.

    \b
    Examples:
      plentropy rank orders.csv --target returned
      plentropy rank 'orders/*.parquet' -t returned --over region --json
    """
    given = roles.keywords(settings, data)
    with options.client_of(scheduler) as client:
        ranking = pe.rank_features(data, target, client=client, **given).collect()
    print_table(ranking, as_json=as_json)
