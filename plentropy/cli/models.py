"""What the commands that make a model do with it: save it and report on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from plentropy.cli.output import print_json, print_text
from plentropy.io.outputs import require_apart, require_suffix
from plentropy.io.sources import Data

if TYPE_CHECKING:
    import polars as pl

    from plentropy.tree import Tree


def require_savable(output: str | None, *inputs: Data | None) -> None:
    """Refuse a bad output before any work is done."""
    if output is not None:
        require_apart(output, *inputs)
        require_suffix(output, "Parquet")


def save_and_report(
    model: Tree, output: str | None, *, as_json: bool, steps: pl.DataFrame | None = None
) -> None:
    from plentropy.tree import table_of

    if output is not None:
        model.save(output)
    if as_json:
        extra = {} if steps is None else {"steps": steps.to_dicts()}
        print_json({"output": output, **_facts(model), **extra})
        return
    from plentropy.show.terminal import print_tree

    if steps is not None:
        print_worked_steps(model, steps)
        print_text("")
    print_tree(table_of(model))
    print_text("\nNot saved: add -o tree.parquet." if output is None else f"\nSaved {output}")


def print_worked_steps(model: Tree, steps: pl.DataFrame) -> None:
    from plentropy.show.steps import print_steps
    from plentropy.tree import table_of

    nodes = model.nodes
    forced = nodes.filter(nodes["forced"])["node_id"].to_list()
    print_steps(steps, table_of(model).header, forced=forced)


def _facts(model: Tree) -> dict[str, Any]:
    from plentropy.tree import table_of

    table = table_of(model)
    nodes = table.frame
    # A sum's tree 0 holds its base, which is no leaf.
    trees = nodes.filter(nodes["tree"] > 0) if table.is_sum else nodes
    return {
        "tree_id": model.tree_id,
        "target": model.target,
        "classes": model.classes,
        "features": model.features,
        "trees": trees["parent_id"].null_count(),
        "nodes": nodes.height,
        "leaves": trees["is_leaf"].sum(),
        "depth": nodes["depth"].max(),
        **table.header.summary,
    }
