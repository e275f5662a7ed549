import json

import polars as pl
import pytest

import plentropy as pe
from plentropy.cli.roles import parsed_costs


def test_gains_and_importances_print_what_the_methods_give(run):
    tree = pe.load("tree.parquet")
    options = "--positive no --cost no:yes=3 --bins 2 --over touch"
    for line, want in {
        "gains tree.parquet": tree.gains(),
        f"gains tree.parquet melons.csv {options}": tree.gains(
            "melons.csv", positive="no", costs={("no", "yes"): 3}, bins=2, over="touch"
        ),
        "importances tree.parquet": tree.importances(),
        "importances tree.parquet melons.csv --repeats 2 --seed 3": tree.importances(
            "melons.csv", repeats=2, seed=3
        ),
    }.items():
        assert json.loads(run(f"{line} --json")) == want.to_dicts()
    assert run("gains tree.parquet melons.csv").startswith("Rows taken as 'yes'")
    assert "Give the data too" in run("gains tree.parquet --over touch", code=1)


def test_relabel_and_compare(run):
    run("fit melons.csv -t ripe --algorithm id3 --max-depth 1 -o old.parquet")
    old = pe.load("old.parquet")
    printed = run("relabel old.parquet --cutoff 0.2 -o new.parquet")
    assert "'yes' from a probability of 0.2 up" in printed
    assert "1 of 3" in printed
    printed = run("compare old.parquet new.parquet melons.csv")
    assert printed.startswith("The same answer for 71% of the rows.")
    assert "texture = 'slightly blurry'" in printed
    moves = json.loads(run("compare old.parquet new.parquet melons.csv --json"))
    assert [move["rows"] for move in moves] == [12, 5]
    saved = json.loads(run("relabel old.parquet --cost yes:no=5 -o new.parquet --json"))
    assert saved["tree_id"] == old.relabel(costs={("yes", "no"): 5}).tree_id
    run("relabel new.parquet --reset -o again.parquet")
    assert pe.load("again.parquet").tree_id == old.tree_id


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-o new.parquet", 2, "Give --cutoff"),
        ("--reset --cutoff 0.2 -o new.parquet", 2, "--reset alone"),
        ("--cutoff 0.2 -o tree.parquet", 1, "input"),
        ("--cost yes=4 -o new.parquet", 1, "ACTUAL:PREDICTED=NUMBER"),
        ("--cost yes:no=much -o new.parquet", 1, "ACTUAL:PREDICTED=NUMBER"),
    ],
)
def test_relabel_refuses(options, code, message, run):
    assert message in run(f"relabel tree.parquet {options}", code=code)


def test_a_label_may_hold_the_separators():
    classes = pl.Series(["<=50K", "1:2"])
    assert parsed_costs(["1:2:<=50K=4"], classes) == {("1:2", "<=50K"): 4}
