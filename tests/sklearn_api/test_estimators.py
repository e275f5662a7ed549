"""The estimators keep scikit-learn's contract and give the trees that `pe.fit` gives."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import plentropy as pe
from plentropy.sklearn import (
    TreeClassifier,
    TreeRegressor,
    TreeSumClassifier,
    TreeSumRegressor,
    gain_scores,
    inputs,
)
from plentropy.sklearn.estimators import EXPECTED_FAILED_CHECKS

X = pl.DataFrame({"wood": ["oak", "elm", None] * 20, "target": [1.0, None, 3.0, 4.0] * 15})
Y = np.array(["hard", "soft", "soft"] * 20)
FORMS = {
    "polars": X,
    "pandas": X.to_pandas(),
    "pandas categories": X.to_pandas().astype({"wood": "category", "target": "Float64"}),
    "array": X.to_numpy(),
    "lists": [list(row) for row in X.rows()],
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        TreeClassifier(),
        TreeRegressor(),
        TreeSumClassifier(max_splits=3),
        TreeSumRegressor(max_splits=3),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(
        estimator, on_fail=None, expected_failed_checks=EXPECTED_FAILED_CHECKS
    )
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == {*EXPECTED_FAILED_CHECKS}


@pytest.mark.parametrize("rows", FORMS.values(), ids=FORMS)
def test_grid_search_on_strings_and_nulls(rows):
    pipeline = make_pipeline(FunctionTransformer(), TreeClassifier())
    grid = {"treeclassifier__max_depth": np.arange(2)}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(rows, Y)
    assert search.best_params_ == {"treeclassifier__max_depth": 1}
    assert search.predict(rows).tolist() == Y.tolist()
    assert search.best_estimator_[-1].feature_importances_.tolist() == [1, 0]
    values = (Y == "hard") * 10
    assert TreeRegressor(prune="none").fit(rows, values).predict(rows) == pytest.approx(values)


def test_the_tree_is_that_of_fit(watermelon):
    model = TreeClassifier(algorithm="id3").fit(watermelon.drop("好瓜"), watermelon["好瓜"])
    assert model.tree_.tree_id == pe.fit(watermelon, "好瓜", algorithm="id3").tree_id


def test_a_class_of_no_weight_keeps_its_column():
    model = TreeClassifier(prune="none").fit([[1], [2], [3]], [5, 6, 7], sample_weight=[0, 0.5, 1])
    assert model.predict_proba([[2], [3]]).tolist() == [[0, 1, 0], [0, 0, 1]]


def noisy(height=400):
    random = np.random.default_rng(0)
    rows = random.normal(size=(height, 4)) * (random.random((height, 4)) < 0.6)
    return rows, (rows[:, 1] + random.normal(size=height) > 1).astype(int)


@pytest.mark.parametrize("estimator", [TreeClassifier, TreeRegressor])
@pytest.mark.parametrize("options", [{}, {"prune": "none", "min_samples_leaf": 20}], ids=str)
def test_equal_sample_weights_change_nothing(estimator, options):
    rows, y = noisy()
    plain = estimator(**options).fit(rows, y).tree_
    assert plain.features
    for weight in (100, 0.37):
        tree = estimator(**options).fit(rows, y, sample_weight=np.full(len(y), weight)).tree_
        assert tree.tree_id == plain.tree_id


@pytest.mark.parametrize(
    ("estimators", "function"),
    [
        ([TreeClassifier, TreeRegressor], pe.fit),
        ([TreeSumClassifier, TreeSumRegressor], pe.fit_sum),
    ],
)
def test_the_parameters_are_the_options_of_the_function(estimators, function):
    offered = {name: value for each in estimators for name, value in each().get_params().items()}
    options = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    assert offered.items() <= options.items()
    others = "data target weight count task validation memory_limit scratch client fuse"
    assert options.keys() - offered.keys() <= set(others.split())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_sum_is_that_of_fit_sum(classes):
    rows, _ = noisy()
    y = np.minimum((rows[:, 0] > 0.1).astype(int) + (rows[:, 1] + rows[:, 2] > 0.3), classes - 1)
    frame = pl.DataFrame(rows, ["x0", "x1", "x2", "x3"])
    expected = pe.fit_sum(frame.with_columns(target=y), "target", max_splits=5)
    model = TreeSumClassifier(max_splits=5).fit(rows, y)
    assert model.tree_.tree_id == expected.tree_id
    shares = frame.select(expected.predict_proba()).unnest("probability").to_numpy()
    assert model.predict_proba(rows) == pytest.approx(shares)
    assert model.apply(rows).tolist() == frame.select(expected.node_id())["node_id"].to_list()


def test_costs_change_the_labels_and_not_the_probabilities():
    rows, y = noisy()
    shares = TreeClassifier().fit(rows, y).predict_proba(rows)
    model = TreeClassifier(costs={(1, 0): 9}).fit(rows, y)
    assert model.predict_proba(rows) == pytest.approx(shares)
    assert model.predict(rows).tolist() == (shares[:, 1] > 0.1).tolist() != [*shares.argmax(axis=1)]


@pytest.mark.parametrize("estimator", [TreeRegressor, TreeSumRegressor])
def test_with_exposure_the_prediction_is_a_count(estimator):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"young": [True, False] * 500, "years": random.uniform(1, 9, 1000)})
    expected = np.where(rows["young"], 3.0, 1.0) * rows["years"].to_numpy()
    model = estimator(criterion="poisson", exposure="years").fit(rows, random.poisson(expected))
    assert model.predict(rows) == pytest.approx(expected, rel=0.06)


def test_pandas_categoricals_are_labels_in_their_order():
    y = [0, 1, 0] * 20
    stores = pd.DataFrame({"store": pd.Categorical([1, 2, 3] * 20)})
    assert TreeClassifier(max_depth=1).fit(stores, y).score(stores, y) == 1
    grades = pd.DataFrame({"grade": pd.Categorical([*"abc"] * 20, [*"abc"], ordered=True)})
    model = TreeClassifier(max_depth=1, prune="none").fit(grades, y)
    assert model.score(grades, y) == pytest.approx(2 / 3)


def test_counts_are_copies_of_rows():
    rows, y = noisy()
    count = np.arange(len(y)) % 4
    copies = TreeClassifier().fit(rows.repeat(count, axis=0), y.repeat(count))
    assert TreeClassifier().fit(rows, y, count=count).tree_.tree_id == copies.tree_.tree_id


@pytest.mark.parametrize("class_weight", ["balanced", {1: 5}], ids=str)
def test_probabilities_hold_the_class_weights_as_scikit_learns_do(class_weight):
    rows, y = noisy()
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=2, class_weight=class_weight)
    model = TreeClassifier(prune="none", max_depth=2, class_weight=class_weight).fit(rows, y)
    assert model.predict_proba(rows) == pytest.approx(peer.fit(rows, y).predict_proba(rows))
    rows[::3, 1] = np.nan
    for options in ({}, {"algorithm": "c45"}, {"max_depth": 0}):
        model = TreeClassifier(class_weight=class_weight, **options).fit(rows, y)
        assert model.predict(rows).tolist() == model.predict_proba(rows).argmax(axis=1).tolist()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_is_read_as_dense(form, monkeypatch):
    rows, y = noisy()
    dense, model = TreeClassifier().fit(rows, y), TreeClassifier().fit(form(rows), y)
    assert model.tree_.tree_id == dense.tree_.tree_id
    assert np.array_equal(model.predict_proba(form(rows)), dense.predict_proba(rows))
    monkeypatch.setattr(inputs, "usable_bytes", lambda limit: rows.nbytes - 1)
    with pytest.raises(pe.LimitError, match="Select fewer columns"):
        TreeClassifier().fit(form(rows), y)


def test_reordered_columns_and_missing_labels_are_refused():
    with pytest.raises(ValueError, match="same order"):
        TreeClassifier().fit(X, Y).predict(X.select("target", "wood"))
    with pytest.raises(ValueError, match="missing"):
        TreeClassifier().fit(X, X["wood"])


def test_selection_scores_are_mutual_information():
    rows = np.random.default_rng(0).integers(2, size=(300, 3))
    labels = rows[:, 1] | (rows[:, 2] & (np.arange(300) % 2))
    bits = [mutual_info_score(values, labels) / np.log(2) for values in rows.T]
    assert gain_scores(rows, labels, measure="gain") == pytest.approx(bits)
    for y in (labels, labels + 0.5):
        assert SelectKBest(gain_scores, k=2).fit(rows, y).get_support().tolist() == [0, 1, 1]
