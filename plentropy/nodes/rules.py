"""The path to a node as one short rule, with each feature's tests merged."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from plentropy.nodes.conditions import Condition, Threshold, membership_in_words, threshold_in_words
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, MISSING, NodeTable
from plentropy.nodes.shape import conditions_of, label_positions, parent_array, positive_of

EVERY_ROW = "all rows"
SURE_Z = 3.2905267314919255
"""The normal quantile of a 99.9% interval: a tree has many leaves, and chose them to stand out."""


class Allowed(NamedTuple):
    """The values of one feature with which a whole row passes every test on a path."""

    above: Threshold | None = None
    at_most: Threshold | None = None
    categories: Sequence[str] | None = None
    known: bool = True
    missing: bool = True

    @classmethod
    def by(cls, test: Condition) -> Allowed:
        categories = test.categories or () if test.operator in (EQUALS, AMONG) else None
        return cls(
            test.threshold if test.operator == ABOVE else None,
            test.threshold if test.operator == AT_MOST else None,
            categories,
            known=test.operator != MISSING and (categories is None or bool(categories)),
            missing=test.missing_share == 1,
        )

    def narrowed(self, later: Allowed) -> Allowed:
        """The values that both allow. Categories keep the later one's order."""
        above = max((cut for cut in (self.above, later.above) if cut is not None), default=None)
        at_most = min((c for c in (self.at_most, later.at_most) if c is not None), default=None)
        categories = self.categories if later.categories is None else later.categories
        if self.categories is not None and later.categories is not None:
            earlier = set(self.categories)
            categories = [category for category in later.categories if category in earlier]
        known = self.known and later.known and (categories is None or bool(categories))
        known &= above is None or at_most is None or above < at_most
        return Allowed(above, at_most, categories, known, self.missing and later.missing)

    def in_words(self, feature: str, dtype: pl.DataType) -> str:
        """The known values that pass or, if none does, what is left."""
        if not self.known:
            return f"{feature} {MISSING}" if self.missing else f"{feature} in ()"
        above, at_most = (None if cut is None else _cut_in_words(cut, dtype) for cut in self[:2])
        parts = []
        if self.categories is not None:
            parts.append(f"{feature} {membership_in_words(self.categories, dtype)}")
        if at_most:
            parts.append(f"{above} < " * bool(above) + f"{feature} {AT_MOST} {at_most}")
        elif above:
            parts.append(f"{feature} {ABOVE} {above}")
        return " and ".join(parts) or f"{feature} {KNOWN}"


def _cut_in_words(cut: Threshold, dtype: pl.DataType) -> str:
    """An integer is at most 5.5 if it is at most 5."""
    is_whole = dtype.is_integer() and -(2**127) < cut < 2**127
    return threshold_in_words(math.floor(cut) if is_whole else cut, dtype)


class Term(NamedTuple):
    """What a path asks of one feature."""

    node: int
    """The position of the last node on the path whose test reads the feature."""
    allowed: Allowed
    words: str
    """For the known values."""
    or_missing: bool
    """Whether a missing value passes too, and training had some at that node's parent."""


def paths(table: NodeTable) -> Iterator[dict[str, Term]]:
    """Each node's terms by feature, in table order. A root has none."""
    parents = parent_array(table.frame).tolist()
    saw_missing = table.frame["split_missing"].to_list()
    last_child = {parent: child for child, parent in enumerate(parents)}
    tests = iter(conditions_of(table))
    above: dict[int, dict[str, Term]] = {}
    for node, parent in enumerate(parents):
        path = {}
        if parent >= 0:
            path = (above.pop(parent) if last_child[parent] == node else above[parent]).copy()
            allowed = Allowed.by(test := next(tests))
            if earlier := path.get(test.feature):
                allowed = earlier.allowed.narrowed(allowed)
            words = allowed.in_words(test.feature, test.dtype)
            or_missing = allowed.known and allowed.missing and bool(saw_missing[parent])
            path[test.feature] = Term(node, allowed, words, or_missing)
        if node in last_child:
            above[node] = path
        yield path


def node_rules(table: NodeTable) -> pl.Series:
    """Each node's rule, in table order.

    It is true of exactly the rows that reach the node whole, but for those that lack a value at
    a split where no training row did.
    """
    rules = []
    for path in paths(table):
        either = "({} or missing)" if len(path) > 1 else "{} or missing"
        terms = [either.format(t.words) if t.or_missing else t.words for t in path.values()]
        rules.append(" and ".join(terms) or EVERY_ROW)
    return pl.Series("rule", rules, dtype=pl.String)


def leaf_rules(table: NodeTable, label: Any = None) -> pl.DataFrame:
    """One row per leaf, the highest `proven_rate` first. docs/decisions.md has the columns."""
    nodes, header = table.frame, table.header
    weight, rows = pl.col("weight"), pl.col("rows")
    shown = positive_of(header, label)
    if header.classes is None:
        rate = pl.coalesce("mean", "prediction")
        overall = rate.first()
        proven = _least_rate(rate, weight) if header.is_poisson else _least_mean(rate, rows)
    else:
        position = pl.lit(label_positions(table)) if shown is None else pl.repeat(shown, pl.len())
        rate = pl.col("class_totals").list.get(position) / weight
        overall = pl.lit(nodes["class_totals"][0]).gather(position) / weight.first()
        proven = _least_share(rate, rows)
    # A sum's base is a rule only where there is no other.
    listed = nodes["is_leaf"] & ((nodes["tree"] > 0) | (nodes["tree"][-1] == 0))
    return (
        nodes.select(
            "node_id",
            node_rules(table),
            pl.col("prediction").cast(header.prediction_dtype),
            "rows",
            (weight / weight.first()).alias("support"),
            rate.fill_nan(None).alias("rate"),
            pl.when(overall != 0).then(rate / overall).fill_nan(None).alias("lift"),
            pl.when(weight > 0).then(proven).fill_nan(None).alias("proven_rate"),
            *["tree", "score"] * table.is_sum,
        )
        .filter(listed)
        .sort(
            pl.col("proven_rate", "rate").round_sig_figs(12),
            "support",
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
    )


def _least_share(share: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """Wilson's lower bound, with the continuity correction."""
    hits, z = (share * rows - 0.5).clip(0), SURE_Z
    reach = z * (hits * (1 - hits / rows) + z * z / 4).sqrt()
    return pl.when(hits > 0).then((hits + z * z / 2 - reach) / (rows + z * z)).otherwise(0.0)


def _least_mean(mean: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """Student's lower bound, with Wallace's closed form for the quantile. Null up to two rows.

    Few rows may agree by chance, so their squared error gains that of one average row.
    """
    freedom = rows - 1
    t_squared = freedom * ((SURE_Z**2 / (freedom - 0.5)).exp() - 1)
    variance = (rows * pl.col("impurity") + pl.first("impurity")) / freedom
    return pl.when(rows > 2).then(mean - (t_squared * variance / rows).sqrt())


def _least_rate(rate: pl.Expr, exposure: pl.Expr) -> pl.Expr:
    """The square root of a Poisson count has a standard deviation of a half."""
    return ((rate * exposure).sqrt() - SURE_Z / 2).clip(0) ** 2 / exposure
