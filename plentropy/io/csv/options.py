"""`Csv`: a path with the options that settle an ambiguous file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from plentropy.errors import OptionError, require_whole


@dataclass(frozen=True)
class Csv:
    """A CSV file, glob or folder, with options for what the text cannot tell. It is valid `data`.

    separator: the character between fields. Found from the file by default.
    decimal_comma: True reads `1.234,5` and False reads `1,234.5`. Unset, both are refused.
    encoding: any of Python's codecs, such as "gbk", "cp1252" or "utf-16".
    date_format: the strftime format of dates that are not written year first, as in "%d/%m/%Y".
    skip_rows: the number of lines above the header. Titles are skipped by default.
    missing: further spellings of a missing value, in every column.
    text: columns to keep as text, whatever they look like.
    ragged: True fills short rows with missing values and cuts long rows to the header.
    quoted: False reads `"` as an ordinary character.
    total_row: True drops a last row that starts with "Total" and False keeps it. Unset, refused.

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
    missing: str | Sequence[str] = ()
    text: str | Sequence[str] = ()
    ragged: bool = False
    quoted: bool = True
    total_row: bool | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise OptionError(f"separator must be one ASCII character like ';', not {separator!r}.")
        if self.skip_rows is not None:
            require_whole("skip_rows", self.skip_rows, 0)
        try:
            "".encode(self.encoding)
        except LookupError:
            raise OptionError(
                f"No encoding is called {self.encoding!r}. Try 'gbk', 'cp1252' or 'utf-16'."
            ) from None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def option(name: str, value: str | int | bool | list[str]) -> str:
    """Spell an option for a message, for Python and for the command line."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        typed = f"--{flag}" if value else f"--no-{flag}"
    else:
        typed = f"--{flag} {value[0] if isinstance(value, list) else value!r}"
    return f"pe.Csv(path, {name}={value!r}) or {typed}"
