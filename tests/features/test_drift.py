"""Drift against a table and against stored bins."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import jensenshannon

import plentropy as pe


def drift(reference, current, **options):
    return pe.drift(pl.DataFrame(reference), pl.DataFrame(current), **options).collect()


def test_figures_follow_the_textbook_on_deciles():
    random = np.random.default_rng(0)
    before, now = random.normal(size=1_000), random.normal(0.5, size=700)
    edges = [-np.inf, *np.sort(before)[99:-1:100], np.inf]
    p, q = np.histogram(now, edges)[0] / 700, np.full(10, 0.1)
    found = drift({"x": before}, {"x": now}).select("psi", "js_divergence", "kl_divergence").row(0)
    expected = ((p - q) * np.log(p / q)).sum(), jensenshannon(p, q, 2) ** 2, stats.entropy(p, q, 2)
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("before", "now"),
    [(5, 3), (5, 6), (5.0, 4.5), (5, 4.0), (5.0, None), ("a", "b"), (True, False), (None, "a")],
)
def test_a_changed_constant_is_seen_and_finite(before, now):
    found = drift({"*": [before] * 50}, {"*": [now] * 50}).row(0, named=True)
    assert found["js_divergence"] == 1
    assert 5 < found["psi"] < 20
    assert found["current_missing"] == (now is None)
    assert drift({"*": [before] * 50}, {"*": [before] * 9})["psi"].item() == 0


def test_identifiers_and_rare_categories_raise_no_alarm():
    before = {"id": [f"a{n}" for n in range(9_000)], "c": [*map(str, range(30)), *"x" * 8_970]}
    assert drift(before, {"id": [f"b{n}" for n in range(40)], "c": ["x"] * 40})["psi"].max() < 0.01


def test_stored_bins_and_groups_give_the_same_figures(tmp_path):
    random = np.random.default_rng(0)
    data = pl.DataFrame({"day": np.repeat([1, 2, 3], 300), "c": random.choice(list("abc"), 900)})
    data = data.with_columns(x=random.normal(size=900) + (data["day"] == 3).to_numpy())
    first = data.filter(day=1)
    pe.quantile_bins(first).save(tmp_path / "bins.parquet")
    daily = pe.drift(tmp_path / "bins.parquet", data, over="day").collect()
    assert daily.filter(pl.col("psi") > 0.25).select("day", "column").rows() == [(3, "x")]
    alone = first.info.drift(data.filter(day=2), exclude="day").collect()
    assert_frame_equal(daily.filter(day=2).drop("day"), alone)


def test_absent_retyped_and_empty_columns_are_refused():
    with pytest.raises(pe.ColumnError, match="No column 'x'"):
        drift({"x": [1]}, {"z": [1]})
    with pytest.raises(pe.ColumnError, match="'x' is String"):
        drift({"x": [1]}, {"x": ["1"]})
    with pytest.raises(pe.DataError, match="no rows"):
        drift({"x": [1]}, {"x": []})
