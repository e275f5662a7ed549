"""`plentropy fit`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
import polars as pl

from plentropy.cli import options
from plentropy.cli.output import print_json, print_text
from plentropy.errors import OptionError, require_columns
from plentropy.io.outputs import require_apart, require_suffix
from plentropy.io.sources import Data, scan
from plentropy.tree import table_of


@click.command()
@click.argument("data")
@options.target
@click.option("-o", "--output", metavar="TREE", help="Save the tree as this Parquet file.")
@click.option("--algorithm", type=click.Choice(["cart", "id3", "c45"]), help="[default: cart]")
@click.option(
    "--criterion",
    type=click.Choice(["entropy", "gini", "gain_ratio", "squared_error"]),
    help="[default: the algorithm's own]",
)
@options.features
@options.exclude
@options.weight
@click.option("--count", metavar="COLUMN", help="How many identical rows each row stands for.")
@click.option(
    "--class-weight",
    multiple=True,
    metavar="balanced|LABEL=W",
    help="Weigh the classes. Repeat for each label.",
)
@options.task
@click.option("--max-depth", type=int, metavar="N", help="The most tests on a path.")
@click.option("--min-samples-leaf", type=int, metavar="N", help="The fewest rows in a leaf.")
@click.option("--min-samples-split", type=int, metavar="N", help="The fewest rows worth a split.")
@click.option("--max-leaves", type=int, metavar="N", help="The most leaves.")
@click.option("--min-gain", type=float, help="The least gain of a split.")
@click.option(
    "--monotone",
    multiple=True,
    metavar="COLUMN=1|-1",
    help="The answer may only rise, or only fall, with this column. Repeatable.",
)
@options.columns("--over", "Fit one subtree for each group of these columns.")
@click.option(
    "--prune",
    type=click.Choice(["auto", "none", "cv", "pre", "post"]),
    help="pre and post need --validation.  [default: auto]",
)
@click.option("--confidence", type=float, help="For C4.5's pruning.  [default: 0.25]")
@click.option("--folds", type=int, metavar="N", help="For --prune cv.  [default: 10]")
@click.option(
    "--one-se",
    is_flag=True,
    default=None,
    help="For --prune cv: the smallest tree within one standard error of the best.",
)
@click.option("--validation", metavar="DATA", help="Rows to prune against.")
@click.option("--fuse/--no-fuse", default=None, help="--no-fuse runs one query for each node.")
@click.option("--memory-limit", metavar="SIZE", help="Keep rows on disk past this size: 2GB.")
@click.option("--scratch", metavar="FOLDER", help="Where rows on disk go.")
@options.scheduler
@options.as_json
@options.reads_data
def fit(
    data: Data,
    target: str,
    output: str | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Fit a tree, print it and save it.

    \b
    Examples:
      plentropy fit orders.csv --target returned -o tree.parquet
      plentropy fit orders/ -t price --exclude id,note --max-leaves 12 -o tree.parquet
      plentropy fit melons.csv -t ripe --algorithm c45 --encoding gbk
    """
    from plentropy import fitting

    if output is not None:
        require_apart(output, data, settings["validation"])
        require_suffix(output, "Parquet")
    for name in ("features", "exclude", "over"):
        settings[name] = options.column_names(settings[name], data)
    settings["monotone"] = _pairs("--monotone", settings["monotone"], int) or None
    settings["class_weight"] = _class_weight(settings["class_weight"], data, target)
    given = {name: value for name, value in settings.items() if value is not None}
    with options.client_of(scheduler) as client:
        tree = fitting.fit(data, target, client=client, **given)
    if output is not None:
        tree.save(output)
    table = table_of(tree)
    if as_json:
        print_json(
            {
                "output": output,
                "tree_id": tree.tree_id,
                "target": tree.target,
                "classes": tree.classes,
                "features": tree.features,
                "nodes": table.frame.height,
                "leaves": table.frame["is_leaf"].sum(),
                "depth": table.frame["depth"].max(),
                **table.header.summary,
            }
        )
        return
    from plentropy.show.terminal import print_tree

    print_tree(table)
    print_text("\nNot saved: add -o tree.parquet." if output is None else f"\nSaved {output}")


def _pairs(flag: str, values: Sequence[str], number: type[float]) -> dict[str, float]:
    try:
        return {name: number(text) for name, text in (value.rsplit("=", 1) for value in values)}
    except ValueError:
        raise OptionError(
            f"{flag} takes NAME=NUMBER, as in {flag} a=1. Repeat it for each name."
        ) from None


def _class_weight(values: Sequence[str], data: Data, target: str) -> str | dict[Any, float] | None:
    if list(values) in ([], ["balanced"]):
        return values[0] if values else None
    weights = _pairs("--class-weight", values, float)
    schema = scan(data).collect_schema()
    require_columns([target], schema)
    return {_label(text, schema[target]): weight for text, weight in weights.items()}


def _label(text: str, dtype: pl.DataType) -> Any:
    """Text that is no such label stays as it is, for `fit` to refuse by name."""
    if dtype == pl.Boolean:
        return {"true": True, "false": False}.get(text.lower(), text)
    texts = pl.Series([text])
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        label = texts.str.strptime(dtype, strict=False)[0]
    else:
        label = texts.cast(dtype, strict=False)[0]
    return text if label is None else label
