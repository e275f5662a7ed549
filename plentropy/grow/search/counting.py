"""What the searches ask of one partition: sums over its rows, or a few of the rows themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    batches,
    numbered,
    run_lengths,
    run_numbers,
)
from plentropy._core.threads import in_threads
from plentropy.grow.dataset.encode import Part
from plentropy.grow.dataset.entries import LONG_RUN, Entries
from plentropy.grow.quantiles import CELLS, cells
from plentropy.grow.targets import NodeStats, Sample, Target
from plentropy.grow.targets.base import Measure


def sum_by(
    slot: Ints, slots: int, target: Target, sample: Sample, measures: Sequence[Array | None]
) -> Array:
    """Sums as [measure, class, slot]. Plain counts stay integers."""
    keys = sample.y * np.intp(slots) + slot if target.labelled else slot
    sums = [np.bincount(keys, measure, target.layers * slots) for measure in measures]
    return np.array(sums).reshape(len(sums), target.layers, slots)


def sum_runs(
    bounds: Ints, target: Target, sample: Sample, measure: Measure, centres: Floats | None
) -> Array:
    """`sum_by` for entries that lie node by node."""
    lengths = run_lengths(bounds)
    if target.labelled and (target.layers > 2 or bounds[-1] < LONG_RUN * 8):
        return sum_by(run_numbers(bounds), len(lengths), target, sample, measure(sample, 0.0))
    measures = measure(sample, 0.0 if centres is None else centres.repeat(lengths))
    filled = lengths.nonzero()[0]
    sums, starts = np.zeros((len(measures), target.layers, len(lengths))), bounds[filled]
    for totals, values in zip(sums, measures, strict=True):
        if target.layers == 1:
            totals[0, filled] = (
                lengths[filled] if values is None else np.add.reduceat(values, starts)
            )
        elif values is None:
            totals[1, filled] = np.add.reduceat(sample.y, starts, dtype=np.uint32)
            totals[0] = lengths - totals[1]
        else:
            totals[1, filled] = np.add.reduceat(second := values * sample.y, starts)
            totals[0, filled] = np.add.reduceat(values - second, starts)
    return sums


def total(
    part: Part, addresses: Ints, target: Target, measure: Measure, centres: Floats | None
) -> Array:
    entries = part.entries.select(addresses)
    return sum_runs(entries.bounds, target, part.sample(entries), measure, centres)


@dataclass
class NodeBatch:
    """Some nodes, as a partition needs to know them."""

    addresses: Ints
    centres: Floats
    target: Target
    block_values: int
    whole_rows: bool = False

    def measured(
        self, part: Part, *, bounding: bool = False
    ) -> tuple[Entries, Sample, list[Array | None]]:
        entries = part.entries.select(self.addresses)
        sample, target = part.sample(entries), self.target
        centres = 0.0 if target.labelled else self.centres.repeat(entries.lengths)
        measure = target.bounding_measures if bounding else target.measures
        return entries, sample, measure(sample, centres)


@dataclass
class Grid:
    """A node's row of a count table: for each of some features, its coarse bins or categories."""

    features: Ints
    shifts: Ints
    bounds: Ints

    def cells(self, bins: Array, shifts: Array) -> Array:
        """Rounding up leaves the missing values alone in cell 0."""
        shifts = shifts.astype(bins.dtype)
        return np.asarray((bins + ((1 << shifts) - 1).astype(bins.dtype)) >> shifts)


def sum_sparsely(keys: Ints, size: int, measures: Sequence[Array | None]) -> tuple[Ints, Array]:
    """The keys that occur, which lie below `size`, and their sums as [measure, key]."""
    if size <= len(keys):
        sums = np.array([np.bincount(keys, measure, size) for measure in measures])
        return (distinct := sums[0].nonzero()[0]), sums[:, distinct]
    distinct, place = numbered(keys, size)
    return distinct, np.array([np.bincount(place, measure, len(distinct)) for measure in measures])


def count_categories(
    part: Part, request: NodeBatch, features: Ints, codes: int
) -> tuple[Ints, Array]:
    """Sums for each (feature, node, code, class) that occurs, packed into a key in that order."""
    entries, sample, measures = request.measured(part)
    layers, lanes = request.target.layers, len(request.addresses) * codes
    keys = part.bins_of(features, entries.rows).astype(np.intp)
    keys += run_numbers(entries.bounds) * codes
    keys += np.arange(len(features))[:, None] * lanes
    if request.target.labelled:
        keys *= layers
        keys += sample.y
    tiled = [None if each is None else np.tile(each, len(features)) for each in measures]
    return sum_sparsely(keys.ravel(), len(features) * lanes * layers, tiled)


def count_points(part: Part, addresses: Ints, stats: NodeStats) -> tuple[Ints, Array]:
    """The summed `quantiles.cells` of some leaves."""
    entries = Entries.joined([part.entries, *part.state]).select(addresses)
    keys, measures = cells(run_numbers(entries.bounds), part.sample(entries), stats)
    return sum_sparsely(keys, len(addresses) * CELLS, measures)


def merged(counts: Iterable[tuple[Ints, Array]], size: int) -> tuple[Ints, Array]:
    """Add up results of `sum_sparsely`, holding not much more than the total."""

    def merge(some: list[tuple[Ints, Array]]) -> tuple[Ints, Array]:
        if len(some) == 1:
            return some[0]
        keys, sums = (np.concatenate(each, axis=-1) for each in zip(*some, strict=True))
        keys, total = sum_sparsely(keys, size, list(sums))
        return keys, total.astype(sums.dtype, copy=False)

    held: list[tuple[Ints, Array]] = []
    for counted in counts:
        held.append(counted)
        if sum(len(keys) for keys, _ in held) > 2 * len(held[0][0]) + (1 << 21):
            held = [merge(held)]
    return merge(held)


def fetch(
    part: Part, addresses: Ints, lanes: Grid, wanted: Flags, block_values: int
) -> list[tuple[Ints, Array, Ints, Sample]]:
    """The entries in the `wanted` cells of some lanes, as (cell, bin, key, outcome).

    `lanes` has a stretch of cells for each of `addresses`, in which a node may repeat.
    """
    runs, lengths = part.entries.find(addresses)
    present, cells = lengths.nonzero()[0], wanted.nonzero()[0]
    # Most entries lie outside their lane's first and last wanted cell, which is quick to see.
    ends = cells.searchsorted(lanes.bounds)
    least = (cells[ends[:-1]] - lanes.bounds[:-1] - 1 << lanes.shifts) + 1
    span = (cells[ends[1:] - 1] - lanes.bounds[:-1] << lanes.shifts) - least
    least, span = least.astype(part.bins.dtype), span.astype(part.bins.dtype)

    def scan(batch: slice) -> tuple[Ints, Array, Ints, Sample]:
        own = present[batch]
        entries = part.entries.runs(runs[own], sizes := lengths[own], addresses[own])
        bins = part.bins_at(lanes.features[own], entries)
        at = (bins - least[own].repeat(sizes) <= span[own].repeat(sizes)).nonzero()[0]
        bins, lane = bins.take(at), own.repeat(run_lengths(at.searchsorted(entries.bounds)))
        cell = lanes.bounds.take(lane) + lanes.cells(bins, lanes.shifts.take(lane))
        if len(kept := wanted.take(cell).nonzero()[0]) < len(at):
            at, bins, lane, cell = (each.take(kept) for each in (at, bins, lane, cell))
        rows = entries.rows.take(at)
        shares = None if entries.shares is None else entries.shares.take(at)
        keys = part.keys(lanes.features.take(lane), rows, bins)
        return cell, bins, keys, part.outcome.of(rows, shares)

    return in_threads(scan, batches(lengths[present], block_values))
