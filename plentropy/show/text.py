"""A tree and its summary as text. Lines are built as styled spans, which a terminal may colour."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from rich.cells import cell_len

from plentropy.errors import first_few
from plentropy.nodes.schema import NodeTable
from plentropy.show.outline import (
    Entry,
    Room,
    hidden_nodes,
    outline,
    rest_in_words,
    room_for,
    shown_classes,
)
from plentropy.show.words import amount, clipped, counted, percent, printable

Line = list[tuple[str, str]]
"""Pieces of text, each with a rich style."""

SCREENFUL = Room(depth=12, nodes=40, branches=10)
TEST_CELLS = 64
NAME_CELLS = 30
BLOCK_DEPTH = 20
"""A deeper subtree continues in a block of its own, so that lines do not grow with depth."""
ALGORITHMS = {"cart": "CART", "id3": "ID3", "c45": "C4.5"}
CLASS_STYLES = ("blue", "yellow", "green", "magenta", "cyan", "red")


def summary(table: NodeTable) -> str:
    """What the tree predicts, its size, what the fit left out, and the fit's notes."""
    return _plain(summary_lines(table))


def tree_text(table: NodeTable, *, max_depth: int | None = None) -> str:
    """One line a node: the whole tree, or its top down to `max_depth`."""
    return _plain(_tree_lines(table, outline(table, room_for(max_depth, Room())), clip=False))


def overview(table: NodeTable) -> str:
    """The summary, a legend and as much of the tree as fits a screen."""
    return _plain(overview_lines(table))


def overview_lines(
    table: NodeTable, *, max_depth: int | None = None, depth_option: str = "to_text()"
) -> list[Line]:
    entries = outline(table, room_for(max_depth, SCREENFUL))
    answer = "mean" if table.header.classes is None else "class and its probability"
    legend = f"Each line: a test, the predicted {answer}, training rows. * marks a leaf."
    lines = [*summary_lines(table), [], [(legend, "dim")]]
    lines += _tree_lines(table, entries, clip=max_depth is None)
    if hidden := hidden_nodes(entries):
        lines.append([(f"{counted(hidden, 'node')} not shown; {depth_option} shows more.", "dim")])
    return lines


def title(table: NodeTable) -> str:
    algorithm = ALGORITHMS.get(str(table.header.options.get("algorithm")))
    kind = "decision" if table.header.classes is not None else "regression"
    if algorithm is None:
        kind = kind.capitalize()
    else:
        kind = algorithm if kind == "decision" else f"{algorithm} {kind}"
    return f"{kind} tree for {printable(table.header.target)}"


def size_in_words(table: NodeTable) -> str:
    nodes = table.frame
    leaves, depth = nodes.select(pl.sum("is_leaf"), pl.max("depth")).row(0)
    rows = _recorded(table, "rows", int) or nodes["rows"][0]
    return (
        f"{counted(rows, 'row')}, {counted(nodes.height, 'node')}, "
        f"{counted(leaves, 'leaf', 'leaves')}, depth {depth:,}"
    )


def summary_lines(table: NodeTable) -> list[Line]:
    left_out = _recorded(table, "rows_left_out", dict).items()
    rows_left_out = [(why, n) for why, n in left_out if isinstance(n, int | float) and n]
    notes = map(str, _recorded(table, "notes", list))
    by_reason: dict[str, list[str]] = {}
    for name, reason in _recorded(table, "columns_left_out", dict).items():
        by_reason.setdefault(str(reason), []).append(name)
    facts = [
        ("Classes", _names(shown_classes(table))),
        ("Columns tested", _names(table.features)),
        *(("Rows left out", f"{amount(n)} ({why})") for why, n in rows_left_out),
        *(("Columns left out", f"{_names(names)} ({why})") for why, names in by_reason.items()),
    ]
    return [
        [(title(table), "bold"), (f": {size_in_words(table)}", "")],
        *([(f"{name}: ", "dim"), (printable(fact), "")] for name, fact in facts if fact),
        *([("Note: ", "bold yellow"), (printable(note), "")] for note in notes),
    ]


def _recorded(table: NodeTable, key: str, kind: type) -> Any:
    """Part of the fit's summary, or an empty one: an edited tree may hold any JSON there."""
    value = table.header.summary.get(key)
    return value if isinstance(value, kind) else kind()


def _names(names: Iterable[str]) -> str:
    return first_few([clipped(printable(name), NAME_CELLS) for name in names])


def _tree_lines(table: NodeTable, entries: list[Entry], *, clip: bool) -> list[Line]:
    def fitted(text: str, cells: int) -> str:
        return clipped(text, cells) if clip else text

    classifies = table.header.classes is not None
    target = clipped(printable(table.header.target), NAME_CELLS)
    rows = [("node", "", "test", target, "prob" if classifies else "", "rows", "")]
    styles = [("dim", "dim")]
    for guide, entry, role in _walk(entries[0]):
        if role == "rest":
            assert entry.rest is not None
            rows.append(
                ("", guide, f"… {rest_in_words(entry)}", "", "", amount(entry.rest.rows), "")
            )
            styles.append(("dim", ""))
            continue
        test = f"node {entry.node_id}, continued" if role == "resumed" else entry.condition
        test, answer = fitted(test, TEST_CELLS - len(guide)), fitted(entry.answer, NAME_CELLS)
        chance = percent(entry.value) if classifies else ""
        mark = "continued below" if role == "paused" else _mark(entry)
        rows.append((str(entry.node_id), guide, test, answer, chance, amount(entry.rows), mark))
        styles.append(("", _answer_style(entry)))
    return _aligned(rows, styles, numbers=not classifies)


def _walk(root: Entry) -> Iterator[tuple[str, Entry, str]]:
    """Depth first: each line's guide, its node, and the role the line plays."""
    blocks = [root]
    for top in blocks:
        stack = [("", "", top, "node" if top is root else "resumed")]
        while stack:
            guide, indent, entry, role = stack.pop()
            if role == "node" and entry.children and entry.depth - top.depth == BLOCK_DEPTH:
                blocks.append(entry)
                role = "paused"
            yield guide, entry, role
            if role in ("paused", "rest") or not entry.children:
                continue
            below = [(child, "node") for child in entry.children]
            *others, last = [*below, (entry, "rest")] if entry.rest else below
            stack.append((indent + "└─ ", indent + "   ", *last))
            stack += [(indent + "├─ ", indent + "│  ", *other) for other in reversed(others)]


def _mark(entry: Entry) -> str:
    if entry.children:
        return ""
    return "*" if entry.is_leaf else f"… {rest_in_words(entry)}"


def _answer_style(entry: Entry) -> str:
    colour = "cyan" if entry.label is None else CLASS_STYLES[entry.label % len(CLASS_STYLES)]
    return f"bold {colour}" if entry.is_leaf else colour


def _aligned(
    rows: list[tuple[str, str, str, str, str, str, str]],
    styles: list[tuple[str, str]],
    *,
    numbers: bool,
) -> list[Line]:
    """Pad by cells, not characters. An overlong test or label pushes only its own line out."""
    ids, guides, tests, answers, chances, counts, _ = zip(*rows, strict=True)
    ends = [len(guide) + cell_len(test) for guide, test in zip(guides, tests, strict=True)]
    id_cells, chance_cells, count_cells = (max(map(len, each)) for each in (ids, chances, counts))
    test_cells = min(max(ends), max(TEST_CELLS, max(map(len, guides)) + NAME_CELLS))
    answer_cells = min(max(map(cell_len, answers)), NAME_CELLS)
    lines = []
    for row, end, (style, answer_style) in zip(rows, ends, styles, strict=True):
        node_id, guide, test, answer, chance, count, mark = row
        gap = " " * (answer_cells - cell_len(answer))
        figures = f"  {chance:>{chance_cells}}" if chance_cells else ""
        lines.append(
            [
                (f"{node_id:>{id_cells}}  {guide}", "dim"),
                (test + " " * (test_cells - end) + "  ", style),
                (gap + answer if numbers else answer + gap, answer_style),
                (f"{figures}  {count:>{count_cells}}", style),
                (mark and f"  {mark}", "dim"),
            ]
        )
    return lines


def _plain(lines: list[Line]) -> str:
    return "\n".join("".join(text for text, _ in line) for line in lines)
