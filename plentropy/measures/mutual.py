"""Symmetric measures, as expressions. No column is the target, so missing is a value in each."""

from __future__ import annotations

import polars as pl

from plentropy.measures.cells import FIRST, SECOND, THIRD, Cells, measure
from plentropy.measures.labels import Column, Columns, labels, per_bit, ratio


def joint_entropy(
    first: Column,
    *others: Column,
    weight: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """The entropy of the columns' combinations.

    >>> round(melons.select(pe.joint_entropy("touch", "ripe")).item(), 6)
    1.865437
    """
    rest, unit = labels(others) if others else [], per_bit(base)
    return measure(
        lambda cells: cells.bits(FIRST, SECOND) * unit,
        first,
        rest,
        weight=weight,
        is_target=False,
        miller_madow=miller_madow,
    )


def mutual_information(
    first: Column,
    second: Columns,
    *,
    weight: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """I = H(first) + H(second) − H(first, second). With `miller_madow` it can be negative.

    >>> round(melons.select(pe.mutual_information("texture", "ripe")).item(), 6)
    0.380592
    """
    other, unit = labels(second), per_bit(base)
    return measure(
        lambda cells: cells.shared_bits() * unit,
        first,
        other,
        weight=weight,
        is_target=False,
        miller_madow=miller_madow,
    )


def normalized_mutual_information(
    first: Column, second: Columns, *, weight: Column | None = None, miller_madow: bool = False
) -> pl.Expr:
    """Mutual information over the mean of the two entropies, from 0 to 1.

    This is symmetric uncertainty. It is 0 where either column is constant.

    >>> round(melons.select(pe.normalized_mutual_information("texture", "ripe")).item(), 6)
    0.311431
    """
    other = labels(second)

    def normalized(cells: Cells) -> pl.Expr:
        return ratio(2 * cells.shared_bits(), cells.bits(FIRST) + cells.bits(SECOND))

    return measure(
        normalized, first, other, weight=weight, is_target=False, miller_madow=miller_madow
    )


def conditional_mutual_information(
    first: Column,
    second: Columns,
    given: Columns,
    *,
    weight: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """I(first; second | given): what the two still share once `given` is known.

    >>> xor = pl.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    >>> round(xor.select(pe.conditional_mutual_information("a", "y", given="b")).item(), 6)
    1.0
    """
    other, known, unit = labels(second), labels(given), per_bit(base)

    def shared(cells: Cells) -> pl.Expr:
        apart = cells.bits(FIRST, THIRD) + cells.bits(SECOND, THIRD)
        return cells.settled(apart - cells.bits(FIRST, SECOND, THIRD) - cells.bits(THIRD)) * unit

    return measure(
        shared, first, other, known, weight=weight, is_target=False, miller_madow=miller_madow
    )
