"""What a tree answers for rows in memory: a node's own answer, or a blend for a spread row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from plentropy._core.roles import class_names
from plentropy._core.series import indices, where
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import class_position, require_classes
from plentropy.predict.native import node_positions
from plentropy.predict.routes import routes_of
from plentropy.predict.walk import MAX_PIECES, Block, blocks

BLEND_CELLS = 4_000_000


@dataclass(frozen=True)
class Answer:
    """One output column."""

    of_nodes: pl.Series
    """The answer for a whole row, by node position, under the output's name."""
    of_blends: Callable[[pl.Series], pl.Series] | None = None
    """The answer from an Array of blended values. None if spread rows get their node's."""


def prediction(table: NodeTable) -> Answer:
    header = table.header
    dtype = header.prediction_dtype
    of_nodes = table.frame["prediction"].cast(dtype)
    if header.classes is None:
        return Answer(of_nodes, lambda blends: blends.arr.first().cast(dtype))
    labels = header.classes.cast(dtype)
    weights = pl.Series(header.class_weights or [1.0] * len(labels), dtype=pl.Float64)
    tie = header.label_tolerance

    def first_largest(blends: pl.Series) -> pl.Series:
        shape = (len(blends), len(labels))
        cells = indices(len(blends) * len(labels))
        scores = (blends.explode() * weights[cells % len(labels)]).reshape(shape)
        floors = scores.arr.max() - scores.arr.sum() * tie
        beaten = (scores.explode() < floors[cells // len(labels)]).cast(pl.UInt32)
        return labels[(cells % len(labels) + beaten * len(labels)).reshape(shape).arr.min()]

    return Answer(of_nodes, first_largest)


def probability(table: NodeTable, label: object = None) -> Answer:
    of_nodes = table.frame["probabilities"].alias("probability")
    if label is not None:
        position = class_position(table.header, label)
        return Answer(of_nodes.list.get(position), lambda blends: blends.arr.get(position))
    names = class_names(require_classes(table.header))

    def as_struct(arrays: pl.Series) -> pl.Series:
        return arrays.arr.to_struct(names)

    return Answer(as_struct(of_nodes.list.to_array(len(names))), as_struct)


def node_id(table: NodeTable) -> Answer:
    return Answer(table.frame["node_id"])


def rule(table: NodeTable) -> Answer:
    from plentropy.nodes.rules import node_rules

    return Answer(node_rules(table).alias("rule"))


class Scorer:
    """Gives several answers from one walk."""

    def __init__(self, table: NodeTable, answers: Sequence[Answer]) -> None:
        self.routes, self._table, self._answers = routes_of(table), table, answers
        self.blends = any(each.of_blends for each in answers) and self.routes.spreads.height > 0
        self._width = 1 if table.header.classes is None else len(table.header.classes)
        self._values = self._blended_values() if self.blends else pl.DataFrame()

    def __call__(self, frame: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
        """Return each row's node position, and a column per answer."""
        frame, reading = self.routes.prepared(frame)
        if not self.blends and (native := node_positions(self.routes, reading)) is not None:
            nodes = frame.select(native).to_series()
            return nodes, [answer.of_nodes[nodes] for answer in self._answers]
        return self._walked(frame)

    def _walked(self, frame: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
        found, spread_rows, start = [], [], 0
        blended: list[list[pl.Series]] = [[] for _ in self._answers]
        for block in blocks(self.routes, frame):
            found.append(nodes := block.descend())
            if self.blends and (spread := block.is_spread(block.rows, nodes)) is not None:
                rows = where(spread)
                spread_rows.append(rows + start)
                for blends in self._blend(block, rows, nodes[rows]):
                    for parts, answer in zip(blended, self._answers, strict=True):
                        if answer.of_blends:
                            parts.append(answer.of_blends(blends))
            start += block.height
        nodes = sources = pl.concat(found, rechunk=True)
        if spread_rows:
            # Blended answers are listed after the nodes' own, so that one gather serves all rows.
            rows, size = pl.concat(spread_rows, rechunk=True), self.routes.size
            after = indices(len(rows)) + size
            sources = nodes.clone().scatter(rows, after)
        return nodes, [
            pl.concat([answer.of_nodes, *parts], rechunk=True)[sources]
            if parts
            else answer.of_nodes[nodes]
            for parts, answer in zip(blended, self._answers, strict=True)
        ]

    def _blended_values(self) -> pl.DataFrame:
        """What is blended, as (node, place, value), without the zeros."""
        nodes = self._table.frame
        regression = self._table.header.classes is None
        values = nodes["prediction"] if regression else nodes["probabilities"].explode()
        cells = (values != 0).arg_true()
        return pl.DataFrame(
            {"node": cells // self._width, "place": cells % self._width, "value": values[cells]}
        )

    def _blend(self, block: Block, rows: pl.Series, nodes: pl.Series) -> Iterator[pl.Series]:
        """Yield the blended values of the spread `rows`, in order, a bounded number at a time."""
        width = self._width
        limit = max(1, min(MAX_PIECES, BLEND_CELLS // width))
        entries = pl.DataFrame({"row": rows, "node": nodes}).with_columns(share=1.0)
        for some in entries.iter_slices(limit):
            ranks = indices(some.height)
            first_cell = (block.rows * 0).scatter(some["row"], ranks * width)
            sums = pl.zeros(some.height * width, eager=True)
            for pieces in block.spread(some, limit):
                added = (
                    pieces.with_columns(cell=first_cell[pieces["row"]])
                    .lazy()
                    .join(self._values.lazy(), on="node", maintain_order="left")
                    .group_by(pl.col("cell") + pl.col("place"))
                    .agg((pl.col("share") * pl.col("value")).sum())
                    .collect(engine="in-memory")
                )
                sums.scatter(added["cell"], sums[added["cell"]] + added["share"])
            yield sums.reshape((some.height, width))
