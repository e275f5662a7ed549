"""The options that say how to read DATA, which every command that reads it shares."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from plentropy.errors import OptionError
from plentropy.io.csv.options import TEXT_ONLY
from plentropy.io.paths import CSV, DUCKDB, EXCEL, file_format, find
from plentropy.io.sources import Csv, Data, DuckDB, Excel, Where, format_of
from plentropy.io.stdin import STDIN

Command = Callable[..., None]

SOURCES = ("data", "validation", "reference", "current")
"""The arguments that name data, in the order in which a repeated option serves them."""
CHOICES = {"table": DUCKDB, "sql": DUCKDB, "sheet": EXCEL, "where": None}
"""The options that choose rows, and the kind of source that each is for."""


def _choice(name: str, metavar: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(f"--{name}", f"source_{name}", multiple=True, metavar=metavar, help=purpose)


_OPTIONS = [
    _choice("where", "CONDITION", "Only these rows, in SQL. Twice for two inputs that differ."),
    _choice("table", "NAME", "DuckDB: the table or view to read."),
    _choice("sql", "QUERY", "DuckDB: the SELECT statement to read."),
    _choice("sheet", "NAME", "Excel: the sheet to read.  [default: the first with a table]"),
    click.option("--separator", metavar="CHAR", help="CSV: between fields; 'tab' for a tab."),
    click.option(
        "--decimal-comma/--no-decimal-comma",
        default=None,
        help="CSV: numbers read 1.234,5, or 1,234.5.",
    ),
    click.option("--encoding", metavar="NAME", help="CSV: as in gbk, cp1252 or utf-16."),
    click.option("--date-format", metavar="FORMAT", help="CSV: as in %d/%m/%Y."),
    click.option("--skip-rows", type=int, metavar="N", help="CSV: lines above the header."),
    click.option("--header/--no-header", default=None, help="CSV: whether names come first."),
    click.option("--header-rows", type=int, metavar="N", help="CSV: rows in the header."),
    click.option("--footer-rows", type=int, metavar="N", help="CSV: rows under the data."),
    click.option("--missing", multiple=True, metavar="TEXT", help="CSV: also means missing."),
    click.option("--text", multiple=True, metavar="COLUMN", help="CSV: keep this column as text."),
    click.option("--ragged", is_flag=True, default=None, help="CSV: fill or cut uneven rows."),
    click.option("--quoted/--no-quoted", default=None, help='CSV: whether " encloses fields.'),
    click.option(
        "--total-row/--no-total-row", default=None, help="CSV: drop or keep a last row of totals."
    ),
]


def reads_data(command: Command) -> Command:
    """Add the options for reading data, and apply them to the arguments named in `SOURCES`.

    Given once, an option serves each input that it suits. `--where`, `--table`, `--sql` and
    `--sheet` may instead be given once for each such input, in order.
    """

    @wraps(command)
    def with_sources(**arguments: Any) -> None:
        values = {field.name: arguments.pop(field.name) for field in fields(Csv)[1:]}
        layout = {name: value for name, value in values.items() if value not in (None, ())}
        if layout.get("separator") in ("tab", r"\t"):
            layout["separator"] = "\t"
        choices = {name: arguments.pop(f"source_{name}") for name in CHOICES}
        if [arguments.get(name) for name in (*SOURCES, "tree", "statement")].count(STDIN) > 1:
            raise click.UsageError("Standard input can be read only once, so give - only once.")
        paths = {name: arguments[name] for name in SOURCES if arguments.get(name) is not None}
        if layout or any(choices.values()):
            arguments |= _sources(paths, choices, layout)
        command(**arguments)

    decorated: Command = with_sources
    for add_option in reversed(_OPTIONS):
        decorated = add_option(decorated)
    return decorated


def _sources(
    paths: dict[str, str], choices: dict[str, Sequence[str]], layout: dict[str, Any]
) -> dict[str, Data]:
    if not paths:
        parameters = click.get_current_context().command.params
        slot = next(each.opts[-1] for each in parameters if each.name in SOURCES)
        raise click.UsageError(
            "These options say how to read data, and none is named: "
            f"add {slot if slot.startswith('-') else slot.upper()}."
        )
    unknown = DUCKDB if choices["table"] or choices["sql"] else EXCEL if choices["sheet"] else CSV
    is_declared = layout or unknown != CSV
    kinds = {name: _kind(path, unknown if is_declared else None) for name, path in paths.items()}
    chosen: dict[str, dict[str, str]] = {name: {} for name in paths}
    for option, values in choices.items():
        suited = [name for name in paths if CHOICES[option] in (None, kinds[name])]
        if values and not suited:
            raise OptionError(
                f"--{option} is for {CHOICES[option]} files, and the data is "
                f"{' and '.join(dict.fromkeys(kinds.values()))}. To choose rows, use --where."
            )
        if len(values) not in (0, 1, len(suited)):
            raise click.UsageError(
                f"--{option} is given {len(values)} times for {len(suited)} input(s). Give it once "
                "for all or once for each." + " Join conditions with AND." * (option == "where")
            )
        for place, name in enumerate(suited if values else ()):
            chosen[name][option] = values[place % len(values)]
    readings = {(os.path.realpath(path), *chosen[name].items()) for name, path in paths.items()}
    if any(choices.values()) and len(readings) < len(paths):
        raise click.UsageError(
            "Both inputs would be the same rows. Give --table, --sql, --sheet or --where twice."
        )
    if layout and not {CSV, EXCEL} & set(kinds.values()):
        kinds = dict.fromkeys(kinds, CSV)  # Reading then says what the files are.
    return {name: _source(paths[name], kinds[name], chosen[name], layout, kinds) for name in paths}


def _kind(path: str, unknown: str | None) -> str:
    """`unknown` is what the options take a file with no telling suffix for."""
    first = find(path)[0].path
    is_untold = unknown is not None and first.is_file() and file_format(first) is None
    return str(unknown if is_untold else format_of(path))


def _source(
    path: str, kind: str, chosen: dict[str, str], layout: dict[str, Any], kinds: dict[str, str]
) -> Data:
    data: Data = path
    if kind == DUCKDB:
        data = DuckDB(path, table=chosen.get("table"), sql=chosen.get("sql"))
    elif kind == EXCEL:
        spared = TEXT_ONLY if CSV in kinds.values() else ()
        own = {name: value for name, value in layout.items() if name not in spared}
        data = Excel(path, sheet=chosen.get("sheet"), **own)
    elif kind == CSV:
        data = Csv(path, **layout)
    return Where(data, chosen["where"]) if chosen.get("where") else data
