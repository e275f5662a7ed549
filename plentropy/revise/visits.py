"""Rows at nodes: the one pass that tells what some labelled rows say about a fitted tree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints
from plentropy.grow.dataset.options import Options
from plentropy.grow.quantiles import CELLS, Points, cells
from plentropy.grow.search.counting import merged, sum_by, sum_sparsely
from plentropy.grow.targets import NodeStats, Sample, Target, target_for
from plentropy.grow.targets.base import Measure
from plentropy.grow.targets.classes import Classes
from plentropy.nodes.links import Links
from plentropy.nodes.schema import Header, NodeTable
from plentropy.nodes.shape import as_matrix, label_positions
from plentropy.predict.labelled import Labelled
from plentropy.predict.walk import end_positions


def options_of(header: Header, **changes: Any) -> Options:
    """Those of the fit, as far as the table holds them."""
    known = {each.name for each in fields(Options) if each.metadata.get("stored", True)}
    stored = {
        name: value for name, value in header.options.items() if name in known and value is not None
    }
    stored["task"] = "regression" if header.classes is None else "classification"
    if header.classes is not None:
        stored["positive"] = None if header.positive is None else header.classes[header.positive]
    return Options(**stored | changes)


class Visits:
    """`rows` is read once for each pass: twice for a numeric target. Nothing else is held.

    Where the rows come in groups, each group has its own copy of the nodes, one after the other.
    """

    def __init__(
        self,
        table: NodeTable,
        rows: Iterable[Labelled],
        *,
        class_weights: bool = True,
        new_classes: bool = False,
    ) -> None:
        """With `new_classes`, labels that the tree never saw count as one more class."""
        header = table.header
        self.table, self.rows, self.new_classes = table, rows, new_classes
        self.links = Links.of(table.frame)
        options = options_of(header, weight="weight", first_split=None)
        weights = header.class_weights if class_weights else None
        self.target: Target = target_for(
            options,
            header.classes is None,
            1 if header.classes is None else len(header.classes) + new_classes,
            weights,
        )
        self.groups = pl.Series(dtype=pl.Null)
        self._scales: tuple[float, float] | None = None

    @property
    def scales(self) -> tuple[float, float]:
        """Powers of two that multiply the weights and divide the target, to keep squares finite."""
        assert self._scales is not None
        return self._scales

    def stops(self) -> Iterator[tuple[Labelled, Ints, Ints, Sample]]:
        """For each batch: the row, node and outcome of each piece of a row where it stops."""
        return iter(self._held) if isinstance(self.rows, list) else self._walked()

    @cached_property
    def _held(self) -> list[tuple[Labelled, Ints, Ints, Sample]]:
        """Rows that are in memory anyway walk the tree only once."""
        return list(self._walked())

    def _walked(self) -> Iterator[tuple[Labelled, Ints, Ints, Sample]]:
        for batch in self.rows:
            y = batch.target if batch.exposure is None else batch.target / batch.exposure
            if self._scales is None:
                weight, size = (
                    2.0 ** float(np.frexp(np.abs(each).max())[1] - 1) for each in (batch.weight, y)
                )
                self._scales = 1 / weight, 1.0 if self.target.labelled else size
            row, node, share = end_positions(self.table, batch.features)
            if self.target.labelled and self.new_classes:
                y = np.minimum(y, self.target.layers - 1)
            elif self.target.labelled:
                # A class that the tree never saw costs the same under every subtree.
                known = y[row] < self.target.layers
                row, node, share = row[known], node[known], share[known]
            sample = Sample(
                y if self.target.labelled else y / self.scales[1],
                batch.rows,
                batch.weight * self.scales[0],
                batch.exposure,
            )
            yield batch, row, node.astype(np.intp), sample.of(row, share)

    def _group_of(self, keys: pl.Series) -> Array:
        if not isinstance(keys.dtype, pl.Struct):
            return np.zeros(len(keys), np.intp)
        self.groups = pl.concat(
            [self.groups.cast(keys.dtype), keys.unique(maintain_order=True)]
        ).unique(maintain_order=True)
        numbers = self.groups.to_frame("key").with_row_index()
        return (
            keys.to_frame("key")
            .join(numbers, "key", nulls_equal=True, maintain_order="left")["index"]
            .to_numpy()
            .astype(np.intp)
        )

    def _total(self, through: bool, measure: Measure, centres: Floats | None) -> Array:
        size, sums = len(self.links), np.zeros((1, 1, 0))
        for batch, row, node, sample in self.stops():
            first = self._group_of(batch.group).take(row) * size
            slots = max(1, len(self.groups)) * size
            sums = np.pad(sums, ((0, 0), (0, 0), (0, slots - sums.shape[-1])))
            while True:
                measures = measure(sample, 0.0 if centres is None else centres.take(first + node))
                sums = sums + sum_by(first + node, slots, self.target, sample, measures)
                # Sums about each node's own centre cannot be added up the tree afterwards.
                if centres is None or not through or not len(above := node.nonzero()[0]):
                    break
                node = self.links.parent.take(node.take(above))
                first = first.take(above)
                sample = sample.of(above)
        if centres is not None or not through:
            return sums
        return self.links.over_subtrees(sums.reshape(*sums.shape[:2], -1, size)).reshape(sums.shape)

    @cached_property
    def reaching(self) -> NodeStats:
        return self.target.describe(partial(self._total, True))

    @cached_property
    def stopping(self) -> NodeStats:
        return self.target.describe(partial(self._total, False))

    def points(self) -> Points:
        stats, size = self.reaching, len(self.links)
        counts = (cells(node, sample, stats) for _, _, node, sample in self.stops())
        return Points.of(
            np.arange(size),
            stats,
            *merged(
                (sum_sparsely(keys, size * CELLS, each) for keys, each in counts), size * CELLS
            ),
        )

    def risk(self, stats: NodeStats, risk: str, nodes: Ints | slice = slice(None)) -> Floats:
        """The loss, in the data's weights, of giving such rows the answers of `nodes`."""
        table, target, (weight_scale, target_scale) = self.table, self.target, self.scales
        if not isinstance(target, Classes):
            answers = table.frame["prediction"].to_numpy()[nodes, None] / target_scale
            return target.loss(stats, answers) / weight_scale
        if risk == "log_loss":
            return target.loss(stats, as_matrix(table.frame["probabilities"])[nodes]) / weight_scale
        label = label_positions(table)[nodes]
        if (costs := table.header.costs) is None:
            lost: Floats = stats.weight - stats.amounts[label, np.arange(len(label))]
        else:
            lost = (target.plain_totals(stats) * np.array(costs).T[label]).sum(axis=1)
        return lost / weight_scale

    def saved(self, risk: str) -> tuple[Floats, Floats]:
        """Each node's risk as a leaf, and by how much its split alone lowers that."""
        as_leaf = self.risk(self.reaching, risk)
        as_split = self.links.of_children(as_leaf)
        if (self.reaching.rows - self.links.of_children(self.reaching.rows) > 1e-9)[
            self.links.is_split
        ].any():
            as_split += self.risk(self.stopping, risk)
        return as_leaf, (as_leaf - as_split) * self.links.is_split
