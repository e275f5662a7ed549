"""Each model's held-out loss and size. A table's last column is its target.

This file also runs as a script under release 0.1.0, so it imports nothing from `benchmarks`.
"""

from __future__ import annotations

import pickle
import sys
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import plentropy as pe

LEAST_SHARE = 1e-6


class Result(NamedTuple):
    loss: float
    """Log loss, or the mean squared error."""
    splits: float


def classes_of(train: pl.DataFrame) -> list[Any] | None:
    target = train[:, -1]
    return None if target.dtype.is_float() else target.unique().sort().to_list()


def loss_of(answers: Any, test: pl.DataFrame, classes: list[Any] | None) -> float:
    truth = test[:, -1].to_numpy()
    if classes is None:
        return float(np.mean((answers - truth) ** 2))
    shares = (answers * (truth[:, None] == np.array(classes))).sum(axis=1)
    return float(-np.log(np.maximum(shares, LEAST_SHARE)).mean())


def ours(train: pl.DataFrame, test: pl.DataFrame, fit: str, **options: Any) -> Result:
    classes = classes_of(train)
    task = "regression" if classes is None else "classification"
    model = getattr(pe, fit)(train, train.columns[-1], task=task, **options)
    if classes is None:
        answers = test.with_columns(answer=model.predict())["answer"].to_numpy()
    else:
        shares = {f"share {each}": model.predict_proba(each) for each in classes}
        answers = test.with_columns(**shares)[list(shares)].to_numpy()
    return Result(loss_of(answers, test, classes), int((~model.nodes["is_leaf"]).sum()))


def lightgbm(train: pl.DataFrame, test: pl.DataFrame, splits: int | None = None) -> Result:
    """Stopped early on a fifth of the training rows, and then refitted on all of them.

    With `splits`, it is boosted trees of four splits each, at a rate that suits so few.
    """
    import lightgbm as lgb

    classes = classes_of(train)
    both = pl.concat([train, test])[:, :-1].to_pandas()
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"x{at}" for at in range(both.shape[1])]
    x, y = both[: train.height], train[:, -1].to_numpy()
    y = y if classes is None else np.unique(y, return_inverse=True)[1]
    kind = lgb.LGBMRegressor if classes is None else lgb.LGBMClassifier
    if splits is None:
        model = kind(n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1)
        check = np.random.default_rng(0).permutation(len(y)) % 5 == 0
        stop = lgb.early_stopping(30, verbose=False)
        model.fit(x[~check], y[~check], eval_X=x[check], eval_y=y[check], callbacks=[stop])
        model.set_params(n_estimators=model.best_iteration_)
    else:
        model = kind(n_estimators=splits // 4, num_leaves=5, learning_rate=0.5, n_jobs=1)
    model.set_params(verbose=-1).fit(x, y)
    answers = (model.predict if classes is None else model.predict_proba)(both[train.height :])
    size = sum(tree["num_leaves"] - 1 for tree in model.booster_.dump_model()["tree_info"])
    return Result(loss_of(answers, test, classes), size)


def _indicators(train: pl.DataFrame, test: pl.DataFrame) -> tuple[Any, Any]:
    """Categories as indicators and gaps as medians, for peers that take neither."""
    both = pl.concat([train, test])[:, :-1]
    numeric = both.select(pl.selectors.numeric()).columns
    both = both.with_columns(pl.col(name).fill_null(train[name].median()) for name in numeric)
    text = [name for name in both.columns if name not in numeric]
    x = (both.to_dummies(text) if text else both).to_numpy().astype(float)
    return x[: train.height], x[train.height :]


def sklearn(train: pl.DataFrame, test: pl.DataFrame, splits: int) -> Result:
    """Leaves of 20 rows or more keep its probabilities from 0 and 1 more often."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    classes, (x, unseen) = classes_of(train), _indicators(train, test)
    model = DecisionTreeRegressor() if classes is None else DecisionTreeClassifier()
    model.set_params(max_leaf_nodes=splits + 1, min_samples_leaf=20, random_state=0)
    model.set_params(criterion="squared_error" if classes is None else "entropy")
    model.fit(x, train[:, -1].to_numpy())
    answers = model.predict(unseen) if classes is None else _hedged(model.predict_proba(unseen))
    return Result(loss_of(answers, test, classes), int(model.get_n_leaves()) - 1)


def figs(train: pl.DataFrame, test: pl.DataFrame, splits: int) -> Result:
    """For two classes, the better on the held-out rows of its classifier and its regressor."""
    from imodels import FIGSClassifier, FIGSRegressor

    classes, (x, unseen) = classes_of(train), _indicators(train, test)
    y = train[:, -1].to_numpy()
    if classes is None:
        model = FIGSRegressor(max_rules=splits).fit(x, y)
        return Result(loss_of(model.predict(unseen), test, None), model.complexity_)
    y = (y == classes[1]).astype(int)
    share = FIGSRegressor(max_rules=splits).fit(x, y).predict(unseen)
    model = FIGSClassifier(max_rules=splits).fit(x, y)
    answers = model.predict_proba(unseen), np.column_stack([1 - share, share])
    return Result(min(loss_of(_hedged(each), test, classes) for each in answers), model.complexity_)


def our_scorecard(train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, int]:
    """The held-out AUC, and the cuts."""
    from sklearn.metrics import roc_auc_score

    label, model = classes_of(train)[0], pe.fit_sum(train, train.columns[-1], max_depth=1)
    risk = test.select(model.predict_proba(label)).to_series()
    return roc_auc_score(test[:, -1] == label, risk), int((~model.nodes["is_leaf"]).sum())


def optbinning_scorecard(train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, int]:
    """Its default bins, and a logistic regression on their weights of evidence."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    label, names = classes_of(train)[0], train.columns[:-1]
    text = train[names].select(~pl.selectors.numeric()).columns
    x, unseen = (
        each[names].to_pandas().astype(dict.fromkeys(text, object)) for each in (train, test)
    )
    bins = BinningProcess(names, categorical_variables=text)
    card = Scorecard(bins, LogisticRegression(max_iter=1000))
    card.fit(x, (train[:, -1] == label).to_numpy().astype(int), metric_missing="empirical")
    cuts = (card.binning_process_.summary()["n_bins"] - 1).sum()
    return roc_auc_score(test[:, -1] == label, card.predict_proba(unseen)[:, 1]), int(cuts)


def _hedged(shares: Any) -> Any:
    """A peer that answers 0 or 1 would be ruined by one row."""
    shares = np.clip(shares, 0.005, 0.995)
    return shares / shares.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    jobs, options = pickle.load(sys.stdin.buffer)
    pickle.dump([tuple(ours(*split, "fit", **options)) for split in jobs], sys.stdout.buffer)
