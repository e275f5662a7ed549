"""Turning a table of nodes, perhaps filtered, reordered or edited, into a consistent tree."""

from __future__ import annotations

import json

import polars as pl

from plentropy._core.columns import is_category, is_ordered
from plentropy._core.limits import MAX_CLASSES, MAX_DEPTH
from plentropy._core.series import indices
from plentropy.errors import LimitError, TreeFormatError, listing
from plentropy.measures.formulas import TIE
from plentropy.nodes.conditions import in_words
from plentropy.nodes.retype import parsed_dtype, retyped
from plentropy.nodes.schema import (
    ABOVE,
    AMONG,
    AT_MOST,
    EQUALS,
    FORMAT_VERSION,
    KNOWN,
    MISSING,
    OPERATORS,
    NodeTable,
)
from plentropy.nodes.shape import conditions_of, parent_positions

PROBABILITY_SLACK = 1e-6
_OF_SPLITS = ("gain", "split_missing", "training_missing", "complexity")

_operator, _threshold, _share = pl.col("operator"), pl.col("threshold"), pl.col("missing_share")
_is_child = pl.col("parent_id").is_not_null()
_compares, _lists = _operator.is_in([AT_MOST, ABOVE]), _operator.is_in([EQUALS, AMONG])


def validated(frame: pl.DataFrame) -> NodeTable:
    """Check a table and bring its derived columns up to date. An error names node and cause."""
    nodes = _tidy_tests(_shaped(retyped(frame)))
    _check_tests(nodes.slice(1))
    _check_siblings(nodes.slice(1))
    nodes = _with_header(nodes)
    _check_answers(NodeTable(nodes))
    return NodeTable(_with_words(NodeTable(nodes)).rechunk())


def _refuse(nodes: pl.DataFrame, faults: dict[str, pl.Expr], *, named_by: str = "node_id") -> None:
    """Raise for the first fault that some node has. Its text may cite that node's columns."""
    found = nodes.select(fault.fill_null(False).alias(text) for text, fault in faults.items())
    for at_fault in found.iter_columns():
        if at_fault.any():
            culprits = nodes.filter(at_fault)
            first, others = culprits.row(0, named=True), culprits[named_by].n_unique() - 1
            also = f" ({others:,} more like it.)" if others else ""
            raise TreeFormatError(f"Node {first[named_by]} {at_fault.name.format(**first)}.{also}")


def _shaped(nodes: pl.DataFrame) -> pl.DataFrame:
    """Order the nodes from the root down, less those under a node that is marked as a leaf."""
    ids = pl.col("node_id")
    if nodes["node_id"].has_nulls():
        raise TreeFormatError("A row of the node table has no node_id. Give every node its own.")
    _refuse(
        nodes,
        {
            "appears more than once. Give every node its own node_id": ids.is_duplicated(),
            "is an orphan: its parent, node {parent_id}, is not in the table. Delete a node's "
            "descendants with it": ~pl.col("parent_id").is_in(ids.implode()),
            "is a second root: it has no parent_id. A table holds one tree": ~_is_child
            & (ids != ids.filter(~_is_child).min()),
        },
    )
    # Each round doubles how far up `above` points, so any depth takes few rounds.
    parents = parent_positions(nodes)
    is_child = parents.is_not_null()
    above = parents.zip_with(is_child, indices(nodes.height))
    depth, cut_off = is_child.cast(pl.Int64), nodes["is_leaf"][parents].fill_null(False)
    for _ in range(nodes.height.bit_length()):
        depth, cut_off, above = depth + depth[above], cut_off | cut_off[above], above[above]
    on_cycles = nodes[above.filter(is_child[above]).unique().sort()]
    _refuse(on_cycles, {"is its own ancestor: parent_id runs in a cycle": _is_child})
    nodes = nodes.with_columns(depth=depth).filter(~cut_off).sort("depth", "node_id")
    if (deepest := nodes["depth"][-1]) > MAX_DEPTH:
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


def _split_features(nodes: pl.DataFrame) -> list[pl.Series]:
    return nodes.select("parent_id", "feature").slice(1).unique("parent_id").get_columns()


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
    _refuse(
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
    _refuse(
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
    _refuse(listed, {twice: pl.struct(pl.all()).is_duplicated()}, named_by="parent_id")


def _with_header(nodes: pl.DataFrame) -> pl.DataFrame:
    """Give added nodes the columns that are the same on every row."""
    shared = ("classes", "target", "target_dtype")
    faults = {f"has other {name} than the root": pl.col(name) != pl.first(name) for name in shared}
    _refuse(nodes, faults)
    root = nodes.head(1)
    _refuse(root, {f"is the root and has no {name}": pl.col(name).is_null() for name in shared[1:]})
    for name in ("options", "summary"):
        try:
            is_object = isinstance(json.loads(root[name][0] or "{}"), dict)
        except (ValueError, RecursionError):
            is_object = False
        _refuse(root, {f"has {name} that is not a JSON object": pl.lit(not is_object)})
    return nodes.with_columns(
        *(root[name].new_from_index(0, nodes.height) for name in shared),
        pl.when(~_is_child).then(pl.col("class_weights", "options", "summary")),
        format_version=pl.lit(FORMAT_VERSION, pl.Int64),
    )


def _check_answers(table: NodeTable) -> None:
    header, prediction = table.header, pl.col("prediction")
    faults = {"has no prediction": prediction.is_null()}
    for name in ("rows", "weight"):
        faults[f"has {name} of {{{name}}}, not a number of 0 or more"] = ~_is_amount(pl.col(name))
    faults["has no impurity"] = pl.col("impurity").is_null()
    if (classes := header.classes) is None:
        faults["predicts {prediction}, not a finite number"] = ~prediction.is_finite()
        faults["has probabilities but no classes"] = pl.col("probabilities").is_not_null()
        return _refuse(table.frame, faults)
    if len(classes) > MAX_CLASSES:
        raise LimitError(f"The tree has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    if classes.cast(header.target_dtype, strict=False).drop_nulls().n_unique() != len(classes):
        raise TreeFormatError(
            f"The tree's classes, [{listing(classes)}], must be distinct and of its target_dtype."
        )
    faults["predicts {prediction!r}, which is not one of its classes"] = ~prediction.is_in(
        classes.implode()
    )
    for name in ("probabilities", "class_totals", "class_weights"):
        values = pl.col(name)
        sound = (values.list.len() == len(classes)) & values.list.eval(
            _is_amount(pl.element())
        ).list.all()
        faults[f"needs {name} of 0 or more for each of {len(classes)} classes"] = ~sound.fill_null(
            name == "class_weights"
        )
    total = pl.col("probabilities").list.sum()
    faults["has probabilities that do not add up to 1"] = (total - 1).abs() > PROBABILITY_SLACK
    return _refuse(table.frame, faults)


def _is_amount(values: pl.Expr) -> pl.Expr:
    return (values.is_finite() & (values >= 0)).fill_null(False)


def _with_words(table: NodeTable) -> pl.DataFrame:
    nodes = table.frame
    saw_missing = nodes["split_missing"][parent_positions(nodes).slice(1)]
    words = [
        in_words(test, saw_missing=bool(saw))
        for test, saw in zip(conditions_of(table), saw_missing, strict=True)
    ]
    return nodes.with_columns(condition=pl.Series([None, *words], dtype=pl.String))
