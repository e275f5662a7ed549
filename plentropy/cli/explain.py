"""`plentropy steps` and `importances`: why a model is as it is."""

from __future__ import annotations

from typing import Any

import click

import plentropy as pe
from plentropy.cli import options, roles
from plentropy.cli.models import print_worked_steps
from plentropy.cli.output import print_screenful, print_table
from plentropy.io.sources import Data


@click.command()
@click.argument("tree")
@click.argument("data")
@click.option("--node", type=int, metavar="ID", help="Only this node, which may be a leaf.")
@options.as_json
@options.reads_data
def steps(tree: str, data: Data, node: int | None, as_json: bool) -> None:
    """Work through a tree's splits, as a textbook does.

    At each node it prints the counts, the impurity and every column's best split, with its gain.

    \b
    Examples:
      plentropy steps tree.parquet melons.csv
      plentropy steps tree.parquet loans.csv --node 5
    """
    model = pe.load(tree)
    worked = model.steps(data, node)
    if as_json:
        print_table(worked, as_json=True)
    else:
        print_worked_steps(model, worked)


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@click.option("--repeats", type=int, default=5, show_default=True, help="How many shuffles.")
@click.option("--seed", type=int, default=0, show_default=True, help="Which shuffles.")
@options.weight
@roles.fitted_count
@options.as_json
@options.reads_data
def importances(tree: str, data: Data | None, as_json: bool, **settings: Any) -> None:
    """Rank a model's features.

    Without DATA, by their gain in training. With it, by how much the loss on those rows rises
    when a feature is shuffled.

    \b
    Examples:
      plentropy importances tree.parquet
      plentropy importances tree.parquet held_out.parquet
    """
    print_screenful(pe.load(tree).importances(data, **settings), as_json=as_json)
