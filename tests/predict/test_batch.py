import dataclasses
import json
import math

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plentropy.errors import BrokenFeedError, ColumnError, DataError, OptionError
from plentropy.fitting import fit
from plentropy.io.sources import Csv
from plentropy.nodes.conditions import Condition
from plentropy.predict.batch import duckdb_engine
from plentropy.scoring import score
from tests.predict.oracle import cut, node, random_rows, random_tree, tree_of
from tests.predict.test_expression import EITHER_SIDE, categories

EVERYTHING = {"probabilities": True, "node_id": True, "rule": True, "tree_id": True}
STUMP = tree_of(cut("x", pl.Float64(), 0.5, training_missing=0.01))
ROWS = pl.DataFrame({"id": [1, 2, 3], "x": [0.0, 1.0, None]})


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["polars", "duckdb", "duckdb by join"])
def engine(request, monkeypatch):
    if request.param.endswith("join"):
        monkeypatch.setattr(duckdb_engine, "CASE_NODES", 0)
    return request.param.split()[0]


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def write_partitions(folder, frame=ROWS):
    for name in ("day=01/site=a%2Fb/0", "day=01/site=a%2Fb/1", "day=02/site=c/0"):
        frame.write_parquet(folder / f"{name}.parquet", mkdir=True)


@pytest.mark.parametrize(
    "options", [{}, {"spread": True}, {"spread": True, "regression": True}, {"depth": 0}], ids=str
)
def test_a_file_holds_what_the_expressions_give(options, engine):
    _, tree = random_tree(5, **{"depth": 3, **options})
    frame = random_rows(1, 300).with_row_index("id")
    frame.write_parquet("in.parquet", row_group_size=100)
    asked = {**EVERYTHING, "probabilities": tree.classes is not None}
    summary = score(tree, "in.parquet", "out.parquet", engine=engine, **asked)
    want = frame.with_columns(
        tree.predict(),
        *([tree.predict_proba()] if tree.classes else []),
        tree.node_id(),
        tree.rule(),
        tree_id=pl.lit(tree.tree_id),
    )
    assert_frame_equal(pl.read_parquet("out.parquet"), want, rel_tol=1e-12)
    assert summary.rows == score(tree, frame, "out.parquet", keep=[], engine=engine).rows == 300
    assert_frame_equal(pl.read_parquet("out.parquet"), want.select("prediction"), rel_tol=1e-12)


@pytest.mark.parametrize(("trained", "threshold", "values"), EITHER_SIDE)
def test_retyped_features_stay_exact(trained, threshold, values, engine):
    frame = pl.DataFrame({"x": pl.concat([values, values.clear(1)])})
    score(tree_of(cut("x", trained, threshold, (1.0, 0.0))), frame, "out.parquet", engine=engine)
    want = frame.with_columns(prediction=pl.Series(["a", "b", "a"]))
    assert_frame_equal(pl.read_parquet("out.parquet"), want)


def test_names_that_sql_would_confuse(engine):
    tree = tree_of(cut("K", pl.Int64(), 1.5), ["A", "a"], options={"features": ["k", "K"]})
    frame = pl.DataFrame({"k": [9, 0], "K": [1, 2]})
    score(tree, frame, "out.parquet", engine=engine, probabilities=True)
    assert pl.read_parquet("out.parquet").rows() == [
        (9, 1, "A", {"A": 1.0, "a": 0.0}),
        (0, 2, "a", {"A": 0.0, "a": 1.0}),
    ]


def test_rows_keep_their_order_across_many_batches(engine):
    frame = pl.select(id=pl.int_range(300_000)).with_columns(x=(pl.col("id") % 2).cast(pl.Float64))
    frame.write_parquet("in.parquet", row_group_size=20_000)
    score(STUMP, "in.parquet", "out.parquet", engine=engine, keep="id")
    want = frame.select("id", prediction=pl.col("x").replace_strict({0.0: "a", 1.0: "b"}))
    assert_frame_equal(pl.read_parquet("out.parquet"), want)


def test_the_summary_counts_missing_and_unseen_values(engine):
    root = categories(pl.String(), ["oak"], ["elm"], shares=(0.5, 0.5))
    root.children[0].children = cut("z", pl.Float64(), 0.5).children
    frame = pl.DataFrame({"x": ["oak", "fir", "ash", None], "z": [math.nan, None, 1.0, 1.0]})
    summary = score(tree_of(root), frame, "out.parquet", engine=engine)
    assert (summary.missing, summary.unseen) == ({"z": 2, "x": 1}, {"x": 2})
    assert "Unseen categories: 'x' 2 (50.0%)" in str(summary)
    assert json.loads(json.dumps(dataclasses.asdict(summary)))["rows"] == 4


@pytest.mark.parametrize(
    ("name", "read"),
    [("o.csv", pl.read_csv), ("o.arrow", pl.read_ipc), ("o.jsonl", pl.read_ndjson)],
)
def test_the_suffix_chooses_the_format(name, read):
    score(STUMP, ROWS, name, keep="id", probabilities=True)
    got = read(name)
    if name.endswith("csv"):
        assert got.columns == ["id", "prediction", "probability_a", "probability_b"]
    else:
        got = got.unnest("probability")
    assert got.rows() == [(1, "a", 1, 0), (2, "b", 0, 1), (3, "b", 0, 1)]


def test_a_partitioned_output_has_the_inputs_layout(tmp_path, engine):
    write_partitions(tmp_path / "k=1" / "in")
    by_site = [Condition("site", pl.String(), "=", None, [site]) for site in ("a/b", "c")]
    tree = tree_of(node(children=[node(by_site[0], (1, 0)), node(by_site[1], (0, 1))]))
    for _ in range(2):
        summary = score(tree, "k=1/in", "out", partitioned=True, engine=engine)
    assert (summary.rows, summary.files) == (9, 3)
    labels = {
        "day=01/site=a%2Fb/part-00000.parquet": "a",
        "day=01/site=a%2Fb/part-00001.parquet": "a",
        "day=02/site=c/part-00000.parquet": "b",
    }
    assert {name for name, data in contents(tmp_path / "out").items() if data} == set(labels)
    for name, label in labels.items():
        got = pl.read_parquet(f"out/{name}", hive_partitioning=False)
        assert_frame_equal(got, ROWS.with_columns(prediction=pl.lit(label)))


def test_text_partitions_get_one_schema(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.csv").write_text("note;x\n1;0\n")
    (tmp_path / "in/2.csv").write_text("note;x\nlate;0,75\n")
    score(STUMP, Csv("in", decimal_comma=True), "out", partitioned=True)
    assert pl.read_parquet("out").rows() == [("1", 0.0, "a"), ("late", 0.75, "b")]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"output": "in/day=02/site=c/0.parquet"}, DataError, "would overwrite the input"),
        ({"output": "link.parquet"}, DataError, "would overwrite the input"),
        ({"output": "tree.parquet"}, DataError, "would overwrite the input"),
        ({"output": ".", "partitioned": True}, DataError, "would overwrite the input"),
        ({"output": "in/scores.parquet"}, DataError, "inside the input folder"),
        ({"output": "mine", "partitioned": True}, DataError, "not from an earlier scoring run"),
        ({"output": "mine"}, DataError, "not a plain file"),
        ({"output": "no/out.parquet"}, DataError, "does not exist"),
        ({"output": "out.xlsx"}, OptionError, "end its name with"),
        ({"data": ROWS.with_columns(prediction=1)}, ColumnError, "already has 'prediction'"),
        ({"data": ROWS.clear()}, DataError, "no rows"),
        ({"data": ROWS, "partitioned": True}, OptionError, "Give a path"),
        ({"replace_all": True}, OptionError, "Add partitioned=True"),
        ({"output": "-"}, DataError, "not standard output"),
        ({"data": "mine/*.parquet", "output": "mine/new.parquet"}, DataError, "matches the input"),
        ({"data": "in/**/0.*", "output": "in/day=02/0.csv"}, DataError, "matches the input"),
        ({"data": "m*/*", "output": "more", "partitioned": True}, DataError, "matches the input"),
        ({"keep": ["idd"]}, ColumnError, "did you mean 'id'"),
        ({"engine": "spark"}, OptionError, "engine must be"),
    ],
)
def test_a_refused_run_changes_nothing(arguments, error, message, tmp_path):
    write_partitions(tmp_path / "in")
    ROWS.write_parquet("mine/own.parquet", mkdir=True)
    (tmp_path / "link.parquet").symlink_to(tmp_path / "in/day=02/site=c/0.parquet")
    STUMP.save("tree.parquet")
    before = contents(tmp_path)
    with pytest.raises(error, match=message):
        score("tree.parquet", **{"data": "in", "output": "out.parquet", **arguments})
    assert contents(tmp_path) == before


def test_a_query_replaces_earlier_scores_but_not_its_own_input():
    ROWS.write_parquet("in.parquet")
    for _ in range(2):
        assert score(STUMP, pl.scan_parquet("in.parquet"), "out.parquet").rows == 3
    with pytest.raises(DataError, match="may be an input"):
        score(STUMP, pl.scan_parquet("in.parquet"), "in.parquet", keep=[])
    assert_frame_equal(pl.read_parquet("in.parquet"), ROWS)


def test_absent_and_retyped_columns_are_reported_together():
    _, tree = random_tree(5)
    frame = random_rows(0).drop("row").with_columns(pl.col("x").cast(pl.String))
    with pytest.raises(ColumnError, match=r"No column 'row'.* 'x' is String but was Float64"):
        score(tree, frame, "out.parquet")


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_broken_feed_spares_the_earlier_output(partitioned, tmp_path):
    write_partitions(tmp_path / "good")
    write_partitions(tmp_path / "bad", pl.DataFrame({"x": [1.0] + [math.nan] * 400}))
    score(STUMP, "good", "out", partitioned=partitioned)
    before = contents(tmp_path)
    with pytest.raises(
        BrokenFeedError, match=r"'x' is missing in 99.8% of 1,203 rows, against 1.0%"
    ):
        score(STUMP, "bad", "out", partitioned=partitioned)
    assert contents(tmp_path) == before
    summary = score(STUMP, "bad", "out", partitioned=partitioned, allow_broken_feed=True)
    assert summary.broken_features == ["x"]
    assert pl.read_parquet("out").height == 1203


def test_small_batches_and_sparse_features_are_not_broken():
    empty = pl.DataFrame({"x": [None] * 1000})
    assert score(STUMP, empty.head(999), "out").broken_features == []
    sparse = tree_of(cut("x", pl.Float64(), 0.5, training_missing=0.6))
    assert score(sparse, empty, "out").broken_features == []


def test_a_cluster_writes_what_one_process_does(tmp_path):
    distributed = pytest.importorskip("distributed")
    _, tree = random_tree(5, spread=True, depth=3)
    frame = random_rows(2)
    write_partitions(tmp_path / "in", frame)
    runs = [("in", {}), ("in", {"partitioned": True, "engine": "duckdb"}), (frame.lazy(), {})]

    def sizes_of_a_megabyte():
        from dask.sizeof import sizeof

        values = pl.Series(range(125_000))
        return [sizeof(each) for each in (values, values.to_frame(), ({"x": values}, None))]

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    local |= {"processes": False, "protocol": "tcp", "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        for number, (data, options) in enumerate(runs):
            here = score(tree, data, f"here{number}", **options, **EVERYTHING)
            there = score(tree, data, f"there{number}", client=client, **options, **EVERYTHING)
            assert dataclasses.replace(there, output=here.output) == here
            assert_frame_equal(pl.read_parquet(there.output), pl.read_parquet(here.output))
        sizes = client.submit(sizes_of_a_megabyte).result()
    assert all(1_000_000 <= size < 1_010_000 for size in sizes)
    assert not list(tmp_path.rglob(".plentropy-*"))


def test_quantiles_and_explanations_are_those_of_the_expressions(engine):
    frame = pl.DataFrame({"x": [None, *range(299)], "y": [n % 7 + n / 20 for n in range(300)]})
    tree = fit(frame, "y", max_depth=2)
    asked = {"quantiles": [0.05, 0.9], "contributions": True, "reasons": 2}
    score(tree, frame, "out.parquet", keep=[], engine=engine, **asked)
    levels = [tree.predict_quantile(q).alias(f"quantile_{q}") for q in (0.05, 0.9)]
    want = frame.select(tree.predict(), *levels, tree.contributions(), tree.reasons(2))
    assert_frame_equal(pl.read_parquet("out.parquet"), want, rel_tol=1e-12)
    score(tree, frame, "out.csv", keep=[], engine=engine, **asked)
    flat = want.select(
        pl.exclude("contributions", "reasons"),
        pl.col("contributions").struct.unnest().name.prefix("contribution_"),
        reason_1=pl.col("reasons").list.first(),
        reason_2=pl.lit(None, pl.String),
    )
    assert_frame_equal(pl.read_csv("out.csv"), flat, rel_tol=1e-12)


def test_spread_rows_get_blended_explanations_and_the_stored_cutoff(engine):
    _, tree = random_tree(5, depth=3, spread=True)
    tree, frame = tree.relabel(cutoff=0.25, positive=tree.classes[0]), random_rows(1, 300)
    score(tree, frame, "out.parquet", keep=[], engine=engine, contributions=True, reasons=1)
    want = frame.select(tree.predict(), tree.contributions(), tree.reasons(1))
    assert_frame_equal(pl.read_parquet("out.parquet"), want, rel_tol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reasons": 0}, "reasons must be a whole number"),
        ({"reasons": True}, "reasons must be a whole number"),
        ({"quantiles": 0.5}, "classes, which have no quantiles"),
        ({"positive": "a"}, "To change the labels, use relabel"),
        ({"reasons": 1, "positive": "z"}, "no class 'z'"),
    ],
)
def test_outputs_that_cannot_be_given_are_refused(options, message, tmp_path):
    with pytest.raises(OptionError, match=message):
        score(STUMP, ROWS, "out.csv", **options)
    assert not contents(tmp_path)
