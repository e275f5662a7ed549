"""A text file's lines and records, read by Python to look at a few or to name a faulty one."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from plentropy.errors import DataError
from plentropy.io.csv.options import Csv, spelled

LONGEST_FIELD = 2**31 - 1


class TextRecord(NamedTuple):
    line: int
    """How many lines come before it."""
    fields: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.fields))


@dataclass(frozen=True)
class TextFile:
    path: Path
    options: Csv
    content: bytes | None = None
    """The file's table as plain CSV, where it is stored otherwise."""

    def __str__(self) -> str:
        return repr(str(self.path))

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.options.encoding).name in ("utf-8", "utf-8-sig")

    def option(self, name: str, value: str | int | bool) -> str:
        return spelled(self.options, name, value)

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.is_utf8 else self.options.encoding
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        usual_limit = csv.field_size_limit(LONGEST_FIELD)
        try:
            if self.content is not None:
                yield io.StringIO(self.content.decode(), newline="")
                return
            with opener(self.path, "rt", encoding=encoding, newline="") as stream:
                yield stream
        except UnicodeError as error:
            raise self.not_text() from error
        finally:
            csv.field_size_limit(usual_limit)

    def records(self, lines: Iterable[str], separator: str, *, start: int) -> Iterator[TextRecord]:
        """One for each row that Polars reads from line `start` on, blank lines included."""
        reader = csv.reader(
            islice(lines, start, None),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self.options.quoted else csv.QUOTE_NONE,
        )
        line = start
        for fields in reader:
            yield TextRecord(line, fields)
            line = start + reader.line_num

    def not_text(self) -> DataError:
        return DataError(
            f"{self} is not {self.options.encoding} text. Name its encoding, such as 'gbk', "
            f"'cp1252' or 'utf-16': {self.option('encoding', 'gbk')}."
        )
