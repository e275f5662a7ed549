"""The methods of `Tree` that measure it and give a frame. docs/decisions.md has the columns."""

from __future__ import annotations

from typing import Any

import polars as pl

from plentropy._core.roles import Names
from plentropy.io.sources import Data
from plentropy.nodes.importances import importances
from plentropy.nodes.labels import Costs
from plentropy.nodes.rules import leaf_rules
from plentropy.nodes.schema import NodeTable


class JudgingMethods:
    _table: NodeTable

    def rules(self, label: Any = None) -> pl.DataFrame:
        """One merged rule per leaf, with support, rate and lift, ranked by what its rows prove.

        Parameters
        ----------
        label
            The class of the rates. By default the stored positive class, or the later of two,
            or else each leaf's own.

        Examples
        --------
        >>> stump.rules("yes")["rule"][0]
        "texture = 'clear'"
        """
        return leaf_rules(self._table, label)

    def importances(
        self,
        data: Data | None = None,
        *,
        repeats: int = 5,
        seed: int = 0,
        weight: str | None = None,
        count: str | None = None,
    ) -> pl.DataFrame:
        """Each feature's share of the training gain or, on `data`, of the loss that it prevents.

        Parameters
        ----------
        data
            Held-out rows. Each feature in turn is shuffled among them, in memory.
        repeats, seed
            How many shuffles, and which. The order of the rows makes no difference.
        weight, count
            As in `evaluate`.

        Examples
        --------
        >>> stump.importances().select("feature", "importance").row(0)
        ('texture', 1.0)
        >>> stump.importances(melons).columns
        ['feature', 'importance', 'loss_increase', 'deviation']
        """
        from plentropy.predict.cells import require_data_for
        from plentropy.predict.permutation import permutation_importances

        if data is None:
            require_data_for(weight=weight, count=count)
            return importances(self._table)
        return permutation_importances(
            self._table, data, repeats=repeats, seed=seed, weight=weight, count=count
        )

    def evaluate(
        self,
        data: Data,
        *,
        over: Names = None,
        weight: str | None = None,
        count: str | None = None,
        positive: Any = None,
        costs: Costs | None = None,
    ) -> pl.DataFrame:
        """Accuracy, log loss, AUC, KS and more, or RMSE, MAE and R², beside a constant's.

        Parameters
        ----------
        data
            Rows with the target. Those that lack it are left out.
        over
            Columns or expressions, for a row of measures for each of their groups.
        weight, count
            Columns, as in `fit`. `count` is the fit's own by default, if the data has it.
        positive
            The class for precision, recall and their kin. By default the stored one, or the
            later of two, or else the mean over the classes.
        costs
            As in `relabel`, to add the mean cost of the tree's labels. By default the stored ones.

        Examples
        --------
        >>> round(stump.evaluate(melons)["accuracy"][0], 3)
        0.824
        """
        from plentropy.predict.evaluation import evaluate

        return evaluate(
            self._table, data, over=over, weight=weight, count=count, positive=positive, costs=costs
        )

    def gains(
        self,
        data: Data | None = None,
        *,
        positive: Any = None,
        costs: Costs | None = None,
        bins: int | None = None,
        over: Names = None,
        weight: str | None = None,
        count: str | None = None,
    ) -> pl.DataFrame:
        """For each cut-off, highest first: the share taken and captured, precision, lift, KS, cost.

        Parameters
        ----------
        data
            Rows with the target. Without them, a single tree gives its training figures.
        costs
            As in `relabel`. By default the stored ones, or else 1 for each error.
        bins
            Keep only the first cut-off to reach each of this many equal shares: 10 for deciles.
        positive, over, weight, count
            As in `evaluate`.

        Examples
        --------
        >>> stump.gains(melons).select(pl.col("cutoff").round(3), "rows", "captured").rows()
        [(0.778, 9, 0.875), (0.2, 14, 1.0), (0.0, 17, 1.0)]
        """
        from plentropy.predict.curves import gains

        return gains(
            self._table,
            data,
            positive=positive,
            costs=costs,
            bins=bins,
            over=over,
            weight=weight,
            count=count,
        )

    def calibration(
        self,
        data: Data | None = None,
        *,
        positive: Any = None,
        bins: int = 10,
        over: Names = None,
        weight: str | None = None,
        count: str | None = None,
    ) -> pl.DataFrame:
        """The mean predicted probability beside the observed rate, in bins from the lowest up.

        Parameters
        ----------
        data
            Rows with the target. Without them, a single tree gives its training figures.
        bins
            The most bins. They are of about equal weight, and equal probabilities share one.
        positive, over, weight, count
            As in `evaluate`.

        Examples
        --------
        >>> stump.calibration(melons[8:]).select("rows", "predicted", "observed").row(0)
        (3, 0.0, 0.0)
        """
        from plentropy.predict.curves import calibration

        return calibration(
            self._table, data, positive=positive, bins=bins, over=over, weight=weight, count=count
        )
