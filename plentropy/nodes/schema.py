"""The node table's columns, and the facts it holds about the whole tree.

docs/node-table.md documents the format for readers in other languages.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from plentropy._core.columns import dtype_from_text
from plentropy.measures.formulas import C45_EPSILON, TIE

FORMAT_VERSION = 2

QUANTILE_LEVELS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99)

AT_MOST, ABOVE = "<=", ">"
EQUALS, AMONG = "=", "in"
MISSING, KNOWN = "is missing", "is not missing"
OPERATORS = (AT_MOST, ABOVE, EQUALS, AMONG, MISSING, KNOWN)

ON_FIRST_ROW = ("class_weights", "positive", "cutoff", "costs", "options", "summary")


def label_dtype(target_dtype: pl.DataType) -> pl.DataType:
    """How class labels are stored: as themselves, but with no dictionary to decode."""
    return pl.String() if isinstance(target_dtype, pl.Enum | pl.Categorical) else target_dtype


def node_schema(label: pl.DataType) -> pl.Schema:
    """The columns in order. `label` is Float64 for regression."""
    return pl.Schema(
        {
            "node_id": pl.Int64(),
            "parent_id": pl.Int64(),
            "depth": pl.Int64(),
            "is_leaf": pl.Boolean(),
            "condition": pl.String(),
            "prediction": label,
            "rows": pl.Float64(),
            "weight": pl.Float64(),
            "impurity": pl.Float64(),
            "split_feature": pl.String(),
            "gain": pl.Float64(),
            "feature": pl.String(),
            "operator": pl.String(),
            "threshold": pl.Float64(),
            # A numeral, where the double is not exact. It counts only while it rounds to
            # `threshold`, so that editing `threshold` alone is enough.
            "threshold_exact": pl.String(),
            "categories": pl.List(pl.String),
            "missing_share": pl.Float64(),
            "feature_dtype": pl.String(),
            # The share of this node's training rows that lack its split feature.
            "split_missing": pl.Float64(),
            # The share of all training rows that lack this node's split feature.
            "training_missing": pl.Float64(),
            "complexity": pl.Float64(),
            # The three lists are null for regression.
            "classes": pl.List(label),
            "class_totals": pl.List(pl.Float64),
            "probabilities": pl.List(pl.Float64),
            # The next two are null for classes. `prediction` may be shrunk, and `mean` is not.
            "mean": pl.Float64(),
            "quantiles": pl.List(pl.Float64),
            # Whether this node's split was imposed, and so is never pruned.
            "forced": pl.Boolean(),
            # In a sum, tree 0 is one node that holds the base. `score` is null in a lone tree.
            "tree": pl.Int64(),
            "score": pl.List(pl.Float64),
            "target": pl.String(),
            "target_dtype": pl.String(),
            "format_version": pl.Int64(),
            # The rest are set on the first row only.
            "class_weights": pl.List(pl.Float64),
            "positive": label,
            "cutoff": pl.Float64(),
            "costs": pl.List(pl.List(pl.Float64)),
            "options": pl.String(),
            "summary": pl.String(),
        }
    )


@dataclass(frozen=True)
class Header:
    """What holds for the whole tree."""

    target: str
    target_dtype: pl.DataType
    classes: pl.Series | None
    """The labels in tie-breaking order, in `label_dtype`; None for regression."""
    class_weights: list[float] | None = None
    """A blended row's label is the class with the largest probability × class weight."""
    options: dict[str, Any] = field(default_factory=dict)
    """The fit's options: algorithm, criterion, features (all that were offered), weight, ..."""
    summary: dict[str, Any] = field(default_factory=dict)
    """What the fit found: `rows`, `rows_left_out`, `columns_left_out`, `notes`."""
    positive: int | None = None
    """The position of the class that was named as the one to show."""
    cutoff: float | None = None
    """From this probability up, the label is the positive class."""
    costs: list[list[float]] | None = None
    """By actual and then predicted class. The label is the one of least expected cost."""

    @property
    def criterion(self) -> str:
        default = "squared_error" if self.classes is None else "entropy"
        return str(self.options.get("criterion") or default)

    @property
    def is_poisson(self) -> bool:
        """Whether the answers are rates, per unit of the column `options["exposure"]` if any."""
        return self.criterion == "poisson"

    @property
    def score_width(self) -> int:
        """How many numbers the `score` of a sum's node holds."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    @property
    def label_tolerance(self) -> float:
        """How near two classes' votes must be to tie. C4.5 keeps Weka's."""
        return C45_EPSILON if self.options.get("algorithm") == "c45" else TIE

    @property
    def prediction_dtype(self) -> pl.DataType:
        """The target's dtype, except that a mean needs a float."""
        keeps_dtype = self.classes is not None or self.target_dtype.is_float()
        return self.target_dtype if keeps_dtype else pl.Float64()


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A consistent node table in `node_schema`, sorted by tree and then by depth."""

    frame: pl.DataFrame

    @cached_property
    def is_sum(self) -> bool:
        return bool(self.frame["score"].count())

    def trees(self, score: int | None = None) -> dict[int, NodeTable]:
        """Each tree of a sum as a lone table, by number from the base, 0. Node ids are kept.

        With `score`, each is a regression tree that predicts that item of its nodes' scores.
        A lone tree gives itself.
        """
        if not self.is_sum:
            return {0: self}
        nodes = self.frame
        if score is not None:
            numbers = node_schema(pl.Float64())
            cleared = ("classes", "class_totals", "probabilities", "mean", "quantiles")
            nodes = nodes.with_columns(
                *(pl.lit(None, numbers[name]).alias(name) for name in (*cleared, *ON_FIRST_ROW)),
                prediction=pl.col("score").list.get(score),
                target_dtype=pl.lit("Float64"),
            )
        lone = nodes.with_columns(
            pl.when(pl.col("parent_id").is_null()).then(pl.col(ON_FIRST_ROW).first()),
            tree=pl.lit(0, pl.Int64),
            score=pl.lit(None, nodes.schema["score"]),
        )
        runs = nodes["tree"].rle().struct.unnest().with_columns(end=pl.col("len").cum_sum())
        return {number: NodeTable(lone[end - size : end]) for size, number, end in runs.iter_rows()}

    @cached_property
    def header(self) -> Header:
        root = self.frame.head(1)
        weights, costs = root["class_weights"][0], root["costs"][0]
        classes, positive = root["classes"][0], root["positive"]
        is_named = classes is not None and not positive.has_nulls()
        return Header(
            target=root["target"][0],
            target_dtype=dtype_from_text(root["target_dtype"][0]),
            classes=classes,
            class_weights=None if weights is None else weights.to_list(),
            options=json.loads(root["options"][0] or "{}"),
            summary=json.loads(root["summary"][0] or "{}"),
            positive=(classes == positive).arg_max() if is_named else None,
            cutoff=root["cutoff"][0],
            costs=None if costs is None else costs.to_list(),
        )

    @cached_property
    def features(self) -> dict[str, pl.DataType]:
        """The columns that the tests read. Enum and Categorical ones are recorded as String."""
        tested = self.frame.select("feature", "feature_dtype").drop_nulls()
        return {
            name: dtype_from_text(text)
            for name, text in tested.unique(maintain_order=True).iter_rows()
        }
