"""`Csv` and `Excel`: a path with the options that settle an ambiguous file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from plentropy.errors import OptionError, require_whole


@dataclass(frozen=True)
class Csv:
    """A CSV file, glob or folder, with options for what the text cannot tell. It is valid `data`.

    Parameters
    ----------
    path
        The file, glob or folder, or "-" for standard input.
    separator
        The character between fields. Found from the file by default.
    decimal_comma
        True reads `1.234,5` and False reads `1,234.5`. Unset, both are refused.
    encoding
        Any of Python's codecs, such as "gbk", "cp1252" or "utf-16".
    date_format
        The strftime format of dates that are not written year first, as in "%d/%m/%Y".
    skip_rows
        The number of lines above the header. Titles are skipped by default.
    header
        False if the first row is data; the columns are then `column_1` and so on. True if it
        holds names, even ones that look like data.
    header_rows
        The number of rows in the header. The first gives the names.
    footer_rows
        The number of rows under the data, such as totals and notes. Blank rows do not count.
    missing
        Further spellings of a missing value, in every column.
    text
        Columns to keep as text, whatever they look like.
    ragged
        True fills short rows with missing values and cuts long rows to the header.
    quoted
        False reads `"` as an ordinary character.
    total_row
        True drops a last row that starts with "Total" and False keeps it. Unset, it is refused.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("sizes.csv").write_text("size;ripe\\n0,5;no\\n1,5;yes\\n")
    >>> tree = pe.fit(pe.Csv("sizes.csv", decimal_comma=True), "ripe", prune="none")
    >>> tree.nodes["condition"][1]
    'size <= 1'
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    separator: str | None = None
    decimal_comma: bool | None = None
    encoding: str = "utf-8"
    date_format: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    header_rows: int | None = None
    footer_rows: int | None = None
    missing: str | Sequence[str] = ()
    text: str | Sequence[str] = ()
    ragged: bool = False
    quoted: bool = True
    total_row: bool | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise OptionError(f"separator must be one ASCII character like ';', not {separator!r}.")
        for name, least in (("skip_rows", 0), ("header_rows", 1), ("footer_rows", 0)):
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), least)
        if self.header is False and self.header_rows:
            raise OptionError("header=False means no header, so it has no header_rows. Drop one.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise OptionError(
                f"No encoding is called {self.encoding!r}. Try 'gbk', 'cp1252' or 'utf-16'."
            ) from None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


TEXT_ONLY = ("separator", "encoding", "ragged", "quoted")
"""The options that mean nothing for a workbook."""


@dataclass(frozen=True, kw_only=True)
class Excel(Csv):
    """A sheet of an Excel workbook. It is valid `data`, and needs the `excel` extra.

    Its cells are read as the fields of a CSV file are, so it takes the options of `Csv`, except
    `separator`, `encoding`, `ragged` and `quoted`.

    Parameters
    ----------
    path
        The workbook, or a glob or folder of workbooks.
    sheet
        The sheet's name. By default, the first that has several rows and columns.

    Examples
    --------
    >>> _ = melons.write_excel("farm.xlsx", worksheet="June")
    >>> pe.fit(pe.Excel("farm.xlsx", sheet="June"), "ripe", algorithm="id3", max_depth=1).features
    ['texture']
    """

    sheet: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.sheet, str | None):
            raise OptionError(f"sheet must be the name of a sheet, not {self.sheet!r}.")
        for name in TEXT_ONLY:
            if getattr(self, name) != getattr(Csv, name):
                raise OptionError(f"A workbook has cells, so {name} does not apply. Leave it out.")


def spelled(options: Csv, name: str, value: str | int | bool | list[str]) -> str:
    """An option for a message, as Python and the command line write it."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        typed = f"--{flag}" if value else f"--no-{flag}"
    else:
        typed = f"--{flag} {value[0] if isinstance(value, list) else value!r}"
    return f"pe.{type(options).__name__}(path, {name}={value!r}) or {typed}"
