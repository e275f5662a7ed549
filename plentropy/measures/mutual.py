"""Symmetric measures, as expressions. No column is the target, so missing is a value in each."""

from __future__ import annotations

import polars as pl

from plentropy.measures.cells import FIRST, SECOND, THIRD, JointCounts, measure
from plentropy.measures.labels import Column, Columns, labels, per_bit, ratio, row_amounts


def joint_entropy(
    first: Column,
    *others: Column,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """The entropy of the columns' combinations.

    Parameters
    ----------
    first : str or Expr
        Labels, of which missing is one.
    *others : str or Expr
        More columns.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.joint_entropy("touch", "ripe")).item(), 6)
    1.865437
    """
    rest, unit = labels(others) if others else [], per_bit(base)
    return measure(
        lambda cells: cells.bits(FIRST, SECOND) * unit,
        first,
        rest,
        amounts=row_amounts(weight, count),
        is_target=False,
        miller_madow=miller_madow,
    )


def mutual_information(
    first: Column,
    second: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """I = H(first) + H(second) − H(first, second). With `miller_madow` it can be negative.

    Parameters
    ----------
    first : str or Expr
        Labels, of which missing is one.
    second : str, Expr or several
        The other labels.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.mutual_information("texture", "ripe")).item(), 6)
    0.380592
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.shared_bits() * unit,
        first,
        labels(second),
        amounts=row_amounts(weight, count),
        is_target=False,
        miller_madow=miller_madow,
    )


def normalized_mutual_information(
    first: Column,
    second: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    miller_madow: bool = False,
) -> pl.Expr:
    """Mutual information over the mean of the two entropies, from 0 to 1.

    This is symmetric uncertainty. It is 0 where either column is constant.

    Parameters
    ----------
    first : str or Expr
        Labels, of which missing is one.
    second : str, Expr or several
        The other labels.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.normalized_mutual_information("texture", "ripe")).item(), 6)
    0.311431
    """

    def normalized(cells: JointCounts) -> pl.Expr:
        return ratio(2 * cells.shared_bits(), cells.bits(FIRST) + cells.bits(SECOND))

    return measure(
        normalized,
        first,
        labels(second),
        amounts=row_amounts(weight, count),
        is_target=False,
        miller_madow=miller_madow,
    )


def conditional_mutual_information(
    first: Column,
    second: Columns,
    given: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """I(first; second | given): what the two still share once `given` is known.

    Parameters
    ----------
    first : str or Expr
        Labels, of which missing is one.
    second : str, Expr or several
        The other labels.
    given : str, Expr or several
        What is known already.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> xor = pl.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    >>> round(xor.select(pe.conditional_mutual_information("a", "y", given="b")).item(), 6)
    1.0
    """
    other, known, unit = labels(second), labels(given), per_bit(base)

    def shared(cells: JointCounts) -> pl.Expr:
        apart = cells.bits(FIRST, THIRD) + cells.bits(SECOND, THIRD)
        return cells.settled(apart - cells.bits(FIRST, SECOND, THIRD) - cells.bits(THIRD)) * unit

    return measure(
        shared,
        first,
        other,
        known,
        amounts=row_amounts(weight, count),
        is_target=False,
        miller_madow=miller_madow,
    )
