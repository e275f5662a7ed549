"""A tree as a Polars expression: `when/then` while it is small, a walk beyond that."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import reduce
from operator import or_

import polars as pl

from plentropy.columns import column
from plentropy.nodes.schema import NodeTable
from plentropy.parallel import in_threads
from plentropy.score import answers
from plentropy.score.inputs import can_stand_for
from plentropy.score.routes import ABSENT, BETWEEN, HIGH, LOW, ORDERED_SLOTS, Reading, Routes

NATIVE_NODES = 160
"""`when/then` evaluates every test for every row, so past this size the walk is quicker."""
THREAD_ROWS = 262_144
_WAITING = threading.Lock()
"""A walk runs on one of Polars' threads, and its helpers need another: only one may wait."""


def predict(table: NodeTable) -> pl.Expr:
    return _expression(table, answers.prediction(table))


def predict_proba(table: NodeTable, label: object = None) -> pl.Expr:
    return _expression(table, answers.probability(table, label))


def node_id(table: NodeTable) -> pl.Expr:
    return _expression(table, answers.node_id(table))


def rule(table: NodeTable) -> pl.Expr:
    return _expression(table, answers.rule(table))


def _expression(table: NodeTable, answer: answers.Answer) -> pl.Expr:
    scorer = answers.Scorer(table, [answer])
    routes, of_nodes = scorer.routes, answer.of_nodes
    features = routes.features
    if not features:
        return pl.lit(of_nodes).gather(pl.repeat(0, pl.len(), dtype=pl.UInt32))

    def walk(batch: Sequence[pl.Series]) -> pl.Series:
        return _walk(scorer, pl.DataFrame(dict(zip(features, batch, strict=True))))

    columns = [column(name) for name in features]
    walked = pl.map_batches(columns, walk, of_nodes.dtype, is_elementwise=True)
    if routes.size > NATIVE_NODES or routes.has_categories or scorer.blends:
        return walked.alias(of_nodes.name)

    def native_if_possible(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        schema = {name: dtype for name, (_, dtype) in zip(features, inputs, strict=True)}
        # Only the walk sees values, which tell a retyped column from an empty one.
        if not all(can_stand_for(schema[name], trained) for name, trained in features.items()):
            return walked
        reading = routes.reading(schema)
        nodes = None if reading.ranked else _when_then(routes, reading)
        return walked if nodes is None else pl.lit(of_nodes).gather(nodes.cast(pl.UInt32))

    return pl.pipe_with_dtype(columns, native_if_possible).alias(of_nodes.name)


def _walk(scorer: answers.Scorer, frame: pl.DataFrame) -> pl.Series:
    parts = list(frame.iter_slices(THREAD_ROWS)) or [frame]
    in_parallel = len(parts) > 1 and _WAITING.acquire(blocking=False)
    try:
        return pl.concat(in_threads(lambda p: scorer(p)[1][0], parts, worthwhile=in_parallel))
    finally:
        if in_parallel:
            _WAITING.release()


def _when_then(routes: Routes, reading: Reading) -> pl.Expr | None:
    """Each row's node position, from the same slots as the walk. None if the root tests nothing."""
    slots = pl.int_range(routes.size * ORDERED_SLOTS, dtype=pl.UInt32, eager=True)
    targets = routes.follow(slots // ORDERED_SLOTS, slots % ORDERED_SLOTS).to_list()
    lows = reading.low.to_list()
    highs = lows if reading.high is None else reading.high.to_list()
    subtrees = [pl.lit(node, pl.UInt16) for node in range(routes.size)]
    tested = False
    for node, number in reversed(list(enumerate(routes.number_column))):
        if number == len(reading.numbers):
            continue
        values, low, high = reading.numbers[number], lows[node], highs[node]
        # Each test is false or null for a missing value, whose target therefore comes last.
        tests = {LOW: values <= low}
        if high != float("inf"):
            tests[HIGH] = (values > high) & values.is_not_nan()
        if high != low:
            tests[BETWEEN] = (values > low) & (values <= high)
        leads_to = targets[node * ORDERED_SLOTS : (node + 1) * ORDERED_SLOTS]
        subtree = subtrees[leads_to[ABSENT]]
        for target in dict.fromkeys(leads_to[outcome] for outcome in tests):
            if target != leads_to[ABSENT]:
                passes = reduce(or_, (tests[each] for each in tests if leads_to[each] == target))
                subtree = pl.when(passes).then(subtrees[target]).otherwise(subtree)
                tested |= node == 0
        subtrees[node] = subtree
    return subtrees[0] if tested else None
