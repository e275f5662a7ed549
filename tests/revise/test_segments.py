"""Each leaf's figures on new rows, against a group-by and SciPy."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import plentropy as pe
from plentropy.errors import ColumnError, OptionError
from tests.grow.oracle import random_table
from tests.grow.public import counted, expanded

FEATURES = list("ficzb")


def by_leaf(tree, table):
    """Each segment, with the rows that stop in it."""
    stopped = table.with_columns(tree.node_id())
    for segment in tree.segments(table).to_dicts():
        yield segment, stopped.filter(node_id=segment["node_id"])


def fitted(classes, **options):
    old, new = (random_table(seed, rows=600, classes=classes, missing=0.05) for seed in (1, 2))
    return pe.fit(old, "y", features=FEATURES, max_leaves=5, **options), old, new


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "positive": "k0"}])
def test_rates_have_wilsons_intervals(options):
    tree, old, new = fitted(2, **options)
    label = options.get("positive", "k1")
    trained = dict(old.group_by(tree.node_id()).len().rows())
    for segment, rows in by_leaf(tree, new):
        hits, share = (rows["y"] == label).sum(), rows.height / 600
        interval = stats.binomtest(hits, rows.height).proportion_ci(0.95, "wilson")
        expected = {
            "rows": rows.height,
            "share": share,
            "expected": rows.select(tree.predict_proba(label))[0, 0],
            "observed": hits / rows.height,
            "lower": interval.low,
            "upper": interval.high,
            "lift": hits / rows.height / (new["y"] == label).mean(),
            "share_shift": share - trained[segment["node_id"]] / 600,
        }
        assert {name: segment[name] for name in expected} == pytest.approx(expected)


def test_means_have_students_intervals():
    tree, _, new = fitted(0)
    for segment, rows in by_leaf(tree, new):
        interval = stats.ttest_1samp(rows["y"], 0).confidence_interval(0.95)
        figures = segment["observed"], segment["lower"], segment["upper"]
        assert figures == pytest.approx((rows["y"].mean(), interval.low, interval.high))


def test_poisson_rates_have_score_intervals():
    rng = np.random.default_rng(0)
    x, years = rng.random(2_000) < 0.5, rng.uniform(0.1, 2, 2_000)
    table = pl.DataFrame({"x": x, "years": years, "y": rng.poisson(years * (0.2 + x))})
    tree = pe.fit(table, "y", criterion="poisson", exposure="years")
    for segment, rows in by_leaf(tree, table):
        events, exposure = rows["y"].sum(), rows["years"].sum()
        assert segment["observed"] == pytest.approx(events / exposure)
        means = np.array([segment["lower"], segment["upper"]]) * exposure
        assert (events - means) / np.sqrt(means) == pytest.approx(stats.norm.ppf([0.975, 0.025]))


@pytest.mark.parametrize(("classes", "options"), [(2, {}), (3, {"count": "n"}), (0, {})])
def test_without_data_the_figures_are_those_of_training(classes, options):
    tree, old, _ = fitted(classes, **options)
    assert_frame_equal(*(tree.segments(each).drop("held_up") for each in (None, old)))


def test_only_a_leaf_that_moved_is_flagged():
    before = counted(["x"], [("a", 2_000, 0.1), ("b", 2_000, 0.3), ("c", 2_000, 0.6)])
    after = counted(["x"], [("a", 500, 0.11), ("b", 500, 0.45), ("c", 6, 0.33)])
    tree = pe.fit(before, "y", count="n")
    segments = tree.segments(after)
    assert segments.filter(~pl.col("held_up"))["rule"].to_list() == ["x = 'b'"]
    assert_frame_equal(segments, tree.segments(expanded(after)))


def test_over_gives_each_period_its_own_figures():
    tree, _, new = fitted(2)
    period = (pl.col("n") > 1).alias("late")
    together = tree.segments(new, over=period, weight="w")
    for late in False, True:
        alone = tree.segments(new.filter(period == late), weight="w")
        assert_frame_equal(together.filter(late=late).drop("late"), alone)
    with pytest.raises(ColumnError, match="Rename"):
        tree.segments(new.rename({"n": "rule"}), over="rule")
    with pytest.raises(OptionError, match="Give the data"):
        tree.segments(over="n")


def test_rows_that_stop_at_a_split_are_listed_too():
    tree = pe.fit(counted(["x"], [("a", 200, 0.1), ("b", 200, 0.6)]), "y", count="n")
    segments = tree.segments(counted(["x"], [("a", 30, 0.1), ("new", 10, 0.5)]))
    assert segments.sort("node_id").select("rows", "observed").rows() == [
        (10, 0.5),
        (30, pytest.approx(0.1)),
        (0, None),
    ]
