"""`criterion="poisson"`, against brute force and scikit-learn."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance
from sklearn.tree import DecisionTreeRegressor

import plentropy as pe
from plentropy.errors import DataError, OptionError
from tests.grow.oracle import partitions, random_table, rows_by_node
from tests.grow.public import public_table

FEATURES = list("ficzb")


def claims(seed, **options):
    table = random_table(seed, classes=0, **options)
    rng = np.random.default_rng(seed)
    years = rng.uniform(0.2, 3, table.height)
    return table.with_columns(years=years, y=rng.poisson(years * np.exp(table["y"] / 2 - 1)))


def rate(rows):
    return sum(w * row["y"] for row, w in rows) / sum(w * row["years"] for row, w in rows)


def deviance(rows):
    mean = rate(rows)
    events = [(row, w) for row, w in rows if row["y"]]
    return 2 * sum(w * row["y"] * math.log(row["y"] / row["years"] / mean) for row, w in events)


@pytest.mark.parametrize(("seed", "weight"), [(0, None), (1, "w"), (2, None)])
def test_each_split_is_the_best_of_all(seed, weight):
    table = claims(seed, rows=90, missing=0.1)
    options = {"criterion": "poisson", "exposure": "years", "weight": weight, "prune": "none"}
    tree = pe.fit(table, "y", features=FEATURES, max_depth=3, **options)
    assert tree.nodes.height > 9
    for node, rows in rows_by_node(tree, table, weight):
        assert node["prediction"] == pytest.approx(rate(rows))
        if not node["is_leaf"]:
            least = min(
                sum(map(deviance, parts))
                for feature in FEATURES
                for _, parts in partitions(rows, feature, "cart")
                if all(part and rate(part) for part in parts)
            )
            assert node["gain"] * node["weight"] == pytest.approx(deviance(rows) - least)


@pytest.mark.parametrize("exposure", [None, "years"])
def test_training_deviance_is_scikit_learns(exposure):
    table = claims(3, rows=2_000).cast({"f": pl.Float32, "z": pl.Float32})
    years = table["years"].to_numpy() if exposure else np.ones(table.height)
    x, rates = table.select("f", "i", "z").to_numpy(), table["y"].to_numpy() / years
    options = {"criterion": "poisson", "max_depth": 5, "min_samples_leaf": 5}
    theirs = DecisionTreeRegressor(**options, random_state=0).fit(x, rates, years).predict(x)
    tree = pe.fit(table, "y", features=list("fiz"), exposure=exposure, prune="none", **options)
    expected = mean_poisson_deviance(rates, theirs, sample_weight=years)
    assert tree.evaluate(table)["deviance"][0] == pytest.approx(expected)


def test_claims_per_holder_fall_with_age():
    table, ages = public_table("MASS", "Insurance"), ["<25", "25-29", "30-35", ">35"]
    options = {"criterion": "poisson", "exposure": "Holders", "ordered": {"Age": ages}}
    tree = pe.fit(table, "Claims", categorical="District", **options)
    by_age = table.with_columns(tree.predict()).group_by("Age")
    rates = dict(by_age.agg(pl.col("prediction").dot("Holders") / pl.sum("Holders")).rows())
    assert "Age" in tree.features and rates["<25"] > rates[">35"] * 1.25
    by_leaf = table.group_by(tree.node_id()).agg(rate=pl.sum("Claims") / pl.sum("Holders"))
    leaves = by_leaf.join(tree.nodes, on="node_id")
    assert leaves["mean"].to_list() == pytest.approx(leaves["rate"].to_list())
    assert leaves["prediction"].to_list() != pytest.approx(leaves["rate"].to_list())
    alone = pe.fit(table, "Claims", features="Age", prune="none", **options)
    answers = pl.DataFrame({"Age": ages}).select(alone.predict()).to_series().to_list()
    assert answers == pytest.approx([229 / 1_138, 404 / 2_336, 453 / 3_007, 2_065 / 16_878])


def test_overdispersed_noise_gives_a_single_leaf():
    leaves = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        table = claims(seed, rows=500).with_columns(y=rng.poisson(rng.gamma(0.5, 4, 500)))
        leaves += pe.fit(table, "y", features=FEATURES, criterion="poisson").nodes.height == 1
    assert leaves >= 9


@pytest.mark.parametrize(
    ("y", "years", "criterion", "error", "words"),
    [
        (-1, 1.0, "poisson", DataError, "needs counts"),
        (1, 0.0, "poisson", DataError, "no exposure"),
        (1, -1.0, "poisson", DataError, "negative"),
        (1, 1.0, None, OptionError, "exposure goes with"),
    ],
)
def test_what_no_rate_explains_is_refused(y, years, criterion, error, words):
    table = pl.DataFrame({"x": [1, 2], "y": [2, y], "years": [1.0, years]})
    with pytest.raises(error, match=words):
        pe.fit(table, "y", criterion=criterion, exposure="years")
