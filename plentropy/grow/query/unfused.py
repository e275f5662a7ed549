"""`fuse=False`: each node is the source with a filter, and its split is its `split_query`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import polars as pl
import pyarrow as pa

from plentropy._core.arrays import Array, Floats, Ints
from plentropy._core.columns import column, is_missing
from plentropy.errors import OptionError
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import BRANCHES, address_of
from plentropy.grow.dataset.problem import make_problem, positions_among
from plentropy.grow.dataset.reading import batch_of
from plentropy.grow.dataset.survey import merge, survey
from plentropy.grow.growing_tree import GrowingTree
from plentropy.grow.quantiles import CELLS, cells
from plentropy.grow.query.counts import NodeRows, Training, value_columns
from plentropy.grow.query.split_query import split_query
from plentropy.grow.rows import Rows
from plentropy.grow.search.counting import sum_sparsely
from plentropy.grow.splits import Offers, Splits
from plentropy.grow.stores.loading import Source, encode
from plentropy.grow.targets import NodeStats, Sample
from plentropy.grow.targets.base import Measure
from plentropy.grow.thresholds import keys_for, kind_of, values_of
from plentropy.io.partitions import partitions
from plentropy.io.relay import all_batches

SURVEYED_ROWS = 1 << 18


class QueriedRows(Rows):
    def __init__(self, source: Source) -> None:
        plan, frame = source.plan, source.selection()
        if source.client is not None:
            raise OptionError("fuse=False runs its queries here: drop client=.")
        found = survey(batch_of(frame.clear().collect(), plan), plan)
        size = min(SURVEYED_ROWS, source.capacity // 2)
        with closing(partitions(source.data, frame, size)) as batches:
            for batch in batches:
                found = merge(found, survey(batch_of(batch.collect(), plan), plan), plan=plan)
        self.source, self.problem = source, make_problem(plan, found)
        weight_scale = self.problem.weight_scale if plan.options.weight else 1.0
        root = NodeRows(source.frame, plan, (), (), weight_scale, self.problem.target_scale)
        self.nodes = {0: root}
        """The rows at each address."""
        self.tests: dict[int, tuple[NodeRows, pl.Expr]] = {}
        """Of each divided node, its rows and the branch that each takes."""
        if plan.features:
            lazy = Training.of(root)
            values = lazy.values if self.problem.algorithm.scans else lazy.values.clear()
            found_once = pl.collect_all([lazy.classes, lazy.features.sort("feature"), values])
            self.training = Training(*(each.lazy() for each in found_once))
            self.problem.distinct[: len(plan.features)] = found_once[1]["distinct"].to_numpy()
        lacks = [is_missing(column(name), plan.schema[name]) for name in plan.columns]
        if plan.imposed and plan.imposed.fails is not None:
            lacks.append(plan.imposed.fails.is_null())
        flags = root.frame(*(each.alias(str(at)) for at, each in enumerate(lacks)))
        lacking = flags.select((pl.col(str(at)) * pl.col("rows")).sum() for at in range(len(lacks)))
        self.problem.missing += lacking.collect().to_numpy().ravel()

    def cells(self, addresses: Ints, stats: NodeStats) -> Iterator[tuple[Ints, Array]]:
        for slot, address in enumerate(addresses.tolist()):
            for batch in all_batches(self.nodes[address].frame()):
                sample = Sample(*(batch[name].to_numpy() for name in ("y", "rows", "weight")))
                keys, measures = cells(np.full(batch.height, slot), sample, stats)
                yield sum_sparsely(keys, len(addresses) * CELLS, measures)

    def ranked(self) -> Dataset:
        with encode(self.source) as dataset:
            return dataset

    def total(self, addresses: Ints, measure: Measure, centres: Floats | None) -> Array:
        classes, queries = self.problem.classes, []
        for at, address in enumerate(addresses.tolist()):
            rows = self.nodes[address]
            measures = measure(rows.sample, 0.0 if centres is None else float(centres[at]))
            named = (each.sum().alias(str(n)) for n, each in enumerate(measures))
            queries.append(rows.frame().group_by("label").agg(named))
        sums = np.zeros((len(measures), self.problem.target.layers, len(addresses)))
        for at, table in enumerate(pl.collect_all(queries)):
            layers = [0] if classes is None else positions_among(classes, table["label"])
            sums[:, layers, at] = table.drop("label").to_numpy().T
        return sums

    def search(self, tree: GrowingTree, nodes: Ints, only: int | None = None) -> Offers:
        found = [Offers.of(0)]
        for slot, address in enumerate(tree.addresses(nodes).tolist()):
            best = split_query(self.nodes[address], self.training, only).collect().filter("chosen")
            if best.height:
                found.append(self._offer(best, slot))
        return Offers.joined(found)

    def _offer(self, best: pl.DataFrame, slot: int) -> Offers:
        row, problem = best.row(0, named=True), self.problem
        position = row["position"]
        offer = Offers.of(
            1,
            feature=position,
            slot=slot,
            gain=row["total_gain"],
            missing=row["missing"],
            price=row["price"],
            missing_left=row["missing_left"] is not False,
        )
        if row["parts_missing"] is False:
            is_graded = problem.plan.has_labels(position)
            kind = "whole" if is_graded else kind_of(problem.plan.tested_dtype(position))
            offer.bin[0] = 1
            offer.lower = keys_for(problem, position, best[f"lower {kind}"])
            offer.upper = keys_for(problem, position, best[f"upper {kind}"])
        if row["others"] is not None:
            codes = {text: code for code, text in enumerate(self._texts(position), 1)}
            members = [
                2 * codes[text] + right
                for right, side in enumerate([row["categories"] or [], row["others"]])
                for text in side
            ]
            offer.members[0] = np.sort(
                members + [int(not row["missing_left"])] * (row["missing"] > 0)
            )
        return offer

    def _texts(self, position: int) -> list[str]:
        return list(self.problem.dictionaries[position].cast(pa.large_string()).to_pylist())

    def _branch(self, split: Splits, *, multiway: bool) -> pl.Expr:
        plan, position = self.problem.plan, int(split.feature[0])
        if plan.imposed and plan.imposed.fails is not None and position == len(plan.columns):
            return (plan.imposed.fails.cast(pl.Int64) + 1).fill_null(0)
        if not self.problem.ordered[position]:
            known = plan.texts(position).cast(pl.Enum(self._texts(position)), strict=False)
            code = (known.to_physical().cast(pl.Int64) + 1).fill_null(0)
            if multiway:
                return code
            return (code * 2 + 1).is_in(split.members[0].tolist()).cast(pl.Int64)
        [values] = value_columns(plan, position).values()
        above = (
            values > pl.lit(values_of(self.problem, position, split.lower)).first()
            if split.bin[0]
            else pl.when(values.is_not_null()).then(True)
        )
        return (above.cast(pl.Int64) + multiway).fill_null(
            int(not (multiway or split.missing_left[0]))
        )

    def route(self, tree: GrowingTree, nodes: Ints, kept: Ints, *, multiway: bool) -> Ints:
        children = []
        for node, address in zip(nodes.tolist(), tree.addresses(nodes).tolist(), strict=True):
            rows = self.nodes.pop(address)
            branch = self._branch(tree.splits[np.array([node])], multiway=multiway)
            self.tests[node] = rows, branch
            taken = rows.frame(branch.alias("branch")).select(pl.col("branch").unique())
            for code in taken.collect()["branch"] if multiway else (0, 1):
                children.append(int(address_of(node, code)))
                self.nodes[children[-1]] = rows.narrowed(branch == code)
        return np.sort(children)

    def spread(self, lacking: Ints, children: Ints, shares: Floats) -> None:
        for child, share in zip(children.tolist(), shares.tolist(), strict=True):
            if child - child % BRANCHES in lacking:
                rows, branch = self.tests[child // BRANCHES - 1]
                self.nodes[child] = rows.narrowed(
                    branch.is_in([0, child % BRANCHES]),
                    pl.when(branch == 0).then(share).otherwise(1.0),
                )
