"""`plentropy prune`, `regrow`, `refit` and `relabel`: a new model from a saved one."""

from __future__ import annotations

from typing import Any, get_args

import click

from plentropy.cli import options, roles
from plentropy.cli.decide import costs_for, positive_name
from plentropy.cli.models import require_savable, save_and_report
from plentropy.cli.output import as_printed, print_json, print_screenful, print_text
from plentropy.io.sources import Data
from plentropy.nodes.shape import require_lone
from plentropy.revise.revising_methods import Risk
from plentropy.tree import load, table_of


@click.command()
@click.argument("tree")
@options.saved_model
@click.option("--max-leaves", type=int, metavar="N", help="Keep the best subtree of this size.")
@click.option(
    "--complexity",
    type=float,
    metavar="SHARE",
    help="Keep the splits that lower the risk by more than this share of the root's.",
)
@click.option("--validation", metavar="DATA", help="Keep the splits that help on these rows.")
@click.option(
    "--risk",
    type=click.Choice(get_args(Risk)),
    help="What splits must lower.  [default: errors, but log_loss for CART with --validation]",
)
@options.as_json
@options.reads_data
def prune(tree: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Make a tree smaller, or list the sizes that it can have.

    Give one of --max-leaves, --complexity and --validation. With none, it prints the risk at each
    size.

    \b
    Examples:
      plentropy prune tree.parquet
      plentropy prune tree.parquet --max-leaves 8 -o small.parquet
      plentropy prune tree.parquet --validation held_out.csv -o small.parquet
    """
    given = {name: value for name, value in settings.items() if value is not None}
    ways = len(given.keys() - {"risk"})
    if ways > 1 or (output is not None and not ways):
        raise click.UsageError("Give one of --max-leaves, --complexity and --validation.")
    require_savable(output, tree, settings["validation"])
    model = load(tree)
    require_lone(table_of(model), "prune")
    if ways:
        save_and_report(model.prune(**given), output, as_json=as_json)
        return
    path = model.pruning_path(**given)
    if not as_json:
        path = path.with_columns(as_printed(path["complexity"], upward=True))
    print_screenful(path, as_json=as_json)


@click.command()
@click.argument("tree")
@click.argument("data")
@click.option("--node", type=int, required=True, metavar="ID", help="The node, as `show` has it.")
@click.option(
    "--split",
    metavar="COLUMN[=VALUES]",
    help="Impose the node's split: age=30, region=N,S, or age for its best cut.",
)
@click.option("--max-leaves", type=int, metavar="N", help="For the whole tree.")
@options.saved_model
@options.as_json
@options.reads_data
def regrow(
    tree: str,
    data: Data,
    node: int,
    split: str | None,
    max_leaves: int | None,
    output: str | None,
    as_json: bool,
) -> None:
    """Grow a tree again below one node.

    It grows under the options of the fit. An imposed split is marked, and never pruned.

    \b
    Examples:
      plentropy regrow tree.parquet loans.csv --node 2 --split age=25 -o policy.parquet
      plentropy regrow tree.parquet loans.csv --node 5 --max-leaves 20 -o larger.parquet
    """
    require_savable(output, tree, data)
    imposed = None if split is None else roles.parsed_split("--split", split, data)
    grown = load(tree).regrow(data, node, split=imposed, max_leaves=max_leaves)
    save_and_report(grown, output, as_json=as_json)


@click.command()
@click.argument("tree")
@click.argument("data")
@options.saved_model
@options.weight
@roles.fitted_count
@options.as_json
@options.reads_data
def refit(tree: str, data: Data, output: str | None, as_json: bool, **settings: Any) -> None:
    """Keep a tree's tests, and take its answers from new rows.

    \b
    Examples:
      plentropy refit tree.parquet this_year/ -o renewed.parquet
    """
    require_savable(output, tree, data)
    save_and_report(load(tree).refit(data, **settings), output, as_json=as_json)


@click.command()
@click.argument("tree")
@click.option("-o", "--output", required=True, metavar="TREE", help="Save the new model here.")
@click.option(
    "--cutoff",
    type=float,
    metavar="PROBABILITY",
    help="From this probability up, the label is the positive class.",
)
@roles.costs
@roles.fitted_positive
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
    """Choose a model's labels by a cut-off or by costs.

    \b
    Examples:
      plentropy relabel tree.parquet --positive bad --cutoff 0.2 -o policy.parquet
      plentropy relabel tree.parquet --cost bad:good=4 -o policy.parquet
    """
    if reset == (cutoff is not None or bool(costs) or positive is not None):
        raise click.UsageError("Give --cutoff, --cost or --positive, or else --reset alone.")
    require_savable(output, tree)
    old = load(tree)
    new = old.relabel(cutoff=cutoff, costs=costs_for(old, costs), positive=positive)
    new.save(output)
    if as_json:
        print_json({"output": output, "tree_id": new.tree_id})
        return
    if cutoff is not None:
        print_text(f"The label is {positive_name(new)!r} from a probability of {cutoff:g} up.")
    if not table_of(new).is_sum:
        leaves = old.nodes["is_leaf"]
        changed = (leaves & (old.nodes["prediction"] != new.nodes["prediction"])).sum()
        print_text(f"Leaves with a new label: {changed:,} of {leaves.sum():,}.")
    print_text(f"Saved {output}")
