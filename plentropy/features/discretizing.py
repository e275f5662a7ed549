"""Supervised bins: the leaves of a one-column tree that Fayyad and Irani's rule stops."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import polars as pl

from plentropy._core.columns import as_category, column, is_missing, is_ordered, is_timestamp
from plentropy._core.limits import MAX_CLASSES
from plentropy.errors import (
    DataError,
    LimitError,
    OptionError,
    listing,
    require_choice,
    require_columns,
    require_whole,
)
from plentropy.features.binning import Bins, count_by_bin
from plentropy.features.layout import SCHEMA, category_bins, range_bins
from plentropy.grow.build import build
from plentropy.grow.options import Options
from plentropy.io.sources import Data, scan
from plentropy.measures.counting import Coded
from plentropy.measures.survey import Survey, kept_rows
from plentropy.measures.tables import (
    Names,
    chosen_columns,
    given_names,
    require_usable,
)
from plentropy.nodes.conditions import exact_threshold
from plentropy.nodes.model import Node

Direction: TypeAlias = Literal[1, -1, "auto"]


def discretize(
    data: Data,
    target: str,
    *,
    features: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    positive: Any = None,
    max_bins: int | None = None,
    min_share: float = 0.0,
    monotone: Direction | Mapping[str, Direction] | None = None,
) -> Bins:
    """Cut ordered columns and group categories wherever that pays for itself in bits (MDL).

    `max_bins` and `min_share` (of all rows) bind the bins of known values; missing values have
    one of their own. `monotone` makes the rate rise (1), fall (-1) or do the better of the two
    ("auto") along each ordered column, or those in a mapping. The rate and weight of evidence are
    those of the class `positive`, by default the later of two. Dates are binned only if named.

    >>> loans = pl.DataFrame({"age": range(20, 60), "default": [True] * 10 + [False] * 30})
    >>> pe.discretize(loans, "default").table.select("condition", "count", "rate").rows()
    [('age <= 29.5', 10.0, 1.0), ('age > 29.5', 30.0, 0.0), ('age is missing', 0.0, None)]
    """
    frame = scan(data)
    schema = frame.collect_schema()
    require_usable([target], schema)
    if features is None:
        features = [
            name for name in chosen_columns(schema, None, None) if not is_timestamp(schema[name])
        ]
    names = chosen_columns(schema, features, exclude, reserved=given_names(target, weight))
    if max_bins is not None:
        require_whole("max_bins", max_bins, 1)
    if not 0 <= min_share <= 1:
        raise OptionError(f"min_share must lie between 0 and 1, not {min_share!r}.")
    directions = _directions(monotone, names, schema)
    Survey(data, frame, target, weight).require_sound_weights()
    rows = kept_rows(frame, target, weight).select(
        map(column, [*names, *given_names(target, weight)])
    )
    table = rows.collect()
    labels = _labels(table[target], positive)
    if directions and labels.dtype != pl.Boolean:
        raise OptionError("monotone needs one class to follow: name it with positive=.")
    table = table.with_columns(labels)
    weights = table[weight].cast(pl.Float64) if weight else pl.repeat(1.0, table.height, eager=True)
    effective_rows = float(weights.sum()) ** 2 / float((weights * weights).sum())
    options = partial(
        Options,
        features="x",
        weight=weight and "weight",
        task="classification",
        prune="none",
        max_leaves=max_bins,
        min_samples_leaf=max(1, math.ceil(min_share * table.height - 1e-9)),
    )
    layouts = []
    for name in names:
        known = pl.DataFrame({"x": table[name], "y": labels, "weight": weights})
        known = known.filter(~is_missing(pl.col("x"), schema[name]))
        tried = [options(monotone={"x": way}) for way in directions.get(name, ())] or [options()]
        layouts.append(_bins_of(name, known, tried, effective_rows / table.height))
    bins = pl.concat(layouts)
    is_binary = labels.dtype == pl.Boolean
    label = Coded(target, pl.Boolean()) if is_binary else None
    counts = count_by_bin(Survey(table, table.lazy(), target, weight), bins, label)
    return Bins(_with_evidence(bins, counts, effective_rows, is_binary))


def _directions(
    monotone: Direction | Mapping[str, Direction] | None, names: list[str], schema: pl.Schema
) -> dict[str, Sequence[int]]:
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        require_choice("monotone", monotone, (1, -1, "auto"))
        monotone = {name: monotone for name in names if is_ordered(schema[name])}
    require_columns(monotone, names)
    for name, way in monotone.items():
        require_choice(f"monotone[{name!r}]", way, (1, -1, "auto"))
        if not is_ordered(schema[name]):
            raise OptionError(f"{name!r} holds categories, which have no order to be monotone in.")
    return {name: (1, -1) if way == "auto" else (int(way),) for name, way in monotone.items()}


def _labels(target: pl.Series, positive: Any) -> pl.Series:
    """Whether each row is positive where there is such a class, and otherwise the classes."""
    classes = target.unique().sort()
    if classes.is_empty():
        raise DataError(f"No row has a value of {target.name!r}, so there is nothing to bin by.")
    if len(classes) > MAX_CLASSES or (
        target.dtype.is_float() and (classes != classes.floor()).any()
    ):
        raise LimitError(
            f"discretize needs a target of at most {MAX_CLASSES:,} classes, and {target.name!r} "
            "looks like a quantity or an identifier. Turn it into classes first."
        )
    if positive is None:
        return target == classes[1:] if len(classes) == 2 else target.rank("dense")
    listed = classes.to_list()
    if positive not in listed:
        raise OptionError(
            f"positive must be one of the classes {listing(listed)}, not {positive!r}."
        )
    return target == classes.slice(listed.index(positive), 1)


def _bins_of(name: str, known: pl.DataFrame, tried: list[Options], evidence: float) -> pl.DataFrame:
    """`known` has the feature `x`, the labels `y` and `weight`; a row is `evidence` rows' worth."""
    dtype = known["x"].dtype
    categories = (
        []
        if is_ordered(dtype)
        else (known.select(as_category(pl.col("x").unique()).sort())["x"].to_list())
    )
    if known.is_empty():
        return range_bins(name, dtype, []) if is_ordered(dtype) else category_bins(name, dtype, [])
    accept = partial(_pays_for_itself, evidence=evidence, categories=len(categories))
    trees = [build(known, "y", options, accept=accept).frame for options in tried]
    nodes = min(trees, key=lambda tree: round(_entropy_left(tree), 11))
    if is_ordered(dtype):
        tests = nodes.drop_nulls("threshold").select("threshold", "threshold_exact")
        cuts = {exact_threshold(*test) for test in tests.iter_rows()}
        return range_bins(name, dtype, sorted(cut for cut in cuts if cut is not None))
    leaves = nodes.filter("is_leaf").sort(pl.col("probabilities").list.last(), "node_id")
    return category_bins(
        name, dtype, [group or categories for group in leaves["categories"].to_list()]
    )


def _entropy_left(nodes: pl.DataFrame) -> float:
    leaves = nodes.filter("is_leaf")
    return float((leaves["impurity"] * leaves["weight"]).sum()) / float(leaves["weight"].sum())


def _pays_for_itself(
    parent: Node, children: Sequence[Node], evidence: float, categories: int
) -> bool:
    """Fayyad and Irani (1993): the bits a cut saves must exceed the bits that describe it.

    Naming a subset of categories takes a bit for each, where that is more than a cut would.
    """

    def class_bits(node: Node) -> float:
        return _classes_in(node) * node.cost / sum(node.totals)

    rows = parent.rows * evidence
    saved = (parent.cost - sum(child.cost for child in children)) / sum(parent.totals) * rows
    choice = max(math.log2(max(rows - 1, 1)), min(categories, parent.rows) - 1)
    mixes = math.log2(3 ** _classes_in(parent) - 2)
    return bool(saved > choice + mixes - class_bits(parent) + sum(map(class_bits, children)))


def _classes_in(node: Node) -> int:
    # A total found by subtraction may be float noise.
    least = 1e-12 * sum(node.totals)
    return sum(total > least for total in node.totals)


def _with_evidence(
    bins: pl.DataFrame, counts: pl.DataFrame, effective_rows: float, is_binary: bool
) -> pl.DataFrame:
    totals = counts.group_by("feature", "bin").agg(
        count=pl.col("weight").sum(),
        positives=pl.col("weight").filter(pl.col("label") == "true").sum(),
    )
    table = bins.drop("count").join(
        totals, on=["feature", "bin"], how="left", maintain_order="left"
    )
    count, positives = pl.col("count"), pl.col("positives")
    table = table.with_columns(count.fill_null(0.0)).with_columns(
        share=count / count.sum().over("feature")
    )
    if is_binary:
        half_a_row = count.sum().over("feature") / effective_rows / 2

        def smoothed_share(amount: pl.Expr) -> pl.Expr:
            return (amount + half_a_row) / (amount + half_a_row).sum().over("feature")

        # An empty bin's shares are null: it is no evidence either way.
        hits, misses = smoothed_share(positives), smoothed_share(count - positives)
        woe = (hits / misses).log()
        table = table.with_columns(
            rate=positives / count,
            woe=woe.fill_null(0.0),
            iv=((hits - misses) * woe).fill_null(0.0),
        )
    return table.select(SCHEMA.names())
