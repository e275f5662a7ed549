"""Runs into one folder of scores replace what they score again, and nothing else."""

import os
import shutil
import signal
import threading
import time
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe
from plentropy.predict.batch import folder
from tests.predict.test_batch import STUMP, contents, in_scratch  # noqa: F401


def deliver(path, *ids):
    pl.DataFrame({"id": ids, "x": 1.0}).write_parquet(path, mkdir=True)


def run(data, output="scores", **options):
    return pe.score(STUMP, data, output, partitioned=True, **options)


def scored(output="scores"):
    return sorted(
        i for path in Path(output).rglob("*.parquet") for i in pl.read_parquet(path)["id"]
    )


@pytest.fixture
def months():
    for month in (1, 2, 3):
        deliver(f"in/month={month}/a.parquet", 10 * month)
        deliver(f"in/month={month}/b.parquet", 10 * month + 1)
    run("in")


@pytest.mark.parametrize("can_exchange", [True, False])
def test_only_the_partitions_scored_are_replaced(months, can_exchange, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(folder, "exchange", lambda *_: False)
    pe.score(STUMP, "in/month=1/a.parquet", "scores/month=3/by hand.parquet")
    for name in (".DS_Store", "month=3/.DS_Store", "month=3/_SUCCESS", "notes.txt"):
        Path("scores", name).write_text("mine")
    before = contents(Path("scores"))
    shutil.rmtree("in/month=3")
    deliver("in/month=3/c.parquet", 32)
    assert run("in/month=3*").earlier_files == 5
    after = contents(Path("scores"))
    changed = {name for name in before if before[name] != after.get(name)}
    assert changed == {"month=3/part-00000.parquet", "month=3/part-00001.parquet"}
    assert scored() == [10, 10, 11, 20, 21, 32]
    assert run("in/month=3*", replace_all=True).earlier_files == 0
    assert scored() == [32]
    assert sorted(os.listdir("scores")) == [".DS_Store", "month=3", "notes.txt"]


@pytest.mark.parametrize("data", ["in/*/b.parquet", pe.Where("in", "month = 2 AND id % 10 = 1")])
def test_a_file_that_is_passed_over_keeps_its_scores(months, data):
    deliver("in/month=2/b.parquet", 121)
    run(data)
    assert scored() == [10, 11, 20, 30, 31, 121]


def test_inputs_with_no_keys_replace_only_their_own_scores():
    deliver("jan/0.parquet", 1)
    deliver("feb.parquet", 2)
    for data in ("jan", "feb.parquet", "feb.parquet"):
        run(data)
    assert scored() == [1, 2]
    os.remove("feb.parquet")
    os.remove("jan/0.parquet")
    deliver("jan/again.parquet", 3)
    run("jan")
    assert scored() == [2, 3]


def test_scores_that_do_not_record_their_input_are_replaced_by_partition(months):
    for path in Path("scores").rglob("*.parquet"):
        rows = pl.read_parquet(path, hive_partitioning=False)
        rows.write_parquet(path, metadata={"plentropy.tree_id": STUMP.tree_id})
    assert run("in/month=3*").earlier_files == 4
    assert scored() == [10, 11, 20, 21, 30, 31]


def test_another_layout_is_refused(months):
    with pytest.raises(pe.DataError, match=r"partitioned by \['month'\].*'in/month=3\*'"):
        run("in/month=3")
    run("in/month=3", "scores/month=3")
    assert scored() == [10, 11, 20, 21, 30, 31]


@pytest.mark.skipif(
    signal.getsignal(signal.SIGINT) is not signal.default_int_handler, reason="SIGINT is ignored"
)
def test_ctrl_c_does_not_cut_publishing_short(months, monkeypatch):
    def interrupted(draft, final, stale, merge=folder._merge):
        if final.name == "month=2":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)
        merge(draft, final, stale)

    monkeypatch.setattr(folder, "_merge", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run("in", node_id=True)
    assert pl.read_parquet("scores")["node_id"].count() == 6
