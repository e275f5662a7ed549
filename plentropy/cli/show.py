"""`plentropy show`."""

from __future__ import annotations

from pathlib import Path

import click

from plentropy.cli import options
from plentropy.cli.output import print_table, print_text
from plentropy.io.outputs import require_apart
from plentropy.io.sources import Data
from plentropy.tree import load, table_of


@click.command()
@click.argument("tree")
@click.option(
    "--max-depth",
    "--depth",
    type=click.IntRange(0),
    metavar="N",
    help="Show text, SVG and DOT down to this depth.",
)
@click.option("--html", metavar="FILE", help="Write a page to explore the tree in.")
@click.option("--data", metavar="DATA", help="With --html: also judge the model on these rows.")
@click.option("--svg", metavar="FILE", help="Write a picture.")
@click.option("--dot", metavar="FILE", help="Write Graphviz source.")
@click.option(
    "--positive",
    metavar="CLASS",
    help="The class whose rate is shown.  [default: the stored one, else a rare or the later one]",
)
@options.as_json
@options.reads_data
def show(
    tree: str,
    max_depth: int | None,
    html: str | None,
    data: Data | None,
    svg: str | None,
    dot: str | None,
    positive: str | None,
    as_json: bool,
) -> None:
    """Print a tree or a sum of trees, or draw it.

    \b
    Examples:
      plentropy show tree.parquet --depth 3
      plentropy show tree.parquet --html tree.html --data orders.csv
      plentropy show tree.parquet --svg tree.svg --positive yes
    """
    if data is not None and html is None:
        raise click.UsageError("--data serves only the page: add --html FILE.")
    outputs = [path for path in (html, svg, dot) if path is not None]
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise click.UsageError("--html, --svg and --dot each need a file of their own.")
    model = load(tree)
    if positive is not None:
        model = model.relabel(positive=positive)
    for output in outputs:
        require_apart(output, tree, data)
    if html is not None:
        model.to_html(html, data=data)
    if svg is not None:
        model.to_svg(svg, max_depth=max_depth)
    if dot is not None:
        model.to_dot(dot, max_depth=max_depth)
    if as_json:
        nodes = model.nodes
        shown = nodes if max_depth is None else nodes.filter(nodes["depth"] <= max_depth)
        print_table(shown, as_json=True)
    elif outputs:
        print_text(f"Wrote {', '.join(outputs)}")
    else:
        from plentropy.show.terminal import print_tree

        print_tree(table_of(model), max_depth=max_depth)
