"""A sheet of a workbook as CSV text, so that titles, totals and types have one set of rules."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import polars as pl

from plentropy.errors import DataError, first_line, listing, missing_extra, suggestion
from plentropy.io.csv.options import Excel
from plentropy.io.paths import stamp

DAY_OF_CLOCKS = "1899-12-31 "


def sheet_text(path: Path, options: Excel) -> bytes:
    return _sheet_text(path, options.sheet, bool(options.decimal_comma), stamp(path))


@lru_cache(maxsize=2)
def _sheet_text(path: Path, sheet: str | None, decimal_comma: bool, version: object) -> bytes:
    try:
        import fastexcel
    except ImportError as error:
        raise missing_extra("excel", "Reading a workbook") from error
    try:
        workbook = path.read_bytes()
        sheets = fastexcel.read_excel(workbook).sheet_names
        if sheet is not None and sheet not in sheets:
            raise DataError(
                f"{str(path)!r} has no sheet {sheet!r}{suggestion(sheet, sheets)}. "
                f"It has: {listing(sheets)}."
            )
        sheet, texts = _first_table(workbook, sheets if sheet is None else [sheet])
        numbers = _cells(workbook, sheet, "float")
        # Only a cell that holds a number, and not its text, can be read as a Boolean.
        flags = _cells(workbook, sheet, "boolean") if decimal_comma else None
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"Cannot read {str(path)!r} as Excel: {first_line(error)}. It may be damaged, locked "
            "with a password, or another kind of file."
        ) from error
    if texts.is_empty():
        raise DataError(
            f"The sheet {sheet!r} of {str(path)!r} is empty. Name another with "
            f"pe.Excel(path, sheet=...) or --sheet. It has: {listing(sheets)}."
        )
    columns = []
    for name in texts.columns:
        text, number = pl.col(name), pl.lit(numbers[name])
        # As text, a number comes rounded to nine decimals and a date with a time.
        is_rounded = text.cast(pl.Float64, strict=False) != number
        text = pl.when(is_rounded).then(number.cast(pl.String)).otherwise(text)
        if flags is not None:
            is_number = pl.lit(flags[name].is_not_null())
            text = pl.when(is_number).then(text.str.replace(r"\.", ",")).otherwise(text)
        text = text.str.strip_prefix(DAY_OF_CLOCKS).str.replace(r"^([0-9-]{10}) 00:00:00$", "$1")
        columns.append(text.alias(name))
    return texts.select(columns).write_csv(include_header=False).encode()


def _first_table(workbook: bytes, sheets: list[str]) -> tuple[str, pl.DataFrame]:
    """The first sheet with several rows and columns, which a cover lacks; or else the first."""
    for sheet in sheets:
        texts = _cells(workbook, sheet, "string")
        if len(sheets) == 1 or (texts.width > 1 and texts.height > 1):
            return sheet, texts
    return _first_table(workbook, sheets[:1])


def _cells(workbook: bytes, sheet: str, dtype: str) -> pl.DataFrame:
    return pl.read_excel(
        workbook,
        sheet_name=sheet,
        has_header=False,
        read_options={"dtypes": dtype, "skip_rows": 0},
        drop_empty_rows=False,
        drop_empty_cols=False,
        raise_if_empty=False,
    )
