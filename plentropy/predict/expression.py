"""A tree as a Polars expression: `when/then` while it is small, a walk beyond that."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import polars as pl

from plentropy._core.columns import column
from plentropy._core.threads import in_threads
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers
from plentropy.predict.inputs import can_stand_for
from plentropy.predict.native import node_positions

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
    if scorer.blends:
        return walked.alias(of_nodes.name)

    def native_if_possible(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        schema = {name: dtype for name, (_, dtype) in zip(features, inputs, strict=True)}
        # Only the walk sees values, which tell a retyped column from an empty one.
        if not all(can_stand_for(schema[name], trained) for name, trained in features.items()):
            return walked
        nodes = node_positions(routes, routes.reading(schema))
        return walked if nodes is None else pl.lit(of_nodes).gather(nodes)

    return pl.pipe_with_dtype(columns, native_if_possible).alias(of_nodes.name)


def _walk(scorer: answers.Scorer, frame: pl.DataFrame) -> pl.Series:
    parts = list(frame.iter_slices(THREAD_ROWS)) or [frame]
    in_parallel = len(parts) > 1 and _WAITING.acquire(blocking=False)
    try:
        return pl.concat(in_threads(lambda p: scorer(p)[1][0], parts, worthwhile=in_parallel))
    finally:
        if in_parallel:
            _WAITING.release()
