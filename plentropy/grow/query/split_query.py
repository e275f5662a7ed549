"""The query that chooses one node's split: a lazy Polars plan with no Python in it.

It groups the node's rows by value and class, takes cumulative sums, and applies the formulas of
the target and the algorithm. The fused searches share those formulas and nothing else, so each
form checks the other.
"""

from __future__ import annotations

import math

import polars as pl

from plentropy._core.columns import dtype_to_text
from plentropy.grow.algorithms import Algorithm, algorithm_for
from plentropy.grow.dataset.plan import Plan
from plentropy.grow.query import candidates
from plentropy.grow.query.counts import NodeRows, Training, centre_of, node_sums, sums_of, weighted
from plentropy.grow.query.ranking import RANKING, ranking
from plentropy.grow.targets import target_for
from plentropy.grow.thresholds import midpoint, threshold_columns
from plentropy.measures.formulas import CRITERIA, ENTROPY, TIE
from plentropy.nodes.schema import AMONG, AT_MOST, EQUALS, MISSING

_OFFER = {
    "feature": pl.Int64(),
    **dict.fromkeys(
        ("gain", "missing", "options", "branch_terms", "lower real", "upper real"), pl.Float64()
    ),
    **dict.fromkeys(("lower whole", "upper whole"), pl.Int128()),
    **dict.fromkeys(("missing_left", "parts_missing"), pl.Boolean()),
    **dict.fromkeys(("categories", "others"), pl.List(pl.String)),
}
_gain, _score = pl.col("gain"), pl.col("score")


def split_query(
    rows: NodeRows, training: Training | None = None, only: int | None = None
) -> pl.LazyFrame:
    """Each feature's best test, best first: the columns of `RANKING`, and then the offer itself."""
    plan = rows.plan
    if not plan.features:
        return pl.LazyFrame(schema=RANKING)
    training = training or Training.of(rows)
    target = target_for(plan.options, plan.numeric)
    algorithm, centre = algorithm_for(plan.options, target), centre_of(rows)
    by_class, node = node_sums(rows, training, target, centre)
    node = node.with_columns(tolerance=algorithm.tolerance(pl.col)).cache()
    facts = training.features.filter("competes").join(node, how="cross").cache()

    def cells(ordered: bool) -> pl.LazyFrame | None:
        positions = [at for at in range(len(plan.features)) if plan.is_ordered(at) == ordered]
        if not positions:
            return None
        return candidates.numbered(
            weighted(rows.by_value(positions, centre, **sums_of(rows.sample, target)), training)
        ).cache()

    offers = [pl.LazyFrame(schema=_OFFER)]
    if (of_ordered := cells(True)) is not None:
        offers.append(_cut_offers(of_ordered, facts, training, algorithm, plan))
    if (of_nominal := cells(False)) is not None and algorithm.multiway:
        offers.append(candidates.branch_per_category(of_nominal, algorithm))
    elif of_nominal is not None:
        classes = training.classes.join(by_class.select("label", "weight"), on="label", how="left")
        offers.append(_subset_offers(of_nominal, classes, node, facts, algorithm))
    judged = _judged(
        pl.concat(offers, how="diagonal").join(facts, on="feature"), algorithm, rows, only
    )
    return ranking(_with_tests(judged, plan, algorithm), plan, algorithm, rows.target_scale)


def _with_winner(
    table: pl.LazyFrame, value: pl.Expr, tolerance: pl.Expr | float, by: pl.Expr, *, scans: bool
) -> pl.LazyFrame:
    """Of rows in order, mark as `chosen` the first of each group that ties with its best."""
    position = pl.int_range(pl.len())
    if not scans:
        first = (value >= value.max() - tolerance).arg_max()
        return table.with_columns(chosen=((position == first) & (value > -math.inf)).over(by))
    # C4.5 starts from 0, and switches only when beaten. Each round doubles how far `switch` leads.
    record, switch = value.clip(0.0).cum_max(), pl.col("switch")
    beaten_at = record.search_sorted(record + tolerance, "right").cast(pl.Int64)
    table = table.with_columns(
        switch=pl.when(beaten_at < pl.len()).then(beaten_at).otherwise(position).over(by)
    )
    for _ in range(24):
        table = table.with_columns(switch.gather(switch).over(by))
    last = switch.get((value > tolerance).arg_max())
    return table.with_columns(chosen=((position == last) & (value > tolerance)).over(by))


def _best(
    cuts: pl.LazyFrame,
    facts: pl.LazyFrame,
    algorithm: Algorithm,
    constrained: pl.Expr | None = None,
) -> pl.LazyFrame:
    """Each feature's best candidate among those that are allowed."""
    target, criterion = algorithm.target, CRITERIA[algorithm.target.criterion_name]
    left, right = (
        {name: pl.col(f"{side} {name}") for name in ("rows", "weight", "terms", "last")}
        for side in ("left", "right")
    )
    allowed = [side["rows"] >= algorithm.least_side(pl.col) for side in (left, right)]
    allowed += [
        test
        for side in (left, right)
        if (test := target.admits(side["last"], pl.col("whole_amount"))) is not None
    ]
    if constrained is not None:
        rise = right["last"] / right["weight"] - left["last"] / left["weight"]
        least = target.scale(pl.col("cost"), pl.col("weight"), pl.col("centre")) * TIE
        allowed.append(~constrained | (rise * pl.col("direction") > least))
    gain = criterion.cost(left["weight"] + right["weight"], pl.col("terms"))
    for side in left, right:
        gain -= criterion.cost(side["weight"], side["terms"])
    apart = pl.col("missing_weight") * algorithm.multiway
    scored = (
        cuts.drop("rows", "weight", "all_classes", strict=False)
        .join(facts, on="feature")
        .filter(allowed)
        .sort("feature", "order")
        .with_columns(
            gain=gain,
            cuts=pl.len().over("feature").cast(pl.Float64),
            branch_terms=ENTROPY.term(left["weight"])
            + ENTROPY.term(right["weight"])
            + ENTROPY.term(apart),
        )
    )
    return _with_winner(
        scored, _gain, pl.col("tolerance"), pl.col("feature"), scans=algorithm.scans
    ).filter("chosen")


def _cut_offers(
    cells: pl.LazyFrame, facts: pl.LazyFrame, training: Training, algorithm: Algorithm, plan: Plan
) -> pl.LazyFrame:
    constrained, parts_missing = None, pl.col("code") == 0
    if plan.options.monotone:
        sign = training.classes.select(
            sign=pl.when((pl.col("is_positive") & pl.col("is_last")).any()).then(1).otherwise(-1)
        )
        facts = facts.join(sign, how="cross").with_columns(pl.col("direction") * pl.col("sign"))
        constrained = (pl.col("direction") != 0) & ~parts_missing
    offers = _best(candidates.thresholds(cells, algorithm), facts, algorithm, constrained).select(
        "feature",
        "gain",
        "missing",
        "branch_terms",
        "upper real",
        "upper whole",
        pl.col("real", "whole").name.prefix("lower "),
        options="cuts",
        missing_left=pl.col("ordering") == 0,
        parts_missing=parts_missing,
    )
    if not algorithm.scans:
        return offers
    # C4.5 lowers each midpoint to a value of the training set.
    kinds = "real", "whole"
    middles = {
        kind: midpoint(pl.col(f"lower {kind}"), pl.col(f"upper {kind}"), kind) for kind in kinds
    }
    lowered = offers.join(training.values, on="feature").group_by("feature")
    values = lowered.agg(
        pl.col(kind).filter(pl.col(kind) <= middle).max() for kind, middle in middles.items()
    )
    moved = {f"{side} {kind}": pl.col(kind) for side in ("lower", "upper") for kind in kinds}
    return offers.join(values, on="feature").with_columns(**moved).drop(kinds)


def _subset_offers(
    cells: pl.LazyFrame,
    classes: pl.LazyFrame,
    node: pl.LazyFrame,
    facts: pl.LazyFrame,
    algorithm: Algorithm,
) -> pl.LazyFrame:
    categories = candidates.sorted_categories(cells, classes, node, algorithm).cache()
    subsets = pl.concat(candidates.subsets(cells, categories, algorithm), how="diagonal")
    best = _best(subsets, facts, algorithm)
    kept = "feature", "gain", "missing", "branch_terms"
    place, cut, code, text, left = (
        pl.col(name) for name in ("place", "cut", "code", "text", "left")
    )
    side = (
        pl.when(pl.col("ordering") == candidates.SUBSETS)
        .then(candidates.is_in_mask(cut, place))
        .otherwise(place <= cut)
    )
    # Missing values go left if they are alone, and otherwise the earliest category does.
    follows = (code == 0) & (pl.len().over("feature", "left") > 1)
    return (
        best.select(*kept, "ordering", cut="place")
        .join(categories, on=["feature", "ordering"])
        .sort("code")
        .with_columns(left=side)
        .with_columns(follows=follows)
        .with_columns(left == left.filter(~pl.col("follows")).first().over("feature"))
        .group_by(*kept, "options")
        .agg(
            categories=text.filter(left).drop_nulls(),
            others=text.filter(~left).drop_nulls(),
            missing_left=(left & (code == 0)).any(),
        )
    )


def _judged(
    offers: pl.LazyFrame, algorithm: Algorithm, rows: NodeRows, only: int | None
) -> pl.LazyFrame:
    gain, score = algorithm.judge(pl.col, lambda values, counts: values.filter(counts).mean())
    least = rows.plan.options.min_gain / algorithm.target.cost_unit(rows.target_scale)
    allowed = gain >= pl.col("weight") * least - pl.col("cost") * TIE if least else pl.lit(True)
    allowed = allowed if only is None else allowed & (pl.col("feature") == only)
    scored = (
        offers.sort("feature")
        .with_columns(price=algorithm.price(pl.col))
        .with_columns(gain=gain, score=pl.when(allowed).then(score).otherwise(-math.inf), node=0)
    )
    return _with_winner(
        scored, _score, algorithm.score_tolerance(pl.col), pl.col("node"), scans=algorithm.scans
    )


def _with_tests(offers: pl.LazyFrame, plan: Plan, algorithm: Algorithm) -> pl.LazyFrame:
    """Add the test that leads left, in the columns of the node table."""
    dtypes = {
        dtype_to_text(dtype := plan.tested_dtype(at)): dtype
        for at in range(len(plan.features))
        if not plan.has_labels(at)
    }
    named = {
        "feature": range(len(plan.features)),
        "feature_dtype": [dtype_to_text(plan.tested_dtype(at)) for at in range(len(plan.features))],
        "grades": pl.Series(
            [plan.kinds.ordered.get(name) for name in plan.features], dtype=pl.List(pl.String)
        ),
    }
    last = midpoint(pl.col("lower whole"), pl.col("upper whole"), "whole").cast(
        pl.Int64, strict=False
    )
    listed, is_graded = pl.col("categories").list.len(), pl.col("grades").is_not_null()
    return (
        offers.join(pl.LazyFrame(named), on="feature")
        .with_columns(
            categories=pl.when(is_graded & ~pl.col("parts_missing"))
            .then(pl.col("grades").list.head(last.fill_null(0).clip(0)))
            .otherwise("categories")
        )
        .with_columns(*threshold_columns(dtypes, shortest=algorithm.rounds_thresholds))
        .with_columns(
            pl.when(~is_graded & ~pl.col("parts_missing")).then(
                pl.col("threshold", "threshold_exact")
            ),
            pl.when(listed > 0).then("categories").alias("listed"),
            operator=pl.when(pl.col("parts_missing") | (listed == 0))
            .then(pl.lit(MISSING))
            .when(listed > 0)
            .then(pl.when(listed == 1).then(pl.lit(EQUALS)).otherwise(pl.lit(AMONG)))
            .when("ordered")
            .then(pl.lit(AT_MOST)),
            missing_share=(pl.col("missing_left") & (not algorithm.multiway)).cast(pl.Float64),
        )
        .with_columns(categories="listed")
    )
