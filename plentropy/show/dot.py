"""A tree in Graphviz's DOT language."""

from __future__ import annotations

from plentropy.nodes.schema import NodeTable
from plentropy.show.colours import OTHER, WHITE, Palette, blend
from plentropy.show.outline import Room, outline, rest_in_words, room_for
from plentropy.show.text import title
from plentropy.show.words import clipped, counted, percent

LONGEST_LINE = 1_000
"""In cells. Graphviz refuses a string of over 16,384 bytes."""


def tree_dot(table: NodeTable, *, max_depth: int | None = None) -> str:
    """The whole tree, or its top down to `max_depth`. DOT's node names are the node ids."""
    entries = outline(table, room_for(max_depth, Room()))
    palette = Palette(table, entries)
    lines = [
        f'graph [rankdir=LR, labelloc=t, fontname="Helvetica", label={_label(title(table))}]',
        'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11]',
        f'edge [arrowhead=none, color="{OTHER}"]',
    ]
    for entry in entries:
        colour = palette.colour(entry)
        chance = "" if entry.label is None else f" {percent(entry.value)}"
        traffic = f"{counted(entry.rows, 'row')} · {percent(entry.share)}"
        label = _label(entry.condition, entry.answer + chance, traffic)
        fill = blend(WHITE, colour, 0.25) if entry.is_leaf else WHITE
        lines.append(f'{entry.node_id} [label={label}, color="{colour}", fillcolor="{fill}"]')
        lines += [
            f"{entry.node_id} -> {child.node_id} [penwidth={max(12 * child.share, 0.5):.2f}]"
            for child in entry.children
        ]
        if entry.rest:
            stub = f'"below {entry.node_id}"'
            lines.append(f'{stub} [label={_label(rest_in_words(entry))}, style="rounded,dashed"]')
            lines.append(f"{entry.node_id} -> {stub} [style=dashed]")
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _label(*lines: str) -> str:
    # Graphviz expands backslash codes and HTML entities even in a quoted string.
    codes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(clipped(line, LONGEST_LINE).translate(codes) for line in lines) + '"'
