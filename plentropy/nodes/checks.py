"""Checks of what a node table says: its options, its answers and its rule for labels."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import polars as pl

from plentropy._core.limits import MAX_CLASSES
from plentropy.errors import LimitError, TreeFormatError, listing
from plentropy.measures.formulas import TIE
from plentropy.nodes.labels import node_labels
from plentropy.nodes.schema import QUANTILE_LEVELS, NodeTable

PROBABILITY_SLACK = 1e-6
CRITERIA = ("entropy", "gini", "gain_ratio", "squared_error", "poisson")


def refuse(nodes: pl.DataFrame, faults: dict[str, pl.Expr], *, named_by: str = "node_id") -> None:
    """Raise for the first fault that some node has. Its text may cite that node's columns."""
    found = nodes.select(fault.fill_null(False).alias(text) for text, fault in faults.items())
    for at_fault in found.iter_columns():
        if at_fault.any():
            culprits = nodes.filter(at_fault)
            first, others = culprits.row(0, named=True), culprits[named_by].n_unique() - 1
            also = f" ({others:,} more like it.)" if others else ""
            raise TreeFormatError(f"Node {first[named_by]} {at_fault.name.format(**first)}.{also}")


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _maps_to_numbers(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_number, value.values()))


def _maps_to_names(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_names, value.values()))


_OPTION_KINDS: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("algorithm task prune risk weight count exposure", "text", _is_text),
    ("criterion", f"one of {listing(CRITERIA)}", lambda value: value in CRITERIA),
    ("features over categorical", "a list of column names", _is_names),
    (
        "max_depth max_leaves max_splits min_samples_leaf min_samples_split folds",
        "a whole number",
        lambda value: isinstance(value, int),
    ),
    ("min_gain min_importance confidence", "a number", _is_number),
    ("one_se", "true or false", lambda value: value in (True, False)),
    ("ordered", "an object of lists of categories", _maps_to_names),
    ("first_split", "an object of one column", lambda v: isinstance(v, dict) and len(v) == 1),
    ("monotone", "an object of numbers", _maps_to_numbers),
    (
        "class_weight",
        "'balanced' or an object of numbers",
        lambda value: value == "balanced" or _maps_to_numbers(value),
    ),
]


def check_json(root: pl.DataFrame) -> None:
    """Any option may be null, and one that is not known may hold anything."""
    options, _ = (_json_object(root, name) for name in ("options", "summary"))
    for names, kind, is_of_kind in _OPTION_KINDS:
        for name in names.split():
            if (value := options.get(name)) is not None and not is_of_kind(value):
                raise TreeFormatError(
                    f"The tree's options give {name} as {json.dumps(value)[:80]}, but it must be "
                    f"{kind}. Correct it, or set it to null."
                )


def _json_object(root: pl.DataFrame, name: str) -> dict[str, Any]:
    try:
        value = json.loads(root[name][0] or "{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise TreeFormatError(f"Node {root['node_id'][0]} has {name} that is not a JSON object.")
    return value


def check_answers(table: NodeTable) -> None:
    header = table.header
    faults = {"has no prediction": pl.col("prediction").is_null()}
    for name in ("rows", "weight"):
        faults[f"has {name} of {{{name}}}, not a number of 0 or more"] = ~_is_amount(pl.col(name))
    faults["has no impurity"] = pl.col("impurity").is_null()
    faults |= _number_faults(table) if header.classes is None else _class_faults(table)
    if table.is_sum:
        width = header.score_width
        faults[f"needs a score that lists {width} finite number{'s' * (width > 1)}"] = ~_holds(
            pl.col("score"), width, pl.element().is_finite()
        ).fill_null(False)
        faults[
            "has a missing_share of {missing_share}, but a sum never spreads a missing value. "
            "Make it 0 or 1"
        ] = pl.col("missing_share").is_between(0, 1, closed="none")
    refuse(table.frame, faults)
    if not table.is_sum and (header.cutoff is not None or header.costs is not None):
        rule = "costs give" if header.cutoff is None else "cutoff gives"
        stale = (
            f"predicts {{prediction!r}}, but the tree's {rule} {{due!r}}. Change these with "
            "tree.relabel, or set them to NULL to choose labels by hand"
        )
        refuse(
            table.frame.with_columns(due=node_labels(table)),
            {stale: pl.col("prediction") != pl.col("due")},
        )


def _number_faults(table: NodeTable) -> dict[str, pl.Expr]:
    prediction, quantiles = pl.col("prediction"), pl.col("quantiles")
    slack = TIE * pl.element().abs()
    rising = pl.element().is_finite() & (pl.element().diff().fill_null(0) >= -slack)
    faults = {
        "predicts {prediction}, not a finite number": ~prediction.is_finite(),
        "has a mean of {mean}, not a finite number": ~pl.col("mean").is_finite(),
        f"needs {len(QUANTILE_LEVELS)} finite quantiles in rising order, or none": ~_holds(
            quantiles, len(QUANTILE_LEVELS), rising
        ),
    }
    if table.header.is_poisson:
        faults["predicts {prediction}, but a rate cannot be negative"] = prediction < 0
    for name in ("probabilities", "positive", "cutoff", "costs"):
        faults[f"has {name} but no classes"] = pl.col(name).is_not_null()
    return faults


def _class_faults(table: NodeTable) -> dict[str, pl.Expr]:
    header, classes = table.header, table.header.classes
    assert classes is not None
    if (count := len(classes)) > MAX_CLASSES:
        raise LimitError(f"The tree has {count:,} classes; the limit is {MAX_CLASSES:,}.")
    if classes.cast(header.target_dtype, strict=False).drop_nulls().n_unique() != count:
        raise TreeFormatError(
            f"The tree's classes, [{listing(classes)}], must be distinct and of its target_dtype."
        )
    if header.is_poisson:
        raise TreeFormatError("The tree has classes, so its criterion cannot be 'poisson'.")
    faults = {
        f"{verb} {{{name}!r}}, which is not one of its classes": ~pl.col(name).is_in(
            classes.implode()
        )
        for name, verb in (("prediction", "predicts"), ("positive", "has the positive class"))
    }
    for name in ("probabilities", "class_totals", "class_weights"):
        sound = _holds(pl.col(name), count, _is_amount(pl.element()))
        faults[f"needs {name} of 0 or more for each of {count} classes"] = ~sound.fill_null(
            name == "class_weights"
        )
    total, cutoff, costs = pl.col("probabilities").list.sum(), pl.col("cutoff"), pl.col("costs")
    return faults | {
        "has probabilities that do not add up to 1": (total - 1).abs() > PROBABILITY_SLACK,
        "has both classes and a mean or quantiles": pl.col("mean").is_not_null()
        | pl.col("quantiles").is_not_null(),
        "has a cutoff of {cutoff}, not between 0 and 1": ~cutoff.is_between(0, 1),
        "has a cutoff but no positive class for it. Set positive": cutoff.is_not_null()
        & pl.col("positive").is_null(),
        "has both a cutoff and costs. Set one to NULL": cutoff.is_not_null() & costs.is_not_null(),
        f"needs costs that are {count} lists of {count} finite numbers": ~_holds(
            costs, count, _holds(pl.element(), count, pl.element().is_finite())
        ),
    }


def _holds(lists: pl.Expr, length: int, test: pl.Expr) -> pl.Expr:
    """Whether a list has this many items, which all pass. Null for no list."""
    return (lists.list.len() == length) & lists.list.eval(test.fill_null(False)).list.all()


def _is_amount(values: pl.Expr) -> pl.Expr:
    return (values.is_finite() & (values >= 0)).fill_null(False)
