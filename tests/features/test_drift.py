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


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
@pytest.mark.parametrize(
    ("common", "becomes"), [(0, -999), (0, 500), (9_000, 9_999), (5_000, 4_000)]
)
def test_a_common_value_that_changes_is_seen(common, becomes, dtype):
    others = np.random.default_rng(0).choice(np.r_[1_000:2_000, 7_000:8_000], 4_000)
    before = pl.Series(np.r_[[common] * 6_000, others]).cast(dtype)
    assert drift({"x": before}, {"x": before.replace(common, becomes)})["psi"].item() > 0.25


def test_a_shift_beside_a_very_common_value_is_seen():
    before = np.r_[np.zeros(9_300), 1:701]
    assert drift({"x": before}, {"x": before * 100})["psi"].item() > 0.25


@pytest.mark.parametrize("others", [0, 500])
def test_rounding_to_float32_is_no_drift(others):
    prices = pl.Series([9.99, 19.99, 0.1] * 500 + [*np.linspace(0.013, 30, others)])
    single = prices.cast(pl.Float32)
    for before, now in (prices, single), (single, prices), (prices, single.cast(pl.Float64)):
        assert drift({"x": before}, {"x": now})["psi"].item() < 1e-4


@pytest.mark.parametrize("rows", [3_000, 100_000])
def test_new_and_surging_categories_are_not_pooled_with_rare_ones(rows, tmp_path):
    before, now = np.random.default_rng(0).integers(0, 2_000, (2, rows)).astype(str)
    pe.quantile_bins(pl.DataFrame({"postcode": before})).save(tmp_path / "bins.parquet")

    def psi(postcodes):
        return (
            pe.drift(tmp_path / "bins.parquet", pl.DataFrame({"postcode": postcodes}))
            .collect()["psi"]
            .item()
        )

    is_odd = np.arange(rows) % 2 == 1
    assert psi(before) == 0
    assert psi(now) < 0.1
    assert psi(np.where(is_odd, "UNKNOWN", now)) > 0.25
    assert psi(np.where(is_odd, np.char.add(now, "-X"), now)) > 0.25
    rare = pe.Bins(tmp_path / "bins.parquet").table.filter(kind="rare")["categories"][0][0]
    assert psi(np.where(is_odd, rare, now)) > 0.25


def test_identifiers_that_become_one_value_are_seen():
    before = [f"a{n}" for n in range(100)]
    assert drift({"x": before}, {"x": [f"b{n}" for n in range(100)]})["psi"].item() == 0
    assert drift({"x": before}, {"x": ["?", *"?" * 49, *before[:50]]})["psi"].item() > 0.25


def test_the_scale_of_weights_does_not_matter():
    before, now = pl.DataFrame({"x": list("aabb")}), pl.DataFrame({"x": list("aacc")})
    weighted = drift(before.with_columns(w=1e6), now.with_columns(w=1e-3), weight="w")
    assert_frame_equal(weighted, drift(before, now))


def test_dates_that_are_labels_may_come_as_datetimes():
    days = pl.DataFrame({"day": [1, 2, 2]}).cast(pl.Date)
    bins, moments = pe.quantile_bins(days, categorical="day"), days.cast(pl.Datetime)
    assert pe.drift(bins, moments).collect()["psi"].item() == 0
    assert moments.select(bins.apply("day", to="bin"))["day"].to_list() == [1, 0, 0]


def test_stored_ranges_cannot_become_categories():
    data = pl.DataFrame({"x": [1, 2]})
    with pytest.raises(pe.OptionError, match="are ranges"):
        pe.drift(pe.quantile_bins(data), data, categorical="x")
