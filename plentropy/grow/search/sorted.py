"""The search for small nodes, and for C4.5: sort each feature's values, and try every cut.

This is the classic exact method. What makes it quick in NumPy is that many nodes are sorted at
once: node, rank and row are packed into one integer, with a row of such integers for each feature.
Every node then covers the same stretch of each row, and one cumulative sum sweeps them all.

Most cuts need no score. With two classes or a number, and no weights, the cuts at one position of
the rows differ only in one sum, and gain is convex in that sum. So its extremes over the
features bound the position's gain, and only the few positions that could win are scored.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Flags, Ints, batches, run_lengths, run_numbers, running
from plentropy._core.threads import in_threads, thread_count
from plentropy.grow.dataset.dataset import Dataset
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.search.contest import Contest
from plentropy.grow.search.counting import sum_by
from plentropy.grow.search.cuts import Lanes, Scored, class_by_class
from plentropy.grow.splits import Offers
from plentropy.grow.targets import Totals


def search_sorted(
    dataset: Dataset, contest: Contest, slots: Ints, addresses: Ints, features: Ints
) -> list[Offers]:
    """The offers of some ordered features. The dataset must be ranked."""
    problem, entries = dataset.problem, dataset.part.entries.select(addresses)
    # A lane with missing values has a total for each class.
    sizes = entries.lengths + problem.target.layers * problem.missing.any() // 4
    values = int(sizes.sum()) * len(features)
    room = min(
        problem.tuning.block_values,
        max(values // thread_count() + 1, problem.tuning.threaded_values),
    )
    if values <= room // 8:
        return [_search_block(dataset, contest, slots, entries, features)]
    gaps = problem.missing[features] > 0
    blocks = [
        (nodes, some[first : first + step])
        for some in filter(len, [features[gaps], features[~gaps]])
        for nodes in batches(sizes, max(room // len(some), min(room, sizes.max())))
        for step in [-(-len(some) // max(1, round(len(some) * sizes[nodes].sum() / room)))]
        for first in range(0, len(some), step)
    ]

    def search(block: tuple[slice, Ints]) -> Offers:
        nodes, some = block
        own = entries.runs(
            np.arange(nodes.start, nodes.stop), entries.lengths[nodes], addresses[nodes]
        )
        return _search_block(dataset, contest, slots[nodes], own, some)

    return in_threads(search, blocks, worthwhile=values > problem.tuning.threaded_values)


def _search_block(
    dataset: Dataset, contest: Contest, slots: Ints, entries: Entries, features: Ints
) -> Offers:
    part, target, bounds = dataset.part, contest.target, entries.bounds
    sample, node = part.sample(entries), run_numbers(bounds)
    measures = target.measures(
        sample, 0.0 if target.labelled else contest.stats.centre[slots].take(node)
    )
    # Where a row is nothing but its class, the class rides along in place of the row.
    is_plain = target.labelled and not target.has_weights and measures[0] is None
    rider = sample.y if is_plain else np.arange(len(node))
    rider_bits = ((target.layers if is_plain else len(node)) - 1).bit_length()
    rank_bits = int(dataset.bins.sizes[features].max()).bit_length()
    dtype = np.uint32 if rider_bits + rank_bits + (len(slots) - 1).bit_length() <= 32 else np.uint64

    ranks = part.bins_of(features, entries.rows)
    missing = None
    if contest.problem.missing[features].any() and len(
        lacking := (ranks == 0).ravel().nonzero()[0]
    ):
        row, entry = np.divmod(lacking, len(node))
        own_measures = [None if each is None else each.take(entry) for each in measures]
        sums = sum_by(
            row * len(slots) + node[entry],
            len(features) * len(slots),
            target,
            sample.of(entry),
            own_measures,
        )
        missing = target.totals(sums.reshape(*sums.shape[:2], len(features), len(slots)))

    keys = np.left_shift(ranks, rider_bits, dtype=dtype)
    keys |= (node << (rank_bits + rider_bits) | rider).astype(dtype)
    keys.sort()
    riders = (keys & dtype((1 << rider_bits) - 1)).view(f"i{keys.itemsize}")
    keys >>= dtype(rider_bits)
    is_cut = np.zeros(keys.shape, bool)
    np.not_equal(keys[:, :-1], keys[:, 1:], out=is_cut[:, :-1])

    lanes = Lanes(contest, features[:, None], slots[None], bounds, missing)
    order = None if is_plain else riders.astype(np.intp, copy=False)
    is_large = len(features) > 2 and keys.size > contest.problem.tuning.block_values // 32
    if is_large and missing is None and measures[0] is None and _can_screen(contest):
        offers, at = _screened(lanes, is_cut, riders if order is None else measures[-1], order)
    else:
        offers, _, at = lanes.offers(
            sweep(lanes, is_cut, riders if is_plain else sample.y, measures, order)
        )
    offers.bin, above = (
        (keys.take(place) & dtype((1 << rank_bits) - 1)).astype(np.intp) for place in (at, at + 1)
    )
    offers.lower = dataset.bins.keys(offers.feature, offers.bin)
    offers.upper = dataset.bins.keys(offers.feature, above)
    return offers


def _can_screen(contest: Contest) -> bool:
    """Whether a cut is told by its rows and one sum, and only its gain decides if it may win."""
    target, is_free = contest.target, contest.problem.directions is None and contest.only is None
    return is_free and contest.rules_out and target.sorts_exactly and not target.has_weights


def _screened(lanes: Lanes, is_cut: Flags, each: Array, order: Ints | None) -> tuple[Offers, Ints]:
    """Offers and their flat positions. `each` is the sorted classes, or residuals to `order`."""
    contest, bounds = lanes.contest, lanes.bounds
    rows = np.arange(1, bounds[-1] + 1) - bounds[:-1].repeat(lanes.lengths)
    if order is None:
        sums = np.add.accumulate(each, axis=-1, dtype=np.int32)
        start = np.append(0, sums[0, bounds[1:-1] - 1]).repeat(lanes.lengths)
    else:
        sums, start = running(each, bounds, order), np.zeros(len(rows))

    def left(sums: Array, at: Ints | slice) -> Totals:
        return contest.target.of_one_sum(rows[at], sums - start[at])

    low, high = sums.min(axis=0), sums.max(axis=0)
    has_cut: Flags = np.logical_and.reduce(is_cut)
    if not has_cut.all():
        has_cut, above, below = np.logical_or.reduce(is_cut), sums - low, high - sums
        above *= is_cut
        below *= is_cut
        low, high = high - below.max(axis=0), low + above.max(axis=0)
    [extremes] = lanes.score(left(np.array([low, high]), slice(None)), has_cut)
    gain = np.maximum(*extremes.gain)
    needed = contest.least_useful(lanes.fact, lanes.best(gain)[None])
    may_win = (gain >= needed.repeat(lanes.lengths)) & (gain > -np.inf)
    may_win[bounds[:-1]] = True  # No lane may be empty.
    kept = may_win.nonzero()[0]
    few = lanes.within(kept.searchsorted(bounds))
    offers, _, at = few.offers(few.score(left(sums.take(kept, -1), kept), is_cut.take(kept, -1)))
    feature, place = np.divmod(at, len(kept))
    return offers, feature * len(rows) + kept.take(place)


def sweep(
    lanes: Lanes,
    is_cut: Flags,
    y: Array,
    measures: Sequence[Any],
    order: Ints | None = None,
    before: Totals | None = None,
) -> list[Scored]:
    """Score the cut after each of some sorted entries. `order` sorts `y` and `measures`."""
    target, bounds = lanes.contest.target, lanes.bounds
    each_rows, each_weight, each_amount = target.singly(y, measures)
    if each_rows is None:
        rows = np.arange(1, bounds[-1] + 1) - bounds[:-1].repeat(run_lengths(bounds))
    else:
        rows = running(each_rows, bounds, order)
    weight = rows if each_weight is each_rows else running(each_weight, bounds, order)
    if not target.labelled:
        return lanes.score(
            Totals(rows, weight, running(each_amount, bounds, order)[None]), is_cut, before
        )
    if target.layers > lanes.contest.problem.tuning.dense_classes:
        label, each = (
            values if order is None or values is None else values.take(order)
            for values in (y, each_amount)
        )
        left = Totals(rows, weight, np.zeros((0, *is_cut.shape)))
        return lanes.score(
            left, is_cut, before, class_by_class(target.criterion, label, each, bounds)
        )
    amounts = np.empty((target.layers, *is_cut.shape), weight.dtype)
    amounts[0] = weight
    for label in range(1, target.layers):
        members = y if target.layers == 2 else y == label
        amounts[label] = running(
            members if each_amount is None else each_amount * members, bounds, order
        )
        amounts[0] -= amounts[label]
    return lanes.score(Totals(rows, weight, amounts), is_cut, before)
