"""Whole points for each bin, and the SQL and the command that give them."""

import json
import math
from random import Random

import duckdb
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import plentropy as pe
from plentropy.cli.inspect import scorecard, sql
from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import connection
from tests.sql.points import SCALE, points_of, scorecard_model
from tests.sql.tables import POOLS, Node, random_table, tree_of


def card_of(base, *stumps):
    """Each stump is its branches: a test, and the odds by which it multiplies those of "good"."""
    labels, trees = pl.Series(["bad", "good"]), []
    for number, branches in enumerate([[], *stumps]):
        root = Node([0.2, 0.8], None, [Node([0.5, 0.5], test) for test, _ in branches])
        odds = [1 if number else base, *(factor for _, factor in branches)]
        trees.append(
            tree_of(root, labels).nodes.with_columns(
                pl.col("node_id", "parent_id") + 10 * number,
                tree=pl.lit(number, pl.Int64),
                score=pl.Series([[math.log(each)] for each in odds]),
            )
        )
    return pe.load(pl.concat(trees))


def cut(at, below, above):
    low = Condition("age", pl.Int64(), "<=", at, missing_share=1.0)
    return [(low, below), (Condition("age", pl.Int64(), ">", at), above)]


def among(categories, share=0.0):
    return Condition("home", pl.String(), "in", None, categories, share)


CARD = card_of(
    50,
    [(among(["own", "it's"], 1.0), 2), (among(["rent"]), 1 / 2)],
    cut(40.5, 1, 4),
    cut(25, 1 / 2, 1),
)


def test_twenty_points_double_odds_of_fifty_at_six_hundred():
    assert CARD.scorecard().select("feature", "bin", "points").rows() == [
        (None, "all rows", 600),
        ("age", "<= 25", -20),
        ("age", "> 25 and <= 40", 0),
        ("age", "> 40", 40),
        ("age", "missing", -20),
        ("home", "'own', 'it''s'", 20),
        ("home", "'rent'", -20),
        ("home", "any other value", 0),
        ("home", "missing", 20),
    ]
    assert CARD.scorecard(100, 25, 10)["points"][:4].to_list() == [110, -10, 0, 20]
    for turned in (
        CARD.scorecard(odds=1 / 50, positive="good"),
        CARD.relabel(positive="good").scorecard(odds=1 / 50),
    ):
        assert turned["points"][:4].to_list() == [600, 20, 0, -40]


@pytest.fixture(scope="module")
def loans():
    random, size = np.random.default_rng(0), 6_000
    income, job = random.integers(0, 10, size), random.choice(list("abcd"), size)
    risk = 1 / (1 + np.exp(0.4 * income - 1.5 * (job == "a") - 0.8 * (job == "c") + 0.3))
    rows = pl.DataFrame({"income": income, "job": job, "bad": random.random(size) < risk})
    return rows.with_columns(income=pl.when(pl.int_range(size) % 9 > 0).then("income"))


@pytest.mark.parametrize("labels", [(True, False), ("bad", "good")])
def test_each_bin_describes_its_training_rows_and_the_rarer_class_is_the_risk(loans, labels):
    status = pl.when("bad").then(pl.lit(labels[0])).otherwise(pl.lit(labels[1]))
    model = pe.fit_sum(loans.with_columns(bad=status), "bad", max_depth=1)
    card = model.scorecard()
    assert card.filter(feature="income").height > 3
    totals = pl.repeat(card["points"][0], loans.height, eager=True)
    for feature, words, points, rows, share, rate in card[1:].rows():
        test = {"missing": "false", "any other value": "false"}.get(
            words.removesuffix(" or missing")
        )
        test = test or (f"x IN ({words})" if feature == "job" else f"x {words}")
        test = test.replace(" or missing", "").replace(" and ", " AND x ")
        test += " OR x IS NULL" * words.endswith("missing")
        values = loans.select(x=feature)
        holds = duckdb.from_arrow(values).select(f"coalesce({test}, false)").pl().to_series()
        assert (rows, share) == (holds.sum(), pytest.approx(holds.mean())), words
        assert rate == pytest.approx(loans["bad"].filter(holds).mean()), words
        totals += holds.cast(pl.Int64) * points
    assert duckdb.sql(model.scorecard_sql("loans")).pl()["points"].to_list() == totals.to_list()
    risk = loans.select(model.predict_proba(labels[0])).to_series()
    assert (totals - 600 - 20 * ((1 - risk) / risk / 50).log(2)).abs().max() <= 3 * 0.5


@pytest.mark.parametrize("seed", range(SEEDS := 7))
def test_points_on_each_dtype(seed):
    random = Random(seed)
    frame = random_table(random, list(POOLS.values())[seed::SEEDS], 80)
    model = scorecard_model(random, frame)
    with connection() as con:
        found = con.register("rows", frame.to_arrow()).sql(model.scorecard_sql("rows", **SCALE))
        assert found.select("points").pl()["points"].to_list() == points_of(model, frame)


def test_what_has_no_points_is_refused(loans):
    both = pl.select(a=pl.int_range(400) % 2, b=pl.int_range(400) // 2 % 2)
    for model, message in [
        (pe.fit(loans, "bad"), "single tree"),
        (pe.fit_sum(loans, "job", max_splits=2), "two classes"),
        (pe.fit_sum(both.with_columns(y=pl.col("a") * pl.col("b") > 0), "y"), "tests both"),
    ]:
        with pytest.raises(OptionError, match=f"{message}.*max_depth=1"):
            model.scorecard()
    for name, value in [("odds", 0), ("double", -20), ("points", math.nan), ("points", "600")]:
        with pytest.raises(OptionError, match=f"{name} must be a finite number"):
            CARD.scorecard(**{name: value})
    with pytest.raises(OptionError, match="Lower points"):
        CARD.scorecard(double=1e30)


def test_commands(tmp_path):
    CARD.save(path := str(tmp_path / "card.parquet"))

    def printed(command, *arguments):
        result = CliRunner().invoke(command, [path, *arguments], catch_exceptions=False)
        return result.output

    assert "600 points are odds of 50 to 1 against 'bad'" in printed(scorecard)
    rows = json.loads(printed(scorecard, "--double", "40", "--json"))
    assert [row["points"] for row in rows[:4]] == [600, -40, 0, 80]
    assert "--table or --from" in printed(scorecard, "--dialect", "postgres")
    source = "(VALUES (20, 'rent'), (41, 'own')) AS loans(age, home)"
    assert duckdb.sql(printed(scorecard, "--from", source)).pl()["points"].to_list() == [560, 660]
    query = printed(sql, "--from", source, "--reasons", "1", "--positive", "bad", "--contributions")
    found = duckdb.sql(query).pl()
    assert found["reasons"].to_list() == [["home = 'rent'"], []]
    assert found["contributions"][1]["age"] == pytest.approx(-math.log(4))
