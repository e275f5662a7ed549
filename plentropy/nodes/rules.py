"""The path to a node as one short rule, with each feature's tests merged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from plentropy.nodes.conditions import Condition, Threshold, membership_in_words, threshold_in_words
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, MISSING, NodeTable
from plentropy.nodes.shape import class_position, conditions_of, parent_positions

EVERY_ROW = "all rows"


class Allowed(NamedTuple):
    """The values of one feature with which a whole row passes every test on a path."""

    above: Threshold | None = None
    at_most: Threshold | None = None
    categories: Sequence[str] | None = None
    known: bool = True
    missing: bool = True

    def narrowed(self, test: Condition) -> Allowed:
        above, at_most, categories, known, missing = self
        if test.operator in (EQUALS, AMONG):
            listed = test.categories or ()
            earlier = set(listed if categories is None else categories)
            categories = [category for category in listed if category in earlier]
            known &= bool(categories)
        elif test.threshold is not None and test.operator == AT_MOST:
            at_most = test.threshold if at_most is None else min(at_most, test.threshold)
        elif test.threshold is not None and test.operator == ABOVE:
            above = test.threshold if above is None else max(above, test.threshold)
        known &= test.operator != MISSING and (above is None or at_most is None or above < at_most)
        return Allowed(above, at_most, categories, known, missing and test.missing_share == 1)

    def in_words(self, feature: str, dtype: pl.DataType) -> str:
        """The known values that pass or, if none does, what is left."""
        if not self.known:
            return f"{feature} {MISSING}" if self.missing else f"{feature} in ()"
        above, at_most = (
            None if cut is None else threshold_in_words(cut, dtype) for cut in self[:2]
        )
        parts = []
        if self.categories is not None:
            parts.append(f"{feature} {membership_in_words(self.categories, dtype)}")
        if at_most:
            parts.append(f"{above} < " * bool(above) + f"{feature} {AT_MOST} {at_most}")
        elif above:
            parts.append(f"{feature} {ABOVE} {above}")
        return " and ".join(parts) or f"{feature} {KNOWN}"


class _Term(NamedTuple):
    allowed: Allowed
    words: str
    """As it reads among other terms: in brackets if it holds an "or"."""


def node_rules(table: NodeTable) -> pl.Series:
    """Each node's rule, in table order: true of exactly the rows that reach the node whole."""
    parents = parent_positions(table.frame).to_list()[1:]
    last_child = {parent: child for child, parent in enumerate(parents, 1)}
    paths: dict[int, dict[str, _Term]] = {0: {}}
    rules = [EVERY_ROW]
    for child, (parent, test) in enumerate(zip(parents, conditions_of(table), strict=True), 1):
        path = paths.pop(parent) if last_child[parent] == child else paths[parent].copy()
        earlier = path.get(test.feature)
        allowed = (earlier.allowed if earlier else Allowed()).narrowed(test)
        words = allowed.in_words(test.feature, test.dtype)
        either = allowed.known and allowed.missing
        alone = f"{words} or missing" if either else words
        path[test.feature] = _Term(allowed, f"({alone})" if either else alone)
        rules.append(" and ".join([t.words for t in path.values()]) if len(path) > 1 else alone)
        if child in last_child:
            paths[child] = path
    return pl.Series("rule", rules, dtype=pl.String)


def leaf_rules(table: NodeTable, label: object = None) -> pl.DataFrame:
    """One row per leaf, highest lift first.

    `support` is the leaf's share of the training weight. `rate` is the share of that weight in
    the class `label`, or else in the predicted class; for regression it is the predicted mean.
    `lift` is the rate over the same rate at the root.
    """
    nodes, header = table.frame, table.header
    weight, totals = pl.col("weight"), pl.col("class_totals")
    if header.classes is None and label is None:
        rate, overall = pl.col("prediction"), pl.first("prediction")
    else:
        if header.classes is not None and label is None:
            positions = pl.int_range(len(header.classes), eager=True)
            position = pl.col("prediction").replace_strict(header.classes, positions)
        else:
            position = pl.repeat(class_position(header, label), pl.len())
        rate = totals.list.get(position) / weight
        overall = pl.lit(nodes["class_totals"][0]).gather(position) / weight.first()
    return (
        nodes.select(
            "node_id",
            node_rules(table),
            pl.col("prediction").cast(header.prediction_dtype),
            "rows",
            support=weight / weight.first(),
            rate=rate.fill_nan(None),
            lift=pl.when(overall != 0).then(rate / overall).fill_nan(None),
        )
        .filter(nodes["is_leaf"])
        .sort(
            # A mean below zero would turn the order of lifts upside down.
            pl.col("rate") if header.classes is None else pl.col("lift").round(9),
            "support",
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
    )
