"""`profile`, `rank`, `bins` and `drift`."""

import json
import shlex

import duckdb
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.cli import main


@pytest.fixture
def loans(run):
    random, n = np.random.default_rng(0), 600
    age = random.integers(18, 80, n)
    table = pl.DataFrame(
        {
            "age": np.where(random.random(n) < 0.1, -999, age),
            "a=b": random.choice(["low", "so, so", "high"], n),
            "store": random.integers(0, 30, n),
            "n": random.integers(1, 4, n),
            "bad": random.random(n) < 1 - age / 90,
        }
    )
    table.write_csv("loans.csv")
    return table


ROLES = """--count n --categorical store --ordered 'a=b=low,"so, so",high'"""
KEYWORDS = {"count": "n", "categorical": "store", "ordered": {"a=b": ["low", "so, so", "high"]}}


def assert_printed(text, expected):
    assert_frame_equal(pl.DataFrame(json.loads(text), expected.schema), expected)


def test_profile_and_rank_take_the_roles(run, loans):
    profile = pe.profile(loans, over="bad", **KEYWORDS).collect()
    assert_printed(run(f"profile loans.csv --over bad {ROLES} --json"), profile)
    ranking = pe.rank_features(loans, "store", positive=7, **KEYWORDS).collect()
    assert_printed(run(f"rank loans.csv -t store --positive 7 {ROLES} --json"), ranking)


def test_bins_take_every_option_of_the_library(run, loans):
    flags = "--positive False --max-bins 3 --min-share 0.1 --monotone auto --special -999"
    options = {"positive": False, "max_bins": 3, "min_share": 0.1, "monotone": "auto"}
    expected = pe.discretize(loans, "bad", special=[-999], **options, **KEYWORDS).table
    assert_printed(run(f"bins loans.csv -t bad {flags} {ROLES} -o bins.parquet --json"), expected)
    assert_frame_equal(pe.Bins("bins.parquet").table, expected)
    assert "age = -999" in run("bins bins.parquet")

    flags = (
        "--edges age=25,40 --groups store=1,2 --groups store=3 --special age=-999 --monotone n=-1"
    )
    options = {
        "edges": {"age": [25, 40]},
        "groups": {"store": [[1, 2], [3]]},
        "monotone": {"n": -1},
    }
    expected = pe.discretize(loans, "bad", special={"age": [-999]}, **options).table
    assert_printed(run(f"bins loans.csv -t bad {flags} --json"), expected)


def test_bins_print_their_sql(run, loans):
    query = run("bins loans.csv -t bad --features age -o bins.parquet --to-sql loans --to woe")
    expected = loans.select(pe.Bins("bins.parquet").apply("age", to="woe"))["age"]
    assert duckdb.sql(query).pl()["age_woe"].to_list() == expected.to_list()


def test_drift_exits_with_4_past_its_threshold(run, loans):
    older = loans.with_columns(pl.col("age") + 30)
    older.write_csv("older.csv")
    run("bins loans.csv -o reference.parquet")
    for reference in "loans.csv", "reference.parquet":
        assert_printed(run(f"drift {reference} older.csv --json"), pe.drift(loans, older).collect())
        run(f"drift {reference} loans.csv --threshold 0.25")
        said = run(f"drift {reference} older.csv --threshold 0.25", code=4)
        assert said == "The PSI of 'age' is above 0.25.\n"


def test_notes_go_to_standard_error_with_their_flags(loans):
    loans.with_row_index("id").write_csv("numbered.csv")
    for _ in range(2):
        result = CliRunner().invoke(main, shlex.split("rank numbered.csv -t bad --json"))
        assert "id" not in [row["feature"] for row in json.loads(result.stdout)]
        assert result.stderr.startswith("Note: Left out 'id'") and "--features" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bins loans.csv --max-bins 3", "--max-bins needs a target"),
        ("bins loans.csv -t bad --bins 3", "--max-bins"),
        ("bins loans.csv -t bad --edges 25,40", "COLUMN=VALUES"),
        ("bins loans.csv -t bad --edges agee=25", "did you mean 'age'"),
        ("bins loans.csv -t bad --monotone up", "monotone must be"),
        ("bins loans.csv -o loans.csv", "overwrite the input"),
        ("rank loans.csv -t bad --ordered store", "COLUMN=VALUES"),
        ("rank loans.csv -t bad --positive yes", "the classes are"),
        ("drift loans.csv loans.csv --threshold nan", "0 or more"),
    ],
)
def test_bad_options_are_named(run, loans, line, cause):
    assert cause in run(line, code=1)
