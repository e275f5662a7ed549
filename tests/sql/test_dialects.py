"""The CASE form run on SQLite and PostgreSQL, and parsed for the other dialects."""

import glob
import math
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from random import Random

import polars as pl
import pytest
import sqlglot

from plentropy.errors import ColumnError, LimitError, OptionError
from plentropy.nodes.conditions import Condition
from plentropy.sql.dialects import DIALECTS
from tests.sql.agreement import assert_scores
from tests.sql.oracle import expected_scores
from tests.sql.tables import LABELS, POOLS, node, random_table, random_tree, tree_of
from tests.sql.test_large_trees import balanced, chain
from tests.sql.test_queries import stump

COLUMN_TYPES = {
    "Float64": "DOUBLE PRECISION",
    "Float32": "REAL",
    "Int8": "SMALLINT",
    "Int32": "INTEGER",
    "Int64": "BIGINT",
    "Boolean": "BOOLEAN",
    "String": "TEXT",
    "many Strings": "TEXT",
    "Date": "DATE",
    "Datetime ms None": "TIMESTAMP",
    "Datetime us None": "TIMESTAMP",
}
POSTGRES_TYPES = {
    **COLUMN_TYPES,
    "UInt64": "NUMERIC",
    "Decimal": "NUMERIC",
    "fine Decimal": "NUMERIC",
    "Datetime us America/New_York": "TIMESTAMPTZ",
}


@pytest.fixture(scope="module")
def postgres():
    """A connection to a throwaway server on loopback."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    psycopg = pytest.importorskip("psycopg")
    # PostgreSQL refuses to run as root, and pytest's own folders admit no other user.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port, password = probe.getsockname()[1], os.urandom(16).hex()
        probe.close()

        def run(program, *arguments):
            command = [os.path.join(os.path.dirname(found[-1]), program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        with open(os.path.join(folder, "password"), "w") as file:
            file.write(password)
        if user:
            shutil.chown(file.name, user)
        run(
            "initdb",
            "-U",
            "test",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c jit=off -c TimeZone=Pacific/Chatham"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        try:
            address = {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
            with psycopg.connect(**address, user="test", password=password, autocommit=True) as con:
                yield con
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def sqlite():
    with closing(sqlite3.connect(":memory:")) as con:
        yield con


def check(con, dialect, tree, frame, types):
    """Load `frame`, whose first column is `id`, and hold the query's rows to the oracle."""
    quoted = ['"' + name.replace('"', '""') + '"' for name in frame.columns]
    columns = ", ".join(map(" ".join, zip(quoted, ["INTEGER", *types], strict=True)))
    con.execute('DROP TABLE IF EXISTS "my rows"')
    con.execute(f'CREATE TABLE "my rows" ({columns})')
    marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * frame.width)
    # SQLite keeps dates as ISO text.
    rows = [
        [v.isoformat() if dialect == "sqlite" and hasattr(v, "isoformat") else v for v in row]
        for row in frame.rows()
    ]
    con.cursor().executemany(f'INSERT INTO "my rows" VALUES ({marks})', rows)
    query = tree.to_sql("my rows", dialect=dialect, probabilities=bool(tree.classes), node_id=True)
    cursor = con.execute(query + "\nORDER BY id")
    names = [column[0] for column in cursor.description][frame.width :]
    found = pl.DataFrame([row[frame.width :] for row in cursor], names, orient="row")
    if tree.classes:
        texts = pl.Series(tree.classes).cast(pl.String)
        found = found.with_columns(probability=pl.struct(f"probability_{text}" for text in texts))
    assert_scores(found, expected_scores(tree.nodes, frame), dialect)


def random_case(pool, blends):
    random = Random(f"{pool} {blends}")
    frame = random_table(random, [POOLS[pool]] * 2 + [POOLS["Float64"]], 60)
    labels = random.choice([*LABELS, pl.Float64()])
    return random_tree(random, frame, labels, depth=4, blends=blends), frame


@pytest.mark.parametrize("blends", [False, True])
@pytest.mark.parametrize(
    ("dialect", "pool"),
    [
        *(("sqlite", pool) for pool in COLUMN_TYPES),
        *(("postgres", pool) for pool in POSTGRES_TYPES),
    ],
)
def test_random_trees(dialect, pool, blends, request):
    types = [POSTGRES_TYPES[pool]] * 2 + ["DOUBLE PRECISION"]
    check(request.getfixturevalue(dialect), dialect, *random_case(pool, blends), types)


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_thresholds_are_read_to_the_last_bit(dialect, request):
    random = Random(0)
    thresholds = sorted(random.random() * 10 ** random.randint(-30, 30) for _ in range(200))
    below = node([0.0, 1.0])
    for threshold in reversed(thresholds):
        below.condition = Condition("x", pl.Float64(), ">", threshold, missing_share=1.0)
        leaf = node([1.0, 0.0], Condition("x", pl.Float64(), "<=", threshold))
        below = node([0.5, 0.5], None, [leaf, below])
    values = [*thresholds, *(math.nextafter(each, math.inf) for each in thresholds)]
    frame = pl.DataFrame({"id": range(len(values)), "x": values})
    con = request.getfixturevalue(dialect)
    check(con, dialect, tree_of(below, LABELS[0]), frame, ["DOUBLE PRECISION"])


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_deep_trees_run_up_to_the_limit(dialect, request):
    frame = pl.DataFrame({"id": range(4), "x": [0, 39, 1999, None]})
    for tree in (chain(40, 0.1), chain(2000, 0.0), tree_of(balanced(0, 4095), LABELS[0])):
        check(request.getfixturevalue(dialect), dialect, tree, frame, ["BIGINT"])
    with pytest.raises(LimitError, match="join form"):
        chain(41, 0.1).to_sql("rows", dialect=dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_reads_back_the_names_and_categories(dialect):
    tree, _ = random_case("String", True)
    query = sqlglot.parse_one(tree.to_sql("a.b", dialect=dialect), dialect)
    texts = {each.name for each in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert set(tree.nodes["categories"].explode().drop_nulls()) <= texts
    assert set(tree.features) <= {each.name for each in query.find_all(sqlglot.exp.Column)}


@pytest.mark.parametrize(
    ("dialect", "test"),
    [("bigquery", "IS_NAN(`x`)"), ("spark", "ISNAN(`x`)"), ("snowflake", "= CAST('NaN' AS")],
)
def test_a_dialect_uses_its_own_nan_test(dialect, test):
    assert test in stump().to_sql("rows", dialect=dialect)


def test_refusals():
    with pytest.raises(OptionError, match=r"dialect must be one of.*postgres"):
        stump().to_sql("rows", dialect="postgresql")
    with pytest.raises(OptionError, match="no time zones"):
        stump(pl.Datetime("us", "UTC"), 0).to_sql("rows", dialect="sqlite")
    with pytest.raises(OptionError, match="NUL"):
        stump(labels=["a\0", "b"]).to_sql("rows", dialect="postgres")
    with pytest.raises(ColumnError, match="repeat the column 'Prediction'"):
        stump(name="Prediction").to_sql("rows", dialect="postgres")
