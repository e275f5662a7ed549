"""A tree as an SVG picture.

All text sits on opaque cards, so it reads on any background. There are no style sheets or ids,
which would leak into a notebook's page or be stripped from it.
"""

from __future__ import annotations

from html import escape

from plentropy.nodes.schema import NodeTable
from plentropy.show.colours import OTHER, WHITE, Palette, blend
from plentropy.show.layout import (
    DETAIL_SIZE,
    PADDING,
    TEST_SIZE,
    WIDEST_ANSWER,
    Card,
    fitted,
    laid_out,
    text_width,
)
from plentropy.show.outline import Entry, Room, hidden_nodes, outline, room_for
from plentropy.show.text import title
from plentropy.show.words import counted

PICTURE = Room(depth=5, nodes=32, branches=10)
WIDEST_PICTURE = 1200
WIDEST_EDGE, THINNEST_EDGE = 40, 1.5
MARGIN, LEGEND_LINE, BAR_HEIGHT = 6, 20, 6
INK, FAINT_INK, BORDER, TRACK, PANEL = "#1c2430", "#566170", "#c3cad3", "#e3e7ec", "#f4f6f8"
FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"


def tree_svg(table: NodeTable, *, max_depth: int | None = None) -> str:
    """Draw the tree down to `max_depth`, or by default as much of it as stays readable."""
    room = room_for(max_depth, PICTURE)
    while True:
        entries = outline(table, room)
        cards = laid_out(entries)
        width = max(card.left + card.width for card in cards)
        if max_depth is not None or width <= WIDEST_PICTURE:
            break
        room = room._replace(depth=entries[-1].depth - 1)
    palette = Palette(table, entries)
    legend, legend_width, legend_height = _legend(table, entries, palette, max(width, 480))
    top = legend_height + 14
    width = max(width, legend_width) + 2 * MARGIN
    height = top + max(card.middle + card.height / 2 for card in cards) + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="{-MARGIN} {-MARGIN - top} {width:.0f} {height:.0f}" role="img" '
            f'font-family="{FONTS}" font-size="{DETAIL_SIZE}" fill="{INK}" xml:space="preserve" '
            'style="max-width:100%;height:auto">',
            f"<title>{_escaped(title(table))}</title>",
            f'<g transform="translate(0 {-top})">{legend}</g>',
            '<g fill-opacity="0.6">',
            *(edge for card in cards for edge in _edges(card, palette)),
            "</g>",
            *(_drawn(card, palette) for card in cards),
            "</svg>\n",
        ]
    )


def _edges(card: Card, palette: Palette) -> list[str]:
    """Bands that leave the parent side by side, each as wide as its share of the rows."""
    edges = []
    start = card.left + card.width
    offset = card.middle - WIDEST_EDGE * sum(child.share for child in card.children) / 2
    for child in card.children:
        band = WIDEST_EDGE * child.share
        level, bend = offset + band / 2, (start + child.left) / 2
        offset += band
        colour = palette.colour(child.entry) if child.entry else OTHER
        # A filled outline, as a stroke this wide would fold over itself in the bends.
        half = max(band, THINNEST_EDGE) / 2
        upper, lower = level - half, level + half
        end_half = min(half, child.height / 2 - 2)
        end_upper, end_lower = child.middle - end_half, child.middle + end_half
        lean = min(half, 10) * max(-1, min(1, (child.middle - level) / 40))
        edges.append(
            f'<path fill="{colour}" d="M{start:.0f} {upper:.1f}'
            f"C{bend + lean:.1f} {upper:.1f} {bend + lean:.1f} {end_upper:.1f} "
            f"{child.left:.0f} {end_upper:.1f}V{end_lower:.1f}"
            f"C{bend - lean:.1f} {end_lower:.1f} {bend - lean:.1f} {lower:.1f} "
            f'{start:.0f} {lower:.1f}Z"/>'
        )
    return edges


def _drawn(card: Card, palette: Palette) -> str:
    place = f'<g transform="translate({card.left:.0f} {card.middle - card.height / 2:.1f})">'
    entry = card.entry
    if entry is None:
        words = _text(PADDING, 16, card.test, f'fill="{FAINT_INK}"')
        return f"{place}{_box(card.width, card.height, PANEL, BORDER)}{words}</g>"
    colour = palette.colour(entry)
    fill, border = (blend(WHITE, colour, 0.14), colour) if entry.is_leaf else (WHITE, BORDER)
    right = card.width - PADDING
    return "".join(
        [
            place,
            f"<title>node {entry.node_id}: {_escaped(entry.condition)} → "
            f"{_escaped(entry.answer)}</title>",
            _box(card.width, card.height, fill, border),
            _text(PADDING, 19, card.test, f'font-size="{TEST_SIZE}"'),
            f'<text x="{PADDING}" y="37"><tspan font-weight="bold">{_escaped(card.answer)}</tspan>'
            f"{_escaped(card.chance)}</text>",
            _text(right, 37, card.traffic, f'fill="{FAINT_INK}" text-anchor="end"'),
            _bar(palette.bar(entry), right - PADDING),
            "</g>",
        ]
    )


def _bar(parts: list[tuple[str, float]], width: float) -> str:
    pieces = [_patch(PADDING, 44, width, BAR_HEIGHT, TRACK)]
    left = float(PADDING)
    for colour, share in parts:
        pieces.append(_patch(left, 44, width * share, BAR_HEIGHT, colour))
        left += width * share
    return "".join(pieces)


def _legend(
    table: NodeTable, entries: list[Entry], palette: Palette, widest: float
) -> tuple[str, float, int]:
    """The title, the colours and what was cut, wrapped to the picture; its width and height."""
    heading = fitted(title(table), DETAIL_SIZE, 360)
    keys = [(colour, fitted(name, DETAIL_SIZE, WIDEST_ANSWER)) for colour, name in palette.legend()]
    if hidden := hidden_nodes(entries):
        keys.append(("", f"{counted(hidden, 'node')} not shown"))
    baseline = LEGEND_LINE
    pieces = [_text(PADDING, baseline, heading, 'font-weight="bold"')]
    left = right = PADDING + 1.1 * text_width(heading, DETAIL_SIZE)
    for colour, name in keys:
        indent = 15 if colour else 0
        needed = indent + text_width(name, DETAIL_SIZE)
        left += 14
        if left + needed + PADDING > widest:
            left, baseline = PADDING, baseline + LEGEND_LINE
        if colour:
            pieces.append(_patch(left, baseline - 9, 10, 10, colour))
        pieces.append(_text(left + indent, baseline, name, f'fill="{FAINT_INK}"'))
        left += needed
        right = max(right, left)
    width, height = right + PADDING, baseline + 12
    return _box(width, height, PANEL, BORDER) + "".join(pieces), width, height


def _box(width: float, height: float, fill: str, border: str) -> str:
    return f'<rect width="{width:.0f}" height="{height}" rx="6" fill="{fill}" stroke="{border}"/>'


def _patch(left: float, top: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _text(left: float, baseline: float, words: str, attributes: str) -> str:
    return f'<text x="{left:.0f}" y="{baseline}" {attributes}>{_escaped(words)}</text>'


def _escaped(text: str) -> str:
    return escape(text, quote=False)
