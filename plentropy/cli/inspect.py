"""`plentropy sql` and `query`."""

from __future__ import annotations

import glob
import sys

import click

from plentropy.cli import options
from plentropy.cli.output import print_json, print_table, print_text
from plentropy.io.sources import Data, scan
from plentropy.tree import load, table_of

SCREEN_ROWS = 100


@click.command()
@click.argument("tree")
@click.option("--table", metavar="NAME", help="The table or view to score.")
@click.option("--from", "from_clause", metavar="SQL", help="Or what follows FROM, as written.")
@click.option("--nodes", metavar="NAME", help="Read the tree from this table, by joins.")
@click.option("--dialect", default="duckdb", show_default=True, help="As in postgres or sqlite.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--node-id", is_flag=True, help="Add the node where the row ended.")
@options.columns("--not-null", "Columns that are never missing: a,b,c, or '*' for all.")
@options.columns("--doubles", "Columns that are doubles in the table, but were not in training.")
@click.option("--exact-names", is_flag=True, help="The table was created with quoted names.")
@click.option("--views", is_flag=True, help="Print the views that `query` offers instead.")
@options.as_json
def sql(
    tree: str,
    table: str | None,
    from_clause: str | None,
    nodes: str | None,
    dialect: str,
    probabilities: bool,
    node_id: bool,
    not_null: tuple[str, ...],
    doubles: tuple[str, ...],
    exact_names: bool,
    views: bool,
    as_json: bool,
) -> None:
    """Print the SQL that scores a table.

    \b
    Examples:
      plentropy sql tree.parquet --table shop.orders --probabilities
      plentropy sql tree.parquet --table orders --nodes my_tree
      plentropy sql tree.parquet --table orders --dialect postgres
      plentropy sql tree.parquet --from "{{ ref('orders') }}" --not-null '*'
      plentropy sql tree.parquet --views
    """
    scoring = (table, from_clause, probabilities, node_id, not_null, doubles, exact_names)
    if views and (any(scoring) or dialect != "duckdb"):
        raise click.UsageError("--views prints DuckDB views of the tree and scores no table.")
    if not views and (table is None) == (from_clause is None):
        raise click.UsageError(
            "Name the table to score with --table or --from, or ask for --views."
        )
    model = load(tree)
    if views:
        text = _views(tree, nodes)
    else:
        text = model.to_sql(
            table,
            from_clause=from_clause,
            nodes=nodes,
            probabilities=probabilities,
            node_id=node_id,
            dialect=dialect,
            not_null=_features_named(not_null, model.features),
            doubles=_features_named(doubles, model.features),
            exact_names=exact_names,
        )
    if as_json:
        print_json({"sql": text})
    else:
        print_text(text)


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
            max_rows = SCREEN_ROWS if sys.stdout.isatty() else None
            print_table(result.pl(), as_json=as_json, max_rows=max_rows)
