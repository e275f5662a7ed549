"""The statistics of a set of rows, and what a target must say about them.

A split is chosen from sums. Each row contributes a few *measures*, such as its count, its weight
and its weight × residual. Summed by class over any set of rows they give its `Totals`, from which
the criterion gives its *cost*: weight × impurity. A split's *gain* is the cost that it removes.

Methods that take `Values` use only arithmetic and `formulas`, so they serve the NumPy searches and
the Polars plan of `split_query` alike.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from plentropy._core.arrays import Array, Floats, Ints, Record
from plentropy.grow.dataset.options import Options
from plentropy.measures.formulas import TIE, Criterion, Values, summed


class Sample(NamedTuple):
    """The outcomes of some rows. None stands for a column of ones."""

    y: Values
    """The class's position, or the number."""
    rows: Values = None
    weight: Values = None
    """Of all the rows that an entry stands for, where rows have weights."""
    exposure: Values = None

    def of(self, rows: Ints, shares: Floats | None = None) -> Sample:
        y, count, weight, exposure = (None if each is None else each.take(rows) for each in self)
        return Sample(y, count, weight, exposure).shared(shares)

    @classmethod
    def joined(cls, samples: Sequence[Sample]) -> Sample:
        """Only some of them may hold shares of rows."""
        if any(each.rows is not None for each in samples):
            samples = [
                each._replace(rows=np.ones(len(each.y))) if each.rows is None else each
                for each in samples
            ]
        return cls(
            *(None if own[0] is None else np.concatenate(own) for own in zip(*samples, strict=True))
        )

    def shared(self, shares: Values) -> Sample:
        if shares is None:
            return self
        return Sample(
            self.y,
            times(self.rows, shares),
            None if self.weight is None else self.weight * shares,
            self.exposure,
        )

    @property
    def mass(self) -> Values:
        return self.rows if self.weight is None else self.weight


def times(factor: Values, values: Values) -> Values:
    return values if factor is None else factor if values is None else factor * values


Measure: TypeAlias = Callable[[Sample, Values], list[Values]]
"""From rows and the centre of each one's node to what each row adds."""
Total: TypeAlias = Callable[[Measure, Floats | None], Array]
"""Sums a measure over some nodes' rows, given their centres: [measure, class, node]."""


@dataclass(slots=True)
class Totals:
    """Of many sets of rows at once. The arrays broadcast against each other."""

    rows: Array
    weight: Array
    """The very same array as `rows` where rows have no weights, which spares work."""
    amounts: Array
    """Along the first axis, the weight of each class, or the one sum of weight × number."""
    terms: Array | None = None
    """The criterion's terms, summed. They stand in for `amounts` where classes are many."""

    def map(self, change: Callable[..., Array], *others: Totals) -> Totals:
        rows = weight = change(self.rows, *[each.rows for each in others])
        if self.weight is not self.rows or any(each.weight is not each.rows for each in others):
            weight = change(self.weight, *[each.weight for each in others])
        return Totals(rows, weight, change(self.amounts, *[each.amounts for each in others]))

    def __getitem__(self, at: Ints) -> Totals:
        return self.map(lambda values: values.take(at, axis=-1))

    def __add__(self, other: Totals) -> Totals:
        return self.map(operator.add, other)

    def __sub__(self, other: Totals) -> Totals:
        return self.map(operator.sub, other)

    def __neg__(self) -> Totals:
        return self.map(operator.neg)


@dataclass
class NodeStats(Record):
    rows: Floats
    weight: Floats
    amounts: Floats
    cost: Floats
    centre: Floats
    """The mean of a numeric target. Sums are taken about it, so that no digits are lost."""
    evidence: Floats
    """Σw / Σw²: how many independent rows one unit of weight is worth."""
    worth: Floats
    """What `Target.saving` needs to turn a gain into bits."""
    tails: Floats
    """How far beyond a Gaussian's reach the low and the high residuals lie."""


OfChildren: TypeAlias = Callable[[Callable[[NodeStats], Floats]], Floats]
"""Sums some figure over each split's children."""


class Target(ABC):
    criterion: Criterion
    criterion_name: str
    layers = 1
    """How many classes the measures are summed by."""
    labelled = False
    has_quantiles = False
    sorts_exactly = True
    """Whether the best subset of categories is always a prefix when they are sorted by mean."""

    def __init__(self, options: Options) -> None:
        self.has_weights = self.weighted = options.weight is not None
        self.weighs_evidence = options.prune == "auto"

    @abstractmethod
    def measures(self, sample: Sample, centre: Values) -> list[Values]:
        """What each row adds: rows first, then weight where `has_weights`."""

    def bounding_measures(self, sample: Sample, centre: Values) -> list[Values]:
        """`measures`, and then whatever else `least_cost` needs of a bin."""
        return self.measures(sample, centre)

    def moments(self, sample: Sample, centre: Values) -> list[Values]:
        """What else `cost_and_worth` needs of a node."""
        return []

    @abstractmethod
    def totals(self, sums: Array) -> Totals:
        """From summed measures: [measure, class, ...]."""

    @abstractmethod
    def singly(self, label: Any, measures: Sequence[Any]) -> tuple[Any, Any, Any]:
        """The rows, weight and amount of items that each lie in one class. None is all ones."""

    def of_one_sum(self, rows: Array, sums: Array) -> Totals:
        """Of unweighted rows, from their summed residuals or their count of the second class."""
        return Totals(rows, rows, sums[None])

    def recentred(self, sums: Array, shift: Floats) -> Array:
        """Summed bounding measures, as if every residual were larger by `shift`."""
        return sums

    def cost(self, totals: Totals) -> Floats:
        """Up to a sum over the rows that no split changes."""
        return self.criterion.cost(totals.weight, self.terms(totals))

    def terms(self, totals: Totals) -> Floats:
        if totals.terms is not None:
            return totals.terms
        terms: Floats = self.criterion.term(totals.amounts)
        return over_classes(terms)

    def admits(self, amount: Values, whole: Values) -> Values:
        """Whether a side with this amount of its node's `whole` is allowed. None if any is."""
        return None

    def scale(self, cost: Values, weight: Values, centre: Values) -> Values:
        """The size of a difference in means that matters within a node."""
        return 1.0

    def tolerance(self, cost: Values, weight: Values, centre: Values) -> Values:
        """How near two of a node's gains must be to tie."""
        return cost * TIE

    @abstractmethod
    def least_cost(self, left: Totals, own: Totals, right: Totals, extra: Array) -> Floats:
        """A floor under the cost of any cut inside a bin. `extra` is its last bounding measure."""

    def own_cost(self, extra: Array) -> Array | float:
        """A floor under the cost of a bin's rows, however they are divided."""
        return 0.0

    @abstractmethod
    def cost_and_worth(
        self,
        node: Callable[[str], Values],
        terms: Callable[[Criterion], Values],
        moments: Sequence[Values],
    ) -> tuple[Values, Values]:
        """`node` gives rows, weight, centre and evidence; `terms` the criterion's summed terms."""

    @abstractmethod
    def describe(self, total: Total) -> NodeStats:
        """The statistics of some nodes, from sums over their rows."""

    def _first_measures(self, sample: Sample, centre: Values) -> list[Values]:
        squares = [] if sample.weight is None else [squared_weight(sample)]
        return [*self.measures(sample, 0.0), *squares]

    @abstractmethod
    def saving(self, gain: Values, cost: Values, worth: Values) -> Values:
        """A gain in bits: how much shorter it makes the description of the node's outcomes."""

    @abstractmethod
    def gain_for(self, saving: Floats, cost: Floats, worth: Floats) -> Floats:
        """Invert `saving`."""

    def saved(self, parent: NodeStats, lightest: NodeStats, of_children: OfChildren) -> Floats:
        """The saving of splits that were made, trusted no further than their lightest children."""
        trust = np.minimum(1.0, lightest.evidence / parent.evidence)
        gain = parent.cost - of_children(lambda child: child.cost)
        saving: Floats = self.saving(gain, parent.cost, parent.worth * trust)
        return np.maximum(0.0, saving)

    def rise(self, node: NodeStats, joining: NodeStats) -> Floats:
        """By how much more the rows of two nodes cost together than apart."""
        moved = self.amounts_about(joining, node.centre)
        parts = [
            Totals(node.rows, node.weight, node.amounts),
            Totals(joining.rows, joining.weight, moved),
        ]
        return self.cost(parts[0] + parts[1]) - self.cost(parts[0]) - self.cost(parts[1])

    def amounts_about(self, node: NodeStats, centre: Floats) -> Floats:
        return node.amounts

    def cost_unit(self, scale: Values) -> Values:
        """By how much a cost grows when the target is multiplied by `scale`."""
        return scale * scale

    def may_gain(self, stats: NodeStats) -> Array:
        return stats.cost > 0

    @abstractmethod
    def answers(self, stats: NodeStats) -> Floats:
        """What each node's own rows say: a row of probabilities, or of the one mean."""

    @abstractmethod
    def loss(self, stats: NodeStats, answers: Floats) -> Floats:
        """The loss of giving each node's rows an answer."""


def over_classes(values: Array) -> Array:
    return summed(values) if len(values) < 4 else np.asarray(values.sum(axis=0))


def squared_weight(sample: Sample) -> Values:
    """Σw² over the rows that an entry stands for."""
    squares = sample.weight * sample.weight
    return squares if sample.rows is None else squares / sample.rows
