"""`plentropy score` and `plentropy evaluate`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import click
import polars as pl

from plentropy._core.roles import class_names
from plentropy.cli import options, roles
from plentropy.cli.decide import costs_for
from plentropy.cli.failures import native_messages_held
from plentropy.cli.output import print_json, print_table, print_text
from plentropy.io.sources import Data
from plentropy.nodes.shape import positive_of, require_classes
from plentropy.tree import load, table_of


@click.command()
@click.argument("tree")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="OUT", help="The file or folder to write.")
@click.option("--engine", type=click.Choice(["polars", "duckdb"]), default="polars")
@options.columns("--keep", "Keep only these input columns; '' for none.  [default: all]")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option(
    "--quantile",
    "quantiles",
    type=float,
    multiple=True,
    metavar="Q",
    help="Regression: add this quantile of the target. Repeatable.",
)
@click.option("--contributions", is_flag=True, help="Add each feature's part of the answer.")
@click.option("--reasons", type=int, metavar="K", help="Add the K conditions that raise it most.")
@click.option(
    "--positive",
    metavar="CLASS",
    help="The class that these two explain.  [default: the stored one, or the later of two]",
)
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
      plentropy score tree.parquet loans.csv -o scored.csv --reasons 3 --positive bad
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
@roles.fitted_count
@roles.fitted_positive
@roles.costs
@options.as_json
@options.reads_data
def evaluate(tree: str, data: Data, costs: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Measure a tree on rows whose target is known, beside a constant.

    \b
    Examples:
      plentropy evaluate tree.parquet last_month.parquet
      plentropy evaluate tree.parquet last_month.parquet --positive bad --cost bad:good=4
      plentropy evaluate tree.parquet orders/ --over region --json
    """
    model = load(tree)
    header, given = table_of(model).header, roles.keywords(settings, data)
    result = model.evaluate(data, costs=costs_for(model, costs), **given)
    if as_json:
        return print_table(result, as_json=True)
    if (shown := positive_of(header, given.get("positive"))) is not None:
        print_text(f"The positive class is {class_names(require_classes(header))[shown]!r}.")
    keys, measures = given.get("over", []), result.drop("confusion", strict=False)
    if not keys:
        print_text(f"Rows: {result['rows'][0]:,}.")
    print_table(measures if keys else _beside_constant(measures.drop("rows")), as_json=False)
    if "confusion" in result and not keys:
        print_text("")
        print_table(result["confusion"][0].struct.unnest(), as_json=False)
    return None


def _beside_constant(measures: pl.DataFrame) -> pl.DataFrame:
    """One row of measures turned into a row for each."""
    found = measures.row(0, named=True)
    rows = [
        (name, value, found.get(f"constant_{name}"))
        for name, value in found.items()
        if not name.startswith("constant_")
    ]
    schema = {"measure": pl.String, "model": pl.Float64, "constant": pl.Float64}
    return pl.DataFrame(rows, pl.Schema(schema), orient="row")
