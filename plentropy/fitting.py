"""`fit` and `split_query`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plentropy.errors import OptionError
from plentropy.grow import query
from plentropy.grow.build import build
from plentropy.grow.options import Options
from plentropy.grow.plan import make_plan
from plentropy.grow.stores.loading import Resources
from plentropy.io.sources import Data, scan
from plentropy.nodes.schema import NodeTable
from plentropy.tree import Tree

if TYPE_CHECKING:
    from distributed import Client

Algorithm = Literal["cart", "id3", "c45"]
Criterion = Literal["entropy", "gini", "gain_ratio", "squared_error"]
Task = Literal["classification", "regression"]


def fit(
    data: Data,
    target: str,
    *,
    algorithm: Algorithm = "cart",
    criterion: Criterion | None = None,
    features: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    weight: str | None = None,
    count: str | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    task: Task | None = None,
    max_depth: int | None = None,
    min_samples_leaf: int | None = None,
    min_samples_split: int | None = None,
    max_leaves: int | None = None,
    min_gain: float = 0.0,
    monotone: Mapping[str, int] | None = None,
    over: str | Sequence[str] | None = None,
    prune: Literal["auto", "none", "cv", "pre", "post"] = "auto",
    confidence: float = 0.25,
    folds: int = 10,
    one_se: bool = False,
    validation: Data | None = None,
    fuse: bool = True,
    memory_limit: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    client: Client | None = None,
) -> Tree:
    """Grow a decision tree that predicts the column `target`.

    With no options: CART on entropy (squared error for a float target), keeping only the splits
    that save more bits than they cost to describe. Rows with a missing target are left out.

    Parameters
    ----------
    data
        A Polars frame, an Arrow table, a DuckDB relation, a pandas frame, or a path.
    algorithm
        "cart" makes two-way splits. "id3" and "c45" make a branch per category and spread
        missing values over the branches.
    criterion
        "entropy" or "gini"; "gain_ratio" for ID3; by default the algorithm's own.
    features, exclude
        The columns to use, or not to use. Dates and datetimes are used only when named.
    weight
        A column of relative weights: scaling them all changes nothing.
    count
        A column saying how many identical rows each row stands for.
    class_weight
        "balanced", or a weight per label. It shapes splits and labels, not probabilities.
    task
        Needed where the target's type leaves it open.
    max_depth, min_samples_leaf, min_samples_split, max_leaves, min_gain
        Limits on growth. `min_gain` is the criterion's decrease per row of the node.
    monotone
        Ordered columns with which the answer may only rise (1) or fall (-1). With two classes,
        the answer is the later class's probability.
    over
        Columns whose groups each get a subtree of their own.
    prune
        "auto" is the algorithm's own pruning and "none" is none. "cv" chooses a complexity by
        cross-validation over `folds`, the largest within a standard error if `one_se`. "pre" and
        "post" prune against `validation`, from the top down or from the bottom up.
    confidence
        For C4.5's pruning; smaller prunes more.
    fuse
        False issues one `split_query` aggregation per node. The tree is the same, only slower.
    memory_limit, scratch
        Rows past the limit (bytes, or a size such as "2GB") are spilled under `scratch`.
    client
        A Dask client, to count on a cluster.

    Examples
    --------
    >>> tree = pe.fit(melons, "ripe", algorithm="id3")
    >>> tree.nodes["split_feature"][0], tree.nodes["is_leaf"].sum()
    ('texture', 8)
    """
    options = Options(
        algorithm=algorithm,
        criterion=criterion,
        features=features,
        exclude=exclude,
        weight=weight,
        count=count,
        class_weight=class_weight,
        task=task,
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        min_samples_split=min_samples_split,
        max_leaves=max_leaves,
        min_gain=min_gain,
        monotone=monotone,
        over=over,
        prune=prune,
        confidence=confidence,
        folds=folds,
        one_se=one_se,
        fuse=fuse,
    )
    if (validation is not None) != (prune in ("pre", "post")):
        raise OptionError(
            "validation= goes with prune='pre' or prune='post': give both or neither."
        )
    resources = Resources(memory_limit=memory_limit, scratch=scratch, client=client)
    if prune == "cv":
        return Tree(_cross_validated(data, target, options, resources))
    table = build(data, target, options, resources=resources)
    if validation is not None:
        from plentropy.revise.pruning import rebuilt
        from plentropy.revise.validation import pruned_by_validation

        root = pruned_by_validation(table, validation, top_down=prune == "pre")
        table = rebuilt(root, table, "no split lowers the validation errors")
    return Tree(table)


def _cross_validated(data: Data, target: str, options: Options, resources: Resources) -> NodeTable:
    from plentropy.grow.stores.loading import collected
    from plentropy.revise.cross_validation import best_complexity
    from plentropy.revise.pruning import pruned

    def grow(rows: pl.DataFrame, options: Options) -> NodeTable:
        return build(rows, target, options, resources=resources)

    frame = collected(data, target, options, resources)
    table = grow(frame, options)
    return pruned(table, None, best_complexity(table, frame.lazy(), options, grow), None, "errors")


def split_query(
    data: Data,
    target: str,
    *,
    algorithm: Algorithm = "cart",
    criterion: Criterion | None = None,
    features: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    weight: str | None = None,
    count: str | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    task: Task | None = None,
    min_samples_leaf: int | None = None,
    monotone: Mapping[str, int] | None = None,
    prune: Literal["auto", "none"] = "auto",
) -> pl.LazyFrame:
    """The query that chooses one node's split: each feature's best test, best first.

    It groups the rows by value and target, once per feature, and scores those counts. `score` is
    what the features compete on, and `chosen` marks the winner. The options are those of `fit`.

    >>> best = pe.split_query(melons, "ripe", algorithm="id3").collect()
    >>> best.select("feature", pl.col("gain").round(6), "chosen").row(0)
    ('texture', 0.380592, True)
    """
    options = Options(
        algorithm=algorithm,
        criterion=criterion,
        features=features,
        exclude=exclude,
        weight=weight,
        count=count,
        class_weight=class_weight,
        task=task,
        min_samples_leaf=min_samples_leaf,
        monotone=monotone,
        prune=prune,
    )
    source = scan(data)
    return query.split_query(source, make_plan(source.collect_schema(), target, options))
