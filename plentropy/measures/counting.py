"""Count tables: the weight of each (group, feature, value, label), in one streaming pass.

Counts add up, so batches, files and a cluster's partitions all give the same table.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

import polars as pl

from plentropy._core.columns import as_category, column, is_ordered, nan_as_null
from plentropy._core.limits import MAX_CATEGORIES
from plentropy._core.series import expanded, filled, largest
from plentropy._core.threads import in_threads
from plentropy.bins import Grid, bin_numbers, comparable
from plentropy.errors import LimitError
from plentropy.measures.joint import Block, count_columns
from plentropy.measures.tables import as_group_keys, group_keys

BATCH_CELLS = 16_000_000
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


class Codes(NamedTuple):
    """A batch of one column. Adding `first` to a number gives its code."""

    numbers: pl.Series
    size: int
    first: int


def _count_batch(
    batch: pl.DataFrame, question: Question, coders: dict[str, _Coder], label: str, given: str
) -> pl.DataFrame:
    def codes_of(place: str) -> Codes:
        if place in coders:
            return coders[place].codes(batch[place])
        return Codes(filled(0, batch.height, pl.UInt32), 1, 0)

    places = [*map(str, range(len(question.features))), label, given]
    *features, labels, givens = in_threads(
        codes_of, places, worthwhile=batch.height > THREADED_ROWS
    )
    measures = {}
    if question.weight is not None:
        measures = {"weight": batch["weight"], "squares": batch["weight"] * batch["weight"]}
    room = 0 if question.groups else batch.height // (labels.size * givens.size)
    tables = []
    if dense := {at: each for at, each in enumerate(features) if each.size <= room}:
        tables.append(_count_dense(dense, labels, givens, measures))
    if sparse := {at: each for at, each in enumerate(features) if each.size > room}:
        groups = {name: batch[name] for name in group_keys(question.groups)}
        if question.given:
            groups["given"] = givens.numbers + givens.first
        tables.append(_count_sparse(sparse, labels, groups, measures))
    sums = {name: name if measures else "rows" for name in ("weight", "squares")}
    return pl.concat(table.select(*question.keys, "key", **sums) for table in tables)


def _count_dense(
    features: dict[int, Codes], labels: Codes, givens: Codes, measures: dict[str, pl.Series]
) -> pl.DataFrame:
    sets, sizes = givens.size * labels.size, {at: each.size for at, each in features.items()}
    block = Block(lambda at: features[at].numbers, givens.numbers * labels.size + labels.numbers)
    tables = count_columns(sizes, [block], sets, measures)
    about = pl.DataFrame(
        [(at, each.size, each.first) for at, each in features.items()],
        dict.fromkeys(("feature", "size", "first"), pl.UInt32),
        orient="row",
    )
    number, cell = expanded(about["size"] * sets)
    table = pl.concat([tables[at] for at in features]).hstack([*about[number], cell.alias("cell")])
    own_set, code = pl.col("cell") // pl.col("size"), pl.col("cell") % pl.col("size")
    return table.filter(pl.col("rows") > 0).with_columns(
        key=_key(pl.col("feature"), code + pl.col("first"), own_set % labels.size + labels.first),
        given=own_set // labels.size + givens.first,
    )


def _count_sparse(
    features: dict[int, Codes],
    labels: Codes,
    groups: dict[str, pl.Series],
    measures: dict[str, pl.Series],
) -> pl.DataFrame:
    def keyed(at: int, codes: Codes) -> pl.LazyFrame:
        # The keys are made inside the query, a morsel at a time, so they never leave the cache.
        rows = pl.LazyFrame({"code": codes.numbers, "label": labels.numbers, **groups, **measures})
        key = _key(pl.lit(at), pl.col("code") + codes.first, pl.col("label") + labels.first)
        return rows.with_columns(key=key)

    sums = [pl.len().cast(pl.Float64).alias("rows"), *(pl.sum(name) for name in measures)]
    return pl.concat(starmap(keyed, features.items())).group_by(*groups, "key").agg(sums).collect()


def _key(feature: pl.Expr, code: pl.Expr, label: pl.Expr) -> pl.Expr:
    return (feature.cast(pl.Int64) * CODES + code) * CODES + label


class _Coder:
    """Turns one column's values into small integers, and those into text."""

    def __init__(self, coded: Coded) -> None:
        self.coded = coded
        self.grid: Grid | None = None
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

    def codes(self, values: pl.Series) -> Codes:
        edges = self.coded.edges
        if edges is not None and self.grid is None:
            self.grid = Grid.over(edges, len(values))
        numbers = values.to_physical() if edges is None else bin_numbers(values, edges, self.grid)
        numbers = numbers.cast(pl.UInt32)
        size = largest(numbers) + 1
        if edges is None and size > self.coded.most:
            raise LimitError(
                f"{self.coded.name!r} has more than {self.coded.most:,} different values, "
                f"as an identifier would. {self.coded.advice}"
            )
        if numbers.has_nulls():
            return Codes((numbers + 1).fill_null(0), size + 1, 0)
        return Codes(numbers, size, 1)

    def texts(self, codes: pl.Series) -> pl.Series:
        numbers = codes.set(codes == 0, None) - 1
        if self.coded.edges is None:
            numbers = numbers.cast(self.dictionary.to_physical().dtype)
            numbers = numbers.cat.to(self.dictionary.dtype)
        return numbers.cast(pl.String)
