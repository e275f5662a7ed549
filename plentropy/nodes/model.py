"""Writing a node table from arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from plentropy._core.arrays import Array, Floats
from plentropy._core.columns import dtype_to_text
from plentropy._core.exchange import to_arrow
from plentropy.nodes.conditions import condition_words
from plentropy.nodes.labels import labels_of
from plentropy.nodes.links import Links
from plentropy.nodes.schema import FORMAT_VERSION, ON_FIRST_ROW, Header, NodeTable, node_schema

OF_SPLITS = ("split_feature", "gain", "split_missing", "training_missing", "complexity", "forced")
"""The columns that are null on a leaf."""

Columns = dict[str, pl.Series | Array]


def lists_of(matrix: Floats) -> pl.Series:
    bounds = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pl.Series(pa.LargeListArray.from_arrays(to_arrow(bounds), to_arrow(matrix.ravel())))


def answer_columns(answers: Floats, header: Header) -> Columns:
    """`answers` has a row per node: a probability per class, or the one predicted number."""
    if header.classes is None:
        return {"prediction": answers[:, 0]}
    return {
        "prediction": header.classes[labels_of(answers, header).astype(np.uint32)],
        "probabilities": lists_of(answers),
    }


@lru_cache(maxsize=32)
def _nulls(label: pl.DataType) -> dict[str, pl.Series]:
    """One null of each column, in order. Repeating it is quicker than building a typed Series."""
    return pl.DataFrame(schema=node_schema(label)).clear(1).to_dict()


def _nulls_for(header: Header) -> dict[str, pl.Series]:
    return _nulls(pl.Float64() if header.classes is None else header.classes.dtype)


def header_columns(header: Header, height: int) -> list[pl.Series]:
    """The columns that hold what is true of the whole table."""
    nulls, classes = _nulls_for(header), header.classes
    values = {
        "target": header.target,
        "target_dtype": dtype_to_text(header.target_dtype),
        "format_version": FORMAT_VERSION,
        "classes": classes,
        "class_weights": header.class_weights,
        "positive": header.positive,
        "cutoff": header.cutoff,
        "costs": header.costs,
        "options": json.dumps(header.options, ensure_ascii=False, default=_plain),
        "summary": json.dumps(header.summary, ensure_ascii=False),
    }
    columns = []
    for name, value in values.items():
        own = null = nulls[name]
        if name == "positive" and classes is not None and header.positive is not None:
            own = classes.slice(header.positive, 1).alias(name)
        elif value is not None:
            own = pl.Series(name, [value], null.dtype)
        if own is null or name not in ON_FIRST_ROW:
            columns.append(own.new_from_index(0, height))
        else:
            columns.append(own.append(null.new_from_index(0, height - 1)).rechunk())
    return columns


def _plain(value: Any) -> float | str:
    """Options may hold NumPy's numbers, dates and decimals, which JSON does not know."""
    if isinstance(value, np.number):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def to_table(links: Links, columns: Mapping[str, pl.Series | Array], header: Header) -> NodeTable:
    """Number nodes that lie breadth first, and word their tests. Absent columns are null."""
    nodes = unworded_table(links, columns, header).frame
    saw_missing = pl.lit(pl.Series(nodes["split_missing"].to_numpy()[links.parent] > 0))
    dtypes, lists = set(nodes["feature_dtype"].to_list()), bool(nodes["categories"].count())
    words = nodes.select_seq(condition_words(dtypes, saw_missing, lists=lists)).to_series()
    return NodeTable(nodes.replace_column(nodes.get_column_index("condition"), words))


def unworded_table(
    links: Links, columns: Mapping[str, pl.Series | Array], header: Header
) -> NodeTable:
    """A table that can score rows, but has no `condition`."""
    height, is_leaf, nulls = len(links), ~links.is_split, _nulls_for(header)
    given = {
        "node_id": np.arange(height),
        "parent_id": pl.Series(links.parent).zip_with(
            pl.Series(links.parent >= 0), nulls["parent_id"]
        ),
        "depth": links.depth,
        "is_leaf": is_leaf,
        "tree": np.zeros(height, np.int64),
        "forced": np.zeros(height, bool),
        "split_missing": np.zeros(height),
        **columns,
        **{series.name: series for series in header_columns(header, height)},
    }
    if "feature" in given:
        first_child = np.minimum(links.parent.searchsorted(np.arange(height)), height - 1)
        given["split_feature"] = given["feature"][first_child.astype(np.uint32)]
    typed, is_split = [], pl.Series(links.is_split)
    for name, null in nulls.items():
        if (values := given.get(name)) is None:
            typed.append(null.new_from_index(0, height))
            continue
        series = values.alias(name) if isinstance(values, pl.Series) else pl.Series(name, values)
        series = series if series.dtype == null.dtype else series.cast(null.dtype)
        typed.append(series.zip_with(is_split, null) if name in OF_SPLITS else series)
    return NodeTable(pl.DataFrame(typed))
