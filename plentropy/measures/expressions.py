"""Measures of a target, as expressions for select, group_by, over and rolling.

Every value is a label. Rows with a missing target (null or NaN) are left out, a missing `by` is
a group of its own, and a measure of no rows is null.
"""

from __future__ import annotations

import polars as pl

from plentropy.measures.formulas import GINI, cost_of_totals
from plentropy.measures.labels import (
    Column,
    Columns,
    Sample,
    joint,
    labels,
    measure,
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
    return measure(
        target, lambda y, rows: rows.bits([y]) * unit, weight=weight, miller_madow=miller_madow
    )


def gini(target: Column, *, weight: Column | None = None) -> pl.Expr:
    """1 − Σ p²: the chance that two rows drawn at random differ in `target`.

    >>> round(melons.select(pe.gini("ripe")).item(), 6)
    0.49827
    """
    return measure(target, _gini, weight=weight)


def self_information(target: Column, *, weight: Column | None = None, base: float = 2) -> pl.Expr:
    """−log p of each row's label: one value per row, null where the label is missing.

    >>> pl.DataFrame({"word": list("aabc")}).select(pe.self_information("word"))["word"].to_list()
    [1.0, 1.0, 2.0, 2.0]
    """
    unit = per_bit(base)

    def surprise(y: pl.Expr, rows: Sample) -> pl.Expr:
        odds = nonzero(rows.weights.sum()) / rows.row_totals([y])
        return pl.when(rows.kept).then(snapped(odds.log(2)) * unit)

    return measure(target, surprise, weight=weight)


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
    groups, unit = labels(by), per_bit(base)
    return measure(
        target,
        lambda y, rows: rows.settled(rows.bits([y, *groups]) - rows.bits(groups)) * unit,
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
    groups, unit = labels(by), per_bit(base)
    return measure(
        target,
        lambda y, rows: shared_bits(rows, [y], groups) * unit,
        weight=weight,
        miller_madow=miller_madow,
    )


def gain_ratio(target: Column, by: Columns, *, weight: Column | None = None) -> pl.Expr:
    """Information gain over H(by), from 0 to 1. It is 0 where `by` is constant.

    >>> round(melons.select(pe.gain_ratio("ripe", by="texture")).item(), 6)
    0.263085
    """
    groups = labels(by)
    return measure(
        target,
        lambda y, rows: ratio(shared_bits(rows, [y], groups), rows.bits(groups)),
        weight=weight,
    )


def gini_gain(target: Column, by: Columns, *, weight: Column | None = None) -> pl.Expr:
    """The Gini impurity of `target` less its mean within the groups of `by`.

    >>> round(melons.select(pe.gini_gain("ripe", by="texture")).item(), 6)
    0.221146
    """
    groups = labels(by)

    def decrease(y: pl.Expr, rows: Sample) -> pl.Expr:
        cell, group = rows.row_totals([y, *groups]), rows.row_totals(groups)
        # A group's cost is linear in its terms, so each cell can be charged its own part.
        parts = GINI.cost(group, GINI.term(cell)) - group + cell
        within = parts.filter(joint([y, *groups]).is_first_distinct()).sum()
        return snapped(_gini(y, rows) - within / nonzero(rows.weights.sum()))

    return measure(target, decrease, weight=weight)


def shared_bits(rows: Sample, left: list[pl.Expr], right: list[pl.Expr]) -> pl.Expr:
    return rows.settled(rows.bits(left) + rows.bits(right) - rows.bits([*left, *right]))


def _gini(y: pl.Expr, rows: Sample) -> pl.Expr:
    return rows.once(
        rows.totals([y]), lambda each: snapped(cost_of_totals(GINI, each) / nonzero(each.sum()))
    )
