"""A converted tree answers as scikit-learn does, even on the doubles beside each threshold."""

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import plentropy as pe

MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeClassifier(criterion="log_loss", max_depth=4, class_weight="balanced"),
    DecisionTreeClassifier(max_leaf_nodes=9, class_weight={"a": 5, "b": 1, "c": 0.2}),
    ExtraTreeClassifier(max_depth=6),
    DecisionTreeRegressor(max_depth=5),
    DecisionTreeRegressor(max_depth=3, criterion="poisson"),
]


def probes(model, rows):
    """The rows, and copies holding each value at which float32 rounding changes a route."""
    found = [rows]
    for feature, threshold in zip(model.tree_.feature, model.tree_.threshold, strict=True):
        if feature >= 0 and np.isfinite(threshold):
            halves = float(np.float32(threshold)) + float(np.spacing(np.float32(threshold))) * (
                np.arange(-2, 3) / 2
            )
            for value in (threshold, *halves, *np.nextafter(halves, 9), *np.nextafter(halves, -9)):
                found.append(rows[:12].copy())
                found[-1][:, feature] = value
    return np.concatenate(found)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_answer_is_scikit_learns(model, tmp_path):
    random = np.random.default_rng(1)
    rows = random.normal(size=(200, 3))
    rows[:, 1:][random.random((200, 2)) < 0.2] = np.nan
    signal = abs(rows[:, 0] + 2 * np.isnan(rows[:, 1]) + random.normal(size=200))
    is_classifier = isinstance(model, DecisionTreeClassifier)
    y = np.array(["a", "b", "c"])[np.digitize(signal, [0.7, 2])] if is_classifier else signal
    model.set_params(random_state=0).fit(rows, y, sample_weight=random.random(200))
    pe.from_sklearn(model).save(tmp_path / "tree.parquet")
    tree = pe.load(tmp_path / "tree.parquet")

    rows = np.vstack([probes(model, rows), [[np.nan] * 3]])
    expected = model.predict(rows).tolist()
    doubles = pl.DataFrame(rows, schema=["x0", "x1", "x2"])
    for frame in (doubles, doubles.cast(pl.Float32)):
        assert frame.select(tree.predict())["prediction"].to_list() == expected
        assert duckdb.sql(tree.to_sql("frame")).pl()["prediction"].to_list() == expected
    if is_classifier:
        shares = doubles.select(tree.predict_proba()).unnest("probability").to_numpy()
        assert shares == pytest.approx(model.predict_proba(rows), abs=1e-12)
    importances = dict(tree.importances().select("feature", "importance").iter_rows())
    assert [importances.get(name, 0) for name in doubles.columns] == pytest.approx(
        model.feature_importances_
    )


def test_names_integers_and_booleans():
    frame = pl.DataFrame({"flag": [True, True, False, False], "n": [2**24, 2**24 + 4, 1, 2**25]})
    model = DecisionTreeClassifier(random_state=0).fit(frame, [0, 1, 2, 2])
    tree = pe.from_sklearn(model, features=frame.schema, target="kind")
    frame = pl.DataFrame({"flag": [True, False] * 6, "n": np.repeat(np.arange(6) + 2**24, 2)})
    assert frame.select(tree.predict())["prediction"].to_list() == model.predict(frame).tolist()


def test_fitted_names_keep_their_columns():
    frame = pl.DataFrame({"a": [0.0, 1.0], "b": [1.0, 1.0], "c": [5.0, 5.0]})
    model = DecisionTreeClassifier().fit(frame, [0, 1])
    for names, tested in ("bac", "a"), ("abz", "a"), ("zbc", "z"), ("xyz", "x"):
        assert pe.from_sklearn(model, features=list(names)).features == [tested]
    for names in ("baz", "zac"):
        with pytest.raises(pe.OptionError, match="another column's place"):
            pe.from_sklearn(model, features=list(names))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RandomForestClassifier(), {}, "one scikit-learn decision tree"),
        (DecisionTreeRegressor(), {}, "not fitted"),
        (DecisionTreeRegressor().fit([[1]], [[1, 2]]), {}, "several targets"),
        (DecisionTreeRegressor().fit([[1]], [1]), {"features": ["a", "b"]}, "1 different"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(pe.PlentropyError, match=message):
        pe.from_sklearn(model, **options)
