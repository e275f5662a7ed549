"""`plentropy score` and `plentropy evaluate`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import click

from plentropy.cli import options
from plentropy.cli.failures import native_messages_held
from plentropy.cli.output import print_json, print_table, print_text
from plentropy.io.sources import Data
from plentropy.tree import load


@click.command()
@click.argument("tree")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="OUT", help="The file or folder to write.")
@click.option("--engine", type=click.Choice(["polars", "duckdb"]), default="polars")
@options.columns("--keep", "Keep only these input columns; '' for none.  [default: all]")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--node-id", is_flag=True, help="Add the node where the row ended.")
@click.option("--rule", is_flag=True, help="Add the rule that took it there.")
@click.option("--tree-id", is_flag=True, help="Add the hash of the model.")
@click.option("--partitioned", is_flag=True, help="Write a folder laid out as the input is.")
@click.option(
    "--replace-all", is_flag=True, help="With --partitioned: delete the folder's other scores."
)
@click.option(
    "--allow-broken-feed",
    is_flag=True,
    help="Score even if a feature is nearly all missing or renamed. Otherwise that exits with 3.",
)
@options.scheduler
@options.as_json
@options.reads_data
def score(
    tree: str, data: Data, output: str, scheduler: str | None, as_json: bool, **settings: Any
) -> None:
    """Write each row's prediction to a file.

    \b
    Examples:
      plentropy score tree.parquet orders.csv -o scored.csv --probabilities
      plentropy score tree.parquet orders/ -o scored/ --partitioned --keep id --engine duckdb
      plentropy score tree.parquet shop.duckdb --table orders --where "year = 2026" -o scored.csv
    """
    from plentropy import scoring

    settings["keep"] = options.column_names(settings["keep"], data)
    with options.client_of(scheduler) as client, native_messages_held():
        summary = scoring.score(tree, data, output, client=client, **settings)
    if as_json:
        print_json(asdict(summary))
    else:
        print_text(str(summary))


@click.command()
@click.argument("tree")
@click.argument("data")
@options.columns("--over", "One result for each group of these columns.")
@options.weight
@options.as_json
@options.reads_data
def evaluate(
    tree: str, data: Data, over: tuple[str, ...], weight: str | None, as_json: bool
) -> None:
    """Measure a tree on rows whose target is known, beside a constant.

    \b
    Examples:
      plentropy evaluate tree.parquet last_month.parquet
      plentropy evaluate tree.parquet orders/ --over region --json
    """
    result = load(tree).evaluate(data, over=options.column_names(over, data), weight=weight)
    print_table(result, as_json=as_json)
