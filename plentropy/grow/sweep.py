"""Every cut along sorted entries, scored in one pass."""

from __future__ import annotations

import polars as pl

from plentropy.grow.cuts import SideTerms, score_cuts
from plentropy.grow.level import Lanes
from plentropy.grow.tally import Tally, changes, filled, indices, narrowed, running, stacked, where
from plentropy.measures.formulas import Criterion, summed

FEW_CLASSES = 5
RANKS = 2**32
"""A cut's position is the rank below it × RANKS + the rank above it."""
BOUNDARY_ROWS = 20_000


def sweep(
    lanes: Lanes,
    group: pl.Series,
    rank: pl.Series,
    target: pl.Series,
    measures: dict[str, pl.Series],
    before: Tally | None = None,
) -> list[pl.DataFrame]:
    """Score the cuts of each group of entries. An entry of rank 0 is missing and is skipped.

    `group` and `rank` may run several times through the entries, once per feature.
    """
    problem = lanes.level.problem
    classes = problem.class_count
    # Where all entries weigh the same, the class is all that has to travel through the sort.
    payloads = max(1, len(target) if measures else classes)
    payload = indices(len(target)) if measures else target
    ranks = int(rank.max() or 0) + 1  # type: ignore[arg-type]
    keys = (group.cast(pl.UInt64) * ranks + rank.cast(pl.UInt64)) * payloads
    keys += stacked([payload.cast(pl.UInt64)] * (len(rank) // max(1, len(target)) or 1))
    if lanes.missing is not None:
        keys = keys.filter(rank > 0)
    keys = keys.sort(multithreaded=False)

    value = keys // payloads
    payload = narrowed(keys - value * payloads)
    group = narrowed(value // ranks)
    starts = group.search_sorted(indices(len(lanes.lane) + 1))
    differs = changes(value)
    is_cut = differs & ~changes(group)
    if not measures and _only_boundaries_can_win(lanes) and len(is_cut) > 2:
        is_cut &= changes(payload) | _beside_a_tie(differs)
    cut = where(is_cut)
    cut_group = group[cut]
    offset = cut_group.cast(pl.UInt64) * ranks
    position = (value[cut] - offset) * RANKS + (value[cut + 1] - offset)

    def left_sum(values: pl.Series) -> pl.Series:
        return running(values, starts, cut, cut_group)

    sums = {name: values[payload] for name, values in measures.items()}
    counted = (cut + 1 - starts[cut_group]).cast(pl.Float64)
    rows = left_sum(sums["rows"]) if "rows" in sums else counted
    weight = left_sum(sums["weight"]) if "weight" in sums else rows
    each = sums.get("weight", sums.get("rows"))
    side_terms = None
    if not classes:
        amounts = [left_sum(sums["amount"])]
    else:
        label = target[payload].cast(pl.UInt32) if measures else payload
        if classes > FEW_CLASSES:
            amounts = []
            side_terms = _class_by_class(problem.criterion, label, each, group, starts, cut)
        else:
            masks = [label == at for at in range(1, classes)]
            amounts = [
                left_sum(mask.cast(pl.UInt32) if each is None else each * mask.cast(pl.Float64))
                for mask in masks
            ]
            amounts.insert(0, weight - summed(amounts) if amounts else weight)
    left = Tally(amounts, weight, rows)
    return score_cuts(lanes, cut_group, left, position, before=before, side_terms=side_terms)


def _only_boundaries_can_win(lanes: Lanes) -> bool:
    """Cost is concave along a run of one class, so no cut inside a run beats both its ends.

    That fails under constraints; and in a large node, a cut inside a run can tie with the best.
    """
    problem = lanes.level.problem
    unconstrained = problem.least_rows == 1 and problem.directions is None and not problem.is_c45
    return unconstrained and (lanes.total.rows <= BOUNDARY_ROWS).all()


def _beside_a_tie(differs: pl.Series) -> pl.Series:
    edge, length = filled(True, 1, pl.Boolean), len(differs)
    return ~(stacked([edge, differs.slice(0, length - 1)]) & stacked([differs.slice(1), edge]))


def _class_by_class(
    criterion: Criterion,
    label: pl.Series,
    weight: pl.Series | None,
    group: pl.Series,
    starts: pl.Series,
    cut: pl.Series,
) -> SideTerms:
    """Keep each side's summed terms up to date, at a cost that does not grow with the classes.

    An entry changes only its own class's term, by an amount that follows from that class's
    running total.
    """
    length, groups = max(1, len(label)), len(starts) - 1
    everywhere = indices(len(label))
    packed = (label.cast(pl.UInt64) * length + everywhere.cast(pl.UInt64)).sort(multithreaded=False)
    order = (packed % length).cast(pl.UInt32)
    cell = (packed // length).cast(pl.UInt32) * groups + group[order]
    run = cell.rle_id()
    run_starts = stacked([indices(1), where(changes(cell)) + 1, filled(len(label), 1, pl.UInt32)])
    each: pl.Series | float
    if weight is None:
        each, own = 1.0, (everywhere + 1 - run_starts[run]).cast(pl.Float64)
    else:
        each = weight[order]
        own = running(each, run_starts, everywhere, run)
    cut_group = group[cut]

    def accumulated(after: pl.Series, earlier: pl.Series) -> pl.Series:
        step = criterion.term(after.abs()) - criterion.term(earlier.abs())
        in_place = filled(0.0, len(label), pl.Float64).scatter(order, step)
        return running(in_place, starts, cut, cut_group)

    def side_terms(base: Tally | None, whole: Tally) -> tuple[pl.Series, pl.Series]:
        left = own if base is None else own + stacked(base.amounts)[cell]
        right = stacked(whole.amounts)[cell] - left
        left_terms = accumulated(left, left - each)
        if base is not None:
            left_terms += base.terms(criterion)[cut_group]
        rest = whole if base is None else whole - base
        return left_terms, accumulated(right, right + each) + rest.terms(criterion)[cut_group]

    return side_terms
