"""`score`: a tree's answers for a table of any size, written to a file or a folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from plentropy.io.sources import Data, files
from plentropy.predict.batch.summary import ScoreSummary
from plentropy.tree import Tree, table_of

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["ScoreSummary", "score"]


def score(
    tree: Tree | Data,
    data: Data,
    output: str | os.PathLike[str],
    *,
    engine: Literal["polars", "duckdb"] = "polars",
    keep: str | Sequence[str] | None = None,
    probabilities: bool = False,
    quantiles: float | Sequence[float] | None = None,
    contributions: bool = False,
    reasons: int | None = None,
    positive: Any = None,
    node_id: bool = False,
    rule: bool = False,
    tree_id: bool = False,
    partitioned: bool = False,
    replace_all: bool = False,
    allow_broken_feed: bool = False,
    client: Client | None = None,
) -> ScoreSummary:
    """Stream `data` through a tree into `output`, in row order. Only a whole result is published.

    Parameters
    ----------
    tree
        A tree or a sum of trees, or the path of a saved one.
    data
        The rows to score.
    output
        A Parquet, CSV, Feather or NDJSON file, by its suffix; a folder if `partitioned`.
    engine
        "polars" walks the tree; "duckdb" runs its SQL. The answers are the same.
    keep
        The input columns to copy, in this order. All by default; `[]` for none.
    probabilities, contributions, node_id, rule, tree_id
        Columns to add after "prediction", as the tree's methods of like name give them. CSV gets
        a column for each item of a list or struct.
    quantiles
        Levels of a regression tree's target to add, as in "quantile_0.9".
    reasons
        Add up to this many of the conditions that raise each row's answer most.
    positive
        The class that contributions and reasons explain. By default the stored positive class,
        or the later of two.
    partitioned
        Write a Parquet file per input file, under the same `key=value` folders. Only the
        partitions that are scored replace earlier ones.
    replace_all
        With `partitioned`, also delete every other earlier score in the folder.
    allow_broken_feed
        Publish even if a feature is nearly all missing, or its categories came under other names.
        Otherwise that raises `BrokenFeedError`.
    client
        A Dask client, whose workers score. They must share the files and the output's folder.

    Examples
    --------
    >>> print(pe.score(stump, melons, "scored.parquet", keep="texture", node_id=True))
    Scored 17 rows with tree ... into 'scored.parquet'.
    Missing values: none.
    Unseen categories: none.
    >>> pl.read_parquet("scored.parquet").row(0, named=True)
    {'texture': 'clear', 'prediction': 'yes', 'node_id': 2}
    """
    from plentropy.predict.batch.outputs import Outputs, levels_of
    from plentropy.predict.batch.run import run

    outputs = Outputs(
        probabilities=probabilities,
        node_id=node_id,
        rule=rule,
        tree_id=tree_id,
        contributions=contributions,
        reasons=reasons,
        quantiles=levels_of(quantiles),
        positive=positive,
    )
    return run(
        table_of(tree),
        data,
        output,
        outputs,
        engine=engine,
        keep=keep,
        partitioned=partitioned,
        replace_all=replace_all,
        allow_broken_feed=allow_broken_feed,
        client=client,
        spared=[] if isinstance(tree, Tree) else files(tree) or [],
    )
