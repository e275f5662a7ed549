"""Measures of ready-made distributions: columns of counts or probabilities, one row per outcome.

Each column is scaled to total 1 and a missing count is 0. The result is null where a column
totals 0.
"""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from plentropy._core.amounts import checked_amount
from plentropy.measures.formulas import BITS_PER_NAT
from plentropy.measures.labels import (
    Column,
    bits_of_totals,
    expression,
    miller_madow_bits,
    nonzero,
    per_bit,
    snapped,
)


def entropy_of_counts(counts: Column, *, base: float = 2, miller_madow: bool = False) -> pl.Expr:
    """The entropy of the distribution that `counts` describes.

    Parameters
    ----------
    counts : str or Expr
        Counts or probabilities, one row per outcome.
    base : float
        2 for bits, `math.e` for nats.
    miller_madow : bool
        As in `entropy`. It needs true counts.

    Examples
    --------
    >>> round(pl.DataFrame({"n": [4, 2, 1, 1]}).select(pe.entropy_of_counts("n")).item(), 6)
    1.75
    """
    totals = _counts(counts)
    bits = bits_of_totals(totals)
    if miller_madow:
        bits += miller_madow_bits((totals > 0).sum(), totals.sum())
    return bits * per_bit(base)


def cross_entropy(p: Column, q: Column, *, base: float = 2) -> pl.Expr:
    """−Σ p log q: the mean length of outcomes from `p` in the best code for `q`.

    Parameters
    ----------
    p, q : str or Expr
        Counts or probabilities, one row per outcome.
    base : float
        2 for bits, `math.e` for nats.

    Examples
    --------
    >>> pl.DataFrame({"p": [3, 1], "q": [1, 1]}).select(pe.cross_entropy("p", "q")).item()
    1.0
    """
    return _summed(lambda p, q: -p.x_log_y(q), p, q, BITS_PER_NAT * per_bit(base))


def kl_divergence(p: Column, q: Column, *, base: float = 2) -> pl.Expr:
    """Σ p log(p / q). It is infinite where `p` has an outcome that `q` lacks.

    Parameters
    ----------
    p, q : str or Expr
        Counts or probabilities, one row per outcome.
    base : float
        2 for bits, `math.e` for nats.

    Examples
    --------
    >>> pl.DataFrame({"p": [1, 0], "q": [1, 1]}).select(pe.kl_divergence("p", "q")).item()
    1.0
    """
    return _summed(_kl_terms, p, q, BITS_PER_NAT * per_bit(base))


def js_divergence(p: Column, q: Column, *, base: float = 2) -> pl.Expr:
    """Jensen-Shannon: the mean KL divergence of `p` and `q` from their average, 0 to 1 bit.

    Parameters
    ----------
    p, q : str or Expr
        Counts or probabilities, one row per outcome.
    base : float
        2 for bits, `math.e` for nats.

    Examples
    --------
    >>> pl.DataFrame({"p": [2, 2, 0], "q": [0, 2, 2]}).select(pe.js_divergence("p", "q")).item()
    0.5
    """

    def terms(p: pl.Expr, q: pl.Expr) -> pl.Expr:
        return (_kl_terms(p, (p + q) / 2) + _kl_terms(q, (p + q) / 2)) / 2

    return _summed(terms, p, q, BITS_PER_NAT * per_bit(base))


def psi(p: Column, q: Column) -> pl.Expr:
    """The population stability index, Σ (p − q) ln(p / q), in nats as is customary.

    It is infinite where just one column has an outcome; `drift` fills such gaps.

    Parameters
    ----------
    p, q : str or Expr
        Counts or probabilities, one row per outcome.

    Examples
    --------
    >>> round(pl.DataFrame({"p": [3, 1], "q": [1, 1]}).select(pe.psi("p", "q")).item(), 6)
    0.274653
    """
    return _summed(lambda p, q: _kl_terms(p, q) + _kl_terms(q, p), p, q, 1.0)


def _counts(values: Column) -> pl.Expr:
    return checked_amount(expression(values), "counts")


def _kl_terms(p: pl.Expr, q: pl.Expr) -> pl.Expr:
    return p.x_log_y(p) - p.x_log_y(q)


def _summed(
    terms: Callable[[pl.Expr, pl.Expr], pl.Expr], p: Column, q: Column, unit: float
) -> pl.Expr:
    left, right = _counts(p), _counts(q)
    total = terms(left / nonzero(left.sum()), right / nonzero(right.sum())).sum()
    return pl.when((left.sum() > 0) & (right.sum() > 0)).then(snapped(total * unit))
