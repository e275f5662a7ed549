"""The best split of a categorical feature: a branch for each category, or two subsets of them.

For two classes or a number, the best subset is a prefix of the categories sorted by their mean
(Fisher, 1958; Breiman and others, 1984). Otherwise every subset of a few categories is tried, and
many are sorted by the share of each of the node's heaviest classes in turn. Missing values are one
more category, with code 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from plentropy._core.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    batches,
    bounds_of,
    distinct,
    numbered,
    ranges,
    run_bounds,
    run_lengths,
    run_numbers,
    running,
    stable_order,
)
from plentropy.grow.search.contest import Contest
from plentropy.grow.search.cuts import Lanes, SideTerms, class_by_class
from plentropy.grow.splits import Offers
from plentropy.grow.targets import Totals
from plentropy.measures.formulas import C45_EPSILON, ENTROPY

if TYPE_CHECKING:
    from plentropy.grow.search.refinement import Layout

EXHAUSTIVE_CATEGORIES = 10
RATE_DIGITS = 10
"""Rates are rounded, so that float noise cannot reorder categories that have the same."""


@dataclass
class Pairs:
    """Where classes are many, the weight of each (category, class) that occurs, by category."""

    bounds: Ints
    label: Ints
    weight: Array

    def of(self, categories: Ints) -> Pairs:
        lengths = run_lengths(self.bounds)[categories]
        at = ranges(self.bounds[categories], lengths)
        return Pairs(bounds_of(lengths), self.label[at], self.weight[at])


@dataclass
class Categories:
    """Those that occur in some lanes, in the order of their codes."""

    contest: Contest
    feature: Ints
    slot: Ints
    bounds: Ints
    code: Ints
    totals: Totals
    pairs: Pairs | None = None

    @classmethod
    def of_table(cls, contest: Contest, slots: Ints, layout: Layout, sums: Array) -> Categories:
        first = len(layout.single)
        node, cell = np.nonzero(sums[0, :, :, first:].any(axis=0))
        place = layout.place[cell := cell + first]
        bounds = run_bounds(node, place)
        lanes = layout.grid.features[place[bounds[:-1]]], slots[node[bounds[:-1]]]
        return cls(
            contest,
            *lanes,
            bounds,
            cell - layout.grid.bounds[place],
            contest.target.totals(sums[:, :, node, cell]),
        )

    @classmethod
    def of_keys(
        cls, contest: Contest, slots: Ints, features: Ints, codes: int, keys: Ints, sums: Array
    ) -> Categories:
        """From `counting.count_categories`."""
        target = contest.target
        category, label = np.divmod(keys, target.layers)
        runs = run_bounds(category)
        lane, code = np.divmod(category[runs[:-1]], codes)
        bounds, pairs = run_bounds(lane), None
        if target.layers <= contest.problem.tuning.dense_classes:
            dense = np.zeros((len(sums), target.layers, len(code)), sums.dtype)
            dense[:, label, run_numbers(runs)] = sums
            totals = target.totals(dense)
        else:
            rows, weight, _ = target.singly(label, list(sums))
            pairs = Pairs(runs, label, weight)
            totals = Totals(
                rows, weight if target.weighted else rows, np.zeros((0, len(keys)))
            ).map(lambda values: np.add.reduceat(values, runs[:-1], axis=-1))
        place, node = np.divmod(lane[bounds[:-1]], len(slots))
        return cls(contest, features[place], slots[node], bounds, code, totals, pairs)

    @property
    def sizes(self) -> Ints:
        return run_lengths(self.bounds)

    def only(self, lanes: Ints) -> Categories:
        if len(lanes) == len(self.slot):
            return self
        at = ranges(self.bounds[lanes], sizes := self.sizes[lanes])
        return Categories(
            self.contest,
            self.feature[lanes],
            self.slot[lanes],
            bounds_of(sizes),
            self.code[at],
            self.totals[at],
            self.pairs and self.pairs.of(at),
        )

    def missing_rows(self, lanes: Ints | slice) -> Floats:
        first = self.bounds[:-1][lanes]
        return (self.totals.rows[first] * (self.code[first] == 0)).astype(float)  # type: ignore[no-any-return]

    def with_members(self, offers: Offers, lanes: Ints, cells: Ints, right: Flags) -> Offers:
        """`right` gives the side of each of `cells`, which are those of `lanes`."""
        offers.options, offers.missing = self.sizes[lanes].astype(float), self.missing_rows(lanes)
        offers.first_member = bounds_of(self.sizes[lanes])[:-1]
        offers.members.fill(self.code[cells] * 2 + right)
        return offers


def search_categories(found: Categories) -> list[Offers]:
    contest, sizes = found.contest, found.sizes
    if contest.algorithm.multiway:
        return [_branch_per_category(found)]
    by_prefix = sizes > (
        1
        if contest.target.sorts_exactly and contest.algorithm.least_rows == 1
        else EXHAUSTIVE_CATEGORIES
    )
    offers = _best_prefix(found.only(by_prefix.nonzero()[0])) if by_prefix.any() else []
    # Lanes of about the same size are padded to one grid of subsets.
    kind = np.where(by_prefix, 0, sizes // 2)
    for half in distinct(kind[kind > 0]).tolist():
        lanes = np.flatnonzero(kind == half)
        classes = (
            contest.target.layers
            if found.pairs is None
            else np.minimum(
                contest.target.layers, run_lengths(found.pairs.bounds[found.bounds])[lanes]
            )
        )
        cells = np.broadcast_to(classes * 4**half, len(lanes))
        offers += [
            _best_subset(found.only(lanes[some]))
            for some in batches(cells, contest.problem.tuning.block_values)
        ]
    return offers


def _branch_per_category(found: Categories) -> Offers:
    contest, totals, starts, known = found.contest, found.totals, found.bounds[:-1], found.code > 0
    target, whole, gaps = contest.target, contest.totals[found.slot], np.flatnonzero(~known[starts])
    missing = whole.map(np.zeros_like)
    missing.rows[gaps] = totals.rows[starts[gaps]]
    missing.weight[gaps] = totals.weight[starts[gaps]]
    if found.pairs is None:
        missing.amounts[:, gaps] = totals.amounts[:, starts[gaps]]
    else:
        lacking = found.pairs.of(starts[gaps])
        missing.amounts[lacking.label, gaps[run_numbers(lacking.bounds)]] = lacking.weight
        totals = replace(
            totals,
            terms=np.add.reduceat(
                target.criterion.term(found.pairs.weight), found.pairs.bounds[:-1]
            ),
        )
    large = known & (totals.rows >= contest.algorithm.least_rows - C45_EPSILON)
    summed = [known, large, target.cost(totals) * known, ENTROPY.term(totals.weight.astype(float))]
    branches, enough, after, terms = np.add.reduceat(np.array(summed), starts, axis=-1)
    offers = Offers.of(
        len(starts),
        feature=found.feature,
        slot=found.slot,
        gain=target.cost(whole - missing) - after,
        missing=missing.rows.astype(float),
        options=branches,
        branch_terms=terms,
    )
    return offers[contest.algorithm.allows_branches(branches, enough)]


def _rates(found: Categories) -> list[Floats]:
    contest, totals, slot = found.contest, found.totals, found.slot.repeat(found.sizes)
    if contest.target.layers <= 2 and found.pairs is None:
        scale = contest.target.scale(contest.stats.cost, contest.stats.weight, contest.stats.centre)
        return [
            totals.amounts[-1] / totals.weight / np.broadcast_to(scale, len(contest.stats))[slot]
        ]
    if found.pairs is None:
        return [
            totals.amounts[label[slot], np.arange(len(slot))] / totals.weight
            for label in contest.heaviest_classes
        ]
    category = run_numbers(found.pairs.bounds)
    return [
        np.bincount(category, found.pairs.weight * (found.pairs.label == label[slot][category]))
        / totals.weight
        for label in contest.heaviest_classes
    ]


def _best_prefix(found: Categories) -> list[Offers]:
    lanes = Lanes(found.contest, found.feature, found.slot, found.bounds, options=found.sizes)
    lane, tried = run_numbers(found.bounds), []
    for rate in _rates(found):
        order = stable_order(lane, np.rint(rate * 10**RATE_DIGITS).astype(np.int64))
        left = found.totals[order].map(lambda values: running(values, found.bounds))
        terms = _prefix_terms(found, found.pairs.of(order)) if found.pairs else None
        [scored] = lanes.score(left, np.ones(1, bool), terms=terms)
        tried.append((order, scored))
    best = np.maximum.reduce([lanes.best(scored.gain) for _, scored in tried])
    taken, offers = np.zeros(len(best), bool), []
    for order, scored in tried:
        # An earlier ordering wins a tie.
        scored.gain[taken.repeat(found.sizes)] = -np.inf
        own, won, at = lanes.offers([scored], best)
        taken[won] = True
        cells = ranges(found.bounds[won], found.sizes[won])
        right = np.empty(len(order), bool)
        right[order[cells]] = cells > at.repeat(found.sizes[won])
        offers.append(found.with_members(own, won, cells, right[cells]))
    return offers


def _prefix_terms(found: Categories, pairs: Pairs) -> SideTerms:
    of_pairs = class_by_class(
        found.contest.target.criterion, pairs.label, pairs.weight, pairs.bounds[found.bounds]
    )

    def side_terms(base: Totals | None, whole: Totals) -> tuple[Floats, Floats]:
        left, right = of_pairs(base, whole)
        return left[pairs.bounds[1:] - 1], right[pairs.bounds[1:] - 1]

    return side_terms


def _best_subset(found: Categories) -> Offers:
    """Try every subset that leaves out the last category. Subset number b holds b's set bits."""
    sizes, lane = found.sizes, run_numbers(found.bounds)
    bit, bits = np.arange(len(lane)) - found.bounds[lane], int(sizes.max()) - 1

    def of_subsets(values: Array, owner: Ints = lane, place: Ints = bit) -> Array:
        singles = np.zeros((*values.shape[:-1], owner.max() + 1, bits + 1), values.dtype)
        singles[..., owner, place] = values
        sums = np.zeros((*singles.shape[:-1], 1 << bits), values.dtype)
        for at in range(bits):
            np.add(sums[..., : 1 << at], singles[..., at, None], out=sums[..., 1 << at : 2 << at])
        return sums

    terms: SideTerms | None = None
    if pairs := found.pairs:
        term, category = found.contest.target.criterion.term, run_numbers(pairs.bounds)
        occurring, owner = numbered(
            lane[category] * (layers := found.contest.target.layers) + pairs.label,
            len(sizes) * layers,
        )
        left = of_subsets(pairs.weight, owner, bit[category])
        right = (
            found.contest.totals.amounts[occurring % layers, found.slot[occurring // layers], None]
            - left
        )
        left_terms, right_terms = (
            np.add.reduceat(term(side), run_bounds(occurring // layers)[:-1])
            for side in (left, right)
        )

        def terms(base: Totals | None, whole: Totals) -> tuple[Floats, Floats]:
            return left_terms, right_terms

    lanes = Lanes(
        found.contest,
        found.feature[:, None],
        found.slot[:, None],
        np.array([0, 1 << bits]),
        options=sizes[:, None],
    )
    is_cut = np.arange(1 << bits) < 1 << (sizes[:, None] - 1)
    offers, won, at = lanes.offers(lanes.score(found.totals.map(of_subsets), is_cut, terms=terms))
    cells = ranges(found.bounds[won], sizes[won])
    return found.with_members(
        offers, won, cells, (at % (1 << bits)).repeat(sizes[won]) >> bit[cells] & 1 == 0
    )


def take_members(offers: Offers) -> None:
    """Give each subset split its own members. The side with the earliest category goes left."""
    for at in [n for n, each in enumerate(offers.members.tolist()) if each is not None]:
        start = offers.first_member[at]
        members = offers.members[at][start : start + int(offers.options[at])]
        has_missing = members[0] < 2
        leader = (
            members[0]
            if not has_missing or ((members & 1) == members[0]).sum() == 1
            else members[1]
        )
        offers.members[at] = members = members ^ (leader & 1)
        offers.missing_left[at] = members[0] == 0
