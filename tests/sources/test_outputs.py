"""An output is whole, on the disk and truly named, or it is not there."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe
from plentropy._core import memory
from plentropy.io.outputs import replacing, require_apart
from plentropy.io.sources import files

ROWS = pl.DataFrame({"x": [1, 2], "y": ["a", "b"]})


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pe.fit(ROWS, "y", prune="none")


def test_a_name_that_promises_another_format_is_refused(tree):
    bins = pe.quantile_bins(ROWS)
    wrong = [(tree.save, "t.csv"), (tree.save, "t.PKL"), (bins.save, "t.json")]
    wrong += [(tree.to_svg, "t.png"), (tree.to_dot, "t.svg"), (tree.to_html, "t.parquet")]
    for save, name in wrong:
        with pytest.raises(pe.OptionError, match=r"Name it 't\.(parquet|svg|dot|html)'"):
            save(name)
    assert os.listdir() == []
    for name in ("model", "model.v2"):
        tree.save(name)
        assert pe.load(name).tree_id == tree.tree_id


@pytest.mark.parametrize("output", ["in/scores.parquet", "in/b.csv", "in/_b.csv", "out/a.csv"])
@pytest.mark.parametrize("pattern", ["in/*.csv", "*/a.csv", "in/**/*", "i[n]"])
def test_an_output_is_refused_just_if_the_glob_would_read_it(tree, pattern, output):
    for folder in ("in", "out"):
        os.mkdir(folder)
    ROWS.write_csv("in/a.csv")
    try:
        require_apart(output, pattern)
        is_refused = False
    except pe.DataError:
        is_refused = True
    Path(output).touch()
    assert is_refused == (Path(output).absolute() in files(pattern))


def test_bytes_reach_the_disk_before_the_rename_and_the_name_after(tree, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.fstat(fd).st_ino, os.listdir())))
    tree.save("t.parquet")
    assert [(inode, "t.parquet" in names) for inode, names in flushed] == [
        (os.stat("t.parquet").st_ino, False),
        (os.stat(".").st_ino, True),
    ]


def test_a_draft_is_as_open_as_the_output_will_be(tree):
    os.mkdir("usual")
    with replacing("t") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == os.stat("usual").st_mode
    os.chmod("t", 0o600)
    with replacing("t") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode & 0o777 == 0o700
    assert os.stat("t").st_mode & 0o777 == 0o600


FULL = """
import resource, polars as pl, plentropy as pe
tree, rows = pe.load("t.parquet"), pl.select(x=pl.int_range(5_000))
writes = [lambda: tree.save("t.parquet"), lambda: tree.to_html("t.html")]
writes += [lambda: pe.score(tree, rows, "t.csv"), lambda: pe.score(tree, rows, "s.parquet")]
writes += [lambda: pe.score(tree, "in.parquet", "folder", partitioned=True)]
for room in (0, 5, 100, 400):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for write in writes:
        try:
            write()
        except pe.DataError as error:
            print(error)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on file size")
def test_no_room_names_the_file_and_the_cause(tree):
    tree.save("t.parquet")
    ROWS.write_parquet("in.parquet")
    printed = subprocess.check_output([sys.executable, "-B", "-c", FULL], text=True)
    assert printed.splitlines() == 4 * [
        f"Cannot write {name!r}: File too large. Make room, or write elsewhere."
        for name in ("t.parquet", "t.html", "t.csv", "s.parquet", "folder")
    ]
    assert sorted(os.listdir()) == ["in.parquet", "t.parquet"]
    assert pe.load("t.parquet").tree_id == tree.tree_id


def test_a_containers_throttling_limit_counts(tmp_path):
    group = tmp_path / "sys/fs/cgroup/job"
    for folder in (group, tmp_path / "proc/self"):
        folder.mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/job\n")
    (group / "memory.max").write_text("max\n")
    (group / "memory.high").write_text("4096\n")
    assert memory._container_limits(tmp_path) == [4096]
