"""The demo, on the real flights."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import plentropy as pe
from pipelines import flights
from pipelines.flights_data import load_flights


def test_the_table_holds_every_flight_and_nothing_known_only_later():
    table = load_flights(target="arr_delay")
    assert (table.height, table["arr_delay"].null_count()) == (336_776, 9_430)
    assert not {"dep_time", "dep_delay", "arr_time", "air_time", "late"} & set(table.columns)
    # UA 1545 left Newark at 05:15 on 1 January. The 04:00 report had 39.92 °F; 05:00 had 39.02.
    first = table.row(0, named=True)
    assert (first["weekday"], first["temp"], first["seats"]) == ("Tue", 39.92, 149)


def test_both_models_of_the_demo_beat_a_constant_on_later_months(tmp_path, capsys):
    flights.main(tmp_path)
    printed = capsys.readouterr().out
    assert "CART tree for late" in printed and re.search(r"Sum of \d+ trees for late", printed)
    assert printed.count("DuckDB agrees with Polars on all 84,292 flights") == 2
    assert pe.load(tmp_path / "flights_tree.parquet").nodes["is_leaf"].sum() <= 100
    for name, said in zip(("tree", "sum"), re.findall(r"Log loss (\S+),", printed), strict=True):
        scored = pl.read_parquet(tmp_path / f"flights_{name}_scored.parquet")
        assert scored["month"].unique().sort().to_list() == [10, 11, 12]
        known = scored.drop_nulls("late")
        loss = log_loss(known["late"], known["probability"].struct.field("true"))
        assert loss < 0.51 < log_loss(known["late"], np.full(known.height, known["late"].mean()))
        assert float(said) == pytest.approx(loss, abs=1e-4)
