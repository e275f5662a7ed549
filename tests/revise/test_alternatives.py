"""The splits that lost, and the steps that a textbook would work."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy

import plentropy as pe
from plentropy.errors import OptionError
from tests.grow.oracle import best_split, random_table, rows_by_node
from tests.grow.test_watermelon import GAINS

FEATURES = list("ficzb")


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_alternatives_are_each_features_best(algorithm):
    table = random_table(10, classes=3, missing=0.1)
    tree = pe.fit(
        table, "y", features=FEATURES, algorithm=algorithm, max_depth=np.int64(2), prune="none"
    )
    for node, rows in rows_by_node(tree, table):
        if not node["is_leaf"]:
            losers = tree.alternatives(table, node["node_id"])
            assert losers.filter("chosen")["feature"].to_list() == [node["split_feature"]]
            for feature, gain in losers.select("feature", "gain").rows():
                best = best_split(rows, [feature], algorithm, "entropy", 1)
                assert gain == pytest.approx(best[0] if best else 0, abs=1e-9)
    with pytest.raises(OptionError, match="no node 99"):
        tree.alternatives(table, 99)


def test_the_watermelon_steps_are_the_textbooks(watermelon):
    steps = pe.fit(watermelon, "好瓜", algorithm="id3").steps(watermelon)
    root = steps.filter(node_id=0)
    assert root["node_impurity"].round(3).unique().to_list() == [0.998]
    colours = root.filter(feature="色泽").select("branch", "rows", pl.col("impurity").round(3))
    assert set(colours.rows()) == {
        ("色泽 = '青绿'", 6, 1.0),
        ("色泽 = '乌黑'", 6, 0.918),
        ("色泽 = '浅白'", 5, 0.722),
    }
    assert dict(root.select("feature", "gain").rows()) == pytest.approx(GAINS, abs=5e-7)
    clear = steps.filter(rule="纹理 = '清晰'").select("feature", pl.col("gain").round(3))
    assert dict(clear.rows()) == {
        **dict.fromkeys(["根蒂", "脐部", "触感"], 0.458),
        "色泽": 0.043,
        "敲声": 0.331,
    }


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {"weight": "w"}), (0, {"count": "n"}), (2, {"ordered": {"c": list("tqspr")}})],
)
def test_each_gain_follows_from_its_branches(classes, options):
    table = random_table(3, rows=400, classes=classes, missing=0.1)
    tree = pe.fit(table, "y", features=FEATURES, max_depth=3, **options)
    steps = tree.steps(table)
    worked = pl.first("node_impurity") - pl.col("share").dot("impurity")
    gains = steps.group_by("node_id", "feature").agg(pl.first("gain", "chosen"), worked=worked)
    assert gains["worked"].to_list() == pytest.approx(gains["gain"].to_list(), abs=1e-9)
    made = tree.nodes.drop_nulls("gain")["gain"].to_list()
    assert gains.filter("chosen").sort("node_id")["gain"].to_list() == pytest.approx(made)
    if classes:
        counts = steps["counts"].struct.unnest().to_numpy()
        assert steps["impurity"].to_numpy() == pytest.approx(entropy(counts, base=2, axis=1))


def test_the_rows_may_lack_a_class_that_an_option_names():
    table = random_table(1, rows=300, classes=3)
    tree = pe.fit(table, "y", features=FEATURES, positive="k2", class_weight={"k2": 3})
    others = table.filter(pl.col("y") != "k2")
    plain = pe.fit(others, "y", features=FEATURES).alternatives(others)
    assert tree.alternatives(others)["gain"].to_list() == pytest.approx(plain["gain"].to_list())
    assert tree.steps(others, 0)["node_counts"][0]["k2"] == 0


def test_c45_shows_the_cuts_that_it_made():
    table = random_table(1, rows=1_000).select("f", "i", "z", "y")
    tree = pe.fit(table, "y", algorithm="c45", prune="none", max_depth=3)
    made = tree.steps(table).filter("chosen")["branch"].to_list()
    assert len(made) > 4 and made == tree.nodes["condition"][1:].to_list()
