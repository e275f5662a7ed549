"""Choosing a complexity by cross-validation. The rows are encoded once, for all the folds."""

from __future__ import annotations

import math
from copy import copy
from functools import partial

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats
from plentropy._core.columns import as_category, column, is_category, nan_as_null
from plentropy._core.threads import in_threads
from plentropy.errors import OptionError
from plentropy.grow.build import grow, table_columns, write_table
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.dataset.reading import batch_of, selection
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.search.counting import sum_by
from plentropy.grow.stores.loading import Source, in_memory
from plentropy.grow.targets import Sample, Target
from plentropy.grow.targets.base import Measure
from plentropy.measures.formulas import TIE
from plentropy.nodes.links import Links
from plentropy.nodes.model import unworded_table
from plentropy.nodes.pruning import complexities, fixed_splits, pruning_path, risks_of, with_splits
from plentropy.nodes.schema import NodeTable
from plentropy.predict.labelled import Labelled, LabelledRows
from plentropy.revise.visits import Visits


@np.errstate(all="ignore")
def cross_validated(source: Source) -> NodeTable:
    """The subtree of least held-out risk; with `one_se`, the smallest within one error of it."""
    plan, frame = source.plan, _in_fixed_order(source)
    options = plan.options
    batch = batch_of(selection(frame.lazy(), plan, from_files=False).collect(), plan)
    dataset = in_memory(batch, plan, ranks=True)
    counts = batch.amounts.get("count", np.ones(len(batch)))
    if counts.sum() < options.folds:
        raise OptionError(f"There are fewer rows than the {options.folds} folds. Lower folds.")
    held = [_dealt(counts, fold, options.folds) for fold in range(options.folds)]
    datasets = [dataset.fork(), *(dataset.restricted(1 - each / counts) for each in held)]
    for fold in datasets[1:]:
        fold.problem.target = copy(fold.problem.target)
        fold.problem.target.has_quantiles = False
    # C4.5 calls Polars for its thresholds.
    whole, *trees = in_threads(grow, datasets, worthwhile=options.algorithm != "c45")
    table = write_table(dataset.problem, *whole)
    folds = [_bare_table(own.problem, *tree) for own, tree in zip(datasets[1:], trees, strict=True)]

    risk = str(options.risk)
    measure = "impurity" if risk == "log_loss" else "errors"
    steps = pruning_path(table, measure)["complexity"].to_numpy()[::-1]
    # Each tree of the path is tried at the geometric middle of the range in which it is best.
    trials = np.append(np.sqrt(steps[:-1] * steps[1:]), math.inf)
    rows = LabelledRows(table, frame, inherited=("weight", "count"), columns=plan.columns).whole()
    visits = [
        Visits(fold, [_share_of(rows, each / counts)])
        for fold, each in zip(folds, held, strict=True)
    ]
    lasting = [_complexities(fold, measure) for fold in folds]
    risks = sum(_held_out_risks(*pair, risk, trials) for pair in zip(visits, lasting, strict=True))
    allowed = np.min(risks) * (1 + TIE)
    if options.one_se:
        allowed += _standard_error(visits, lasting, risk, trials[np.argmin(risks)])
    chosen = steps[risks <= allowed].max()
    return with_splits(
        table,
        _complexities(table, measure) > chosen * (1 + TIE),
        "no split lowers the cross-validated risk",
    )


def _bare_table(problem: Problem, tree: GrowingTree, links: Links) -> NodeTable:
    """Nobody reads a fold's tree, so it has no notes and no words."""
    header = problem.header([])
    return unworded_table(links, table_columns(problem, tree, links, header), header)


def _in_fixed_order(source: Source) -> pl.DataFrame:
    """Sort the rows by their content, so that the folds do not depend on the order they came in.

    The target sorts first, which gives every fold its share of each class.
    """
    plan, options = source.plan, source.plan.options
    names = dict.fromkeys(
        [
            plan.target,
            *plan.columns,
            *filter(None, [options.weight, options.count, options.exposure]),
        ]
    )
    frame = source.collect(source.frame.select(map(column, names)), "prune='cv'")
    return frame.sort(
        as_category(column(name))
        if is_category(plan.schema[name])
        else nan_as_null(column(name), plan.schema[name])
        for name in names
    )


def _dealt(counts: Floats, fold: int, folds: int) -> Floats:
    """Deal the rows out in turn; a row that stands for several is dealt as many times."""
    ends = np.append(0.0, counts.cumsum())
    dealt: Floats = np.diff(ends // folds + (ends % folds - fold).clip(0, 1))
    return dealt.clip(0, counts)


def _share_of(rows: Labelled, share: Floats) -> Labelled:
    at = share.nonzero()[0]
    exposure = None if rows.exposure is None else rows.exposure[at]
    return Labelled(
        rows.features[at],
        rows.target[at],
        (rows.rows * share)[at],
        (rows.weight * share)[at],
        exposure,
        rows.group[at],
    )


def _complexities(table: NodeTable, measure: str) -> Floats:
    links = Links.of(table.frame)
    return complexities(links, risks_of(table, measure), fixed_splits(table, links))


def _held_out_risks(visits: Visits, complexity: Floats, risk: str, trials: Floats) -> Floats:
    as_leaf, saved = visits.saved(risk)
    unit = visits.target.cost_unit(visits.scales[1])
    # A split that lasts to some trial changes the risk of that trial and of all before it.
    lasts = np.where(
        complexity == math.inf, len(trials), trials.searchsorted(complexity / (1 + TIE))
    )
    gained = np.bincount(lasts, saved, len(trials) + 1)[:0:-1].cumsum()[::-1]
    risks: Floats = (as_leaf[0] - gained) * unit
    return risks


def _of_each_row(target: Target, sample: Sample, measure: Measure, centres: Floats | None) -> Array:
    measures = measure(sample, 0.0 if centres is None else centres)
    return sum_by(np.arange(len(sample.y)), len(sample.y), target, sample, measures)


def _standard_error(folds: list[Visits], lasting: list[Floats], risk: str, trial: float) -> float:
    """Of the summed held-out loss, from its spread over the rows."""
    columns = []
    for visits, complexity in zip(folds, lasting, strict=True):
        links, answering = visits.links, np.arange(len(complexity))
        for level in links.levels[1:]:
            parent = links.parent[level]
            answering[level] = np.where(
                complexity[parent] > min(trial, 1.0) * (1 + TIE),
                answering[level],
                answering[parent],
            )
        [(_, _, node, sample)] = visits.stops()
        target = visits.target
        stats = target.describe(partial(_of_each_row, target, sample))
        loss = visits.risk(stats, risk, answering[node]) * target.cost_unit(visits.scales[1])
        columns.append([loss, stats.weight / visits.scales[0], stats.rows])
    loss, weight, rows = np.hstack(columns)
    return math.sqrt(((loss - weight * loss.sum() / weight.sum()) ** 2 / rows).sum())
