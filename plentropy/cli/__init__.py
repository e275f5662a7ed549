"""The `plentropy` command."""

from __future__ import annotations

import click

from plentropy.cli.bins import bins_command
from plentropy.cli.decide import compare, gains, importances, relabel
from plentropy.cli.drift import drift
from plentropy.cli.failures import ReportingGroup
from plentropy.cli.fit import fit
from plentropy.cli.inspect import query, sql
from plentropy.cli.notes import warnings_as_notes
from plentropy.cli.output import prepare_stdout
from plentropy.cli.profile import profile
from plentropy.cli.rank import rank
from plentropy.cli.score import evaluate, score
from plentropy.cli.show import show


@click.group(
    cls=ReportingGroup,
    commands=[
        profile,
        rank,
        bins_command,
        drift,
        fit,
        show,
        evaluate,
        gains,
        importances,
        relabel,
        compare,
        score,
        sql,
        query,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="plentropy")
@click.pass_context
def main(context: click.Context) -> None:
    """Find the columns that matter, and fit a tree you can read, store and run in SQL.

    DATA is a file, quoted glob or folder of Parquet, CSV, Feather, NDJSON or Excel; a DuckDB
    database; a Delta table; or - for standard input. TREE is a file that `fit` wrote.

    \b
    Examples:
      plentropy rank orders.csv --target returned
      plentropy fit orders.csv --target returned -o tree.parquet
      plentropy score tree.parquet new_orders/ -o scored.parquet
      plentropy query tree.parquet "SELECT * FROM leaves"
    """
    prepare_stdout()
    context.with_resource(warnings_as_notes(main.commands[context.invoked_subcommand or ""]))
