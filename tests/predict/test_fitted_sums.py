"""Sums that `fit_sum` made, of each kind, through everything that scores or judges a model."""

import json
import math

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy.special import expit, softmax
from sklearn import metrics

import plentropy as pe
from plentropy.cli import main

KINDS = {
    "default": {},
    "grade": {},
    "loss": {},
    "claims": {"criterion": "poisson", "exposure": "years"},
}
POSITIVE = {"default": "bad", "grade": "B"}
OTHER = {"default": "good", "grade": "A"}


def loans(seed, rows=1_500):
    random = np.random.default_rng(seed)
    debt, job = random.random(rows), random.choice(["fixed", "none", "part"], rows)
    risk = 2.5 * (debt > 0.6) + 1.5 * (job == "none") - 1.5
    felt, years = risk + random.logistic(size=rows), random.uniform(0.5, 2, rows)
    return pl.DataFrame(
        {
            "debt": np.where(random.random(rows) < 0.05, np.nan, debt),
            "job": job,
            "noise": random.random(rows),
            "years": years,
            "default": np.where(felt > 0, "bad", "good"),
            "grade": np.array(list("ABC"))[np.digitize(felt, [-1, 1])],
            "loss": felt,
            "claims": random.poisson(years * np.exp(risk / 2)),
        }
    )


LATER = loans(1)


@pytest.fixture(scope="module")
def models():
    features = ["debt", "job", "noise"]
    return {y: pe.fit_sum(loans(0), y, features=features, **KINDS[y]) for y in KINDS}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers_of(model, target):
    """The probabilities or numbers, from the scores of the nodes at which the rows end."""
    scores = dict(model.nodes.select("node_id", "score").iter_rows())
    ends = LATER.select(model.node_id()).to_series().to_list()
    base = model.nodes["node_id"][0]
    total = np.array([np.sum([scores[each] for each in (base, *ids)], axis=0) for ids in ends])
    links = {
        "default": lambda: expit(np.hstack([-total, total])),
        "grade": lambda: softmax(total, axis=1),
        "loss": lambda: total[:, 0],
        "claims": lambda: np.exp(total[:, 0]),
    }
    return links[target]()


def run(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("target", KINDS)
def test_a_file_holds_what_the_expressions_give(models, target, engine):
    model, positive = models[target], POSITIVE.get(target)
    assert model.nodes["tree"].max() >= 2
    rows = LATER.with_columns(pl.col("job").replace("part", "new"))[:900]
    asked = {"contributions": True, "reasons": 2, "node_id": True, "rule": True}
    asked |= {"positive": positive, "probabilities": bool(positive)}
    summary = pe.score(model, rows, "out.parquet", engine=engine, **asked)
    want = rows.with_columns(
        model.predict(),
        *([model.predict_proba()] if positive else []),
        model.contributions(positive),
        model.reasons(2, positive=positive),
        model.node_id(),
        model.rule(),
    )
    assert_frame_equal(pl.read_parquet("out.parquet"), want, rel_tol=1e-9)
    assert summary.missing == {"debt": rows["debt"].is_nan().sum()}
    assert summary.unseen == {"job": (rows["job"] == "new").sum()}


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_a_sum_of_no_trees_scores_its_base(engine):
    unrelated = pl.DataFrame({"debt": [0.0, 0.0, 1.0, 1.0] * 50, "loss": [0.5, 2.5] * 100})
    model = pe.fit_sum(unrelated, "loss")
    pe.score(model, LATER, "out.parquet", keep=[], engine=engine, node_id=True, reasons=1)
    [row] = pl.read_parquet("out.parquet").unique().rows()
    assert row == (pytest.approx(1.5), [], [])


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("target", POSITIVE)
def test_a_stored_cutoff_or_costs_decide_the_label(models, target, engine):
    model, positive, other = models[target], POSITIVE[target], OTHER[target]
    classes, chances = np.array(model.classes), answers_of(model, target)
    own = list(classes).index(positive)

    def labels(**rule):
        pe.score(model.relabel(**rule), LATER, "out.parquet", keep=[], engine=engine)
        return pl.read_parquet("out.parquet")["prediction"].to_numpy()

    assert ((labels(cutoff=0.3, positive=positive) == positive) == (chances[:, own] >= 0.3)).all()
    costs = 1 - np.eye(len(classes))
    costs[own, list(classes).index(other)] = 6
    cheapest = classes[(chances @ costs).argmin(axis=1)]
    assert (labels(costs={(positive, other): 6}) == cheapest).all()
    assert (cheapest != classes[chances.argmax(axis=1)]).any()


def test_a_respelled_feed_stops_a_sum(models):
    with pytest.raises(pe.BrokenFeedError, match="'job' holds new values"):
        pe.score(models["loss"], LATER.with_columns(pl.col("job").str.to_uppercase()), "out.csv")


@pytest.mark.parametrize("target", POSITIVE)
def test_classes_are_judged_as_scikit_learn_does(models, target):
    model, positive, chances = models[target], POSITIVE[target], answers_of(models[target], target)
    own, is_positive = chances[:, model.classes.index(positive)], LATER[target] == positive
    found = model.evaluate(LATER, positive=positive).row(0, named=True)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(LATER[target], chances))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(is_positive, own))
    _, captured, cutoffs = metrics.roc_curve(is_positive, own, drop_intermediate=False)
    gains = model.gains(LATER, positive=positive)
    assert gains["cutoff"].to_list() == pytest.approx(cutoffs[1:])
    assert gains["captured"].to_list() == pytest.approx(captured[1:])

    cautious = model.relabel(cutoff=0.2, positive=positive)
    labels = LATER.select(old=model.predict(), new=cautious.predict())
    kept = (labels["old"] == labels["new"]).sum()
    assert pe.compare(model, cautious, LATER)["rows"][0] == kept < LATER.height


def test_numbers_are_judged_as_scikit_learn_does(models):
    values, rates = (answers_of(models[target], target) for target in ("loss", "claims"))
    rmse = math.sqrt(metrics.mean_squared_error(LATER["loss"], values))
    assert models["loss"].evaluate(LATER)["rmse"][0] == pytest.approx(rmse)
    years = LATER["years"]
    deviance = metrics.mean_poisson_deviance(LATER["claims"] / years, rates, sample_weight=years)
    assert models["claims"].evaluate(LATER)["deviance"][0] == pytest.approx(deviance)
    for target, own in (("loss", values), ("claims", rates)):
        tree = pe.fit(loans(0), target, features="debt", **KINDS[target])
        kept = (np.abs(LATER.select(tree.predict()).to_numpy()[:, 0] - own) <= 0.4).sum()
        assert pe.compare(tree, models[target], LATER, tolerance=0.4)["rows"][0] == kept


@pytest.mark.parametrize("target", KINDS)
def test_the_signal_is_what_explains_the_answers(models, target):
    model, answers = models[target], answers_of(models[target], target)

    def score(label=None):
        return np.sum(LATER.select(model.contributions(label)).unnest("contributions").rows(), 1)

    rebuilt = {
        "default": lambda: expit(np.column_stack([score("bad"), score("good")])),
        "grade": lambda: softmax(np.column_stack([score(each) for each in "ABC"]), axis=1),
        "loss": score,
        "claims": lambda: np.exp(score()),
    }
    np.testing.assert_allclose(rebuilt[target](), answers, atol=1e-9)
    risky = LATER.filter(pl.col("debt").is_between(0.7, 1), job="none")
    worst = {"default": "bad", "grade": "C"}.get(target)
    [reasons] = risky.select(model.reasons(2, positive=worst)).unique().rows()[0]
    assert {"debt", "job"} == {each.split()[0] for each in reasons}
    shuffled = model.importances(LATER, repeats=2)
    assert shuffled["feature"].to_list() == ["debt", "job", "noise"]


def test_the_commands_take_the_options_of_the_calls(models):
    model = models["default"]
    model.save("model.parquet")
    counted = LATER.with_columns(n=pl.row_index() % 3)
    counted.write_parquet("later.parquet")
    run("score model.parquet later.parquet -o out.csv --keep job --reasons 3 --positive bad --rule")
    scores, trees = pl.read_csv("out.csv"), range(1, model.nodes["tree"].max() + 1)
    reasons, rules = [f"reason_{n}" for n in (1, 2, 3)], [f"rule_{n}" for n in trees]
    assert scores.columns == ["job", "prediction", *reasons, *rules]
    want = LATER.select(model.reasons(3, positive="bad"), model.rule())
    listed = scores.select(
        reasons=pl.concat_list(reasons).list.drop_nulls(), rule=pl.concat_list(rules)
    )
    assert_frame_equal(listed, want)

    line = "evaluate model.parquet later.parquet --count n --positive bad --cost bad:good=4"
    [found] = json.loads(run(f"{line} --json"))
    is_bad, is_refused = counted["default"] == "bad", counted.select(model.predict())[:, 0] == "bad"
    costs = 4 * (is_bad & ~is_refused).cast(int) + (~is_bad & is_refused).cast(int)
    assert found["cost"] == pytest.approx(np.average(costs, weights=counted["n"]))
    recall = metrics.recall_score(is_bad, is_refused, sample_weight=counted["n"])
    assert found["recall"] == pytest.approx(recall)
    printed = [each.split() for each in run(line).splitlines()]
    assert printed[0][-1] == "'bad'."
    assert ["cost", f"{found['cost']:.6g}", f"{found['constant_cost']:.6g}"] in printed


@pytest.mark.parametrize("cutoff", [0.01, 0.99])
@pytest.mark.parametrize("price", [0.1, 9])
def test_the_constant_is_the_best_one_whatever_the_cutoff(models, cutoff, price):
    model, bad = models["default"].relabel(cutoff=cutoff), (loans(0)["default"] == "bad").mean()
    found = model.evaluate(loans(0), costs={("bad", "good"): price})
    assert found["constant_accuracy"][0] == pytest.approx(max(bad, 1 - bad))
    assert found["constant_cost"][0] == pytest.approx(min(price * bad, 1 - bad))
