"""`Tree`: a thin face over a node table. Parts that few programs need load when first used."""

from __future__ import annotations

import os
from typing import Any

import polars as pl

from plentropy.io.sources import Data
from plentropy.nodes.labels import Costs, relabelled
from plentropy.nodes.schema import NodeTable
from plentropy.predict.judging_methods import JudgingMethods
from plentropy.predict.scoring_methods import ScoringMethods
from plentropy.revise.revising_methods import RevisingMethods
from plentropy.sql.sql_methods import SqlMethods


class Tree(ScoringMethods, JudgingMethods, RevisingMethods, SqlMethods):
    """A fitted tree, or a sum of trees. Get one from `fit`, `load` or `from_sklearn`.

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

    def relabel(
        self, *, cutoff: float | None = None, costs: Costs | None = None, positive: Any = None
    ) -> Tree:
        """The same tests and probabilities, with labels chosen by a cut-off or by costs.

        The choice replaces an earlier one, is saved with the tree and holds in every scorer.
        With no argument, labels go back to the most probable class.

        Parameters
        ----------
        cutoff
            From this probability up, the label is the positive class.
        costs
            By (actual, predicted) class; other errors cost 1. The label is the one of least
            expected cost.
        positive
            The class that the cut-off, rates and reasons refer to. By default the stored one, or
            the later of two. Given alone, it changes no label.

        Examples
        --------
        >>> stump.relabel(cutoff=0.2).nodes["prediction"].to_list()
        ['yes', 'no', 'yes', 'yes']
        >>> stump.relabel(costs={("no", "yes"): 4}).nodes["prediction"].unique().to_list()
        ['no']
        """
        return Tree(relabelled(self._table, cutoff, costs, positive))

    def scorecard(
        self, points: float = 600, odds: float = 50, double: float = 20, *, positive: Any = None
    ) -> pl.DataFrame:
        """Whole points for each bin of each column, from a two-class `fit_sum(max_depth=1)`.

        A row's total is the first line's points plus those of its bin in each feature. More
        points mean less risk. `rows`, `share` and `rate` describe the bin in training.

        Parameters
        ----------
        points, odds
            A total of `points` stands for `odds` to 1 against the positive class.
        double
            This many more points double those odds.
        positive
            The class that is the risk. By default the stored one, or else the rarer.

        Examples
        --------
        >>> late = pl.int_range(400) % 2
        >>> loans = pl.select(late=late, bad=pl.int_range(400) % 20 < 2 + 8 * late)
        >>> card = pe.fit_sum(loans, "bad", max_depth=1).scorecard()
        >>> card.select("bin", "rows", "rate").rows()[1:]
        [('<= 0', 200.0, 0.1), ('> 0', 200.0, 0.5), ('missing', 0.0, None)]
        """
        from plentropy.nodes.scorecard import scorecard

        return scorecard(self._table, points, odds, double, positive).to_frame()

    def to_text(self, *, max_depth: int | None = None) -> str:
        """The tree as indented text, whole or down to `max_depth`.

        >>> "texture = 'clear'" in stump.to_text()
        True
        """
        from plentropy.show.text import tree_text

        return tree_text(self._table, max_depth=max_depth)

    def to_svg(
        self, path: str | os.PathLike[str] | None = None, *, max_depth: int | None = None
    ) -> str:
        """The tree as an SVG picture.

        Parameters
        ----------
        path
            A file to write it to as well.
        max_depth
            Show every node down to this depth. By default, as many as stay readable.

        Examples
        --------
        >>> stump.to_svg("tree.svg").startswith("<svg")
        True
        """
        from plentropy.show.svg import tree_svg

        return _written(tree_svg(self._table, max_depth=max_depth), path, "SVG")

    def to_dot(
        self, path: str | os.PathLike[str] | None = None, *, max_depth: int | None = None
    ) -> str:
        """The tree in Graphviz's DOT language.

        Parameters
        ----------
        path
            A file to write it to as well.
        max_depth
            Show the nodes down to this depth. By default, all.

        Examples
        --------
        >>> stump.to_dot().startswith("digraph")
        True
        """
        from plentropy.show.dot import tree_dot

        return _written(tree_dot(self._table, max_depth=max_depth), path, "DOT")

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, data: Data | None = None
    ) -> str:
        """One self-contained page.

        Parameters
        ----------
        path
            A file to write it to as well.
        data
            Labelled rows, best held out. With them it also has gains, calibration and more.

        Examples
        --------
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
