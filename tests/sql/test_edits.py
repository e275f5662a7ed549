"""A node table edited in DuckDB changes the join's scores, and loads to give the same ones."""

from random import Random

import duckdb
import polars as pl
import pytest

import plentropy as pe
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import assert_scores, connection, in_polars, result
from tests.sql.oracle import expected_scores
from tests.sql.tables import Node, random_sum, tree_of

BIG = 2**60
ROWS = pl.DataFrame(
    {
        "x": [1.0, 4.0, 4.0, 6.0, 6.0, None, 1.0],
        "c": ["oak", "elm", "fir", "oak", "oak", "elm", None],
        "n": [0, 0, 0, BIG + 1, BIG + 2, BIG + 2, 0],
    }
)
TREE = tree_of(
    Node(
        [0.4, 0.3, 0.3],
        children=[
            Node(
                [0.3, 0.6, 0.1],
                Condition("x", pl.Float64(), "<=", 5.0, missing_share=1.0),
                [
                    Node([1.0, 0.0, 0.0], Condition("c", pl.String(), "=", None, ["oak"], 1.0)),
                    Node([0.0, 1.0, 0.0], Condition("c", pl.String(), "=", None, ["elm"])),
                ],
            ),
            Node(
                [0.4, 0.0, 0.6],
                Condition("x", pl.Float64(), ">", 5.0),
                [
                    Node([1.0, 0.0, 0.0], Condition("n", pl.Int64(), "<=", BIG + 1, None, 1.0)),
                    Node([0.0, 0.0, 1.0], Condition("n", pl.Int64(), ">", BIG + 1)),
                ],
            ),
        ],
    ),
    pl.Series(["a", "b", "c"]),
)
QUERY = TREE.to_sql("rows", nodes="nodes", probabilities=True, node_id=True)
GROW = """
    UPDATE nodes SET is_leaf = false WHERE node_id = 3;
    INSERT INTO nodes SELECT * REPLACE (
        70 AS node_id, 3 AS parent_id, {depth} AS depth, 'x' AS feature, 'Float64' AS feature_dtype,
        '<=' AS operator, 2 AS threshold, NULL AS threshold_exact)
    FROM nodes WHERE node_id = 6
"""


@pytest.fixture
def con():
    with connection() as con:
        con.register("rows", ROWS)
        con.from_arrow(TREE.nodes.to_arrow()).create("nodes")
        yield con


@pytest.mark.parametrize(
    ("edit", "labels"),
    [
        ("UPDATE nodes SET rows = 0", "abbacba"),
        ("UPDATE nodes SET threshold = 3 WHERE parent_id = 0", "aaaacba"),
        ("UPDATE nodes SET threshold = 7 WHERE node_id = 2", "abbaaba"),
        ("UPDATE nodes SET threshold = 2e18 WHERE parent_id = 2", "abbaaba"),
        (f"UPDATE nodes SET threshold_exact = '{BIG}' WHERE parent_id = 2", "abbccba"),
        ("UPDATE nodes SET prediction = 'c' WHERE node_id = 4", "acbacca"),
        ("UPDATE nodes SET is_leaf = true WHERE node_id = 1", "bbbacbb"),
        ("DELETE FROM nodes WHERE node_id = 6", "abbacba"),
        ("DELETE FROM nodes WHERE node_id = 3", "bbbacbb"),
        ("DELETE FROM nodes WHERE depth = 2", "bbbccbb"),
        ("DELETE FROM nodes WHERE depth > 0", "aaaaaaa"),
        (
            "UPDATE nodes SET operator = 'in', categories = ['oak', 'fir'] WHERE node_id = 3",
            "abaacba",
        ),
        ("UPDATE nodes SET missing_share = 1 - missing_share WHERE parent_id = 0", "abbacca"),
        ("UPDATE nodes SET missing_share = node_id / 3 WHERE parent_id = 0", "abbacca"),
        ("UPDATE nodes SET missing_share = 0.1 WHERE parent_id = 1", "abbacbb"),
        ("UPDATE nodes SET node_id = node_id * 10, parent_id = parent_id * 10", "abbacba"),
        (
            "CREATE OR REPLACE TABLE nodes AS SELECT *, 1 AS cut FROM nodes ORDER BY node_id DESC",
            "abbacba",
        ),
        (GROW.format(depth=3), "cbbacbc"),
    ],
)
def test_edit(edit, labels, con, tmp_path):
    con.execute(edit)
    found = result(con, QUERY)
    assert "".join(found["prediction"]) == labels
    expected = expected_scores(con.table("nodes").pl(), ROWS)
    assert_scores(found, expected, "the query written before the edit")
    con.execute("COPY nodes TO ?", [str(tmp_path / "edited.parquet")])
    loaded = pe.load(tmp_path / "edited.parquet")
    assert_scores(in_polars(loaded, ROWS), expected, "the loaded table")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("UPDATE nodes SET feature = 'other' WHERE parent_id = 0", "not written for"),
        (
            "UPDATE nodes SET operator = '=', categories = ['1'] WHERE node_id = 5",
            "not written for",
        ),
        ("UPDATE nodes SET classes = ['c', 'b', 'a']", "other classes"),
        ("DELETE FROM nodes WHERE node_id = 0", "one root"),
        ("DELETE FROM nodes", "one root"),
        ("INSERT INTO nodes FROM nodes WHERE node_id = 6", "one row for each node_id"),
        (GROW.format(depth=2), "deeper than its depth column"),
    ],
)
def test_an_edit_that_the_query_cannot_follow_stops_it(edit, message, con):
    con.execute(edit)
    with pytest.raises(duckdb.Error, match=message):
        con.execute(QUERY).fetchall()


SUM = random_sum(Random(1), ROWS.with_row_index("id"), pl.Series(["a", "b", "c"]), depth=2)
SUM_QUERY = SUM.to_sql("rows", nodes="summands", probabilities=True, node_id=True)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE summands SET score = [0, 9, 0] WHERE tree = 2",
        "DELETE FROM summands WHERE tree IN (2, 6)",
        "UPDATE summands SET is_leaf = true WHERE depth = 0",
        "UPDATE summands SET cutoff = 0.01, positive = 'a' WHERE tree = 0",
        "UPDATE summands SET costs = [[0, 50, 50], [1, 0, 1], [1, 1, 0]] WHERE tree = 0",
    ],
)
def test_edit_of_a_sum(edit, con):
    con.from_arrow(SUM.nodes.to_arrow()).create("summands")
    edited = con.execute(edit).table("summands").pl()
    expected = expected_scores(edited, ROWS)
    assert expected != expected_scores(SUM.nodes, ROWS)
    assert_scores(result(con, SUM_QUERY), expected, "the query written before the edit")
    assert_scores(in_polars(pe.load(edited), ROWS), expected, "the loaded table")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("DELETE FROM summands WHERE tree = 0", "one root"),
        ("UPDATE summands SET tree = 2 WHERE tree = 4", "one root"),
        ("UPDATE summands SET score = NULL WHERE tree = 2", "another kind"),
        ("UPDATE summands SET missing_share = 0.5", "never spreads"),
        ("CREATE OR REPLACE TABLE summands AS FROM nodes", "another kind"),
    ],
)
def test_an_edit_of_a_sum_that_the_query_cannot_follow_stops_it(edit, message, con):
    con.from_arrow(SUM.nodes.to_arrow()).create("summands")
    with pytest.raises(duckdb.Error, match=message):
        con.execute(edit).execute(SUM_QUERY).fetchall()


def test_a_trees_query_stops_at_a_sum(con):
    con.execute("DROP TABLE nodes").from_arrow(SUM.nodes.to_arrow()).create("nodes")
    with pytest.raises(duckdb.Error, match="another kind"):
        con.execute(QUERY).fetchall()


def test_a_table_in_format_1_is_scored_and_viewed_as_it_is(con):
    later = "tree, score, mean, quantiles, forced, positive, cutoff, costs"
    con.execute(f"CREATE OR REPLACE TABLE nodes AS SELECT * EXCLUDE ({later}) FROM nodes")
    assert_scores(con.sql(QUERY).pl(), expected_scores(TREE.nodes, ROWS), "format 1")
    found = con.execute(pe.inspection_sql()).sql("SELECT rule FROM rules").pl()
    assert found["rule"].equals(TREE.rules()["rule"])
