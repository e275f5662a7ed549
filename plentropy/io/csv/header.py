"""What the first lines of a CSV file tell: its separator, and where its names and rows are."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from plentropy._core.columns import names_of
from plentropy.errors import DataError, listing
from plentropy.io.csv.records import TextFile, TextRecord
from plentropy.io.csv.text_types import NO_VALUE

SEPARATORS = ",;\t|"
SNIFFED_LINES = 200
TELLING_FIELDS = 3
NUMBER = re.compile(r"\s*[+-]?(?:\.?\d[\d.,]*(?:e[+-]?\d+)?|inf|infinity)\s*", re.IGNORECASE)


class CsvLayout(NamedTuple):
    separator: str
    line_end: str
    header: TextRecord
    """The first row, whether it holds names or data."""
    names: list[str]
    start: int
    """How many lines come before the header's last row or, with no header, before the data."""
    padded: bool
    """Spaces follow the separators, as in `a, b, c`."""
    all_quoted: bool
    """Every field is quoted, so `""` is how a missing value is written."""


def sniff(lines: list[str], file: TextFile) -> CsvLayout:
    options = file.options
    # Half of UTF-16 is zeros. A few are only the padding of a field.
    if any(3 * line.count("\0") > len(line) for line in lines[:2]):
        raise file.not_text()
    separator, records, width = _best_reading(lines, file)
    is_placed = options.skip_rows is not None or options.header is False
    header = records[0] if is_placed else _under_titles(records, width, file)
    first = records.index(header)
    heading = records[first : first + (options.header is not False) * (options.header_rows or 1)]
    rows = [
        record
        for record in records[first + len(heading) :]
        if len(record.fields) == len(header.fields) and record.fields[1:] != header.fields[1:]
    ]
    if options.header is None and options.header_rows is None:
        _refuse_data_as_names(header, rows, file)
    names = _column_names(header, file)
    if options.header is not False and options.header_rows is None:
        _refuse_names_as_data(names, rows, file)
    line = lines[header.line]
    quotes_names = line.startswith('"') and line.count('"') >= 2 * len(names)
    return CsvLayout(
        separator,
        "\r" if line.endswith("\r") else "\n",
        header,
        names,
        start=(heading or [header])[-1].line,
        padded=file.content is None and (_is_padded([header]) or _is_padded(rows)),
        all_quoted=options.quoted and quotes_names,
    )


def _best_reading(lines: list[str], file: TextFile) -> tuple[str, list[TextRecord], int]:
    """The separator that gives the most rows of one width, those rows, and that width."""
    skipped = file.options.skip_rows or 0
    separators = (file.options.separator or SEPARATORS) if file.content is None else ","
    readings = {
        separator: [r for r in file.records(lines, separator, start=skipped) if not r.is_blank]
        for separator in separators
    }
    shapes = {
        separator: Counter(len(fields) for _, fields in reversed(records)).most_common(1)[0]
        for separator, records in readings.items()
        if records
    }
    if not shapes:
        below = f" below line {skipped}" if skipped else ""
        raise DataError(f"{file} is empty{below}: it has no header row.")
    support = {separator: rows * (width > 1) for separator, (width, rows) in shapes.items()}
    separator, *rivals = [each for each in support if support[each] == max(support.values())]
    if rivals and support[separator]:
        raise DataError(
            f"The fields of {file} may be separated by any of "
            f"{listing([separator, *rivals])}. Say which: {file.option('separator', rivals[0])}."
        )
    return separator, readings[separator], shapes[separator][0]


def _under_titles(records: list[TextRecord], width: int, file: TextFile) -> TextRecord:
    def is_title(fields: list[str]) -> bool:
        filled = sum(bool(field.strip()) for field in fields)
        is_index_corner = width == len(fields) == 2 and not fields[0]
        return 2 * filled <= width and not is_index_corner

    header = next((record for record in records if not is_title(record.fields)), records[0])
    if header is not records[0] and any(map(NUMBER.fullmatch, header.fields)):
        raise DataError(
            f"Cannot tell which line of {file} is the header: line {records[0].line + 1} "
            f"names too few columns, and line {header.line + 1} holds numbers. Give the number of "
            f"lines above it: {file.option('skip_rows', header.line)}."
        )
    return header


def _is_padded(records: list[TextRecord]) -> bool:
    later_fields = [field for record in records for field in record.fields[1:] if field]
    return bool(later_fields) and all(field.startswith(" ") for field in later_fields)


def _is_word(field: str, file: TextFile) -> bool:
    is_missing = field.strip() in NO_VALUE or field.strip() in names_of(file.options.missing)
    return not (is_missing or NUMBER.fullmatch(field))


def _places_of_numbers(rows: list[TextRecord], file: TextFile) -> list[int]:
    columns = zip(*(row.fields for row in rows), strict=True)
    return [
        place
        for place, fields in enumerate(columns)
        if not any(_is_word(field, file) for field in fields) and any(map(NUMBER.fullmatch, fields))
    ]


def _refuse_data_as_names(header: TextRecord, rows: list[TextRecord], file: TextFile) -> None:
    above_numbers = [header.fields[place] for place in _places_of_numbers(rows, file)]
    if any(_is_word(field, file) for field in above_numbers):
        return
    numbers = [field.strip() for field in above_numbers if NUMBER.fullmatch(field)]
    recurring = [
        any(row.fields[place].strip() == field.strip() for row in rows)
        for place, field in enumerate(header.fields)
        if _is_word(field, file)
    ]
    if (numbers and not _can_be_names(numbers)) or 2 * sum(recurring) > len(recurring):
        raise DataError(
            f"{file} seems to have no header: line {header.line + 1} looks like the rows under it. "
            f"To call the columns column_1, column_2 and so on: {file.option('header', False)}. "
            f"If that line does hold names: {file.option('header', True)}."
        )


def _can_be_names(numbers: list[str]) -> bool:
    """Years, or the positions that pandas gives to unnamed columns."""
    if not all(map(str.isdecimal, numbers)):
        return False
    counts_up = len(numbers) > 1 and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    return counts_up or all(re.fullmatch(r"(19|20)\d\d", each) for each in numbers)


def _refuse_names_as_data(names: list[str], rows: list[TextRecord], file: TextFile) -> None:
    as_text = names_of(file.options.text)
    places = [place for place in _places_of_numbers(rows[1:], file) if names[place] not in as_text]
    fields = [rows[0].fields[place] for place in places]
    words = [field for field in fields if _is_word(field, file)]
    # One odd value above a few numbers proves nothing.
    is_telling = len(words) * (len(rows) - 1) >= TELLING_FIELDS
    if is_telling and not any(map(NUMBER.fullmatch, fields)):
        raise DataError(
            f"Line {rows[0].line + 1} of {file} looks like a second header line: it has "
            f"{listing(words)} above columns of numbers. To take the names from the first: "
            f"{file.option('header_rows', 2)}. To take them from this one: "
            f"{file.option('skip_rows', rows[0].line)}. If it is data: "
            f"{file.option('header_rows', 1)}."
        )


def _column_names(header: TextRecord, file: TextFile) -> list[str]:
    names = [
        (file.options.header is not False and field.strip()) or f"column_{place}"
        for place, field in enumerate(header.fields, 1)
    ]
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise DataError(
            f"The header of {file} (line {header.line + 1}) repeats {listing(repeated)}. "
            f"Give each column its own name or, if the header is further down, give the number of "
            f"lines above it: {file.option('skip_rows', header.line + 1)}."
        )
    return names
