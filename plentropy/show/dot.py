"""A tree, or a sum of trees, in Graphviz's DOT language."""

from __future__ import annotations

from collections.abc import Iterator

from plentropy.nodes.schema import NodeTable
from plentropy.show.colours import OTHER, WHITE, Palette, blend
from plentropy.show.outline import Entry, Outline, Room, room_for
from plentropy.show.summary import answer_facts, figures_in_words, title
from plentropy.show.words import clipped
from plentropy.show.wrapping import pieces_of, wrapped

NODE_CELLS, HEADING_CELLS = 44, 140
LONGEST_TEXT = 1_000
"""In cells. Graphviz refuses a string of over 16,384 bytes."""


def tree_dot(table: NodeTable, *, max_depth: int | None = None) -> str:
    """The whole model, or its top down to `max_depth`. DOT's node names are the node ids."""
    outline = Outline(table, room_for(max_depth, Room()))
    reading, palette = outline.reading, Palette(outline)
    sentences = [
        title(table),
        figures_in_words(reading),
        *answer_facts(reading),
    ]
    heading = [
        line
        for each in sentences
        for line in wrapped(pieces_of(clipped(str(each), LONGEST_TEXT)), HEADING_CELLS)
    ]
    # A sum's trees go in two columns, which Graphviz fills from the bottom up.
    rows = (len(outline.roots) + 1) // 2
    roots = outline.roots[:rows][::-1] + outline.roots[rows:][::-1]
    packing = f', pack=16, packmode="array_ut{rows}"' * table.is_sum
    lines = [
        f'graph [rankdir=LR, labelloc=t, fontname="Helvetica", label={_label(*heading)}{packing}]',
        'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11]',
        f'edge [arrowhead=none, color="{OTHER}"]',
        *(line for root in roots for node in root.subtree() for line in _statements(node, palette)),
    ]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _statements(entry: Entry, palette: Palette) -> Iterator[str]:
    colour, unit = palette.colour(entry), palette.reading.unit
    answers = [f"{figure} {name or unit}".rstrip() for name, figure in entry.answers]
    label = _label(
        *wrapped(entry.test.pieces(LONGEST_TEXT), NODE_CELLS),
        *["(forced)"] * entry.is_forced,
        *answers,
        *[f"observed {entry.observed}"] * bool(entry.observed),
        *[f"→ {entry.verdict}"] * (entry.is_leaf and bool(entry.verdict)),
        f"#{entry.node_id} · {entry.traffic}",
    )
    fill = blend(WHITE, colour, 0.3) if entry.is_leaf else WHITE
    yield f'{entry.node_id} [label={label}, color="{colour}", fillcolor="{fill}"]'
    for child in entry.children:
        yield f"{entry.node_id} -> {child.node_id} [penwidth={max(12 * child.share, 0.5):.2f}]"
    if entry.rest:
        stub = f'"below {entry.node_id}"'
        yield f'{stub} [label={_label(entry.rest_in_words)}, style="rounded,dashed"]'
        yield f"{entry.node_id} -> {stub} [style=dashed]"


def _label(*lines: str) -> str:
    # Graphviz expands backslash codes and HTML entities even in a quoted string.
    codes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(codes) for line in lines) + '"'
