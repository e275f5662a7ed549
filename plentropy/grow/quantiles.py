"""The spread of a numeric target in each node, for `Tree.predict_quantile`.

Each leaf's rows are summed into *points*: narrow cells about its mean, each with its weight and
mean value. Points add up over partitions and do not depend on the order of the rows, and a split's
points are those of its leaves.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import Array, Floats, Ints, Record, run_bounds, stable_order
from plentropy.grow.targets import NodeStats, Sample
from plentropy.grow.targets.base import times
from plentropy.measures.formulas import TINY
from plentropy.nodes.links import Links
from plentropy.nodes.schema import QUANTILE_LEVELS

CELLS = 512
BORROWED_ROWS = 16.0
"""A node's quantiles count its parent's as this many rows of its own."""
ROWS_PER_BIT = 2.0
"""A split was chosen for leaving its own rows close together, so new rows lie wider apart. Each
bit that chose its feature adds this many rows' worth of variance."""


@dataclass
class Points(Record):
    node: Ints
    value: Floats
    weight: Floats

    @classmethod
    def of(cls, nodes: Ints, stats: NodeStats, keys: Ints, sums: Array) -> Points:
        """From summed `cells`."""
        slot = keys // CELLS
        return cls(nodes[slot], stats.centre[slot] + sums[1] / sums[0], sums[0].astype(float))


def cells(slot: Ints, sample: Sample, stats: NodeStats) -> tuple[Ints, list[Floats]]:
    """The key of each row's cell, and its weight and weight × residual."""
    residual = sample.y - stats.centre.take(slot)
    spread = np.sqrt(stats.cost / (stats.weight + TINY)).take(slot) + TINY
    # The offset keeps a value that equals the mean away from a cell's edge.
    cell = (residual / (np.abs(residual) + spread) + 1) * (CELLS / 2 - 1) + 1 / math.pi
    return slot * CELLS + cell.astype(np.intp), [sample.mass, times(sample.mass, residual)]


def quantiles(
    points: Points, stats: NodeStats, links: Links, answers: Floats, features: int
) -> Floats:
    """A row of `QUANTILE_LEVELS` for each node."""
    points = points[points.value.argsort()]
    node, rows = points.node.copy(), np.maximum(1.0, stats.weight * stats.evidence)
    own, depth = np.zeros((len(links), len(QUANTILE_LEVELS))), links.depth[points.node]
    for level in range(int(depth.max()), -1, -1):
        at = (depth >= level).nonzero()[0]
        at = at.take(stable_order(node.take(at)))
        bounds = run_bounds(node.take(at))
        nodes, value = node[at[bounds[:-1]]], points.value.take(at)
        through = (points.weight.take(at) / stats.weight.take(node.take(at))).cumsum()
        # The k-th of n values lies above a new one with probability k / (n + 1).
        rank = np.clip(np.outer(rows[nodes] + 1, QUANTILE_LEVELS), 1, rows[nodes, None])
        ends = [
            (np.floor(rank) + step - 0.5) / rows[nodes, None] + np.arange(len(nodes))[:, None]
            for step in (0, 1)
        ]
        low, high = (
            value[np.minimum(through.searchsorted(end - 1e-9), bounds[1:, None] - 1)]
            for end in ends
        )
        own[nodes] = low + (high - low) * (rank % 1)
        node[at] = links.parent.take(node.take(at))
    optimism = np.zeros(len(links))
    for layer in links.levels[1:]:
        parent = links.parent[layer]
        trust = (rows[layer] / (rows[layer] + BORROWED_ROWS) * (stats.weight[layer] > 0))[:, None]
        borrowed = own[parent] + answers[layer] - answers[parent]
        own[layer] = borrowed + trust * (own[layer] - borrowed)
        optimism[layer] = optimism[parent] + ROWS_PER_BIT * math.log2(features) / rows[parent]
    return np.clip(
        answers + (own - answers) * np.sqrt(1 + optimism)[:, None],
        points.value[0],
        points.value[-1],
    )
