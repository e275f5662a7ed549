import random

import polars as pl
import pytest
from sklearn import metrics

from plentropy.errors import ColumnError, DataError
from plentropy.nodes.model import Node
from tests.predict.oracle import CLASSES, cut, random_rows, random_tree, tree_of


def labelled(draw):
    rng, frame = random.Random(0), random_rows(0, 200)
    return frame.with_columns(
        y=pl.Series([None] + [draw(rng) for _ in range(199)]),
        w=pl.Series([rng.choice([0, 0.5, 1, 3]) for _ in range(200)], dtype=pl.Float64),
        group=pl.Series(rng.choices(["north", "south", None], k=200)),
    )


def groups(tree, frame, over, weight):
    """Yield each row of measures with its rows of data, and their weights."""
    results = tree.evaluate(frame, over=over, weight=weight)
    assert results.height == (3 if over else 1)
    for result in results.iter_rows(named=True):
        rows = frame.drop_nulls("y").filter(pl.col("w") > 0 if weight else True)
        rows = rows.filter(pl.col(over).eq_missing(result[over])) if over else rows
        assert result["rows"] == rows.height
        yield result, rows, {"sample_weight": rows["w"].to_numpy() if weight else None}


@pytest.mark.parametrize(("over", "weight"), [(None, None), ("group", "w")])
@pytest.mark.parametrize("spread", [False, True])
def test_classification_matches_scikit_learn(spread, over, weight):
    root, tree = random_tree(5, spread=spread)
    frame = labelled(lambda rng: rng.choice(CLASSES))
    frame = frame.with_columns(tree.predict(), tree.predict_proba())
    for result, rows, weights in groups(tree, frame, over, weight):
        y, shares = rows["y"].to_list(), rows["probability"].struct.unnest().to_numpy()
        want = {
            "accuracy": metrics.accuracy_score(y, rows["prediction"], **weights),
            "constant_accuracy": metrics.accuracy_score(
                y, [CLASSES[root.label]] * len(y), **weights
            ),
            "log_loss": metrics.log_loss(y, shares, **weights),
            "constant_log_loss": metrics.log_loss(y, [root.answer] * len(y), **weights),
            "auc": metrics.roc_auc_score(y, shares, multi_class="ovr", **weights),
            "constant_auc": 0.5,
        }
        assert {name: result[name] for name in want} == pytest.approx(want)
        matrix = metrics.confusion_matrix(y, rows["prediction"], **weights)
        assert [(c["actual"], c["predicted"], c["weight"]) for c in result["confusion"]] == [
            (actual, predicted, matrix[i, j])
            for i, actual in enumerate(CLASSES)
            for j, predicted in enumerate(CLASSES)
            if matrix[i, j]
        ]


@pytest.mark.parametrize(("over", "weight"), [(None, None), ("group", "w")])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_matches_scikit_learn(offset, over, weight):
    root, tree = random_tree(5, spread=True, regression=True)
    frame = labelled(lambda rng: offset + rng.gauss(0, 3)).with_columns(tree.predict())
    for result, rows, weights in groups(tree, frame, over, weight):
        for whose, guess in (("", rows["prediction"]), ("constant_", root.answer * rows.height)):
            assert [result[whose + name] for name in ("rmse", "mae", "r2")] == pytest.approx(
                [
                    metrics.root_mean_squared_error(rows["y"], guess, **weights),
                    metrics.mean_absolute_error(rows["y"], guess, **weights),
                    metrics.r2_score(rows["y"], guess, **weights),
                ]
            )


def test_new_labels_are_wrong_and_one_class_has_no_auc():
    tree = tree_of(cut("x", pl.Float64(), 0.5), [1, 2])
    result = tree.evaluate(pl.DataFrame({"x": [0.0, 0.0], "y": [1.0, 1.5]}))
    assert result.select("accuracy", "log_loss").row(0) == pytest.approx((0.5, 36.0436533891 / 2))
    assert tree.evaluate(pl.DataFrame({"x": [0.0], "y": [1]}))["auc"][0] is None
    assert tree.evaluate(pl.DataFrame({"x": [0.0], "y": [7]}))["accuracy"][0] == 0


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({"y": 1}, {}, ColumnError, "'y' is Int32 but was String"),
        ({"y": None}, {}, DataError, "nothing to evaluate"),
        ({"w": -1}, {"weight": "w"}, DataError, "negative"),
        ({}, {"weight": "y"}, ColumnError, "numeric"),
        ({}, {"over": "z"}, ColumnError, "No column 'z'"),
        ({"auc": 1}, {"over": "auc"}, ColumnError, "name of a measure"),
    ],
)
def test_bad_input_is_refused(change, options, error, message):
    frame = pl.DataFrame({"x": [0.0], "y": ["a"]}).with_columns(**change)
    with pytest.raises(error, match=message):
        tree_of(cut("x", pl.Float64(), 0.5)).evaluate(frame, **options)


def test_a_temporal_target_is_measured_in_its_training_unit():
    tree = tree_of(Node(1, [1.0], answer=[1000.0]), None, pl.Duration("ms"))
    frame = pl.DataFrame({"y": pl.Series([1_003_000]).cast(pl.Duration("us"))})
    assert tree.evaluate(frame)["mae"][0] == 3
