"""The benchmarks run, keep their results, and have checks that can fail. No time is judged."""

import os
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from benchmarks import __main__ as command
from benchmarks import checks, data, report, rows
from benchmarks.cases import ROWS, SECTIONS
from benchmarks.sides import Result

GAIN = "Expressions: information_gain, 2M rows of Parquet"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHMARK_SCALE", "1")
    monkeypatch.setattr(report, "PAGE", tmp_path / "page.md")


def test_a_row_runs_beside_its_peer():
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--scale", "0.001", "--only", GAIN],
        env=os.environ | {"PYTHONPATH": str(data.ROOT)},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [written] = data.folder().parent.glob("scale-0.001/report.md")
    row = written.read_text(encoding="utf-8").splitlines()[-1]
    assert "| DuckDB " in row
    assert row.endswith("| 0.8× | same values |")


@pytest.mark.parametrize(("answer", "code"), [(0.5, 0), (0.6, 1)])
def test_only_a_wrong_answer_fails_the_run(monkeypatch, capsys, answer, code):
    slow, quick = Result(9, 1, pl.select(answer)), Result(1, 1, pl.select(0.5))
    monkeypatch.setattr(command, "in_own_process", lambda *at: slow if "ours" in at else quick)
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--only", GAIN])
    assert command.main() == code
    assert "| 0.11× | 0.8× **missed** |" in capsys.readouterr().out


def test_the_page_is_written_once_every_row_has_a_result_and_keeps_its_opening():
    report.PAGE.write_text(f"# Mine\n{report.MARK}\nstale", encoding="utf-8")
    record = {"ours": [1, 1], "beside": [1, 1], "passed": True, "seen": "first"}
    for name in ROWS.keys() - {GAIN}:
        report.keep(name, record)
    assert report.write() != report.PAGE
    report.keep(GAIN, record | {"seen": "second"})
    page = report.write().read_text(encoding="utf-8")
    assert page.startswith(f"# Mine\n{report.MARK}")
    assert ("stale" in page, "| first |" in page, page.count("| second |")) == (False, True, 1)


def test_rows_have_distinct_names():
    assert len(ROWS) == sum(map(len, SECTIONS.values()))


def test_the_serial_share_is_amdahls():
    [target] = rows.serial_within(0.15)
    # Of 10 s on one thread, 2 s are serial and 8 s are halved.
    assert target.figure(Result(6, 0), Result(10, 0)) == pytest.approx(0.2)


def test_explained_share_of_entropy():
    found = checks.training_fit(pl.DataFrame({"y": [0, 0, 0, 1]}), pl.Series([1, 1, 2, 2]))
    assert found["explained"] == pytest.approx(1 - 0.5 / 0.811278)


def test_seeded_tables_repeat_and_new_draws_differ():
    table = data.Table(500, kind="mixed")
    first, again, other = (next(each.parts()) for each in (table, table, replace(table, draw=1)))
    assert first.equals(again)
    assert first.schema == other.schema
    assert not first.equals(other)


def _fit(**changed):
    tests = pl.DataFrame({"threshold": [None, 1.0]})
    return {"explained": 0.5, "leaves": 256, "rows": 1e6, "accuracy": 0.8, "tests": tests} | changed


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (checks.as_good, _fit(), _fit(explained=0.47)),
        (checks.beats_a_constant, _fit(), _fit(explained=0.0)),
        (checks.equal_loss, _fit(), _fit(explained=0.4999)),
        (checks.equal_loss, _fit(), _fit(leaves=300)),
        (checks.as_accurate, _fit(), _fit(accuracy=0.78)),
        (checks.same_tree, _fit(), _fit(tests=pl.DataFrame({"threshold": [None, 2.0]}))),
        (checks.same_values, pl.select(0.5), pl.select(0.500001)),
        (checks.same_values, pl.select(a=0.5, b=1), pl.select(a=0.5)),
        (checks.same_values, pl.select(pl.lit("a")), pl.select(pl.lit("b"))),
    ],
)
def test_checks_reject_a_worse_answer(check, good, bad):
    assert check(good, good)[0]
    assert not check(bad, good)[0]
