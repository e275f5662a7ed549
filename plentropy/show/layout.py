"""Where each card of a picture goes: a column a level, left to right, and a row a leaf.

Levels run across because tests are wide and branches can be many.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from rich.cells import cell_len

from plentropy.show.outline import Entry, rest_in_words
from plentropy.show.words import clipped, counted, percent

TEST_SIZE, DETAIL_SIZE = 13, 12
PADDING = 10
CARD_HEIGHT, STUB_HEIGHT = 58, 24
COLUMN_GAP, ROW_GAP = 40, 10
WIDEST_TEST, WIDEST_ANSWER = 240, 110

# In ems, a little over Arial's and Helvetica's, since the viewer's fonts cannot be measured.
LETTER_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_?#$<=>+", 0.59),
    **dict.fromkeys(" fijlrtI'.,:;!|/\\()[]-·", 0.32),
    **dict.fromkeys("mwMW%@…", 1.0),
}


@dataclass(slots=True, eq=False)
class Card:
    """A node, or a stub that counts the nodes left out."""

    entry: Entry | None
    share: float
    depth: int
    test: str
    answer: str = ""
    chance: str = ""
    traffic: str = ""
    children: list[Card] = field(default_factory=list)
    left: float = 0.0
    middle: float = 0.0
    width: float = 0.0

    @property
    def height(self) -> int:
        return CARD_HEIGHT if self.entry else STUB_HEIGHT


def text_width(text: str, size: float) -> float:
    return size * sum(map(_ems, text))


def _ems(letter: str) -> float:
    if letter in LETTER_WIDTHS:
        return LETTER_WIDTHS[letter]
    is_broad_capital = letter.isupper() and not letter.isascii()
    return 1.0 if is_broad_capital else (0.0, 0.76, 1.12)[cell_len(letter)]


def fitted(text: str, size: float, width: float) -> str:
    cells = int(width / size / min(LETTER_WIDTHS.values()))
    while text_width(short := clipped(text, cells), size) > width:
        cells = min(cells, cell_len(short)) - 1
    return short


def laid_out(entries: list[Entry]) -> list[Card]:
    """Cards with their places, parents before children. The top left corner is the origin."""
    cards = [_card(entries[0])]
    for card in cards:
        if entry := card.entry:
            card.children = [_card(child) for child in entry.children]
            if entry.rest:
                share = entry.rest.rows / (entries[0].rows or 1.0)
                card.children.append(Card(None, share, card.depth + 1, rest_in_words(entry)))
            cards += card.children
    _place_across(cards)
    _place_down(cards)
    return cards


def _card(entry: Entry) -> Card:
    return Card(
        entry,
        entry.share,
        entry.depth,
        test=fitted(entry.condition, TEST_SIZE, WIDEST_TEST),
        answer=fitted(entry.answer, DETAIL_SIZE, WIDEST_ANSWER),
        chance="" if entry.label is None else f" {percent(entry.value)}",
        traffic=f"{counted(entry.rows, 'row')} · {percent(entry.share)}",
    )


def _place_across(cards: list[Card]) -> None:
    widths = [0.0] * (cards[-1].depth + 1)
    gaps = widths.copy()
    for card in cards:
        bold = 1.1 * text_width(card.answer, DETAIL_SIZE)
        details = bold + text_width(f"{card.chance}  {card.traffic}", DETAIL_SIZE)
        test = text_width(card.test, TEST_SIZE if card.entry else DETAIL_SIZE)
        card.width = round(max(test, details)) + 2 * PADDING
        widths[card.depth] = max(widths[card.depth], card.width)
        # Many branches need room to fan out.
        gaps[card.depth] = max(gaps[card.depth], COLUMN_GAP, min(10 * len(card.children), 140))
    lefts = [0.0]
    for width, gap in zip(widths, gaps, strict=True):
        lefts.append(lefts[-1] + width + gap)
    for card in cards:
        card.left = lefts[card.depth]
        if card.entry:
            card.width = widths[card.depth]


def _place_down(cards: list[Card]) -> None:
    top = 0.0
    stack = [cards[0]]
    while stack:
        card = stack.pop()
        if any(child.entry for child in card.children):
            stack += reversed(card.children)
            continue
        for each in (card, *card.children):
            each.middle = top + card.height / 2
        top += card.height + ROW_GAP
    for card in reversed(cards):
        if card.children:
            card.middle = (card.children[0].middle + card.children[-1].middle) / 2
