"""Frames, Arrow streams, files, globs and folders all become the same table."""

import datetime as dt

import duckdb
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plentropy.errors import DataError
from plentropy.io.sources import Csv, files, hive_columns, scan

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
        assert (files(data), hive_columns(data)) == (None, [])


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
    assert hive_columns(folder / pattern) == ["month", "shop"]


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
