"""`plentropy segments`, `gains`, `calibration` and `compare`: whether to act on a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
import polars as pl
import polars.selectors as cs

import plentropy as pe
from plentropy._core.roles import class_names
from plentropy.cli import options, roles
from plentropy.cli.output import as_printed, print_screenful, print_text
from plentropy.io.sources import Data
from plentropy.nodes.labels import Costs
from plentropy.nodes.shape import positive_of, require_classes, require_positive
from plentropy.tree import Tree, load, table_of

RATIOS = ("share", "share_shift", "captured", "precision", "lift", "ks")
_over = options.columns("--over", "One table for each group of these columns.")


def costs_for(model: Tree, values: Sequence[str]) -> Costs | None:
    return roles.parsed_costs(values, require_classes(table_of(model).header)) if values else None


def positive_name(model: Tree, positive: str | None = None) -> str:
    header = table_of(model).header
    return class_names(require_classes(header))[require_positive(header, positive)]


def _keywords(settings: dict[str, Any], data: Data | None) -> dict[str, Any]:
    """With no data, `over` goes on as it is, for the library to refuse."""
    if data is None:
        return {name: value for name, value in settings.items() if value not in (None, ())}
    return roles.keywords(settings, data)


def _rounded(frame: pl.DataFrame) -> pl.DataFrame:
    """For reading: JSON keeps every digit."""
    return frame.with_columns(cs.by_name(RATIOS, require_all=False).round_sig_figs(3))


def _whose(data: Data | None) -> str:
    return ", on the training rows" * (data is None)


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@roles.fitted_positive
@_over
@options.weight
@roles.fitted_count
@options.as_json
@options.reads_data
def segments(tree: str, data: Data | None, as_json: bool, **settings: Any) -> None:
    """Show each leaf's rule, and whether its answer holds up.

    A leaf has held up unless its observed rate or mean differs from the expected one by more
    than chance allows. Without DATA, the figures are those of the training rows.

    \b
    Examples:
      plentropy segments tree.parquet held_out.parquet --positive bad
      plentropy segments tree.parquet loans/ --over quarter --json
    """
    model = load(tree)
    result = model.segments(data, **_keywords(settings, data))
    if as_json:
        return print_screenful(result, as_json=True)
    print_text(f"{_measure(model, settings['positive'])} in each leaf{_whose(data)}:")
    unsaid = ["training_share", *["share_shift", "held_up"] * (data is None)]
    print_screenful(_rounded(result).select(pl.exclude("rule", *unsaid), "rule"), as_json=False)
    if data is not None:
        judged = result["held_up"].drop_nulls()
        print_text(f"\n{judged.sum():,} of {len(judged):,} held up.")
    return None


def _measure(model: Tree, positive: str | None) -> str:
    header = table_of(model).header
    if header.classes is None:
        return f"The {'rate' if header.is_poisson else 'mean'} of {model.target!r}"
    if positive_of(header, positive) is None:
        return "The share of the predicted class"
    return f"The share of {positive_name(model, positive)!r}"


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@roles.fitted_positive
@roles.costs
@click.option("--bins", type=int, metavar="N", help="Only a cut-off for each Nth of the rows.")
@_over
@options.weight
@roles.fitted_count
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
    model = load(tree)
    settings["costs"] = costs_for(model, settings["costs"])
    result = model.gains(data, **_keywords(settings, data))
    if not as_json:
        name = positive_name(model, settings["positive"])
        print_text(f"Rows taken as {name!r}, by cut-off{_whose(data)}:")
        # Rounded up, a cut-off would miss the last of the rows that it lists.
        result = _rounded(result).with_columns(as_printed(result["cutoff"], upward=False))
    print_screenful(result, as_json=as_json)


@click.command()
@click.argument("tree")
@click.argument("data", required=False)
@roles.fitted_positive
@click.option("--bins", type=int, metavar="N", help="The most bins.  [default: 10]")
@_over
@options.weight
@roles.fitted_count
@options.as_json
@options.reads_data
def calibration(tree: str, data: Data | None, as_json: bool, **settings: Any) -> None:
    """Set predicted probabilities beside observed rates.

    Without DATA, the figures are those of the training rows.

    \b
    Examples:
      plentropy calibration tree.parquet held_out.parquet --positive bad
    """
    model = load(tree)
    result = model.calibration(data, **_keywords(settings, data))
    if not as_json:
        name = positive_name(model, settings["positive"])
        print_text(f"The share of {name!r}, by predicted probability{_whose(data)}:")
        result = _rounded(result)
    print_screenful(result, as_json=as_json)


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
@roles.fitted_count
@options.as_json
@options.reads_data
def compare(old: str, new: str, data: Data, as_json: bool, **settings: Any) -> None:
    """Show which rows two models answer differently.

    \b
    Examples:
      plentropy compare live.parquet candidate.parquet orders/
    """
    from plentropy.show.words import percent

    result = pe.compare(old, new, data, **settings)
    if as_json:
        return print_screenful(result, as_json=True)
    print_text(f"The same answer for {percent(result['share'][0])} of the rows.")
    if result.height > 1:
        print_screenful(_rounded(result[1:]).drop("changed"), as_json=False)
    return None
