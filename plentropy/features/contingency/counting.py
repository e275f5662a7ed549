"""Count tables: the weight of each (group, feature, value, label).

Counts add up, so batches, files and a cluster's partitions all give the same table.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from plentropy._core.limits import MAX_CATEGORIES
from plentropy.errors import LimitError
from plentropy.features.contingency.packing import count_codes

SUMS = ("rows", "weight", "squares", "total")
"""Of counts, of weights, of squared weights, and of weight times the outcome."""


class Coded(NamedTuple):
    """A column to count: by bin if it has `edges`, and otherwise by value."""

    name: str
    values: pl.Expr
    """With `edges`, of their dtype. Otherwise text, Booleans, an Enum or small UInt32."""
    edges: pl.Series | None = None
    """The largest value of each bin but the last."""
    most: int = MAX_CATEGORIES
    advice: str = "Leave it out with exclude=."

    def is_among(self, texts: pl.Series) -> pl.Expr:
        """Whether a row has one of these values, as a count table writes them."""
        if self.edges is None:
            return self.values.cast(pl.String).is_in(texts.implode())
        return _numbers(self.values, self.edges).is_in(texts.cast(pl.UInt32).implode())


class Question(NamedTuple):
    features: Sequence[Coded]
    label: Coded | None = None
    given: Coded | None = None
    """Counted as one more group."""
    outcome: pl.Expr | None = None
    """A number whose weighted sum is wanted."""

    def columns(self) -> dict[str, Coded]:
        """What is counted, by the name that it has in a batch."""
        roles = {"label": self.label, "given": self.given}
        features = {str(at): each for at, each in enumerate(self.features)}
        return features | {role: each for role, each in roles.items() if each}


class Counter:
    """Counts batches, turning each column's values into small integers and those into text."""

    def __init__(self, question: Question, schema: pl.Schema, groups: list[str]) -> None:
        self._columns, self._groups = question.columns(), groups
        self._tables: list[pl.DataFrame] = []
        self._shared: list[str] = [role for role in ("label", "given") if role in self._columns]
        # A dictionary lasts only as long as some Series uses it.
        self._dictionaries = {
            place: pl.Series(dtype=dtype)
            for place in self._columns
            if (dtype := _dictionary_of(schema[place])) is not None
        }
        self.readers = [
            pl.col(place).cast(each.dtype)
            for place, each in self._dictionaries.items()
            if schema[place] == pl.String
        ]
        """To be part of the scan, which then hands over a Parquet file's own codes."""

    def add(self, batch: pl.DataFrame) -> None:
        tables = self._tables
        tables.append(self._count_batch(batch))
        if sum(table.height for table in tables[1:]) > tables[0].height + 100_000:
            self._tables = [added(tables)]

    def table(self) -> pl.DataFrame:
        """The groups, `feature` (a position), `value`, `label`, `given` and the SUMS.

        Values, labels and givens are text, of a category or of a bin's number; null is missing.
        """
        table = added(self._tables).sort("feature")
        parts = table.select("feature", "value").partition_by("feature", maintain_order=True)
        texts = [self._texts(str(part["feature"][0]), part["value"]) for part in parts]
        return table.with_columns(
            *(self._texts(role, table[role]) for role in self._shared),
            value=pl.concat(texts) if texts else pl.lit(None, pl.String),
        )

    def _count_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        numbers = [
            _numbers(pl.col(at), coded.edges).alias(at) for at, coded in self._columns.items()
        ]
        codes = batch.select(numbers).to_dict()
        for place in self._dictionaries:
            _require_few_values(self._columns[place], codes[place])
        shared = {role: codes.pop(role) for role in self._shared}
        rest = batch.select(*self._groups, *(name for name in SUMS if name in batch))
        table = count_codes(list(codes.values()), shared, rest, self._groups)
        stand_ins = {"rows": "len", "weight": "rows", "squares": "weight"}
        for name, other in stand_ins.items():
            if name not in table:
                table = table.with_columns(pl.col(other).alias(name))
        return table.drop("len")

    def _texts(self, place: str, codes: pl.Series) -> pl.Series:
        if (dictionary := self._dictionaries.get(place)) is not None:
            codes = codes.cast(dictionary.to_physical().dtype).cat.to(dictionary.dtype)
        return codes.cast(pl.String)


def added(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The sum of count tables."""
    if len(tables) == 1:
        return tables[0]
    stacked = pl.concat(tables, how="diagonal")  # A sum has its columns in another order.
    return stacked.lazy().group_by(pl.exclude(SUMS)).sum().collect()


def _dictionary_of(dtype: pl.DataType) -> pl.DataType | None:
    if dtype == pl.String:
        return pl.Categorical(pl.Categories.random())
    if dtype == pl.Boolean:
        return pl.Enum(["false", "true"])
    return dtype if isinstance(dtype, pl.Enum) else None


def _numbers(values: pl.Expr, edges: pl.Series | None) -> pl.Expr:
    if edges is None:
        return values.to_physical().cast(pl.UInt32)
    if len(edges) == 1:
        return (values > pl.lit(edges).first()).cast(pl.UInt32)
    bins = pl.lit(edges).search_sorted(values, side="left")
    return pl.when(values.is_not_null()).then(bins.cast(pl.UInt32))


def _require_few_values(coded: Coded, codes: pl.Series) -> None:
    largest = codes.max()
    if isinstance(largest, int) and largest >= coded.most:
        raise LimitError(
            f"{coded.name!r} has more than {coded.most:,} different values, as an identifier "
            f"would. {coded.advice}"
        )
