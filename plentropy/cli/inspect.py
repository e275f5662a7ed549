"""`plentropy sql`, `scorecard` and `query`."""

from __future__ import annotations

import glob
import sys
from typing import Any

import click
import polars as pl

from plentropy._core.roles import class_names
from plentropy.cli import options
from plentropy.cli.output import print_json, print_screenful, print_table, print_text
from plentropy.io.sources import Data, scan
from plentropy.nodes.shape import require_classes
from plentropy.tree import Tree, load, table_of

_QUERY_OPTIONS = (
    click.option("--table", metavar="NAME", help="The table or view to score."),
    click.option("--from", "from_clause", metavar="SQL", help="Or what follows FROM, as written."),
    click.option(
        "--dialect", default="duckdb", show_default=True, help="As in postgres or sqlite."
    ),
    options.columns("--not-null", "Columns that are never missing: a,b,c, or '*' for all."),
    options.columns(
        "--doubles", "Columns that are doubles in the table, but were not in training."
    ),
    click.option("--exact-names", is_flag=True, help="The table was created with quoted names."),
)


def _writes_query(command: options.Command) -> options.Command:
    for option in reversed(_QUERY_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("tree")
@_writes_query
@click.option("--nodes", metavar="NAME", help="Read the tree from this table, by joins.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--node-id", is_flag=True, help="Add the node where the row ended.")
@click.option("--contributions", is_flag=True, help="Add each feature's part of the answer.")
@click.option("--reasons", type=int, default=0, metavar="K", help="Add up to K reasons a row.")
@click.option("--positive", metavar="LABEL", help="The class that those two explain.")
@click.option("--views", is_flag=True, help="Print the views that `query` offers instead.")
@options.as_json
def sql(tree: str, nodes: str | None, views: bool, as_json: bool, **settings: Any) -> None:
    """Print the SQL that scores a table.

    \b
    Examples:
      plentropy sql tree.parquet --table shop.orders --probabilities
      plentropy sql tree.parquet --table orders --nodes my_tree
      plentropy sql tree.parquet --table loans --dialect postgres --reasons 3 --positive bad
      plentropy sql tree.parquet --from "{{ ref('orders') }}" --not-null '*'
      plentropy sql tree.parquet --views
    """
    if views:
        if _are_given(settings):
            raise click.UsageError("--views prints DuckDB views of the tree and scores no table.")
        load(tree)
        return _print_sql(_views(tree, nodes), as_json)
    _require_source(settings, "Name the table to score with --table or --from, or ask for --views.")
    model = load(tree)
    return _print_sql(model.to_sql(nodes=nodes, **_with_features(settings, model)), as_json)


@click.command()
@click.argument("tree")
@click.option("--points", default=600.0, show_default="600", help="The total at the given odds.")
@click.option("--odds", default=50.0, show_default="50", help="To 1, against the positive class.")
@click.option("--double", default=20.0, show_default="20", help="The points that double the odds.")
@click.option(
    "--positive", metavar="LABEL", help="The risk.  [default: the stored class, or the rarer]"
)
@_writes_query
@options.as_json
def scorecard(tree: str, as_json: bool, **settings: Any) -> None:
    """Show whole points for each bin of each column, or the SQL that adds them.

    TREE is a sum for two classes, from `fit --sum --max-depth 1`. More points mean less risk.

    \b
    Examples:
      plentropy scorecard card.parquet --points 600 --odds 50 --double 20
      plentropy scorecard card.parquet --table loans --dialect postgres
    """
    from plentropy.nodes import scorecard as scorecards

    scale = {name: settings.pop(name) for name in ("points", "odds", "double", "positive")}
    model = load(tree)
    if _are_given(settings):
        _require_source(settings, "Name the table to score with --table or --from.")
        return _print_sql(model.scorecard_sql(**scale, **_with_features(settings, model)), as_json)
    card = scorecards.scorecard(table_of(model), **scale)
    frame = card.to_frame()
    if not as_json:
        risk = class_names(require_classes(card.table.header))[card.positive]
        print_text(
            f"{scale['points']:g} points are odds of {scale['odds']:g} to 1 against {risk!r}, and "
            f"each {scale['double']:g} more double them.\n"
            "Add the first line's points to those of one bin of each feature."
        )
        frame = frame.with_columns(
            pl.when(pl.col("feature").is_first_distinct()).then("feature").fill_null("")
        ).rename({"rate": f"rate of {risk}"})
    return print_table(frame, as_json=as_json)


def _are_given(settings: dict[str, Any]) -> bool:
    return any(
        value != "duckdb" if name == "dialect" else value for name, value in settings.items()
    )


def _require_source(settings: dict[str, Any], message: str) -> None:
    if (settings["table"] is None) == (settings["from_clause"] is None):
        raise click.UsageError(message)


def _print_sql(text: str, as_json: bool) -> None:
    if as_json:
        print_json({"sql": text})
    else:
        print_text(text)


def _with_features(settings: dict[str, Any], model: Tree) -> dict[str, Any]:
    lists = ("not_null", "doubles")
    return settings | {name: _features_named(settings[name], model.features) for name in lists}


def _features_named(values: tuple[str, ...], features: list[str]) -> list[str] | bool:
    """Split each value at its commas, unless a feature has that very name."""
    if "*" in values and "*" not in features:
        return True
    parts = ([value] if value in features else value.split(",") for value in values)
    return [name for names in parts for name in names if name]


def _views(tree: str, nodes: str | None) -> str:
    from plentropy.inspection import inspection_sql
    from plentropy.sql.text import string

    if nodes is not None:
        return inspection_sql(nodes)
    # DuckDB takes a path for a pattern, and a folder called `depth=9` for a column.
    source = f"read_parquet({string(glob.escape(tree))}, hive_partitioning = false)"
    return f"CREATE VIEW nodes AS FROM {source};\n\n{inspection_sql()}"


@click.command()
@click.argument("tree")
@click.argument("statement", metavar="SQL")
@click.option("--data", metavar="DATA", help="Also offer these rows, as the view `data`.")
@options.as_json
@options.reads_data
def query(tree: str, statement: str, data: Data | None, as_json: bool) -> None:
    """Ask about a tree in DuckDB's SQL.

    The views are nodes, leaves, rules, paths and importances. With - for SQL, it is read from
    standard input.

    \b
    Examples:
      plentropy query tree.parquet "SELECT * FROM importances"
      plentropy query tree.parquet "SELECT rule, rows FROM rules ORDER BY rows DESC" --json
    """
    from plentropy.inspection import connect

    model = load(tree)
    with connect(model) as connection:
        if data is not None:
            connection.register("data", scan(data, dtypes=table_of(model).features))
        result = connection.sql(sys.stdin.read() if statement == "-" else statement)
        if result is not None:
            print_screenful(result.pl(), as_json=as_json)
