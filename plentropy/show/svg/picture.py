"""The whole picture: a heading, a key to the colours, and the nodes."""

from __future__ import annotations

from plentropy.nodes.schema import NodeTable
from plentropy.show.colours import WHITE, Palette
from plentropy.show.outline import Outline, Room, room_for
from plentropy.show.summary import answer_facts, figures_in_words, size_in_words, title
from plentropy.show.svg.cards import GAP, PLAIN, Drawn
from plentropy.show.svg.layouts import fan, listed, stacked
from plentropy.show.svg.marks import FONTS, INK, Font, patch, tooltip
from plentropy.show.words import clipped, counted
from plentropy.show.wrapping import pieces_of

PICTURE = Room(depth=12, nodes=48, branches=10, sum_nodes=160)
WIDEST_FAN, WIDEST_LIST, WIDEST_SUM, NARROW = 1160, 860, 1000, 310
TALLEST_FAN = 1000
ONE_COLUMN = 24
"""A sum with more nodes than this is set in two columns."""
MARGIN, NARROWEST_HEADING, LONGEST_SENTENCE = 18, 560, 800
TITLE, FAINT = Font(16, bold=True), Font(12, faint=True)
DARK = "#1c2430"


def tree_svg(table: NodeTable, *, max_depth: int | None = None) -> str:
    """Draw the model down to `max_depth`, or by default as much of it as stays readable."""
    outline = Outline(table, room_for(max_depth, PICTURE))
    palette = Palette(outline)
    nodes = _nodes(outline, palette)
    sentences = [
        (TITLE, title(table)),
        (FAINT, f"{size_in_words(table)}. {caption(outline)}"),
        *((PLAIN, str(fact)) for fact in answer_facts(outline.reading)),
    ]
    heading = _heading(sentences, palette.legend(), max(nodes.width, NARROWEST_HEADING))
    width = max(nodes.width, heading.width) + 2 * MARGIN
    height = heading.height + nodes.height + 3 * MARGIN
    parts = [
        # A backdrop of its own, so that it reads on a dark page too.
        f'<rect width="{width:.0f}" height="{height:.0f}" rx="10" fill="{WHITE}"/>',
        heading.at(MARGIN, MARGIN),
        nodes.at(MARGIN, heading.height + 2 * MARGIN),
    ]
    attributes = f'color="{DARK}" style="max-width:100%;height:auto"'
    return _document(table, Drawn("\n".join(parts), width, height), attributes)


def bare_pictures(outline: Outline) -> tuple[str, str]:
    """The nodes alone, for the web page: for a wide screen or paper, and for a narrow screen."""
    palette = Palette(outline)
    wide, narrow = (
        _document(outline.table, Drawn(each.at(1, 1), each.width + 2, each.height + 2), "")
        for each in (_nodes(outline, palette), stacked(outline, palette, NARROW))
    )
    return wide, narrow


def caption(outline: Outline) -> str:
    hidden = f" {counted(outline.hidden, 'node')} not shown." * bool(outline.hidden)
    return figures_in_words(outline.reading) + hidden


def _nodes(outline: Outline, palette: Palette) -> Drawn:
    if outline.table.is_sum and len(outline.entries) > ONE_COLUMN:
        return listed(outline, palette, WIDEST_SUM, 2)
    fanned = None if outline.table.is_sum else fan(outline, palette, WIDEST_FAN)
    if fanned and fanned.height <= TALLEST_FAN:
        return fanned
    return listed(outline, palette, WIDEST_LIST, 1)


def _heading(sentences: list[tuple[Font, str]], keys: list[tuple[str, str]], room: float) -> Drawn:
    marks, baseline, right = [], -6.0, 0.0
    for font, sentence in sentences:
        for line in font.lines(pieces_of(clipped(sentence, LONGEST_SENTENCE)), room):
            baseline += font.pitch + 1
            marks.append(font.write(line, 0, baseline))
            right = max(right, font.width(line))
    left, baseline = room, baseline + 3 * bool(keys)
    for colour, name in keys:
        for index, line in enumerate(FAINT.lines(pieces_of(name), room - 15)):
            if index or left + 15 + FAINT.width(line) > room:
                left, baseline = 0.0, baseline + FAINT.pitch + 1
            marks.append(patch(left, baseline - 9, 10, 10, colour) * (not index))
            marks.append(FAINT.write(line, left + 15, baseline))
            left += 15 + FAINT.width(line) + GAP
            right = max(right, left - GAP)
    return Drawn("\n".join(marks), right, baseline)


def _document(table: NodeTable, drawn: Drawn, attributes: str) -> str:
    width, height = f"{drawn.width:.0f}", f"{drawn.height:.0f}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="{FONTS}" fill="{INK}" '
        f'text-rendering="geometricPrecision" xml:space="preserve" {attributes}>\n'
        f"{tooltip(title(table))}\n{drawn.markup}\n</svg>\n"
    )
