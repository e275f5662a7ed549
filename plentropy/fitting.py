"""`fit` and `split_query`."""

from __future__ import annotations

import polars as pl

from plentropy.errors import OptionError
from plentropy.grow.build import build
from plentropy.grow.dataset.options import Options, SplitOptions, SumOptions, takes
from plentropy.grow.stores.loading import Source
from plentropy.io.sources import Data
from plentropy.nodes.monotone import keep_monotone
from plentropy.tree import Tree


@takes(Options)
def fit(data: Data, target: str, options: Options) -> Tree:
    """Grow a decision tree that predicts the column `target`.

    With no options: CART on entropy (squared error for a float target), keeping only the splits
    that pay for themselves in bits and that matter. Rows with a missing target are left out.

    Parameters
    ----------
    data
        A Polars frame, an Arrow table, a DuckDB relation, a pandas frame, or a path.
    target
        The column to predict.
    {options}

    Examples
    --------
    >>> tree = pe.fit(melons, "ripe", algorithm="id3")
    >>> tree.nodes["split_feature"][0], tree.nodes["is_leaf"].sum()
    ('texture', 8)
    """
    if (options.validation is not None) != (options.prune in ("pre", "post")):
        raise OptionError(
            "validation= goes with prune='pre' or prune='post': give both or neither."
        )
    source = Source.of(data, target, options)
    if options.prune == "cv":
        from plentropy.revise.cross_validation import cross_validated

        return Tree(cross_validated(source))
    table = build(source)
    if options.validation is None:
        return Tree(keep_monotone(table))
    from plentropy.revise.validation import pruned_by_validation

    return Tree(
        pruned_by_validation(
            table, options.validation, options.risk, top_down=options.prune == "pre"
        )
    )


@takes(SumOptions)
def fit_sum(data: Data, target: str, options: SumOptions) -> Tree:
    """Fit a sum of a few small trees, which is more accurate than one tree of as many splits.

    A row's score is a base plus one leaf of each tree: the value, the log odds or the log rate.
    With no options, splits are added while they pay and matter. With `max_depth=1` the model is a
    scorecard. The rows must fit in memory.

    Parameters
    ----------
    data, target
        As in `fit`.
    {options}

    Examples
    --------
    >>> rows = pl.select(a=pl.int_range(400) % 2, b=pl.int_range(400) // 200)
    >>> model = pe.fit_sum(rows.with_columns(y=2.0 * pl.col("a") + pl.col("b")), "y")
    >>> model.nodes.drop_nulls("split_feature").select("tree", "split_feature").rows()
    [(1, 'a'), (2, 'b')]
    """
    from plentropy.sums.build import build_sum

    return Tree(build_sum(data, target, options))


@takes(SplitOptions)
def split_query(data: Data, target: str, options: SplitOptions) -> pl.LazyFrame:
    """The lazy query that chooses one node's split: each feature's best test, best first.

    It groups the rows by value and target, once per feature, and scores the cumulative sums. There
    is no Python in its plan. The features compete on `score`, and `chosen` marks the winner.

    Parameters
    ----------
    data, target
        As in `fit`.
    {options}

    Examples
    --------
    >>> best = pe.split_query(melons, "ripe", algorithm="id3").collect()
    >>> best.select("feature", pl.col("gain").round(6), "chosen").row(0)
    ('texture', 0.380592, True)
    """
    from plentropy.grow.query import split_query as query
    from plentropy.grow.query.counts import NodeRows
    from plentropy.grow.query.ranking import RANKING

    source = Source.of(data, target, Options(**vars(options)))
    return query.split_query(NodeRows(source.frame, source.plan)).select(*RANKING)
