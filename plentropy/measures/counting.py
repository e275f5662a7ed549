"""Count tables: the weight of each (group, feature, value, label), in one streaming pass.

Counts add up, so batches, files and a cluster's partitions all give the same table.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from plentropy.bins import bin_numbers, comparable
from plentropy.columns import as_category, column, is_ordered, nan_as_null
from plentropy.errors import LimitError
from plentropy.limits import MAX_CATEGORIES
from plentropy.measures.tables import as_group_keys, group_keys
from plentropy.parallel import in_threads

BATCH_CELLS = 8_000_000
LEAST_BATCH_ROWS = 10_000
THREADED_ROWS = 5_000

# A key packs (feature, value, label) into one integer. Code 0 is the missing value.
CODES = 1 << 23


class Coded(NamedTuple):
    """A column to count: by bin if it has `edges`, and otherwise by label."""

    name: str
    dtype: pl.DataType
    edges: pl.Series | None = None
    most: int = MAX_CATEGORIES
    advice: str = "Leave it out with exclude=."
    is_exact: bool = False
    """Whether each bin holds one value."""


class Question(NamedTuple):
    features: Sequence[Coded]
    label: Coded | None = None
    groups: Sequence[str] = ()
    weight: str | None = None
    given: Coded | None = None
    """Counted as one more group."""

    @property
    def keys(self) -> list[str]:
        return [*group_keys(self.groups), *(["given"] if self.given else [])]


def batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The rows in batches of bounded size: at least one, which may be empty."""
    schema = frame.collect_schema()
    rows = max(LEAST_BATCH_ROWS, BATCH_CELLS // len(schema))
    found = iter(frame.collect_batches(chunk_size=rows))
    yield next(found, pl.DataFrame(schema=schema))
    yield from found


def count(frame: pl.LazyFrame, question: Question) -> pl.DataFrame:
    """The question's keys, `feature` (a position), `value`, `label`, `weight` and `squares`.

    `value`, `label` and `given` are a label's text or a bin's number as text, and null for
    missing. `squares` sums the squared row weights.
    """
    asked = [*question.features, question.label, question.given]
    coders = {str(place): _Coder(each) for place, each in enumerate(asked) if each}
    label, given = str(len(asked) - 2), str(len(asked) - 1)
    read = [coder.read.alias(place) for place, coder in coders.items()]
    if question.weight is not None:
        read.append(column(question.weight).cast(pl.Float64).alias("weight"))
    tables: list[pl.DataFrame] = []
    for batch in batches(frame.select(*as_group_keys(question.groups), *read)):
        tables.append(_count_batch(batch, question, coders, label, given))
        if sum(table.height for table in tables[1:]) > tables[0].height + 100_000:
            tables = [added(tables)]
    key = pl.col("key")
    table = added(tables).with_columns(
        feature=(key // CODES**2).cast(pl.UInt32), value=key // CODES % CODES, label=key % CODES
    )
    table = table.drop("key").sort("feature")
    parts = table.select("feature", "value").partition_by("feature", maintain_order=True)
    texts = [coders[str(part["feature"][0])].texts(part["value"]) for part in parts]
    return table.with_columns(
        *([coders[given].texts(table["given"]).alias("given")] if question.given else []),
        value=pl.concat(texts) if texts else pl.lit(None, pl.String),
        label=coders[label].texts(table["label"]) if question.label else pl.lit(None, pl.String),
    )


def added(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The sum of count tables."""
    if len(tables) == 1:
        return tables[0]
    stacked = pl.concat(tables, how="diagonal")  # A sum has its columns in another order.
    return stacked.lazy().group_by(pl.exclude("weight", "squares")).sum().collect()


def _count_batch(
    batch: pl.DataFrame, question: Question, coders: dict[str, _Coder], label: str, given: str
) -> pl.DataFrame:
    shared = [batch[name] for name in group_keys(question.groups)]
    if question.given:
        shared.append(coders[given].codes(batch[given]).alias("given"))
    if question.weight is None:
        sums = {"weight": pl.len().cast(pl.Float64)}
    else:
        shared += [batch["weight"], (batch["weight"] * batch["weight"]).alias("squares")]
        sums = {"weight": pl.col("weight").sum(), "squares": pl.col("squares").sum()}
    if question.label:
        shared.append(coders[label].codes(batch[label]).alias("label"))
    labels = pl.col("label") if question.label else 0

    def keyed(feature: int) -> pl.LazyFrame:
        # The keys are made inside the query, a morsel at a time, so they never leave the cache.
        numbers = coders[str(feature)].numbers(batch[str(feature)]).alias("key")
        key = pl.col("key").cast(pl.Int64)
        key = key.fill_null(-1) if numbers.has_nulls() else key
        key = key * CODES + (labels + (feature * CODES + 1) * CODES)
        return pl.DataFrame([numbers, *shared]).lazy().with_columns(key)

    features = range(len(question.features))
    stacked = pl.concat(in_threads(keyed, features, worthwhile=batch.height > THREADED_ROWS))
    table = stacked.group_by(*question.keys, "key").agg(**sums).collect(engine="streaming")
    return table if "squares" in sums else table.with_columns(squares="weight")


class _Coder:
    """Turns one column's values into small integers, and those into text."""

    def __init__(self, coded: Coded) -> None:
        self.coded = coded
        values, dtype = column(coded.name), coded.dtype
        # A dictionary lasts only as long as some Series uses it.
        self.dictionary = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        if coded.edges is not None:
            self.read = comparable(values, dtype)
        elif dtype == pl.Boolean:
            self.dictionary, self.read = pl.Series(dtype=pl.Enum(["false", "true"])), values
        elif isinstance(dtype, pl.Enum):
            self.dictionary, self.read = pl.Series(dtype=dtype), values
        else:
            if is_ordered(dtype):
                number = nan_as_null(values, dtype).to_physical()
                # As text, −0.0 would differ from 0.0.
                values = pl.when(number == 0).then(number.abs()).otherwise(number)
            text = values if dtype == pl.String else as_category(values)
            self.read = text.cast(self.dictionary.dtype)

    def codes(self, values: pl.Series) -> pl.Series:
        return (self.numbers(values).cast(pl.Int64) + 1).fill_null(0)

    def numbers(self, values: pl.Series) -> pl.Series:
        edges = self.coded.edges
        numbers = values.to_physical() if edges is None else bin_numbers(values, edges)
        if edges is None and (numbers.max() or 0) >= self.coded.most:  # type: ignore[operator]
            raise LimitError(
                f"{self.coded.name!r} has more than {self.coded.most:,} different values, "
                f"as an identifier would. {self.coded.advice}"
            )
        return numbers

    def texts(self, codes: pl.Series) -> pl.Series:
        numbers = (codes - 1).set(codes == 0, None)
        if self.coded.edges is None:
            numbers = numbers.cast(self.dictionary.to_physical().dtype)
            numbers = numbers.cat.to(self.dictionary.dtype)
        return numbers.cast(pl.String)
