"""The leaves' scores and the screen's gains, against solvers that know nothing of them."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.isotonic import IsotonicRegression
from sklearn.tree import DecisionTreeRegressor

import plentropy as pe
from plentropy.grow.targets import Sample
from plentropy.sums import growth
from plentropy.sums.joint import Joint
from plentropy.sums.losses import LogisticLoss, PoissonLoss, SoftmaxLoss, SquaredLoss
from tests.sums.tables import KINDS, answers, fitted, simulated


@pytest.fixture
def unshrunk(monkeypatch):
    monkeypatch.setattr(growth, "DOUBT", 1e-7)
    monkeypatch.setattr(growth, "LEAST_RIDGE", 0.0)


def leaf_indicators(model, frame):
    """For each leaf, which rows reach it, and which of a row's scores it adds to."""
    reaches, columns, scores = {None: np.ones(len(frame), bool)}, [], []
    for node in model.nodes.iter_rows(named=True):
        own = reaches[node["parent_id"]]
        if node["feature"] is not None:
            value = frame[node["feature"]]
            if node["categories"] is not None:
                passes = value.is_in(node["categories"])
            else:
                value = value.fill_nan(None)
                passes = (value <= node["threshold"]) == (node["operator"] == "<=")
            own = own & passes.fill_null(node["missing_share"] == 1).to_numpy()
        reaches[node["node_id"]] = own
        assert own.sum() == node["rows"]
        for score in np.flatnonzero(node["score"]) if node["is_leaf"] else ():
            columns.append(own)
            scores.append(score)
    return np.array(columns, float).T, np.array(scores)


def likeliest(kind, design, scores, frame):
    """The answers of the leaf values with the least weighted loss."""
    y, weight = frame["y"].to_numpy(), frame["w"].to_numpy()

    def loss_and_answers(values):
        score = design @ (values[:, None] * (scores[:, None] == np.arange(3)))
        if kind == "number":
            return (score[:, 0] - y) ** 2, score[:, 0]
        if kind == "events":
            rate = np.exp(score[:, 0])
            return rate * frame["years"].to_numpy() - y * score[:, 0], rate
        score = score[:, [1, 0]] if kind == "two classes" else score
        logs = score - logsumexp(score, axis=1, keepdims=True)
        return -logs[np.arange(len(y)), np.unique(y, return_inverse=True)[1]], np.exp(logs[:, 1])

    def loss(values):
        return np.average(loss_and_answers(values)[0], weights=weight)

    return loss_and_answers(minimize(loss, np.zeros(len(scores)), tol=1e-7).x)[1]


@pytest.mark.parametrize("kind", KINDS)
def test_unshrunk_scores_are_the_likeliest(kind, unshrunk):
    frame = simulated(kind, 1000).with_columns(w=np.random.default_rng(1).uniform(1, 3, 1000))
    model = fitted(kind, frame, weight="w", max_splits=5)
    assert model.nodes["tree"].max() >= 2
    expected = likeliest(kind, *leaf_indicators(model, frame), frame)
    np.testing.assert_allclose(answers(kind, model, frame), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("loss", [SquaredLoss(), PoissonLoss(), LogisticLoss(), SoftmaxLoss(3)])
def test_the_curvature_is_the_second_derivative_of_the_deviance(loss):
    random = np.random.default_rng(0)
    joint = Joint(loss, Sample(random.integers(max(2, loss.width), size=200)))
    for number in range(3):
        joint.fit(1e-9, afresh=True)
        joint._renew()
        left, root = random.random(200) < 0.4, joint.plant(number % loss.width)
        joint.divide(len(joint.leaves) - 1, root, (left.nonzero()[0], (~left).nonzero()[0]))
    steps = np.eye(len(joint.coefficients)) * 1e-3

    def at(step):
        return joint._evaluated(joint.coefficients + step)[2]

    expected = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]
    np.testing.assert_allclose(joint.curvature, np.array(expected) / 8e-6, atol=1e-3)


def test_a_difference_is_shrunk_by_its_evidence():
    x, y = np.arange(400) % 2, np.arange(400) // 2 % 10 < np.array([4, 7])[np.arange(400) % 2]
    found = pl.DataFrame({"x": x, "y": y})
    found = found.select(pe.fit_sum(found, "y").predict_proba(True)).to_series()
    bits = 400 * 0.15**2 / (0.55 * 0.45) / 2 / np.log(2)
    assert found[1] - found[0] == pytest.approx(0.3 * bits / (bits + 3), abs=0.004)


def test_binding_constraints_give_isotonic_regression(unshrunk):
    random = np.random.default_rng(0)
    x = random.integers(6, size=3000)
    y = np.array([0, 3, 1, 4, 9, 6])[x] + random.normal(0, 0.1, 3000)
    frame = pl.DataFrame({"x": x, "y": y})
    found = frame.select(pe.fit_sum(frame, "y", monotone={"x": 1}).predict()).to_series()
    np.testing.assert_allclose(found, IsotonicRegression().fit_transform(x, y), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_cut_is_exact_although_the_screen_is_coarse(seed):
    random = np.random.default_rng(seed)
    x = random.random((5000, 6)).astype(np.float32)
    y = x[:, seed] ** 2 + random.normal(0, 0.3, 5000)
    nodes = pe.fit_sum(pl.DataFrame(x).with_columns(y=y), "y", max_splits=1).nodes
    peer = DecisionTreeRegressor(max_depth=1).fit(x, y).tree_
    assert nodes["rows"][-2:].to_list() == peer.n_node_samples[1:].tolist()
