"""Expression, CASE, join and reloaded file give the oracle's answer on every row."""

from random import Random

import polars as pl
import pytest

import plentropy as pe
from tests.sql.agreement import agreed_scores
from tests.sql.tables import LABELS, PARQUET_ONLY, POOLS, random_table, random_tree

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


@pytest.mark.parametrize("pool", EVERY_POOL)
def test_any_consistent_tree_on_each_dtype(pool, tmp_path):
    random = Random(pool)
    frame = random_table(random, [EVERY_POOL[pool]] * 2 + [POOLS["Boolean"]], 80)
    labels = random.choice([*LABELS, pl.Float64(), pl.Float32()])
    tree = random_tree(random, frame, labels, depth=4, blends=random.random() < 0.5)
    scores = agreed_scores(tree, frame, tmp_path, arrow=pool in POOLS)
    assert scores["node_id"].n_unique() > 1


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
    agreed_scores(tree, frame, tmp_path, arrow=set(pools) <= POOLS.keys())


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
