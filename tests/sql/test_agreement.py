"""Expression, CASE, join and reloaded file give the oracle's answer on every row."""

from random import Random

import polars as pl
import pytest

import plentropy as pe
from plentropy.predict.batch import duckdb_engine
from tests.sql.agreement import agreed_scores, assert_scores
from tests.sql.oracle import expected_scores
from tests.sql.tables import (
    LABELS,
    PARQUET_ONLY,
    POOLS,
    RULES,
    random_model,
    random_sum,
    random_table,
    random_tree,
    with_rule,
)

EVERY_POOL = {**POOLS, **PARQUET_ONLY}
FITS = {
    "cart": {},
    "cart, pruned": {"prune": "auto"},
    "cart, gini, class weights": {"criterion": "gini", "class_weight": "balanced"},
    "cart, regression": {"task": "regression"},
    "cart, over": {"over": "group"},
    "cart, regression, over": {"task": "regression", "over": "group"},
    "id3": {"algorithm": "id3"},
    "id3, class weights, over": {"algorithm": "id3", "class_weight": "balanced", "over": "group"},
    "c45": {"algorithm": "c45"},
    "c45, pruned, class weights": {"algorithm": "c45", "prune": "auto", "class_weight": "balanced"},
}


@pytest.mark.parametrize("seed", range(GROUPS := 6))
def test_any_consistent_model_on_each_dtype(seed, tmp_path):
    """A sum has a tree for each column."""
    random = Random(seed)
    names = list(EVERY_POOL)[seed::GROUPS]
    frame = random_table(random, [EVERY_POOL[name] for name in names], 80)
    for kind in (("whole", "blended")[seed % 2], "sum"):
        labels = random.choice([*LABELS, pl.Float64(), pl.Float32()])
        model = random_model(random, frame, labels, kind, 4)
        scores = agreed_scores(model, frame, tmp_path)
    assert scores["node_id"].n_unique() > len(names)


def test_each_dtype_through_arrow(tmp_path):
    random = Random(0)
    frame = random_table(random, list(POOLS.values()), 80)
    agreed_scores(random_sum(random, frame, pl.Float64(), depth=2), frame, tmp_path, arrow=True)


@pytest.mark.parametrize("rule", RULES[1:])
@pytest.mark.parametrize("classes", [2, 4])
def test_label_rules_hold_for_blends_and_sums(classes, rule, tmp_path):
    random = Random(f"{classes} {rule}")
    frame = random_table(random, [POOLS["Int8"], POOLS["String"]], 80, missing=0.4)
    labels = pl.Series(range(classes))
    blended = random_tree(random, frame, labels, depth=3, blends=True)
    changed = 0
    for model in (blended, random_sum(random, frame, labels, depth=2)):
        scores = agreed_scores(with_rule(random, model, rule), frame, tmp_path)
        changed += (scores["prediction"] != frame.select(model.predict())["prediction"]).sum()
    assert changed


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (pl.col("signal") > 1, {"costs": {(True, False): 3}}),
        (pl.col("signal").cast(pl.String), {}),
        (pl.col("signal") * 0.7, {"max_depth": 1}),
        (pl.col("signal"), {"criterion": "poisson"}),
    ],
    ids=["two classes", "four classes", "regression", "poisson"],
)
def test_fitted_sums(target, options, tmp_path):
    frame = random_table(Random(0), [POOLS["Float64"], POOLS["String"], POOLS["Date"]], 300)
    ranks = (frame[name].alias("").rank("dense").fill_null(0) > 4 for name in frame.columns[1:])
    training = frame.drop("id").with_columns(signal=sum(each.cast(pl.Int64) for each in ranks))
    model = pe.fit_sum(training.with_columns(signal=target), "signal", max_splits=8, **options)
    assert model.nodes["tree"].max() > 1
    agreed_scores(model, frame, tmp_path)


@pytest.mark.parametrize("labels", [LABELS[0], LABELS[2], pl.Float64()], ids=["2", "3", "number"])
def test_a_sum_that_is_only_its_base(labels, tmp_path):
    random = Random(0)
    frame = random_table(random, [POOLS["Int8"]], 3)
    agreed_scores(pe.load(random_sum(random, frame, labels, depth=1).nodes[0]), frame, tmp_path)


@pytest.mark.parametrize("seed", range(len(FITS)))
def test_fitted_trees_on_random_tables(seed, tmp_path):
    random = Random(seed)
    options = {"prune": "none", "max_depth": 4, **list(FITS.values())[seed % len(FITS)]}
    names = list(EVERY_POOL)
    pools = [names[(3 * seed + step) % len(names)] for step in range(3)]
    frame = random_table(random, [EVERY_POOL[pool] for pool in pools], 200)
    features = frame.columns[1:]
    groups = POOLS[random.choice(["Int8", "Date", "String", "Boolean"])].head(4)
    frame = frame.with_columns(group=groups.sample(200, with_replacement=True, seed=seed))
    # The target follows the features, so that pruning leaves a tree.
    first, second = (frame[name].alias("").to_physical().rank("dense") for name in features[:2])
    signal = first.fill_null(0) % 3 + second.fill_null(1) % 2
    labels = random.choice(LABELS)
    is_regression = options.get("task") == "regression"
    target = signal * 0.7 if is_regression else labels.gather(signal % len(labels))
    # Later rows bring values, categories and groups that the fit never saw.
    training = frame.with_columns(y=target).filter(first.fill_null(0) != 4).head(130)
    tree = pe.fit(training, "y", features=features, **options)
    assert tree.nodes.height > 1
    agreed_scores(tree, frame, tmp_path)


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([0.5, 1.5]),
        pl.Series(["1.10", "2.25"]).cast(pl.Decimal(5, 2)),
        pl.Series([0, 19_000]).cast(pl.Date),
        pl.Series([1, 1001]).cast(pl.Datetime("ns")),
        pl.Series([1, 1001]).cast(pl.Time),
        pl.Series([1, 2**64 - 1], dtype=pl.UInt64),
        pl.Series(["only"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_dtype(labels, tmp_path):
    random = Random(1)
    frame = random_table(random, [POOLS["Float64"], POOLS["String"]], 30)
    agreed_scores(random_tree(random, frame, labels, depth=2, blends=True), frame, tmp_path)


@pytest.mark.parametrize("form", ["CASE", "join"])
@pytest.mark.parametrize("kind", ["whole", "blended", "sum"])
def test_batch_scoring_by_duckdb(kind, form, tmp_path, monkeypatch):
    if form == "join":
        monkeypatch.setattr(duckdb_engine, "CASE_NODES", 0)
        monkeypatch.setattr(duckdb_engine, "BLENDED_CASE_NODES", 0)
    random = Random(kind)
    frame = random_table(random, [POOLS["Float64"], POOLS["Enum"], POOLS["Date"]], 90)
    model = with_rule(random, random_model(random, frame, LABELS[2], kind, 3), "cutoff")
    # Each file is a batch, and the second reuses the first one's statement.
    for number, rows in enumerate(frame.iter_slices(45)):
        rows.write_parquet(tmp_path / "in" / f"{number}.parquet", mkdir=True)
    outputs = {"probabilities": True, "node_id": True, "partitioned": True}
    pe.score(model, tmp_path / "in", tmp_path / "out", engine="duckdb", keep="id", **outputs)
    found = pl.read_parquet(tmp_path / "out" / "*.parquet").sort("id")
    assert_scores(found, expected_scores(model.nodes, frame), form)
