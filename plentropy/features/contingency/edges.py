"""How each column is counted for a ranking: by value, or by bins whose edges are placed here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from plentropy._core.columns import column, is_ordered
from plentropy._core.limits import MAX_CLASSES
from plentropy._core.roles import position_of_class
from plentropy.errors import OptionError, require_choice, require_whole
from plentropy.features.contingency.counting import Coded, Question
from plentropy.features.contingency.sketch import Sketch, Spans, comparable, just_below
from plentropy.features.contingency.survey import count_table, sketch_table
from plentropy.features.study import Study
from plentropy.measures.formulas import x_log_y

Task: TypeAlias = Literal["classification", "regression"]

MAX_BINS = 1_000
MOST_CODES = 20
"""An integer column of no more values than this holds codes, and keeps a bin for each."""
CROWDING_NATS = 10
"""Chance crowds a bin this much about once in 200,000 times."""
RARE_ROWS_PER_BIN = 5


def require_bins(bins: int | None) -> None:
    if bins is not None:
        require_whole("bins", bins, 2, MAX_BINS)


def require_task(study: Study, task: Task | None, positive: Any) -> None:
    assert study.target is not None
    require_choice("task", task, (None, "classification", "regression"))
    if task == "regression" and not study.is_quantity(study.target):
        raise OptionError(
            f"Regression needs a target of numbers, and {study.target!r} holds categories."
        )
    if task == "regression" and positive is not None:
        raise OptionError("positive= names a class, and regression has none. Drop one of them.")


def default_bins(rows: float) -> int:
    """The cube root balances the detail that bins lose against the noise that they add."""
    return min(32, max(4, round(float(rows ** (1 / 3)))))


def has_order(study: Study, name: str) -> bool:
    return study.is_quantity(name) or name in study.kinds.ordered


def in_order(study: Study, name: str) -> pl.Expr:
    """A column that `has_order`, as `comparable` numbers."""
    if name not in study.kinds.ordered:
        return comparable(column(name), study.schema[name])
    places = study.text(name).cast(pl.Enum(study.kinds.ordered[name]), strict=False)
    return places.to_physical().cast(pl.Int64)


def by_value(study: Study, name: str) -> Coded:
    values, dtype = column(name), study.schema[name]
    if isinstance(dtype, pl.String | pl.Boolean | pl.Enum):
        return Coded(name, values)
    if dtype.is_temporal() and dtype != pl.Date:
        return Coded(name, values.to_physical().cast(pl.String))
    return Coded(name, study.text(name))


def coded_columns(
    study: Study, names: Sequence[str], bins: int | None, is_rare: pl.Expr | None = None
) -> list[Coded]:
    """`is_rare` marks the rows of rare classes. Bins in which those crowd are cut finer."""
    study.require_in_order(names)
    coded = {name: by_value(study, name) for name in names if not has_order(study, name)}
    if ordered := {name: in_order(study, name) for name in names if name not in coded}:
        whole, *rare = sketch_table(study, list(ordered.values()), is_rare)
        dtypes = study.frame.select(ordered.values()).collect_schema().dtypes()
        most = bins or default_bins(whole.rows)
        for at, (name, values) in enumerate(ordered.items()):
            keeps_codes = bins is None or name == study.target
            spans = _spans(study, name, whole.columns[at], most, keeps_codes=keeps_codes)
            edges = spans.top[:-1].tolist()
            if rare:
                edges = sorted({*edges, *_finer(spans, rare[0].columns[at].cells, rare[0].rows)})
            coded[name] = Coded(name, values, pl.Series(edges, dtype=dtypes[at]))
    return [coded[name] for name in names]


def question_about(
    study: Study, names: list[str], task: Task | None, positive: Any, bins: int | None
) -> Question:
    """Place the bin edges, and ask for each feature's counts by the target's labels."""
    label = _label(study, task, positive, bins)
    is_adapted = bins is None and any(has_order(study, name) for name in names)
    is_rare = _of_rare_class(study, label) if is_adapted else None
    return Question(coded_columns(study, names, bins, is_rare), label)


def is_class(study: Study, classes: pl.Series, position: int) -> pl.Expr:
    assert study.target is not None
    return column(study.target) == pl.lit(classes.slice(position, 1)).first()


def _label(study: Study, task: Task | None, positive: Any, bins: int | None) -> Coded:
    target = study.target
    assert target is not None
    if positive is not None:
        classes = study.classes()
        position = position_of_class("positive", positive, classes)
        return Coded(target, is_class(study, classes, position))
    if study.is_quantity(target) and task != "classification":
        return coded_columns(study, [target], bins)[0]
    study.require_in_order([target])
    advice = "A target must be a class or a quantity: choose another"
    advice += ", or drop task=." if is_ordered(study.schema[target]) else "."
    return by_value(study, target)._replace(most=MAX_CLASSES, advice=advice)


def _of_rare_class(study: Study, label: Coded) -> pl.Expr | None:
    """Whether a row's class is too small to fill a bin; None unless few rows are such."""
    counts = count_table(study, Question([label]), by_group=False)
    share = pl.col("weight") / pl.sum("weight")
    rare = counts.filter(share * default_bins(float(counts["rows"].sum())) < 1 - 1e-9)
    if not 0 < float(rare["weight"].sum()) <= float(counts["weight"].sum()) / 4:
        return None
    return label.is_among(rare["value"])


def _spans(study: Study, name: str, sketch: Sketch, bins: int, *, keeps_codes: bool) -> Spans:
    is_whole = study.schema[name].is_integer() or name in study.kinds.ordered
    if keeps_codes and is_whole and sketch.has_at_most(MOST_CODES):
        return sketch.cells
    return sketch.cells.into(bins)


def _finer(bins: Spans, rare: Spans, rare_rows: float) -> list[Any]:
    """Edges that follow the rare rows within the bins where they crowd.

    Noise crowds no bin, so its edges stay blind to the target and its chance gain stays right.
    """
    if not len(rare):
        return []
    home = bins.top.searchsorted(rare.top)
    found = np.bincount(home, rare.weight, len(bins)) * (rare_rows / rare.weight.sum())
    expected = bins.weight * (rare_rows / bins.weight.sum())
    surprise = x_log_y(found, found / expected) - found + expected
    edges = []
    for at in np.flatnonzero((found > 2 * expected) & (surprise > CROWDING_NATS)):
        parts = np.clip(found[at] / max(expected[at], RARE_ROWS_PER_BIN), 1, len(bins))
        spans = rare.where(home == at).into(int(parts))
        if spans.low[0] > bins.low[at]:
            edges.append(just_below(spans.low.tolist()[0]))
        edges += spans.top.tolist()
    return edges
