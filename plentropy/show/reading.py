"""What the figures on a model's nodes mean. Every view words and scales them from here."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from rich.cells import cell_len

from plentropy._core.arrays import Floats
from plentropy._core.roles import class_names
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import as_matrix, label_positions, positive_of
from plentropy.show.words import clipped, decimals_for, fixed, name_text, percent
from plentropy.show.wrapping import LONGEST_NAME

RARE = 1 / 3
"""The earlier of two classes is the one to watch if it has less than this share of the weight."""
FULL_COLOUR = 2.0
"""How far from the whole table's figure a colour is at its strongest: in log odds, log rates or
standard deviations. A few extreme leaves would otherwise wash out the rest."""
SHORT_NAME = 14
"""In cells. A longer name is given once, and not on every node or over a narrow column."""


class ShownAnswer(NamedTuple):
    name: str
    """The class that the figure is of, where that differs from node to node; else empty."""
    figure: str


def shown_class(table: NodeTable) -> int | None:
    """The stored positive class; else the later of two, unless the earlier is the rare one."""
    header = table.header
    if header.classes is not None and header.positive is None and len(header.classes) == 2:
        earlier, later = table.frame["class_totals"][0]
        if earlier < RARE * (earlier + later):
            return 0
    return positive_of(header)


def reading_of(table: NodeTable) -> Reading:
    if table.is_sum:
        return Scores(table)
    if table.header.classes is None:
        return Means(table)
    return Probabilities(table) if shown_class(table) is None else Rates(table)


class Reading:
    """Arrays have an item for each node, in table order."""

    heading: str
    """The figure's name, for the top of a column."""
    meaning: str
    """The same in full, to follow "Each node shows"."""
    unit = ""
    """What follows the figure where it has no heading."""
    predicted: Floats
    observed: Floats
    """The same figure in the node's training rows, where the table holds it; else NaN."""

    def __init__(self, table: NodeTable) -> None:
        self.table, header = table, table.header
        names = [] if header.classes is None else class_names(header.classes)
        self.names = [clipped(name_text(name), LONGEST_NAME) for name in names]
        self.target = clipped(name_text(header.target), LONGEST_NAME)
        self.shown = shown_class(table)
        self.is_leaf = table.frame["is_leaf"].to_numpy()

    def text(self, value: float) -> str:
        raise NotImplementedError

    def answers(self, position: int) -> list[ShownAnswer]:
        return [ShownAnswer("", self.text(self.predicted[position]))]

    def verdict(self, position: int) -> str:
        """The node's label, where its answers do not name it."""
        return ""

    def observation(self, position: int) -> str:
        """Empty if the whole tree predicts just what it saw."""
        seen = self.observed[position]
        return self.text(seen) if self.is_shrunk and not math.isnan(seen) else ""

    def class_of(self, position: int) -> int | None:
        """The class whose colour a node takes, or None if it is coloured by its `leaning`."""
        return None

    def departure(self, values: Floats) -> Floats:
        """From the whole table's figure, in the units of `FULL_COLOUR`."""
        raise NotImplementedError

    @cached_property
    def totals(self) -> Floats:
        """The training weight of each class."""
        return as_matrix(self.table.frame["class_totals"])

    @cached_property
    def leaning(self) -> Floats:
        """From -1 for low, through 0 for the whole table's figure, to 1 for high."""
        with np.errstate(all="ignore"):
            away = np.nan_to_num(self.departure(self.predicted)).clip(-FULL_COLOUR, FULL_COLOUR)
        leaning: Floats = away / (np.abs(away).max() or 1.0)
        return leaning

    @cached_property
    def is_shrunk(self) -> bool:
        is_same = np.isclose(self.predicted, self.observed, rtol=1e-9, atol=0)
        return not (is_same | np.isnan(self.observed)).all()

    @property
    def per_exposure(self) -> str:
        exposure = self.table.header.options.get("exposure")
        return (
            f"per unit of {clipped(name_text(exposure), LONGEST_NAME)}" if exposure else "per row"
        )


class Probabilities(Reading):
    """Several classes and no positive one: each node's label, and its probability."""

    def __init__(self, table: NodeTable) -> None:
        super().__init__(table)
        self.labels = label_positions(table)
        own = np.arange(table.frame.height), self.labels if self.shown is None else self.shown
        self.predicted = as_matrix(table.frame["probabilities"])[own]
        with np.errstate(all="ignore"):
            self.observed = self.totals[own] / self.totals.sum(axis=1)
        self.heading, self.meaning = "prob", "the predicted class and its probability"
        self.decimals = 1

    def text(self, value: float) -> str:
        return percent(value, self.decimals)

    def answers(self, position: int) -> list[ShownAnswer]:
        return [ShownAnswer(self.names[self.labels[position]], self.text(self.predicted[position]))]

    def class_of(self, position: int) -> int | None:
        return int(self.labels[position])


class Rates(Probabilities):
    """One class's probability on every node, whatever its label."""

    def __init__(self, table: NodeTable) -> None:
        super().__init__(table)
        assert self.shown is not None
        name = self.names[self.shown]
        self.unit = name if cell_len(name) <= SHORT_NAME else ""
        self.heading = f"P({name})" if self.unit else "rate"
        self.meaning = f"the predicted rate of {self.target} = {name}"
        rarer = min(self.predicted[0], 1 - self.predicted[0])
        self.decimals = min(max(1, decimals_for(100 * rarer, 2)), 6)
        self.has_one_label = len(np.unique(self.labels[self.is_leaf])) == 1

    def answers(self, position: int) -> list[ShownAnswer]:
        return Reading.answers(self, position)

    def verdict(self, position: int) -> str:
        """A label that every leaf shares is stated once, among the model's facts."""
        return "" if self.has_one_label else self.names[self.labels[position]]

    def class_of(self, position: int) -> None:
        return None

    def departure(self, values: Floats) -> Floats:
        log_odds = np.log(values / (1 - values))
        return log_odds - float(log_odds[0])


class Means(Reading):
    """A predicted number, which for a Poisson tree is a rate."""

    def __init__(self, table: NodeTable) -> None:
        super().__init__(table)
        self.predicted = table.frame["prediction"].cast(pl.Float64).to_numpy()
        self.observed = table.frame["mean"].to_numpy()
        self.heading = self.target if cell_len(self.target) <= SHORT_NAME else "mean"
        self.meaning = f"the predicted mean of {self.target}"
        if table.header.is_poisson:
            self.heading = "rate"
            self.meaning = f"the predicted rate of {self.target} {self.per_exposure}"
        # Halves, so that the widest range of doubles does not overflow.
        half_range = self.predicted.max() / 2 - self.predicted.min() / 2
        # Numbers that are close for their size, as latitudes are, need more digits.
        self.decimals = max(
            decimals_for(float(np.median(np.abs(self.predicted))), 3), decimals_for(half_range, 2)
        )

    def text(self, value: float) -> str:
        return fixed(value, self.decimals)

    def departure(self, values: Floats) -> Floats:
        if self.table.header.is_poisson:
            return np.log(values / float(values[0]))
        return (values - float(values[0])) / (math.sqrt(self.table.frame["impurity"][0]) or 1e-300)


class Scores(Reading):
    """What each leaf of a sum adds. Two classes' log odds are turned to be the shown class's."""

    def __init__(self, table: NodeTable) -> None:
        super().__init__(table)
        self.is_softmax = bool(self.names) and len(self.names) != 2
        sign = -1.0 if self.shown == 0 and not self.is_softmax else 1.0
        self.scores = sign * as_matrix(table.frame["score"])
        self.largest = np.abs(self.scores).argmax(axis=1)
        self.predicted = self.scores[np.arange(len(self.scores)), self.largest]
        self.observed = np.full(len(self.scores), np.nan)
        self.heading, self.meaning = "adds", "what it adds to the score"
        self.reach = float(np.abs(self.predicted[self.is_leaf][1:]).max(initial=0.0))
        self.decimals = decimals_for(self.reach or abs(self.predicted[0]), 3)

    def text(self, value: float) -> str:
        return fixed(value, self.decimals, "+")

    def answers(self, position: int) -> list[ShownAnswer]:
        """Inner nodes have none, so that no reader adds up a path."""
        return self.parts(position) if self.is_leaf[position] else []

    def parts(self, position: int) -> list[ShownAnswer]:
        scores = self.scores[position]
        if not self.is_softmax or not scores.any():
            return [ShownAnswer("", self.text(scores[0]))]
        return [ShownAnswer(self.names[at], self.text(scores[at])) for at in np.flatnonzero(scores)]

    def class_of(self, position: int) -> int | None:
        is_of_one = self.is_softmax and np.count_nonzero(self.scores[position]) == 1
        return int(self.largest[position]) if is_of_one else None

    def departure(self, values: Floats) -> Floats:
        is_coloured = self.is_leaf & (np.arange(len(values)) > 0) & (not self.is_softmax)
        return np.where(is_coloured, FULL_COLOUR * values / self.reach, 0.0)

    @property
    def formula(self) -> str:
        """How the sum becomes the answer."""
        adding = "A row's score is the base plus the leaf that it reaches in each tree"
        if self.is_softmax:
            return f"{adding}, class by class. P(class) = exp(its score) / sum of exp(each score)."
        if self.shown is not None:
            return f"{adding}. P({self.names[self.shown]}) = 1 / (1 + exp(-score))."
        if self.table.header.is_poisson:
            return f"{adding}. The rate of {self.target} {self.per_exposure} is exp(score)."
        return f"{adding}. That is the predicted {self.target}."
