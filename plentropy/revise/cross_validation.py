"""Choosing a complexity by cross-validation."""

from __future__ import annotations

import dataclasses
import math
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, pairwise

import polars as pl

from plentropy._core.columns import as_category, column, is_category, names_of, nan_as_null
from plentropy.errors import OptionError
from plentropy.grow.options import Options
from plentropy.measures.formulas import TIE
from plentropy.nodes.model import from_table
from plentropy.nodes.pruning import pruning_path
from plentropy.nodes.schema import NodeTable
from plentropy.predict.expression import predict
from plentropy.revise.pruning import pruned
from plentropy.revise.visits import labelled_rows, visits

Grow = Callable[[pl.DataFrame, Options], NodeTable]


def best_complexity(table: NodeTable, data: pl.LazyFrame, options: Options, grow: Grow) -> float:
    """The complexity of least held-out risk; with `one_se`, the largest within one error of it."""
    steps = pruning_path(table, "errors")["complexity"].to_list()[::-1]
    if len(steps) == 1:
        return float(steps[0])
    # Each tree of the path is tried at the geometric middle of the range in which it is best.
    trials = [math.sqrt(low * high) for low, high in pairwise(steps)] + [math.inf]
    frame, count = _in_fixed_order(table, data, options)
    if frame[count].sum() < options.folds:
        raise OptionError(f"There are fewer rows than the {options.folds} folds. Lower folds.")
    header = table.header
    fold_options = dataclasses.replace(
        options, count=count, features=header.options["features"], task=header.options["task"]
    )
    folds = [_divided(frame, count, fold, options.folds) for fold in range(options.folds)]
    # Rows of count 0 or 1 can be filtered, and rows without weights are counted much faster.
    growing = dataclasses.replace(fold_options, count=None if options.count is None else count)
    trees = [grow(training.filter(pl.col(count) > 0), growing) for training, _ in folds]
    by_fold = [
        _held_out_risks(tree, held, fold_options, trials)
        for tree, (_, held) in zip(trees, folds, strict=True)
    ]
    risks = [sum(each) for each in zip(*by_fold, strict=True)]
    allowed = min(risks) * (1 + TIE)
    if options.one_se:
        best = risks.index(min(risks))
        allowed += _standard_error(trees, [held for _, held in folds], fold_options, trials[best])
    return float(max(step for step, risk in zip(steps, risks, strict=True) if risk <= allowed))


def _in_fixed_order(
    table: NodeTable, data: pl.LazyFrame, options: Options
) -> tuple[pl.DataFrame, str]:
    """Sort the rows by their content, so that the folds do not depend on the order they came in.

    The target sorts first, which gives every fold its share of each class.
    """
    header, schema = table.header, data.collect_schema()
    amounts = names_of(options.weight) + names_of(options.count)
    names = list(
        dict.fromkeys(
            [header.target, *header.options["features"], *names_of(options.over), *amounts]
        )
    )
    keys = [
        as_category(column(name))
        if is_category(schema[name])
        else nan_as_null(column(name), schema[name])
        for name in names
    ]
    present = keys[0].is_not_null()
    for name in amounts:
        present &= column(name) > 0
    frame = data.select(map(column, names)).filter(present).sort(keys).collect()
    count = "count" + "_" * max(map(len, names))
    rows = pl.lit(1.0) if options.count is None else column(options.count).cast(pl.Float64)
    return frame.with_columns(rows.alias(count)), count


def _divided(
    frame: pl.DataFrame, count: str, fold: int, folds: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Deal the rows out in turn; a row that stands for several is dealt as many times."""

    def dealt(rows: pl.Expr) -> pl.Expr:
        return rows // folds + (rows % folds - fold).clip(0, 1)

    rows = pl.col(count)
    held = (dealt(rows.cum_sum()) - dealt(rows.cum_sum() - rows)).clip(0, rows)
    return frame.with_columns((rows - held).alias(count)), frame.with_columns(held.alias(count))


def _held_out_risks(
    tree: NodeTable, held: pl.DataFrame, options: Options, trials: list[float]
) -> list[float]:
    nodes = from_table(tree)
    reaching, stopping = visits(
        tree, nodes, *labelled_rows(tree, held, options.weight, options.count)
    )
    regression = tree.header.classes is None
    root = next(iter(nodes.values()))
    # A split that lasts to some trial changes the risk of that trial and of all before it.
    changes = [0.0] * len(trials)
    changes[-1] = reaching[root].risk(root, regression=regression)
    for node in nodes.values():
        lasts = (
            len(trials)
            if node.complexity == math.inf
            else bisect_left(trials, (node.complexity or 0) / (1 + TIE))
        )
        if node.children and lasts:
            change = sum(reaching[c].risk(c, regression=regression) for c in node.children)
            change += stopping[node].risk(node, regression=regression)
            changes[lasts - 1] += change - reaching[node].risk(node, regression=regression)
    return list(accumulate(reversed(changes)))[::-1]


def _standard_error(
    trees: list[NodeTable], held: list[pl.DataFrame], options: Options, complexity: float
) -> float:
    """Of the summed held-out loss, from its spread over the rows."""
    losses = []
    for tree, frame in zip(trees, held, strict=True):
        small = pruned(tree, None, min(complexity, 1.0), None, "errors")
        features, outcome = labelled_rows(small, frame, options.weight, options.count)
        actual, predicted = column(tree.header.target), predict(small)
        if tree.header.classes is None:
            miss = features.select(predicted.cast(pl.Float64)).to_series() - outcome["target"]
        else:
            miss = features.select(predicted != actual).to_series().cast(pl.Float64)
        losses.append(outcome.select("rows", "weight", loss=miss * miss))
    rows, weight, loss = pl.col("rows"), pl.col("weight"), pl.col("loss")
    deviation = loss - (weight * loss).sum() / weight.sum()
    return float(pl.concat(losses).select((weight**2 / rows * deviation**2).sum().sqrt()).item())
