"""Turning a table of nodes, perhaps filtered, reordered or edited, into a consistent tree."""

from __future__ import annotations

import numpy as np
import polars as pl

from plentropy._core.columns import is_category, is_ordered
from plentropy._core.limits import MAX_DEPTH
from plentropy.errors import LimitError, TreeFormatError, listing
from plentropy.measures.formulas import TIE
from plentropy.nodes.checks import check_answers, check_json, refuse
from plentropy.nodes.conditions import condition_words
from plentropy.nodes.migrate import from_format_1
from plentropy.nodes.retype import format_of, parsed_dtype, retyped
from plentropy.nodes.schema import (
    ABOVE,
    AMONG,
    AT_MOST,
    EQUALS,
    FORMAT_VERSION,
    KNOWN,
    MISSING,
    ON_FIRST_ROW,
    OPERATORS,
    NodeTable,
)
from plentropy.nodes.shape import parent_array, parent_positions, path_sums, roots_of

_OF_SPLITS = ("gain", "split_missing", "training_missing", "complexity", "forced")

_operator, _threshold, _share = pl.col("operator"), pl.col("threshold"), pl.col("missing_share")
_is_child = pl.col("parent_id").is_not_null()
_compares, _lists = _operator.is_in([AT_MOST, ABOVE]), _operator.is_in([EQUALS, AMONG])


def validated(frame: pl.DataFrame) -> NodeTable:
    """Check a table and bring its derived columns up to date. An error names node and cause."""
    nodes = _tidy_tests(_shaped(retyped(frame)))
    _check_tests(nodes.filter(_is_child))
    _check_siblings(nodes.filter(_is_child))
    table = NodeTable(_with_header(nodes))
    check_answers(table)
    nodes = from_format_1(table) if format_of(frame) == 1 else table.frame
    saw_missing = pl.lit(nodes["split_missing"][parent_positions(nodes)] > 0).fill_null(False)
    words = condition_words(nodes["feature_dtype"].unique(), saw_missing)
    return NodeTable(nodes.with_columns(words).rechunk())


def _shaped(nodes: pl.DataFrame) -> pl.DataFrame:
    """Order each tree from its root down, less the nodes under one that is marked as a leaf."""
    ids = pl.col("node_id")
    if nodes["node_id"].has_nulls():
        raise TreeFormatError("A row of the node table has no node_id. Give every node its own.")
    refuse(
        nodes,
        {
            "appears more than once. Give every node its own node_id": ids.is_duplicated(),
            "is an orphan: its parent, node {parent_id}, is not in the table. Delete a node's "
            "descendants with it": ~pl.col("parent_id").is_in(ids.implode()),
        },
    )
    parents = parent_array(nodes)
    roots = roots_of(parents)
    on_cycles = nodes[np.unique(roots[parents[roots] >= 0])]
    refuse(on_cycles, {"is its own ancestor: parent_id runs in a cycle": _is_child})
    nodes = _with_trees(nodes, nodes["tree"].fill_null(0)[roots])
    under_leaf = nodes["is_leaf"].fill_null(False).to_numpy()[parents] & (parents >= 0)
    nodes = (
        nodes.with_columns(depth=path_sums(parents, (parents >= 0).astype(np.int64)))
        .filter(path_sums(parents, under_leaf.astype(np.int64)) == 0)
        .sort("tree", "depth", "node_id")
    )
    if (deepest := nodes.select(pl.max("depth")).item()) > MAX_DEPTH:
        raise LimitError(
            f"The tree is {deepest:,} deep, past the limit of {MAX_DEPTH:,}. Prune it."
        )
    split_feature = ids.replace_strict(
        *_split_features(nodes), default=None, return_dtype=pl.String
    )
    is_leaf = ~ids.is_in(pl.col("parent_id").implode())
    return nodes.with_columns(
        pl.when(~is_leaf).then(pl.col(_OF_SPLITS)), is_leaf=is_leaf, split_feature=split_feature
    )


def _with_trees(nodes: pl.DataFrame, of_roots: pl.Series) -> pl.DataFrame:
    """Give added nodes their root's `tree`, and check that the trees make a lone tree or a sum."""
    ids, tree, is_sum = pl.col("node_id"), pl.col("root_tree"), bool(nodes["score"].count())
    first_root = ids.filter(~_is_child).min().over(tree)
    faults = {
        "is a second root: it has no parent_id, and tree {root_tree} has a root already": ~_is_child
        & (ids != first_root),
        "is in tree {tree}, but its root is in tree {root_tree}": pl.col("tree") != tree,
        "is in tree {root_tree}, but trees are numbered from 0": tree < 0,
    }
    if is_sum:
        faults[
            "is in tree 0 of a sum, which must be one node: the base. For a lone tree, set "
            "score to NULL"
        ] = _is_child & (tree == 0)
    else:
        faults[
            "is in tree {root_tree} but no node has a score. A sum needs its score column, and "
            "a lone tree is tree 0"
        ] = tree != 0
    refuse(nodes.with_columns(root_tree=of_roots), faults)
    if 0 not in of_roots:
        raise TreeFormatError(
            "The sum has no tree 0, the one node that holds its base and options. Keep that row."
        )
    return nodes.with_columns(tree=of_roots)


def _split_features(nodes: pl.DataFrame) -> list[pl.Series]:
    return nodes.filter(_is_child).select("parent_id", "feature").unique("parent_id").get_columns()


def _tidy_tests(nodes: pl.DataFrame) -> pl.DataFrame:
    """Clear what an edit left behind: the root's test, and operands that no operator reads."""
    numeral, dtype = pl.col("threshold_exact"), pl.col("feature_dtype")
    is_current = numeral.str.contains(r"^-?[0-9]+(\.[0-9]+)?$") & (
        numeral.cast(pl.Float64, strict=False) == _threshold
    )
    is_one = pl.col("categories").list.len() == 1
    tests = pl.col("feature", "operator", "missing_share", "feature_dtype")
    return nodes.with_columns(pl.when(_is_child).then(tests)).with_columns(
        pl.when(_compares).then(_threshold),
        pl.when(_compares & is_current).then(numeral),
        pl.when(_lists).then("categories"),
        dtype.fill_null(dtype.drop_nulls().first().over("feature")),
        operator=pl.when((_operator == EQUALS) & ~is_one).then(pl.lit(AMONG)).otherwise(_operator),
    )


def _check_tests(children: pl.DataFrame) -> None:
    text, categories = pl.col("feature_dtype"), pl.col("categories")
    dtypes = {each: parsed_dtype(each) for each in children["feature_dtype"].drop_nulls().unique()}
    ordered = [each for each, dtype in dtypes.items() if is_ordered(dtype)]
    temporal = [each for each, dtype in dtypes.items() if dtype.is_temporal()]
    listable = [
        each
        for each, dtype in dtypes.items()
        if is_category(dtype) or dtype.is_integer() or isinstance(dtype, pl.Date)
    ]
    refuse(
        children,
        {
            "has no feature": pl.col("feature").is_null(),
            "has no feature_dtype for {feature!r}": text.is_null(),
            "reads {feature!r} as {feature_dtype}, unlike an earlier node": text
            != text.first().over("feature"),
            f"has the operator {{operator!r}}, not one of {listing(OPERATORS)}": ~_operator.is_in(
                OPERATORS
            ).fill_null(False),
            "has no threshold for {operator!r}": _compares & _threshold.is_nan().fill_null(True),
            "has a threshold, {threshold}, that no {feature_dtype} reaches": text.is_in(temporal)
            & _threshold.is_finite()
            & (_threshold.abs() >= 2.0**63),
            "needs a list of categories, with no null in it": _lists
            & (categories.list.drop_nulls().list.len() != categories.list.len()).fill_null(True),
            "cannot test {feature!r}, a {feature_dtype}, with {operator!r}": (
                (_compares & ~text.is_in(ordered)) | (_lists & ~text.is_in(listable))
            ),
            "has a missing_share of {missing_share}, not between 0 and 1": ~_share.is_between(
                0, 1
            ).fill_null(False),
        },
    )


def _check_siblings(children: pl.DataFrame) -> None:
    at_most, above = _operator == AT_MOST, _operator == ABOVE
    exact = pl.col("threshold_exact")
    splits = children.group_by("parent_id", maintain_order=True).agg(
        features=pl.col("feature").n_unique(),
        shares=_share.sum(),
        takers=(_operator != MISSING).sum(),
        all_known=(_operator == KNOWN).any(),
        mixed=_compares.any() & _lists.any(),
        doubled=(at_most.sum() > 1) | (above.sum() > 1),
        low=pl.when(at_most).then(_threshold).max(),
        high=pl.when(above).then(_threshold).min(),
        low_exact=pl.when(at_most).then(exact).max(),
        high_exact=pl.when(above).then(exact).max(),
    )
    low, high = pl.col("low"), pl.col("high")
    low_exact, high_exact = pl.col("low_exact"), pl.col("high_exact")
    overlap = "has children whose tests overlap"
    refuse(
        splits,
        {
            "has children that test different features": pl.col("features") > 1,
            f"{overlap}: more than one takes the same values": pl.col("doubled")
            | pl.col("mixed")
            | (pl.col("all_known") & (pl.col("takers") > 1)),
            f"{overlap}: <= {{low}} and > {{high}}. Change both thresholds": low > high,
            "has children whose threshold_exact differ, {low_exact} and {high_exact}. Make them "
            "equal": (low == high) & low_exact.ne_missing(high_exact),
            "has children whose missing_share adds up to {shares}, more than 1": pl.col("shares")
            > 1 + TIE,
        },
        named_by="parent_id",
    )
    listed = children.select("parent_id", category=pl.col("categories").list.unique())
    listed = listed.explode("category").drop_nulls()
    twice = f"{overlap}: more than one takes {{category!r}}"
    refuse(listed, {twice: pl.struct(pl.all()).is_duplicated()}, named_by="parent_id")


def _with_header(nodes: pl.DataFrame) -> pl.DataFrame:
    """Give added nodes the columns that are the same on every row."""
    shared = ("classes", "target", "target_dtype")
    faults = {f"has other {name} than the root": pl.col(name) != pl.first(name) for name in shared}
    refuse(nodes, faults)
    root = nodes.head(1)
    refuse(root, {f"is the root and has no {name}": pl.col(name).is_null() for name in shared[1:]})
    check_json(root)
    return nodes.with_columns(
        *(root[name].new_from_index(0, nodes.height) for name in shared),
        pl.when(pl.int_range(pl.len()) == 0).then(pl.col(ON_FIRST_ROW)),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )
