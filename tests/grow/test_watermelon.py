"""Zhou Zhihua, Machine Learning (2016), chapter 4."""

import polars as pl
import pytest

import plentropy as pe

GAINS = {
    "色泽": 0.108125,
    "根蒂": 0.142675,
    "敲声": 0.140781,
    "纹理": 0.380592,
    "脐部": 0.289159,
    "触感": 0.006046,
}


def nested(tree, node_id=0):
    node = tree.nodes.row(node_id, named=True)
    below = tree.nodes.filter(parent_id=node_id).select("categories", "node_id").rows()
    branches = {values[0]: nested(tree, child) for values, child in below}
    return (node["split_feature"], branches) if branches else node["prediction"]


def test_gains(watermelon):
    query = pe.split_query(watermelon, "好瓜", algorithm="id3")
    assert isinstance(query, pl.LazyFrame)
    ranking = query.collect()
    assert dict(ranking.select("feature", "gain").rows()) == pytest.approx(GAINS, abs=5e-7)
    assert ranking.filter("chosen")["feature"].to_list() == ["纹理"]


@pytest.mark.parametrize("fuse", [True, False])
def test_id3_tree(watermelon, fuse):
    tree = pe.fit(watermelon, "好瓜", algorithm="id3", fuse=fuse)
    dark = ("触感", {"硬滑": "是", "软粘": "否"})
    clear = ("根蒂", {"蜷缩": "是", "稍蜷": ("色泽", {"青绿": "是", "乌黑": dark}), "硬挺": "否"})
    hazy = ("触感", {"硬滑": "否", "软粘": "是"})
    assert nested(tree) == ("纹理", {"清晰": clear, "稍糊": hazy, "模糊": "否"})
    assert tree.nodes["impurity"][0] == pytest.approx(0.997503, abs=5e-7)
    unseen = watermelon.head(1).with_columns(根蒂=pl.lit("稍蜷"), 色泽=pl.lit("浅白"))
    assert unseen.select(tree.predict()).item() == "是"


@pytest.mark.parametrize(
    ("prune", "right", "leaves"), [("none", 3, 8), ("pre", 5, 3), ("post", 5, 5)]
)
def test_pruning_against_validation(watermelon, prune, right, leaves):
    table = watermelon.cast({"好瓜": pl.Enum(["是", "否"])})
    is_held = (pl.row_index() + 1).is_in([4, 5, 8, 9, 11, 12, 13])
    held = table.filter(is_held)
    tree = pe.fit(
        table.filter(~is_held),
        "好瓜",
        algorithm="id3",
        features=["脐部", "色泽", "根蒂", "敲声", "纹理", "触感"],
        prune=prune,
        validation=None if prune == "none" else held,
    )
    assert held.select((tree.predict() == pl.col("好瓜")).sum()).item() == right
    assert tree.nodes["is_leaf"].sum() == leaves
