"""The two worked examples of the toolkit."""

import polars as pl

import plentropy as pe
from pipelines import drift_monitor, entropy_walk


def test_the_walk_ends_at_the_textbook_tree(tmp_path, capsys):
    entropy_walk.main(tmp_path / "out")
    printed = capsys.readouterr().out
    for figure in "00001010110111", "12.5%", "0.997503", "0.380592":
        assert figure in printed
    assert pe.load(tmp_path / "out" / "watermelon_tree.parquet").nodes["split_feature"][0] == "纹理"
    assert (tmp_path / "out" / "coin.html").stat().st_size


def test_the_monitor_sees_the_summer_and_no_change_of_airports(tmp_path):
    drift_monitor.main(tmp_path / "out")
    drift = pl.read_parquet(tmp_path / "out" / "flights_drift.parquet")
    assert drift["month"].unique().sort().to_list() == list(range(4, 13))
    assert drift.filter(month=7, column="temp")["psi"].item() > 1
    assert drift.filter(column="origin")["psi"].max() < 0.01
