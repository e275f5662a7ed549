"""Scoring two-way cuts, however they were counted, and picking the best of each lane."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from plentropy._core.series import (
    TRUE,
    changes,
    filled,
    group_starts,
    ordering,
    replaced,
    stacked,
    taken,
    where,
)
from plentropy.grow.level import Lanes
from plentropy.grow.tally import Tally
from plentropy.measures.formulas import TIE

RANKS = 2**32
"""The position of an ordered feature's best cut packs two numbers, the first × RANKS."""
SideTerms = Callable[[Tally | None, Tally], tuple[pl.Series, pl.Series]]


@dataclass
class Found:
    best: pl.DataFrame
    """Per lane that can split: lane, gain (a decrease of cost), position and missing_left (of an
    ordered cut), missing (rows), options (the cuts or categories it chose among), and branch_terms
    (Σ w log w over the branches, for the split information)."""
    members: pl.DataFrame | None = None
    """For subset splits, the side of each category."""


def gains(lanes: Lanes, group: pl.Series, left: Tally, right: Tally, whole: Tally) -> pl.Series:
    criterion = lanes.level.problem.criterion
    return whole.cost(criterion)[group] - left.cost(criterion) - right.cost(criterion)


def remainder(whole: Tally, part: Tally) -> Tally:
    rest = whole - part
    if rest.rows is not rest.weight:
        # A weight lost in rounding would otherwise divide as zero.
        rest.weight = rest.weight.abs() + whole.weight * 1e-15
    return rest


def score_cuts(
    lanes: Lanes,
    group: pl.Series,
    known_left: Tally,
    position: pl.Series,
    *,
    before: Tally | None = None,
    side_terms: SideTerms | None = None,
    ordered: bool = True,
) -> list[pl.DataFrame]:
    """Score the admissible cuts, once for each placing of missing values.

    `group` gives each cut's place in `lanes`, and `before` the known rows left of each group.
    """
    tables = []
    for missing_left, base, whole in lanes.placings():
        if before is not None:
            base = before if base is None else base + before
        slim = (lambda tally: tally) if side_terms is None else Tally.without_amounts
        left = known_left if base is None else known_left + slim(base)[group]
        right = remainder(slim(whole)[group], left)
        if side_terms is not None:
            left.known_terms, right.known_terms = side_terms(base, whole)
        table = pl.DataFrame(
            {
                "group": group,
                "gain": gains(lanes, group, left, right, whole),
                "position": position,
                "missing_left": filled(missing_left, len(group), pl.Boolean),
                "left_weight": left.weight,
            }
        )
        allowed = _admissible(lanes, group, left, right, ordered=ordered)
        tables.append(table if allowed.all() else taken(table, where(allowed)))
    return tables


def _admissible(
    lanes: Lanes, group: pl.Series, left: Tally, right: Tally, *, ordered: bool
) -> pl.Series:
    least = lanes.least_rows
    least = least[group] if isinstance(least, pl.Series) else least
    allowed = (left.rows >= least) & (right.rows >= least)
    directions = lanes.level.problem.directions
    if ordered and directions is not None:
        direction = directions[lanes.level.feature_of(lanes.lane)][group]
        rise = right.amounts[-1] / right.weight - left.amounts[-1] / left.weight
        scale = (lanes.level.cost / lanes.level.total.weight).sqrt()[lanes.slot][group]
        allowed &= (direction == 0) | (rise * direction > scale * TIE)
    return allowed


def missing_cuts(lanes: Lanes) -> list[pl.DataFrame]:
    """CART's cuts between missing and known values. They take position 0."""
    if lanes.missing is None or lanes.level.problem.spreads:
        return []
    group = where(lanes.missing.rows > 0)
    position = filled(0, len(group), pl.UInt64)
    plain = Lanes(lanes.level, lanes.lane)
    return score_cuts(plain, group, lanes.missing[group], position, ordered=False)


def group_best(group: pl.Series, score: pl.Series) -> pl.Series:
    """For each score, the best of its group. Groups are sorted."""
    table = pl.DataFrame({"group": group.set_sorted(), "score": score})
    return table.select_seq(_GROUP_BEST).to_series()


_GROUP_BEST = pl.col("score").max().over("group")


def first_best(
    group: pl.Series, score: pl.Series, tolerance: pl.Series, *, scanning: bool = False
) -> pl.Series:
    """The place of each group's winner: the first one tied with the best.

    With `scanning`, C4.5's: go through in order from a score of 0, and switch only when beaten.
    """
    top = group_best(group, score)
    near = where(score >= top - tolerance[group])
    if len(near) == 0:
        return near
    is_first = stacked([TRUE, changes(group[near])])
    winners, top = near.filter(is_first), top[near].filter(is_first)
    if not scanning:
        return winners
    margin = tolerance[group[winners]]
    # The two rules differ only where a later score is higher, but by less than the margin.
    for place in where(top - score[winners] > margin * 1e-6):
        members = where(group == group[winners[place]])
        scores = score[members]
        records = members.filter(scores >= scores.cum_max())
        best, step = 0.0, margin[place]
        for member, value in zip(records, score[records], strict=True):
            if value - best > step:
                best, winners[place] = value, member
    return winners.filter(top > margin)


def best_cuts(lanes: Lanes, tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Each group's best cut: the lowest, then the one that sends missing values left."""
    level = lanes.level
    tolerance = level.tolerance[lanes.slot]
    cuts = tables[0]
    if len(tables) > 1:
        joined = pl.concat([_near_best(each, tolerance) for each in tables], how="vertical_relaxed")
        right = (~joined["missing_left"]).cast(pl.UInt8)
        cuts = taken(joined, ordering(joined["group"], joined["position"], right))
    group = cuts["group"]
    best = taken(cuts, first_best(group, cuts["gain"], tolerance, scanning=level.problem.is_c45))
    if not level.problem.is_c45:
        return best
    starts = group_starts(group, len(lanes.lane))
    admissible = starts[best["group"] + 1] - starts[best["group"]]
    return replaced(best, options=admissible.cast(pl.Float64))


def _near_best(cuts: pl.DataFrame, tolerance: pl.Series) -> pl.DataFrame:
    """Thin out a long table to the cuts that tie with their group's best."""
    if cuts.height <= 2 * len(tolerance):
        return cuts
    group, gain = cuts["group"], cuts["gain"]
    return taken(cuts, where(gain >= group_best(group, gain) - tolerance[group]))


def as_best(lanes: Lanes, cuts: pl.DataFrame, options: pl.Series | None = None) -> pl.DataFrame:
    """Bring winning cuts into the form of `Found.best`. `options` is per lane."""
    group, left = cuts["group"], cuts["left_weight"]
    zeros = filled(0.0, len(group), pl.Float64)
    term = lanes.level.problem.entropy.term
    whole, terms = lanes.total.weight[group], term(left)
    if lanes.missing is not None and lanes.level.problem.spreads:
        whole, terms = lanes.known.weight[group], terms + term(lanes.missing.weight[group])
    return pl.DataFrame(
        {
            "lane": lanes.lane[group],
            "gain": cuts["gain"],
            "position": cuts["position"].cast(pl.UInt64),
            "missing_left": cuts["missing_left"],
            "missing": zeros if lanes.missing is None else lanes.missing.rows[group],
            "options": cuts.get_column("options", default=zeros)
            if options is None
            else options[group],
            "branch_terms": terms + term((whole - left).abs()),
        }
    )
