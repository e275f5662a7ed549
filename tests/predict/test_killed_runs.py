"""For any sequence of runs, with any one killed at any of its steps, nothing is lost.

A killed run is played by copying the folder before each change that the run makes to the file
system: a process that died there would leave just that. One test kills a real process.
"""

import itertools
import os
import random
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe
from plentropy.predict.batch import folder
from tests.predict.oracle import cut, tree_of
from tests.predict.test_batch import contents, in_scratch  # noqa: F401

CHANGES = [(os, name) for name in ("mkdir", "rename", "replace", "link", "unlink", "rmdir")]
CHANGES += [(os, "fsync"), (folder, "exchange")]
RUNS, MONTHS = 5, [1, 2, 3]


def tree_of_run(number):
    """Each run's tree has labels of its own, so a score shows which run gave it."""
    return tree_of(cut("x", pl.Float64(), 0.5), [f"{number}a", f"{number}b"])


def states_during(work, monkeypatch):
    """All that lies in this folder before each change that `work` makes, and at its end."""
    states = []

    def note():
        if (state := contents(Path.cwd())) not in states:
            states.append(state)

    def watched(change):
        return lambda *arguments, **options: note() or change(*arguments, **options)

    with monkeypatch.context() as patch:
        for module, name in CHANGES:
            patch.setattr(module, name, watched(getattr(module, name)))
        work()
    return [*states, contents(Path.cwd())]


def restore(state):
    for name in os.listdir():
        shutil.rmtree(name) if os.path.isdir(name) else os.remove(name)
    for name, content in sorted(state.items()):
        os.mkdir(name) if content is False else Path(name).write_bytes(content)


def redeliver(rng, month, ids):
    """Write a month anew, cut into any files. Returns its rows."""
    shutil.rmtree(f"in/month={month}", ignore_errors=True)
    rows = [
        (next(ids), rng.choice([0.25, 0.75]), rng.choice(["1.10", "NA", "+49"])) for _ in range(6)
    ]
    table = pl.DataFrame(rows, ["id", "x", "note"], orient="row")
    Path(f"in/month={month}").mkdir(parents=True)
    pieces = list(table.iter_slices(rng.choice([2, 3, 6])))
    for name, piece in zip(sorted(rng.sample("abcd", len(pieces))), pieces, strict=True):
        piece.write_csv(f"in/month={month}/{name}.csv")
    return rows


def published(state):
    """The rows by partition or file, as any reader of the outputs meets them: hidden files too."""
    found = {}
    for name, content in sorted(state.items()):
        if content is not False and name.startswith(("scores", "all")):
            key = name if name == "all.parquet" else os.path.dirname(name)
            rows = pl.read_parquet(content)["id", "x", "note", "prediction"].rows()
            found[key] = found.get(key, []) + rows
    return found


def inputs_of(state):
    return {name: content for name, content in state.items() if name.startswith("in")}


def any_run(rng):
    """Its data, its output, and the months that it scores."""
    one = rng.choice(MONTHS)
    runs = [("in", "scores", MONTHS), ("in", "all.parquet", MONTHS)]
    runs += [("in/month=[12]", "scores", [1, 2]), (f"in/month={one}*", "scores", [one])]
    return rng.choice([*runs, (f"in/month={one}", f"scores/month={one}", [one])])


@pytest.mark.parametrize("seed", range(10))
def test_any_sequence_of_runs_with_any_one_killed(seed, monkeypatch):
    rng, ids = random.Random(seed), itertools.count()
    for name in ("scores", "spare"):
        os.mkdir(name)
    if not folder.exchange(Path("scores"), Path("spare")):
        pytest.skip("this file system cannot exchange two folders")
    inputs = {month: redeliver(rng, month, ids) for month in MONTHS}
    doomed = rng.randrange(RUNS - 1)
    for number in range(RUNS):
        for month in rng.sample(MONTHS, rng.randrange(3)):
            inputs[month] = redeliver(rng, month, ids)
        data, output, months = any_run(rng)
        is_file, newer = output == "all.parquet", {}
        for month in months:
            rows = newer.setdefault(output if is_file else f"scores/month={month}", [])
            rows += [(*row, f"{number}{'ab'[row[1] > 0.5]}") for row in inputs[month]]
        start = contents(Path.cwd())
        earlier = published(start)
        work = partial(pe.score, tree_of_run(number), data, output, partitioned=not is_file)
        states = states_during(work, monkeypatch)
        assert published(states[-1]) == earlier | newer
        for state in states:
            left = published(state)
            assert inputs_of(state) == inputs_of(start)
            assert left.keys() >= earlier.keys()
            assert all(rows in (earlier.get(key), newer.get(key)) for key, rows in left.items())
        if number == doomed:
            restore(rng.choice(states[1:-1]))


KILLED = """
import os, plentropy as pe
from plentropy.predict.batch import folder
merge = folder._merge
folder._merge = lambda *a: os.kill(os.getpid(), 9) if a[1].name == "month=2" else merge(*a)
pe.score("tree.parquet", "in", "scores", partitioned=True)
"""


def test_a_process_killed_between_two_partitions():
    rng, ids = random.Random(0), itertools.count()
    for month in MONTHS:
        redeliver(rng, month, ids)
    pe.score(tree_of_run(0), "in", "scores", partitioned=True)
    tree_of_run(1).save("tree.parquet")
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -9
    left = pl.read_parquet("scores").select("month", pl.col("prediction").str.head(1))
    assert left.rows() == [(1, "1")] * 6 + [(2, "0")] * 6 + [(3, "0")] * 6
