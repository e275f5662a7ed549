"""Row numbers under an identifier's name, and numbers held as text."""

import polars as pl
import pytest

from plentropy._core.suspects import holds_numbers, looks_like_identifier

IDENTIFIERS = (
    "rownames,id,ID,customer_id,customerID,CustomerId,customerid,PassengerId,id_loan,Unnamed: 0,"
    "__index_level_0__,index,RowNumber,row_nr,Account No.,order_number,uid,...1,,编号"
)
MEASUREMENTS = "amount_paid,valid,x,age,body_mass_index,number_of_rows,idle,grid,num_orders,2020"


@pytest.mark.parametrize(("names", "expected"), [(IDENTIFIERS, True), (MEASUREMENTS, False)])
def test_names_of_identifiers(names, expected):
    assert [name for name in names.split(",") if looks_like_identifier(name) != expected] == []


@pytest.mark.parametrize(
    ("form", "others", "expected"),
    [
        ("{}.85", [" ", None], True),
        ("-{}.5", [], True),
        ("{}", ["NA"], True),
        ("{}", [None], False),
        ("0{}", [""], False),
        ("{}.5", ["north"], False),
        (" ", [], False),
    ],
)
def test_texts_that_are_amounts(form, others, expected):
    assert holds_numbers(pl.Series([*map(form.format, range(30)), *others])) is expected
