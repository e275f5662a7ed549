"""Measures of a target, as expressions for select, group_by, over and rolling.

Every value is a label. Rows with a missing target (null or NaN) are left out, a missing `by` is
a group of its own, and a measure of no rows is null.
"""

from __future__ import annotations

import math

import polars as pl

from plentropy.measures.cells import FIRST, SECOND, for_each, measure, row_weights
from plentropy.measures.labels import (
    Column,
    Columns,
    amounts,
    labels,
    nonzero,
    per_bit,
    ratio,
    snapped,
)


def entropy(
    target: Column, *, weight: Column | None = None, base: float = 2, miller_madow: bool = False
) -> pl.Expr:
    """H = −Σ p log p over the labels of `target`, missing ones left out.

    `miller_madow` adds (labels − 1) / 2n nats, which a small sample's entropy falls short by.

    >>> round(melons.select(pe.entropy("ripe")).item(), 6)
    0.997503
    """
    unit = per_bit(base)
    if weight is None and not miller_madow:
        return for_each(target, lambda label: _streamed_bits(label) * unit)
    return measure(
        lambda cells: cells.bits(FIRST) * unit, target, weight=weight, miller_madow=miller_madow
    )


def gini(target: Column, *, weight: Column | None = None) -> pl.Expr:
    """1 − Σ p²: the chance that two rows drawn at random differ in `target`.

    >>> round(melons.select(pe.gini("ripe")).item(), 6)
    0.49827
    """
    return measure(lambda cells: snapped(cells.gini()), target, weight=weight)


def self_information(target: Column, *, weight: Column | None = None, base: float = 2) -> pl.Expr:
    """−log p of each row's label: one value per row, null where the label is missing.

    >>> pl.DataFrame({"word": list("aabc")}).select(pe.self_information("word"))["word"].to_list()
    [1.0, 1.0, 2.0, 2.0]
    """
    unit = per_bit(base)
    weights = None if weight is None else amounts(weight, "weights")

    def surprise(label: pl.Expr) -> pl.Expr:
        if weights is None:
            odds = label.count() / pl.len().over(label)
        else:
            each = row_weights(label, weights, is_target=True)
            odds = nonzero(each.sum()) / each.sum().over(label)
        return pl.when(label.is_not_null()).then(odds.log(2).clip(0.0).round(14) * unit)

    return for_each(target, surprise)


def conditional_entropy(
    target: Column,
    by: Columns,
    *,
    weight: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """H(target | by): the mean entropy of `target` within the groups of `by`.

    >>> round(melons.select(pe.conditional_entropy("ripe", by="texture")).item(), 6)
    0.616911
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.settled(cells.bits(FIRST, SECOND) - cells.bits(SECOND)) * unit,
        target,
        labels(by),
        weight=weight,
        miller_madow=miller_madow,
    )


def information_gain(
    target: Column,
    by: Columns,
    *,
    weight: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """H(target) − H(target | by). Bin an ordered `by` first: each of its values is a group.

    >>> round(melons.select(pe.information_gain("ripe", by="texture")).item(), 6)
    0.380592
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.shared_bits() * unit,
        target,
        labels(by),
        weight=weight,
        miller_madow=miller_madow,
    )


def gain_ratio(target: Column, by: Columns, *, weight: Column | None = None) -> pl.Expr:
    """Information gain over H(by), from 0 to 1. It is 0 where `by` is constant.

    >>> round(melons.select(pe.gain_ratio("ripe", by="texture")).item(), 6)
    0.263085
    """
    return measure(
        lambda cells: ratio(cells.shared_bits(), cells.bits(SECOND)),
        target,
        labels(by),
        weight=weight,
    )


def gini_gain(target: Column, by: Columns, *, weight: Column | None = None) -> pl.Expr:
    """The Gini impurity of `target` less its mean within the groups of `by`.

    >>> round(melons.select(pe.gini_gain("ripe", by="texture")).item(), 6)
    0.221146
    """
    return measure(
        lambda cells: snapped(cells.gini() - cells.gini_within()), target, labels(by), weight=weight
    )


def _streamed_bits(label: pl.Expr) -> pl.Expr:
    """Polars' own aggregate reads the counts once, so it streams, which `measure` cannot."""
    counts = label.filter(label.is_not_null()).alias("key").value_counts().struct.field("count")
    # `fill_nan` would name the counts twice, and so count twice.
    return counts.entropy(2).replace(math.nan, None).abs().round(14)
