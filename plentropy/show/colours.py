"""The colours of classes and of figures, the same in every view."""

from __future__ import annotations

import heapq
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plentropy.show.outline import Entry, Outline
from plentropy.show.reading import Probabilities, Rates, Scores
from plentropy.show.words import counted

WHITE, BLACK, OTHER = "#ffffff", "#000000", "#9aa3ad"


def blend(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(one + (other - one) * share) for one, other in pairs).hex()


# Mid tones, which show on light and dark. The first two differ for colour-blind readers too.
HUES = (
    *("#3f7fd6", "#ee8a2b", "#2fa58a", "#d6527c", "#8d6bd1"),
    *("#c4ab22", "#4bb7dd", "#a3683f", "#7fb241", "#e794c6"),
)
CLASS_COLOURS = (
    *HUES,
    *(blend(hue, BLACK, 0.38) for hue in HUES),
    *(blend(hue, WHITE, 0.45) for hue in HUES),
)
LOW, MIDDLE, HIGH = "#2166c9", "#aab0b8", "#de4a1b"
HALF_LOW, HALF_HIGH = "#5ba7e0", "#f2a23c"


class Stripe(NamedTuple):
    """Part of a bar that runs from 0 to 1."""

    colour: str
    start: float
    length: float


class Palette:
    """Figures run from blue, through grey for the whole table's, to orange. Classes have hues."""

    def __init__(self, outline: Outline) -> None:
        self.outline, self.reading = outline, outline.reading
        self.values = self.reading.predicted[[entry.position for entry in outline.entries]]

    @cached_property
    def of_classes(self) -> dict[int, str]:
        """Where colours run out, the classes that a shown node names go first, by weight."""
        if not self.reading.names:
            return {}
        totals = self.outline.table.frame["class_totals"][0].to_list()
        named = {self.reading.class_of(entry.position) for entry in self.outline.entries}
        coloured = heapq.nlargest(
            len(CLASS_COLOURS), range(len(totals)), key=lambda at: (at in named, totals[at])
        )
        return dict(zip(sorted(coloured), CLASS_COLOURS, strict=False))

    @property
    def is_by_class(self) -> bool:
        if isinstance(self.reading, Scores):
            return self.reading.is_softmax
        return isinstance(self.reading, Probabilities) and not isinstance(self.reading, Rates)

    def of_class(self, label: int | None) -> str:
        if self.is_by_class:
            return OTHER if label is None else self.of_classes.get(label, OTHER)
        return HIGH if label == self.reading.shown else LOW

    def colour(self, entry: Entry) -> str:
        if self.is_by_class:
            return self.of_class(self.reading.class_of(entry.position))
        leaning = self.reading.leaning[entry.position]
        half, full = (HALF_HIGH, HIGH) if leaning > 0 else (HALF_LOW, LOW)
        # Grey ends early, so that moderate departures show.
        if abs(leaning) < 1 / 3:
            return blend(MIDDLE, half, 3 * abs(leaning))
        return blend(half, full, 1.5 * abs(leaning) - 0.5)

    def bar(self, entry: Entry) -> list[Stripe]:
        """The class mix, what a leaf adds to a sum, or the figure beside the highest shown."""
        reading, value = self.reading, float(self.reading.predicted[entry.position])
        if isinstance(reading, Scores):
            if len(entry.answers) != 1 or not entry.position:
                return []
            half = value / (reading.reach or 1.0) / 2
            return [Stripe(self.colour(entry), 0.5 + min(half, 0), abs(half))]
        if self.is_by_class:
            return self._mix(entry)
        # Halves, so that the widest range of doubles does not overflow.
        low, high = self._ends
        length = (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else float(value != 0)
        return [Stripe(self.colour(entry), 0.0, max(length, 0.02 * (value != 0)))]

    def legend(self) -> list[tuple[str, str]]:
        """Colours and what they mean."""
        reading, entries = self.reading, self.outline.entries
        if self.is_by_class:
            keys = [(colour, reading.names[label]) for label, colour in self.of_classes.items()]
            others = len(reading.names) - len(keys)
            return keys + [(OTHER, counted(others, "other class", "other classes"))] * bool(others)
        if isinstance(reading, Scores):
            return [(LOW, "lowers it"), (HIGH, "raises it")] if len(entries) > 1 else []
        lowest, highest = int(self.values.argmin()), int(self.values.argmax())
        return [
            (self.colour(entries[at]), f"{name} {reading.text(self.values[at])}")
            for name, at in (("lowest", lowest), ("all rows", 0), ("highest", highest))
            if np.ptp(self.values / 2)
        ]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """A rate's bar starts at 0. A mean's starts at the lowest, as 0 may be nowhere near."""
        is_rate = isinstance(self.reading, Rates) or self.outline.table.header.is_poisson
        return 0.0 if is_rate else float(self.values.min()), float(self.values.max())

    def _mix(self, entry: Entry) -> list[Stripe]:
        totals = self.reading.totals[entry.position]
        whole, stripes, start = totals.sum() or 1.0, [], 0.0
        for label, colour in self.of_classes.items():
            if share := float(totals[label] / whole):
                stripes.append(Stripe(colour, start, share))
                start += share
        return stripes + [Stripe(OTHER, start, 1 - start)] * bool(totals.any() and start < 1 - 1e-9)
