"""Where DuckDB reads a source otherwise than Polars does, SQL agrees with `pe.score` or stops."""

import math
from pathlib import Path

import duckdb
import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import OptionError
from tests.sql.agreement import connection
from tests.sql.tables import lookup, stump

pytestmark = pytest.mark.parametrize("nodes", [None, "nodes"], ids=["CASE", "join"])


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connection() as con:
        yield con


@pytest.fixture
def in_sql(con, nodes):
    def predictions(tree, table="rows", **options):
        con.register("nodes", tree.nodes)
        return con.sql(tree.to_sql(table, nodes=nodes, **options)).pl()["prediction"].to_list()

    return predictions


def in_batch(tree, source):
    pe.score(tree, source, "scored.parquet")
    return pl.read_parquet("scored.parquet")["prediction"].to_list()


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("everywhere", [False, True])
def test_a_collation_that_ignores_case(con, in_sql, others, everywhere):
    con.execute("SET default_collation = 'nocase'" if everywhere else "SELECT 1")
    con.execute("CREATE TABLE rows (x VARCHAR COLLATE NOCASE)")
    con.execute("INSERT INTO rows VALUES ('Oak'), ('oak'), ('OAK')")
    assert in_sql(lookup(["Oak", "oak", *map(str, range(others))])) == [1, 2, 0]


def test_an_enum(con, in_sql):
    con.execute("CREATE TABLE rows AS SELECT unnest(['b', 'c']::ENUM('c', 'b')[]) AS x")
    assert in_sql(lookup(["a", "b"])) == [2, 0]


def test_a_boolean_stored_as_0_and_1(con, in_sql):
    con.register("rows", pl.DataFrame({"x": [1, 0, None]}))
    assert in_sql(lookup(["true", "false"], pl.Boolean)) == [1, 2, -1]


def test_integer_codes_in_a_column_of_doubles(con, in_sql):
    write("rows.parquet", x=[7.0, math.nan, -0.0, 1e16, 7.5, math.inf, 0.1])
    tree = lookup(["7", "0", str(10**16), "0.1"], pl.Int64)
    assert in_sql(tree, "rows.parquet", doubles="x") == [1, -1, 2, 3, 0, 0, 4]


def test_nan_that_parquet_statistics_hide_in_a_column_of_integers(in_sql, nodes):
    write("rows.parquet", x=[7.0, math.nan, 8.0])
    assert in_sql(stump(pl.Int64), "rows.parquet", doubles=True) == ["b", "a", "b"]
    if nodes:
        assert in_sql(stump(pl.Int64), "rows.parquet") == ["b", "a", "b"]
    else:
        with pytest.raises(duckdb.Error, match="name it in doubles"):
            in_sql(stump(pl.Int64), "rows.parquet")


def test_hive_folders_of_booleans(in_sql):
    write("rows/x=False/0.parquet", id=[1])
    write("rows/x=True/0.parquet", id=[2])
    tree = lookup(["true", "false"], pl.Boolean)
    assert in_sql(tree, "rows/*/*.parquet") == in_batch(tree, "rows/*/*.parquet") == [2, 1]


@pytest.mark.parametrize("tree", [stump(threshold=0.75), stump(pl.Int64, 1), lookup("1", pl.Int64)])
def test_hive_folders_of_fractions_are_text_to_duckdb(in_sql, tree):
    write("rows/x=0.5/0.parquet", id=[1])
    write("rows/x=1.4/0.parquet", id=[2])
    with pytest.raises(duckdb.BinderException, match="VARCHAR"):
        in_sql(tree, "rows/*/*.parquet")


@pytest.mark.parametrize(
    "table",
    [
        "x=9/rows.parquet",
        ["x=9/rows.parquet"],
        "read_parquet('x=9/rows.parquet')",
        "x=9/*.parquet",
        "x=9/**/rows.parquet",
    ],
    ids=str,
)
def test_a_folder_above_the_named_file_is_no_column(in_sql, table):
    write("x=9/rows.parquet", x=[1.0, 7.0])
    assert in_sql(stump(), table) == in_batch(stump(), "x=9/rows.parquet") == ["a", "b"]


def test_a_saved_tree_below_such_a_folder(con, nodes):
    write("depth=0/rows.parquet", x=[7.0], depth=[3])
    stump().save("depth=0/tree.parquet")
    query = stump().to_sql("depth=0/rows.parquet", nodes=nodes and "depth=0/tree.parquet")
    assert con.sql(query).fetchall() == [(7.0, 3, "b")]


def test_a_file_whose_name_looks_like_a_pattern(in_sql):
    write("t1.parquet", x=[1.0])
    write("t[1].parquet", x=[7.0])
    assert in_sql(stump(), "./t[1].parquet") == in_batch(stump(), "t[1].parquet") == ["b"]


def test_a_csv_of_codes(con, in_sql):
    Path("rows.csv").write_text("x\n1.10\n1.1\n")
    tree = lookup(["1.10", "1.1"])
    with pytest.raises(OptionError, match=r"guess the types.*pe\.score"):
        in_sql(tree, "rows.csv")
    con.read_csv("rows.csv").create_view("rows")
    with pytest.raises(duckdb.BinderException, match="DOUBLE"):
        in_sql(tree)
    clause = "read_csv('rows.csv', types = {'x': 'VARCHAR'})"
    assert in_sql(tree, None, from_clause=clause) == in_batch(tree, "rows.csv") == [1, 2]


def test_a_float32_tree_on_a_csv(con, in_sql):
    tree = stump(pl.Float32, pl.Series([0.7], dtype=pl.Float32)[0])
    Path("rows.csv").write_text("x\n0.6\n0.7\n0.8\n")
    con.read_csv("rows.csv").create_view("rows")
    with pytest.raises(duckdb.Error, match="cast its column to FLOAT"):
        in_sql(tree)
    clause = "(SELECT x::FLOAT AS x FROM rows)"
    assert in_sql(tree, None, from_clause=clause) == in_batch(tree, "rows.csv") == ["a", "a", "b"]
    assert in_sql(tree, None, from_clause="rows WHERE x <> 0.7") == ["a", "b"]
    assert in_sql(tree, doubles="x") == ["a", "b", "b"]
