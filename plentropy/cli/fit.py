"""`plentropy fit`."""

from __future__ import annotations

from typing import Any

import click

import plentropy as pe
from plentropy.cli import flags, options
from plentropy.cli.models import require_savable, save_and_report
from plentropy.io.sources import Data


@click.command()
@click.argument("data")
@options.target
@options.saved_model
@click.option("--sum", "is_sum", is_flag=True, help="Fit a sum of small trees in place of one.")
@click.option("--steps", is_flag=True, help="Also work through each split, as a textbook does.")
@flags.fit_options
@options.as_json
@options.reads_data
def fit(
    data: Data,
    target: str,
    output: str | None,
    is_sum: bool,
    steps: bool,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Fit a tree or a sum of trees, print it and save it.

    \b
    Examples:
      plentropy fit orders.csv --target returned -o tree.parquet
      plentropy fit orders/ -t price --exclude id,note --max-leaves 12 -o tree.parquet
      plentropy fit melons.csv -t ripe --algorithm id3 --steps
      plentropy fit loans.csv -t status --positive bad --cost bad:good=4 --first-split age=25
      plentropy fit loans.csv -t status --sum --max-depth 1 -o scorecard.parquet
      plentropy fit policies.csv -t claims --criterion poisson --exposure years
    """
    flags.require_suited(settings | {"steps": steps or None} if is_sum else settings, is_sum=is_sum)
    require_savable(output, data, settings["validation"])
    given = flags.fit_keywords(settings, data, target)
    with options.client_of(scheduler) as client:
        model = (pe.fit_sum if is_sum else pe.fit)(data, target, client=client, **given)
    save_and_report(model, output, as_json=as_json, steps=model.steps(data) if steps else None)
