"""`compare`: what changes if one model replaces another."""

from __future__ import annotations

import polars as pl

from plentropy.io.sources import Data
from plentropy.predict import comparison
from plentropy.tree import Tree, table_of


def compare(
    old: Tree | Data,
    new: Tree | Data,
    data: Data,
    *,
    tolerance: float | None = None,
    weight: str | None = None,
    count: str | None = None,
) -> pl.DataFrame:
    """The share of rows that keep their answer, then the others by pair of rules, largest first.

    Parameters
    ----------
    old, new
        Trees or sums, or the paths of saved ones.
    data
        The rows to score. It needs no target.
    tolerance
        For regression, the largest difference that is no change. By default a tenth of the
        target's standard deviation in `old`'s training rows, or of a Poisson model's mean rate.
    weight, count
        As in `Tree.evaluate`.

    Examples
    --------
    >>> changes = pe.compare(stump, stump.relabel(cutoff=0.2), melons)
    >>> changes.select("changed", "rows", "new_prediction", "new_rule").rows()
    [(False, 12, None, None), (True, 5, 'yes', "texture = 'slightly blurry'")]
    """
    return comparison.compare(
        table_of(old), table_of(new), data, tolerance=tolerance, weight=weight, count=count
    )
