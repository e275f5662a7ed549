"""The best split of a categorical feature: a branch for each value, or two subsets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from plentropy.grow.cuts import Found, as_best, best_cuts, score_cuts
from plentropy.grow.entries import replaced
from plentropy.grow.level import Lanes, Level
from plentropy.grow.tally import Tally
from plentropy.measures.formulas import C45_EPSILON, ENTROPY
from plentropy.series import changes, filled, indices, largest, running, stacked, where

EXHAUSTIVE_CATEGORIES = 10
CLASS_ORDERINGS = 5
SUBSET_CELLS = 2_000_000


@dataclass
class Counts:
    """The categories that occur in some lanes, sorted by lane and code. Code 0 is missing."""

    lanes: Lanes
    group: pl.Series
    starts: pl.Series
    code: pl.Series
    tally: Tally

    @classmethod
    def of(cls, level: Level, lane: pl.Series, code: pl.Series, tally: Tally) -> Counts:
        firsts = stacked([indices(1), where(changes(lane)) + 1])
        starts = stacked([firsts, filled(len(lane), 1, pl.UInt32)])
        return cls(Lanes(level, lane[firsts]), lane.rle_id(), starts, code, tally)

    @property
    def firsts(self) -> pl.Series:
        return self.starts.slice(0, len(self.starts) - 1)

    @property
    def sizes(self) -> pl.Series:
        return self.starts.slice(1) - self.firsts

    def only(self, wanted: pl.Series) -> Counts:
        """Keep the lanes where `wanted` holds."""
        if wanted.all():
            return self
        at = where(wanted[self.group])
        lane = self.lanes.lane[self.group[at]]
        return Counts.of(self.lanes.level, lane, self.code[at], self.tally[at])

    def missing(self) -> Tally:
        has_missing = (self.code[self.firsts] == 0).cast(pl.Float64)
        return self.tally[self.firsts].map(lambda values: values * has_missing)


def search_categories(level: Level, lane: pl.Series, code: pl.Series, tally: Tally) -> list[Found]:
    if len(lane) == 0:
        return []
    problem = level.problem
    counts = Counts.of(level, lane, code, tally)
    if problem.spreads:
        return [_branch_per_value(counts)]
    sizes = counts.sizes
    # Sorted prefixes are exact for two classes and for regression, unless a leaf minimum binds.
    prefixes_suffice = problem.class_count <= 2 and problem.least_rows == 1
    by_prefix = sizes > (1 if prefixes_suffice else EXHAUSTIVE_CATEGORIES)
    exhaustive = (sizes > 1) & ~by_prefix
    found = [_best_prefix(counts.only(by_prefix))] if by_prefix.any() else []
    if exhaustive.any():
        found += [_best_subset(some) for some in _affordable(counts.only(exhaustive))]
    return found


def _branch_per_value(counts: Counts) -> Found:
    problem, tally = counts.lanes.level.problem, counts.tally
    lanes = Lanes(counts.lanes.level, counts.lanes.lane, counts.missing())
    assert lanes.missing is not None
    known = counts.code > 0
    enough = tally.rows >= problem.least_rows - C45_EPSILON
    lasts, groups = counts.starts.slice(1) - 1, indices(len(lanes.lane))

    def total(values: pl.Series) -> pl.Series:
        return running(values, counts.starts, lasts, groups)

    branches, large = total(known.cast(pl.UInt32)), total((known & enough).cast(pl.UInt32))
    if problem.is_c45:
        valid = large >= 2
    else:
        valid = (branches >= 2) & ((large == branches) | (problem.least_rows == 1))
    after = total(tally.cost(problem.criterion) * known.cast(pl.Float64))
    best = {
        "lane": lanes.lane,
        "gain": lanes.known.cost(problem.criterion) - after,
        "position": filled(0, len(groups), pl.UInt64),
        "missing_left": filled(True, len(groups), pl.Boolean),
        "missing": lanes.missing.rows,
        "options": branches,
        "branch_terms": total(ENTROPY.term(tally.weight)),
    }
    return Found(pl.DataFrame(best).filter(valid))


def _best_prefix(counts: Counts) -> Found:
    length = len(counts.code)
    cut = where(~changes(counts.group))
    group = counts.group[cut]
    tables, places = [], []
    for number, rate in enumerate(_rates(counts)):
        # Rounded, so that float noise cannot reorder categories that have the same rate.
        keys = pl.DataFrame({"group": counts.group, "rate": rate.round(10), "at": indices(length)})
        order = keys.sort("group", "rate", "at")["at"]
        left = counts.tally[order].map(lambda values: running(values, counts.starts, cut, group))
        position = cut.cast(pl.UInt64) + number * length
        tables += score_cuts(counts.lanes, group, left, position, ordered=False)
        places.append(filled(0, length, pl.UInt32).scatter(order, indices(length)))
    best = best_cuts(counts.lanes, tables)
    position = _per_category(counts, best)
    ordering = position // length * length
    place = stacked(places)[ordering.cast(pl.UInt32) + indices(length)]
    return _with_members(counts, best, place.cast(pl.UInt64) <= position - ordering)


def _rates(counts: Counts) -> Iterator[pl.Series]:
    """What to sort by: the mean, or the share of each of the node's heaviest classes."""
    level, tally = counts.lanes.level, counts.tally
    slot = counts.lanes.slot[counts.group]
    if level.problem.plan.regression:
        yield tally.amounts[0] / tally.weight / (level.cost / level.total.weight).sqrt()[slot]
    elif len(tally.amounts) <= 2:
        yield tally.amounts[-1] / tally.weight
    else:
        amounts, length = stacked(tally.amounts), len(slot)
        for place in range(min(CLASS_ORDERINGS, len(tally.amounts))):
            label = pl.Series([order[place] for order in level.heaviest_classes], dtype=pl.UInt32)
            yield amounts[label[slot] * length + indices(length)] / tally.weight


def _affordable(counts: Counts) -> Iterator[Counts]:
    cells = (2.0 ** (counts.sizes.cast(pl.Float64) - 1)) * len(counts.tally.amounts)
    batch = (cells.cum_sum() / SUBSET_CELLS).cast(pl.UInt32)
    for number in batch.unique():
        yield counts.only(batch == number)


def _best_subset(counts: Counts) -> Found:
    """Try every subset that leaves out the last category, doubling the list once per category."""
    sizes, firsts = counts.sizes, counts.firsts
    group = indices(len(sizes))
    left = counts.tally[firsts].map(lambda values: values * 0.0)
    bits = filled(0, len(sizes), pl.UInt64)
    for bit in range(largest(sizes) - 1):
        growing = where(sizes[group] > bit + 1)
        extended = left[growing] + counts.tally[firsts[group[growing]] + bit]
        left = left.combine(extended, lambda old, new: stacked([old, new]))
        group, bits = stacked([group, group[growing]]), stacked([bits, bits[growing] + 2**bit])
    # Subset b of a lane is the b-th of that lane's stretch, so no sort is needed.
    stretches = _POWERS[sizes - 1].cast(pl.UInt32)
    place = (stretches.cum_sum() - stretches)[group] + bits.cast(pl.UInt32)
    order = filled(0, len(place), pl.UInt32).scatter(place, indices(len(place)))
    order = order.filter(bits[order] > 0)
    tables = score_cuts(counts.lanes, group[order], left[order], bits[order], ordered=False)
    best = best_cuts(counts.lanes, tables)
    own_bit = _POWERS[indices(len(counts.code)) - firsts[counts.group]]
    return _with_members(counts, best, (_per_category(counts, best) & own_bit) > 0)


_POWERS = pl.Series([2**bit for bit in range(EXHAUSTIVE_CATEGORIES)], dtype=pl.UInt64)


def _per_category(counts: Counts, best: pl.DataFrame) -> pl.Series:
    positions = filled(0, len(counts.lanes.lane), pl.UInt64)
    return positions.scatter(best["group"], best["position"])[counts.group]


def _with_members(counts: Counts, best: pl.DataFrame, left: pl.Series) -> Found:
    found = as_best(counts.lanes, best, counts.sizes.cast(pl.Float64))
    firsts = counts.firsts[best["group"]]
    missing = counts.tally.rows[firsts] * (counts.code[firsts] == 0).cast(pl.Float64)
    members = {"lane": counts.lanes.lane[counts.group], "code": counts.code, "left": left}
    return Found(replaced(found, missing=missing), pl.DataFrame(members))
