"""The second half of a split's query: from sums by value and class to every candidate split.

Each function gives rows with `feature` and `order`, which ranks tied candidates, and for each of
the sides "left" and "right" its rows, weight, summed terms and `last`: the last class's amount.
"""

from __future__ import annotations

import polars as pl

from plentropy.grow.algorithms import Algorithm
from plentropy.grow.query.counts import VALUES
from plentropy.grow.search.categorical import EXHAUSTIVE_CATEGORIES, RATE_DIGITS
from plentropy.grow.search.contest import HEAVIEST_CLASSES
from plentropy.measures.formulas import C45_EPSILON, CRITERIA, ENTROPY, Criterion

SUBSETS = -1
"""The `ordering` of the candidates whose `place` is a mask of categories."""
_amount, _place, _ordering, _weight = (
    pl.col(name) for name in ("amount", "place", "ordering", "weight")
)
_SUMS = {"rows": pl.col("rows"), "weight": _weight, "last": _amount * pl.col("is_last")}


def numbered(counts: pl.LazyFrame) -> pl.LazyFrame:
    """Add each value's `code`, from 1 and 0 if missing, and its feature's `missing` rows."""
    known = pl.any_horizontal(pl.col(*VALUES).is_not_null())
    is_new = known & pl.struct("feature", *VALUES).is_first_distinct()
    return counts.sort("feature", *VALUES).with_columns(
        code=is_new.cast(pl.Int64).cum_sum().over("feature"),
        missing=(pl.col("rows") * ~known).sum().over("feature"),
        missing_weight=(_weight * ~known).sum().over("feature"),
    )


def _swept(cells: pl.LazyFrame, criterion: Criterion) -> pl.LazyFrame:
    """The cut after each `place` of each `ordering`, by cumulative sums from both ends."""
    lane, sides = ["feature", "ordering"], {}
    for side, reverse in ("left", False), ("right", True):
        own = pl.col(f"{side} own")
        # A row changes only its own class's term.
        steps = _SUMS | {"terms": criterion.term(own.abs()) - criterion.term((own - _amount).abs())}
        for name, step in steps.items():
            sides[f"{side} {name}"] = step.cum_sum(reverse=reverse).shift(-reverse).over(lane)
    return (
        cells.sort(*lane, "place")
        .with_columns(
            _amount.cum_sum(reverse=side == "right").over(*lane, "label").alias(f"{side} own")
            for side in ("left", "right")
        )
        .with_columns(
            pl.col("place", "code", "real", "whole").shift(-1).over(lane).name.prefix("upper "),
            **sides,
        )
        .with_columns(terms=pl.col("left terms").last().over(lane))
        .filter(_place != pl.col("upper place"))
    )


def thresholds(cells: pl.LazyFrame, algorithm: Algorithm) -> pl.LazyFrame:
    """Ordering 0 has the missing values first, and ordering 1 has them last."""
    code = pl.col("code")
    if algorithm.multiway:
        cells = cells.filter(code > 0).with_columns(ordering=0, place=code)
    else:
        last = cells.filter(pl.col("missing") > 0).with_columns(
            ordering=1, place=code.replace(0, 2**62)
        )
        cells = pl.concat([cells.with_columns(ordering=0, place=code), last])
    cuts = _swept(cells, CRITERIA[algorithm.target.criterion_name]).filter(pl.col("upper code") > 0)
    return cuts.with_columns(order=_place * 2 + _ordering, options=0.0)


def sorted_categories(
    cells: pl.LazyFrame, classes: pl.LazyFrame, node: pl.LazyFrame, algorithm: Algorithm
) -> pl.LazyFrame:
    """Each category's `place` in each `ordering` that is tried, with its feature's `options`."""
    target, size = algorithm.target, pl.col("options")
    heaviest = classes.sort(
        (_weight / _weight.sum()).fill_null(0.0).round(9), "position", descending=[True, False]
    )
    few = pl.col("all_classes") <= 2
    sorters = heaviest.filter(
        pl.when(few).then("is_last").otherwise(pl.row_index() < HEAVIEST_CLASSES)
    )
    sorters = sorters.select(ordering=pl.row_index().cast(pl.Int32), sorter="label")
    is_exact = few & target.sorts_exactly & (algorithm.least_rows == 1)
    rate = pl.col("rate") / target.scale(pl.col("cost"), _weight, pl.col("centre"))
    categories = (
        cells.join(sorters, how="cross")
        .group_by("feature", "ordering", "code", "text")
        .agg(rate=(_amount * (pl.col("label") == pl.col("sorter"))).sum() / _weight.sum())
        .join(node, how="cross")
        .with_columns(options=pl.len().over("feature", "ordering").cast(pl.Float64))
        .with_columns(by_prefix=is_exact | (size > EXHAUSTIVE_CATEGORIES))
        .filter(pl.col("by_prefix") | (_ordering == 0), size > 1)
        .with_columns(ordering=pl.when("by_prefix").then(_ordering).otherwise(SUBSETS))
        .sort(pl.when("by_prefix").then((rate * 10**RATE_DIGITS).round()), "code")
    )
    return categories.select(
        "feature",
        "ordering",
        "code",
        "text",
        "options",
        place=pl.int_range(pl.len()).over("feature", "ordering"),
    )


def is_in_mask(mask: pl.Expr, bit: pl.Expr) -> pl.Expr:
    return mask // pl.lit(2, pl.Int64).pow(bit.clip(0, EXHAUSTIVE_CATEGORIES)) % 2 == 1


def subsets(
    cells: pl.LazyFrame, categories: pl.LazyFrame, algorithm: Algorithm
) -> list[pl.LazyFrame]:
    """Prefixes of the sorted categories; and for a few categories, a join to a table of masks."""
    criterion = CRITERIA[algorithm.target.criterion_name]
    cells = cells.join(categories.drop("text"), on=["feature", "code"]).cache()
    prefixes = _swept(cells.filter(_ordering != SUBSETS), criterion).with_columns(
        order=_ordering.cast(pl.Int64) * 2**32 + _place
    )

    masks, mask = pl.LazyFrame({"mask": range(1, 2 ** (EXHAUSTIVE_CATEGORIES - 1))}), pl.col("mask")
    sides = {"left": (left := is_in_mask(mask, _place)), "right": ~left}
    kept = "feature", "ordering", "options", "missing", "missing_weight", "mask"
    sums = {
        f"{side} {name}": (each * test).sum()
        for side, test in sides.items()
        for name, each in (_SUMS | {"amount": _amount}).items()
    }
    every = (
        cells.filter(_ordering == SUBSETS)
        .join(masks, how="cross")
        .filter(mask < 2.0 ** (pl.col("options") - 1))
        .group_by(*kept, "label")
        .agg(_amount.sum(), **sums)
        .group_by(*kept)
        .agg(
            *(pl.sum(f"{side} {name}") for side in sides for name in _SUMS),
            *(
                criterion.term(pl.col(f"{side} amount")).sum().alias(f"{side} terms")
                for side in sides
            ),
            terms=criterion.term(_amount).sum(),
        )
    )
    return [prefixes, every.with_columns(place=mask, order=mask)]


def branch_per_category(cells: pl.LazyFrame, algorithm: Algorithm) -> pl.LazyFrame:
    """The one split of each feature, as an offer."""
    criterion, known = CRITERIA[algorithm.target.criterion_name], pl.col("code") > 0
    weight = (_weight * known).sum()
    whole = (
        cells.filter(known)
        .group_by("feature", "label")
        .agg(_amount.sum())
        .group_by("feature")
        .agg(terms=criterion.term(_amount).sum())
    )
    return (
        cells.group_by("feature", "code", "missing")
        .agg(pl.sum("rows", "weight"), terms=criterion.term(_amount).sum())
        .group_by("feature", "missing")
        .agg(
            weight,
            options=known.sum().cast(pl.Float64),
            large=(known & (pl.col("rows") >= algorithm.least_rows - C45_EPSILON)).sum(),
            after=(criterion.cost(_weight, pl.col("terms")) * known).sum(),
            branch_terms=ENTROPY.term(_weight).sum(),
        )
        .filter(algorithm.allows_branches(pl.col("options"), pl.col("large")))
        .join(whole, on="feature")
        .select(
            "feature",
            "missing",
            "options",
            "branch_terms",
            gain=criterion.cost(_weight, pl.col("terms")) - pl.col("after"),
        )
    )
