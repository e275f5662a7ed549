"""From a chosen split to the tests that lead to its children."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import polars as pl

from plentropy.grow.buds import Bud, Split
from plentropy.grow.problem import Feature, Problem
from plentropy.nodes.conditions import Condition, Threshold, as_float32
from plentropy.nodes.model import first_largest
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, MISSING


def threshold_between(lower: Any, upper: Any, dtype: pl.DataType) -> Threshold:
    """The midpoint of two physical values, exact in `dtype`, or failing that `lower`."""
    if isinstance(dtype, pl.Decimal):
        return Decimal(f"{(lower + upper) // 2}e-{dtype.scale}")
    if isinstance(lower, int):
        has_halves = dtype.is_integer() and abs(lower) < 2**51 > abs(upper)
        return float((lower + upper) / 2) if has_halves else int((lower + upper) // 2)
    middle = (lower + upper) / 2
    if dtype != pl.Float64:
        middle = as_float32(middle)
    elif (
        abs((short := float(f"{middle:.14g}")) - middle) <= 2 * math.ulp(middle)
        and lower < short < upper
    ):
        middle = short  # Between 0.1 and 0.2 lies 0.15, not 0.15000000000000002.
    return float(middle if math.isfinite(middle) and lower <= middle < upper else lower) + 0.0


def snap_to_values(splits: Iterable[Split], distinct: Mapping[int, pl.Series]) -> None:
    """C4.5 lowers each midpoint to the nearest value of the whole training set."""
    by_feature = defaultdict(list)
    for split in splits:
        if split.lower is not None:
            by_feature[split.feature].append(split)
    for feature, some in by_feature.items():
        values = distinct[feature]
        if values.dtype.is_float():
            values = values.cast(pl.Float64)
            halves = [(s.lower + s.upper) / 2 for s in some]
            middles = [h if h < s.upper else s.lower for h, s in zip(halves, some, strict=True)]
        else:
            middles = [(s.lower + s.upper) // 2 for s in some]
        ranks = values.search_sorted(pl.Series(middles, dtype=values.dtype), "right")
        for split, rank in zip(some, ranks, strict=True):
            split.rank = max(rank, split.rank)
            split.lower = split.upper = values.item(split.rank - 1)


def two_way_tests(
    split: Split, feature: Feature, left_share: float, right_share: float
) -> list[Condition]:
    name, dtype = feature.name, feature.dtype
    if split.codes:
        shares = left_share, right_share
        return [
            _among(feature, codes, share) for codes, share in zip(split.codes, shares, strict=True)
        ]
    if split.lower is None:
        return [Condition(name, dtype, MISSING, None, None, 1.0), Condition(name, dtype, KNOWN)]
    threshold = threshold_between(split.lower, split.upper, dtype)
    return [
        Condition(name, dtype, AT_MOST, threshold, None, left_share),
        Condition(name, dtype, ABOVE, threshold, None, right_share),
    ]


def _among(feature: Feature, codes: list[int], share: float) -> Condition:
    names = [feature.names[code - 1] for code in codes if code]
    if not names:
        return Condition(feature.name, feature.dtype, MISSING, None, None, 1.0)
    operator = EQUALS if len(names) == 1 else AMONG
    return Condition(feature.name, feature.dtype, operator, None, names, share)


def attach_tests(bud: Bud, problem: Problem) -> None:
    split, children = bud.split, bud.children
    assert split is not None
    feature = problem.features[split.feature]
    is_group = split.feature >= len(problem.plan.features)
    if feature.categories is not None and not split.codes:
        tests = [_among(feature, [c.branch], 0.0 if is_group else c.share) for c in children]
    elif problem.spreads:
        tests = two_way_tests(split, feature, children[0].share, children[1].share)
    else:
        heavier_left = first_largest([child.weight for child in children]) == 0
        left = split.missing_left if split.missing else heavier_left
        tests = two_way_tests(split, feature, float(left), float(not left))
    for child, test in zip(children, tests, strict=True):
        child.condition = test
    bud.training_missing = feature.missing_rows / problem.rows
