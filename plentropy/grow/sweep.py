"""Every cut along sorted entries, scored in one pass."""

from __future__ import annotations

import polars as pl

from plentropy._core.series import (
    TRUE,
    changes,
    filled,
    group_starts,
    indices,
    ordering,
    running,
    stacked,
    starts_of_runs,
    where,
)
from plentropy.grow.cuts import SideTerms, score_cuts
from plentropy.grow.level import Lanes
from plentropy.grow.tally import Tally
from plentropy.measures.formulas import Criterion, summed

FEW_CLASSES = 5
BOUNDARY_ROWS = 20_000


def sweep(
    lanes: Lanes,
    group: pl.Series,
    rank: pl.Series,
    target: pl.Series,
    measures: dict[str, pl.Series],
    before: Tally | None = None,
) -> list[pl.DataFrame]:
    """Score the cuts of entries that are sorted by group and rank, and all known.

    A cut's position is the number of entries before it.
    """
    problem = lanes.level.problem
    classes = problem.class_count
    ends = changes(group)
    starts = group_starts(group, len(lanes.lane))
    differs = changes(rank)
    is_cut = differs & ~ends
    if not measures and _only_boundaries_can_win(lanes) and len(is_cut) > 2:
        is_cut &= changes(target) | _beside_a_tie(differs | ends)
    cut = where(is_cut)
    cut_group, position = group[cut], cut + 1

    def left_sum(values: pl.Series) -> pl.Series:
        return running(values, starts, cut, cut_group)

    counted = (position - starts[cut_group]).cast(pl.Float64)
    rows = left_sum(measures["rows"]) if "rows" in measures else counted
    weight = left_sum(measures["weight"]) if "weight" in measures else rows
    each = measures.get("weight", measures.get("rows"))
    side_terms = None
    if not classes:
        amounts = [left_sum(measures["amount"])]
    elif classes > FEW_CLASSES:
        amounts = []
        side_terms = class_by_class(problem.criterion, target, each, group, starts, cut)
    else:
        members = [target] if classes == 2 else [target == at for at in range(1, classes)]
        amounts = [
            left_sum(member.cast(pl.UInt32) if each is None else each * member.cast(pl.Float64))
            for member in members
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
    before, after = differs.slice(0, len(differs) - 1), differs.slice(1)
    return ~(stacked([TRUE, before]) & stacked([after, TRUE]))


def class_by_class(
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
    everywhere, order = indices(len(label)), ordering(label)
    cell = label[order].cast(pl.UInt32) * (len(starts) - 1) + group[order]
    run = cell.rle_id()
    run_starts = starts_of_runs(cell)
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
