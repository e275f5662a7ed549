"""`compare`, and importances on held-out rows."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import plentropy as pe
from plentropy.predict import batches
from tests.predict.oracle import (
    cut,
    numbered,
    random_rows,
    random_sum,
    random_tree,
    summed,
    tree_of,
)


def test_changed_rows_are_counted_by_pair_of_rules(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 50)
    old, new, rows = random_tree(1)[1], random_tree(2, spread=True)[1], random_rows(0)
    answers = (
        rows.select(each.predict(), each.rule(), each.node_id()).rows() for each in (old, new)
    )
    moves = Counter((*a, *b) for a, b in zip(*answers, strict=True) if a[0] != b[0])
    got = pe.compare(old, new, rows)
    columns = [
        f"{side}_{name}" for side in ("old", "new") for name in ("prediction", "rule", "node_id")
    ]
    assert {
        row[1:]: row[0] for row in got.filter("changed").select("rows", *columns).rows()
    } == moves
    assert got.row(0)[:2] == (False, rows.height - moves.total())
    assert got["share"].to_list() == pytest.approx((got["rows"] / rows.height).to_list())
    assert got["rows"][1:].is_sorted(descending=True)


def test_trees_that_agree_on_most_rows_read_as_nearly_the_same():
    old, new = tree_of(cut("u", pl.Int64(), 49)), tree_of(cut("v", pl.Int64(), 510))
    rows = pl.DataFrame({"u": range(100), "v": range(0, 1000, 10)})
    assert pe.compare(old, new, rows).select("changed", "share", "old_rule", "new_rule").rows() == [
        (False, 0.98, None, None),
        (True, 0.02, "u > 49", "v <= 510"),
    ]
    assert pe.compare(old, old, rows).select("changed", "share").rows() == [(False, 1)]
    counted = pe.compare(
        old, new, rows.with_columns(n=2, w=pl.col("u") > 49), count="n", weight="w"
    )
    assert counted.select("rows", "share").rows() == [(96, 0.96), (4, 0.04)]


def test_classes_match_by_label_in_any_order():
    rows = pl.DataFrame({"x": [0.0, 1.0, 1.0]})
    old, new = (
        tree_of(cut("x", pl.Float64(), 0.5), classes) for classes in (["a", "b"], ["b", "z"])
    )
    assert pe.compare(old, new, rows).select("rows", "old_prediction", "new_prediction").rows() == [
        (0, None, None),
        (2, "b", "z"),
        (1, "a", "b"),
    ]
    with pytest.raises(pe.OptionError, match="share no class"):
        pe.compare(old, tree_of(cut("x", pl.Float64(), 0.5), [0, 1]), rows)
    with pytest.raises(pe.OptionError, match="two of a kind"):
        pe.compare(old, random_tree(0, regression=True)[1], rows)
    with pytest.raises(pe.OptionError, match="is for regression"):
        pe.compare(old, new, rows, tolerance=0.1)
    with pytest.raises(pe.DataError, match="nothing to compare"):
        pe.compare(old, new, rows.clear())


def test_a_number_changes_when_it_moves_by_more_than_the_tolerance():
    rows = pl.DataFrame({"x": [0, 1], "y": [0.0, 20.0]})
    old = pe.fit(rows, "y", prune="none")
    new = pe.fit(rows.with_columns(y=pl.Series([0.9, 21.1])), "y", prune="none")
    moved = pe.compare(old, new, rows).filter("changed").select("old_prediction", "new_prediction")
    assert moved.rows() == [pytest.approx((20, 21.1))]
    assert [pe.compare(old, new, rows, tolerance=each)["rows"][0] for each in (0, 2)] == [0, 2]


def test_a_sum_is_represented_by_the_rule_that_pushes_most_toward_its_label():
    (roots, old), rows = random_sum(1, "two classes"), random_rows(0)
    new, ids, want = old.relabel(cutoff=0.1), numbered(roots), Counter()
    for row in rows.iter_rows(named=True):
        [score], stops = summed(roots, row)
        if np.log(1 / 9) <= score <= 0:
            want[tuple(ids[pick(stops, key=lambda stop: stop.score)] for pick in (min, max))] += 1
    got = pe.compare(old, new, rows).filter("changed").select("old_node_id", "new_node_id", "rows")
    assert want
    assert {row[:2]: row[2] for row in got.rows()} == want


@pytest.mark.parametrize("classes", [False, True])
def test_permutation_importance_matches_scikit_learn(classes):
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 4))
    y = 2 * rows[:, 1] + rows[:, 2] + random.normal(size=4000)
    y, weights = (y > 0) if classes else y, random.random(2000)
    peer = DecisionTreeClassifier if classes else DecisionTreeRegressor
    model = peer(max_leaf_nodes=8, random_state=0).fit(rows[:2000], y[:2000])
    scoring = "neg_log_loss" if classes else "neg_mean_squared_error"
    want = permutation_importance(
        model,
        rows[2000:],
        y[2000:],
        scoring=scoring,
        n_repeats=30,
        random_state=0,
        sample_weight=weights,
    )
    held = pl.DataFrame(rows[2000:], [f"x{n}" for n in range(4)]).with_columns(
        target=y[2000:], w=weights
    )
    tree = pe.from_sklearn(model)
    got = tree.importances(held, repeats=30, weight="w")
    assert got["feature"].to_list() == ["x1", "x2", "x0", "x3"]
    assert got["importance"].sum() == pytest.approx(1)
    # Each is a mean of 30 shuffles, so the two differ by about a quarter of one deviation.
    gaps = got.sort("feature")["loss_increase"].to_numpy() - want.importances_mean
    assert (np.abs(gaps) <= want.importances_std).all()
    assert got.sort("feature")["deviation"].to_list() == pytest.approx(
        want.importances_std, rel=0.6
    )


@pytest.mark.parametrize("kind", ["poisson", "three classes"])
def test_a_seed_gives_the_same_importances_in_any_row_order(kind):
    _, model = random_sum(0, kind, exposure="years")
    draws = pl.Series(np.random.default_rng(0).integers(3, size=120))
    rows = random_rows(0).with_columns(
        y=draws if kind == "poisson" else pl.Series([*"abc"])[draws], years=draws.reverse() + 1
    )
    want = model.importances(rows)
    assert_frame_equal(model.importances(rows.reverse().lazy()), want, check_exact=True)
    assert not model.importances(rows, seed=1).equals(want)
