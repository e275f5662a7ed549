"""The splits that lost: every feature's best test at nodes of a fitted tree, and its branches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Ints
from plentropy._core.columns import column
from plentropy._core.roles import class_names
from plentropy.errors import DataError
from plentropy.grow.branches import tests
from plentropy.grow.dataset.entries import BRANCHES, Entries
from plentropy.grow.dataset.reading import batch_of, selection, usable
from plentropy.grow.fused import EncodedRows
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.query.ranking import RANKING, ranking
from plentropy.grow.search.categorical import take_members
from plentropy.grow.search.contest import Contest
from plentropy.grow.splits import Splits
from plentropy.grow.stores.loading import in_memory
from plentropy.grow.targets import NodeStats
from plentropy.grow.targets.classes import Classes
from plentropy.io.sources import Data
from plentropy.nodes.conditions import condition_words
from plentropy.nodes.rules import node_rules
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import parent_array
from plentropy.predict.walk import end_positions
from plentropy.revise.node_source import (
    position_of_node,
    require_known_labels,
    source_for,
    with_trained_classes,
)

_OPERANDS = pl.DataFrame(
    schema={"threshold": pl.Float64, "threshold_exact": pl.String, "categories": pl.List(pl.String)}
)


class Rematch:
    """The features compete again at some nodes, as in the fit. The rows are held in memory."""

    @np.errstate(all="ignore")
    def __init__(self, table: NodeTable, data: Data, node_ids: Sequence[int]) -> None:
        positions = np.array([position_of_node(table, node) for node in node_ids], np.intp)
        source = source_for(table, data)
        names = dict.fromkeys([*source.plan.inputs, *table.features])
        frame = source.collect(source.frame.select(map(column, names)), "Comparing splits")
        require_known_labels(table, frame, new_classes=True)
        source = with_trained_classes(frame.lazy(), table.header, source.plan.options)
        self.table, plan = table, source.plan
        read, _ = usable(
            selection(source.frame, plan, from_files=False).collect().with_row_index("row"), plan
        )
        self.dataset = dataset = in_memory(batch_of(read.drop("row"), plan), plan, ranks=True)
        self.problem = dataset.problem
        entries = _entries(
            parent_array(table.frame), positions, *end_positions(table, frame[read["row"]])
        )
        self.positions, count = positions[entries.addresses], len(entries.addresses)
        entries.addresses = nodes = np.arange(count)
        at_root, dataset.part.entries = dataset.fork(), entries
        self.problem.whole_rows &= entries.shares is None
        rows = EncodedRows(dataset.fork())
        self.tree = GrowingTree.of_roots(rows.describe(nodes))
        contest = Contest(self.problem, self.tree.stats, hears_all=True)
        self.offers, self.score, self.winners = contest.judged(
            rows.offers(self.tree, nodes, contest)
        )
        take_members(self.offers)
        if self.problem.algorithm.scans and len(self.offers):
            offered = GrowingTree.of_roots(self.tree.stats[self.offers.slot])
            offered.splits = self.offers
            EncodedRows(at_root).lower_thresholds(offered, np.arange(len(self.offers)))

    @np.errstate(all="ignore")
    def ranking(self) -> pl.DataFrame:
        """`RANKING` after the node's id, and then "node" and "position"."""
        offers, problem = self.offers, self.problem
        multiway, is_ordered = problem.algorithm.multiway, problem.ordered[offers.feature]
        splits = offers[:]
        splits.feature = np.where(is_ordered | (not multiway), offers.feature, -1)
        left = self._tests(splits, np.full(len(offers), int(multiway)), offers.missing_left)
        frame = left.with_columns(
            *(
                pl.Series(name, getattr(offers, name))
                for name in ("feature", "gain", "missing", "branch_terms")
            ),
            node=pl.Series(offers.slot, dtype=pl.Int32),
            weight=self.tree.stats.weight[offers.slot],
            score=self.score,
            chosen=np.isin(np.arange(len(offers)), self.winners),
        )
        ranked = ranking(
            frame.lazy(), problem.plan, problem.algorithm, problem.target_scale, len(self.positions)
        ).collect()
        return ranked.select(
            self.table.frame["node_id"][self.positions][ranked["node"]],
            *RANKING,
            "node",
            "position",
        )

    def _tests(self, splits: Splits, branch: Ints, takes_missing: Array) -> pl.DataFrame:
        share = takes_missing * float(not self.problem.algorithm.multiway)
        found = pl.DataFrame(tests(self.problem, splits, branch, share))
        return pl.concat([found, _OPERANDS], how="diagonal")

    def figures(self, stats: NodeStats) -> dict[str, pl.Series | Array]:
        problem, classes = self.problem, self.table.header.classes
        impurity = stats.cost / stats.weight * problem.target.cost_unit(problem.target_scale)
        if classes is None or not isinstance(target := problem.target, Classes):
            mean = problem.target.answers(stats)[:, 0] * problem.target_scale
            return {"rows": stats.rows, "mean": mean, "impurity": impurity}
        counts = target.plain_totals(stats) / (problem.weight_scale if target.has_weights else 1.0)
        return {
            "rows": stats.rows,
            "counts": pl.DataFrame(counts, class_names(classes), orient="row").to_struct(),
            "impurity": impurity,
        }

    @np.errstate(all="ignore")
    def branches(self, feature: int) -> pl.DataFrame:
        """Those of a feature's best split of each node. ID3 and C4.5 set missing values apart."""
        offers, tree = self.offers[self.offers.feature == feature], self.tree
        rows, multiway = EncodedRows(self.dataset.fork()), self.problem.algorithm.multiway
        tree.splits[offers.slot] = offers
        addresses = rows.route(tree, offers.slot, offers.slot[:0], multiway=multiway)
        node = addresses // BRANCHES - 1
        branch = addresses % BRANCHES
        stats = rows.describe(addresses)
        splits: Splits = tree.splits[node]
        splits.bin *= (branch > 0) | (not multiway)
        own = self._tests(splits, branch, splits.missing_left == (branch == 0))
        return own.select(
            pl.Series("node", node, pl.Int32),
            pl.lit(feature, pl.Int64).alias("position"),
            condition_words(own["feature_dtype"], pl.lit(pl.Series(splits.missing > 0))).alias(
                "branch"
            ),
            pl.Series("share", stats.weight / tree.stats.weight[node]),
            *(pl.Series(name, values) for name, values in self.figures(stats).items()),
        )


def _entries(parent: Ints, positions: Ints, row: Array, node: Array, share: Array) -> Entries:
    """Those of the nodes at `positions`, numbered by their place there, from where rows stop."""
    slot = np.full(len(parent), -1)
    slot[positions] = np.arange(len(positions))
    found = []
    while len(node):
        inside, above = slot[node] >= 0, node > 0
        found.append((slot[node[inside]], row[inside], share[inside]))
        node, row, share = parent[node[above]], row[above], share[above]
    slots, rows, shares = map(np.concatenate, zip(*found, strict=True))
    # The search takes a node that holds every row to hold them in order.
    order = rows.argsort(kind="stable")
    slots, rows, shares = slots[order], rows[order], shares[order]
    return Entries.grouped(slots, rows.astype(np.intp), shares if (shares < 1).any() else None)


def all_alternatives(table: NodeTable, data: Data, node_ids: Sequence[int]) -> pl.DataFrame:
    """Nodes that no row reaches are left out."""
    return Rematch(table, data, node_ids).ranking().drop("node", "position")


def alternatives(table: NodeTable, data: Data, node: int) -> pl.DataFrame:
    found = all_alternatives(table, data, [node])
    if found.is_empty():
        raise DataError(f"No row of the data reaches node {node}, or there is no feature to try.")
    return found.drop("node_id")


def steps(table: NodeTable, data: Data, node: int | None) -> pl.DataFrame:
    """A row for each branch of each feature's best split, at one node or at every split."""
    nodes = table.frame
    rematch = Rematch(
        table,
        data,
        [node]
        if node is not None
        else nodes.filter(~pl.col("is_leaf") | (pl.row_index() == 0))["node_id"].to_list(),
    )
    if not len(rematch.offers):
        raise DataError(
            "No feature can split the rows that reach these nodes, so there are no steps."
        )
    branches = pl.concat(
        [rematch.branches(feature) for feature in np.unique(rematch.offers.feature).tolist()]
    )
    whole = pl.DataFrame(
        {f"node_{name}": values for name, values in rematch.figures(rematch.tree.stats).items()}
    )
    whole = whole.with_columns(
        rule=node_rules(table)[rematch.positions],
        split=nodes["split_feature"][rematch.positions],
        node=pl.row_index().cast(pl.Int32),
    )
    return (
        rematch.ranking()
        .join(whole, on="node")
        .join(branches, on=["node", "position"])
        .sort("node", "position", maintain_order=True)
        .select(
            "node_id",
            "rule",
            pl.col("^node_(rows|counts|mean|impurity)$"),
            "feature",
            "branch",
            "rows",
            "share",
            pl.col("^(counts|mean|impurity)$"),
            "gain",
            "gain_ratio",
            "score",
            chosen=pl.col("feature").eq_missing(pl.col("split")),
        )
    )
