"""Frames, Arrow streams, files, globs and folders all become the same table."""

import datetime as dt
import sys

import deltalake
import duckdb
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.errors import DataError
from plentropy.io.sources import Csv, files, scan

TABLE = pl.DataFrame({"x": [1.5, None], "c": ["a", "007"], "day": [dt.date(2024, 1, 2), None]})
WRITERS = {"parquet": "parquet", "csv": "csv", "feather": "ipc", "ndjson": "ndjson"}


def write(path, table=TABLE):
    path.parent.mkdir(parents=True, exist_ok=True)
    getattr(table, f"write_{WRITERS[path.suffix[1:]]}")(path)
    return path


def test_arrow_streams_can_be_read_twice():
    arrow = TABLE.to_arrow()
    for data in (arrow, arrow.to_reader(), duckdb.from_arrow(arrow)):
        assert_frame_equal(scan(data).collect(), TABLE)
        assert_frame_equal(scan(data).collect(), TABLE)
        assert files(data) is None


def test_a_pandas_index_is_not_a_column():
    frame = pd.DataFrame({"x": [1, 2], "c": ["a", None]}, index=[7, 3])
    assert scan(frame).collect().rows() == [(1, "a"), (2, None)]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_name_that_exists_is_not_a_pattern(tmp_path, suffix):
    write(tmp_path / f"t1.{suffix}", TABLE.head(1))
    assert_frame_equal(scan(write(tmp_path / f"t[1].{suffix}")).collect(), TABLE)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("pattern", ["", "month=*", "*/*/*", "**/part.*"])
def test_partitioned_folders(tmp_path, suffix, pattern):
    folder = tmp_path / "x=9" / "sales[1]"
    paths = [
        write(folder / "month=1" / "shop=007" / f"part.{suffix}"),
        write(folder / "month=2" / "shop=__HIVE_DEFAULT_PARTITION__" / f"part.{suffix}"),
    ]
    for clutter in ("_SUCCESS", ".crc", "README.md"):
        (folder / clutter).touch()
    shops = pl.Series(["007", "007", None, None])
    expected = pl.concat([TABLE, TABLE]).with_columns(month=pl.Series([1, 1, 2, 2]), shop=shops)
    assert_frame_equal(scan(folder / pattern).collect(), expected)
    assert files(folder / pattern) == paths


def test_partitions_take_a_trees_types_and_unquote_values(tmp_path):
    write(tmp_path / "zip=12" / "city=a%2Fb" / "0.parquet", TABLE.head(1))
    table = scan(tmp_path, dtypes={"zip": pl.String()}).collect()
    assert table.select("zip", "city").row(0) == ("12", "a/b")


def test_files_may_differ_in_order_and_width(tmp_path):
    write(tmp_path / "a.parquet", pl.DataFrame({"x": pl.Series([1], dtype=pl.Int8), "c": ["a"]}))
    write(tmp_path / "b.parquet", pl.DataFrame({"c": [None], "x": [300]}))
    assert scan(tmp_path).collect().rows() == [(1, "a"), (300, None)]


def test_a_folder_of_csv_is_typed_as_one_table(tmp_path):
    (tmp_path / "a.csv").write_text("x,code\n1,12\n")
    (tmp_path / "b.csv").write_text("code;x\n007;1.5\n")
    assert scan(tmp_path).collect().rows() == [(1.0, "12"), (1.5, "007")]


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("b.csv", TABLE, "mixes kinds"),
        ("b.parquet", TABLE.drop("c"), "only one has 'c'"),
        ("b.parquet", TABLE.with_columns(c=1), "'c' is String"),
        ("k=1/b.parquet", TABLE, "mixes partition layouts"),
    ],
)
def test_mixed_folders_are_refused(tmp_path, name, table, message):
    write(tmp_path / "a.parquet")
    write(tmp_path / name, table)
    with pytest.raises(DataError, match=message):
        scan(tmp_path)


@pytest.mark.parametrize("suffix", [*WRITERS, "xlsx", "csv.gz"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04\xff\x00 not a table"])
def test_empty_and_corrupt_files_are_named(tmp_path, suffix, content):
    (tmp_path / f"bad.{suffix}").write_bytes(content)
    with pytest.raises(DataError, match=f"bad.{suffix}"):
        scan(tmp_path / f"bad.{suffix}")


def test_folders_whose_names_read_as_one_number_stay_apart(tmp_path):
    for name in ("v=1.1", "v=1.10"):
        write(tmp_path / name / "0.parquet", TABLE.head(1))
    assert scan(tmp_path).collect()["v"].to_list() == ["1.1", "1.10"]


@pytest.mark.parametrize("link", ["latest", "a/latest", "k=3/again.parquet"])
def test_a_link_does_not_count_rows_twice(tmp_path, link):
    paths = [write(tmp_path / day / "0.parquet") for day in ("k=1", "k=2")]
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(paths[1] if link.endswith("parquet") else paths[1].parent)
    for clutter in (".DS_Store", "Thumbs.db", "desktop.ini", "~$book.xlsx"):
        (tmp_path / clutter).touch()
    assert files(tmp_path) == paths
    assert scan(tmp_path).collect()["k"].to_list() == [1, 1, 2, 2]
    assert scan(tmp_path / link).collect().height == 2


def test_other_suffixes_are_read_or_named(tmp_path):
    for name in ("t.data", "t.arff", "t.export"):
        TABLE.write_csv(tmp_path / name)
    TABLE.write_parquet(tmp_path / "part-0")
    TABLE.write_parquet(tmp_path / "t.csv")
    for data in (tmp_path / "t.data", tmp_path / "part-0", Csv(tmp_path / "t.export")):
        assert_frame_equal(scan(data).collect(), TABLE)
    causes = {"t.arff": "Save ARFF as CSV", "t.export": "delimited text", "t.csv": "it is Parquet"}
    for name, cause in causes.items():
        with pytest.raises(DataError, match=cause):
            scan(tmp_path / name)


@pytest.mark.parametrize("odd", ["INTERVAL 3 DAY", "{'t': INTERVAL 3 DAY}", "1::VARIANT"])
def test_a_column_that_polars_cannot_read_spares_the_rest(tmp_path, capfd, odd):
    path = tmp_path / "t.parquet"
    duckdb.sql(f"SELECT {odd} AS odd, range AS x, range > 2 AS y FROM range(6)").to_parquet(
        str(path)
    )
    tree = pe.fit(path, "y", prune="none")
    assert (tree.features, "odd" in tree.summary()) == (["x"], True)
    assert pe.score(tree, path, tmp_path / "out.parquet", keep="x").rows == 6
    if "INTERVAL" in odd:
        with pytest.raises(DataError, match=r"'odd' cannot be read.*INTERVAL"):
            scan(path).collect()
        with pytest.raises(pe.ColumnError, match=r"Cannot copy 'odd'.*keep="):
            pe.score(tree, path, tmp_path / "out.parquet")
    assert capfd.readouterr().err == ""


@pytest.fixture
def delta(tmp_path):
    """A table that was overwritten, and then lost a row."""
    folder, layout = tmp_path / "lake" / "t", {"delta_write_options": {"partition_by": "k"}}
    pl.DataFrame({"k": [1, 2], "x": [8, 9]}).write_delta(folder, **layout)
    pl.DataFrame({"k": [1, 1, 2], "x": [1, 2, 3]}).write_delta(folder, mode="overwrite", **layout)
    deltalake.DeltaTable(folder).delete("x = 2")
    return folder


def test_a_delta_table_has_only_its_live_rows(delta):
    assert sorted(scan(delta).collect().rows()) == [(1, 1), (2, 3)]
    assert scan(pe.Where(delta, "k = 2")).collect().rows() == [(2, 3)]
    assert pe.fit(delta, "x", task="regression").nodes["rows"][0] == 2
    for inner in (delta.parent, delta / "k=1", delta / "**" / "*.parquet"):
        with pytest.raises(DataError, match="a Delta table"):
            scan(inner)


@pytest.mark.parametrize(
    ("log", "way"), [("metadata/v1.metadata.json", "scan_iceberg"), (".hoodie/1.commit", "Hudi's")]
)
@pytest.mark.parametrize("part", ["", "data", "data/*.parquet"])
def test_other_table_formats_are_refused(tmp_path, log, way, part):
    write(tmp_path / "data" / "0.parquet")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    with pytest.raises(DataError, match=f"deleted rows.*{way}"):
        scan(tmp_path / part)


def test_a_missing_extra_is_named(delta, tmp_path, monkeypatch):
    TABLE.write_excel(tmp_path / "t.xlsx")
    for library, extra, path in [("deltalake", "delta", delta), ("fastexcel", "excel", "t.xlsx")]:
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(ImportError, match=f"'{extra}' extra"):
            scan(tmp_path / path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_where_chooses_rows_of_any_file(tmp_path, suffix):
    path = write(tmp_path / f"t.{suffix}")
    for condition in ("x > 1", "day >= '2024-01-01' -- this year", "c IN ('a', 'b')"):
        assert_frame_equal(scan(pe.Where(path, condition)).collect(), TABLE.head(1))
    assert scan(pe.Where(pe.Where(path, "x > 1 OR c = '007'"), "x IS NULL")).collect().height == 1
    with pytest.raises(pe.ColumnError, match="did you mean 'day'"):
        scan(pe.Where(path, "dai > 1"))
    for condition in ("x >", "x", "true) UNION (SELECT 1"):
        with pytest.raises(pe.OptionError, match="Cannot choose rows"):
            scan(pe.Where(path, condition))


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"x": NaN}', "no NaN"), ('{"x": 1,}', "Expecting"), ("[1]", "another kind")],
)
def test_a_bad_line_of_json_is_named(tmp_path, line, cause):
    (tmp_path / "t.jsonl").write_text(f'{{"x": 1}}\n\n{line}\n')
    with pytest.raises(DataError, match=f"line 3 of .*{cause}"):
        scan(tmp_path / "t.jsonl")


def test_absent_data(tmp_path):
    with pytest.raises(DataError, match="No data files"):
        scan(tmp_path)
    path = write(tmp_path / "sales.parquet")
    for data, message in [
        (tmp_path / "sale.parquet", "did you mean 'sales.parquet'"),
        (tmp_path / "*.csv", "No data files"),
        (Csv(path), "is Parquet, not CSV"),
        ([1, 2], "Cannot read a list"),
    ]:
        with pytest.raises(DataError, match=message):
            scan(data)
