"""Names, input columns and retyped inputs in both DuckDB forms."""

import datetime as dt
import math
import re
from decimal import Decimal
from random import Random

import duckdb
import polars as pl
import pytest

from plentropy.errors import ColumnError, OptionError
from plentropy.nodes.shape import conditions_of
from plentropy.sql.conditions import condition_sql
from plentropy.tree import table_of
from tests.sql.agreement import agreed_scores, assert_scores, connection
from tests.sql.oracle import expected_scores
from tests.sql.tables import LABELS, POOLS, Node, random_table, random_tree, stump, tree_of

FORMS = pytest.mark.parametrize("nodes", [None, "nodes"], ids=["CASE", "join"])


@pytest.fixture
def con():
    with connection() as con:
        con.register("nodes", stump().nodes)
        yield con


@FORMS
def test_rows_and_columns_come_back_as_they_were(nodes, con):
    rows = pl.DataFrame({"x": [9.0, 1.0, 9.0, 9.0, None], "tags": [[1], [], [1], [1], None]})
    con.register("rows", rows)
    found = con.sql(stump().to_sql("rows", nodes=nodes, probabilities=True, node_id=True)).pl()
    assert found.columns == ["x", "tags", "prediction", "probability", "node_id"]
    assert found.select("x", "tags").equals(rows)
    assert "".join(found["prediction"]) == "babba"
    con.register("empty", rows.clear())
    assert con.sql(stump().to_sql("empty", nodes=nodes)).pl().shape == (0, 3)


@FORMS
def test_an_earlier_score_is_replaced(nodes, con):
    con.register("rows", pl.DataFrame({"Prediction": ["old"], "x": [9.0], "node_id": [-1]}))
    assert con.sql(stump().to_sql("rows", nodes=nodes)).pl().rows(named=True) == [
        {"x": 9.0, "node_id": -1, "prediction": "b"}
    ]
    assert con.sql(stump().to_sql("rows", nodes=nodes, node_id=True)).pl().rows(named=True) == [
        {"x": 9.0, "prediction": "b", "node_id": 2}
    ]


@FORMS
@pytest.mark.parametrize("filler", [7, {"place": 1, "share": 2, "x": 3, "size": 4, "root": 5}])
def test_input_columns_named_like_any_word_of_the_query(nodes, filler, con):
    random = Random(3)
    frame = random_table(random, [POOLS["Int64"], POOLS["String"]], 30)
    tree = random_tree(random, frame, LABELS[0], depth=3, blends=True)
    query = tree.to_sql("rows", nodes=nodes, probabilities=True, node_id=True)
    words = set(re.findall(r"[a-z_]\w*", query.lower())) - set(frame.columns)
    words -= {"prediction", "probability", "node_id"}
    crowded = frame.hstack([pl.Series(word, [filler] * frame.height) for word in sorted(words)])
    con.register("nodes", tree.nodes)
    con.register("rows", crowded.to_arrow())
    found = con.sql(query).pl()
    assert found.columns[:-3] == crowded.columns
    assert_scores(found, expected_scores(tree.nodes, frame), "crowded")


@pytest.mark.parametrize("name", ["source", "root", "model", "input"])
def test_tables_named_like_parts_of_the_query(name, con):
    con.register("rows", pl.DataFrame({"x": [9.0]}))
    for table, nodes, copied in [(name, "nodes", "rows"), ("rows", name, "nodes")]:
        con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM {copied}")
        assert con.execute(stump().to_sql(table, nodes=nodes)).fetchall() == [(9.0, "b")]


@pytest.mark.parametrize(
    ("given", "created"),
    [
        ("sales.orders", "sales.orders"),
        ("memory.sales.orders", "sales.orders"),
        ('sales."a.b"', 'sales."a.b"'),
        ('"say ""a.b"""', '"say ""a.b"""'),
        (["sales", "a.b"], 'sales."a.b"'),
        (("a.b",), '"a.b"'),
        ("my orders; --", '"my orders; --"'),
    ],
)
def test_table_names(given, created):
    con = duckdb.connect().register("nodes", stump().nodes)
    con.execute(f"CREATE SCHEMA sales; CREATE TABLE {created} AS SELECT 9e0 AS x")
    con.execute("CREATE TABLE sales.tree AS FROM nodes")
    for nodes in (None, "sales.tree"):
        assert con.execute(stump().to_sql(given, nodes=nodes)).fetchall() == [(9.0, "b")]


@FORMS
@pytest.mark.parametrize("table", ["rows.parquet", "./rows.parquet", "read_parquet('r*.parquet')"])
def test_a_file_as_the_table(nodes, table, con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"x": [9.0, math.nan, 9.0]}).write_parquet("rows.parquet")
    query = stump().to_sql(table, nodes=nodes)
    assert "".join(con.sql(query).pl()["prediction"]) == "bab"
    assert con.sql(f"SELECT count(*) FROM ({query}) WHERE prediction = 'a'").fetchall() == [(1,)]


@pytest.mark.parametrize("name", ["", "a..b", "a.", '"a', '"a"b', "a.b.c.d", [], [""], [1], None])
def test_malformed_table_names_are_refused(name):
    with pytest.raises(OptionError, match="not a table name"):
        stump().to_sql(name)


def test_requests_that_sql_cannot_meet_are_refused():
    with pytest.raises(ColumnError, match="empty name"):
        stump(name="").to_sql("rows")
    with pytest.raises(ColumnError, match="'x', 'X' differ only by case"):
        stump(exclude=["X"]).to_sql("rows")
    with pytest.raises(OptionError, match="'A', 'a'"):
        stump(labels=["A", "a"]).to_sql("rows", probabilities=True)
    with pytest.raises(OptionError, match="regression"):
        tree_of(Node([1.5]), pl.Float64()).to_sql("rows", probabilities=True)
    with pytest.raises(OptionError, match="DuckDB alone"):
        stump().to_sql("rows", nodes="nodes", dialect="postgres")


NOON = dt.datetime(1970, 1, 2, 12)


@pytest.mark.parametrize(
    ("trained", "threshold", "given"),
    [
        (pl.Int64, 2.5, pl.Series([2, 3, None], dtype=pl.Int8)),
        (pl.Int64, 2.5, pl.Series([2.5, 2.6, math.nan])),
        (pl.Float64, 2.5, pl.Series([2, 3, None])),
        (pl.Float32, 0.5, pl.Series([0.5, math.nextafter(0.5, 1), math.nan])),
        (
            pl.Decimal(38, 2),
            Decimal("1.155"),
            pl.Series([Decimal("1.155"), Decimal("1.156"), None]),
        ),
        (pl.Date, 1, pl.Series([NOON, NOON + dt.timedelta(hours=12), None])),
        (pl.Datetime("us"), -2, pl.Series([-2000, -1999, None]).cast(pl.Datetime("ns"))),
        (
            pl.Datetime("ms", "UTC"),
            1,
            pl.Series([10**6, 10**6 + 1, None]).cast(pl.Datetime("ns", "CET")),
        ),
        (pl.Datetime("ns"), 1500, pl.Series([1, 2, None]).cast(pl.Datetime("us"))),
    ],
    ids=lambda each: str(getattr(each, "dtype", each)),
)
def test_harmless_changes_of_dtype(trained, threshold, given, tmp_path):
    scores = agreed_scores(
        stump(trained, threshold),
        pl.DataFrame({"x": given}),
        tmp_path,
        arrow=True,
        doubles=given.dtype == pl.Float64,
        expected=[("a", [1, 0], 1), ("b", [0, 1], 2), ("a", [1, 0], 1)],
    )
    assert "".join(scores["prediction"]) == "aba"


@pytest.mark.parametrize("seed", range(6))
def test_a_path_of_conditions_selects_the_rows_of_its_node(seed, con, tmp_path):
    random = Random(seed)
    frame = random_table(random, [POOLS["Float64"], *random.sample(list(POOLS.values()), 2)], 60)
    # A group of two rows often has one value beside a NaN, which statistics then hide.
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=2)
    rows = con.read_parquet(str(tmp_path / "rows.parquet"))
    tree = random_tree(random, frame, LABELS[0], depth=3, blends=seed % 2)
    stops = [node_id for *_, node_id in expected_scores(tree.nodes, frame)]
    conditions, paths = conditions_of(table_of(tree)), {0: ["true"]}
    for node_id, parent_id in tree.nodes.select("node_id", "parent_id").rows()[1:]:
        paths[node_id] = [*paths[parent_id], condition_sql(conditions[node_id - 1])]
    for node_id, path in paths.items():
        expected = [(row,) for row, stop in enumerate(stops) if paths[stop][: len(path)] == path]
        assert rows.filter(" AND ".join(path)).select("id").fetchall() == expected, node_id
