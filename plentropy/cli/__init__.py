"""The `plentropy` command."""

from __future__ import annotations

from importlib import import_module

import click

from plentropy.cli.failures import ReportingGroup
from plentropy.cli.notes import warnings_as_notes
from plentropy.cli.output import prepare_stdout

SECTIONS = {
    "Study columns": {
        "profile": ("profile", "Show each column's entropy, distinct values and missing share."),
        "rank": ("rank", "Rank columns by what they tell about the target."),
        "bins": ("bins", "Bin columns, and print each bin's rows and weight of evidence."),
        "drift": ("drift", "Measure how far each column has moved from a reference."),
    },
    "Make a model": {
        "fit": ("fit", "Fit a tree or a sum of trees, print it and save it."),
        "prune": ("revise", "Make a tree smaller, or list the sizes that it can have."),
        "regrow": ("revise", "Grow a tree again below one node."),
        "refit": ("revise", "Keep a tree's tests, and take its answers from new rows."),
        "relabel": ("revise", "Choose a model's labels by a cut-off or by costs."),
    },
    "Read it": {
        "show": ("show", "Print a tree or a sum of trees, or draw it."),
        "steps": ("explain", "Work through a tree's splits, as a textbook does."),
        "importances": ("explain", "Rank a model's features."),
        "query": ("inspect", "Ask about a model in DuckDB's SQL."),
    },
    "Validate it": {
        "evaluate": ("score", "Measure a model on rows whose target is known."),
        "segments": ("decide", "Show each leaf's rule, and whether its answer holds up."),
        "gains": ("decide", "Show what each cut-off takes, captures and costs."),
        "calibration": ("decide", "Set predicted probabilities beside observed rates."),
        "compare": ("decide", "Show which rows two models answer differently."),
    },
    "Use it": {
        "score": ("score", "Write each row's prediction to a file."),
        "scorecard": ("inspect", "Show a scorecard's points, or the SQL that adds them."),
        "sql": ("inspect", "Print the SQL that scores a table."),
    },
}
"""Each command's module and its line in the help."""
MODULES = {name: module for each in SECTIONS.values() for name, (module, _) in each.items()}


class LazyGroup(ReportingGroup):
    """Imports only the command that runs, so that help and start-up cost little beyond Polars."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{MODULES[cmd_name]}"), cmd_name)
        self.add_command(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), line) for n, (_, line) in commands.items()])


@click.group(
    cls=LazyGroup,
    # Click completes names and suggests near ones from these stand-ins.
    commands=[click.Command(name) for name in MODULES],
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
