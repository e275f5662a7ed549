"""A model's answer as a Polars expression: `when/then` for a small tree, a walk beyond that."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from plentropy._core.columns import column
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers
from plentropy.predict.inputs import can_stand_for
from plentropy.predict.native import node_positions
from plentropy.predict.sharing import Query


def predict(table: NodeTable) -> pl.Expr:
    return expression_of(table, answers.prediction(table))


def expression_of(table: NodeTable, answer: answers.Answer) -> pl.Expr:
    scorer = answers.Scorer(table, [answer])
    routes, of_nodes = scorer.routes, answer.of_nodes
    features = routes.features
    if not features:
        _, [constant] = scorer(pl.DataFrame({"any row": [0]}))
        return pl.lit(constant).gather(pl.repeat(0, pl.len(), dtype=pl.UInt32))
    columns = [column(name) for name in features]

    def planned(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        schema = {name: dtype for name, (_, dtype) in zip(features, inputs, strict=True)}
        # Only the walk sees values, which tell a retyped column from an empty one.
        if not scorer.mixes and all(can_stand_for(schema[n], features[n]) for n in features):
            nodes = node_positions(routes, routes.reader(schema))
            if nodes is not None:
                return pl.lit(of_nodes).gather(nodes)
        query, member = Query.join(routes)

        def walk(batch: Sequence[pl.Series]) -> pl.Series:
            frame = pl.DataFrame(dict(zip(features, batch, strict=True)))
            return scorer.scored(frame, query.walks(member, frame))[1][0]

        return pl.map_batches(columns, walk, of_nodes.dtype, is_elementwise=True)

    return pl.pipe_with_dtype(columns, planned).alias(of_nodes.name)
