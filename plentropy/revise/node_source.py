"""A node's rows as the builder would read them, under the options of the fit."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from plentropy._core.columns import as_category, column, is_missing
from plentropy.errors import OptionError, require_columns
from plentropy.grow.dataset.options import Options
from plentropy.grow.query import split_query
from plentropy.grow.query.counts import NodeRows, Training
from plentropy.grow.query.ranking import RANKING
from plentropy.grow.stores.loading import Source
from plentropy.io.sources import Data, scan
from plentropy.nodes.schema import AMONG, AT_MOST, EQUALS, KNOWN, MISSING, Header, NodeTable
from plentropy.nodes.shape import parent_array
from plentropy.predict.inputs import category_values, checked, ordered_values
from plentropy.predict.labelled import LabelledRows
from plentropy.revise.visits import options_of


def position_of_node(table: NodeTable, node: int) -> int:
    position = table.frame["node_id"].index_of(node) if isinstance(node, Integral) else None
    if position is None:
        raise OptionError(
            f"The tree has no node {node!r}. Its ids run up to {max(table.frame['node_id'])}."
        )
    return position


def source_for(table: NodeTable, data: Data, **changes: Any) -> Source:
    """Features and amounts that the data lacks are done without, unless the tree tests them."""
    header, stored = table.header, table.header.options
    frame = scan(data, dtypes={**table.features, header.target: header.target_dtype})
    require_columns([header.target, *table.features], schema := frame.collect_schema())
    trained, given = header.target_dtype, schema[header.target]
    if trained.is_temporal() and given != trained and given.base_type() == trained.base_type():
        frame = frame.with_columns(column(header.target).cast(trained))
    offered = [*(stored.get("features") or table.features), *(changes.get("first_split") or ())]
    features = [name for name in dict.fromkeys(offered) if name in schema]
    present = {
        "features": features,
        "categorical": [name for name in stored.get("categorical") or () if name in features],
        **{
            key: {name: each for name, each in (stored.get(key) or {}).items() if name in features}
            for key in ("monotone", "ordered")
        },
        **{name: None for name in ("weight", "count") if stored.get(name) not in schema},
    }
    options = options_of(header, **present | {"over": None, "first_split": None} | changes)
    return Source.of(checked(frame, table.features), header.target, options)


def require_known_labels(table: NodeTable, data: Data, *, new_classes: bool) -> None:
    """Check the target as a refit does."""
    for _ in LabelledRows(table, data, inherited=("weight", "count"), new_classes=new_classes):
        pass


def with_trained_classes(frame: pl.LazyFrame, header: Header, options: Options) -> Source:
    """Number the labels as the tree does, and keep its class weights, whichever classes occur."""
    if (classes := header.classes) is not None:
        numbers = [str(number) for number in range(len(classes))]
        label = column(header.target).cast(classes.dtype, strict=False)
        frame = frame.with_columns(
            label.replace_strict(classes, numbers, default=None, return_dtype=pl.Enum(numbers))
        )
        weights = header.class_weights and dict(zip(numbers, header.class_weights, strict=True))
        positive = None if header.positive is None else str(header.positive)
        options = replace(options, class_weight=weights or None, positive=positive)
    return Source.of(frame, header.target, options)


def path_shares(
    table: NodeTable, position: int, schema: pl.Schema
) -> list[tuple[pl.Expr, pl.Expr | None]]:
    """For each test above a node: which rows pass, and their shares if some pass in part."""
    parents, steps = parent_array(table.frame), []
    while parents[position] >= 0:
        test = table.frame.slice(position, 1)
        name, operator, share = test.select("feature", "operator", "missing_share").row(0)
        given = schema[name]
        trained = table.features[name]
        lacks = is_missing(column(name), schema[name])
        if operator in (MISSING, KNOWN):
            passes = pl.lit(operator == KNOWN)
        elif operator in (EQUALS, AMONG):
            passes = as_category(category_values(name, given, trained)).is_in(test["categories"])
        else:
            values, thresholds, _ = ordered_values(name, given, trained, test)
            passes = values <= thresholds[0] if operator == AT_MOST else values > thresholds[0]
        part = pl.when(lacks).then(share).otherwise(1.0) if 0 < share < 1 else None
        steps.append((pl.when(lacks).then(share > 0).otherwise(passes), part))
        position = int(parents[position])
    return steps[::-1]


def node_query(table: NodeTable, data: Data, node: int) -> pl.LazyFrame:
    source = source_for(table, data)
    rows = whole = NodeRows(source.frame, source.plan)
    for step in path_shares(table, position_of_node(table, node), source.plan.schema):
        rows = rows.narrowed(*step)
    return split_query.split_query(
        rows, Training.of(whole) if source.plan.features else None
    ).select(*RANKING)
