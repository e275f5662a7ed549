"""How much a model's loss on labelled rows rises when one feature is shuffled among them."""

from __future__ import annotations

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats, Ints
from plentropy._core.columns import column
from plentropy.errors import require_whole
from plentropy.io.sources import Data
from plentropy.nodes.importances import offered_features, with_shares
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers
from plentropy.predict.evaluation import deviances, log_losses
from plentropy.predict.labelled import Labelled, LabelledRows

COPIED_ROWS = 200_000
"""Counted rows are shuffled as their copies, or beyond this as about this many equal parts."""
PART_CELLS = 2**23


def permutation_importances(
    table: NodeTable, data: Data, *, repeats: int, seed: int, weight: str | None, count: str | None
) -> pl.DataFrame:
    require_whole("repeats", repeats, 1)
    require_whole("seed", seed, 0)
    rows = _in_own_order(table, LabelledRows(table, data, weight=weight, count=count).whole())
    classes = table.header.classes
    answer = answers.prediction(table) if classes is None else answers.probability(table)
    scorer = answers.Scorer(table, [answer])
    unshuffled = _loss(table, scorer, rows)
    offered = offered_features(table)
    rises = np.zeros((len(offered), repeats))
    generator = np.random.default_rng(seed)
    for repeat in range(repeats):
        donors = pl.Series(_donors(rows.rows, generator))
        for place, name in enumerate(offered):
            if name in table.features:
                shuffled = rows.features.with_columns(rows.features[name][donors])
                rises[place, repeat] = (
                    _loss(table, scorer, rows._replace(features=shuffled)) - unshuffled
                )
    found = {"loss_increase": rises.mean(axis=1), "deviation": rises.std(axis=1)}
    return with_shares(
        pl.DataFrame({"feature": pl.Series(offered, dtype=pl.String), **found}), "loss_increase"
    )


def _in_own_order(table: NodeTable, rows: Labelled) -> Labelled:
    """Sort the rows by their content, so that a seed shuffles them alike however they came."""
    exposure = np.ones(len(rows.rows)) if rows.exposure is None else rows.exposure
    keys = [
        pl.lit(pl.Series(each))
        for each in (rows.target, exposure, rows.weight / rows.rows, rows.rows)
    ]
    order = rows.features.select(pl.arg_sort_by([*map(column, table.features), *keys]))
    chosen = order.to_series().to_numpy()
    counts = rows.rows[chosen]
    copies = np.ceil(counts * min(1, COPIED_ROWS / counts.sum())).astype(np.intp)
    chosen, parts = chosen.repeat(copies), copies.repeat(copies)
    return Labelled(
        rows.features[chosen],
        rows.target[chosen],
        rows.rows[chosen] / parts,
        rows.weight[chosen] / parts,
        exposure[chosen],
        rows.group[chosen],
    )


def _donors(rows: Floats, generator: np.random.Generator) -> Ints:
    """Whose value each row gets: a permutation, but for rows that stand for more than others."""
    ends = rows.cumsum()
    evenly = (np.arange(len(rows)) + generator.uniform(0.01, 0.99)) * (ends[-1] / len(rows))
    return generator.permutation(ends.searchsorted(evenly))


def _loss(table: NodeTable, scorer: answers.Scorer, rows: Labelled) -> float:
    """What `evaluate` gives as log loss, as the square of the RMSE, or as deviance."""
    header, exposure, losses = table.header, rows.exposure, []
    assert exposure is not None
    size = max(1, PART_CELLS // (1 if header.classes is None else len(header.classes)))
    for start in range(0, len(rows.target), size):
        span = slice(start, start + size)
        actual, [answer] = rows.target[span], scorer.scored(rows.features[span])[1]
        if header.classes is not None:
            probabilities, count = answer.struct.unnest().to_numpy(), len(header.classes)
            right = probabilities[np.arange(len(actual)), np.minimum(actual, count - 1)]
            losses.append(log_losses(right * (actual < count)))
        else:
            values = answer.cast(pl.Float64).to_numpy()
            is_poisson = header.is_poisson
            losses.append(
                deviances(actual, values, exposure[span]) if is_poisson else (values - actual) ** 2
            )
    return float((np.concatenate(losses) * rows.weight).sum() / (exposure * rows.weight).sum())
