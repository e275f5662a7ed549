"""Symmetric measures, as expressions. No column is the target, so missing is a value in each."""

from __future__ import annotations

import polars as pl

from plentropy.measures.expressions import shared_bits
from plentropy.measures.labels import Column, Columns, Sample, labels, measure, per_bit, ratio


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
        first,
        lambda x, rows: rows.bits([x, *rest]) * unit,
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
        first,
        lambda x, rows: shared_bits(rows, [x], other) * unit,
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

    def normalized(x: pl.Expr, rows: Sample) -> pl.Expr:
        return ratio(2 * shared_bits(rows, [x], other), rows.bits([x]) + rows.bits(other))

    return measure(first, normalized, weight=weight, is_target=False, miller_madow=miller_madow)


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

    def shared(x: pl.Expr, rows: Sample) -> pl.Expr:
        apart = rows.bits([x, *known]) + rows.bits([*other, *known])
        return rows.settled(apart - rows.bits([x, *other, *known]) - rows.bits(known)) * unit

    return measure(first, shared, weight=weight, is_target=False, miller_madow=miller_madow)
