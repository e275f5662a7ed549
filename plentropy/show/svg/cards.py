"""One node, drawn: as a card of a few lines, or as a strip that is a row of a table."""

from __future__ import annotations

from typing import NamedTuple

from plentropy.show.colours import Palette
from plentropy.show.outline import Entry, Outline
from plentropy.show.svg.marks import INK, Font, frame, moved, patch, tooltip
from plentropy.show.words import amount
from plentropy.show.wrapping import Piece, pieces_of

TEST, FIGURE, PLAIN, STRONG = Font(13), Font(15, bold=True), Font(12), Font(12, bold=True)
SMALL, TAG = Font(11, faint=True), Font(11, bold=True)
PADDING, GAP, BAR_HEIGHT = 10, 12, 5
LIST_CELLS = 400
"""Categories beyond this much text are counted."""
STRIP_BAR, STRIP_HEIGHT, STRIP_BASELINE, WIDEST_NAME = 56, 21, 15, 170


class Drawn(NamedTuple):
    """Markup with its origin at the top left."""

    markup: str
    width: float
    height: float

    def at(self, left: float, top: float, entry: Entry | None = None) -> str:
        if entry is None:
            return moved(self.markup, left, top)
        hint = tooltip(f"node {entry.node_id}: {entry.test}")
        return moved(hint + self.markup, left, top, f' data-node="{entry.node_id}"')


def stub(words: str) -> Drawn:
    """Stands for branches that are left out."""
    width = SMALL.width(words) + 2 * PADDING
    return Drawn(frame(width, 22, INK, 0.04, edge=0.2) + SMALL.write(words, PADDING, 15), width, 22)


def _test_pieces(entry: Entry) -> list[Piece]:
    return entry.test.pieces(LIST_CELLS)


def _tint(entry: Entry, palette: Palette) -> float:
    """Leaves are tinted, the more so the further they lean."""
    leaning = 0.3 if palette.is_by_class else abs(palette.reading.leaning[entry.position])
    return (0.12 + 0.1 * leaning) * entry.is_leaf


def _bar(entry: Entry, palette: Palette, left: float, top: float, width: float) -> str:
    stripes = [
        patch(left + width * start, top, width * length, BAR_HEIGHT, colour)
        for colour, start, length in palette.bar(entry)
        if width * length >= 0.1
    ]
    return "".join([patch(left, top, width, BAR_HEIGHT, INK, 0.1), *stripes]) if stripes else ""


def _verdict(entry: Entry) -> str:
    return f"→ {entry.verdict}" if entry.is_leaf and entry.verdict else ""


def _tags(entry: Entry) -> str:
    is_cut = entry.rest is not None and not entry.children
    return " · ".join(
        ["forced"] * entry.is_forced + ([f"+ {entry.rest_in_words}"] if is_cut else [])
    )


class Card:
    """A node's test, then its figure with the observed one, a bar, and its id and rows."""

    def __init__(self, entry: Entry, palette: Palette) -> None:
        self.entry, self.palette = entry, palette
        self.observed = entry.observed and f"observed {entry.observed}"
        self.footer = f"#{entry.node_id} · {entry.traffic}"
        self.tags = " · ".join(filter(None, [_tags(entry), _verdict(entry)]))
        self.figures = [(figure, name or palette.reading.unit) for name, figure in entry.answers]

    def width_within(self, widest: float) -> float:
        """The width that it wants. Only an operator with its number can exceed `widest`."""
        inner = widest - 2 * PADDING
        test = max(map(TEST.width, TEST.lines(_test_pieces(self.entry), inner)))
        beside = [self._figure_width(*each) + SMALL.width(self.observed) for each in self.figures]
        tags = TAG.width(self.tags)
        wanted = max([*beside, SMALL.width(self.footer) + bool(tags) * GAP + tags])
        least = max([FIGURE.width(figure) for figure, _ in self.figures], default=0.0)
        return max(test, min(wanted, inner), least, SMALL.width(self.footer)) + 2 * PADDING + 1

    def _figure_width(self, figure: str, name: str) -> float:
        return FIGURE.width(figure) + PLAIN.width(f" {name}") + GAP * bool(self.observed)

    def drawn(self, width: float) -> Drawn:
        inner, right, marks, down = width - 2 * PADDING, width - PADDING, [], 3.0

        def write(font: Font, lines: list[str]) -> None:
            nonlocal down
            for line in lines:
                down += font.pitch
                marks.append(font.write(line, PADDING, down))

        write(TEST, TEST.lines(_test_pieces(self.entry), inner))
        for figure, name in self.figures:
            write(FIGURE, [figure])
            fits = self._figure_width(figure, name) + SMALL.width(self.observed) <= inner
            if FIGURE.width(figure) + SMALL.width(self.observed) + GAP / 2 <= inner:
                marks.append(SMALL.write_before(self.observed, right, down))
            elif self.observed:
                write(SMALL, [self.observed])
            if fits:
                marks.append(PLAIN.write(name, PADDING + FIGURE.width(figure + " "), down))
            elif name:
                write(PLAIN, PLAIN.lines(pieces_of(name), inner))
        if bar := _bar(self.entry, self.palette, PADDING, down + 6, inner):
            marks.append(bar)
            down += BAR_HEIGHT + 6
        write(SMALL, [self.footer])
        tags = self.tags
        if SMALL.width(self.footer) + GAP + TAG.width(tags) <= inner:
            marks.append(TAG.write_before(tags, right, down))
        elif tags:
            write(TAG, TAG.lines(pieces_of(tags), inner))
        height = down + 8
        colour, edge = (self.palette.colour(self.entry), 1) if self.entry.is_leaf else (INK, 0.25)
        backing = frame(width, height, colour, _tint(self.entry, self.palette), edge=edge)
        return Drawn(backing + "".join(marks), width, height)


class Strips:
    """Nodes as the rows of a table: the test, and then the columns that any node fills."""

    def __init__(self, outline: Outline, palette: Palette) -> None:
        self.palette, reading, entries = palette, outline.reading, outline.entries
        answers = [answer for entry in entries for answer in entry.answers]
        columns = {
            "name": ("", PLAIN, [line for each in answers for line in _name_lines(each.name)]),
            "bar": ("", PLAIN, []),
            "figure": (reading.heading, STRONG, [each.figure for each in answers]),
            "observed": ("observed" * reading.is_shrunk, SMALL, [e.observed for e in entries]),
            "rows": ("rows", SMALL, [amount(e.rows) for e in entries]),
            "verdict": ("", PLAIN, [line for e in entries for line in _name_lines(_verdict(e))]),
            "node": ("node", SMALL, [f"#{e.node_id}" for e in entries]),
        }
        self.headings = {key: heading for key, (heading, _, _) in columns.items()}
        self.spans: dict[str, tuple[float, float]] = {}
        """Each column's left and right, from where the tests end."""
        right = 0.0
        for key, (heading, font, texts) in columns.items():
            width = max([SMALL.width(heading), STRIP_BAR * (key == "bar"), *map(font.width, texts)])
            left = right + GAP * bool(width)
            self.spans[key] = left, (right := left + width)
        self.beside_test = right + 2 * PADDING

    def width_within(self, entry: Entry, widest: float) -> float:
        """The width that a strip wants. Only an operator with its number can exceed `widest`."""
        font, tags, room = _test_font(entry), TAG.width(_tags(entry)), widest - self.beside_test
        test = max(map(font.width, font.lines(_test_pieces(entry), room)))
        return max(test, tags, min(room, test + GAP + tags)) + self.beside_test + 1

    def heading(self, width: float) -> Drawn:
        start = width - self.beside_test + PADDING
        marks = [
            SMALL.write_before(heading, start + self.spans[key][1], 10)
            for key, heading in self.headings.items()
        ]
        return Drawn("".join(marks), width, 16)

    def drawn(self, entry: Entry, width: float) -> Drawn:
        room, font, marks, lowest = width - self.beside_test, _test_font(entry), [], 0

        def write(font: Font, lines: list[str], left: float, first: int = 0) -> int:
            nonlocal lowest
            for number, line in enumerate(lines, first):
                marks.append(font.write(line, left, STRIP_BASELINE + number * PLAIN.pitch))
                lowest = max(lowest, number)
            return first + len(lines)

        def left_of(key: str, font: Font | None = None, text: str = "") -> float:
            """A text that is given ends at the column's right."""
            left, right = self.spans[key]
            return PADDING + room + (right - font.width(text) if font else left)

        tests = font.lines(_test_pieces(entry), room)
        below = write(font, tests, PADDING)
        if tags := _tags(entry):
            after = font.width(tests[-1]) + GAP
            fits = after + TAG.width(tags) <= room
            write(TAG, [tags], PADDING + after * fits, below - fits)
        line, strong = 0, STRONG if entry.is_leaf else PLAIN
        for name, figure in entry.answers:
            write(strong, [figure], left_of("figure", strong, figure), line)
            line = write(PLAIN, _name_lines(name), left_of("name"), line)
        write(PLAIN, _name_lines(_verdict(entry)), left_of("verdict"))
        faint = {
            "observed": entry.observed,
            "rows": amount(entry.rows),
            "node": f"#{entry.node_id}",
        }
        for key, text in faint.items():
            write(SMALL, [text], left_of(key, SMALL, text))
        marks.append(_bar(entry, self.palette, left_of("bar"), 8, STRIP_BAR))
        height = STRIP_HEIGHT + lowest * PLAIN.pitch
        backing = frame(
            width, height, self.palette.colour(entry), _tint(entry, self.palette), edge=0
        )
        return Drawn(backing + "".join(marks), width, height)


def _name_lines(name: str) -> list[str]:
    return PLAIN.lines(pieces_of(name), WIDEST_NAME)


def _test_font(entry: Entry) -> Font:
    return PLAIN if entry.depth else STRONG
