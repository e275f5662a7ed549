"""Ranking and selecting features."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information

import plentropy as pe
from plentropy.features.contingency import survey


def ranked(data, target="y", **options):
    rows = pe.rank_features(data, target, **options).collect()
    return rows.rows_by_key("feature", named=True, unique=True)


def assert_same(left, right):
    assert_frame_equal(left.collect(), right.collect(), rel_tol=1e-7, abs_tol=1e-11)


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(0), 24_000
    u, weak = random.uniform(-1, 1, n), random.integers(0, 2, n)
    return pl.DataFrame(
        {
            "unique": random.permutation(n),
            "text id": random.permutation(n).astype(str),
            "sparse": random.integers(0, n // 3, n).astype(str),
            "noise": random.normal(size=n),
            "weak": np.array(["p", "q"])[weak],
            "u": u,
            "w": random.integers(0, 4, n),
            "y": random.random(n) < 0.7 * u**2 + 0.15 * weak,
        }
    )


@pytest.mark.parametrize(("rows", "values"), [(30, 3), (300, 150), (3_000, 8), (3_000, 50)])
def test_figures_agree_with_scikit_learn(rows, values):
    random = np.random.default_rng(rows)
    x, y = random.integers(0, values, rows).astype(str), random.choice(3, rows, p=[0.8, 0.15, 0.05])
    frame = pl.DataFrame({"x": x, "y": y})
    found = ranked(frame)["x"]
    gain = mutual_info_score(x, y) / math.log(2)
    split = stats.entropy(np.unique(x, return_counts=True)[1], base=2)
    gini_gain = frame.select(pe.gini_gain("y", by="x")).item()
    assert [
        found[name] for name in ("gain", "gain_ratio", "symmetric_uncertainty", "gini_gain")
    ] == (
        pytest.approx(
            [gain, gain / split, normalized_mutual_info_score(x, y), gini_gain], abs=1e-12
        )
    )
    chance = expected_mutual_information(contingency_matrix(x, y, sparse=True), rows) / math.log(2)
    assert found["gain"] - found["adjusted_gain"] == pytest.approx(chance, rel=1e-3)


def test_p_values_follow_the_g_test_in_full_tables():
    x, y = np.random.default_rng(0).integers(0, 3, (2, 5_000))
    test = stats.chi2_contingency(contingency_matrix(x, y), lambda_="log-likelihood")
    assert ranked(pl.DataFrame({"x": x, "y": y}))["x"]["p_value"] == pytest.approx(
        test[1], rel=0.01
    )


@pytest.mark.parametrize("values", [3, 40, 200])
def test_noise_is_seldom_significant_however_sparse(values):
    random = np.random.default_rng(values)
    frame = pl.DataFrame(random.integers(0, values, (200, 300))).cast(pl.String)
    scores = pe.rank_features(frame.with_columns(y=random.random(200) < 0.3), "y").collect()
    assert (scores["p_value"] < 0.05).mean() < 0.09
    assert abs(scores["adjusted_gain"].mean()) < 0.01


@pytest.mark.parametrize("weight", [None, "w"])
def test_identifiers_and_noise_rank_below_a_weak_feature(data, weight):
    scores = ranked(data, weight=weight)
    assert list(scores)[:2] == ["u", "weak"]
    assert scores["text id"]["adjusted_gain"] == pytest.approx(0, abs=1e-9)
    assert scores["text id"]["p_value"] == 1
    for name in "unique", "noise", "sparse":
        assert abs(scores[name]["adjusted_gain"]) < (0.02 if name == "sparse" else 0.001)


def test_a_numeric_target_is_binned_unless_it_is_a_class(data):
    assert next(iter(ranked(data, "u"))) == "y"
    with pytest.raises(pe.LimitError, match="identifier"):
        ranked(data, "unique", task="classification")
    with pytest.raises(pe.LimitError, match="identifier"):
        ranked(data, "text id")
    classes = pl.DataFrame({"y": list(range(16)) * 2}).with_columns(x=pl.col("y").cast(pl.String))
    assert ranked(classes, bins=2)["x"]["gain"] == 4


def test_row_order_and_batches_change_nothing(data, monkeypatch):
    whole = pe.rank_features(data, "y", over="weak", weight="w").collect().lazy()
    monkeypatch.setattr(survey, "BATCH_CELLS", 1)
    assert_same(data.sort("u").info.rank_features("y", over="weak", weight="w"), whole)


def test_slices_of_a_file_add_up(data, monkeypatch, tmp_path):
    data.write_parquet(tmp_path / "data.parquet")
    monkeypatch.setattr(survey, "SLICE_CELLS", 1)
    monkeypatch.setattr(survey, "LEAST_SLICE_ROWS", 7_000)
    assert_same(pe.rank_features(tmp_path / "data.parquet", "y"), pe.rank_features(data, "y"))


def test_weights_are_relative_and_zero_is_absent(data):
    scaled = data.filter(pl.col("w") > 0).with_columns(pl.col("w") * 1e-6)
    options = {"weight": "w", "exclude": "sparse"}
    assert_same(pe.rank_features(scaled, "y", **options), pe.rank_features(data, "y", **options))
    repeated = data[np.repeat(np.arange(data.height), data["w"])]
    gain = ranked(repeated, features="u", bins=8)["u"]["gain"]
    assert ranked(data, weight="w", features="u", bins=8)["u"]["gain"] == pytest.approx(gain)


def test_each_group_is_ranked_as_it_would_be_alone(data):
    data = data.head(600).with_columns(pl.col("w").replace(0, None))
    together = pe.rank_features(data, "y", over="w", features=["weak", "sparse"])
    for group in 1, None:
        mine = pl.col("w").eq_missing(group)
        alone = pe.rank_features(data.filter(mine), "y", features=["weak", "sparse"])
        assert_same(together.filter(mine).drop("w"), alone)


def test_missing_values_touch_only_their_own_column(data):
    holed = data.with_columns(noise=pl.when("y").then("noise").otherwise(math.nan))
    assert ranked(holed)["u"] == pytest.approx(ranked(data)["u"])
    assert next(iter(ranked(holed))) == "noise"


def test_every_dtype_and_name_serves_as_feature_and_target():
    pairs = {
        "*": [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
        "^a$": [dt.time(1), dt.time(2)],
        "len": [Decimal("0.1"), Decimal("0.2")],
        "weight": [2**60, 2**60 + 1],
        "key": pl.Series(["b", "a"], dtype=pl.Enum(["a", "z", "b"])),
        "value": pl.Series(["b", "a"], dtype=pl.Categorical),
        "label": pl.Series([1, 2], dtype=pl.Int128),
        "0": pl.Series([1, 2], dtype=pl.Float16),
        "1": [dt.timedelta(1), dt.timedelta(2)],
        "y": [True, False],
    }
    frame = pl.concat([pl.DataFrame(pairs)] * 6).with_columns(constant=5.0)
    for target in pairs:
        for task in None, "classification":
            scores = ranked(frame, target, task=task)
            assert [row["gain"] for row in scores.values()] == [1] * 9 + [0]
            assert scores["constant"]["gain_ratio"] == 0


def test_nothing_is_read_until_collected(data):
    seen = []
    spy = pl.col("u").map_batches(
        lambda u: seen.append(len(u)) or u, pl.Float64, is_elementwise=True
    )
    watched = data.lazy().with_columns(spy)
    queries = [pe.rank_features(watched, "y"), pe.profile(watched), pe.drift(watched, watched)]
    assert not seen
    assert [table.height for table in pl.collect_all(queries)] == [7, 8, 8]
    assert seen


def test_bad_input_is_refused(data):
    with pytest.raises(pe.ColumnError, match="did you mean 'noise'"):
        pe.rank_features(data, "nois")
    with pytest.raises(pe.OptionError, match="bins"):
        pe.rank_features(data, "y", bins=1)
    with pytest.raises(pe.DataError, match="not negative"):
        ranked(data, weight="noise")
    with pytest.raises(pe.ColumnError, match="Cannot measure 'l'"):
        pe.rank_features(data.with_columns(l=[1]), "y", features="l")


def test_a_cluster_gives_the_same_ranking(data, tmp_path):
    from distributed import Client, LocalCluster

    data.write_parquet(tmp_path / "data.parquet")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    local |= {"protocol": "tcp", "scheduler_port": 0}  # So that the work is still serialized.
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster) as client,
    ):
        for source in tmp_path / "data.parquet", data:
            there = pe.rank_features(source, "y", over="weak", weight="w", client=client)
            assert_same(there, pe.rank_features(data, "y", over="weak", weight="w"))


@pytest.mark.parametrize("method", ["jmi", "mrmr"])
def test_selection_passes_over_copies_and_identifiers(method):
    random = np.random.default_rng(0)
    a, b, c = random.integers(0, 2, (3, 4_000))
    y = random.random(4_000) < 0.05 + 0.55 * a + 0.2 * b + 0.15 * c
    frame = pl.DataFrame(
        {"id": np.arange(4_000).astype(str), "a": a, "copy": 1 - a, "b": b, "c": c}
    )
    chosen = frame.with_columns(y=y).info.select_features("y", 3, method=method).collect()
    assert chosen["feature"].to_list() == ["a", "b", "c"]


def test_jmi_finds_a_feature_that_matters_only_jointly():
    a, b, noise = np.random.default_rng(0).random((3, 2_000)) < [[0.5], [0.2], [0.5]]
    frame = pl.DataFrame({"noise": noise, "a": a, "b": b, "y": a ^ b})
    assert pe.select_features(frame, "y", 9).collect()["feature"].to_list() == ["a", "b", "noise"]


@pytest.mark.parametrize("low", [0, 0.5, 0.998])
@pytest.mark.parametrize("target", ["flag", "text", "amount"])
def test_a_score_that_holds_a_rare_target_beats_a_flag_that_catches_part(low, target):
    random = np.random.default_rng(0)
    score = random.random(50_000)
    hit = (low <= score) & (score < low + 0.002)
    y = {"flag": hit, "text": np.where(hit, "fraud", "fine"), "amount": hit * 250.0}[target]
    frame = pl.DataFrame({"flag": hit & (random.random(50_000) < 0.6), "score": score, "y": y})
    scores = ranked(frame)
    assert list(scores) == ["score", "flag"]
    assert scores["score"]["gain"] > 0.97 * stats.entropy([hit.sum(), (~hit).sum()], base=2)
    assert pe.select_features(frame, "y", 1).collect()["feature"][0] == "score"


def test_a_rare_target_does_not_flatter_noise():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(8_000, 200))).with_columns(
        y=random.random(8_000) < 0.01
    )
    scores = pe.rank_features(frame, "y").collect()
    assert (scores["p_value"] < 0.05).mean() < 0.09
    assert abs(scores["adjusted_gain"].mean()) < 3 * scores["adjusted_gain"].std() / 200**0.5


def test_values_beside_a_very_common_one_keep_their_bins():
    x = np.r_[np.zeros(9_700), 1:301]
    scores = ranked(pl.DataFrame({"x": x, "y": (x > 100) & (x <= 200)}), bins=10)
    assert scores["x"]["gain"] > 0.95 * stats.entropy([1, 99], base=2)


def test_columns_that_share_a_key_are_counted_as_they_are_alone():
    random = np.random.default_rng(0)
    columns = {f"x{k}": random.integers(0, k, 40_000).astype(str) for k in (1, 2, 3, 5, 9, 300)}
    frame = pl.DataFrame({**columns, "g": random.integers(0, 2, 40_000), "y": columns["x5"] < "2"})
    frame = frame.with_columns(pl.col("x2", "x9").replace("1", None))
    for g, name, gain in pe.rank_features(frame, "y", over="g").collect()[:, :3].iter_rows():
        x, y = frame.filter(g=g).select(pl.col(name).fill_null(""), "y")
        assert gain == pytest.approx(mutual_info_score(x, y) / math.log(2), abs=1e-12)
