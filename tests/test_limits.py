"""Input well above real use works, and input past a limit is refused with the way out."""

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score

import plentropy as pe
from plentropy._core import limits
from plentropy.grow import loop
from plentropy.grow.dataset import survey


def alternating(rows):
    """Each split can set apart only one row, so the tree is a chain."""
    return pl.select(x=pl.int_range(rows), y=pl.int_range(rows) % 2)


def test_a_tree_2000_deep_is_saved_scored_and_shown(tmp_path):
    table = alternating(2_001)
    pe.fit(table, "y", prune="none").save(tmp_path / "tree.parquet")
    tree = pe.load(tmp_path / "tree.parquet")
    assert tree.nodes["depth"].max() == 2_000
    assert table.select(tree.predict()).to_series().to_list() == table["y"].to_list()
    in_sql = duckdb.connect().register("t", table).sql(tree.to_sql("t")).pl()
    assert in_sql["prediction"].to_list() == in_sql["y"].to_list()
    assert tree.rules().height == 2_001
    assert "x <= 0" in tree.to_text()


def test_1000_classes_by_a_column_of_many_categories():
    code = np.arange(20_000) % 5_000
    table = pl.DataFrame({"c": code.astype(str), "y": (code % 1_000).astype(str)})
    tree = pe.fit(table, "y", prune="none", max_depth=1)
    sides = table.select(tree.node_id()).to_series()
    assert sides.n_unique() == 2
    assert tree.nodes["gain"][0] == pytest.approx(mutual_info_score(sides, table["y"]) / np.log(2))
    assert tree.nodes["class_totals"][0].to_list() == [20.0] * 1_000


def test_1000_classes_by_numbers_in_many_nodes():
    """Class, rank and node no longer fit in 32 bits."""
    rng = np.random.default_rng(0)
    x = rng.random(40_000)
    table = pl.DataFrame({"x": x, "y": (x * 1_000).astype(int).astype(str)})
    tree = pe.fit(table, "y", prune="none", max_depth=9)
    leaves = tree.nodes.filter("is_leaf")
    left = (leaves["impurity"] * leaves["rows"]).sum() / len(x)
    shared = mutual_info_score(table.select(tree.node_id()).to_series(), table["y"]) / np.log(2)
    assert tree.nodes["impurity"][0] - left == pytest.approx(shared)
    assert shared > 8.9


def test_5000_columns():
    values = np.random.default_rng(0).normal(size=(60, 5_000))
    table = pl.DataFrame(values).with_columns(y=values[:, 4_321] > 0)
    assert pe.fit(table, "y").nodes["split_feature"][0] == "column_4321"


def test_too_many_columns_are_refused_from_the_schema():
    def never_read(batch):
        raise AssertionError

    schema = {f"x{at}": pl.Int8 for at in range(limits.MAX_FEATURES + 1)} | {"y": pl.Boolean}
    frame = pl.LazyFrame(schema=schema).map_batches(never_read)
    for work in (pe.fit, pe.rank_features):
        with pytest.raises(pe.LimitError, match="20,000"):
            work(frame, "y")


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr(survey, "MAX_CATEGORIES", 50)
    table = alternating(51).cast({"x": pl.String})
    with pytest.raises(pe.LimitError, match=r"'x' has more than 50 .* exclude="):
        pe.fit(table, "y")
    assert pe.fit(table.head(50), "y", prune="none").nodes.height == 3


def test_too_deep_a_tree_is_refused(monkeypatch):
    monkeypatch.setattr(loop, "MAX_DEPTH", 20)
    with pytest.raises(pe.LimitError, match="max_depth"):
        pe.fit(alternating(22), "y", prune="none")
    assert pe.fit(alternating(21), "y", prune="none").nodes["depth"].max() == 20


def test_more_rows_than_polars_can_number_are_refused(tmp_path):
    pl.select(x=pl.repeat(True, 2**24), y=False).write_parquet(tmp_path / "0.parquet")
    for number in range(1, 257):
        (tmp_path / f"{number}.parquet").hardlink_to(tmp_path / "0.parquet")
    with pytest.raises(pe.LimitError, match="4,294,967,295 rows"):
        pe.fit(tmp_path, "y")
