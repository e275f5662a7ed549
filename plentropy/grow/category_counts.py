"""The categories that occur in some lanes, with the tally of each."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from plentropy._core.series import (
    indices,
    narrowed,
    ordering,
    outer,
    run_lengths,
    starts_of_runs,
    taken,
    where,
)
from plentropy.grow.class_cells import ClassCells
from plentropy.grow.level import Lanes, Level
from plentropy.grow.tally import Tally, as_tally, sparse
from plentropy.grow.totals import class_histogram, measures_of
from plentropy.measures.histogram import count_by

DENSE_CLASSES = 12
"""With more, a tally has no column per class, and `ClassCells` stand in."""


@dataclass
class Counts:
    """Sorted by lane and code. Code 0 is missing."""

    lanes: Lanes
    group: pl.Series
    starts: pl.Series
    code: pl.Series
    tally: Tally
    cells: ClassCells | None

    @classmethod
    def of(
        cls,
        level: Level,
        lane: pl.Series,
        code: pl.Series,
        tally: Tally,
        cells: ClassCells | None = None,
    ) -> Counts:
        starts = starts_of_runs(lane)
        return cls(Lanes(level, lane[starts[:-1]]), lane.rle_id(), starts, code, tally, cells)

    @property
    def firsts(self) -> pl.Series:
        return self.starts.slice(0, len(self.starts) - 1)

    @property
    def sizes(self) -> pl.Series:
        return run_lengths(self.starts)

    def only(self, wanted: pl.Series) -> Counts:
        """Keep the lanes where `wanted` holds."""
        if wanted.all():
            return self
        kept = wanted[self.group]
        at, cells = where(kept), self.cells and self.cells.only(kept)
        lane = self.lanes.lane[self.group[at]]
        return Counts.of(self.lanes.level, lane, self.code[at], self.tally[at], cells)

    def missing(self) -> Tally | None:
        """Per lane, the tally of code 0."""
        has_missing = self.code[self.firsts] == 0
        if not has_missing.any():
            return None
        if self.cells is None:
            return self.tally[self.firsts].map(lambda values: values * has_missing.cast(pl.Float64))
        cells = self.cells[where(self.code[self.cells.category] == 0)]
        classes, group = self.lanes.level.problem.class_count, self.group[cells.category]
        table = class_histogram(group, len(has_missing), cells.label, cells.measures, classes)
        return as_tally(table, classes)


@dataclass(frozen=True)
class CategoryKeys:
    """How (lane, code, class) is packed into the key of a count table."""

    features: list[int]
    width: int
    codes: int
    classes: int

    @classmethod
    def of(cls, level: Level, features: list[int]) -> CategoryKeys:
        codes = max(level.problem.features[at].distinct for at in features) + 1
        return cls(features, level.width, codes, level.problem.class_count)

    def count(
        self, entries: pl.DataFrame, codes: pl.Series, centres: pl.Series | None
    ) -> pl.DataFrame:
        """`codes` has those of every entry, feature by feature."""
        lane = self.codes * max(1, self.classes)
        base = entries["slot"].cast(pl.UInt64) * (self.width * lane)
        base = base + entries["target"].cast(pl.UInt64) if self.classes else base
        keys = outer(pl.Series(self.features, dtype=pl.UInt64) * lane, base)
        measures = measures_of(entries, centres)
        if measures and len(self.features) > 1:
            entry = indices(len(keys)) % entries.height
            measures = {name: values[entry] for name, values in measures.items()}
        return count_by(keys + codes.cast(pl.UInt64) * max(1, self.classes), measures)

    def counts(self, level: Level, table: pl.DataFrame) -> Counts:
        cells = None
        if self.classes <= DENSE_CLASSES:
            place, tally = sparse(table, self.classes)
        else:
            measures = taken(table, ordering(table["key"])).to_dict()
            key = measures.pop("key")
            place = key // self.classes
            cells = ClassCells(place.rle_id(), narrowed(key - place * self.classes), measures)
            place, rows = place[starts_of_runs(place)[:-1]], cells.per_category(measures["rows"])
            tally = Tally(
                [], cells.per_category(cells.weight) if "weight" in measures else rows, rows
            )
        lane = place // self.codes
        return Counts.of(level, narrowed(lane), narrowed(place - lane * self.codes), tally, cells)
