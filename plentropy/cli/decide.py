"""`plentropy gains`, `relabel`, `compare` and `importances`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import click
import polars as pl

from plentropy._core.roles import class_names
from plentropy.cli import options
from plentropy.cli.inspect import SCREEN_ROWS
from plentropy.cli.output import print_json, print_table, print_text
from plentropy.errors import OptionError, listing
from plentropy.io.outputs import require_apart
from plentropy.io.sources import Data
from plentropy.nodes.labels import Costs
from plentropy.nodes.shape import require_classes, require_positive
from plentropy.tree import Tree, load, table_of

_count = click.option(
    "--count", metavar="COLUMN", help="How many rows each row stands for.  [default: the fit's]"
)
_positive = click.option(
    "--positive", metavar="LABEL", help="The class of interest.  [default: the later of two]"
)
_costs = click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="ACTUAL:PREDICTED=N",
    help="What one error costs; others cost 1. Repeatable.",
)


def parsed_costs(values: Sequence[str], classes: pl.Series) -> Costs | None:
    """Read `--cost`. A label may itself hold ":" or "=", so the classes decide where it ends."""
    names, costs = set(class_names(classes)), {}
    for value in values:
        pair, _, number = value.rpartition("=")
        cuts = [(pair[:at], pair[at + 1 :]) for at, each in enumerate(pair) if each == ":"]
        try:
            [labels] = [cut for cut in cuts if set(cut) <= names]
            costs[labels] = float(number)
        except ValueError:
            raise OptionError(
                f"--cost takes ACTUAL:PREDICTED=NUMBER, with two of the classes "
                f"{listing(class_names(classes))}, not {value!r}."
            ) from None
    return costs or None


def _classes(model: Tree) -> pl.Series:
    return require_classes(table_of(model).header)


def _print(frame: pl.DataFrame, as_json: bool) -> None:
    print_table(frame, as_json=as_json, max_rows=SCREEN_ROWS if sys.stdout.isatty() else None)


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@_positive
@_costs
@click.option("--bins", type=int, metavar="N", help="Only a cut-off for each Nth of the rows.")
@options.columns("--over", "One table for each group of these columns.")
@options.weight
@_count
@options.as_json
@options.reads_data
def gains(tree: str, data: Data | None, as_json: bool, **settings: Any) -> None:
    """Show what each cut-off takes, captures and costs.

    Without DATA, the figures are those of the training rows.

    \b
    Examples:
      plentropy gains tree.parquet held_out.parquet --positive bad --bins 10
      plentropy gains tree.parquet held_out.parquet --positive bad --cost bad:good=4
    """
    model, over = load(tree), settings["over"]
    settings["costs"] = parsed_costs(settings["costs"], _classes(model))
    settings["over"] = over or None if data is None else options.column_names(over, data)
    result = model.gains(data, **settings)
    if not as_json:
        print_text(f"Rows taken as {_positive_name(model, settings['positive'])!r}, by cut-off:")
    _print(result, as_json)


def _positive_name(model: Tree, positive: str | None = None) -> str:
    return class_names(_classes(model))[require_positive(table_of(model).header, positive)]


@click.command()
@click.argument("tree")
@click.option("-o", "--output", required=True, metavar="TREE", help="Save the new tree here.")
@click.option("--cutoff", type=float, help="The positive class is the label from this probability.")
@_costs
@_positive
@click.option("--reset", is_flag=True, help="Go back to the most probable class.")
@options.as_json
def relabel(
    tree: str,
    output: str,
    cutoff: float | None,
    costs: tuple[str, ...],
    positive: str | None,
    reset: bool,
    as_json: bool,
) -> None:
    """Choose a tree's labels by a cut-off or by costs.

    \b
    Examples:
      plentropy relabel tree.parquet --positive bad --cutoff 0.2 -o policy.parquet
      plentropy relabel tree.parquet --cost bad:good=4 -o policy.parquet
    """
    if reset == (cutoff is not None or bool(costs) or positive is not None):
        raise click.UsageError("Give --cutoff, --cost or --positive, or else --reset alone.")
    require_apart(output, tree)
    old = load(tree)
    new = old.relabel(cutoff=cutoff, costs=parsed_costs(costs, _classes(old)), positive=positive)
    new.save(output)
    if as_json:
        print_json({"output": output, "tree_id": new.tree_id})
        return
    if cutoff is not None:
        print_text(f"The label is {_positive_name(new)!r} from a probability of {cutoff:g} up.")
    if not table_of(new).is_sum:
        leaves = old.nodes["is_leaf"]
        changed = (leaves & (old.nodes["prediction"] != new.nodes["prediction"])).sum()
        print_text(f"Leaves with a new label: {changed:,} of {leaves.sum():,}.")
    print_text(f"Saved {output}")


@click.command()
@click.argument("old")
@click.argument("new")
@click.argument("data")
@click.option(
    "--tolerance",
    type=float,
    help="Regression: the largest difference that is no change.  [default: a tenth of the "
    "target's standard deviation]",
)
@options.weight
@_count
@options.as_json
@options.reads_data
def compare(old: str, new: str, data: Data, as_json: bool, **settings: Any) -> None:
    """Show which rows two trees answer differently.

    \b
    Examples:
      plentropy compare live.parquet candidate.parquet orders/
    """
    from plentropy import comparing
    from plentropy.show.words import percent

    result = comparing.compare(old, new, data, **settings)
    if as_json:
        return _print(result, as_json)
    print_text(f"The same answer for {percent(result['share'][0])} of the rows.")
    if result.height > 1:
        _print(result[1:].drop("changed"), as_json)
    return None


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@click.option("--repeats", type=int, default=5, show_default=True, help="How many shuffles.")
@click.option("--seed", type=int, default=0, show_default=True, help="Which shuffles.")
@options.weight
@_count
@options.as_json
@options.reads_data
def importances(tree: str, data: Data | None, as_json: bool, **settings: Any) -> None:
    """Rank a tree's features.

    Without DATA, by their gain in training. With it, by how much the loss on those rows rises
    when a feature is shuffled.

    \b
    Examples:
      plentropy importances tree.parquet
      plentropy importances tree.parquet held_out.parquet
    """
    _print(load(tree).importances(data, **settings), as_json)
