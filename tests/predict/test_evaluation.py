import math
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import plentropy as pe
from plentropy.errors import ColumnError, DataError, OptionError
from plentropy.predict import batches
from plentropy.tree import table_of
from tests.predict.oracle import CLASSES, cut, random_rows, random_sum, random_tree, tree_of

MODELS = {
    "whole rows": lambda classes: random_tree(5, classes=classes)[1],
    "spread rows": lambda classes: random_tree(5, spread=True, classes=classes)[1],
    "a sum": lambda classes: random_sum(5, ["two classes", "three classes"][classes - 2])[1],
}
COSTS = {("b", "a"): 4, ("a", "a"): -0.5}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 70)
    monkeypatch.setattr(batches, "MERGED_ROWS", 10)


def labelled(draw):
    rng, frame = random.Random(0), random_rows(0, 200)
    return frame.with_columns(
        y=pl.Series([None] + [draw(rng) for _ in range(199)]),
        w=pl.Series([rng.choice([0, 0.5, 1, 3]) for _ in range(200)], dtype=pl.Float64),
        group=pl.Series(rng.choices(["north", "south", None], k=200)),
    )


def groups(tree, frame, over, weight, **options):
    """Yield each row of measures with its rows of data, and their weights."""
    results = tree.evaluate(frame, over=over, weight=weight, **options)
    assert results.height == (3 if over else 1)
    for result in results.iter_rows(named=True):
        rows = frame.drop_nulls("y").filter(pl.col("w") > 0 if weight else True)
        rows = rows.filter(pl.col(over).eq_missing(result[over])) if over else rows
        assert result["rows"] == rows.height
        yield result, rows, {"sample_weight": rows["w"].to_numpy() if weight else None}


def mean_cost(actual, predicted, sample_weight):
    costs = [COSTS.get(pair, pair[0] != pair[1]) for pair in zip(actual, predicted, strict=True)]
    return np.average(costs, weights=sample_weight)


def against_rest(hits, chosen, shares, weights):
    return {
        "auc": metrics.roc_auc_score(hits, shares, **weights),
        "ks": np.abs(np.subtract(*metrics.roc_curve(hits, shares, **weights)[:2])).max(),
        "precision": metrics.precision_score(hits, chosen, zero_division=np.nan, **weights),
        "recall": metrics.recall_score(hits, chosen, **weights),
        "average_precision": metrics.average_precision_score(hits, shares, **weights),
        "constant_average_precision": metrics.average_precision_score(hits, hits * 0, **weights),
    }


@pytest.mark.parametrize(("over", "weight"), [(None, None), ("group", "w")])
@pytest.mark.parametrize(("count", "positive"), [(3, None), (3, "c"), (2, None), (2, "a")])
@pytest.mark.parametrize("model", MODELS)
def test_classification_matches_scikit_learn(model, count, positive, over, weight):
    tree, classes = MODELS[model](count).relabel(costs=COSTS), CLASSES[:count]
    frame = labelled(lambda rng: rng.choice(classes))
    frame = frame.with_columns(tree.predict(), tree.predict_proba())
    shown = positive or ("b" if count == 2 else None)
    for result, rows, weights in groups(tree, frame, over, weight, positive=positive):
        y, shares = rows["y"].to_numpy(), rows["probability"].struct.unnest().to_numpy()
        labels = rows["prediction"].to_numpy()
        root_label, root_shares = tree.nodes.select("prediction", "probabilities").row(0)
        want = {"constant_auc": 0.5}
        constant = ("constant_", [root_label] * len(y), np.array([root_shares] * len(y)))
        for whose, guess, odds in ("", labels, shares), constant:
            scored = (y == shown, odds[:, classes.index(shown)]) if shown else (y, odds)
            want |= {
                f"{whose}accuracy": metrics.accuracy_score(y, guess, **weights),
                f"{whose}log_loss": metrics.log_loss(y, odds, **weights),
                f"{whose}brier": metrics.brier_score_loss(*scored, **weights),
                f"{whose}cost": mean_cost(y, guess, **weights),
            }
        each = [
            against_rest(y == label, labels == label, shares[:, classes.index(label)], weights)
            for label in ([shown] if shown else classes)
        ]
        want |= pl.DataFrame(each).fill_nan(None).mean().row(0, named=True)
        assert {name: result[name] for name in want} == pytest.approx(want)
        matrix = metrics.confusion_matrix(y, labels, labels=classes, **weights)
        assert [(c["actual"], c["predicted"], c["weight"]) for c in result["confusion"]] == [
            (actual, predicted, matrix[i, j])
            for i, actual in enumerate(classes)
            for j, predicted in enumerate(classes)
            if matrix[i, j]
        ]


@pytest.mark.parametrize("bins", [3, 10])
@pytest.mark.parametrize("model", MODELS)
def test_ks_and_calibration_match_scipy_and_scikit_learn(model, bins):
    tree, frame = MODELS[model](2), labelled(lambda rng: rng.choice("ab")).drop_nulls("y")
    hits, shares = frame["y"] == "b", frame.select(tree.predict_proba("b")).to_series()
    observed, predicted = calibration_curve(hits, shares, n_bins=bins, strategy="quantile")
    table = tree.calibration(frame, bins=bins)
    assert table["observed"].to_list() == pytest.approx(observed)
    assert table["predicted"].to_list() == pytest.approx(predicted)
    sizes = [shares.is_between(*span).sum() for span in table.select("lowest", "highest").rows()]
    assert table.select("rows", "share").rows() == [pytest.approx((n, n / 199)) for n in sizes]
    result = tree.evaluate(frame).row(0, named=True)
    assert "cost" not in result
    assert result["ks"] == pytest.approx(
        stats.ks_2samp(shares.filter(hits), shares.filter(~hits))[0]
    )
    if bins == 10:
        gaps = np.abs(observed - predicted)
        assert result["calibration_error"] == pytest.approx(np.average(gaps, weights=sizes))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("model", MODELS)
def test_each_row_of_the_gains_is_what_its_cutoff_gives(model, count):
    tree, frame = MODELS[model](count), labelled(lambda rng: rng.choice(CLASSES[:count]))
    gains = tree.gains(frame, positive="b", costs=COSTS, weight="w")
    rows = frame.drop_nulls("y").filter(pl.col("w") > 0)
    hits, weights = rows["y"] == "b", {"sample_weight": rows["w"].to_numpy()}
    shares = rows.select(tree.predict_proba("b").round(12)).to_series()
    false, true, cutoffs = metrics.roc_curve(hits, shares, drop_intermediate=False, **weights)
    precisions = metrics.precision_recall_curve(hits, shares, **weights)[0][-2::-1]
    want = [cutoffs[1:], true[1:], abs(true - false)[1:], precisions, precisions / precisions[-1]]
    got = gains.select("cutoff", "captured", "ks", "precision", "lift").to_numpy()
    assert got == pytest.approx(np.transpose(want))
    for row in gains.gather_every(gains.height // 4).iter_rows(named=True):
        labels = rows.select(tree.relabel(cutoff=row["cutoff"], positive="b").predict()).to_series()
        assert row["rows"] == (labels == "b").sum()
        assert row["share"] == pytest.approx(np.average(labels == "b", weights=rows["w"]))
        assert row["cost"] == pytest.approx(mean_cost(rows["y"], labels, **weights))
    quarters = tree.gains(frame, positive="b", costs=COSTS, weight="w", bins=4)
    firsts = [gains.filter(pl.col("share") >= n / 4 - 1e-9)["cutoff"][0] for n in (1, 2, 3, 4)]
    assert quarters["cutoff"].to_list() == list(dict.fromkeys(firsts))


def test_without_data_the_figures_are_those_of_training():
    frame = labelled(lambda rng: rng.choice("ab")).select("x", "row", "y")
    tree = pe.fit(frame, "y", prune="none", max_depth=3, class_weight={"a": 2})
    # The rows of a deleted leaf stop at its parent.
    for each in (tree, pe.load(tree.nodes[:-1])):
        for method in (each.gains, each.calibration):
            assert_frame_equal(method(), method(frame), check_dtypes=False)
    with pytest.raises(OptionError, match="weight= can only be read from data"):
        tree.gains(weight="w")
    with pytest.raises(OptionError, match="Give it data"):
        MODELS["a sum"](2).gains()
    with pytest.raises(OptionError, match="Name one with positive="):
        MODELS["whole rows"](3).gains()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_counted_rows_measure_as_their_copies_do(task):
    raw = labelled(lambda rng: rng.choice([0, 1])).select("row", "y", "group")
    counted = raw.group_by(pl.all()).len("n")
    tree = pe.fit(counted, "y", count="n", prune="none", task=task)
    for method in (tree.evaluate, tree.gains, tree.calibration)[: 1 if tree.classes is None else 3]:
        want = method(raw, over="group")
        assert_frame_equal(method(counted, over="group"), want)
        assert_frame_equal(method(counted.rename({"n": "m"}).lazy(), over="group", count="m"), want)
    assert_frame_equal(tree.importances(counted), tree.importances(raw))
    # The fit's count is not used again where it is given as the weight.
    measure = "mae" if tree.classes is None else "auc"
    assert tree.evaluate(counted, weight="n")[measure][0] == pytest.approx(
        tree.evaluate(raw)[measure][0]
    )


def test_groups_may_be_computed():
    tree, frame = MODELS["whole rows"](2), labelled(lambda rng: rng.choice("ab"))
    key = (pl.col("w") > pl.col("w").mean()).alias("heavy")
    want = tree.evaluate(frame.with_columns(key), over=["heavy", "group"])
    assert want.height == 6
    for data in (frame, frame.lazy()):
        assert_frame_equal(tree.evaluate(data, over=[key, "group"]), want)
    for method in (tree.gains, tree.calibration):
        north = method(frame, over="group").filter(group="north").drop("group")
        assert_frame_equal(north, method(frame.filter(group="north")))


@pytest.mark.parametrize(("over", "weight"), [(None, None), ("group", "w")])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("is_sum", [False, True])
def test_regression_matches_scikit_learn(is_sum, offset, over, weight):
    _, tree = (
        random_sum(5, "regression") if is_sum else random_tree(5, spread=True, regression=True)
    )
    frame = labelled(lambda rng: offset + rng.gauss(0, 3)).with_columns(tree.predict())
    for result, rows, weights in groups(tree, frame, over, weight):
        constant = [tree.nodes["prediction"][0]] * rows.height
        for whose, guess in (("", rows["prediction"]), ("constant_", constant)):
            assert [result[whose + name] for name in ("rmse", "mae", "r2")] == pytest.approx(
                [
                    metrics.root_mean_squared_error(rows["y"], guess, **weights),
                    metrics.mean_absolute_error(rows["y"], guess, **weights),
                    metrics.r2_score(rows["y"], guess, **weights),
                ]
            )


@pytest.mark.parametrize("exposure", [None, "years"])
@pytest.mark.parametrize("is_sum", [False, True])
def test_poisson_deviance_matches_scikit_learn(is_sum, exposure):
    _, tree = random_sum(5, "poisson", exposure=exposure)
    tree = tree if is_sum else pe.Tree(table_of(tree).trees()[3])
    years = np.random.default_rng(0).uniform(0.1, 3, 200) if exposure else 1.0
    frame = labelled(lambda rng: rng.randrange(4)).with_columns(tree.predict(), years=years)
    for result, rows, _ in groups(tree, frame, "group", "w"):
        rates, weights = rows["y"] / rows["years"], rows["years"] * rows["w"]
        constant = np.full(rows.height, tree.nodes["prediction"][0])
        for whose, guess in (("", rows["prediction"].to_numpy()), ("constant_", constant)):
            want = metrics.mean_poisson_deviance(rates, guess, sample_weight=weights)
            assert result[f"{whose}deviance"] == pytest.approx(want)
            want = metrics.mean_absolute_error(
                rows["y"], rows["years"] * guess, sample_weight=rows["w"]
            )
            assert result[f"{whose}mae"] == pytest.approx(want)


def test_a_new_class_is_wrong_and_one_class_has_no_auc():
    tree = tree_of(cut("x", pl.Float64(), 0.5), [1, 2])
    result = tree.evaluate(pl.DataFrame({"x": [0.0, 0.0], "y": [1.0, 7.0]}))
    assert result.select("accuracy", "log_loss").row(0) == pytest.approx((0.5, 36.0436533891 / 2))
    assert [(cell["actual"], cell["predicted"]) for cell in result["confusion"][0]] == [
        (1, 1),
        (7, 1),
    ]
    alone = tree.evaluate(pl.DataFrame({"x": [0.0], "y": [1]}))
    assert alone.select("auc", "ks", "precision", "recall").row(0) == (None,) * 4
    constant = random_tree(0, regression=True, depth=0)[1]
    assert constant.evaluate(pl.DataFrame({"y": [0.1] * 3}))["r2"][0] is None


def test_beside_a_new_class_auc_is_still_the_mean_of_the_known_ones():
    tree, frame = MODELS["whole rows"](2), labelled(lambda rng: rng.choice("aaabbbz"))[1:]
    shares = frame.select(tree.predict_proba()).unnest("probability")
    aucs = [metrics.roc_auc_score(frame["y"] == label, shares[label]) for label in "ab"]
    assert tree.evaluate(frame)["auc"][0] == pytest.approx(np.mean(aucs))


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({"y": 1}, {}, ColumnError, "'y' is Int32 but was String"),
        ({"y": None}, {}, DataError, "nothing to evaluate"),
        ({"w": -1}, {"weight": "w"}, DataError, "negative"),
        ({"w": math.inf}, {"count": "w"}, DataError, "finite"),
        ({}, {"weight": "y"}, ColumnError, "must be numbers"),
        ({}, {"over": "z"}, ColumnError, "No column 'z'"),
        ({}, {"positive": "z"}, OptionError, "no class 'z'"),
        ({"auc": 1}, {"over": "auc"}, ColumnError, "name of a measure"),
    ],
)
def test_bad_input_is_refused(change, options, error, message):
    frame = pl.DataFrame({"x": [0.0], "y": ["a"]}).with_columns(**change)
    with pytest.raises(error, match=message):
        tree_of(cut("x", pl.Float64(), 0.5)).evaluate(frame, **options)
