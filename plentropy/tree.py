"""`Tree`: a thin face over a node table. Parts that few programs need load when first used."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal

import polars as pl

from plentropy.io.sources import Data
from plentropy.nodes.schema import NodeTable


class Tree:
    """A fitted tree. Get one from `fit`, `load` or `from_sklearn`.

    >>> tree = pe.fit(melons, "ripe", algorithm="id3", max_depth=1)
    >>> tree.target, tree.classes, tree.features
    ('ripe', ['no', 'yes'], ['texture'])
    """

    def __init__(self, table: NodeTable) -> None:
        self._table = table

    @property
    def nodes(self) -> pl.DataFrame:
        """The node table: one row per node, and the whole model.

        >>> stump.nodes["condition"].to_list()
        [None, "texture = 'blurry'", "texture = 'clear'", "texture = 'slightly blurry'"]
        """
        return self._table.frame.clone()

    @property
    def target(self) -> str:
        """The name of the predicted column.

        >>> stump.target
        'ripe'
        """
        return self._table.header.target

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order that breaks ties. None for regression.

        >>> stump.classes
        ['no', 'yes']
        """
        classes = self._table.header.classes
        return None if classes is None else classes.to_list()

    @property
    def features(self) -> list[str]:
        """The columns that scoring needs.

        >>> stump.features
        ['texture']
        """
        return list(self._table.features)

    @property
    def tree_id(self) -> str:
        """A hash of the tests and answers, which a saved and reloaded tree keeps.

        >>> stump.tree_id == pe.load(stump.nodes).tree_id
        True
        """
        from plentropy.nodes.identity import tree_id

        return tree_id(self._table)

    def summary(self) -> str:
        """What the fit used, what it left out, and what deserves a second look.

        >>> "17 rows" in stump.summary()
        True
        """
        from plentropy.show.text import summary

        return summary(self._table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the node table as Parquet. An earlier file is replaced only by a complete one.

        >>> stump.save("tree.parquet")
        """
        from plentropy.nodes.file import write

        write(self._table, path)

    def predict(self) -> pl.Expr:
        """An expression named "prediction", in the target's dtype.

        >>> melons.select(stump.predict())["prediction"][0]
        'yes'
        """
        from plentropy.predict.expression import predict

        return predict(self._table)

    def predict_proba(self, label: Any = None) -> pl.Expr:
        """An expression named "probability": a struct with a field per class, or one class's.

        >>> round(melons.select(stump.predict_proba("yes")).item(0, 0), 3)
        0.778
        """
        from plentropy.predict.expression import predict_proba

        return predict_proba(self._table, label)

    def node_id(self) -> pl.Expr:
        """An expression named "node_id": the deepest node that holds the whole row.

        >>> melons.select(stump.node_id()).item(0, 0)
        2
        """
        from plentropy.predict.expression import node_id

        return node_id(self._table)

    def rule(self) -> pl.Expr:
        """An expression named "rule": the merged tests that took the row to its node.

        >>> melons.select(stump.rule()).item(0, 0)
        "texture = 'clear'"
        """
        from plentropy.predict.expression import rule

        return rule(self._table)

    def to_sql(
        self,
        table: str | Sequence[str],
        *,
        nodes: str | Sequence[str] | None = None,
        probabilities: bool = False,
        node_id: bool = False,
        dialect: str = "duckdb",
    ) -> str:
        """`SELECT *, ... AS prediction FROM table`: by CASE, or by joining the table `nodes`.

        >>> import duckdb
        >>> duckdb.sql(stump.to_sql("melons")).pl()["prediction"][0]
        'yes'
        """
        from plentropy.sql.query import to_sql

        return to_sql(
            self._table,
            table,
            nodes=nodes,
            probabilities=probabilities,
            node_id=node_id,
            dialect=dialect,
        )

    def rules(self, label: Any = None) -> pl.DataFrame:
        """One merged rule per leaf, with support, rate and lift (for the class `label`, if given).

        >>> stump.rules("yes")["rule"][0]
        "texture = 'clear'"
        """
        from plentropy.nodes.rules import leaf_rules

        return leaf_rules(self._table, label)

    def importances(self) -> pl.DataFrame:
        """Each feature's share of the tree's total gain, largest first.

        >>> stump.importances().select("feature", "importance").row(0)
        ('texture', 1.0)
        """
        from plentropy.nodes.importances import importances

        return importances(self._table)

    def evaluate(
        self,
        data: Data,
        *,
        over: str | Sequence[str] | None = None,
        weight: str | None = None,
    ) -> pl.DataFrame:
        """Accuracy, log loss, AUC and confusion, or RMSE, MAE and R², beside a constant's.

        >>> round(stump.evaluate(melons)["accuracy"][0], 3)
        0.824
        """
        from plentropy.predict.evaluation import evaluate

        return evaluate(self._table, data, over=over, weight=weight)

    def pruning_path(self, *, risk: Literal["errors", "impurity"] = "errors") -> pl.DataFrame:
        """The cost-complexity sequence: complexity, splits, leaves, risk and relative_risk.

        Risk is misclassified weight, or weight × impurity; for regression both are squared error.
        Complexity is relative to the root's risk, like rpart's `cp`.

        >>> stump.pruning_path().select("leaves", "risk").rows()
        [(1, 8.0), (3, 3.0)]
        """
        from plentropy.nodes.pruning import pruning_path

        return pruning_path(self._table, risk)

    def prune(
        self,
        *,
        max_leaves: int | None = None,
        complexity: float | None = None,
        validation: Data | None = None,
        risk: Literal["errors", "impurity"] = "errors",
    ) -> Tree:
        """A smaller tree: by size, by complexity, or by its errors on a validation table.

        >>> stump.prune(max_leaves=2).nodes.height
        1
        """
        from plentropy.revise.pruning import pruned

        return Tree(pruned(self._table, max_leaves, complexity, validation, risk))

    def refit(self, data: Data, *, weight: str | None = None, count: str | None = None) -> Tree:
        """The same tests with answers and statistics from `data`.

        >>> stump.refit(melons.head(8)).nodes["prediction"].unique().to_list()
        ['yes']
        """
        from plentropy.revise.refit import refit

        return Tree(refit(self._table, data, weight=weight, count=count))

    def alternatives(self, data: Data, node: int = 0) -> pl.DataFrame:
        """Each feature's best test for the rows of `data` that reach `node`, best first.

        >>> stump.alternatives(melons)["feature"].to_list()[:2]
        ['texture', 'navel']
        """
        from plentropy.revise.alternatives import alternatives

        return alternatives(self._table, data, node)

    def to_text(self, *, max_depth: int | None = None) -> str:
        """The tree as indented text, whole or to a depth.

        >>> "texture = 'clear'" in stump.to_text()
        True
        """
        from plentropy.show.text import tree_text

        return tree_text(self._table, max_depth=max_depth)

    def to_svg(
        self, path: str | os.PathLike[str] | None = None, *, max_depth: int | None = None
    ) -> str:
        """The tree as an SVG picture, also written to `path` if one is given.

        >>> stump.to_svg("tree.svg").startswith("<svg")
        True
        """
        from plentropy.show.svg import tree_svg

        return _written(tree_svg(self._table, max_depth=max_depth), path, "SVG")

    def to_dot(
        self, path: str | os.PathLike[str] | None = None, *, max_depth: int | None = None
    ) -> str:
        """The tree in Graphviz's DOT language, also written to `path` if one is given.

        >>> stump.to_dot().startswith("digraph")
        True
        """
        from plentropy.show.dot import tree_dot

        return _written(tree_dot(self._table, max_depth=max_depth), path, "DOT")

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, data: Data | None = None
    ) -> str:
        """One self-contained page. With `data`, it also shows the splits that lost.

        >>> "<html" in stump.to_html("tree.html", data=melons)
        True
        """
        from plentropy.show.html import tree_html

        return _written(tree_html(self._table, data=data), path, "HTML")

    def __str__(self) -> str:
        from plentropy.show.text import overview

        return overview(self._table)

    __repr__ = __str__

    def _repr_svg_(self) -> str:
        return self.to_svg()


def load(source: Data) -> Tree:
    """Open a node table: a Parquet file, or a table in memory. Nothing in it is executed.

    >>> stump.save("tree.parquet")
    >>> pe.load("tree.parquet").nodes.equals(stump.nodes)
    True
    """
    from plentropy.nodes.file import read

    return Tree(read(source))


def table_of(tree: Tree | Data) -> NodeTable:
    """The node table of a tree, or of whatever `load` takes."""
    return (tree if isinstance(tree, Tree) else load(tree))._table


def _written(text: str, path: str | os.PathLike[str] | None, holding: str) -> str:
    from plentropy.io.outputs import replacing

    if path is not None:
        with replacing(path, holding) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
