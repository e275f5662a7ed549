"""`rank_features` as a score function for scikit-learn's feature selectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length

import plentropy as pe
from plentropy._core.roles import Names, Ordered
from plentropy.errors import require_choice
from plentropy.sklearn.inputs import (
    Array,
    as_frame,
    as_series,
    as_target,
    kind_options,
    unused_name,
)


def gain_scores(
    X: Any,
    y: Any,
    *,
    measure: str = "adjusted_gain",
    task: Any = None,
    categorical: Names = None,
    ordered: Ordered = None,
    positive: Any = None,
) -> Array:
    """One score for each column of `X`: the column `measure` of `pe.rank_features`.

    Set the options with `functools.partial`. An identifier that the ranking leaves out scores 0.

    Parameters
    ----------
    X, y : array or table
    measure : str
    task : {"classification", "regression"}, optional
        By default scikit-learn's reading of `y`, in which whole numbers are classes.
    categorical, ordered, positive
        As in `pe.rank_features`. An array's columns are called x0, x1, ...

    Examples
    --------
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
    options = {
        "task": task,
        "positive": positive,
        **kind_options(X, frame.schema, categorical, ordered),
    }
    ranking = pe.rank_features(frame.with_columns(target), target.name, **options).collect()
    require_choice("measure", measure, ranking.drop("feature").columns)
    scores = dict(ranking.select("feature", measure).iter_rows())
    return np.array([scores.get(name) or 0.0 for name in frame.columns])
