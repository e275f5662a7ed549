"""In memory, on disk and on a cluster: the same tree."""

import errno
import gc
import json
import os
import signal
import subprocess
import sys
import weakref

import polars as pl
import pytest

import plentropy as pe
from plentropy._core import memory
from plentropy.errors import DataError, LimitError
from plentropy.grow import tuning
from plentropy.grow.dataset.encode import Part
from plentropy.grow.dataset.options import Options
from plentropy.grow.dataset.reading import Batch, batch_of
from plentropy.grow.rows import Rows
from plentropy.grow.stores import disk
from plentropy.grow.stores.disk import DiskStore
from plentropy.grow.stores.loading import Source, in_memory
from plentropy.io import cluster
from tests.grow import first_release
from tests.grow.oracle import assert_same_tree, random_table

CASES = [
    (2, {}),
    (0, {"weight": "w", "prune": "none", "max_depth": 5}),
    (3, {"algorithm": "id3", "max_depth": 4}),
    (7, {"count": "n", "over": "b", "criterion": "gini", "prune": "none", "max_depth": 3}),
]


@pytest.fixture
def rows(tmp_path):
    def write(classes):
        # Sorted, so that partitions differ in their classes, categories and ranges.
        table = random_table(1, rows=1_500, classes=classes, missing=0.1).sort("c", "y")
        table.write_parquet(tmp_path / "rows.parquet", row_group_size=400)
        return table, tmp_path / "rows.parquet"

    return write


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize(("classes", "options"), CASES)
def test_on_disk(rows, scratch, tiny_bins, classes, options):
    table, path = rows(classes)
    options = {"features": list("ficzb"), **options}
    tree = pe.fit(table, "y", **options)
    assert_same_tree(tree, pe.fit(path, "y", memory_limit="400kB", scratch=scratch, **options))
    tiny_bins()
    assert_same_tree(
        tree, pe.fit(table.lazy(), "y", memory_limit=200_000, scratch=scratch, **options)
    )
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("classes", "options"), CASES[1:])
def test_a_shallow_tree_is_grown_where_the_rows_lie(rows, monkeypatch, classes, options):
    table, path = rows(classes)
    options = {"features": list("ficzb"), **options}
    monkeypatch.setattr(tuning, "TUNING", tuning.Tuning(sorted_rows=0))
    monkeypatch.delattr(DiskStore, "gather")
    assert_same_tree(
        pe.fit(table, "y", **options), pe.fit(path, "y", memory_limit="400kB", **options)
    )


@pytest.mark.parametrize(("classes", "options"), [*CASES, (3, {"algorithm": "c45"})])
def test_no_rows_wait_for_the_garbage_collector(rows, tiny_bins, classes, options):
    """Arrays do not set it off, so a reference cycle would keep many batches in memory."""
    path = rows(classes)[1]
    limit = None if options.get("algorithm") == "c45" else "400kB"
    tiny_bins()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        pe.fit(path, "y", features=list("ficzb"), memory_limit=limit, **options)
        gc.collect()
        kept = sum(isinstance(each, pl.Series | pl.DataFrame | Part | Batch) for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert kept == 0


def test_no_file_stays_mapped_between_passes(rows, monkeypatch):
    """Mapped pages count as the process's memory."""
    maps, mapped, divide = weakref.WeakSet(), disk.mmap.mmap, Rows.divide
    open_at_each_wave = []

    def watched(*arguments, **keywords):
        maps.add(made := mapped(*arguments, **keywords))
        return made

    def counted(self, *arguments):
        if isinstance(self.store, DiskStore):
            open_at_each_wave.append(len(maps))
        return divide(self, *arguments)

    monkeypatch.setattr(disk.mmap, "mmap", watched)
    monkeypatch.setattr(Rows, "divide", counted)
    pe.fit(rows(2)[1], "y", memory_limit="300kB")
    assert set(open_at_each_wave) == {0}


def test_dask_is_told_the_size_of_what_it_holds(rows):
    from dask.sizeof import sizeof

    source = Source.of(rows(2)[0].select("f", "y"), "y", Options())
    batch = batch_of(source.selection().collect(), source.plan)
    part = in_memory(batch, source.plan, ranks=True).part
    assert min(map(sizeof, (batch, part, (part.entries, None)))) >= 8 * len(batch)


def test_fits_inside_a_group_by_do_not_wait_for_each_other():
    script = """
import numpy as np, polars as pl, plentropy as pe
x = np.random.default_rng(0).normal(size=400_000)
rows = pl.DataFrame({"x": x, "y": x > 0, "group": np.arange(len(x)) % 4})
def size(group):
    return pe.fit(group.struct.unnest(), "y").nodes.height
sizes = pl.struct("x", "y").map_batches(size, return_dtype=pl.Int64, returns_scalar=True)
print(rows.group_by("group").agg(size=sizes)["size"].to_list())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert run.stdout.decode().strip() == "[3, 3, 3, 3]", run.stderr.decode()


def test_the_source_runs_once(rows):
    table, seen = rows(2)[0], []

    def watched(batch):
        seen.append(batch.height)
        return batch

    pe.fit(table.lazy().map_batches(watched, streamable=True), "y", memory_limit="300kB")
    assert sum(seen) == table.height


def test_c45_says_when_its_rows_do_not_fit(rows):
    with pytest.raises(LimitError, match="needs all rows in memory"):
        pe.fit(rows(2)[1], "y", algorithm="c45", memory_limit="100kB")


def test_a_full_disk_is_named_and_cleaned(rows, scratch, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(disk.pickle, "dumps", full)
    with pytest.raises(DataError, match=r"No space left.*scratch="):
        pe.fit(rows(2)[1], "y", memory_limit="300kB", scratch=scratch)
    assert not list(scratch.iterdir())


def test_an_interrupt_cleans_up(rows, scratch, monkeypatch):
    def interrupted(*_, **__):
        assert list(scratch.iterdir())
        raise KeyboardInterrupt

    monkeypatch.setattr(Rows, "divide", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pe.fit(rows(2)[1], "y", memory_limit="300kB", scratch=scratch)
    assert not list(scratch.iterdir())


def test_container_limits_are_read(tmp_path):
    files = {
        "proc/self/cgroup": "0::/jobs/mine\n",
        "sys/fs/cgroup/jobs/mine/memory.max": "max\n",
        "sys/fs/cgroup/jobs/memory.max": "123456\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory._container_limits(tmp_path) == [123456]
    assert (memory.usable_bytes("1.5 GB"), memory.usable_bytes("2MiB")) == (1_500_000_000, 2**21)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Without a dashboard the scheduler still serves HTTP, so give that a free port.
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **settings) as local, Client(local) as connected:
        yield connected


@pytest.mark.parametrize(("classes", "options"), CASES)
def test_on_a_cluster(rows, client, monkeypatch, classes, options):
    table, path = rows(classes)
    options = {"features": list("ficzb"), **options}
    tree = pe.fit(table, "y", **options)
    assert_same_tree(tree, pe.fit(table, "y", client=client, **options))
    monkeypatch.setattr(cluster, "PARTITION_CELLS", 3_000)
    assert_same_tree(tree, pe.fit(path, "y", client=client, **options))


@pytest.mark.parametrize(
    ("place", "step"), [("memory", 1), ("bins", 7), ("disk", 15), ("cluster", 50)]
)
def test_the_first_release_grew_the_same_trees(request, monkeypatch, place, step):
    if place == "bins":
        small = tuning.Tuning(sorted_rows=4, block_values=128, least_bins=4, dense_categories=6)
        monkeypatch.setattr(tuning, "TUNING", small)
    stored = json.loads(first_release.DIGESTS.read_text())
    where = {"memory_limit": "60kB"} if place == "disk" else {}
    if place == "cluster":
        where = {"client": request.getfixturevalue("client")}
    for seed in range(0, first_release.CASES, step):
        table, options = first_release.case(seed)
        if not where or options["algorithm"] != "c45":
            tree = pe.fit(table, "y", **options, **where)
            assert first_release.digest(tree) == stored[seed], (seed, options)


def test_a_killed_worker_changes_nothing(rows, client, monkeypatch):
    table, path = rows(2)
    tree = pe.fit(table, "y", prune="none", max_depth=5)
    divide, killed = Rows.divide, []

    def kill_at_depth_one(self, growing, nodes, kept):
        if not killed and growing.places.depth[nodes[0]] == 1:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return divide(self, growing, nodes, kept)

    monkeypatch.setattr(Rows, "divide", kill_at_depth_one)
    monkeypatch.setattr(tuning, "TUNING", tuning.Tuning(sorted_rows=0))
    assert_same_tree(tree, pe.fit(path, "y", prune="none", max_depth=5, client=client))
    assert killed


def test_wide_values_survive_the_disk():
    steps = pl.int_range(600, dtype=pl.Int64)
    table = pl.select(
        money=(steps * 7 % 600).cast(pl.Decimal(30, 2)),
        large=(steps * 11 % 600) + 2**60,
        y=(steps * 7 % 600 > 400) ^ (steps * 11 % 600 > 100),
    )
    tree = pe.fit(table, "y", memory_limit="50kB")
    assert_same_tree(tree, pe.fit(table, "y"))
    assert table.select((tree.predict() == pl.col("y")).all()).item()
