"""Trees and tables on standard output: coloured on a terminal, plain and unwrapped in a pipe."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from plentropy.errors import first_few
from plentropy.nodes.schema import NodeTable
from plentropy.show.text import Line, overview_lines
from plentropy.show.words import counted, printable

GAP = 2
WRAPPED_CELLS = 32
"""Text may be wrapped down to this width before columns move to a block below."""


class Column(NamedTuple):
    name: str
    cells: list[Text]
    is_number: bool

    @property
    def width(self) -> int:
        return max(1, cell_len(self.name), *(cell.cell_len for cell in self.cells))


def print_tree(table: NodeTable, *, max_depth: int | None = None) -> None:
    """Print the summary, a legend and the tree: a screenful, or all of it down to `max_depth`."""
    print_lines(overview_lines(table, max_depth=max_depth, depth_option="show --max-depth N"))


def print_lines(lines: Iterable[Line]) -> None:
    segments = []
    for line in lines:
        segments += [Segment(text, Style.parse(style)) for text, style in line if text]
        segments.append(Segment.line())
    _console().print(Segments(segments), crop=False)


def print_frame(frame: pl.DataFrame, *, max_rows: int | None = 50) -> None:
    """Print the first `max_rows` rows (None for all) with every column, and count the rest."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    shown = frame if max_rows is None else frame.head(max_rows)
    columns = [
        Column(printable(each.name), [_cell(value) for value in each], each.dtype.is_numeric())
        for each in shown
    ]
    console = _console()
    if not console.is_terminal:
        console.size = (sum(column.width + GAP for column in columns) + 1, console.height)
    for index, block in enumerate(_blocks(columns, console.width)):
        grid = Table(box=SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        for column in block:
            grid.add_column(
                Text(column.name),
                justify="right" if column.is_number else "left",
                no_wrap=column.width <= WRAPPED_CELLS,
                overflow="fold",
            )
        for row in zip(*(column.cells for column in block), strict=True):
            grid.add_row(*row)
        if index:
            console.line()
        for line in console.render_lines(grid, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            last = [Segment(each.text.rstrip(), each.style) for each in line[-1:]]
            console.print(Segments([*line[:-1], *last, Segment.line()]), crop=False)
    if rest := frame.height - shown.height:
        console.print(Text(f"… {counted(rest, 'more row')}", "dim"), soft_wrap=True)


def _console() -> Console:
    return Console(force_terminal=sys.stdout.isatty(), force_jupyter=False)


def _blocks(columns: list[Column], width: int) -> list[list[Column]]:
    """Group the columns so that each group fits, rather than squeeze them all."""
    blocks: list[list[Column]] = []
    free = 0
    for column in columns:
        needed = min(column.width, WRAPPED_CELLS) + GAP
        if needed > free:
            blocks.append([])
            free = width + GAP
        blocks[-1].append(column)
        free -= needed
    return blocks


def _cell(value: object) -> Text:
    return Text(printable(_written(value)), "dim" if value is None else "")


def _written(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # Six digits alone would turn the threshold 20270103.5 into another number.
        return (
            f"{value:.2f}".rstrip("0").rstrip(".") if 1e3 <= abs(value) < 1e16 else f"{value:.6g}"
        )
    if isinstance(value, pl.Series | list):
        return f"[{first_few([_written(item) for item in value])}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_written(item)}" for name, item in value.items()) + "}"
    return str(value)
