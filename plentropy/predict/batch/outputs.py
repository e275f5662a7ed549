"""The columns that a scoring run adds, and their form in a file that holds no lists or structs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from plentropy._core.limits import MAX_FEATURES
from plentropy.errors import OptionError, require_whole
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers, explaining
from plentropy.predict.answers import Answer
from plentropy.predict.routes import routes_of

_SINGULAR = {"contributions": "contribution", "reasons": "reason"}


@dataclass(frozen=True)
class Outputs:
    """What to add after the prediction. `pe.score` describes each."""

    probabilities: bool
    node_id: bool
    rule: bool
    tree_id: bool
    contributions: bool
    reasons: int | None
    quantiles: tuple[float, ...]
    positive: Any

    def __post_init__(self) -> None:
        if self.reasons is not None:
            require_whole("reasons", self.reasons, 1, MAX_FEATURES)
        if self.positive is not None and not (self.contributions or self.reasons):
            raise OptionError(
                "positive= names the class that contributions= and reasons= explain, so ask for "
                "one of them. To change the labels, use relabel."
            )

    def predictions(self, table: NodeTable) -> list[Answer]:
        asked = [answers.prediction, *[answers.probability] * self.probabilities]
        return [answer(table) for answer in asked]

    def details(self, table: NodeTable) -> list[Answer]:
        """The answers that follow the predictions."""
        by_name = {f"quantile_{q}": answers.quantile(table, q) for q in self.quantiles}
        found = [replace(each, of_nodes=each.of_nodes.alias(at)) for at, each in by_name.items()]
        if self.contributions:
            found.append(explaining.contributions(table, self.positive, "positive"))
        if self.reasons:
            found.append(explaining.reasons(table, self.reasons, self.positive))
        return found

    def of_nodes(self, table: NodeTable) -> list[pl.Series]:
        """The outputs that depend on the node alone, by its position."""
        found = [table.frame["node_id"]] * self.node_id
        return [*found, answers.rules_of(table)] if self.rule else found

    def flattened(self, table: NodeTable, values: pl.Series) -> list[pl.Series]:
        """A column for each field of a struct, or for each place in a list, counted from 1."""
        stem = _SINGULAR.get(values.name, values.name)
        if values.dtype == pl.Struct:
            return [each.alias(f"{stem}_{each.name}") for each in values.struct.unnest()]
        if values.dtype != pl.List:
            return [values]
        width = self.reasons if values.name == "reasons" else len(routes_of(table).roots)
        return [
            values.list.get(at, null_on_oob=True).alias(f"{stem}_{at + 1}")
            for at in range(width or 0)
        ]


def levels_of(quantiles: float | Iterable[float] | None) -> tuple[float, ...]:
    if isinstance(quantiles, Iterable):
        return tuple(quantiles)
    return () if quantiles is None else (quantiles,)
