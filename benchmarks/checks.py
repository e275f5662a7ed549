"""Evidence about an answer, and the comparisons of two contenders' evidence."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable

import polars as pl

from benchmarks.data import Table
from benchmarks.jobs import Evidence

Check = Callable[[Evidence, Evidence], tuple[bool, str]]

# Learners break ties between equally good splits differently. That happens in small nodes only, so
# it may move the total loss by about what this many rows cost.
TIE_ROWS = 10
# A greedy tree is best at each split, not as a whole, so an approximate one can come out ahead:
# by this share, and on small tables by up to a row's cost in each leaf.
GREEDY_MARGIN = 0.01
ACCURACY_MARGIN = 0.01


def training_loss(table: Table, leaves: pl.Expr | pl.Series) -> Evidence:
    """Bits, or squared error, per unit of weight, given each row's leaf. The same sum for all."""
    weight = pl.col("w") if table.weighted else pl.lit(1.0)
    rows = table.scan().with_columns(leaf=leaves, w=weight).select("leaf", "y", "w").collect()
    loss, constant = (_loss(each, table) for each in (rows, rows.with_columns(leaf=0)))
    return {
        "loss": loss,
        "row_loss": constant / rows.height,
        "leaves": rows["leaf"].n_unique(),
        "holds": {"beats a constant": loss < constant},
    }


def _loss(rows: pl.DataFrame, table: Table) -> float:
    y, w = pl.col("y"), pl.col("w")
    if table.classes:
        rows = rows.group_by("leaf", "y").agg(w.sum())
        each = (w.sum().over("leaf") / w).log(2)
    else:
        each = (y - (y.dot(w) / w.sum()).over("leaf")) ** 2
    return float(rows.select(each.dot(w) / w.sum()).item())


def digest(*columns: pl.Series) -> str:
    """A hash of the values in order, whatever the integer width or the column's name."""
    text = pl.DataFrame({str(j): each for j, each in enumerate(columns)}).write_csv()
    return hashlib.sha256(text.encode()).hexdigest()


def keyed_values(frame: pl.DataFrame) -> Evidence:
    """The last column's values, keyed by the other columns."""
    return {"values": {str(row[:-1]): row[-1] for row in frame.iter_rows()}}


def equal_loss(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    gap = ours["loss"] - theirs["loss"]
    # Every fully grown tree has no loss, but a worse search needs more leaves to get there.
    as_small = ours["leaves"] <= theirs["leaves"] * (1 + GREEDY_MARGIN) + TIE_ROWS
    text = f"equal loss ({gap:+.0e}), {ours['leaves']:,} leaves against {theirs['leaves']:,}"
    return abs(gap) <= TIE_ROWS * ours["row_loss"] and as_small, text


def loss_no_worse(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    most = theirs["loss"] * (1 + GREEDY_MARGIN) + ours["leaves"] * ours["row_loss"]
    return ours["loss"] <= most, f"loss {ours['loss']:.4f} against {theirs['loss']:.4f}"


def as_accurate(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    mine, other = ours["accuracy"], theirs["accuracy"]
    return mine >= other - ACCURACY_MARGIN, f"held-out accuracy {mine:.1%} against {other:.1%}"


def same_tree(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    return ours["tests"] == theirs["tests"], "same tree"


def same_predictions(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    return ours["predictions"] == theirs["predictions"], "same predictions"


def same_values(ours: Evidence, theirs: Evidence, within: float = 1e-9) -> tuple[bool, str]:
    mine, other = ours["values"], theirs["values"]
    close = (math.isclose(mine[key], other[key], rel_tol=within, abs_tol=within) for key in mine)
    return bool(mine) and mine.keys() == other.keys() and all(close), "same values"


def same_cuts(ours: Evidence, theirs: Evidence) -> tuple[bool, str]:
    # Weka prints six decimals.
    return same_values(ours, theirs, within=1e-6)[0], "same cuts"
