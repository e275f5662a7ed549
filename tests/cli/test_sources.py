"""Every command reads a database, a workbook, a Delta table and standard input."""

import json
from pathlib import Path

import click
import duckdb
import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner

import plentropy as pe
from plentropy.cli.options import reads_data
from plentropy.io.sources import scan

HARD = "--where \"touch = 'hard'\""


@pytest.fixture
def stores(run):
    """The hard melons, and all melons, in each kind of place."""
    melons = pl.read_csv("melons.csv")
    hard = melons.filter(touch="hard")
    hard.write_csv("hard.csv")
    melons.write_delta("lake")
    melons.write_parquet("melons.parquet")
    with duckdb.connect("farm.duckdb") as con, xlsxwriter.Workbook("farm.xlsx") as book:
        for name, table in {"melons": melons, "hard": hard}.items():
            con.from_arrow(table).create(name)
            table.write_excel(book, name)
    Path("farm.bak").write_bytes(Path("farm.duckdb").read_bytes())


@pytest.mark.parametrize(
    ("source", "piped"),
    [
        ("farm.duckdb --table hard", None),
        ("farm.bak --sql \"FROM melons WHERE touch = 'hard'\"", None),
        (f"farm.duckdb --table melons {HARD}", None),
        ("farm.xlsx --sheet hard", None),
        (f"lake {HARD}", None),
        ("-", "hard.csv"),
        (f"- {HARD}", "melons.parquet"),
        ("- --sheet hard", "farm.xlsx"),
    ],
)
def test_each_command_gives_what_it_gives_for_a_csv(run, stores, source, piped):
    stdin = piped and Path(piped).read_bytes()
    for line in [
        "fit {} -t ripe --algorithm id3 --exclude sound,root --json",
        "rank {} -t ripe",
        "evaluate tree.parquet {} --json",
        "query tree.parquet 'FROM data' --data {} --json",
        "score tree.parquet {} -o out.parquet",
    ]:
        assert run(line.format(source), stdin=stdin) == run(line.format("hard.csv"))
    run(f"score tree.parquet {source} -o new.csv", stdin=stdin)
    assert pl.read_csv("new.csv").equals(pl.read_parquet("out.parquet"))


@pytest.mark.parametrize(
    "line",
    [
        "profile {}",
        "bins {} -t ripe --max-bins 2",
        "drift melons.csv {} --where ''",  # The first condition is the reference's.
        "fit {} -t ripe --sum --max-splits 1",
        "fit {} -t ripe --algorithm id3 --max-depth 1 --first-split root --steps",
        "prune tree.parquet --validation {}",
        "regrow tree.parquet {} --node 2 --split navel",
        "refit tree.parquet {}",
        "steps tree.parquet {} --node 0",
        "importances tree.parquet {} --repeats 1",
        "segments tree.parquet {} --over root,navel",
        "gains tree.parquet {}",
        "calibration tree.parquet {}",
        "compare tree.parquet tree.parquet {}",
    ],
)
def test_the_other_commands_take_each_kind_of_source(run, stores, line):
    expected = run(line.format("hard.csv"))
    for source, stdin in {
        "farm.duckdb --table hard": None,
        "farm.xlsx --sheet hard": None,
        f"lake {HARD}": None,
        "-": Path("hard.csv").read_bytes(),
    }.items():
        path, _, flags = source.partition(" ")
        assert run(f"{line.format(path)} {flags}", stdin=stdin) == expected


@click.command()
@click.argument("reference")
@click.argument("current")
@reads_data
def heights(reference, current):
    print(json.dumps([scan(each).collect().height for each in (reference, current)]))


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("farm.duckdb farm.duckdb --table melons --table hard", [17, 12]),
        ("melons.csv farm.duckdb --table hard --separator ,", [17, 12]),
        ("farm.xlsx farm.duckdb --sheet hard --sql 'FROM melons LIMIT 2'", [12, 2]),
        (f"melons.csv melons.parquet {HARD}", [12, 12]),
        (f"farm.duckdb farm.duckdb --table melons --where '' {HARD}", [17, 12]),
    ],
)
def test_an_option_serves_each_input_that_it_suits_or_is_given_for_each(stores, line, rows):
    assert json.loads(CliRunner().invoke(heights, line, catch_exceptions=False).stdout) == rows


def test_validation_from_the_same_database(run, stores):
    line = "fit farm.duckdb -t ripe --algorithm id3 --prune post --validation farm.duckdb --json"
    want = pe.fit("hard.csv", "ripe", algorithm="id3", prune="post", validation="melons.csv")
    assert json.loads(run(f"{line} --table hard --table melons"))["tree_id"] == want.tree_id
    assert "the same rows" in run(f"{line} --table hard", code=2)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("rank farm.duckdb -t ripe", 1, "'hard', 'melons'"),
        ("rank melons.csv -t ripe --sql 'FROM t'", 1, "--sql is for DuckDB files"),
        ("rank melons.csv -t ripe --sheet a", 1, "--sheet is for Excel files"),
        ("rank farm.duckdb -t ripe --table hard --encoding gbk", 1, "DuckDB, not CSV"),
        (f"rank melons.csv -t ripe {HARD} {HARD}", 2, "AND"),
        ("rank melons.csv -t ripe --where 'tuch = 1'", 1, "did you mean 'touch'"),
        ("rank - -t ripe", 1, "Standard input is empty"),
        ("query tree.parquet - --data -", 2, "only once"),
        (f"show tree.parquet {HARD}", 2, "add --data"),
        ("score tree.parquet lake -o out --partitioned", 1, "plain files"),
        ("fit farm.bak --table hard -t ripe -o farm.bak", 1, "would overwrite the input"),
        (
            "fit farm.duckdb --sql \"FROM 'melons.parquet'\" -t ripe -o melons.parquet",
            1,
            "an input",
        ),
    ],
)
def test_what_does_not_fit_is_refused(run, stores, line, code, message):
    assert message in run(line, code=code)
