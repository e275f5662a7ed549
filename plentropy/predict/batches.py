"""Reading the rows that a fitted model is asked about, a batch at a time, with their amounts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from typing import NamedTuple

import polars as pl

from plentropy._core.amounts import Amounts
from plentropy._core.arrays import Floats
from plentropy._core.columns import column
from plentropy._core.roles import Names, group_expressions
from plentropy.errors import require_columns
from plentropy.io.relay import all_batches
from plentropy.io.sources import Data, files, scan
from plentropy.nodes.schema import Header
from plentropy.predict.inputs import checked

BATCH_ROWS, BATCH_CELLS = 2**19, 2**24
MERGED_ROWS = 2**20


class WeighedRows(NamedTuple):
    columns: pl.DataFrame
    group: pl.Series
    """A struct of the keys of `over`, or 0 without any."""
    rows: Floats
    """How many rows each stands for."""
    weight: Floats
    """Their total weight."""


class Batches:
    """The columns `features` and `others` of the rows whose weight and count are not 0.

    `others` gives the dtype of each where it is stored as text, or None. An amount that is not
    named is that of `headers`' fit, if it is among the options `inherited` and the data has it.
    """

    def __init__(
        self,
        data: Data,
        features: Mapping[str, pl.DataType],
        others: Mapping[str, pl.DataType | None],
        amounts: Amounts,
        *,
        headers: Iterable[Header],
        inherited: Iterable[str] = ("count",),
        over: Names = None,
    ) -> None:
        dtypes = {name: dtype for name, dtype in others.items() if dtype is not None}
        source = scan(data, dtypes={**dtypes, **features})
        self.schema = schema = source.collect_schema()
        require_columns([*features, *others], schema)
        named = {"weight": amounts.weight, "count": amounts.count}
        for header in headers:
            for option in inherited:
                own = header.options.get(option)
                if named[option] is None and own in schema and own not in named.values():
                    named[option] = own
        self.amounts = Amounts(**named)
        self.amounts.require_in(schema)
        keys = group_expressions(over, schema)
        self.keys = list(keys)
        self.left_out: Counter[str] = Counter()
        """How many rows the last pass left out, by reason."""
        names = list(dict.fromkeys([*features, *others, *self.amounts.names])) or schema.names()[:1]
        self._group = "group" + "_" * max(map(len, names), default=0)
        group = (
            pl.struct(key.alias(name) for name, key in keys.items())
            if keys
            else pl.lit(0, pl.UInt8)
        )
        grouped = checked(source, features).with_columns(group.alias(self._group))
        self._source = grouped.select(*map(column, names), self._group)
        self._streams = isinstance(data, pl.LazyFrame) or files(data) is not None
        self._rows = max(1, min(BATCH_ROWS, BATCH_CELLS // (1 + len(names))))

    @property
    def rows_dtype(self) -> pl.DataType:
        """That of a number of rows in a result."""
        count = self.amounts.count
        is_whole = (
            count is None or not self.schema[count].is_numeric() or self.schema[count].is_integer()
        )
        return pl.Int64() if is_whole else pl.Float64()

    def __iter__(self) -> Generator[WeighedRows, None, None]:
        """Close this if it is left unfinished, which stops the query and frees its connection."""
        self.left_out.clear()
        if not self._streams:
            yield from map(self._batch, self._source.collect().iter_slices(self._rows))
            return
        with closing(all_batches(self._source, self._rows)) as frames:
            yield from map(self._batch, frames)

    def whole(self) -> WeighedRows:
        self.left_out.clear()
        return self._batch(self._source.collect())

    def _batch(self, frame: pl.DataFrame) -> WeighedRows:
        amounts = self.amounts
        amounts.require_sound(frame)
        for name in amounts.names:
            before, frame = frame.height, frame.filter(Amounts(name).is_present())
            self.left_out += Counter({f"zero in {name}": before - frame.height})
        sums = frame.with_columns(rows=amounts.rows(), weight=amounts.total_weight())
        rows, weight = sums["rows"].to_numpy(), sums["weight"].to_numpy()
        return WeighedRows(frame.drop(self._group), frame[self._group].alias("group"), rows, weight)


def totals_by(keys: list[str], frames: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
    """Add up the other columns by `keys`, holding little more than the result. None for no rows."""

    def added(parts: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(parts).group_by(keys).agg(pl.all().sum())

    parts: list[pl.DataFrame] = []
    for frame in frames:
        if frame.height:
            parts.append(added([frame]))
        if sum(part.height for part in parts[1:]) > max(
            MERGED_ROWS, parts[0].height if parts else 0
        ):
            parts = [added(parts)]
    return added(parts) if parts else None
