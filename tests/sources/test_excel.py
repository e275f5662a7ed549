"""A sheet gives the table that its cells show, to the last digit."""

import datetime as dt

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.io.sources import scan

TABLE = pl.DataFrame(
    {
        "code": ["007", "12", None],
        "size": [0.1234567890123, 1e-12, None],
        "count": [1, None, 2**40],
        "note": ['a, "b"\nc', " x ", "NA"],
        "flag": [True, False, None],
        "day": [dt.date(2024, 1, 2), None, dt.date(1999, 3, 4)],
        "at": [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5), None],
        "clock": [dt.time(9, 30), None, dt.time(23, 0, 1)],
    }
)


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        with xlsxwriter.Workbook(
            tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}
        ) as file:
            for name, rows in sheets.items():
                sheet = file.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 1, row)
        return tmp_path / "t.xlsx"

    return book


def test_cells_keep_their_values(tmp_path):
    TABLE.write_excel(tmp_path / "t.xlsx")
    assert_frame_equal(scan(tmp_path / "t.xlsx").collect(), TABLE)


def test_titles_words_for_missing_and_totals(book):
    rows = [
        [],
        ["Sales"],
        [],
        ["shop", "x", "y"],
        ["a", 1 / 3, 1],
        ["b", "n/a", 2],
        ["Total", 9, 3],
    ]
    with pytest.raises(pe.DataError, match=r"pe.Excel\(path, total_row=True\)"):
        scan(book(june=rows))
    table = scan(pe.Excel(book(june=rows), total_row=True)).collect()
    assert table.to_dict(as_series=False) == {
        "shop": ["a", "b"],
        "x": [pytest.approx(1 / 3, abs=1e-15), None],
        "y": [1, 2],
    }


def test_a_decimal_comma_is_for_text_cells_alone(book):
    path = book(june=[["x", "y"], [1.234, "a"], ["1.234", "b"], ["2,5", "c"]])
    assert scan(pe.Excel(path, decimal_comma=True)).collect()["x"].to_list() == [1.234, 1234, 2.5]


def test_a_cover_sheet_is_passed_over(book):
    path = book(
        cover=[["Exported"], ["today"]], may=[["x", "y"], [1, 2]], june=[["x", "y"], [3, 4]]
    )
    assert scan(path).collect().rows() == [(1, 2)]


def test_sheets(book):
    path = book(may=[["x"], [1]], june=[["x"], [2]], spare=[])
    assert scan(path).collect().item() == 1
    assert scan(pe.Excel(path, sheet="june")).collect().item() == 2
    for sheet, message in [("June", "did you mean 'june'"), ("spare", "is empty.*'may'")]:
        with pytest.raises(pe.DataError, match=message):
            scan(pe.Excel(path, sheet=sheet))
    with pytest.raises(pe.OptionError, match="encoding does not apply"):
        pe.Excel(path, encoding="gbk")
