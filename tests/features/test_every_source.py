"""Every function of whole tables gives, from any source, what it gives for the rows in memory."""

import os
import subprocess
import sys

import deltalake
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe

RANDOM = np.random.default_rng(0)
ALL = pl.DataFrame(
    {
        "x": RANDOM.integers(0, 400, 300) / 8 + 0.0625,
        "kind": RANDOM.choice(list("abc"), 300),
        "luck": RANDOM.random(300),
    }
).select(
    "x",
    "kind",
    y=pl.when(pl.col("luck") * 50 < pl.col("x") + 15 * (pl.col("kind") == "a"))
    .then(pl.lit("yes"))
    .otherwise(pl.lit("no")),
)
LIVE = "x < 40"
ROWS = ALL.filter(pl.sql_expr(LIVE))


def scored(model, data):
    pe.score(model, data, "scores.parquet", keep=ALL.columns, probabilities=True)
    scores = pl.read_parquet("scores.parquet")
    os.remove("scores.parquet")
    return scores


CALLS = {
    "rank": lambda _, data: pe.rank_features(data, "y"),
    "select": lambda _, data: pe.select_features(data, "y", 2),
    "profile": lambda _, data: pe.profile(data),
    "matrix": lambda _, data: pe.mutual_information_matrix(data),
    "discretize": lambda _, data: pe.discretize(data, "y", max_bins=3).table,
    "refit": lambda _, data: pe.discretize(ALL, "y").refit(data).table,
    "quantiles": lambda _, data: pe.quantile_bins(data).table,
    "drift from": lambda _, data: pe.drift(data, ALL),
    "drift to": lambda _, data: pe.drift(ALL, data),
    "huffman": lambda _, data: pe.huffman(data, "kind").table,
    "evaluate": lambda tree, data: tree.evaluate(data, over="kind"),
    "gains": lambda tree, data: tree.gains(data),
    "calibration": lambda tree, data: tree.calibration(data),
    "importances": lambda tree, data: tree.importances(data, repeats=1),
    "compare": lambda tree, data: pe.compare(tree, tree.relabel(cutoff=0.9), data),
    "score": scored,
}


def database():
    with duckdb.connect("shop.duckdb") as connection:
        connection.register("given", ALL.to_arrow())
        connection.sql("CREATE TABLE every AS FROM given")
        connection.sql(f"CREATE TABLE live AS FROM given WHERE {LIVE}")
    return "shop.duckdb"


def sheet():
    ROWS.write_excel("book.xlsx", worksheet="loans")
    return pe.Excel("book.xlsx", sheet="loans")


def chosen_lines():
    ALL.write_csv("all.csv")
    return pe.Where("all.csv", LIVE)


def delta():
    ALL.write_delta("lake")
    deltalake.DeltaTable("lake").delete(f"NOT ({LIVE})")
    return "lake"


def stored_index():
    ALL.to_pandas().query(LIVE).to_parquet("filtered.parquet")
    return "filtered.parquet"


SOURCES = {
    "DuckDB table": lambda: pe.DuckDB(database(), table="live"),
    "DuckDB query": lambda: pe.DuckDB(database(), sql=f"FROM every WHERE {LIVE}"),
    "DuckDB relation": lambda: duckdb.connect().from_arrow(ALL.to_arrow()).filter(LIVE),
    "Excel": sheet,
    "Where": chosen_lines,
    "Delta": delta,
    "pandas": lambda: ALL.to_pandas().query(LIVE),
    "pandas' Parquet": stored_index,
}


@pytest.fixture(scope="module")
def tree():
    return pe.fit(ALL, "y", max_depth=3, prune="none")


@pytest.fixture(scope="module")
def in_memory():
    return {}


@pytest.mark.parametrize("source", SOURCES)
def test_every_function_reads_the_source(source, tree, in_memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = SOURCES[source]()
    for name, call in CALLS.items():
        if name not in in_memory:
            in_memory[name] = call(tree, ROWS).lazy().collect()
        assert_frame_equal(call(tree, data).lazy().collect(), in_memory[name], rel_tol=1e-9)


def test_a_column_that_cannot_be_read_stops_only_what_uses_it(tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = ROWS.to_pandas().assign(odd=[(1, "a", b"b")[n % 3] for n in range(ROWS.height)])
    for name in "evaluate", "compare", "score", "huffman":
        assert_frame_equal(CALLS[name](tree, data), CALLS[name](tree, ROWS))
    with pytest.warns(UserWarning, match="Left out 'odd'"):
        assert_frame_equal(
            pe.rank_features(data, "y").collect(), pe.rank_features(ROWS, "y").collect()
        )
    with pytest.raises(pe.ColumnError, match="'odd'"):
        pe.rank_features(data, "y", features="odd").collect()
    with pytest.raises(pe.ColumnError, match="Cannot copy 'odd'"):
        pe.score(tree, data, "scores.parquet")


def test_the_categoricals_of_pandas_keep_their_meaning():
    risk = pd.Categorical(["low"] * 20 + ["high"] * 10, ["low", "high"], ordered=True)
    data = pd.DataFrame({"store": pd.Categorical([1, 3] * 10 + [2] * 10), "risk": risk})
    bins = pe.discretize(data, "risk").table.filter(pl.col("count") > 0)
    assert dict(bins.select("condition", "rate").rows()) == {"store in (1, 3)": 0, "store = 2": 1}


IN_GROUPS = """
import duckdb, numpy as np, polars as pl, plentropy as pe

x, c, y = np.random.default_rng(0).integers(0, [[500], [5], [2]], (3, 210_000))
rows = pl.DataFrame({"x": x / 7, "c": c, "y": y}).cast({"c": pl.String})
rows.write_parquet("rows.parquet")
rows[:5_000].write_csv("rows.csv")
with duckdb.connect("rows.duckdb") as connection:
    connection.sql("CREATE TABLE t AS FROM 'rows.csv'")
tree = pe.fit(rows[:500], "y", max_depth=4, prune="none")
sources = [
    rows,
    pe.Where("rows.parquet", "x >= 0"),
    pe.Csv("rows.csv", text=["c"]),
    pe.DuckDB("rows.duckdb", sql="SELECT x, c::VARCHAR AS c, y FROM t"),
]

def work(group):
    data = sources[group[0]]
    bins = pe.discretize(data, "y", max_bins=3)
    tables = [
        pe.profile(data, exclude="x"),
        pe.rank_features(data, "y"),
        pe.select_features(data, "y", 2),
        pe.mutual_information_matrix(data, exclude="x"),
        pe.drift(pe.quantile_bins(data), data),
        rows.select(bins.apply_all(to="woe")).select(pe.adjusted_gain("x", by="c")),
        pe.huffman(data, "c").table,
        tree.evaluate(data),
        tree.gains(data, bins=1),
        pe.compare(tree, tree, data),
    ]
    pe.score(tree, data, f"{group[0]}.parquet", keep=[])
    return sum(table.lazy().collect().height for table in tables)

groups = pl.select(g=pl.int_range(700_000) % 4).with_columns(source="g")
each = pl.col("source").map_batches(work, pl.Int64, returns_scalar=True)
print(groups.group_by("g").agg(each)["source"].to_list())
"""


def test_every_function_works_inside_a_group_by(tmp_path):
    """There the callers hold all of Polars' threads, so waiting for another would never end."""
    done = subprocess.run(
        [sys.executable, "-c", IN_GROUPS],
        env={**os.environ, "POLARS_MAX_THREADS": "2"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.stdout == "[20, 20, 20, 20]\n", done.stderr
