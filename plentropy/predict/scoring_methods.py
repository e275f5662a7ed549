"""The methods of `Tree` that give an expression."""

from __future__ import annotations

from typing import Any

import polars as pl

from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers, explaining
from plentropy.predict.expression import expression_of


class ScoringMethods:
    _table: NodeTable

    def predict(self) -> pl.Expr:
        """An expression named "prediction", in the target's dtype.

        A Poisson model predicts a rate: multiply it by the exposure for a count.

        Examples
        --------
        >>> melons.select(stump.predict())["prediction"][0]
        'yes'
        """
        return expression_of(self._table, answers.prediction(self._table))

    def predict_proba(self, label: Any = None) -> pl.Expr:
        """An expression named "probability": a struct with a field per class, or one class's.

        Examples
        --------
        >>> round(melons.select(stump.predict_proba("yes")).item(0, 0), 3)
        0.778
        """
        return expression_of(self._table, answers.probability(self._table, label))

    def predict_quantile(self, q: float) -> pl.Expr:
        """An expression named "quantile": the target's quantile among rows like this one.

        Parameters
        ----------
        q
            From 0.01 to 0.99. Between the levels that a regression tree stores, it is linear.

        Examples
        --------
        >>> days = pl.DataFrame({"late": map(float, range(101))})
        >>> stored = [1.0, 2.5, 5.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 97.5, 99.0]
        >>> nodes = pe.fit(days, "late").nodes.with_columns(quantiles=stored)
        >>> round(days.select(pe.load(nodes).predict_quantile(0.8)).item(0, 0), 6)
        80.0
        """
        return expression_of(self._table, answers.quantile(self._table, q))

    def node_id(self) -> pl.Expr:
        """An expression named "node_id": the deepest node that holds the whole row.

        For a sum it is a list, with an item for each tree.

        Examples
        --------
        >>> melons.select(stump.node_id()).item(0, 0)
        2
        """
        return expression_of(self._table, answers.node_id(self._table))

    def rule(self) -> pl.Expr:
        """An expression named "rule": the merged tests that took the row to its node.

        For a sum it is a list, with an item for each tree.

        Examples
        --------
        >>> melons.select(stump.rule()).item(0, 0)
        "texture = 'clear'"
        """
        return expression_of(self._table, answers.rule(self._table))

    def contributions(self, label: Any = None) -> pl.Expr:
        """An expression named "contributions": a struct of a base and a part for each feature.

        The fields add up to a tree's probability or prediction, or to a sum's score. The first
        is "base", with underscores added if a feature has that name.

        Parameters
        ----------
        label
            The class to explain. By default the stored positive class, or the later of two.

        Examples
        --------
        >>> parts = melons.select(stump.contributions("yes")).item(0, 0)
        >>> {name: round(part, 3) for name, part in parts.items()}
        {'base': 0.471, 'texture': 0.307}
        """
        return expression_of(self._table, explaining.contributions(self._table, label))

    def reasons(self, k: int = 3, *, positive: Any = None) -> pl.Expr:
        """An expression named "reasons": the conditions that raise the answer most, as a list.

        Parameters
        ----------
        k
            The most reasons for a row. Only features that raise its answer are listed.
        positive
            The class to push toward. By default the stored positive class, or the later of two.

        Examples
        --------
        >>> melons.select(stump.reasons(2, positive="no"))["reasons"].to_list()[7:9]
        [[], ["texture = 'slightly blurry'"]]
        """
        return expression_of(self._table, explaining.reasons(self._table, k, positive))
