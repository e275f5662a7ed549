"""CSV as people save it gives the clean table, or a message that names the option."""

import datetime as dt
import gzip
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.errors import DataError, OptionError
from plentropy.io.sources import Csv, scan

CLEAN = "region,code,size,day\nNA,007,1,2024-01-02\n欧洲,12,,2024-03-04\n,3,2.5,\n"
TABLE = pl.DataFrame(
    {
        "region": ["NA", "欧洲", None],
        "code": ["007", "12", "3"],
        "size": [1.0, None, 2.5],
        "day": [dt.date(2024, 1, 2), dt.date(2024, 3, 4), None],
    }
)
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(text, /, dtypes=None, **options):
        path = tmp_path / "t[1].csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return scan(Csv(path, **options) if options else path, dtypes=dtypes).collect()

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n") + ",,,\n\n,,,\n",
    "joined end to end": CLEAN.replace("\n,3", "\n\ufeffregion,code,size,day\n,3"),
    "spaces under a plain header": CLEAN.replace(",", ", ").replace(", ", ",", 3),
    "row numbers": "".join(map("{},{}\n".format, ["", 7, 2, 9], CLEAN.splitlines())),
    "title": "Sales\n\n" + CLEAN,
    "title with a comma": "Sales, 2024\n" + CLEAN.replace(",", ";"),
    "padded title": "Sales,,,\nExported,2024-05-06,,\n,,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "NA for a number": CLEAN.replace("12,,", "12,NA,"),
    "spaces": CLEAN.replace(",", ", "),
    "all quoted": QUOTED,
    "spaces and quotes": CLEAN.replace(",", ", ").replace("007", '"007"'),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "no last newline": CLEAN.rstrip("\n"),
    "named months": CLEAN.replace("2024-01-02", "2 Jan 2024").replace("2024-03-04", "4 March 2024"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_each_way_of_saving_gives_the_clean_table(read, text):
    assert_frame_equal(read(text), TABLE)


SLASHED = CLEAN.replace("2024-01-02", "02/01/2024").replace("2024-03-04", "04/03/2024")
AMBIGUOUS = [
    (CLEAN.replace(",", ";").replace("2.5", "2,5"), "decimal_comma", True),
    (CLEAN.encode("gbk"), "encoding", "gbk"),
    (CLEAN.encode("utf-16"), "encoding", "utf-16"),
    (SLASHED, "date_format", "%d/%m/%Y"),
    (CLEAN.replace("2.5,", "2.5"), "ragged", True),
    (CLEAN.replace("2.5,", "2.5,,extra"), "ragged", True),
    (CLEAN.replace("01-02", "01-02,extra"), "ragged", True),
    (CLEAN.replace("12,,", "12,unknown,"), "missing", ["unknown"]),
    ("one,two,three\n" + CLEAN, "skip_rows", 1),
    (CLEAN + "Total,,3.5,\n\n", "total_row", True),
    (CLEAN + "Total,,3.5,\n\nSource: the census\n", "footer_rows", 2),
    (CLEAN + "Total,,3.5,\nMean,,1.75,\n", "footer_rows", 2),
    (CLEAN + "\nSource: the census,,,\nMade in 2024,,,\n", "footer_rows", 2),
    (CLEAN + "(3 rows)\n", "footer_rows", 1),
    (CLEAN + "End\nby a, b, c, d, e and f\n", "footer_rows", 2),
]


@pytest.mark.parametrize(("text", "name", "value"), AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, name, value):
    with pytest.raises(DataError, match=f"{name}={value}" if name == "footer_rows" else name):
        read(text)
    assert_frame_equal(read(text, **{name: value}), TABLE)


def test_faults_far_down_the_file_are_seen(read):
    start = "x,y\n" + "1,a\n" * 30_000
    assert read(start + "1.5,b\n")["x"][-1] == 1.5
    assert read(start + "007,b\n")["x"][-1] == "007"
    with pytest.raises(DataError, match="line 30002 has 1 field"):
        read(start + "1\n")
    with pytest.raises(DataError, match="encoding"):
        read(start.encode() + "1,é\n".encode("cp1252"))


def test_two_possible_separators(read):
    text = "a,b;c\n1,5;2\n"
    with pytest.raises(DataError, match="separator"):
        read(text)
    assert read(text, separator=";", decimal_comma=True).row(0) == (1.5, 2)


def test_thousands(read):
    assert read('x\n"1,234.5"\n7\n', decimal_comma=False)["x"].to_list() == [1234.5, 7]
    assert read("x;y\n1.234,5;a\n7;b\n", decimal_comma=True)["x"].to_list() == [1234.5, 7]
    for text, comma in [("x;y\n1,5;a\n", False), ("x;y\n1.5;a\n", True)]:
        with pytest.raises(DataError, match="read as numbers"):
            read(text, decimal_comma=comma)


@pytest.mark.parametrize("values", [["$5", "$6"], ["5%", "6.5%"], ["0", "1", "2", "3+"]])
def test_numbers_become_categories_only_on_request(read, values):
    text = "\n".join(["x", *values])
    with pytest.raises(DataError, match="text="):
        read(text)
    assert read(text, text="x")["x"].to_list() == values


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["TRUE", "false", "NA"], [True, False, None]),
        (["rent\0", "own"], ["rent\0", "own"]),
        (["yes", "no", "?"], ["yes", "no", "?"]),
        (["9007199254740993", "-1"], [2**53 + 1, -1]),
        (["18446744073709551617", "1"], [Decimal(2**64 + 1), Decimal(1)]),
        (["inf", "1e3", "NaN"], [float("inf"), 1000.0, None]),
        (["02/01/2024", "25/01/2024"], [dt.date(2024, 1, 2), dt.date(2024, 1, 25)]),
        (["2/1/24", "1/25/24"], [dt.date(2024, 2, 1), dt.date(2024, 1, 25)]),
        (
            ["2024-01-02T03:04:05.5", "2024-01-03"],
            [dt.datetime(2024, 1, 2, 3, 4, 5, 500_000), dt.datetime(2024, 1, 3)],
        ),
        (["2024-01-02 03:04+01:00"], [dt.datetime(2024, 1, 2, 2, 4, tzinfo=dt.UTC)]),
        (["09:30", "1:00:01 PM"], [dt.time(9, 30), dt.time(13, 0, 1)]),
        (['"a\nb"', '"6"" nail"', '""'], ["a\nb", '6" nail', ""]),
    ],
)
def test_types(read, texts, values):
    assert read("*,y\n" + "".join(f"{text},a\n" for text in texts))["*"].to_list() == values


def test_an_impossible_date_is_named(read):
    with pytest.raises(DataError, match="2024-02-30"):
        read("day,y\n2024-02-03,a\n2024-02-30,b\n")


def test_a_trees_types_read_back_what_polars_wrote(read):
    moment = pl.Series([1_700_000_000_123_456_789, None])
    table = pl.DataFrame(
        {
            "id": ["12", "3"],
            "narrow": pl.Series([0.1, None], dtype=pl.Float32),
            "small": pl.Series([3, None], dtype=pl.Int8),
            "price": pl.Series([Decimal("1.10"), None], dtype=pl.Decimal(38, 2)),
            "absent": pl.Series([None, None], dtype=pl.Float64),
            "flag": [True, None],
            "naive": moment.cast(pl.Datetime("ns")),
            "zoned": moment.cast(pl.Datetime("ns", "Asia/Tokyo")),
            "clock": [dt.time(1, 2, 3), None],
        }
    )
    assert_frame_equal(read(table.write_csv(), dtypes=table.schema), table)


def test_a_trees_types_never_round_and_other_columns_are_carried(read):
    dtypes = {"x": pl.Int8(), "price": pl.Decimal(5, 1), "code": pl.Int64()}
    table = read("x,price,code,share\n1.5,1.25,007,5%\n", dtypes=dtypes)
    assert table.row(0) == (1.5, Decimal("1.25"), 7, "5%")
    with pytest.raises(DataError, match=r"'x'.*'many'"):
        read("x,y\nmany,a\n", dtypes=dtypes)


def test_quotes_as_ordinary_characters(read):
    text = 'item,y\n6" nail,a\nscrew,b\n'
    with pytest.raises(DataError, match="quoted=False"):
        read(text)
    assert read(text, quoted=False)["item"].to_list() == ['6" nail', "screw"]


def test_compressed(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_frame_equal(scan(tmp_path / "t.csv.gz").collect(), TABLE)


IRIS = "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,versicolor\n6.3,3.3,virginica\n"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (IRIS, (5.1, 3.5, "setosa")),
        ("\ufeff6,148,1\n1,85,0\n8,183,1\n", (6, 148, 1)),
        ("39, Private, <=50K\n50, State, >50K\n", (39, "Private", "<=50K")),
        ("p,x,x\ne,x,s\np,b,x\n", ("p", "x", "x")),
    ],
)
def test_a_file_with_no_header(read, text, first):
    with pytest.raises(DataError, match=r"no header.*header=False"):
        read(text)
    table = read(text, header=False)
    assert table.columns == ["column_1", "column_2", "column_3"]
    assert (table.row(0), table.height) == (first, text.count("\n"))


@pytest.mark.parametrize("names", ["land,2019,2024", "y,0,1", "y,400.5,depth"])
def test_numbers_that_are_names(read, names):
    assert read(f"{names}\na,1,0\nb,0,1\n").columns == names.split(",")


def test_names_that_look_like_data(read):
    assert read(IRIS, header=True).columns == ["5.1", "3.5", "setosa"]


def test_two_header_lines(read):
    text = "length,width,kind\n\ncm,mm,\n" + IRIS
    with pytest.raises(DataError, match=r"Line 3 .* second header line.*header_rows=2"):
        read(text)
    assert_frame_equal(read(text, header_rows=2), read("length,width,kind\n" + IRIS))


def test_a_footer_can_be_data(read):
    assert read("name,x,y\nAl,1,2\nBo Li,,\n", footer_rows=0)["name"].to_list() == ["Al", "Bo Li"]
    assert read("at,x,y\n2024-01-02 03:04,1,2\n2024-01-02 03:05,,\n").height == 2
    assert read("id,x,y\na,1,2\nb,,\n").rows() == [("a", 1, 2), ("b", None, None)]


def test_an_empty_record_is_a_row_and_a_blank_line_is_not(read):
    table = read('x,y\n,\n\n1,"a\n\nb"\n,\n \n2,c\n')
    assert table.rows() == [(None, None), (1, "a\n\nb"), (None, None), (2, "c")]


def test_a_stray_leading_zero_does_not_make_amounts_codes(read):
    amounts = [number / 8 for number in range(1, 200)]
    assert read("\n".join(map(str, ["x", *amounts, "00"])))["x"].to_list() == [*amounts, 0]
    assert read("icd\n038\n250.01\n008\n")["icd"].to_list() == ["038", "250.01", "008"]


def test_only_a_column_that_is_used_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("share,day,x,y\n12%,01/02/2024,1,a\n15%,03/04/2024,2,b\n")
    assert pe.fit(path, "y", exclude="share", prune="none").features == ["x"]
    assert pe.rank_features(path, "y", features="x").collect()["feature"].to_list() == ["x"]
    with pytest.raises(DataError, match=r"^Column 'share'.*'12%'.*exclude \(--exclude\)\.$"):
        pe.fit(path, "y")
    with pytest.raises(DataError, match=r"'day'.*date_format"):
        pe.fit(path, "y", features="day")


def test_headers(read):
    assert read("a,b\n").shape == (0, 2)
    assert read(",a\nFiat,x\n").columns == ["column_1", "a"]
    with pytest.raises(DataError, match="repeats 'a'"):
        read("a,a\n1,2\n")
    with pytest.raises(DataError, match="no header"):
        read("\n\n")


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";;"},
        {"encoding": "x"},
        {"skip_rows": -1},
        {"header": False, "header_rows": 2},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError):
        Csv("t.csv", **options)
