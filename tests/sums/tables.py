"""Simulated tables whose true scores are known, and ways to read a fitted sum."""

import numpy as np
import polars as pl

import plentropy as pe

KINDS = ("number", "two classes", "three classes", "events")
OPTIONS = {kind: {} for kind in KINDS} | {"events": {"criterion": "poisson", "exposure": "years"}}
FEATURES = ["a", "b", "c", "noise", "shop"]


def simulated(kind, rows=1500, seed=0):
    """A step in `a`, which has gaps; `b` and `c` together; and a group of shops."""
    random = np.random.default_rng(seed)
    a, b, c, noise = random.random((4, rows)).round(2)
    a[random.random(rows) < 0.1] = np.nan
    shop = random.choice(list("pqrstu"), rows)
    score = 2.0 * ~(a <= 0.5) + 2.0 * ((b > 0.3) & (c > 0.5)) + 1.5 * np.isin(shop, ["q", "t"]) - 2
    frame = pl.DataFrame({"a": a, "b": b, "c": c, "noise": noise, "shop": shop})
    if kind == "number":
        return frame.with_columns(y=score + random.normal(size=rows), truth=score)
    if kind == "events":
        years = random.uniform(0.5, 2, rows)
        events = random.poisson(np.exp(score) * years)
        return frame.with_columns(y=events, years=years, truth=np.exp(score))
    scores = np.array([score * 0, score, 2 * (a < 0.2) - 1][: 2 + (kind == "three classes")])
    drawn = (scores + random.gumbel(size=scores.shape)).argmax(axis=0)
    shares = np.exp(scores) / np.exp(scores).sum(axis=0)
    return frame.with_columns(y=np.array(["k0", "k1", "k2"])[drawn], truth=shares[1])


def fitted(kind, frame, **options):
    return pe.fit_sum(frame, "y", features=FEATURES, **OPTIONS[kind], **options)


def answers(kind, model, frame):
    """The mean, the rate or the probability of k1."""
    answer = model.predict_proba("k1") if "classes" in kind else model.predict()
    return frame.with_columns(answer=answer)["answer"].to_numpy()


def splits(model):
    return int((~model.nodes["is_leaf"]).sum())


def terms(model):
    """The features of each tree."""
    trees = model.nodes.drop_nulls("split_feature").group_by("tree").agg("split_feature")
    return sorted(sorted(set(each)) for each in trees["split_feature"].to_list())


def assert_same_sum(one, other):
    columns = ["tree", "parent_id", "condition", "rows"]
    assert one.nodes[columns].rows() == other.nodes[columns].rows()
    scores = (each.nodes["score"].to_list() for each in (one, other))
    np.testing.assert_allclose(*scores, atol=1e-6)
