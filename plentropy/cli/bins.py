"""`plentropy bins`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import click

import plentropy as pe
from plentropy.cli import options, roles
from plentropy.cli.output import print_json, print_table, print_text
from plentropy.errors import OptionError
from plentropy.io.outputs import require_apart
from plentropy.io.sources import Data

if TYPE_CHECKING:
    from plentropy.features.bins.table import Bins

FOR_A_TARGET = (
    "positive",
    "task",
    "max_bins",
    "min_share",
    "monotone",
    "special",
    "edges",
    "groups",
)


@click.command()
@click.argument("data")
@click.option("-t", "--target", metavar="COLUMN", help="Bin by this. Without it, bins are even.")
@click.option("-o", "--output", metavar="BINS", help="Save the bins as this Parquet file.")
@options.features
@options.exclude
@options.weight
@roles.count
@roles.categorical
@roles.ordered
@roles.positive
@options.task
@click.option("--max-bins", type=int, metavar="N", help="The most bins of ordinary values.")
@click.option("--min-share", type=float, metavar="SHARE", help="The least share of rows in a bin.")
@options.repeatable(
    "--monotone", "[COLUMN=]1|-1|auto", "Rates rise, fall or do the better of the two."
)
@options.repeatable("--special", "[COLUMN=]A,B", "Codes that get a bin each.")
@options.repeatable("--edges", "COLUMN=A,B", "Cut a column after these values.")
@options.repeatable("--groups", "COLUMN=A,B", "One bin's categories.")
@click.option("--bins", type=int, metavar="N", help="Without a target.  [default: 10]")
@click.option("--to-sql", metavar="TABLE", help="Print the query that bins this table.")
@click.option(
    "--to",
    type=click.Choice(["condition", "bin", "woe", "rate", "mean"]),
    default="condition",
    help="What that query gives.  [default: condition]",
)
@click.option("--dialect", default="duckdb", metavar="NAME", help="Its SQL.  [default: duckdb]")
@options.as_json
@options.reads_data
def bins(
    data: Data,
    target: str | None,
    output: str | None,
    to_sql: str | None,
    to: Any,
    dialect: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Bin columns, and print each bin's rows and weight of evidence.

    DATA may also be a file that this command wrote.

    \b
    Examples:
      plentropy bins loans.csv -t default --max-bins 6 --min-share 0.05 -o bins.parquet
      plentropy bins loans.csv -t default --special -999 --edges age=25,40 --monotone auto
      plentropy bins loans.csv -o reference.parquet
      plentropy bins bins.parquet --to-sql loans --to woe
    """
    from plentropy.features.bins.table import overview

    if output is not None:
        require_apart(output, data)
    given = {name: value for name, value in roles.keywords(settings, data).items() if value != ()}
    found = _supervised(data, target, given) if target is not None else _unsupervised(data, given)
    query = None if to_sql is None else found.to_sql(to_sql, to=to, dialect=dialect)
    if output is not None:
        found.save(output)
    if query is not None:
        if as_json:
            print_json({"sql": query})
        else:
            print_text(query)
        return
    print_table(found.table if as_json else overview(found), as_json=as_json)
    if output is not None and not as_json:
        print_text(f"\nSaved {output}")


def _unsupervised(data: Data, given: dict[str, Any]) -> Bins:
    from plentropy.features.bins.loading import is_bins_table

    if needing := [name for name in FOR_A_TARGET if name in given]:
        raise OptionError(
            f"--{needing[0].replace('_', '-')} needs a target. Name it with --target."
        )
    if not is_bins_table(roles.schema_of(data)):
        return pe.quantile_bins(data, columns=given.pop("features", None), **given)
    if given:
        raise OptionError(f"These are bins already, so --{next(iter(given))} cannot apply.")
    return pe.Bins(data)


def _supervised(data: Data, target: str, given: dict[str, Any]) -> Bins:
    if "bins" in given:
        raise OptionError("--bins is for bins with no target. With one, give --max-bins.")
    names = roles.schema_of(data).names()
    for option in given.keys() & {"edges", "groups"}:
        lists: dict[str, list[Any]] = {}
        for name, values in (roles.assignment(f"--{option}", x, names) for x in given[option]):
            lists.setdefault(name, []).extend([values] if option == "groups" else values)
        given[option] = lists
    if "special" in given:
        codes = _by_column("--special", given["special"], names)
        given["special"] = (
            codes if isinstance(codes, dict) else list(map(roles.number_or_text, codes))
        )
    if "monotone" in given:
        ways = _by_column("--monotone", given["monotone"], names)
        given["monotone"] = (
            {name: roles.number_or_text(",".join(way)) for name, way in ways.items()}
            if isinstance(ways, dict)
            else roles.number_or_text(",".join(ways))
        )
    return pe.discretize(data, target, **given)


def _by_column(
    flag: str, texts: Sequence[str], names: Collection[str]
) -> dict[str, list[str]] | list[str]:
    """Values for every column, or else for each column that is named."""
    if not any("=" in text for text in texts):
        return [value for text in texts for value in roles.listed_values(text)]
    lists: dict[str, list[str]] = {}
    for name, values in (roles.assignment(flag, text, names) for text in texts):
        lists.setdefault(name, []).extend(values)
    return lists
