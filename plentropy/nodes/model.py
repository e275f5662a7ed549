"""Writing a node table from arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats
from plentropy._core.columns import dtype_to_text
from plentropy.nodes.labels import labels_of
from plentropy.nodes.links import Links
from plentropy.nodes.schema import FORMAT_VERSION, Header, NodeTable, node_schema
from plentropy.nodes.wording import condition_words

OF_SPLITS = ("split_feature", "gain", "split_missing", "training_missing", "complexity", "forced")
"""The columns that are null on a leaf."""

Columns = dict[str, pl.Series | Array]


def lists_of(matrix: Floats) -> pl.Series:
    return pl.Series(matrix.ravel()).reshape(matrix.shape).arr.to_list()


def answer_columns(answers: Floats, header: Header) -> Columns:
    """`answers` has a row per node: a probability per class, or the one predicted number."""
    if header.classes is None:
        return {"prediction": answers[:, 0]}
    return {
        "prediction": header.classes[labels_of(answers, header)],
        "probabilities": lists_of(answers),
    }


def _schema(header: Header) -> pl.Schema:
    return node_schema(pl.Float64() if header.classes is None else header.classes.dtype)


def header_columns(header: Header, height: int) -> list[pl.Series]:
    """The columns that hold what is true of the whole table."""
    schema, classes = _schema(header), header.classes
    everywhere = {
        "target": header.target,
        "target_dtype": dtype_to_text(header.target_dtype),
        "format_version": FORMAT_VERSION,
    }
    on_first = {
        "class_weights": header.class_weights,
        "cutoff": header.cutoff,
        "costs": header.costs,
        "options": json.dumps(header.options, ensure_ascii=False, default=_plain),
        "summary": json.dumps(header.summary, ensure_ascii=False),
    }
    firsts = [pl.Series(name, [value], schema[name]) for name, value in on_first.items()]
    repeated = [pl.Series(name, [value], schema[name]) for name, value in everywhere.items()]
    if classes is not None:
        repeated.append(classes.implode().alias("classes"))
        named = classes.clear(1) if header.positive is None else classes.slice(header.positive, 1)
        firsts.append(named.alias("positive"))
    return [
        *(series.new_from_index(0, height) for series in repeated),
        *(series.append(series.clear(height - 1)) for series in firsts),
    ]


def _plain(value: Any) -> float | str:
    """Options may hold NumPy's numbers, dates and decimals, which JSON does not know."""
    if isinstance(value, np.number):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def to_table(links: Links, columns: Mapping[str, pl.Series | Array], header: Header) -> NodeTable:
    """Number nodes that lie breadth first, and word their tests. Absent columns are null."""
    height, schema = len(links), _schema(header)
    given = {
        "node_id": np.arange(height),
        "parent_id": links.parent,
        "depth": links.depth,
        "is_leaf": ~links.is_split,
        "tree": np.zeros(height, np.int64),
        "forced": np.zeros(height, bool),
        "split_missing": np.zeros(height),
        **columns,
    }
    found = {name: pl.Series(name, values) for name, values in given.items()}
    found |= {series.name: series for series in header_columns(header, height)}
    first_child = np.minimum(links.parent.searchsorted(np.arange(height)), height - 1)
    if "feature" in found:
        found["split_feature"] = found["feature"][first_child].alias("split_feature")
    nodes = pl.DataFrame(
        [
            (found[name] if found[name].dtype == dtype else found[name].cast(dtype))
            if name in found
            else pl.Series(name, dtype=dtype).clear(height)
            for name, dtype in schema.items()
        ]
    )
    saw_missing = pl.lit(found["split_missing"][links.parent] > 0).fill_null(False)
    dtypes = dict.fromkeys(filter(None, nodes["feature_dtype"].to_list()))
    nodes = nodes.with_columns_seq(
        condition_words(dtypes, saw_missing, lists=bool(nodes["categories"].count())),
        pl.when(~pl.col("is_leaf")).then(pl.col(OF_SPLITS)),
        pl.when(pl.col("parent_id") >= 0).then("parent_id"),
    )
    return NodeTable(nodes.rechunk())
