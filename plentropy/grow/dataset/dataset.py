"""The encoded rows of a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plentropy._core.arrays import Flags, Floats
from plentropy.grow.algorithms import algorithm_for
from plentropy.grow.dataset.bins import BinTable
from plentropy.grow.dataset.encode import Part, rank
from plentropy.grow.dataset.entries import Entries
from plentropy.grow.dataset.problem import DISTINCT_CAP, Problem, class_weights_for
from plentropy.grow.stores.memory import MemoryStore, Store
from plentropy.grow.targets import target_for


@dataclass
class Dataset:
    problem: Problem
    store: Store
    bins: BinTable
    has_values: Flags
    """By position, whether a column is binned, so that its values are kept beside its bins."""
    is_ranked: bool = False
    """One partition in memory with a bin for each value, so that any node can be sorted."""

    @classmethod
    def ranked(cls, problem: Problem, part: Part, bins: BinTable, *, is_whole: bool) -> Dataset:
        """From a partition whose bins need only tell missing values from known ones."""
        part, bins, distinct = rank(part, bins, np.flatnonzero(problem.ordered).tolist())
        if is_whole:
            problem.distinct[list(distinct)] = np.minimum(list(distinct.values()), DISTINCT_CAP)
        store = MemoryStore([part], problem.tuning.batch_rows)
        return cls(problem, store, bins, np.zeros(len(bins.sizes), bool), is_ranked=True)

    @property
    def part(self) -> Part:
        assert isinstance(self.store, MemoryStore) and len(self.store.parts) == 1
        return self.store.parts[0]

    def fork(self) -> Dataset:
        """The same one partition, on which another tree can grow without disturbing this one's."""
        return replace(self, store=MemoryStore([replace(self.part)], self.store.batch_rows))

    def restricted(self, share: Floats) -> Dataset:
        """A fork with only a share of each row, as if that were the whole training set."""
        fork, problem, rows = self.fork(), self.problem, share.nonzero()[0]
        part = fork.part
        part.entries = Entries(np.zeros(1, np.intp), np.array([0, len(rows)]), rows)
        if part.outcome.rows is not None:
            part.outcome = part.outcome.shared(share)
            part.outcome.rows[:] = part.outcome.rows.round(9)
        sample, distinct = part.sample(part.entries), problem.distinct.copy()
        for at in problem.candidates:
            if not (
                problem.ordered[at]
                or isinstance(problem.plan.schema[problem.plan.features[at]], pl.Enum)
            ):
                distinct[at] = np.count_nonzero(np.bincount(part.bins[at].take(rows))[1:])
        fork.problem = replace(
            problem, rows=len(rows) if sample.rows is None else sample.rows.sum(), distinct=distinct
        )
        options, classes = problem.plan.options, problem.classes
        if classes is not None and options.class_weight == "balanced":
            totals = np.bincount(sample.y, sample.mass, len(classes)).astype(float)
            weights = class_weights_for("balanced", classes, totals)
            scale = problem.weight_scale
            target = target_for(options, False, len(classes), weights, scale, problem.rows)
            fork.problem.class_weights, fork.problem.target = weights, target
            fork.problem.algorithm = algorithm_for(options, target)
        return fork
