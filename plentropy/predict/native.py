"""A small tree as nested `when/then`, built from the same slots that the walk follows."""

from __future__ import annotations

from functools import reduce
from operator import or_
from weakref import WeakKeyDictionary

import polars as pl

from plentropy.predict.routes import ABSENT, BETWEEN, HIGH, LOW, FeatureReader, Routes

NATIVE_NODES = 15
"""`when/then` evaluates every test for every row, so past this size the walk is quicker."""

_BUILT: WeakKeyDictionary[FeatureReader, pl.Expr | None] = WeakKeyDictionary()


def node_positions(routes: Routes, reader: FeatureReader) -> pl.Expr | None:
    """The deepest node that holds each whole row. None where the walk serves better."""
    if routes.size > NATIVE_NODES or routes.has_categories or reader.ranked:
        return None
    if reader not in _BUILT:
        _BUILT[reader] = _when_then(routes, reader)
    return _BUILT[reader]


def _when_then(routes: Routes, reader: FeatureReader) -> pl.Expr | None:
    lows = reader.low.tolist()
    highs = lows if reader.high is None else reader.high.tolist()
    subtrees = [pl.lit(node, pl.UInt8) for node in range(routes.size)]
    tested = False
    for node in routes.splits.nonzero()[0][::-1].tolist():
        values, low, high = reader.inputs[routes.input_of[node]].values, lows[node], highs[node]
        # Each test is false or null for a missing value, whose target therefore comes last.
        tests = {LOW: values <= low}
        if high != float("inf"):
            tests[HIGH] = (values > high) & values.is_not_nan()
        if high != low:
            tests[BETWEEN] = (values > low) & (values <= high)
        leads_to = routes.targets_of(node).tolist()
        subtree = subtrees[leads_to[ABSENT]]
        for target in dict.fromkeys(leads_to[outcome] for outcome in tests):
            if target != leads_to[ABSENT]:
                passes = reduce(or_, (tests[each] for each in tests if leads_to[each] == target))
                subtree = pl.when(passes).then(subtrees[target]).otherwise(subtree)
                tested |= node == 0
        subtrees[node] = subtree
    return subtrees[0].cast(pl.UInt32) if tested else None
