"""A DuckDB file or relation is streamed, and the file is never written."""

import subprocess
import sys
from contextlib import closing

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.io import database
from plentropy.io.partitions import known_height, partitions
from plentropy.io.sources import scan

ROWS = pl.select(id=pl.int_range(10_000)).with_columns(
    x=(pl.col("id") * 37 % 100) / 10, y=pl.col("id") * 37 % 100 > 60
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BATCH_CELLS", 1)
    path = tmp_path / "o'shop.v1.duckdb"
    with duckdb.connect(path) as con:
        con.from_arrow(ROWS).create("orders")
        con.execute(
            """CREATE SCHEMA old; CREATE TABLE old."a.b c" AS FROM orders LIMIT 3;
            CREATE VIEW big AS FROM orders WHERE x > 5"""
        )
    return path


def test_tables_views_and_queries(path):
    before = path.read_bytes()
    big = ROWS.filter(pl.col("x") > 5)
    for data, want, height in [
        (pe.DuckDB(path, table="orders"), ROWS, 10_000),
        (pe.DuckDB(path, table="main.ORDERS"), ROWS, 10_000),
        (pe.DuckDB(path, table="old.a.b c"), ROWS.head(3), 3),
        (pe.DuckDB(path, table="big"), big, None),
        (
            pe.DuckDB(path, sql="FROM big WHERE 'é;' > '' ORDER BY id DESC; -- end"),
            big.reverse(),
            None,
        ),
        (pe.Where(pe.DuckDB(path, table="orders"), "list_min([X, 9]) > 5"), big, None),
    ]:
        assert_frame_equal(scan(data).collect(), want)
        assert known_height(data, scan(data)) == height
        assert pe.fit(data, "y").tree_id == pe.fit(want, "y").tree_id
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    duckdb.connect(path).close()  # Nothing still holds the file.


def test_a_lone_table_needs_no_name(tmp_path):
    with duckdb.connect(tmp_path / "memory.db") as con:
        con.from_arrow(ROWS).create("t")
    assert_frame_equal(scan(tmp_path / "memory.db").collect(), ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "holds 'big', 'orders', 'old.a.b c'.*--table"),
        ({"table": "order"}, "no table 'order'. It has: 'big'"),
        ({"table": "t", "sql": "FROM t"}, "not both"),
        ({"sql": "SELECT z FROM orders"}, '"z" not found'),
        ({"sql": "DROP TABLE orders"}, "one SELECT"),
        ({"sql": "COPY orders TO 'o.csv'; FROM orders"}, "one SELECT"),
        ({"sql": "SELECT if(id < 9000, 1, error('late')) AS x FROM orders"}, "late"),
    ],
)
def test_faults_are_named(path, options, message):
    with pytest.raises(pe.PlentropyError, match=message):
        scan(pe.DuckDB(path, **options)).collect()


def test_a_file_that_cannot_be_opened(path, tmp_path):
    with duckdb.connect(path), pytest.raises(pe.DataError, match="pass a relation"):
        scan(pe.DuckDB(path, table="orders"))
    with duckdb.connect(path, read_only=True):
        assert scan(pe.DuckDB(path, table="orders")).collect().height == 10_000
    (tmp_path / "text.db").write_text("no database")
    with pytest.raises(pe.DataError, match="not a valid DuckDB database"):
        scan(tmp_path / "text.db")
    with pytest.raises(pe.DataError, match="No file"):
        scan(pe.DuckDB(tmp_path / "absent.duckdb"))
    assert not (tmp_path / "absent.duckdb").exists()


def test_only_the_rows_and_columns_asked_for_are_computed():
    query = "SELECT range AS x, error('unused') || 'a' AS bad FROM range(1_000_000_000_000)"
    with duckdb.connect() as con:
        relation = con.sql(query)
        assert scan(relation).select("x").head(3).collect()["x"].to_list() == [0, 1, 2]
    relation = duckdb.connect().sql(query)
    with closing(partitions(relation, scan(relation).select("x"), 1_000)) as pieces:
        assert [next(pieces).collect()["x"][-1] for _ in range(3)] == [999, 1_999, 2_999]


def test_two_relations_of_one_connection_at_once(path):
    with duckdb.connect(path) as con:
        one, other = scan(con.table("orders")), scan(con.sql("SELECT x AS z FROM orders"))
        both = pl.concat([one, other], how="horizontal").collect()
        assert_frame_equal(both, ROWS.with_columns(z="x"))
        assert con.sql("SELECT count(*) FROM orders").fetchall() == [(10_000,)]


def test_a_scan_that_runs_out_of_memory_goes_on_with_more(tmp_path):
    with duckdb.connect(tmp_path / "t.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT range AS id FROM range(600_000)")
    query = "SELECT id, repeat(id::VARCHAR, if(id > 599_000, 5_000, 1)) AS text FROM t"
    rows = scan(pe.DuckDB(tmp_path / "t.duckdb", sql=query)).collect()
    assert rows["id"].equals(pl.int_range(600_000, eager=True))


GIVEN_UP = """
import signal, sys, threading, time, plentropy as pe
from plentropy.io.partitions import partitions
from plentropy.io.sources import scan
data = pe.DuckDB(sys.argv[1], sql=sys.argv[2])
pieces = partitions(data, scan(data), 100_000)
if sys.argv[3] == "exit":
    next(pieces)
    pieces.close()
    sys.exit(7)

def press_ctrl_c():
    while True:
        time.sleep(0.3)
        signal.raise_signal(signal.SIGINT)

threading.Thread(target=press_ctrl_c, daemon=True).start()
try:
    for piece in pieces:
        pass
except KeyboardInterrupt:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(7)
"""


@pytest.mark.parametrize(
    ("columns", "ending"), [("range", "exit"), ("range", "signal"), ("sum(range)", "signal")]
)
def test_a_stream_that_is_given_up_never_passes_for_the_whole_table(path, columns, ending):
    """The program's own handler raises nothing, and the query would take days."""
    code = f"import signal; signal.signal(signal.SIGINT, lambda *_: None){GIVEN_UP}"
    query = f"SELECT {columns} AS x FROM range(1_000_000_000_000_000)"
    command = [sys.executable, "-c", code, path, query, ending]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (7, "")


def test_an_interval_is_left_out():
    relation = duckdb.sql("SELECT INTERVAL 1 DAY AS gap, range AS x, x > 2 AS y FROM range(6)")
    assert pe.fit(relation, "y", prune="none").features == ["x"]
    with pytest.raises(pe.DataError, match="'gap' cannot be read"):
        scan(relation).collect()
