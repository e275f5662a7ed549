"""Reading labelled rows for a fitted model, with the checks and conversions of a fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.amounts import Amounts, as_amount
from plentropy._core.arrays import Array, Floats
from plentropy._core.roles import Names
from plentropy.errors import ColumnError, DataError
from plentropy.io.sources import Data
from plentropy.nodes.schema import NodeTable, label_dtype
from plentropy.predict.batches import Batches, WeighedRows
from plentropy.predict.inputs import lacking, unnamed
from plentropy.predict.targets import ClassReader, as_numbers


class Labelled(NamedTuple):
    """Usable rows. Those with no target, or no weight, count or exposure, are left out."""

    features: pl.DataFrame
    """The columns that were asked for, the target and the amounts, as the data holds them."""
    target: Array
    """Float64 in the training unit, or a class's position. New classes follow the model's."""
    rows: Floats
    """How many rows each stands for."""
    weight: Floats
    """Their total weight, without class weights or exposure."""
    exposure: Floats | None
    """Of each of those rows, for a Poisson model that has one."""
    group: pl.Series
    """A struct of the keys of `over`, or 0 without any."""


class LabelledRows:
    """Iterate for batches, or ask for the `whole`. What only all rows show is raised at the end.

    Parameters
    ----------
    inherited
        The options, of "weight" and "count", that default to the fit's column if the data has it.
    columns
        Further columns to read, beside the tested ones.
    new_classes
        Whether a rare label that the model never saw may pass as a class of its own.
    """

    def __init__(
        self,
        table: NodeTable,
        data: Data,
        *,
        weight: str | None = None,
        count: str | None = None,
        over: Names = None,
        inherited: Iterable[str] = ("count",),
        columns: Iterable[str] = (),
        new_classes: bool = True,
    ) -> None:
        self._table, self._new_classes = table, new_classes
        header = table.header
        self._exposure: str | None = header.options.get("exposure") if header.is_poisson else None
        target = label_dtype(header.target_dtype)
        if header.classes is None and target.is_numeric():
            target = pl.Float64()
        others: dict[str, pl.DataType | None] = dict.fromkeys(columns)
        others[header.target] = target
        if self._exposure is not None:
            others[self._exposure] = pl.Float64()
        self.batches = Batches(
            data,
            table.features,
            others,
            Amounts(weight, count),
            headers=[header],
            inherited=inherited,
            over=over,
        )
        self._start()

    @property
    def left_out(self) -> Counter[str]:
        """How many rows the last pass left out, by reason."""
        return self.batches.left_out

    @property
    def labels(self) -> pl.Series:
        """The label at each position: the model's classes, then the new ones of the last pass."""
        assert self._classes is not None
        return self._classes.labels

    def __iter__(self) -> Iterator[Labelled]:
        self._start()
        with closing(iter(self.batches)) as batches:
            for batch in batches:
                if len((labelled := self._labelled(batch)).rows):
                    yield labelled
        self._finish()

    def whole(self) -> Labelled:
        self._start()
        labelled = self._labelled(self.batches.whole())
        self._finish()
        return labelled

    def _start(self) -> None:
        self._height, has_classes = 0, self._table.header.classes is not None
        self._classes = ClassReader(self._table, self._new_classes) if has_classes else None

    def _finish(self) -> None:
        if not self._height:
            causes = ", ".join(f"{rows:,} with {reason}" for reason, rows in self.left_out.items())
            raise DataError(
                f"There is nothing to evaluate or learn from: no row has a known "
                f"{self._table.header.target!r}"
                + (
                    f" and a weight above 0 ({causes})."
                    if causes
                    else ". Check the source or filter."
                )
            )
        if self._classes is not None:
            self._classes.require_mostly_known()

    def _labelled(self, batch: WeighedRows) -> Labelled:
        header = self._table.header
        batch = self._without(batch, lacking(batch.columns[header.target]), "missing target")
        target: Array = np.zeros(0)
        exposure = None
        if len(batch.rows):
            values = unnamed(batch.columns[header.target])
            target = (
                self._classes(values, batch.rows) if self._classes else as_numbers(values, header)
            )
        if self._exposure is not None:
            exposure = _exposures(batch.columns[self._exposure], target)
            batch = self._without(batch, absent := exposure == 0, f"zero in {self._exposure}")
            target, exposure = target[~absent], exposure[~absent]
        self._height += len(target)
        return Labelled(batch.columns, target, batch.rows, batch.weight, exposure, batch.group)

    def _without(self, batch: WeighedRows, absent: Array, reason: str) -> WeighedRows:
        if not absent.any():
            return batch
        self.left_out[reason] += int(absent.sum())
        kept = ~absent
        return WeighedRows(
            batch.columns.filter(kept),
            batch.group.filter(kept),
            batch.rows[kept],
            batch.weight[kept],
        )


def _exposures(values: pl.Series, events: Floats) -> Floats:
    """Missing counts as 0, as for a weight."""
    name = values.name
    if not (values.dtype.is_numeric() or values.dtype == pl.Null):
        raise ColumnError(f"The exposure {name!r} is {values.dtype}. Cast it to a number.")
    exposure = pl.select(as_amount(pl.lit(values))).to_series().to_numpy()
    if len(unsound := exposure[(exposure < 0) | np.isinf(exposure)]):
        raise DataError(
            f"An exposure must be finite and not negative, but {name!r} holds {unsound[0]}. "
            "Fix those rows or filter them out."
        )
    if events[exposure == 0].any():
        raise DataError(
            f"A row has events though its exposure {name!r} is 0 or missing, which no rate "
            "explains. Fix those rows or filter them out."
        )
    return exposure
