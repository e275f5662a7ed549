"""A call's table and options, checked once: which rows count, and how each column is read."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from plentropy._core.amounts import Amounts
from plentropy._core.columns import column, is_missing, is_ordered, is_timestamp
from plentropy._core.limits import MAX_CLASSES
from plentropy._core.roles import (
    Kinds,
    Names,
    Ordered,
    category_text,
    group_expressions,
    is_usable,
    listed_names,
    named_columns,
    offered_columns,
    require_few_enough,
    require_usable,
    spelled_out,
)
from plentropy._core.suspects import holds_numbers, looks_like_identifier
from plentropy.errors import ColumnError, LimitError, listing
from plentropy.io.sources import Data, implied_kinds, scan

if TYPE_CHECKING:
    from distributed import Client

CHECKED_VALUES = 1_000_000
"""A longer column is checked for repeats among about this many of its values."""


def note(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)


@dataclass(frozen=True)
class Offer:
    """The columns to work on."""

    names: list[str]
    option: str = "features"
    asked_for: Collection[str] = ()
    """Those that the call gave by name."""
    unfit: Sequence[str] = ()
    moments: Sequence[str] = ()
    """These two were left out for their dtypes."""


@dataclass(frozen=True)
class Study:
    """`frame` is the scan of `data`. Rows that lack the target or weigh nothing do not count."""

    data: Data
    frame: pl.LazyFrame
    target: str | None = None
    amounts: Amounts = field(default_factory=Amounts)
    kinds: Kinds = field(default_factory=Kinds)
    groups: Mapping[str, pl.Expr] = field(default_factory=dict)
    client: Client | None = None
    declared: Collection[str] = ()
    """The columns that `categorical=` names, whatever their dtype."""

    @classmethod
    def of(
        cls,
        data: Data,
        target: str | None = None,
        *,
        weight: str | None = None,
        count: str | None = None,
        categorical: Names = None,
        ordered: Ordered = None,
        over: Names = None,
        client: Client | None = None,
        dtypes: Mapping[str, pl.DataType] | None = None,
    ) -> Study:
        frame = scan(data, dtypes=dtypes)
        schema, amounts = frame.collect_schema(), Amounts(weight, count)
        if target is not None:
            require_usable([target], schema)
        amounts.require_in(schema)
        declared = named_columns("categorical", categorical, schema)
        kinds = implied_kinds(data).declaring(schema, declared, ordered)
        groups = group_expressions(over, schema)
        return cls(data, frame, target, amounts, kinds, groups, client, declared)

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    def is_kept(self) -> pl.Expr:
        present = self.amounts.is_present()
        if self.target is None:
            return present
        return present & ~is_missing(column(self.target), self.schema[self.target])

    def kept_rows(self) -> pl.LazyFrame:
        return self.frame.filter(self.is_kept())

    def is_quantity(self, name: str) -> bool:
        """Whether the column holds numbers or times that are not labels."""
        dtype = self.schema[name]
        return is_ordered(dtype) and not self.kinds.holds_categories(name, dtype)

    def text(self, name: str) -> pl.Expr:
        return category_text(column(name), self.schema[name])

    def reserved(self) -> set[str]:
        """The columns that have another role than to be measured."""
        keys = [name for name, key in self.groups.items() if key.meta.is_column_selection()]
        return {*self.amounts.names, *keys, *([] if self.target is None else [self.target])}

    def grouped_by(self) -> set[str]:
        return {name for key in self.groups.values() for name in key.meta.root_names()}

    def offer(
        self,
        wanted: Names,
        exclude: Names,
        *,
        option: str = "features",
        with_timestamps: bool = True,
        also: Collection[str] = (),
    ) -> Offer:
        """The `wanted` columns, or else all usable ones and those in `also`."""
        listed = None if wanted is None else listed_names(option, wanted)
        asked_for = {*spelled_out(listed), *also}
        reserved = self.reserved() | (self.grouped_by() - asked_for)
        names = offered_columns(self.schema, listed, exclude, reserved=reserved, option=option)
        unfit, moments = [], []
        if wanted is None:
            unasked = [name for name in names if name not in asked_for]
            unfit = [name for name in unasked if not is_usable(self.schema[name])]
            moments = [name for name in unasked if not with_timestamps and self._is_moment(name)]
            names = [name for name in names if name not in unfit and name not in moments]
        require_usable(names, self.schema)
        self._require_some(names)
        require_few_enough(names)
        return Offer(names, option, asked_for, unfit, moments)

    def vetted(self, offer: Offer) -> list[str]:
        """The offered columns less identifiers, which this reads the data to find."""
        if offer.unfit:
            note(f"Left out {listing(offer.unfit)}: only numbers, times and categories are read.")
        if offer.moments:
            note(
                f"Left out {listing(offer.moments)}: later rows would all fall past the last cut "
                f"of a date. To keep a column, name it in {offer.option}=."
            )
        suspects = [
            name
            for name in offer.names
            if self.schema[name].is_integer()
            and name not in offer.asked_for
            and looks_like_identifier(name)
        ]
        if identifiers := [name for name in suspects if self._is_unique(name)]:
            note(
                f"Left out {listing(identifiers)}: unique integers under such a name only number "
                f"the rows. To keep a column, name it in {offer.option}=."
            )
        names = [name for name in offer.names if name not in identifiers]
        self._require_some(names)
        return names

    def with_categorical(self, names: Sequence[str]) -> Study:
        """These are categories too, unless they are ordered ones already."""
        labels = [name for name in names if name not in self.kinds.ordered]
        kinds = self.kinds.declaring(self.schema, labels, None)
        return replace(self, kinds=kinds, declared=[*self.declared, *labels])

    def in_memory(self, names: Sequence[str]) -> Study:
        """The same study of these columns, read once."""
        used = dict.fromkeys([*names, *self.reserved()])
        table = self.kept_rows().select(map(column, used)).collect()
        self.amounts.require_sound(table)
        return replace(self, data=table, frame=table.lazy())

    def require_in_order(
        self, names: Iterable[str], spared: Mapping[str, Collection[str]] | None = None
    ) -> None:
        """Read the ordered categories among `names`, and refuse any that have no place."""
        ordered = [name for name in names if name in self.kinds.ordered]
        queries = [self.kept_rows().select(self.text(name).unique()) for name in ordered]
        for name, seen in zip(ordered, pl.collect_all(queries), strict=True):
            texts = set(seen.to_series().drop_nulls()).difference((spared or {}).get(name, ()))
            self.kinds.require_in_order(name, sorted(texts))

    def note_if_numbers(self, name: str, texts: pl.Series) -> None:
        """`texts` are the column's distinct values."""
        if self._is_plain_text(name) and holds_numbers(texts):
            note(
                f"{name!r} holds numbers as text, so each is taken for a category. Make them "
                "numbers with .str.strip_chars().cast(pl.Float64, strict=False), or name the "
                "column in categorical=."
            )

    def note_numbers_in_text(self, names: Sequence[str], counts: pl.DataFrame) -> None:
        """`counts` has each `feature`, as its position among `names`, and its `value`s."""
        plain = [at for at, name in enumerate(names) if self._is_plain_text(name)]
        values = counts.filter(pl.col("feature").is_in(plain)).select("feature", "value").unique()
        for (at,), texts in sorted(values.partition_by("feature", as_dict=True).items()):
            self.note_if_numbers(names[at], texts["value"])

    def classes(self) -> pl.Series:
        """The target's values, in their order."""
        assert self.target is not None
        values = self.kept_rows().select(column(self.target).unique().head(MAX_CLASSES + 1))
        classes = values.collect().to_series()
        if len(classes) > MAX_CLASSES:
            raise LimitError(
                f"{self.target!r} has more than {MAX_CLASSES:,} classes, as an identifier or a "
                "quantity would. Choose another target, or turn it into classes first."
            )
        if self.target not in self.kinds.ordered:
            return classes.sort()
        self.require_in_order([self.target])
        order = pl.Enum(self.kinds.ordered[self.target])
        return classes.to_frame().sort(self.text(self.target).cast(order)).to_series()

    def group_schema(self, outputs: Collection[str]) -> pl.Schema:
        """The `over` columns, which lead the result and so cannot share a name with its others."""
        if clashes := [name for name in self.groups if name in outputs]:
            raise ColumnError(
                f"The result has its own {listing(clashes)}. Rename that `over` column."
            )
        return self.frame.select(self.groups.values()).collect_schema()

    def group_keys(self) -> dict[str, pl.Expr]:
        """The groups under working names, which clash with nothing."""
        return {f"group {at}": key for at, key in enumerate(self.groups.values())}

    def with_group_names(self, table: pl.DataFrame, outputs: Iterable[str]) -> pl.DataFrame:
        names = dict(zip(self.group_keys(), self.groups, strict=True))
        return table.select(*names, *outputs).rename(names)

    def _is_plain_text(self, name: str) -> bool:
        is_declared = name in self.declared or name in self.kinds.ordered
        return isinstance(self.schema[name], pl.String | pl.Categorical) and not is_declared

    def _is_moment(self, name: str) -> bool:
        return is_timestamp(self.schema[name]) and self.is_quantity(name)

    def _is_unique(self, name: str) -> bool:
        values = self.frame.select(value=column(name)).drop_nulls()
        rows = values.select(pl.len()).collect().item()
        # Choosing by hash keeps every repeat of a chosen value.
        chosen = values.filter(pl.col("value").hash() % (rows // CHECKED_VALUES + 1) == 0)
        is_unique = (pl.col("value").n_unique() == pl.len()) & (pl.len() > 1)
        return bool(chosen.select(is_unique).collect().item())

    def _require_some(self, names: Sequence[str]) -> None:
        if not names:
            raise ColumnError(
                f"No column is left to measure. The data has: {listing(self.schema)}."
            )
