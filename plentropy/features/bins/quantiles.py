"""Bins that need no target: of about equal weight, or a bin for each common category."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import polars as pl

from plentropy._core.roles import Names, Ordered
from plentropy.features.bins.evidence import counted, with_bins, with_counts
from plentropy.features.bins.layout import Binning, stored_dtype
from plentropy.features.bins.table import Bins
from plentropy.features.contingency.counting import Question
from plentropy.features.contingency.edges import by_value, has_order, in_order, require_bins
from plentropy.features.contingency.sketch import Spans, just_below
from plentropy.features.contingency.survey import count_table, sketch_table
from plentropy.features.study import Study
from plentropy.io.sources import Data
from plentropy.nodes.conditions import Threshold, as_float32

KEPT_CATEGORIES = 50
KEPT_ROWS = 10
"""Among many categories, those with fewer rows are the commonest only by chance."""
CLEARANCE = 1e-5
"""A cut stays about this share of a value away from it, far more than Float32 rounds by."""


def quantile_bins(
    data: Data,
    *,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    count: str | None = None,
    categorical: Names = None,
    ordered: Ordered = None,
    bins: int = 10,
) -> Bins:
    """Bins of about equal weight, with their counts: a reference for `drift`, or a way to bin.

    A value that would fill a bin has one to itself, with an empty one beyond it if it is the least
    or greatest. A column of more than 50 categories keeps at most the 50 commonest, and pools the
    rest.

    Parameters
    ----------
    data : table or path
    columns, exclude : names or selectors, optional
        As `features` and `exclude` in `rank_features`.
    weight, count, categorical, ordered
        As in `rank_features`.
    bins : int
        The most bins that hold values of an ordered column.

    Examples
    --------
    >>> sizes = pl.DataFrame({"size": range(1, 101)})
    >>> pe.quantile_bins(sizes, bins=2).table.select("condition", "count").rows()
    [('size <= 50', 50.0), ('size > 50', 50.0), ('size is missing', 0.0)]
    """
    require_bins(bins)
    study = Study.of(data, weight=weight, count=count, categorical=categorical, ordered=ordered)
    return even_bins(study, study.vetted(study.offer(columns, exclude, option="columns")), bins)


def even_bins(study: Study, names: list[str], bins: int) -> Bins:
    study.require_in_order(names)
    layouts = {}
    if sketched := [name for name in names if has_order(study, name)]:
        [whole] = sketch_table(study, [in_order(study, name) for name in sketched])
        for name, sketch in zip(sketched, whole.columns, strict=True):
            layouts[name] = _of_spans(study, name, sketch.cells.into(bins), bins)
    coded = [counted(study, layouts[n]) if n in layouts else by_value(study, n) for n in names]
    counts = count_table(study, Question(coded))
    study.note_numbers_in_text(names, counts)
    parts = counts.drop_nulls("value").partition_by("feature", as_dict=True)
    ordered = [
        layouts.get(name) or _of_categories(study, name, parts.get((at,), counts.clear()))
        for at, name in enumerate(names)
    ]
    return Bins(with_counts(ordered, with_bins(counts, ordered)))


def _of_categories(study: Study, name: str, counts: pl.DataFrame) -> Binning:
    known = counts.sort("weight", "value", descending=[True, False])
    dtype, is_single = stored_dtype(study.schema[name]), pl.col("rows") <= 1
    if known.height <= KEPT_CATEGORIES:
        return Binning(name, dtype, groups=[[category] for category in known["value"]])
    kept = known.filter(pl.col("rows") >= KEPT_ROWS)["value"].head(KEPT_CATEGORIES)
    # In a column such as an identifier, most rows of any batch are new, and a list is of no use.
    mostly_new = known.filter(is_single)["weight"].sum() > known["weight"].sum() / 2
    rest = known["value"].filter(~known["value"].is_in(kept.implode()))
    rare = [] if mostly_new else rest.sort().to_list()
    return Binning(name, dtype, groups=[[category] for category in kept], rare=rare)


def _of_spans(study: Study, name: str, spans: Spans, bins: int) -> Binning:
    dtype = stored_dtype(study.schema[name])
    if (order := study.kinds.ordered.get(name)) is None:
        return Binning(name, dtype, _cuts(spans))
    ends = range(1, len(order)) if len(order) <= bins else spans.top[:-1] + 1
    return Binning(name, dtype, groups=[order[a:b] for a, b in pairwise([0, *ends, len(order)])])


def _cuts(spans: Spans) -> list[Threshold]:
    """Cuts hug a bin of one value, so that a change of that value shows as drift."""
    lows, tops = spans.low.tolist(), spans.top.tolist()
    if not tops:
        return []
    is_lone = (spans.low == spans.top).tolist()
    scale = min([1, *(abs(top) for top in tops if top)])
    cuts = [_below(lows[0], -math.inf, scale)] if is_lone[0] and lows[0] > -math.inf else []
    for at, (top, low) in enumerate(zip(tops, lows[1:], strict=False)):
        hugs_next = is_lone[at + 1] and not is_lone[at] and low < math.inf
        cuts.append(_below(low, top, scale) if hugs_next else _above(top, low))
    return [*cuts, _above(tops[-1], math.inf)] if is_lone[-1] and tops[-1] < math.inf else cuts


def _above(value: Any, limit: Any) -> Any:
    """A cut from `value` up to `limit`, which the value passes in a float of any width."""
    if isinstance(value, int) or value.is_integer() or not math.isfinite(value):
        return value
    if float(f"{value:.6g}") == value == as_float32(value):
        return value
    cut = float(f"{value + abs(value) * CLEARANCE:.6g}")
    return cut if value <= cut < limit else value


def _below(value: Any, limit: Any, scale: float) -> Any:
    if isinstance(value, int):
        return value - 1
    cut = float(f"{value - abs(value) * CLEARANCE:.6g}" if value else f"{-scale * CLEARANCE:.1g}")
    return cut if limit <= cut < value else just_below(value)
