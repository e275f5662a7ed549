"""From data to a node table: encode, grow, prune, and write the tests and the answers."""

from __future__ import annotations

import numpy as np

from plentropy._core.progress import Report, progress, silent
from plentropy.grow import loop
from plentropy.grow.answers import Described
from plentropy.grow.branches import tests
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.problem import Problem
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.notes import notes_on
from plentropy.grow.quantiles import Points
from plentropy.grow.rows import Rows
from plentropy.grow.stores.loading import Source, encode
from plentropy.measures.formulas import TIE
from plentropy.nodes.leaf_limit import within_leaves
from plentropy.nodes.links import Links
from plentropy.nodes.model import Columns, to_table
from plentropy.nodes.schema import Header, NodeTable


@np.errstate(all="ignore")
def build(source: Source) -> NodeTable:
    """Grow a tree and apply the pruning that needs no other data."""
    with progress() as report:
        if not source.plan.options.fuse:
            from plentropy.grow.query.unfused import QueriedRows

            rows = QueriedRows(source)
            return write_table(rows.problem, *grown(rows, report))
        with encode(source, report) as dataset:
            problem, tree = dataset.problem, grow(dataset, report)
            del dataset
        return write_table(problem, *tree)


def grow(dataset: Dataset, report: Report = silent) -> tuple[GrowingTree, Links]:
    return grown(EncodedRows(dataset), report)


def grown(rows: Rows, report: Report) -> tuple[GrowingTree, Links]:
    tree, leaves = loop.start(rows)
    if len(aside := loop.grow(rows, tree, leaves, report)):
        assert isinstance(rows, EncodedRows)
        rows.finish(tree, aside, report)
    report("Pruning", 0, None)
    tree, links = rows.problem.algorithm.prune(*tree.keeping(), rows)
    plan = rows.problem.plan
    if plan.options.max_leaves is None:
        return tree, links
    return tree.keeping(
        within_leaves(
            links, tree.stats.cost, plan.options.max_leaves, tree.places.fixed, len(plan.over)
        )
    )


def write_table(problem: Problem, tree: GrowingTree, links: Links) -> NodeTable:
    header = problem.header(notes_on(problem, tree, links))
    return to_table(links, table_columns(problem, tree, links, header), header)


def table_columns(problem: Problem, tree: GrowingTree, links: Links, header: Header) -> Columns:
    places, stats, groups = tree.places, tree.stats, len(problem.plan.over)
    made_by, share = tree.splits[links.parent], stats.weight / stats.weight[links.parent]
    made_by.feature[links.parent < 0] = -1
    if not problem.algorithm.multiway:
        # With none missing in training, a missing value follows the heavier side.
        is_left = np.append(True, links.parent[1:] != links.parent[:-1])
        heavier = np.where(is_left, share >= 0.5 - TIE / 2, share > 0.5 + TIE / 2)
        share = np.where(made_by.missing > 0, made_by.missing_left == is_left, heavier).astype(
            float
        )
    share[links.depth <= groups] = 0.0
    points = Points.joined(tree.points) if tree.points else None
    described = Described(
        problem.target, links, stats, points, problem.weight_scale, problem.target_scale
    )
    return {
        **tests(problem, made_by, places.branch, share, links.parent),
        **described.columns(header, places.fixed),
        "gain": np.maximum(0.0, tree.splits.gain / stats.weight)
        * problem.target.cost_unit(problem.target_scale),
        "split_missing": tree.splits.missing / stats.rows,
        "training_missing": np.append(problem.missing, 0.0)[tree.splits.feature] / problem.rows,
        "forced": places.fixed & (links.depth >= groups),
    }
