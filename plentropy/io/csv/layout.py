"""A CSV file as columns of text: one look at its first lines, then checks that may refuse it."""

from __future__ import annotations

import codecs
import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import polars as pl

from plentropy.errors import DataError, listing
from plentropy.io.csv.options import Csv, option

SEPARATORS = ",;\t|"
SNIFFED_LINES = 200
TOTAL = r"^\s*(?i:(?:grand )?totals?|合计|总计):?\s*$"
LONGEST_FIELD = 2**31 - 1


class Record(NamedTuple):
    line: int
    """How many lines come before it."""
    fields: list[str]


class Layout(NamedTuple):
    separator: str
    line_end: str
    header: Record
    padded: bool
    """Spaces follow the separators, as in `a, b, c`."""
    all_quoted: bool
    """Every field is quoted, so `""` is how a missing value is written."""


def scan_text(path: Path, options: Csv) -> pl.LazyFrame:
    """Every column as String, without titles, blank rows or unnamed empty columns."""
    with _opened(path, options) as stream:
        lines = list(islice(stream, (options.skip_rows or 0) + SNIFFED_LINES))
        layout = sniff(lines, path, options)
        # Polars scans UTF-8 only, so another encoding is converted in memory.
        source = path if _is_utf8(options) else ("".join(lines) + stream.read()).encode()
    names = _column_names(layout.header, path)
    text = pl.scan_csv(
        source,
        has_header=False,
        schema=dict.fromkeys(map(str, range(len(names))), pl.String),
        separator=layout.separator,
        eol_char=layout.line_end,
        quote_char='"' if options.quoted else None,
        skip_lines=layout.header.line,
        skip_rows_after_header=1,
        truncate_ragged_lines=options.ragged,
        missing_columns="insert",
        extra_columns="ignore" if options.ragged else "raise",
        glob=False,
    )
    if layout.padded:
        text = text.select(pl.all().str.strip_chars())
    if layout.padded or layout.all_quoted:
        text = text.select(pl.all().replace("", None))
    text = _checked(text, layout, path, options)
    return text.rename({place: names[int(place)] for place in text.collect_schema()})


def sniff(lines: list[str], path: Path, options: Csv) -> Layout:
    """Find the separator that gives the most rows of one width, and the header under any title."""
    if any("\0" in line for line in lines[:2]):
        raise _not_text(path, options)
    readings = {
        separator: list(_records(lines, separator, options, start=options.skip_rows or 0))
        for separator in options.separator or SEPARATORS
    }
    shapes = {
        separator: Counter(len(fields) for _, fields in reversed(records)).most_common(1)[0]
        for separator, records in readings.items()
        if records
    }
    if not shapes:
        below = f" below line {options.skip_rows}" if options.skip_rows else ""
        raise DataError(f"{str(path)!r} is empty{below}: it has no header row.")
    support = {separator: rows * (width > 1) for separator, (width, rows) in shapes.items()}
    separator, *rivals = [each for each in support if support[each] == max(support.values())]
    if rivals and support[separator]:
        raise DataError(
            f"The fields of {str(path)!r} may be separated by any of "
            f"{listing([separator, *rivals])}. Say which: {option('separator', rivals[0])}."
        )
    records = readings[separator]
    given = options.skip_rows is not None
    header = records[0] if given else _header(records, shapes[separator][0], path)
    line, fields = lines[header.line], header.fields
    return Layout(
        separator,
        "\r" if line.endswith("\r") else "\n",
        header,
        padded=len(fields) > 1 and all(field.startswith(" ") for field in fields[1:]),
        all_quoted=options.quoted and line.startswith('"') and line.count('"') >= 2 * len(fields),
    )


def _header(records: list[Record], width: int, path: Path) -> Record:
    def is_title(fields: list[str]) -> bool:
        filled = sum(bool(field.strip()) for field in fields)
        is_index_corner = width == len(fields) == 2 and not fields[0]
        return 2 * filled <= width and not is_index_corner

    header = next((record for record in records if not is_title(record.fields)), records[0])
    numbers = [field for field in header.fields if re.fullmatch(r"\s*-?\d[\d.,]*\s*", field)]
    if numbers and header is not records[0]:
        raise DataError(
            f"Cannot tell which line of {str(path)!r} is the header: line {records[0].line + 1} "
            f"names too few columns, and line {header.line + 1} holds numbers. Give the number of "
            f"lines above it: {option('skip_rows', header.line)}."
        )
    return header


def _column_names(header: Record, path: Path) -> list[str]:
    names = [field.strip() or f"column_{place}" for place, field in enumerate(header.fields, 1)]
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise DataError(
            f"The header of {str(path)!r} (line {header.line + 1}) repeats {listing(repeated)}. "
            f"Give each column its own name or, if the header is further down, give the number of "
            f"lines above it: {option('skip_rows', header.line + 1)}."
        )
    return names


def _checked(text: pl.LazyFrame, layout: Layout, path: Path, options: Csv) -> pl.LazyFrame:
    """Read the file through once, so that its faults show now and with their line."""
    fields = layout.header.fields
    unnamed = [str(place) for place, field in enumerate(fields) if not field.strip()]
    is_blank = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
    is_total = pl.first().str.contains(TOTAL).fill_null(False)
    try:
        found = text.select(
            pl.col(unnamed).count(),
            blank=is_blank.any(),
            # Polars fills a short row with nulls and says nothing.
            short=(pl.last().is_null() & ~is_blank).any(),
            totals=is_total.sum(),
            ends_in_total=is_total.filter(~is_blank).last(),
        ).collect()
    except pl.exceptions.PolarsError as error:
        _refuse_ragged_rows(layout, path, options)
        raise DataError(
            f"Cannot read {str(path)!r} as CSV: {str(error).splitlines()[0]}. A quote may be left "
            f"open. If quotes are ordinary characters in it, say so: {option('quoted', False)}."
        ) from error
    if found["short"][0]:
        _refuse_ragged_rows(layout, path, options)
    if found["ends_in_total"][0] and found["totals"][0] == 1:
        if options.total_row is None:
            raise DataError(
                f"The last row of {str(path)!r} looks like a spreadsheet's totals. To drop it: "
                f"{option('total_row', True)}. To keep it as data: {option('total_row', False)}."
            )
        text = text.filter(~is_total) if options.total_row else text
    # With one column, a blank line is how a missing value is written.
    if found["blank"][0] and len(fields) > 1:
        text = text.filter(~is_blank)
    return text.drop(place for place in unnamed if not found[place][0])


def _refuse_ragged_rows(layout: Layout, path: Path, options: Csv) -> None:
    width = len(layout.header.fields)
    with _opened(path, options) as stream:
        for line, fields in _records(stream, layout.separator, options, start=layout.header.line):
            if len(fields) != width and not options.ragged:
                raise DataError(
                    f"{str(path)!r} has ragged rows: line {line + 1} has {len(fields)} field(s) "
                    f"and the header (line {layout.header.line + 1}) has {width}. Mend the line, "
                    f"or fill short rows and cut long ones: {option('ragged', True)}. If the "
                    f"header is on another line, use skip_rows (--skip-rows)."
                )


def _records(lines: Iterable[str], separator: str, options: Csv, *, start: int) -> Iterator[Record]:
    """The rows that are not blank."""
    reader = csv.reader(
        islice(lines, start, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if options.quoted else csv.QUOTE_NONE,
    )
    line = start
    for fields in reader:
        if any(map(str.strip, fields)):
            yield Record(line, fields)
        line = start + reader.line_num


@contextmanager
def _opened(path: Path, options: Csv) -> Iterator[TextIO]:
    encoding = "utf-8-sig" if _is_utf8(options) else options.encoding
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    usual_limit = csv.field_size_limit(LONGEST_FIELD)
    try:
        with opener(path, "rt", encoding=encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise _not_text(path, options) from error
    finally:
        csv.field_size_limit(usual_limit)


def _is_utf8(options: Csv) -> bool:
    return codecs.lookup(options.encoding).name in ("utf-8", "utf-8-sig")


def _not_text(path: Path, options: Csv) -> DataError:
    return DataError(
        f"{str(path)!r} is not {options.encoding} text. Name its encoding, such as 'gbk', "
        f"'cp1252' or 'utf-16': {option('encoding', 'gbk')}."
    )
