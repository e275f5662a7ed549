"""How one class's probability ranks the rows, and how true it is: gains and calibration."""

from __future__ import annotations

from typing import Any

import polars as pl

from plentropy._core.roles import Names
from plentropy.errors import require_whole
from plentropy.io.sources import Data
from plentropy.measures.formulas import TIE
from plentropy.nodes.labels import Costs
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import require_positive
from plentropy.predict.cells import ScoredCells, by_keys, cells_of

CALIBRATION_BINS = 10

_score, _rows, _weight = pl.col("score"), pl.col("rows"), pl.col("weight")
_hits, _others = pl.col("hits"), pl.col("others")


def by_score(cells: pl.LazyFrame, *sums: str) -> pl.LazyFrame:
    """Merge the cells of `ScoredCells.of_class` that have one score, and put the highest first."""
    merged = cells.group_by("group", "score").agg(pl.sum("rows", "weight", "hits", "others", *sums))
    return merged.sort("score", descending=True)


def _so_far(values: pl.Expr) -> pl.Expr:
    """The running share of a group's total."""
    return values.cum_sum() / values.cum_sum().last()


def ranking_measures() -> dict[str, pl.Expr]:
    """Aggregations over one group of `by_score`. NaN where it lacks the class or the rest."""
    precision = _hits.cum_sum() / _weight.cum_sum()
    # Another row loses to the class's rows that score higher, and to half of those that tie.
    wins = (_others * (_hits.cum_sum() - _hits / 2)).sum()
    return {
        "auc": wins / _hits.sum() / _others.sum(),
        "ks": (_so_far(_hits) - _so_far(_others)).abs().max(),
        "average_precision": (_hits * precision).sum() / _hits.sum(),
    }


def binned(scores: pl.LazyFrame, bins: int) -> pl.LazyFrame:
    """Cut `by_score` at its quantiles, so that bins are near equal and equal scores share one."""
    below = _weight.cum_sum(reverse=True) - _weight
    # The quantiles of n rows lie along the n - 1 gaps between them.
    position = below / _weight.sum() * _rows.sum() / (_rows.sum() - 1).clip(TIE)
    number = (position * bins - TIE).ceil().clip(1, bins).over("group")
    return (
        scores.with_columns(bin=number)
        .group_by("group", "bin")
        .agg(
            _rows.sum(),
            _weight.sum(),
            lowest=_score.min(),
            highest=_score.max(),
            predicted=(_score * _weight).sum() / _weight.sum(),
            observed=_hits.sum() / _weight.sum(),
        )
    )


def calibration(
    table: NodeTable,
    data: Data | None,
    *,
    positive: Any = None,
    bins: int = CALIBRATION_BINS,
    over: Names = None,
    weight: str | None = None,
    count: str | None = None,
) -> pl.DataFrame:
    require_whole("bins", bins, 1)
    position = require_positive(table.header, positive)
    cells = cells_of(table, data, over=over, weight=weight, count=count)
    found = binned(by_score(cells.of_class(position)), bins).sort("bin")
    share = (_weight / _weight.sum()).over("group").alias("share")
    found = found.select("group", "lowest", "highest", "rows", share, "predicted", "observed")
    return _finished(found, cells)


def gains(
    table: NodeTable,
    data: Data | None,
    *,
    positive: Any = None,
    costs: Costs | None = None,
    bins: int | None = None,
    over: Names = None,
    weight: str | None = None,
    count: str | None = None,
) -> pl.DataFrame:
    if bins is not None:
        require_whole("bins", bins, 1)
    position = require_positive(table.header, positive)
    cells = cells_of(table, data, over=over, weight=weight, count=count)
    priced = cells.of_class(position).with_columns(
        taken=_weight * pl.Series(cells.costs(costs, position)),
        left=_weight * pl.Series(cells.costs(costs, cells.labels_without(position))),
    )
    precision, left = _hits.cum_sum() / _weight.cum_sum(), pl.col("left")
    cost = pl.col("taken").cum_sum() + left.cum_sum(reverse=True).shift(-1, fill_value=0)
    measures = {
        "rows": _rows.cum_sum(),
        "share": _so_far(_weight),
        "captured": _so_far(_hits),
        "precision": precision,
        "lift": precision / precision.last(),
        "ks": (_so_far(_hits) - _so_far(_others)).abs(),
        "cost": cost / _weight.sum(),
    }
    # A cut-off also takes the scores that fall short of it by float noise alone.
    is_cutoff = (_score.shift(-1) < _score * (1 - TIE)).fill_null(True)
    found = (
        by_score(priced, "taken", "left")
        .with_columns(
            each.over("group").fill_nan(None).alias(name) for name, each in measures.items()
        )
        .filter(is_cutoff.over("group"))
    )
    if bins is not None:
        reached = (pl.col("share") * bins + TIE).floor()
        found = found.filter((reached > reached.shift(fill_value=0)).over("group"))
    return _finished(found.select("group", _score.alias("cutoff"), *measures), cells)


def _finished(result: pl.LazyFrame, cells: ScoredCells) -> pl.DataFrame:
    return by_keys(result.collect(engine="in-memory"), cells.keys, cells.rows_dtype)
