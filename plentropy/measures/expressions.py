"""Measures of a target, as expressions for select, group_by, over and rolling.

Every value is a label. Rows with a missing target (null or NaN) are left out, a missing `by` is
a group of its own, and a measure of no rows is null.
"""

from __future__ import annotations

import math

import polars as pl

from plentropy.measures.cells import FIRST, SECOND, measure
from plentropy.measures.formulas import GINI
from plentropy.measures.keys import target_key
from plentropy.measures.labels import (
    Column,
    Columns,
    for_each,
    labels,
    nonzero,
    on_every_row,
    per_bit,
    ratio,
    row_amounts,
    snapped,
)


def entropy(
    target: Column,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """H = −Σ p log p over the labels of `target`.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.entropy("ripe")).item(), 6)
    0.997503
    """
    unit, amounts = per_bit(base), row_amounts(weight, count)
    if amounts is None and not miller_madow:
        return for_each(target, _streamed_bits) * unit
    return measure(
        lambda cells: cells.bits(FIRST) * unit, target, amounts=amounts, miller_madow=miller_madow
    )


def gini(target: Column, *, weight: Column | None = None, count: Column | None = None) -> pl.Expr:
    """1 − Σ p²: the chance that two rows drawn at random differ in `target`.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.

    Examples
    --------
    >>> round(melons.select(pe.gini("ripe")).item(), 6)
    0.49827
    """
    if (amounts := row_amounts(weight, count)) is None:
        return for_each(target, _streamed_gini)
    return measure(lambda cells: snapped(cells.gini()), target, amounts=amounts)


def self_information(
    target: Column, *, weight: Column | None = None, count: Column | None = None, base: float = 2
) -> pl.Expr:
    """−log p of each row's label: one value per row, null where the label is missing.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.

    Examples
    --------
    >>> pl.DataFrame({"word": list("aabc")}).select(pe.self_information("word"))["word"].to_list()
    [1.0, 1.0, 2.0, 2.0]
    """
    unit, amounts = per_bit(base), row_amounts(weight, count)

    def surprise(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if amounts is None:
            odds = label.count() / pl.len().over(label)
        else:
            each = on_every_row(amounts.weight, label)
            odds = nonzero(each.sum()) / each.sum().over(label)
        return pl.when(label.is_not_null()).then(odds.log(2).clip(0.0).round(14) * unit)

    return for_each(target, surprise)


def conditional_entropy(
    target: Column,
    by: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """H(target | by): the mean entropy of `target` within the groups of `by`.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    by : str, Expr or several
        The groups. Missing is a group of its own.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.conditional_entropy("ripe", by="texture")).item(), 6)
    0.616911
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.settled(cells.bits(FIRST, SECOND) - cells.bits(SECOND)) * unit,
        target,
        labels(by),
        amounts=row_amounts(weight, count),
        miller_madow=miller_madow,
    )


def information_gain(
    target: Column,
    by: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
    miller_madow: bool = False,
) -> pl.Expr:
    """H(target) − H(target | by). Bin an ordered `by` first: each of its values is a group.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    by : str, Expr or several
        The groups. Missing is a group of its own.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        Add (labels − 1) / 2n nats to each entropy, which a small sample falls short by.

    Examples
    --------
    >>> round(melons.select(pe.information_gain("ripe", by="texture")).item(), 6)
    0.380592
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.shared_bits() * unit,
        target,
        labels(by),
        amounts=row_amounts(weight, count),
        miller_madow=miller_madow,
    )


def adjusted_gain(
    target: Column,
    by: Columns,
    *,
    weight: Column | None = None,
    count: Column | None = None,
    base: float = 2,
) -> pl.Expr:
    """Information gain less its mean over all shuffles of `target`.

    An identifier scores 0 and noise falls either side of 0, so groups of any size and columns of
    any number of values can be compared.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    by : str, Expr or several
        The groups. Missing is a group of its own.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.
    base : float
        2 for bits, `math.e` for nats.

    Examples
    --------
    >>> round(melons.select(pe.adjusted_gain("ripe", by="texture")).item(), 3)
    0.276
    """
    unit = per_bit(base)
    return measure(
        lambda cells: cells.adjusted_bits() * unit,
        target,
        labels(by),
        amounts=row_amounts(weight, count),
    )


def gain_ratio(
    target: Column, by: Columns, *, weight: Column | None = None, count: Column | None = None
) -> pl.Expr:
    """Information gain over H(by), from 0 to 1. It is 0 where `by` is constant.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    by : str, Expr or several
        The groups. Missing is a group of its own.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.

    Examples
    --------
    >>> round(melons.select(pe.gain_ratio("ripe", by="texture")).item(), 6)
    0.263085
    """
    return measure(
        lambda cells: ratio(cells.shared_bits(), cells.bits(SECOND)),
        target,
        labels(by),
        amounts=row_amounts(weight, count),
    )


def gini_gain(
    target: Column, by: Columns, *, weight: Column | None = None, count: Column | None = None
) -> pl.Expr:
    """The Gini impurity of `target` less its mean within the groups of `by`.

    Parameters
    ----------
    target : str or Expr
        The labels. Rows in which it is missing are left out.
    by : str, Expr or several
        The groups. Missing is a group of its own.
    weight, count : str or Expr, optional
        Each row's relative weight, and how many identical rows it stands for.

    Examples
    --------
    >>> round(melons.select(pe.gini_gain("ripe", by="texture")).item(), 6)
    0.221146
    """
    return measure(
        lambda cells: snapped(cells.gini() - cells.gini_within()),
        target,
        labels(by),
        amounts=row_amounts(weight, count),
    )


def _label_counts(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Polars streams this, unlike `measure`, but counts again wherever the result is named."""
    cells = target_key(label, dtype).drop_nulls().alias("key").value_counts()
    return cells.struct.field("count").cast(pl.Float64)


def _streamed_bits(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return _label_counts(label, dtype).entropy(2).replace(math.nan, None).abs().round(14)


def _streamed_gini(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    rows = nonzero(label.count().cast(pl.Float64))
    return (GINI.cost(rows, (_label_counts(label, dtype) ** 2).sum()) / rows).abs().round(14)
