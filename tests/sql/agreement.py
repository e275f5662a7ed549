"""Score one table by every route, and hold each to the oracle."""

from contextlib import contextmanager
from functools import cache
from itertools import count

import duckdb
import polars as pl
import pytest

import plentropy as pe
from tests.sql.oracle import expected_scores

_NUMBERS = count()


@cache
def _database():
    """Opening a database costs far more than attaching one."""
    return duckdb.connect(config={"threads": 1})


@contextmanager
def connection():
    """An empty catalog far from UTC, so that a comparison that follows its time zone fails."""
    name = f"test_{next(_NUMBERS)}"
    with _database().cursor() as con:
        con.execute(f"ATTACH ':memory:' AS {name}; USE {name}; SET TimeZone = 'Pacific/Chatham'")
        yield con
    _database().execute(f"DETACH {name}")


def result(con, query):
    """A relation would plan the query more than once."""
    return con.execute(f"CREATE OR REPLACE TEMP TABLE found AS {query}").table("found").pl()


def assert_scores(found, expected, route):
    """`found` is a frame of prediction, perhaps probability, and node_id."""
    predictions, probabilities, node_ids = map(list, zip(*expected, strict=True))
    assert found["node_id"].to_list() == node_ids, route
    if probabilities[0] is None:
        relative = 1e-6 if found["prediction"].dtype == pl.Float32 else 1e-9
        assert found["prediction"].to_list() == pytest.approx(predictions, relative, 1e-9), route
        return
    assert found["prediction"].to_list() == predictions, route
    flat = [value for row in found["probability"].struct.unnest().rows() for value in row]
    assert flat == pytest.approx([p for row in probabilities for p in row], abs=1e-9), route


def assert_explanations(found, expected):
    assert found["reasons"].to_list() == expected["reasons"].to_list()
    parts, due = (each["contributions"].struct.unnest().to_numpy() for each in (found, expected))
    assert parts == pytest.approx(due, abs=1e-9)


def in_polars(tree, frame):
    wanted = [tree.predict(), tree.node_id(), *([tree.predict_proba()] if tree.classes else [])]
    return frame.select(wanted)


def in_duckdb(con, tree, table, **options):
    query = tree.to_sql(table, probabilities=tree.classes is not None, node_id=True, **options)
    outputs = "prediction, node_id" + ", probability" * (tree.classes is not None)
    return result(con, f"SELECT {outputs} FROM ({query})")


def agreed_scores(tree, frame, folder, *, arrow=False, case=True, expected=None, **options):
    """Check expression, reloaded file, CASE and join on every row, in order. Return the scores."""
    expected = expected or expected_scores(tree.nodes, frame)
    tree.save(folder / "tree.parquet")
    frame.write_parquet(folder / "rows.parquet")
    reloaded = pe.load(folder / "tree.parquet")
    scores = in_polars(tree, frame)
    with connection() as con:
        con.read_parquet(str(folder / "tree.parquet")).create_view("tree")
        con.read_parquet(str(folder / "rows.parquet")).create_view("parquet")
        if arrow:
            con.register("arrow", frame.to_arrow())
        for table in ["parquet", *["arrow"] * arrow]:
            for nodes in ["tree", *[None] * case]:
                found = in_duckdb(con, reloaded, table, nodes=nodes, **options)
                assert_scores(found, expected, f"{'join' if nodes else 'CASE'} on {table}")
                if not isinstance(scores["prediction"].dtype, pl.Enum | pl.Categorical):
                    assert found["prediction"].dtype == scores["prediction"].dtype
                if tree.classes:
                    assert found["probability"].dtype == scores["probability"].dtype
    assert_scores(scores, expected, "expression")
    assert_scores(in_polars(reloaded, frame), expected, "reloaded expression")
    return scores
