"""Rows that end at several nodes: in pieces where a value is missing, or in each tree of a sum."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Flags, Floats, Ints, bounds_of, ranges
from plentropy.predict.inputs import lacking
from plentropy.predict.routes import Routes
from plentropy.predict.walk import Ends

FEW_VALUES = 4


@dataclass(frozen=True, eq=False)
class NodeValues:
    """Numbers that add up over a row's ends."""

    lines: Floats
    """A line for each number, with an item for each node."""

    @cached_property
    def sparse(self) -> tuple[Ints, Ints, Floats]:
        """Without the zeros, by node: where each node's run starts, the lines and the values."""
        nodes, lines = np.nonzero(self.lines.T)
        bounds = bounds_of(np.bincount(nodes, minlength=self.lines.shape[1]))
        return bounds, lines, self.lines[lines, nodes]


@dataclass(frozen=True)
class Pieces:
    """Some `rows` of a frame, each spread over its `ends`."""

    lacking_in_frame: Callable[[str], Flags]
    rows: Ints
    ends: Ends

    def total(self, values: NodeValues) -> Floats:
        """A line for each of the values, with an item for each row."""
        height, width, (rows, nodes, shares) = len(self.rows), len(values.lines), self.ends
        if width <= FEW_VALUES:
            totals = [np.bincount(rows, line[nodes] * shares, height) for line in values.lines]
            return np.array(totals, np.float64).reshape(width, height)
        bounds, lines, amounts = values.sparse
        counts = bounds[nodes + 1] - bounds[nodes]
        cells = ranges(bounds[nodes], counts)
        targets = lines[cells] * height + rows.repeat(counts)
        total = np.bincount(targets, amounts[cells] * shares.repeat(counts), width * height)
        return total.astype(np.float64, copy=False).reshape(width, height)

    def visits(self) -> Iterator[tuple[Ints, Array]]:
        """Rows, and a node where each ends."""
        yield self.ends.rows, self.ends.nodes

    def lacking(self, feature: str) -> Flags:
        return self.lacking_in_frame(feature)[self.rows]


@dataclass(frozen=True)
class Summands:
    """The rows of `frame`, with their `stops` in each tree of a sum. It serves as `Pieces` do."""

    frame: pl.DataFrame
    routes: Routes
    stops: Array

    def total(self, values: NodeValues) -> Floats:
        total = values.lines[:, :1].repeat(self.stops.shape[1], axis=1)
        if len(self.stops):
            used = np.logical_or.reduceat(values.lines != 0, self.routes.roots, axis=1)
            for line, tree in zip(*np.nonzero(used), strict=True):
                total[line] += values.lines[line].take(self.stops[tree], mode="wrap")
        return total

    def visits(self) -> Iterator[tuple[Ints, Array]]:
        rows = np.arange(self.stops.shape[1])
        return ((rows, nodes) for nodes in self.stops)

    def lacking(self, feature: str) -> Flags:
        return lacking(self.frame.get_column(feature))


Mix = Pieces | Summands
