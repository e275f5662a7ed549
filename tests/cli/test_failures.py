"""Bad input and signals end in one message, a telling exit code and no harm."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit melon.csv -t ripe -o tree.parquet", "did you mean 'melons.csv'"),
        ("fit melons.csv -t rype -o tree.parquet", "did you mean 'ripe'"),
        ("fit header.csv -t ripe -o tree.parquet", "no rows"),
        ("fit melons.csv -t ripe -o absent/tree.parquet", "folder does not exist"),
        ("fit melons.csv -t ripe -o ./melons.csv", "would overwrite the input"),
        ("fit melons.csv -t ripe -o link.csv", "would overwrite the input"),
        ("fit 'm*.csv' -t ripe -o melons.csv", "would overwrite the input"),
        ("fit folder -t ripe -o folder/tree.parquet", "inside the input folder"),
        (
            "fit melons.csv -t ripe --prune post --validation header.csv -o header.csv",
            "would overwrite the input",
        ),
        ("fit melons.csv -t ripe --monotone root", "NAME=NUMBER"),
        ("fit melons.csv -t ripe --prune post", "--validation"),
        ("fit melons.csv -t ripe -o watermelon.csv", "saved as Parquet"),
        ("fit melons.csv -t ripe --scheduler nonsense://", "Dask scheduler"),
        ("fit folder -t ripe --encoding gbk", "not CSV"),
        ("score tree.parquet melons.csv -o tree.parquet", "tree.parquet"),
        ("score tree.parquet melons.csv -o melons.csv", "melons.csv"),
        ("score tree.parquet watermelon.csv -o out.parquet", "'texture'"),
        ("fit melons.csv -t ripe --cost ripe:no=2", "the classes are 'no', 'yes'"),
        ("fit melons.csv -t ripe --cost yes=2", "ACTUAL:PREDICTED=NUMBER"),
        ("fit melons.csv -t ripe --first-split rot", "did you mean 'root'"),
        ("fit melons.csv -t ripe --first-split root=", "has no value"),
        ("prune tree.parquet --max-leaves 2 -o tree.parquet", "would overwrite the input"),
        ("prune tree.parquet --max-leaves 2 -o small.csv", "saved as Parquet"),
        ("regrow tree.parquet folder --node 1 -o folder/melons.parquet", "overwrite the input"),
        ("regrow tree.parquet melons.csv --node 99 -o new.parquet", "no node 99"),
        ("refit tree.parquet watermelon.csv -o new.parquet", "'ripe'"),
        ("show folder/melons.parquet", "tree"),
        ("show tree.parquet --svg tree.parquet", "would overwrite the input"),
        ("show tree.parquet --html melons.csv --data melons.csv", "would overwrite the input"),
        ("query tree.parquet 'SELECT absent FROM nodes'", "absent"),
        ("sql tree.parquet --table t --dialect absent", "absent"),
    ],
)
def test_bad_input_changes_nothing(run, line, message):
    melons = pl.read_csv("melons.csv")
    melons.clear().write_csv("header.csv")
    melons.write_parquet("folder/melons.parquet", mkdir=True)
    Path("link.csv").symlink_to("melons.csv")
    before = contents()
    report = run(line, code=1)
    assert report.startswith("Error: ")
    assert message in report
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fti", "'fit'"),
        ("fit melons.csv", "--target"),
        ("sql tree.parquet", "--table"),
        ("show tree.parquet --data melons.csv", "--html"),
        ("fit melons.csv -t ripe --max-splits 3", "add --sum"),
        ("fit melons.csv -t ripe --sum --max-leaves 3", "--max-leaves is for a single tree"),
        ("fit melons.csv -t ripe --sum --no-fuse", "--no-fuse is for a single tree"),
        ("fit melons.csv -t ripe --sum --steps", "--steps is for a single tree"),
        ("prune tree.parquet -o small.parquet", "Give one of"),
        ("prune tree.parquet --max-leaves 2 --complexity 0", "Give one of"),
        ("segments tree.parquet --where true", "add DATA"),
    ],
)
def test_wrong_usage(run, line, message):
    report = run(line, code=2)
    assert "Usage:" in report and message in report.split("Error:")[1]


NOISY = """
import os, signal, time, plentropy.scoring
from plentropy.cli import main

def score(*arguments, **options):
    os.write(2, b"from compiled code\\n")
    {ending}

signal.signal(signal.SIGINT, signal.default_int_handler)
plentropy.scoring.score = score
try:
    main("score tree.parquet melons.csv -o out.csv".split())
finally:
    os.write(2, b"later\\n")
"""


@pytest.mark.parametrize(
    ("ending", "printed"),
    [
        ("signal.raise_signal(signal.SIGINT); time.sleep(60)", "Stopped.\n"),
        ("raise OSError('no room')", "from compiled code\nError: no room\nlater\n"),
    ],
)
def test_what_compiled_code_prints_is_dropped_only_after_a_signal(run, ending, printed):
    command = [sys.executable, "-c", NOISY.format(ending=ending)]
    assert subprocess.run(command, capture_output=True, text=True).stderr == printed


@pytest.mark.parametrize(
    ("number", "engine"),
    # SIGTERM is passed on to the engine as SIGINT, so it tries both ways.
    [(signal.SIGINT, "polars"), (signal.SIGTERM, "polars"), (signal.SIGTERM, "duckdb")],
)
def test_a_signal_leaves_the_earlier_output_and_no_scratch(run, number, engine):
    melons = pl.read_csv("melons.csv")
    melons.sample(200_000, with_replacement=True).write_parquet("many/0.parquet", mkdir=True)
    for copy in range(1, 200):
        Path(f"many/{copy}.parquet").hardlink_to("many/0.parquet")
    run("score tree.parquet melons.csv -o out.parquet")
    before = contents()
    line = f"-m plentropy score tree.parquet many -o out.parquet --engine {engine}"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not list(Path().glob(".plentropy-*/*")):
            time.sleep(0.01)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == ("Stopped.\n", 128 + number)
    assert contents() == before
