"""A partition's rows as the searches read them: one matrix of bins, and the outcomes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from plentropy._core.arrays import Array, Floats, Ints, run_bounds
from plentropy._core.exchange import to_numpy
from plentropy._core.threads import in_threads
from plentropy.grow.dataset.bins import BinTable, Contents, Quantiles, bin_dtype, keys_of, ranked
from plentropy.grow.dataset.chunks import Chunks
from plentropy.grow.dataset.entries import LONG_RUN, Entries
from plentropy.grow.dataset.problem import DISTINCT_CAP, Problem, positions_among
from plentropy.grow.dataset.reading import THREADED_VALUES, Batch
from plentropy.grow.dataset.survey import Survey, rates_of
from plentropy.grow.targets import Sample
from plentropy.grow.targets.base import times


@dataclass
class Part:
    """One partition. Only its last two fields change as trees grow."""

    values: dict[int, Array | Chunks]
    """By position, the columns whose bins may hold several values."""
    bins: Array
    """A row per column: bins, or the codes of categories."""
    outcome: Sample
    entries: Entries
    state: Any = None
    """What else a model keeps for each row while it is fitted."""

    def __sizeof__(self) -> int:
        arrays = [*self.values.values(), self.bins, *self.outcome, self.entries.rows]
        return sum(each.nbytes for each in arrays if each is not None)

    def sample(self, entries: Entries) -> Sample:
        return self.outcome.of(entries.rows, entries.shares)

    def bins_of(self, features: Ints, rows: Ints) -> Array:
        """The bins of the same rows in each of some features."""
        bins = np.empty((len(features), len(rows)), self.bins.dtype)
        runs = run_bounds(features - np.arange(len(features))).tolist()
        for start, stop in pairwise(runs):
            neighbours = self.bins[features[start] : features[start] + stop - start]
            neighbours.take(rows, axis=1, out=bins[start:stop], mode="clip")
        return bins

    def bins_at(self, features: Ints, entries: Entries) -> Array:
        """For each run of entries, their bins in a feature of its own."""
        runs = run_bounds(features)
        if len(entries.rows) < LONG_RUN * len(runs):
            flat: Ints = (features * self.bins.shape[1]).repeat(entries.lengths)
            flat += entries.rows
            return self.bins.take(flat, mode="clip")
        bins, bounds = np.empty(len(entries.rows), self.bins.dtype), entries.bounds[runs].tolist()
        for at, start, stop in zip(features[runs[:-1]].tolist(), bounds, bounds[1:], strict=False):
            self.bins[at].take(entries.rows[start:stop], out=bins[start:stop], mode="clip")
        return bins

    def keys(self, feature: Ints, rows: Ints, bins: Array) -> Ints:
        """What orders some entries within their bins: their keys, or else the bins themselves."""
        keys, bounds = bins.astype(np.intp), run_bounds(feature)
        if self.values:
            for at, start, stop in zip(
                feature[bounds[:-1]].tolist(), bounds.tolist(), bounds[1:].tolist(), strict=False
            ):
                if at in self.values:
                    keys[start:stop] = keys_of(self.values[at].take(rows[start:stop]))
        return keys


@dataclass
class Census:
    """What encoding finds out about one partition."""

    missing: Floats
    several: dict[int, Array]
    strangers: dict[int, Array]


class Encoder:
    def __init__(self, problem: Problem, found: Survey, *, ranks: bool) -> None:
        """With `ranks`, numbers are left for `rank` to encode."""
        self.problem, self.numbers = problem, list(found.samples)
        most = problem.tuning.fine_bins
        made = in_threads(
            lambda sample: Quantiles(sample, most), [] if ranks else found.samples.values()
        )
        self.quantiles = dict(zip(self.numbers, made, strict=False))
        self.sizes = np.full(len(problem.missing), 2)
        for at, dictionary in problem.dictionaries.items():
            self.sizes[at] = len(dictionary) + 1
        for at, quantiles in self.quantiles.items():
            self.sizes[at] = quantiles.size
        self.dtype = bin_dtype(self.sizes.max(initial=0))
        self.has_values = np.zeros(len(self.sizes), bool)
        self.has_values[self.numbers] = True

    def lookups(self, batch: Batch) -> dict[int, Array]:
        """By position, the final code for each of the batch's own; under −1, the target's."""
        problem = self.problem

        def of(at: int) -> Array:
            own, final = batch.columns[at].dictionary, problem.dictionaries[at]
            assert own is not None
            if own.equals(final):
                return np.arange(1, len(own) + 2, dtype=self.dtype)
            places = pc.index_in(own.cast(final.type), value_set=final)
            return np.append(to_numpy(places, -1) + 1, 0).astype(self.dtype)

        found = in_threads(of, problem.dictionaries, worthwhile=self.sizes.sum() > THREADED_VALUES)
        lookups = dict(zip(problem.dictionaries, found, strict=True))
        if problem.classes is not None and batch.labels is not None:
            positions = positions_among(problem.classes, batch.labels)
            lookups[-1] = positions.astype(np.uint8 if len(problem.classes) <= 256 else np.uint16)
        return lookups

    def encode(self, batch: Batch, lookups: dict[int, Array]) -> tuple[Part, Census]:
        problem, bins = self.problem, np.empty((len(batch.columns), len(batch)), self.dtype)
        count, weight = batch.amounts.get("count"), batch.amounts.get("weight")
        census = Census(np.zeros(len(bins)), {}, {})

        def fill(at: int) -> None:
            values, known = np.asarray(batch.columns[at].values), batch.columns[at].known
            if at in self.quantiles:
                census.several[at], census.strangers[at] = self.quantiles[at].place(
                    values, known, bins[at]
                )
            else:
                if at in lookups:
                    lookups[at].take(values, out=bins[at], mode="clip")
                else:
                    bins[at] = values == values
                if known is not None:
                    bins[at] *= known
            if lacking := len(batch) - np.count_nonzero(bins[at]):
                census.missing[at] = lacking if count is None else count[bins[at] == 0].sum()

        in_threads(fill, range(len(bins)), worthwhile=bins.size > THREADED_VALUES)
        if weight is not None:
            weight = times(count, weight * problem.weight_scale)
        y = (
            lookups[-1].take(batch.target)
            if -1 in lookups
            else rates_of(batch) / problem.target_scale
        )
        values = {at: batch.columns[at].values for at in self.numbers}
        outcome = Sample(y, count, weight, batch.amounts.get("exposure"))
        return Part(values, bins, outcome, Entries.at_root(len(batch))), census

    def table(self, censuses: Iterable[Census]) -> BinTable:
        """Once every partition is encoded. It also completes the problem."""
        problem, all_parts = self.problem, list(censuses)
        problem.missing += sum(census.missing for census in all_parts)
        contents = {
            at: Contents.of_codes(len(each))
            for at, each in problem.dictionaries.items()
            if problem.ordered[at]
        }
        for at, quantiles in self.quantiles.items():
            contents[at] = quantiles.contents(
                np.concatenate([each.several[at] for each in all_parts])
            )
            problem.distinct[at] = DISTINCT_CAP
            if quantiles.sampled is not None:
                seen = np.concatenate(
                    [quantiles.sampled, *(each.strangers[at] for each in all_parts)]
                )
                problem.distinct[at] = min(DISTINCT_CAP, len(np.unique(seen)))
        table = BinTable(self.sizes, self.sizes * problem.ordered)
        for at, each in contents.items():
            table.put(at, each)
        return table


def rank(
    part: Part, table: BinTable, ordered: Sequence[int]
) -> tuple[Part, BinTable, dict[int, int]]:
    """Give each value a bin of its own. Also return how many distinct ones each column has."""
    bins = part.bins.astype(
        np.promote_types(part.bins.dtype, bin_dtype(part.bins.shape[1])), copy=False
    )

    room = np.zeros(len(bins), np.intp)
    room[list(ordered)] = table.sizes[list(ordered)]
    room[list(part.values)] = bins.shape[1] + 1
    ranks = BinTable(table.sizes.copy(), room)

    def rank_one(at: int) -> int:
        known = None if np.count_nonzero(bins[at]) == bins.shape[1] else bins[at] != 0
        contents, count = ranked(np.asarray(part.values[at]), known, bins[at])
        ranks.put(at, contents)
        return count

    for at in set(ordered) - set(part.values):
        ranks.put(at, table.of(at))
    counts = in_threads(rank_one, part.values, worthwhile=bins.size > THREADED_VALUES)
    return replace(part, values={}, bins=bins), ranks, dict(zip(part.values, counts, strict=True))
