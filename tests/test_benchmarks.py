"""The benchmarks run, and their checks can fail. Nothing here judges a time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from benchmarks import checks, data
from benchmarks.cases import ROWS


def test_rows_run_beside_the_installed_peers(tmp_path):
    pytest.importorskip("scipy")
    only = ["fit: depth 8, 150", "expression: information_gain"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--scale", "0.001", "--only", *only],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [saved] = tmp_path.glob("out/benchmarks/results-*.json")
    report = json.loads(saved.read_text(encoding="utf-8"))
    fit, gain = report["rows"]
    assert {*fit["beside"], *report["absent"]} == {"LightGBM", "scikit-learn"}
    assert gain["checks"] == [{"check": "DuckDB: same values", "passed": True}]
    assert f"| {fit['work']} |" in done.stdout


def test_rows_have_distinct_names():
    assert len({row.name for row in ROWS}) == len(ROWS)


def test_training_loss_is_bits_per_row(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "CACHE", tmp_path)
    table = data.Table(4)
    pl.DataFrame({"y": [0, 0, 0, 1]}).write_parquet(table.path)
    assert checks.training_loss(table, pl.Series([1, 1, 2, 2]))["loss"] == pytest.approx(0.5)
    assert checks.training_loss(table, pl.Series([1] * 4))["holds"] == {"beats a constant": False}


@pytest.mark.parametrize(
    ("check", "key", "good", "bad"),
    [
        (checks.equal_loss, "loss", 0.7, 0.7001),
        (checks.equal_loss, "leaves", 256, 300),
        (checks.loss_no_worse, "loss", 0.7, 0.72),
        (checks.as_accurate, "accuracy", 0.8, 0.78),
        (checks.same_tree, "tests", "a", "b"),
        (checks.same_predictions, "predictions", "a", "b"),
        (checks.same_values, "values", {"x": 0.5}, {"x": 0.500001}),
        (checks.same_values, "values", {"x": 0.5, "z": 0.1}, {"x": 0.5}),
        (checks.same_cuts, "values", {"x": 0.5}, {"x": 0.501}),
    ],
)
def test_checks_reject_a_worse_answer(check, key, good, bad):
    sizes = {"loss": 0.7, "row_loss": 1e-6, "leaves": 256}
    assert check(sizes | {key: good}, sizes | {key: good})[0]
    assert not check(sizes | {key: bad}, sizes | {key: good})[0]
