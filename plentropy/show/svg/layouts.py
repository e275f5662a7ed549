"""Where nodes go. A small tree fans out from left to right; anything else is indented."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from plentropy.show.colours import OTHER, Palette
from plentropy.show.outline import Entry, Outline
from plentropy.show.svg.cards import Card, Drawn, Strips, stub

COLUMN_GAP, ROW_GAP, TREE_GAP = 36, 10, 8
CARD_WIDTHS = (260, 220, 190)
"""Tried in turn, until the fan fits."""
WIDEST_EDGE, THINNEST_EDGE = 44, 1.5
INDENT, NARROWEST_LIST = 16, 600


@dataclass(eq=False)
class _Place:
    entry: Entry | None
    share: float
    drawn: Drawn
    children: list[_Place] = field(default_factory=list)
    middle: float = 0.0
    """Down from its parent's, until the whole fan is laid out."""


def fan(outline: Outline, palette: Palette, widest: float) -> Drawn | None:
    """A column of cards for each level, or None if they cannot fit in `widest`."""
    levels = outline.entries[-1].depth + 1
    if levels * (COLUMN_GAP + 100) > widest + COLUMN_GAP:
        return None
    cards = {entry: Card(entry, palette) for entry in outline.entries}
    for limit in CARD_WIDTHS:
        widths, gaps = [0.0] * levels, [0.0] * levels
        for entry, card in cards.items():
            widths[entry.depth] = max(widths[entry.depth], round(card.width_within(limit)))
            if entry.children:
                # Many branches need room to fan out.
                fanning = max(COLUMN_GAP, min(10 * len(entry.children), 140))
                gaps[entry.depth] = max(gaps[entry.depth], fanning)
                if entry.rest:
                    below = entry.depth + 1
                    widths[below] = max(widths[below], stub(entry.rest_in_words).width)
        if sum(widths) + sum(gaps) <= widest:
            break
    else:
        return None

    def placed(entry: Entry) -> _Place:
        children = [placed(child) for child in entry.children]
        if children and entry.rest:
            share = entry.rest.rows / (outline.entries[0].rows or 1.0)
            children.append(_Place(None, share, stub(entry.rest_in_words)))
        return _Place(entry, entry.share, cards[entry].drawn(widths[entry.depth]), children)

    root = placed(outline.entries[0])
    contour = _pack(root)
    root.middle = -min(top for top, _ in contour)
    lefts = [0.0, *accumulate(width + gap for width, gap in zip(widths, gaps, strict=True))]
    edges, nodes, queue = [], [], [(root, 0)]
    for place, depth in queue:
        for child in place.children:
            child.middle += place.middle
            queue.append((child, depth + 1))
        edges += _edges(place, palette, lefts[depth] + widths[depth], lefts[depth + 1])
        nodes.append(
            place.drawn.at(lefts[depth], place.middle - place.drawn.height / 2, place.entry)
        )
    markup = "\n".join(['<g fill-opacity=".55">', *edges, "</g>", *nodes])
    return Drawn(markup, lefts[-1], root.middle + max(bottom for _, bottom in contour))


def _pack(place: _Place) -> list[tuple[float, float]]:
    """Put each subtree as close under the last as it goes, and the parent level with their middle.

    Returns the top and bottom of each level, from the place's own middle.
    """
    contour: list[tuple[float, float]] = []
    for child in place.children:
        own = _pack(child)
        shared = list(zip(contour, own, strict=False))
        # Cousins stand further apart than siblings.
        child.middle = max(
            (
                earlier[1] - later[0] + ROW_GAP * (1 + bool(level))
                for level, (earlier, later) in enumerate(shared)
            ),
            default=0.0,
        )
        own = [(top + child.middle, bottom + child.middle) for top, bottom in own]
        joined = [(earlier[0], later[1]) for earlier, later in zip(contour, own, strict=False)]
        contour = joined + contour[len(joined) :] + own[len(joined) :]
    centre = place.children[-1].middle / 2 if place.children else 0.0
    for child in place.children:
        child.middle -= centre
    half = place.drawn.height / 2
    return [(-half, half), *((top - centre, bottom - centre) for top, bottom in contour)]


def _edges(place: _Place, palette: Palette, start: float, end: float) -> list[str]:
    """Bands that leave the parent side by side, each as wide as its share of the rows."""
    edges, bend = [], (start + end) / 2
    offset = place.middle - WIDEST_EDGE * sum(child.share for child in place.children) / 2
    for child in place.children:
        band = WIDEST_EDGE * child.share
        level = offset + band / 2
        offset += band
        colour = palette.colour(child.entry) if child.entry else OTHER
        # A filled outline, as a stroke this wide would fold over itself in the bends.
        half = max(band, THINNEST_EDGE) / 2
        upper, lower = level - half, level + half
        end_half = min(half, child.drawn.height / 2 - 2)
        end_upper, end_lower = child.middle - end_half, child.middle + end_half
        lean = min(half, 10) * max(-1, min(1, (child.middle - level) / 40))
        edges.append(
            f'<path fill="{colour}" d="M{start:.0f} {upper:.1f}'
            f"C{bend + lean:.1f} {upper:.1f} {bend + lean:.1f} {end_upper:.1f} "
            f"{end:.0f} {end_upper:.1f}V{end_lower:.1f}"
            f"C{bend - lean:.1f} {end_lower:.1f} {bend - lean:.1f} {lower:.1f} "
            f'{start:.0f} {lower:.1f}Z"/>'
        )
    return edges


def listed(outline: Outline, palette: Palette, widest: float, columns: int) -> Drawn:
    """A strip for each node. A sum's trees flow down `columns` columns of about equal height."""
    strips = Strips(outline, palette)
    column = (widest - COLUMN_GAP * (columns - 1)) / columns
    least = strips.beside_test + 170
    width = max(
        INDENT * e.depth + strips.width_within(e, max(column - INDENT * e.depth, least))
        for e in outline.entries
    )
    width = max(width, min(column, NARROWEST_LIST))
    trees = [_indented(root, strips.drawn, width, INDENT, 2) for root in outline.roots]
    return _flowed(trees, columns, strips.heading(width))


def stacked(outline: Outline, palette: Palette, widest: float) -> Drawn:
    """A card under a card, for a narrow screen."""
    cards = {entry: Card(entry, palette) for entry in outline.entries}
    deepest = max(entry.depth for entry in cards)
    indent = max(6, min(INDENT, 100 // max(deepest, 1)))
    width = max(
        widest,
        *(indent * e.depth + c.width_within(widest - indent * e.depth) for e, c in cards.items()),
    )
    trees = [
        _indented(root, lambda entry, room: cards[entry].drawn(room), width, indent, 5)
        for root in outline.roots
    ]
    return _flowed(trees, 1, Drawn("", width, 0))


def _indented(
    root: Entry, draw: Callable[[Entry, float], Drawn], width: float, indent: int, gap: int
) -> Drawn:
    """Each node under its parent and a step to the right, joined to it by an elbow."""
    nodes, elbows, top = [], [], 0.0
    stack: list[tuple[Entry | str, int, float]] = [(root, 0, 0.0)]
    while stack:
        item, depth, parent_bottom = stack.pop()
        left, entry = indent * depth, item if isinstance(item, Entry) else None
        drawn = draw(entry, width - left) if entry else stub(str(item))
        nodes.append(drawn.at(left, top, entry))
        if depth:
            elbows.append(
                f"M{left - indent // 4 - 1}.5 {parent_bottom:.0f}V{top + 10:.0f}.5H{left}"
            )
        top += drawn.height
        if entry and entry.children:
            below: list[Entry | str] = [*entry.children]
            below += [entry.rest_in_words] if entry.rest else []
            stack += [(each, depth + 1, top) for each in reversed(below)]
        top += gap
    lines = f'<path fill="none" stroke="{OTHER}" d="{"".join(elbows)}"/>'
    return Drawn("\n".join([lines] * bool(elbows) + nodes), width, top - gap)


def _flowed(trees: list[Drawn], columns: int, heading: Drawn) -> Drawn:
    share = sum(tree.height + TREE_GAP for tree in trees) / columns
    marks, tops, done = [], [heading.height], 0.0
    for tree in trees:
        if done and done + tree.height / 2 > share * len(tops):
            tops.append(heading.height)
        marks.append(tree.at((len(tops) - 1) * (heading.width + COLUMN_GAP), tops[-1]))
        tops[-1] += tree.height + TREE_GAP
        done += tree.height + TREE_GAP
    lefts = [column * (heading.width + COLUMN_GAP) for column in range(len(tops))]
    marks += [heading.at(left, 0) for left in lefts if heading.markup]
    return Drawn("\n".join(marks), lefts[-1] + heading.width, max(tops) - TREE_GAP)
