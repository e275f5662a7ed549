"""Supervised bins.

weka_cuts.json holds the cuts of Debian's Weka, from
`java weka.filters.supervised.attribute.Discretize -c last`.
"""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import plentropy as pe

WEKA = json.loads(Path(__file__).with_name("weka_cuts.json").read_text())


@pytest.fixture(scope="module")
def loans():
    random, n = np.random.default_rng(0), 4_000
    x, region = random.uniform(-1.6, 2, n), random.integers(0, 6, n)
    risk = 0.02 + 0.15 * x**2 + 0.3 * (region % 2)
    return pl.DataFrame(
        {
            "x": np.where(random.random(n) < 0.1, np.nan, x),
            "region": np.array(list("abcdef"))[region],
            "id": random.permutation(n).astype(str),
            "y": np.where(random.random(n) < risk, "late", "clean"),
        }
    )


def cuts(bins, feature):
    return bins.table.filter(feature=feature)["upper"].drop_nulls().to_list()


@pytest.mark.parametrize("name", WEKA)
def test_cuts_are_wekas(reference, name):
    data = pl.read_parquet(reference / name / "data.parquet")
    bins = pe.discretize(data, data.columns[-1], features=list(WEKA[name]))
    for feature, expected in WEKA[name].items():
        assert cuts(bins, feature) == pytest.approx(expected, abs=1e-6), feature


def test_the_table_describes_the_rows_that_its_expressions_bin(loans, tmp_path):
    loans.info.discretize("y").save(tmp_path / "bins.parquet")
    bins = pe.Bins(tmp_path / "bins.parquet")
    for feature in "x", "region":
        table = bins.table.filter(pl.col("count") > 0, feature=feature)
        rows = loans.group_by(bins.apply(feature, to="bin")).agg(
            pl.len(), bad=(pl.col("y") == "late").sum(), woe=bins.apply(feature, to="woe").mean()
        )
        count, bad, applied = rows.sort(feature).drop(feature).to_numpy().T
        hits, misses = ((each + 0.5) / (each + 0.5).sum() for each in (bad, count - bad))
        woe = np.log(hits / misses)
        expected = np.array([count, bad / count, woe, (hits - misses) * woe]).T
        np.testing.assert_allclose(table.select("count", "rate", "woe", "iv"), expected)
        np.testing.assert_allclose(applied, woe)


def test_categories_are_grouped_and_an_identifier_is_not(loans):
    bins = pe.discretize(loans, "y", exclude="x")
    groups = bins.table.filter(feature="region")["categories"].to_list()
    assert groups == [list("ace"), list("bdf"), None, None]
    assert bins.table.filter(feature="id")["iv"].sum() == 0
    new = pl.DataFrame({"region": ["b", "z", None]})
    assert new.select(bins.apply("region", to="bin"))["region"].to_list() == [1, 2, 3]


def test_constraints_hold(loans):
    def ranges(**options):
        return pe.discretize(loans, "y", features="x", **options).table.filter(kind="range")

    free = ranges()
    assert free.height > 2 and not free["rate"].is_sorted() and free["share"].min() < 0.2
    assert ranges(max_bins=2).height == 2
    assert ranges(min_share=0.2)["share"].min() >= 0.2
    rising = ranges(monotone=1)
    assert rising.height > 1 and rising["rate"].is_sorted()
    assert ranges(monotone="auto").equals(rising)
    assert ranges(monotone={"x": -1}, positive="clean")["upper"].equals(rising["upper"])


def test_weights_are_relative(loans):
    heavy = pe.discretize(loans.with_columns(w=1_000), "y", features="x", weight="w").table
    plain = pe.discretize(loans, "y", features="x").table
    assert heavy["upper"].equals(plain["upper"])
    np.testing.assert_allclose(heavy["woe"], plain["woe"])


@pytest.mark.parametrize("pair", [[2**60, 2**60 + 1], [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]])
def test_neighbouring_values_are_told_apart(pair):
    data = pl.DataFrame({"*": pair * 20, "empty": None, "y": [0, 1] * 20})
    bins = pe.discretize(data, "y", features=["*", "empty"])
    assert data.select(bins.apply_all(to="bin")).rows()[:2] == [(0, 1), (1, 1)]


def test_bad_input_is_refused(loans):
    with pytest.raises(pe.LimitError, match="quantity"):
        pe.discretize(loans, "x", task="classification")
    with pytest.raises(pe.OptionError, match="positive names 'bad'"):
        pe.discretize(loans, "y", positive="bad")
    with pytest.raises(pe.OptionError, match="positive="):
        pe.discretize(loans, "region", monotone=1)
    bins = pe.discretize(loans, "y", features="x")
    with pytest.raises(pe.DataError, match="each value one bin"):
        pe.Bins(bins.table.filter(kind="range"))
    with pytest.raises(pe.ColumnError, match="Cast it"):
        loans.cast(pl.String).select(bins.apply("x"))
