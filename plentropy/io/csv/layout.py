"""A CSV file as columns of text: one look at its first lines, then checks that may refuse it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, takewhile

import polars as pl

from plentropy.errors import DataError, first_line
from plentropy.io.csv.header import SNIFFED_LINES, CsvLayout, sniff
from plentropy.io.csv.records import TextFile, TextRecord
from plentropy.io.request import Request

TOTAL = r"^\s*(?i:(?:grand )?totals?|合计|总计):?\s*$"
NOTE = r"^\D.*[\s:：]\S"
"""Words, unlike an identifier or a time whose other fields are missing."""
LONGEST_FOOTER = 10

_ROW = pl.col("row")
_IS_BLANK = pl.all_horizontal(pl.exclude("row").str.strip_chars().fill_null("") == "")


def scan_text(file: TextFile, request: Request) -> pl.LazyFrame:
    """Every column as String, without titles, footers, blank lines or unnamed empty columns."""
    options = file.options
    with file.opened() as stream:
        lines = list(islice(stream, (options.skip_rows or 0) + SNIFFED_LINES))
        layout = sniff(lines, file)
        # Polars scans UTF-8 only, so another encoding is converted in memory.
        content = file.content if file.is_utf8 else ("".join(lines) + stream.read()).encode()
    cuts_long_rows = options.ragged or bool(options.footer_rows)
    text = pl.scan_csv(
        file.path if content is None else content,
        has_header=False,
        schema=dict.fromkeys(map(str, range(len(layout.names))), pl.String),
        separator=layout.separator,
        eol_char=layout.line_end,
        quote_char='"' if options.quoted else None,
        skip_lines=layout.start,
        skip_rows_after_header=int(options.header is not False),
        truncate_ragged_lines=cuts_long_rows,
        missing_columns="insert",
        extra_columns="ignore" if cuts_long_rows else "raise",
        glob=False,
    )
    if layout.padded:
        text = text.select(pl.all().str.strip_chars())
    if layout.padded and options.quoted:
        # After a space, Polars takes quotes for part of the value.
        text = text.select(pl.all().str.replace('^"([^"]*)"$', "$1"))
    if layout.padded or layout.all_quoted:
        text = text.select(pl.all().replace("", None))
    text = _data_rows(text, layout, file)
    text = text.drop(_spare_columns(text, layout, file, request))
    return text.rename({place: layout.names[int(place)] for place in text.collect_schema()})


def _data_rows(text: pl.LazyFrame, layout: CsvLayout, file: TextFile) -> pl.LazyFrame:
    """Read the file through once, so that its faults show now and with their line."""
    options, width = file.options, len(layout.names)
    numbered = text.with_row_index("row")
    first, last, is_blank = pl.col("0"), pl.col(str(width - 1)), pl.col("blank")
    is_total = first.str.contains(TOTAL)
    is_note = first.str.contains(NOTE) & pl.all_horizontal(
        width > 2, pl.exclude("row", "0").is_null()
    )
    name = layout.header.fields[0].strip()
    starts_as_header = first.fill_null("").str.strip_chars("\ufeff ") == name
    try:
        found = (
            numbered.with_columns(blank=_IS_BLANK, note=is_note.fill_null(False))
            .select(
                rows=pl.len(),
                first_blank=pl.when(is_blank).then(_ROW).min(),
                last_filled=pl.when(~is_blank).then(_ROW).max(),
                last_full=pl.when(~is_blank & ~pl.col("note")).then(_ROW).max(),
                total=pl.when(is_total.sum() == 1).then(pl.when(is_total).then(_ROW).max()),
                # Polars fills a short row with nulls and says nothing.
                short=(last.is_null() & ~is_blank).any(),
                repeats_header=starts_as_header.any(),
            )
            .collect()
        )
    except pl.exceptions.PolarsError as error:
        _refuse_ragged_rows(layout, file, None)
        raise DataError(
            f"Cannot read {file} as CSV: {first_line(error)}. A quote may be left open. If "
            f"quotes are ordinary characters in it, say so: {file.option('quoted', False)}."
        ) from error
    facts = found.row(0, named=True)
    filled = numbered.filter(~_IS_BLANK).select(_ROW)
    end = _end_of_data(filled, facts, file)
    if facts["short"] or options.footer_rows:
        _refuse_ragged_rows(layout, file, end)
    # With one column, a blank line is how a missing value is written.
    if width == 1 and end > (facts["last_filled"] or 0):
        return text
    kept = [_ROW.lt(end)] if end < facts["rows"] else []
    # Files that were joined end to end repeat their header.
    if facts["repeats_header"] and options.header is None and width > 1:
        later = list(enumerate(layout.header.fields))[1:]
        same = (pl.col(str(n)).fill_null("").str.strip_chars() == f.strip() for n, f in later)
        kept.append(~pl.all_horizontal(starts_as_header, *same))
    if width > 1 and facts["first_blank"] is not None and facts["first_blank"] < end:
        kept.append(~_ROW.is_in(_blank_lines(layout, file)))
    return numbered.filter(kept).drop("row") if kept else text


def _end_of_data(filled: pl.LazyFrame, facts: dict[str, int | None], file: TextFile) -> int:
    """The number of rows up to the last that holds data. A footer must be declared."""
    options, last, total = file.options, facts["last_filled"], facts["total"]
    if last is None:
        return 0
    footer = options.footer_rows
    if footer is None and (total is not None or facts["last_full"] != last):
        ending = filled.tail(LONGEST_FOOTER).collect().to_series().to_list()
        notes = [row for row in ending if row > (facts["last_full"] or 0)]
        has_total = total in ending and options.total_row is not False
        footer = len([row for row in ending if row in notes or (has_total and row >= total)])
        is_total_alone = has_total and footer == 1
        if is_total_alone and options.total_row is None:
            raise DataError(
                f"The last row of {file} looks like a spreadsheet's totals. To drop it: "
                f"{file.option('total_row', True)}. To keep it as data: "
                f"{file.option('total_row', False)}."
            )
        if footer and not is_total_alone:
            raise DataError(
                f"{file} seems to end in {footer} row(s) of totals or notes. To drop them: "
                f"{file.option('footer_rows', footer)}. To keep them as data: "
                f"{file.option('footer_rows', 0)}."
            )
    if not footer:
        return last + 1
    ending = filled.tail(footer + 1).collect().to_series().to_list()
    return ending[0] + 1 if len(ending) > footer else 0


def _rows(layout: CsvLayout, file: TextFile) -> Iterator[TextRecord]:
    with file.opened() as stream:
        records = file.records(stream, layout.separator, start=layout.start)
        yield from islice(records, file.options.header is not False, None)


def _blank_lines(layout: CsvLayout, file: TextFile) -> list[int]:
    """Polars reads these as it reads `,,`, which is a record whose values are all missing."""
    rows = enumerate(_rows(layout, file))
    return [place for place, row in rows if len(row.fields) <= 1 and row.is_blank]


def _refuse_ragged_rows(layout: CsvLayout, file: TextFile, end: int | None) -> None:
    if file.options.ragged:
        return
    width = len(layout.names)
    rows = (row for row in islice(_rows(layout, file), end) if not row.is_blank)
    place, ragged = next((p for p in enumerate(rows) if len(p[1].fields) != width), (0, None))
    if ragged is None:
        return
    rest = list(islice(rows, LONGEST_FOOTER))
    if place and len(rest) < LONGEST_FOOTER and all(len(row.fields) != width for row in rest):
        footer = 1 + len(rest) + (file.options.footer_rows or 0)
        other_way = f"If a footer starts there, drop it: {file.option('footer_rows', footer)}"
    else:
        other_way = "If the header is on another line, use skip_rows (--skip-rows)"
    raise DataError(
        f"{file} has ragged rows: line {ragged.line + 1} has {len(ragged.fields)} field(s) and "
        f"line {layout.header.line + 1} has {width}. {other_way}. Otherwise mend the line, or "
        f"fill short rows and cut long ones: {file.option('ragged', True)}."
    )


def _spare_columns(
    text: pl.LazyFrame, layout: CsvLayout, file: TextFile, request: Request
) -> list[str]:
    """The unnamed columns that are empty, or that lead and hold row numbers."""
    unnamed = [place for place, field in enumerate(layout.header.fields) if not field.strip()]
    if not unnamed:
        return []
    columns = pl.col(map(str, unnamed))
    is_empty, is_whole = (
        pl.concat([text.select(each) for each in (columns.count() == 0, _all_whole(columns))])
        .collect()
        .rows()
    )
    leading = list(takewhile(lambda place: place in unnamed, range(len(layout.names) - 1)))
    numbering = leading if file.options.header is not False else []
    return [
        str(place)
        for place, empty, whole in zip(unnamed, is_empty, is_whole, strict=True)
        if empty
        or (whole and place in numbering and request.drops_row_numbers(layout.names[place]))
    ]


def _all_whole(columns: pl.Expr) -> pl.Expr:
    return columns.str.contains("^(?:0|[1-9][0-9]*)$").all()
