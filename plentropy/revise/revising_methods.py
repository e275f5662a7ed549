"""The methods of `Tree` that prune it, grow it again, or show how it was grown."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Self

import polars as pl

from plentropy._core.roles import Names
from plentropy.io.sources import Data
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import require_lone

Risk = Literal["errors", "impurity", "log_loss"]


class RevisingMethods:
    def __init__(self, table: NodeTable) -> None:
        self._table = table

    def pruning_path(self, *, risk: Risk = "errors") -> pl.DataFrame:
        """The cost-complexity sequence: complexity, splits, leaves, risk and relative_risk.

        Parameters
        ----------
        risk
            Misclassified weight (or its cost), weight × impurity, or the log loss of the tree's own
            probabilities. For regression all three are squared error. Complexity is relative to the
            root's risk, like rpart's `cp`.

        Examples
        --------
        >>> stump.pruning_path().select("leaves", "risk").rows()
        [(1, 8.0), (3, 3.0)]
        """
        from plentropy.nodes.pruning import pruning_path

        return pruning_path(require_lone(self._table, "pruning_path"), risk)

    def prune(
        self,
        *,
        max_leaves: int | None = None,
        complexity: float | None = None,
        validation: Data | None = None,
        risk: Risk | None = None,
    ) -> Self:
        """A smaller tree: by size, by complexity, or by its risk on validation rows.

        Parameters
        ----------
        max_leaves
            Keep the subtree of least training risk that has at most this many leaves.
        complexity
            Keep the splits that lower the risk by more than this share of the root's, per leaf.
        validation
            Replace a subtree by a leaf wherever that lowers the risk on these rows.
        risk
            As in `pruning_path`. By default errors; but against validation rows, log loss for CART.

        Examples
        --------
        >>> stump.prune(max_leaves=2).nodes.height
        1
        """
        from plentropy.revise.pruning import pruned

        return type(self)(
            pruned(require_lone(self._table, "prune"), max_leaves, complexity, validation, risk)
        )

    def refit(self, data: Data, *, weight: str | None = None, count: str | None = None) -> Self:
        """The same tests with answers and statistics from `data`, which may be larger than memory.

        Parameters
        ----------
        weight, count
            By default the fit's own columns, where the data has them.

        Examples
        --------
        >>> stump.refit(melons.head(8)).nodes["prediction"].unique().to_list()
        ['yes']
        """
        from plentropy.revise.refit import refit

        return type(self)(
            refit(require_lone(self._table, "refit"), data, weight=weight, count=count)
        )

    def regrow(
        self,
        data: Data,
        node: int,
        *,
        split: Mapping[str, Any] | None = None,
        max_leaves: int | None = None,
    ) -> Self:
        """A new tree, grown again below one node under the fit's options. Its nodes are renumbered.

        Parameters
        ----------
        split
            The node's own split, in the form of `first_split`. It is never pruned.
        max_leaves
            For the whole tree, in place of the fit's.

        Examples
        --------
        >>> stump.regrow(melons, 2, split={"touch": "hard"}).nodes["condition"].to_list()[-2:]
        ["touch = 'hard'", "touch = 'soft'"]
        """
        from plentropy.revise.regrow import regrow

        return type(self)(
            regrow(require_lone(self._table, "regrow"), data, node, split, max_leaves)
        )

    def segments(
        self,
        data: Data | None = None,
        positive: Any = None,
        over: Names = None,
        *,
        weight: str | None = None,
        count: str | None = None,
    ) -> pl.DataFrame:
        """Each leaf's rule, rows and share, with its expected and observed rate or mean.

        `lower` and `upper` are a 95% interval for the observed figure, and `held_up` is false where
        it differs from the expected one by more than chance would allow.

        Parameters
        ----------
        data
            Labelled rows of any size. Without them, the figures are those of training.
        positive
            The class whose rate is shown. By default the stored one, or the later of two; with
            more, each leaf's own.
        over
            Columns or expressions, such as a period, whose groups each get all the leaves.
        weight, count
            As in `evaluate`.

        Examples
        --------
        >>> stump.segments(melons).select("rule", "rows", pl.col("observed").round(2)).row(0)
        ("texture = 'clear'", 9.0, 0.78)
        """
        from plentropy.revise.segments import segments

        return segments(require_lone(self._table, "segments"), data, positive, over, weight, count)

    def split_query(self, data: Data, node: int = 0) -> pl.LazyFrame:
        """The lazy query that chooses a node's split: `pe.split_query` on the rows that reach it.

        >>> stump.split_query(melons, 2).collect()["feature"][0]
        'root'
        """
        from plentropy.revise.node_source import node_query

        return node_query(require_lone(self._table, "split_query"), data, node)

    def alternatives(self, data: Data, node: int = 0) -> pl.DataFrame:
        """Each feature's best test for the rows of `data` that reach `node`, best first.

        >>> stump.alternatives(melons)["feature"].to_list()[:2]
        ['texture', 'navel']
        """
        from plentropy.revise.alternatives import alternatives

        return alternatives(require_lone(self._table, "alternatives"), data, node)

    def steps(self, data: Data, node: int | None = None) -> pl.DataFrame:
        """The counts, impurities and gains at every split, or at one node, as in a textbook.

        There is a row for each branch of each feature's best split. `chosen` marks the feature that
        the tree splits on.

        >>> colour = stump.steps(melons).filter(feature="colour")
        >>> colour.select(pl.col("node_impurity", "impurity", "gain").round(3)).rows()
        [(0.998, 0.918, 0.108), (0.998, 1.0, 0.108), (0.998, 0.722, 0.108)]
        """
        from plentropy.revise.alternatives import steps

        return steps(require_lone(self._table, "steps"), data, node)
