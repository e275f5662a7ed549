"""Categories by class, kept as the pairs that occur: with many classes, most pairs do not."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from plentropy._core.series import (
    filled,
    group_starts,
    indices,
    largest,
    narrowed,
    ordering,
    outer,
    run_sums,
    stacked,
    starts_of_runs,
    where,
)
from plentropy.grow.cuts import SideTerms
from plentropy.grow.sweep import class_by_class
from plentropy.measures.formulas import Criterion


@dataclass
class ClassCells:
    category: pl.Series
    """The place of each cell's category among all those searched, ascending."""
    label: pl.Series
    measures: dict[str, pl.Series]

    @property
    def weight(self) -> pl.Series:
        return self.measures.get("weight", self.measures["rows"])

    def __getitem__(self, at: pl.Series) -> ClassCells:
        measures = {name: values[at] for name, values in self.measures.items()}
        return ClassCells(self.category[at], self.label[at], measures)

    def only(self, wanted: pl.Series) -> ClassCells:
        """Keep the categories where `wanted` holds, renumbered."""
        kept = self[where(wanted[self.category])]
        kept.category = kept.category.rle_id()
        return kept

    def per_category(self, values: pl.Series) -> pl.Series:
        return run_sums(values, starts_of_runs(self.category))

    def weight_of(self, label: pl.Series) -> pl.Series:
        """For each category, its weight in the class that `label` names for it."""
        own = where(self.label == label[self.category])
        return filled(0.0, len(label), pl.Float64).scatter(self.category[own], self.weight[own])

    def prefix_terms(
        self, criterion: Criterion, group: pl.Series, place: pl.Series, cut: pl.Series
    ) -> SideTerms:
        """For cuts after the places `cut`, where `place` orders the categories of each `group`."""
        order = ordering(place[self.category])
        position = place[self.category[order]]
        owner, last = group[position], starts_of_runs(position)[cut + 1] - 1
        starts = group_starts(owner, largest(group) + 1)
        label, weight = self.label[order], self.weight[order]
        return class_by_class(criterion, label, weight, owner, starts, last)

    def subset_terms(
        self, criterion: Criterion, group: pl.Series, bit: pl.Series, size: int
    ) -> pl.Series:
        """The summed terms of every subset of `size` categories: by subset, and then by group.

        `group` and `bit` place each category.
        """
        owner = group[self.category]
        key = owner.cast(pl.UInt64) * (largest(self.label) + 1) + self.label.cast(pl.UInt64)
        pair = narrowed(key.rank("dense")) - 1
        pairs = largest(pair) + 1
        table = filled(0.0, size * pairs, pl.Float64)
        table.scatter(bit[self.category] * pairs + pair, self.weight)
        sums, repeated = filled(0.0, pairs, pl.Float64), indices(pairs)
        for number in range(size):
            sums = stacked([sums, sums + table.slice(number * pairs, pairs)[repeated]])
            repeated = stacked([repeated, repeated])
        firsts = starts_of_runs(filled(0, pairs, pl.UInt32).scatter(pair, owner))[:-1]
        starts = stacked([outer(indices(2**size) * pairs, firsts), indices(1) + len(sums)])
        return run_sums(criterion.term(sums), starts)
