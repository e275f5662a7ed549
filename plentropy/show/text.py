"""A model and its summary as text. Lines are built as styled spans, which a terminal may colour."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len

from plentropy.nodes.schema import NodeTable
from plentropy.show.colours import Palette
from plentropy.show.outline import Entry, Outline, Room, room_for
from plentropy.show.reading import SHORT_NAME, Rates, Reading, ShownAnswer, reading_of
from plentropy.show.summary import (
    NOTE,
    Fact,
    all_facts,
    answer_facts,
    figures_in_words,
    size_in_words,
    title,
)
from plentropy.show.words import amount, counted
from plentropy.show.wrapping import wrapped

Line = list[tuple[str, str]]
"""Pieces of text, each with a rich style."""

SCREENFUL = Room(depth=12, nodes=40, branches=10, sum_nodes=100)
TEST_CELLS, NARROWEST_TEST, NAME_CELLS = 60, 24, 40
LIST_LINES = 2
"""On a screen, the categories that do not fit in about so many lines are counted."""
BLOCK_DEPTH = 20
"""A deeper subtree continues in a block of its own, so that lines do not grow with depth."""


class Row(NamedTuple):
    node_id: str = ""
    guide: str = ""
    test: str = ""
    name: str = ""
    figure: str = ""
    observed: str = ""
    rows: str = ""
    verdict: str = ""
    mark: str = ""
    style: str = ""
    answer_style: str = ""


def summary(table: NodeTable) -> str:
    """What the model predicts, its size, what the fit left out, and the fit's notes."""
    return plain(_summary_lines(reading_of(table)))


def tree_text(table: NodeTable, *, max_depth: int | None = None) -> str:
    """One line a node: the whole model, or its top down to `max_depth`."""
    outline = Outline(table, room_for(max_depth, Room()))
    reading, facts = outline.reading, answer_facts(outline.reading)
    if isinstance(reading, Rates) and not reading.unit:
        facts.insert(0, Fact("Shown", reading.meaning))
    return plain([*_fact_lines(facts), *_node_lines(outline, wrap=False)])


def overview(table: NodeTable) -> str:
    """The summary, a legend and as much of the model as fits a screen."""
    return plain(overview_lines(table))


def overview_lines(
    table: NodeTable, *, max_depth: int | None = None, depth_option: str = "to_text()"
) -> list[Line]:
    outline = Outline(table, room_for(max_depth, SCREENFUL))
    legend = f"{figures_in_words(outline.reading)} * marks a leaf."
    lines = [*_summary_lines(outline.reading), [], [(legend, "dim")]]
    lines += _node_lines(outline, wrap=max_depth is None)
    if outline.hidden:
        more = f"{counted(outline.hidden, 'node')} not shown; {depth_option} shows more."
        lines.append([(more, "dim")])
    return lines


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(text for text, _ in line) for line in lines)


def _summary_lines(reading: Reading) -> list[Line]:
    heading = [(title(reading.table), "bold"), (f": {size_in_words(reading.table)}", "")]
    return [heading, *_fact_lines(all_facts(reading))]


def _fact_lines(facts: list[Fact]) -> list[Line]:
    return [
        [(f"{name}: ", "bold yellow" if name == NOTE else "dim"), (text, "")]
        for name, text in facts
    ]


def _node_lines(outline: Outline, *, wrap: bool) -> list[Line]:
    reading, palette = outline.reading, Palette(outline)
    rows = [row for step in _walk(outline.roots) for row in _rows(step, palette, wrap=wrap)]
    heading = Row(
        "node",
        test="test",
        name="class" * any(row.name for row in rows),
        figure=reading.heading,
        observed="observed" * reading.is_shrunk,
        rows="rows",
        verdict="label" * any(row.verdict for row in rows),
        style="dim",
        answer_style="dim",
    )
    return _aligned([heading, *rows])


class _Step(NamedTuple):
    guide: str
    indent: str
    """The guide of the lines that follow it and are not a sibling's."""
    entry: Entry
    role: str = "node"
    """Or "rest", for the branches left out; or "paused" and "resumed", between blocks."""


def _walk(roots: list[Entry]) -> Iterator[_Step]:
    """Depth first."""
    blocks = roots.copy()
    for top in blocks:
        stack = [_Step("", "", top, "resumed" if top.depth else "node")]
        while stack:
            _, indent, entry, role = step = stack.pop()
            if role == "node" and entry.children and entry.depth - top.depth == BLOCK_DEPTH:
                blocks.append(entry)
                step = step._replace(role="paused")
            yield step
            if step.role in ("paused", "rest") or not entry.children:
                continue
            below = [(child, "node") for child in entry.children]
            *others, last = [*below, (entry, "rest")] if entry.rest else below
            stack.append(_Step(indent + "└─ ", indent + "   ", *last))
            stack += [_Step(indent + "├─ ", indent + "│  ", *other) for other in reversed(others)]


def _rows(step: _Step, palette: Palette, *, wrap: bool) -> Iterator[Row]:
    """A node takes more than one line if its test wraps, or if it moves several classes' scores."""
    guide, indent, entry, role = step
    if role == "rest":
        assert entry.rest is not None
        yield Row("", guide, f"… {entry.rest_in_words}", rows=amount(entry.rest.rows), style="dim")
        return
    tests = [f"node {entry.node_id}, continued" if role == "resumed" else str(entry.test)]
    cells = max(TEST_CELLS - len(guide), NARROWEST_TEST)
    if wrap and cell_len(tests[0]) > cells:
        tests = wrapped(entry.test.pieces(LIST_LINES * (cells - 2) - NARROWEST_TEST), cells - 2)
    below = indent + ("│ " if entry.children else "  ")
    answer_style = "bold " * entry.is_leaf + palette.colour(entry)
    for at in range(max(len(tests), len(entry.answers))):
        name, figure = entry.answers[at] if at < len(entry.answers) else ShownAnswer("", "")
        row = Row(
            guide=below if at else guide,
            test=tests[at] if at < len(tests) else "",
            name=name,
            figure=figure,
            answer_style=answer_style,
        )
        if not at:
            marks = [_ending(step), "forced" * entry.is_forced]
            row = row._replace(
                node_id=str(entry.node_id),
                observed=entry.observed,
                rows=amount(entry.rows),
                verdict=entry.verdict,
                mark=" ".join(filter(None, marks)),
            )
        yield row


def _ending(step: _Step) -> str:
    if step.entry.children:
        return "continued below" * (step.role == "paused")
    return "*" if step.entry.is_leaf else f"… {step.entry.rest_in_words}"


def _aligned(rows: list[Row]) -> list[Line]:
    """Pad by cells, not characters. An overlong test or label pushes only its own line out."""
    ends = [len(row.guide) + cell_len(row.test) for row in rows]
    deepest = max(len(row.guide) for row in rows)
    test_cells = min(max(ends), max(TEST_CELLS, deepest + NARROWEST_TEST))
    cells = {
        name: min(max(cell_len(getattr(row, name)) for row in rows), NAME_CELLS)
        for name in ("node_id", "name", "figure", "observed", "rows", "verdict")
    }

    cells["verdict"] = min(cells["verdict"], SHORT_NAME)

    def padded(row: Row, name: str) -> str:
        text: str = getattr(row, name)
        gap = " " * (cells[name] - cell_len(text))
        return "  " * bool(cells[name]) + (
            text + gap if name in ("name", "verdict") else gap + text
        )

    return [
        trimmed(
            [
                (f"{row.node_id:>{cells['node_id']}}  {row.guide}", "dim"),
                (row.test + " " * (test_cells - end), row.style),
                (padded(row, "name") + padded(row, "figure"), row.answer_style),
                (padded(row, "observed") + padded(row, "rows") + padded(row, "verdict"), row.style),
                (f"  {row.mark}", "dim"),
            ]
        )
        for row, end in zip(rows, ends, strict=True)
    ]


def trimmed(line: Line) -> Line:
    """Without the spaces at its end."""
    while line and not line[-1][0].strip():
        line.pop()
    return [*line[:-1], (line[-1][0].rstrip(), line[-1][1])] if line else line
