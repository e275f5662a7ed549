"""Checks of plentropy's answer against the other side's. Each gives a verdict and what it saw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl
from polars.testing import assert_frame_equal

Check = Callable[[Any, Any], tuple[bool, str]]
Fit = dict[str, Any]

# Learners break ties between equally good splits differently. That happens in small nodes only, so
# it may move the total loss by about what this many rows cost.
TIE_ROWS = 10
ACCURACY_MARGIN = 0.01


def training_fit(rows: pl.DataFrame, leaves: pl.Expr | pl.Series) -> Fit:
    """The share of the target's entropy or variance that the leaves explain, for any learner."""
    rows = rows.with_columns(leaf=leaves, w=pl.col("w") if "w" in rows else pl.lit(1.0))
    return {
        "explained": 1 - _loss(rows) / _loss(rows.with_columns(leaf=0)),
        "leaves": rows["leaf"].n_unique(),
        "rows": rows.height,
    }


def _loss(rows: pl.DataFrame) -> float:
    w = pl.col("w")
    if "y" in rows:
        rows = rows.group_by("leaf", "y").agg(w.sum())
        each = (w.sum().over("leaf") / w).log(2)
    elif "claims" in rows:
        y, years = pl.col("claims"), pl.col("years")
        expected = years * (y.sum() / years.sum()).over("leaf")
        each = pl.when(y > 0).then(y * (y / expected).log()).otherwise(0.0)
    else:
        y = pl.col("amount")
        each = (y - ((y * w).sum() / w.sum()).over("leaf")) ** 2
    return float(rows.select(each.dot(w)).item())


def held_out_fit(truth: pl.Series, probability: Any) -> Fit:
    """The same share on new rows, from the model's own probabilities, and its accuracy."""
    rows = pl.DataFrame({"y": truth, "p": probability})
    y, p = pl.col("y"), pl.col("p").clip(1e-6, 1 - 1e-6)
    loss, constant = (-(y * q.log() + (1 - y) * (1 - q).log()).mean() for q in (p, y.mean()))
    found = rows.select(explained=1 - loss / constant, accuracy=((p > 0.5) == (y == 1)).mean())
    return found.row(0, named=True)


def explains(share: float) -> Check:
    def check(ours: Fit, theirs: Fit) -> tuple[bool, str]:
        mine, other = ours["explained"], theirs["explained"]
        return mine > 0 and mine >= share * other, f"explains {mine:.1%} against {other:.1%}"

    return check


# A greedy tree is best at each split, not as a whole, so another search can come out ahead. On
# Arrests, scikit-learn's own exact trees by entropy and by Gini differ by 4%.
as_good = explains(0.95)


def beats_a_constant(ours: Fit, _: object) -> tuple[bool, str]:
    return ours["explained"] > 0.01, f"explains {ours['explained']:.1%}"


def equal_loss(ours: Fit, theirs: Fit) -> tuple[bool, str]:
    equal = abs(ours["explained"] - theirs["explained"]) <= TIE_ROWS / ours["rows"]
    # Every fully grown tree has no loss, but a worse search needs more leaves to get there.
    as_small = ours["leaves"] <= theirs["leaves"] * 1.01 + TIE_ROWS
    return equal and as_small, f"equal loss, {ours['leaves']:,} leaves against {theirs['leaves']:,}"


def as_accurate(ours: Fit, theirs: Fit) -> tuple[bool, str]:
    mine, other = ours["accuracy"], theirs["accuracy"]
    return mine >= other - ACCURACY_MARGIN, f"held-out accuracy {mine:.1%} against {other:.1%}"


def same_tree(ours: Fit, theirs: Fit) -> tuple[bool, str]:
    return ours["tests"].height > 1 and ours["tests"].equals(theirs["tests"]), "same tree"


def within(tolerance: float) -> Check:
    """Two frames hold the same values, column by column, whatever the names and widths."""

    def check(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[bool, str]:
        if ours.is_empty() or ours.shape != theirs.shape:
            return False, f"shape {ours.shape} against {theirs.shape}"
        named = theirs.rename(dict(zip(theirs.columns, ours.columns, strict=True)))
        numbers = (pl.selectors.numeric() | pl.selectors.boolean()).cast(pl.Float64)
        mine, other = (each.with_columns(numbers) for each in (ours, named))
        try:
            assert_frame_equal(mine, other, check_dtypes=False, rel_tol=1e-9, abs_tol=tolerance)
        except AssertionError:
            return False, "same values"
        return True, "same values"

    return check


same_values = within(1e-9)


def holds(claim: str, test: Callable[[Any], object] = bool) -> Check:
    return lambda ours, _: (bool(test(ours)), claim)
