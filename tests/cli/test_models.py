"""`fit`'s newer flags, and the commands that revise or validate what it saved."""

import json

import numpy as np
import polars as pl
import pytest

import plentropy as pe


@pytest.fixture
def loans(run):
    random, n = np.random.default_rng(0), 900
    age, grade = random.integers(18, 80, n), random.integers(0, 3, n)
    risk = 0.1 + 0.35 * (age < 35) + 0.2 * grade
    table = pl.DataFrame(
        {
            "age": age,
            "grade": np.array(["low", "mid", "high"])[grade],
            "store": random.integers(0, 4, n),
            "owner": random.random(n) < 0.5,
            "status": np.where(random.random(n) < risk, "late: 90", "paid"),
        }
    )
    table.write_parquet("loans.parquet")
    return table


@pytest.fixture
def tree(loans):
    model = pe.fit(loans, "status", positive="late: 90", prune="none", max_depth=3)
    model.save("loan_tree.parquet")
    return model


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--categorical store --ordered grade=mid,low,high --first-split store=0,2",
            {
                "categorical": "store",
                "ordered": {"grade": ["mid", "low", "high"]},
                "first_split": {"store": [0, 2]},
            },
        ),
        (
            "--positive 'late: 90' --cost 'late: 90:paid=4' --min-importance 0.2",
            {"positive": "late: 90", "costs": {("late: 90", "paid"): 4}, "min_importance": 0.2},
        ),
        ("--first-split age=60", {"first_split": {"age": 60}}),
        ("--first-split store", {"first_split": {"store": None}}),
        ("--first-split owner=True", {"first_split": {"owner": True}}),
        (
            "--prune cv --folds 3 --risk errors --one-se --max-depth 3",
            {"prune": "cv", "folds": 3, "risk": "errors", "one_se": True, "max_depth": 3},
        ),
    ],
)
def test_flags_give_the_tree_of_their_options(run, loans, flags, options):
    run(f"fit loans.parquet -t status {flags} -o a.parquet")
    expected = pe.fit(loans, "status", **options).tree_id
    assert pe.load("a.parquet").tree_id == expected != pe.fit(loans, "status").tree_id


def test_poisson_with_exposure(run):
    pl.DataFrame({"x": [0, 1], "years": [100, 50], "claims": [10, 40]}).write_csv("claims.csv")
    run("fit claims.csv -t claims --criterion poisson --exposure years --prune none -o a.parquet")
    rates = pe.load("a.parquet").nodes["prediction"].to_list()
    assert rates == pytest.approx([50 / 150, 0.1, 0.8])


def test_steps_show_the_textbooks_figures(run):
    line = "fit melons.csv -t ripe --algorithm id3 --steps"
    worked = "0.998 - (6/17 × 0.918 + 6/17 × 1.000 + 5/17 × 0.722) = 0.108"
    assert worked in run(line) and worked in run("steps tree.parquet melons.csv --node 0")
    assert json.loads(run(f"{line} --json"))["steps"][0]["gain"] == pytest.approx(0.108, abs=5e-4)
    assert "← chosen" in run(line)
    assert "← chosen" not in run(f"{line} --first-split touch --max-depth 1")


def test_a_sum_works_or_is_refused_by_name(run, loans):
    line = "fit loans.parquet -t status --sum --max-splits 3 --max-depth 1 -o sum.parquet --json"
    report = json.loads(run(line))
    assert report["tree_id"] == pe.fit_sum(loans, "status", max_splits=3, max_depth=1).tree_id
    assert (report["trees"], report["leaves"]) == (3, 6)
    for line, said in {
        "show {}": "Sum of",
        "evaluate {} loans.parquet": "auc",
        "gains {} loans.parquet": "captured",
        "calibration {} loans.parquet": "observed",
        "importances {}": "grade",
        "compare {0} {0} loans.parquet": "100%",
        "relabel {} --cutoff 0.3 -o new.parquet": "from a probability of 0.3",
        "score {} loans.parquet -o out.csv --reasons 2": "900",
        "sql {} --table loans": "AS prediction",
        "scorecard {}": "points",
        "query {} 'FROM importances'": "age",
    }.items():
        assert said in run(line.format("sum.parquet"))
    for command, rest in {
        "prune": "",
        "regrow": "loans.parquet --node 1",
        "refit": "loans.parquet",
        "steps": "loans.parquet",
        "segments": "loans.parquet",
    }.items():
        assert f"{command} needs a single tree" in run(f"{command} sum.parquet {rest}", code=1)


def test_revising_commands_save_what_the_methods_give(run, loans, tree):
    loans.tail(300).write_parquet("later.parquet")
    for line, expected in {
        "prune {} --max-leaves 3 --risk log_loss": tree.prune(max_leaves=3, risk="log_loss"),
        "prune {} --complexity 0.05": tree.prune(complexity=0.05),
        "prune {} --validation later.parquet --risk errors": tree.prune(
            validation="later.parquet", risk="errors"
        ),
        "regrow {} loans.parquet --node 1 --split store=1 --max-leaves 7": tree.regrow(
            loans, 1, split={"store": 1}, max_leaves=7
        ),
        "refit {} later.parquet": tree.refit("later.parquet"),
    }.items():
        assert run(f"{line.format('loan_tree.parquet')} -o new.parquet").endswith("new.parquet\n")
        assert pe.load("new.parquet").tree_id == expected.tree_id != tree.tree_id


def printed_rows(text):
    return [line.split() for line in text.rpartition("─\n")[2].splitlines()]


def test_printed_cutoffs_and_complexities_can_be_typed_back(run, loans, tree):
    cutoffs = printed_rows(run("gains loan_tree.parquet loans.parquet"))
    sizes = printed_rows(run("prune loan_tree.parquet --risk log_loss"))
    assert len(cutoffs) > 4 < len(sizes)
    for cutoff, rows, *_ in cutoffs:
        labels = loans.select(tree.relabel(cutoff=float(cutoff)).predict())["prediction"]
        assert (labels == "late: 90").sum() == int(rows)
    for complexity, _, leaves, *_ in sizes:
        pruned = tree.prune(complexity=float(complexity), risk="log_loss")
        assert pruned.nodes["is_leaf"].sum() == int(leaves)


def test_segments_and_calibration(run, loans, tree):
    for line, expected in {
        "segments {}": tree.segments(),
        "segments {} loans.parquet --positive paid --over owner": tree.segments(
            loans, "paid", "owner"
        ),
        "calibration {} loans.parquet --bins 3": tree.calibration(loans, bins=3),
    }.items():
        assert json.loads(run(f"{line.format('loan_tree.parquet')} --json")) == expected.to_dicts()
    printed = run("segments loan_tree.parquet loans.parquet")
    assert printed.startswith("The share of 'late: 90' in each leaf:")
    assert printed.endswith("8 of 8 held up.\n")
