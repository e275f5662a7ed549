"""The best split of a categorical feature: a branch for each value, or two subsets."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from plentropy._core.series import (
    changes,
    filled,
    indices,
    largest,
    narrowed,
    ordering,
    replaced,
    run_lengths,
    run_sums,
    running,
    stacked,
    starts_of_runs,
    where,
)
from plentropy.grow.category_counts import Counts
from plentropy.grow.cuts import Found, SideTerms, as_best, best_cuts, score_cuts
from plentropy.grow.level import Lanes
from plentropy.grow.ranks import ranked
from plentropy.grow.tally import Tally
from plentropy.measures.formulas import C45_EPSILON, ENTROPY

EXHAUSTIVE_CATEGORIES = 10
SUBSET_CELLS = 2_000_000


def search_categories(counts: Counts) -> list[Found]:
    problem = counts.lanes.level.problem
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
    known = counts.code > 0
    enough = tally.rows >= problem.least_rows - C45_EPSILON
    zeros = filled(0.0, len(lanes.lane), pl.Float64)
    if cells := counts.cells:
        terms = cells.per_category(problem.criterion.term(cells.weight))
        tally = Tally([], tally.weight, tally.rows, known_terms=terms)

    def total(values: pl.Series) -> pl.Series:
        return run_sums(values, counts.starts)

    branches, large = total(known.cast(pl.UInt32)), total((known & enough).cast(pl.UInt32))
    if problem.is_c45:
        valid = large >= 2
    else:
        valid = (branches >= 2) & ((large == branches) | (problem.least_rows == 1))
    after = total(tally.cost(problem.criterion) * known.cast(pl.Float64))
    best = {
        "lane": lanes.lane,
        "gain": lanes.known.cost(problem.criterion) - after,
        "position": filled(0, len(zeros), pl.UInt64),
        "missing_left": filled(True, len(zeros), pl.Boolean),
        "missing": zeros if lanes.missing is None else lanes.missing.rows,
        "options": branches,
        "branch_terms": total(ENTROPY.term(tally.weight)),
    }
    return Found(pl.DataFrame(best).filter(valid))


def _best_prefix(counts: Counts) -> Found:
    length, criterion = len(counts.code), counts.lanes.level.problem.criterion
    cut = where(~changes(counts.group))
    group = counts.group[cut]
    cells, tables, places = counts.cells, [], []
    for number, rate in enumerate(_rates(counts)):
        # Rounded, so that float noise cannot reorder categories that have the same rate.
        [(rank, _)] = ranked([rate.round(10)])
        order = ordering(counts.group, rank)
        left = counts.tally[order].map(lambda values: running(values, counts.starts, cut, group))
        position = cut.cast(pl.UInt64) + number * length
        places.append(filled(0, length, pl.UInt32).scatter(order, indices(length)))
        terms = cells.prefix_terms(criterion, counts.group, places[-1], cut) if cells else None
        tables += score_cuts(counts.lanes, group, left, position, side_terms=terms, ordered=False)
    best = best_cuts(counts.lanes, tables)
    position = _per_category(counts, best)
    start = position // length * length
    place = stacked(places)[start.cast(pl.UInt32) + indices(length)]
    return _with_members(counts, best, place.cast(pl.UInt64) <= position - start)


def _rates(counts: Counts) -> Iterator[pl.Series]:
    """What to sort by: the mean, or the share of each of the node's heaviest classes."""
    level, tally = counts.lanes.level, counts.tally
    slot = counts.lanes.slot[counts.group]
    if level.problem.plan.regression:
        yield tally.amounts[0] / tally.weight / (level.cost / level.total.weight).sqrt()[slot]
    elif level.problem.class_count <= 2:
        yield tally.amounts[-1] / tally.weight
    elif counts.cells:
        for heaviest in level.heaviest_classes:
            yield counts.cells.weight_of(heaviest[slot]) / tally.weight
    else:
        amounts = stacked(tally.amounts)
        for heaviest in level.heaviest_classes:
            yield amounts[heaviest[slot] * len(slot) + indices(len(slot))] / tally.weight


def _affordable(counts: Counts) -> Iterator[Counts]:
    """Batches of lanes whose subsets have about `SUBSET_CELLS` class totals."""
    cells = _POWERS[counts.sizes - 1].cast(pl.Float64)
    if counts.cells:
        starts = starts_of_runs(counts.group[counts.cells.category])
        pairs = run_lengths(starts)
        cells *= pairs.clip(0, counts.lanes.level.problem.class_count) * 2
    else:
        cells *= len(counts.tally.amounts)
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
    group, bits = group[order], bits[order]
    terms = _subset_terms(counts, group, narrowed(bits)) if counts.cells else None
    tables = score_cuts(counts.lanes, group, left[order], bits, side_terms=terms, ordered=False)
    best = best_cuts(counts.lanes, tables)
    own_bit = _POWERS[indices(len(counts.code)) - firsts[counts.group]]
    return _with_members(counts, best, (_per_category(counts, best) & own_bit) > 0)


def _subset_terms(counts: Counts, group: pl.Series, bits: pl.Series) -> SideTerms:
    """For the subsets `bits` of each `group`, from the classes that occur in it."""
    criterion, sizes = counts.lanes.level.problem.criterion, counts.sizes
    left, right = (filled(0.0, len(group), pl.Float64) for _ in range(2))
    for size in sizes.unique():
        wanted = sizes == size
        some = counts.only(wanted)
        assert some.cells is not None
        bit = indices(len(some.code)) - some.firsts[some.group]
        terms = some.cells.subset_terms(criterion, some.group, bit, size)
        at, lanes = where(wanted[group]), len(some.sizes)
        lane, chosen = group[at].rle_id(), bits[at]
        left.scatter(at, terms[chosen * lanes + lane])
        right.scatter(at, terms[(chosen ^ (2**size - 1)) * lanes + lane])
    return lambda base, whole: (left, right)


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
