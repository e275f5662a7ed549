"""`rank_features` as a score function for scikit-learn's feature selectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length

import plentropy as pe
from plentropy.errors import require_choice
from plentropy.sklearn.inputs import Array, as_frame, as_series, as_target, unused_name


def gain_scores(X: Any, y: Any, *, measure: str = "adjusted_gain", task: Any = None) -> Array:
    """One score for each column of `X`: the column `measure` of `pe.rank_features`.

    `task` follows scikit-learn's reading of `y`, in which whole numbers are classes. Set it with
    `functools.partial` for a regression on whole numbers.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> from plentropy.sklearn import gain_scores
    >>> SelectKBest(gain_scores, k=2).fit(*load_iris(return_X_y=True)).get_support().tolist()
    [False, False, True, True]
    """
    frame, values = as_frame(X), as_target(y)
    check_consistent_length(frame, values)
    task = task or ("regression" if type_of_target(values) == "continuous" else "classification")
    target = as_series(unused_name("target", frame.columns), values)
    ranking = pe.rank_features(frame.with_columns(target), target.name, task=task).collect()
    require_choice("measure", measure, ranking.drop("feature").columns)
    scores = dict(ranking.select("feature", measure).iter_rows())
    return np.array([scores.get(name) or 0.0 for name in frame.columns])
