"""From data to the node table of a sum."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from plentropy._core.arrays import Floats
from plentropy._core.limits import MAX_SUM_CLASSES, MAX_SUM_SPLITS
from plentropy._core.progress import progress
from plentropy.errors import LimitError, OptionError
from plentropy.grow.algorithms.cart import FEW_ROWS
from plentropy.grow.build import table_columns
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.dataset.options import Options, SumOptions, check_options
from plentropy.grow.dataset.reading import batch_of
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import GrowingTree, Places
from plentropy.grow.notes import column_notes, leaks
from plentropy.grow.splits import Splits
from plentropy.grow.stores.loading import Source, in_memory
from plentropy.grow.targets import NodeStats
from plentropy.io.sources import Data
from plentropy.nodes.links import Links
from plentropy.nodes.model import lists_of, to_table
from plentropy.nodes.schema import NodeTable
from plentropy.sums.growth import Growth, leaves_under
from plentropy.sums.losses import PoissonLoss
from plentropy.sums.search import Node
from plentropy.sums.stumps import as_stumps


@np.errstate(all="ignore")
def build_sum(data: Data, target: str, given: SumOptions) -> NodeTable:
    shared = {name: value for name, value in vars(given).items() if name != "max_splits"}
    options = Options(**shared)
    check_options(given)
    if options.client is not None:
        raise OptionError(
            "A sum of trees needs all rows in one place: drop client=, or fit one tree."
        )
    if options.criterion in ("gini", "gain_ratio"):
        raise OptionError(
            f"A sum of trees lowers log loss, so it cannot use criterion={options.criterion!r}."
        )
    if (given.max_splits or 0) > MAX_SUM_SPLITS:
        raise LimitError(f"max_splits is past the limit of {MAX_SUM_SPLITS:,} for a sum of trees.")
    source = Source.of(data, target, options)
    batch = batch_of(source.collect(source.selection(), "A sum of trees"), source.plan)
    dataset = in_memory(batch, source.plan, ranks=True)
    del batch
    if dataset.problem.target.layers > MAX_SUM_CLASSES:
        raise LimitError(
            f"A sum needs trees for each class, so it takes at most {MAX_SUM_CLASSES} classes. "
            "Fit one tree."
        )
    growth = Growth(dataset, given.max_splits)
    # The matrices are small, so BLAS's threads would only spin, for long on a busy machine.
    with progress() as report, _libraries().limit(limits=1, user_api="blas"):
        growth.grow(report)
    return _table(dataset, growth)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _scores(growth: Growth) -> tuple[list[Node], dict[Node, float], Floats]:
    """The trees' roots, each node's score, and the bases."""
    joint = growth.joint
    values = joint.basis @ joint.coefficients
    roots, width = [root for root in growth.roots if root.children], joint.loss.width
    bases = values[:width]
    if width > 1:  # Adding one number to every class's score changes nothing, so fix that number.
        bases = bases - (bases - joint.anchor[:width]).mean()
    scores = {
        node: float(values[node.number])
        for each in growth.made
        for node in (each.node, *each.node.children)
    }
    if growth.is_scorecard:
        return as_stumps(growth, roots, scores, bases)
    directions = growth.problem.directions
    # Rounding must not leave a binding constraint a hair out of order.
    for node in (each.node for each in reversed(growth.made)) if directions is not None else ():
        assert node.split is not None and directions is not None
        if (way := directions[feature := int(node.split.feature[0])]) and node.split.bin[0]:
            low, high = (leaves_under(child, feature) for child in node.children[::way])
            least = max(scores[leaf] for leaf in low)
            scores |= {leaf: max(scores[leaf], least) for leaf in high}
    return roots, scores, bases


def _table(dataset: Dataset, growth: Growth) -> NodeTable:
    problem, loss = dataset.problem, growth.joint.loss
    roots, scores, bases = _scores(growth)
    nodes, parent = [Node(growth.every_row, problem.rows, 0, ()), *roots], [-1] * (len(roots) + 1)
    for position, node in enumerate(nodes):
        nodes += node.children
        parent += [position] * len(node.children)
    links = Links(np.array(parent), np.array([node.depth for node in nodes]))

    stats: list[NodeStats] = []
    rows = EncodedRows(dataset)
    for node in nodes:
        dataset.part.entries = Entries(
            np.zeros(1, np.intp), np.array([0, len(node.rows)]), node.rows
        )
        stats.append(stats[0] if stats and not node.depth else rows.describe(np.zeros(1, np.intp)))
    is_right = np.append(False, links.parent[1:] == links.parent[:-1]) & (links.parent >= 0)
    splits = Splits.joined(
        [node.split if node.children and node.split else Splits.of(1) for node in nodes]
    )
    gains = growth.gains()
    splits.gain = np.array([gains.get(node.number, 0.0) for node in nodes])
    tree = GrowingTree(
        Places.of(links.parent, is_right * 1, links.depth, links.depth * 0),
        stats[0].joined(stats),
        splits,
    )

    header = problem.header(_notes(growth, tree, links))
    unused = (
        "prune",
        "max_leaves",
        "min_samples_split",
        "min_gain",
        "confidence",
        "folds",
        "one_se",
        "risk",
        "first_split",
    )
    options = {name: value for name, value in header.options.items() if name not in unused}
    header = replace(
        header, options=options | {"algorithm": "sum", "max_splits": growth.max_splits}
    )
    matrix = np.zeros((len(nodes), loss.width))
    matrix[np.arange(1, len(nodes)), [node.score for node in nodes[1:]]] = [
        scores[node] for node in nodes[1:]
    ]
    matrix[0] = bases
    if type(loss) is PoissonLoss:
        matrix[0] += np.log(problem.target_scale)
    elif problem.classes is None:
        matrix[0] += growth.offset
        matrix *= problem.target_scale
    number = links.inherited(np.arange(len(nodes)), 0)
    columns = table_columns(problem, tree, links, header)
    columns["tree"], columns["score"] = number, lists_of(matrix)
    del columns["complexity"]
    order = np.argsort(number, kind="stable")
    ids = pl.Series(order.argsort())
    frame = to_table(links, columns, header).frame
    return NodeTable(
        frame.with_columns(node_id=ids, parent_id=ids.gather(frame["parent_id"]))[order]
    )


def _why_constant(growth: Growth) -> str:
    if growth.max_splits == 0 or growth.deepest == 0:
        return f"{'max_depth' if growth.deepest == 0 else 'max_splits'}=0 allows no split"
    if not growth.cost > 0:
        return "the target never varies"
    if not growth.problem.candidates:
        return "no column can be split"
    if growth.ended_by_floor:
        return "no split reaches the floor"
    return "no split that the options allow does better than chance would"


def _notes(growth: Growth, tree: GrowingTree, links: Links) -> list[str]:
    problem, used = growth.problem, np.unique(tree.splits.feature[links.is_split]).tolist()
    if not used:
        notes = [f"The sum is a constant: {_why_constant(growth)}."]
    else:
        tree.places.divided[:] = links.is_split
        notes = list(leaks(problem, *tree.keeping(root=1)))
    if used and problem.rows < FEW_ROWS:
        notes.append(
            f"{problem.rows:,.0f} rows prove little: these splits describe them, "
            "and may not hold for others."
        )
    if growth.ended_by_floor and growth.importance:
        notes.append(
            f"The floor ended this sum: further splits beat chance, but each adds under "
            f"{growth.importance * 100:g}% to it. For more, lower min_importance "
            "(0 lifts the floor) or set max_splits."
        )
    return [*notes, *column_notes(problem, used)]
