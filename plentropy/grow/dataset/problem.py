"""Everything that the builder knows before it looks for a split."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from plentropy._core.arrays import Array, Flags, Floats
from plentropy._core.roles import category_text, position_of_class
from plentropy._core.suspects import looks_like_identifier
from plentropy.errors import ColumnError, DataError, OptionError, listing
from plentropy.grow import tuning
from plentropy.grow.algorithms import Algorithm, algorithm_for
from plentropy.grow.dataset.plan import Plan, ambiguous_task
from plentropy.grow.dataset.reading import BOOLEANS
from plentropy.grow.dataset.survey import Survey
from plentropy.grow.targets import Target, target_for
from plentropy.nodes.labels import cost_matrix
from plentropy.nodes.schema import Header, label_dtype

IDENTIFIER_SHARE, IDENTIFIER_ROWS = 0.9, 10
"""A column is an identifier if it has more distinct values than both this share and this number."""
DISTINCT_CAP = 256
"""An ordered column's price stops rising here, so counting its values can stop too."""


@dataclass
class Problem:
    plan: Plan
    target: Target
    algorithm: Algorithm
    dictionaries: dict[int, pa.Array]
    """By position, each coded column's values in order. Code i is value i − 1, and 0 is missing."""
    candidates: list[int]
    """The positions of the features that compete for splits."""
    row_counters: list[int]
    classes: pl.Series | None
    class_weights: list[float] | None
    positive: int | None
    rows: float
    rows_left_out: dict[str, int]
    weight_scale: float
    """Multiplies weights so that they total (Σw)² / Σw²."""
    target_scale: float
    """A power of two that divides a numeric target, so that its squares stay finite."""
    missing: Floats
    distinct: Floats
    """By position, the rows that lack each column, and its values. Encoding fills these in."""
    tuning: tuning.Tuning

    @cached_property
    def ordered(self) -> Flags:
        known = range(len(self.plan.columns))
        return np.array(
            [at in known and self.plan.is_ordered(at) for at in range(len(self.missing))], bool
        )

    @cached_property
    def directions(self) -> Array | None:
        """By position, 1 or −1 where the target's mean may only rise or only fall."""
        if not (monotone := self.plan.options.monotone):
            return None
        sign = -1 if self.positive == 0 else 1
        return np.array([monotone.get(name, 0) * sign for name in self.plan.columns])

    @cached_property
    def whole_rows(self) -> bool:
        """Whether every node holds a whole number of rows, so that counts subtract exactly."""
        count = self.plan.options.count
        spread = self.algorithm.multiway and self.missing.any()
        return not spread and (count is None or not self.plan.schema[count].is_float())

    def header(self, notes: list[str]) -> Header:
        plan, options = self.plan, self.plan.options
        offered = [plan.features[position] for position in self.candidates]
        stored: dict[str, Any] = options.stored() | {
            "criterion": self.target.criterion_name,
            "task": "regression" if plan.numeric else "classification",
            "features": offered,
            "categorical": [name for name in plan.kinds.categorical if name in plan.columns]
            or None,
            "ordered": {
                name: order for name, order in plan.kinds.ordered.items() if name in offered
            }
            or None,
            "over": plan.over or None,
            "monotone": dict(options.monotone or {}) or None,
            "first_split": options.first_split and dict(options.first_split),
        }
        if isinstance(options.class_weight, Mapping):
            stored["class_weight"] = {
                str(label): float(w) for label, w in options.class_weight.items()
            }
        identifiers = sorted(set(plan.features) - set(offered))
        summary = {
            "rows": round(self.rows),
            "rows_left_out": self.rows_left_out,
            "columns_left_out": plan.left_out
            | dict.fromkeys(identifiers, "nearly every row has a value of its own"),
            "notes": notes,
        }
        costs = (
            None
            if options.costs is None or self.classes is None
            else cost_matrix(options.costs, self.classes)
        )
        dtype = plan.schema[plan.target]
        return Header(
            plan.target,
            dtype,
            self.classes,
            self.class_weights,
            stored,
            summary,
            self.positive,
            None,
            costs,
        )


def make_problem(plan: Plan, found: Survey) -> Problem:
    options = plan.options
    if found.height == 0:
        causes = ", ".join(f"{count:,} with {reason}" for reason, count in found.left_out.items())
        advice = f": all were left out ({causes})." if causes else ". Check the source or filter."
        raise DataError(f"There are no rows to learn from{advice}")
    is_open = options.task is None and options.criterion != "poisson"
    if is_open and plan.schema[plan.target].is_float() and found.only_zero_and_one:
        raise ambiguous_task(plan.target, "is a float that holds only 0 and 1")

    classes, class_weights, positive, totals = None, None, None, found.totals
    if found.labels is not None:
        classes = _classes(plan, found.labels)
        totals = np.zeros((3, len(classes)))
        totals[:, positions_among(classes, found.labels)] = found.totals
        class_weights = class_weights_for(options.class_weight, classes, totals[1])
        positive = (
            None
            if options.positive is None
            else position_of_class("positive", options.positive, classes)
        )
        if options.monotone and len(classes) > 2:
            raise OptionError(f"monotone needs two classes or regression, not {len(classes)}.")
    factors = np.array(class_weights or 1.0)
    norm, rows = math.hypot(*totals[2] * factors), float(totals[0].sum())
    weight_scale = (
        float((totals[1] * factors).sum()) / norm / norm if class_weights or options.weight else 1.0
    )

    dictionaries = {at: _in_order(plan, at, each) for at, each in found.dictionaries.items()}
    if plan.imposed and plan.imposed.categories is not None:
        _require_among(plan.imposed.categories, dictionaries[plan.imposed.position])
    width = len(found.dictionaries) + len(found.samples)
    distinct = np.zeros(width)
    for at, dictionary in dictionaries.items():
        distinct[at] = (
            min(len(dictionary), DISTINCT_CAP)
            if at < len(plan.columns) and plan.is_ordered(at)
            else len(dictionary)
        )
    target = target_for(options, plan.numeric, len(totals[0]), class_weights, weight_scale, rows)
    return Problem(
        plan=plan,
        target=target,
        algorithm=algorithm_for(options, target),
        dictionaries=dictionaries,
        candidates=[
            at for at in range(len(plan.features)) if not _is_identifier(plan, at, found, rows)
        ],
        row_counters=[
            at
            for at, own in found.integers.items()
            if rows >= 100
            and own.most - own.least < 10 * rows
            and own.share > 0.99
            and rows == found.height
        ],
        classes=classes,
        class_weights=class_weights,
        positive=positive,
        rows=rows,
        rows_left_out=dict(found.left_out),
        weight_scale=weight_scale,
        target_scale=math.ldexp(0.5, math.frexp(found.largest_target)[1]) if plan.numeric else 1.0,
        missing=np.zeros(width),
        distinct=distinct,
        tuning=tuning.TUNING,
    )


def _require_among(forced: Iterable[str], dictionary: pa.Array) -> None:
    texts = dictionary.cast(pa.large_string()).to_pylist()
    if strays := set(forced) - set(texts):
        raise DataError(
            f"The forced split names {listing(sorted(strays))}, which its column does not hold. "
            f"It has {listing(texts)}."
        )


def _classes(plan: Plan, labels: pl.Series) -> pl.Series:
    dtype = plan.schema[plan.target]
    if order := plan.kinds.ordered.get(plan.target):
        texts = pl.select(category_text(pl.lit(labels), labels.dtype)).to_series()
        plan.kinds.require_in_order(plan.target, texts)
        if not isinstance(dtype, pl.Enum):
            return labels[texts.cast(pl.Enum(order)).arg_sort()]
        return pl.Series([label for label in order if label in dtype.categories], dtype=pl.String)
    return (
        dtype.categories if isinstance(dtype, pl.Enum) else labels.cast(label_dtype(dtype)).sort()
    )


def positions_among(classes: pl.Series, labels: pl.Series) -> Array:
    """Labels that are not classes get any position."""
    position = {label: at for at, label in enumerate(classes.to_physical().to_list())}
    labels = labels if labels.dtype == classes.dtype else labels.cast(classes.dtype)
    return np.array([position.get(label, 0) for label in labels.to_physical().to_list()], np.intp)


def class_weights_for(wanted: Any, classes: pl.Series, totals: Floats) -> list[float] | None:
    if wanted is None:
        return None
    if not isinstance(wanted, Mapping):
        return [
            float(totals.sum() / np.count_nonzero(totals) / total) if total else 1.0
            for total in totals
        ]
    given = {
        position_of_class("class_weight", label, classes): float(w) for label, w in wanted.items()
    }
    return [given.get(position, 1.0) for position in range(len(classes))]


def _in_order(plan: Plan, position: int, occurring: pa.Array) -> pa.Array:
    if position >= len(plan.columns):
        return BOOLEANS
    name = plan.columns[position]
    dtype = plan.schema[name]
    if plan.has_labels(position) and plan.tested_dtype(position).is_integer():
        numbers = pl.Series(occurring).cast(pl.Int128, strict=False)
        if numbers.has_nulls():
            raise ColumnError(
                f"{name!r} holds fractions, so it cannot be categories. Cast it to String."
            )
        occurring = occurring.take(numbers.arg_sort().to_arrow())
    elif not isinstance(dtype, pl.Enum):
        occurring = occurring.take(pc.sort_indices(occurring))
    if name in plan.kinds.ordered and position < len(plan.features):
        plan.kinds.require_in_order(name, occurring.cast(pa.large_string()).to_pylist())
        return pl.Series(plan.kinds.ordered[name], dtype=pl.String).to_arrow()
    return dtype.categories.to_arrow() if isinstance(dtype, pl.Enum) else occurring


def may_be_identifier(plan: Plan, position: int) -> bool:
    """Whether a feature is left out if nearly every row has a value of its own."""
    options, name = plan.options, plan.features[position]
    if plan.imposed and plan.imposed.position == position:
        return False
    if plan.has_labels(position):
        return options.is_default_tree and not plan.is_ordered(position)
    is_named = options.features is not None or name in (options.monotone or ())
    return not is_named and plan.schema[name].is_integer() and looks_like_identifier(name)


def _is_identifier(plan: Plan, position: int, found: Survey, rows: float) -> bool:
    if not may_be_identifier(plan, position):
        return False
    if position in found.dictionaries:
        seen: float = len(found.dictionaries[position])
    else:
        seen = found.integers[position].share * found.height
    return seen > max(IDENTIFIER_ROWS, IDENTIFIER_SHARE * rows)
