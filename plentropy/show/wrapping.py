"""Tests and names broken into lines. An operator and its number always stay whole, on one line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from plentropy.nodes.conditions import LISTED_CATEGORIES, Condition, membership_in_words
from plentropy.nodes.schema import AMONG
from plentropy.show.words import clipped, printable

Measure = Callable[[str], float]

OR_MISSING = " or missing"
LONGEST_NAME = 160
"""In cells. A name that is longer still would fill a picture by itself."""

_WORD = re.compile(r"\S+\s*|\s+")
_SYLLABLE = re.compile(r".+?(?:[_/\-:]+|\.(?!\d)|(?<=[a-z])(?=[A-Z])|$)\s*")


class Piece(NamedTuple):
    text: str
    """With the space that follows it."""
    breaks: bool = True
    """Whether it may be split, where it is longer than a line."""


class Test(NamedTuple):
    """The test that leads to a node, or the words that stand in for one on a root."""

    stored: str
    condition: Condition | None = None

    def __str__(self) -> str:
        return printable(self.stored)

    @property
    def categories(self) -> Sequence[str]:
        return (self.condition and self.condition.categories) or ()

    def pieces(self, list_cells: float) -> list[Piece]:
        """Categories that do not fit in `list_cells` are counted, and none is shown in part."""
        if self.condition is None:
            return pieces_of(str(self))
        feature, dtype, operator = self.condition[:3]
        comparison = self.stored.removeprefix(f"{feature} ").removesuffix(OR_MISSING)
        if len(self.categories) > 1:
            items = [category_text(each, self.condition) for each in self.categories]
            middle = [Piece(each, not dtype.is_numeric()) for each in _listed(items, list_cells)]
        elif self.categories:
            middle = [Piece(f"{operator} {category_text(self.categories[0], self.condition)} ")]
        else:
            middle = [Piece(f"{printable(comparison)} ", breaks=False)]
        last = [Piece(OR_MISSING.strip(), breaks=False)] * self.stored.endswith(OR_MISSING)
        return [*pieces_of(f"{clipped(printable(feature), LONGEST_NAME)} "), *middle, *last]


def category_literal(category: str, condition: Condition) -> str:
    """As a test writes it: in quotes, unless it is a code."""
    return printable(membership_in_words([category], condition.dtype).removeprefix("= "))


def category_text(category: str, condition: Condition) -> str:
    return clipped(category_literal(category, condition), LONGEST_NAME)


def _listed(items: list[str], cells: float) -> list[str]:
    shown = items[:LISTED_CATEGORIES]
    while len(shown) > 1 and cell_len(", ".join(shown)) > cells:
        shown.pop()
    if rest := len(items) - len(shown):
        shown.append(f"... {rest:,} more")
    shown[0] = f"{AMONG} ({shown[0]}"
    return [*(f"{each}, " for each in shown[:-1]), f"{shown[-1]}) "]


def pieces_of(text: str) -> list[Piece]:
    return [Piece(word) for word in _WORD.findall(text)]


def wrapped(pieces: list[Piece], width: float, measure: Measure = cell_len) -> list[str]:
    """Fill lines in turn. Only a piece that never breaks can make one wider than `width`."""
    lines = [""]
    for piece in pieces:
        for part in _parts(piece.text, width, measure) if piece.breaks else [piece.text]:
            if lines[-1] and measure((lines[-1] + part).rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return [line.rstrip() for line in lines]


def _parts(text: str, width: float, measure: Measure) -> Iterator[str]:
    """Break what is too wide at spaces, then at joints such as underscores, then anywhere."""
    if measure(text.rstrip()) <= width:
        yield text
        return
    for parts in (_WORD.findall(text), _SYLLABLE.findall(text), chop_cells(text, 2)):
        if len(parts) > 1:
            for part in parts:
                yield from _parts(part, width, measure)
            return
    yield text
