"""The colours of classes and of predicted numbers, the same in every picture."""

from __future__ import annotations

from plentropy.nodes.schema import NodeTable
from plentropy.show.outline import Entry, coloured_classes, shown_classes
from plentropy.show.words import counted

# Mid tones, which show on light and dark. The first two differ for colour-blind readers too.
CLASS_COLOURS = (
    *("#3f7fd6", "#ee8a2b", "#2fa58a", "#d6527c", "#8d6bd1"),
    *("#c4ab22", "#4bb7dd", "#a3683f", "#7fb241", "#e794c6"),
)
OTHER = "#9aa3ad"
LOW, MIDDLE, HIGH = CLASS_COLOURS[0], "#a9a6b0", CLASS_COLOURS[1]
WHITE = "#ffffff"


def blend(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(one + (other - one) * share) for one, other in pairs).hex()


class Palette:
    """The heaviest classes get a colour each; numbers run from blue to orange."""

    def __init__(self, table: NodeTable, entries: list[Entry]) -> None:
        self.names = shown_classes(table)
        self.colours = dict(zip(coloured_classes(table), CLASS_COLOURS, strict=False))
        self.low = min(entries, key=lambda entry: entry.value)
        self.high = max(entries, key=lambda entry: entry.value)

    def colour(self, entry: Entry) -> str:
        if entry.label is not None:
            return self.of_class(entry.label)
        place = self._place(entry.value)
        return blend(MIDDLE, HIGH if place > 0.5 else LOW, abs(2 * place - 1))

    def of_class(self, label: int) -> str:
        return self.colours.get(label, OTHER)

    def bar(self, entry: Entry) -> list[tuple[str, float]]:
        """Colours and their shares: the class mix, or how far up the range the mean lies."""
        if entry.label is None:
            return [(self.colour(entry), max(self._place(entry.value), 0.02))]
        parts = [(self.colours[n], share) for n, share in entry.mix.items() if n in self.colours]
        other = 1 - sum(share for _, share in parts)
        return [*parts, (OTHER, other)] if entry.mix and other > 1e-9 else parts

    def legend(self) -> list[tuple[str, str]]:
        """Colours and what they mean."""
        if not self.names:
            ends = [(LOW, f"lowest {self.low.answer}"), (HIGH, f"highest {self.high.answer}")]
            return ends if self.low is not self.high else []
        keys = [(colour, self.names[label]) for label, colour in self.colours.items()]
        others = len(self.names) - len(keys)
        return [*keys, (OTHER, counted(others, "other class", "other classes"))] if others else keys

    def _place(self, value: float) -> float:
        # Halves, so that the widest range of doubles does not overflow.
        low, high = self.low.value / 2, self.high.value / 2
        return (value / 2 - low) / (high - low) if high > low else 0.5
