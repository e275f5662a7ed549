"""`split_query` is a plain Polars plan, and `fuse=False` runs it once for each node."""

import re

import polars as pl
import pytest

import plentropy as pe
from plentropy.grow.query import unfused
from tests.grow.oracle import assert_same_tree, random_table

COUNTS = {"criterion": "poisson", "exposure": "w"}
CASES = [
    (3, {"criterion": "gini", "prune": "none", "min_samples_leaf": 20}),
    (3, {"weight": "w", "count": "n", "class_weight": "balanced", "categorical": "i"}),
    (2, {"monotone": {"f": -1, "c": 1}, "positive": "k0", "ordered": {"c": list("tqspr")}}),
    (3, {"algorithm": "id3", "class_weight": {"k1": 3}, "min_gain": 0.01}),
    (2, {"algorithm": "id3", "criterion": "gain_ratio"}),
    (3, {"algorithm": "c45", "weight": "w", "count": "n"}),
    (0, {"weight": "w", "monotone": {"f": 1}}),
    (0, COUNTS),
]


def table_for(classes, options):
    table = random_table(10, rows=300, classes=classes, missing=0.1)
    return (
        table.with_columns((pl.col("y").clip(0) * pl.col("w")).round())
        if options is COUNTS
        else table
    )


def python_in(query):
    plans = query.explain(optimized=False), query.explain(engine="in-memory")
    return [word for plan in plans for word in re.findall(r"PYTHON|OPAQUE|udf|map_\w+", plan)]


def test_python_in_a_plan_would_be_seen():
    frame = pl.LazyFrame({"x": [1]})
    assert python_in(frame.map_batches(lambda each: each))
    assert python_in(frame.select(pl.col("x").map_batches(abs, pl.Int64)))


@pytest.mark.parametrize(("classes", "options"), CASES)
def test_the_plan_holds_no_python_and_chooses_the_root(classes, options, tmp_path):
    table_for(classes, options).write_parquet(path := tmp_path / "rows.parquet")
    query = pe.split_query(pl.scan_parquet(path), "y", features=list("ficzb"), **options)
    assert python_in(query) == [] and "Parquet SCAN" in query.explain(optimized=False)
    best = query.collect().row(0, named=True)
    nodes = pe.fit(path, "y", features=list("ficzb"), **options).nodes
    assert best["chosen"]
    assert (best["feature"], best["gain"], best["threshold"]) == pytest.approx(
        (nodes["split_feature"][0], nodes["gain"][0], nodes["threshold"][1])
    )


@pytest.mark.parametrize(("classes", "options"), [CASES[2], CASES[5], CASES[7]])
def test_any_nodes_query_chooses_its_split(classes, options):
    table = table_for(classes, options)
    options = options | ({"prune": "none", "max_depth": 3} if options is COUNTS else {})
    tree = pe.fit(table, "y", features=list("ficzb"), **options)
    node = tree.nodes.filter(~pl.col("is_leaf")).row(-1, named=True)
    query = tree.split_query(table.lazy(), node["node_id"])
    best = query.collect().row(0, named=True)
    assert node["depth"] > 0 and python_in(query) == []
    assert (best["feature"], best["gain"]) == pytest.approx((node["split_feature"], node["gain"]))


def test_unfused_runs_one_query_for_each_node_and_never_holds_the_rows(monkeypatch, tmp_path):
    table = random_table(3, rows=3_000, missing=0.1).select("i", "c", "y")
    table.write_parquet(path := tmp_path / "rows.parquet")
    options = {"prune": "none", "max_depth": 2}
    fused, queries, heights = pe.fit(table, "y", **options), [], []
    query, collect = unfused.split_query, pl.LazyFrame.collect

    def noted_query(*arguments):
        queries.append(query(*arguments))
        return queries[-1]

    def noted_collect(*arguments, **keywords):
        heights.append((frame := collect(*arguments, **keywords)).height)
        return frame

    monkeypatch.setattr(unfused, "split_query", noted_query)
    monkeypatch.setattr(unfused, "encode", None)
    monkeypatch.setattr(pl.LazyFrame, "collect", noted_collect)
    tree = pe.fit(path, "y", fuse=False, memory_limit="200kB", **options)
    assert max(heights) < 500
    monkeypatch.undo()
    assert_same_tree(tree, fused)
    assert len(queries) == (~tree.nodes["is_leaf"]).sum() == 3
    assert all("Parquet SCAN" in each.explain(optimized=False) for each in queries)
    assert not any(map(python_in, queries))
