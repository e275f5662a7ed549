"""`fit` as a scikit-learn classifier and regressor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from plentropy import fitting
from plentropy.errors import DataError
from plentropy.sklearn.inputs import (
    Array,
    as_frame,
    as_series,
    as_target,
    is_table,
    plain,
    unused_name,
)
from plentropy.tree import Tree


@dataclass(kw_only=True, eq=False, repr=False)
class _TreeEstimator(BaseEstimator):  # type: ignore[misc]
    features: Sequence[str] | None = None
    max_depth: int | None = None
    min_samples_leaf: int | None = None
    min_samples_split: int | None = None
    max_leaves: int | None = None
    min_gain: float = 0.0
    monotone: Mapping[str, int] | None = None
    prune: str = "auto"
    folds: int = 10
    one_se: bool = False

    def _fit(self, X: Any, y: pl.Series, sample_weight: Any, task: str) -> None:
        frame = self._frame(X, reset=True)
        check_consistent_length(frame, y)
        options = {name: plain(value) for name, value in self.get_params().items()}
        if isinstance(weights := options.get("class_weight"), Mapping):
            options["class_weight"] = {plain(k): plain(weight) for k, weight in weights.items()}
        target = unused_name(y.name, frame.columns)
        frame = frame.with_columns(y.alias(target))
        if sample_weight is not None:
            weights = _weights(sample_weight, frame.height)
            # In scikit-learn, a whole weight means that many copies of the row.
            role = "count" if weights.dtype.is_integer() else "weight"
            options[role] = unused_name("sample_weight", frame.columns)
            frame = frame.with_columns(weights.alias(options[role]))
        options["task"] = task
        self.tree_: Tree = fitting.fit(frame, target, **options)

    def _frame(self, X: Any, *, reset: bool) -> pl.DataFrame:
        """Columns are matched by position, once scikit-learn has checked any names."""
        frame = as_frame(X)
        # Neither a list nor a LazyFrame has a shape for scikit-learn to read.
        shaped = X if hasattr(X, "shape") else frame if is_table(X) else np.empty((0, frame.width))
        validate_data(self, shaped, reset=reset, skip_check_array=True)
        if reset:
            self._columns = frame.columns
        return frame.rename(dict(zip(frame.columns, self._columns, strict=True)))

    def _answers(self, X: Any, method: str) -> pl.Series:
        check_is_fitted(self)
        answer: pl.Expr = getattr(self.tree_, method)()
        return self._frame(X, reset=False).with_columns(answer=answer)["answer"]

    def apply(self, X: Any) -> Array:
        """The id of the node where each row ends.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier(prune="none").fit([[1], [2]], ["a", "b"]).apply([[2]]).tolist()
        [2]
        """
        return self._answers(X, "node_id").to_numpy(writable=True)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the tree's total gain.

        >>> from plentropy.sklearn import TreeClassifier
        >>> model = TreeClassifier(prune="none").fit([[0, 1], [0, 2]], ["a", "b"])
        >>> model.feature_importances_.tolist()
        [0.0, 1.0]
        """
        check_is_fitted(self)
        shares = dict(self.tree_.importances().select("feature", "importance").iter_rows())
        return np.array([shares.get(name, 0.0) for name in self._columns])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(ClassifierMixin, _TreeEstimator):  # type: ignore[misc]
    """A classifier with the options of `pe.fit`. The fitted `Tree` is its `tree_`.

    `X` is a Polars or pandas frame or an array, with strings and missing values as they are.

    >>> from plentropy.sklearn import TreeClassifier
    >>> model = TreeClassifier(algorithm="id3").fit(melons.drop("ripe"), melons["ripe"])
    >>> model.score(melons.drop("ripe"), melons["ripe"]), model.tree_.features[0]
    (1.0, 'texture')
    """

    algorithm: str = "cart"
    criterion: str | None = None
    class_weight: str | Mapping[Any, float] | None = None
    confidence: float = 0.25

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole sample weights count as copies of rows (`count=`); others are relative.

        >>> from plentropy.sklearn import TreeClassifier
        >>> model = TreeClassifier().fit([[1], [1]], ["a", "b"], sample_weight=[1, 3])
        >>> model.tree_.nodes["rows"][0]
        4.0
        """
        labels = as_target(y)
        check_classification_targets(labels)
        self._fit(X, as_series(_target_name(y), labels), sample_weight, "classification")
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier(prune="none").fit([[1], [2]], ["a", "b"]).predict([[3]]).tolist()
        ['b']
        """
        labels = self._answers(X, "predict").to_numpy()
        return np.asarray(labels, dtype=self.classes_.dtype).copy()

    def predict_proba(self, X: Any) -> Array:
        """A row of probabilities for each row, in the order of `classes_`.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier().fit([[1], [1]], ["a", "b"]).predict_proba([[1]]).tolist()
        [[0.5, 0.5]]
        """
        answers = self._answers(X, "predict_proba").struct.unnest()
        probabilities = np.zeros((answers.height, len(self.classes_)))
        # A class whose rows all have weight 0 is not in the tree.
        probabilities[:, np.searchsorted(self.classes_, self.tree_.classes or [])] = answers
        return probabilities


class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
    """A regressor with the options of `pe.fit`. The fitted `Tree` is its `tree_`.

    >>> from plentropy.sklearn import TreeRegressor
    >>> model = TreeRegressor(prune="none").fit([["oak"], ["elm"], [None]], [1.0, 5.0, 5.0])
    >>> model.predict([["oak"], [None]]).tolist()
    [1.0, 5.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole sample weights count as copies of rows (`count=`); others are relative.

        >>> from plentropy.sklearn import TreeRegressor
        >>> TreeRegressor().fit([[1], [1]], [0, 4], sample_weight=[1, 3]).predict([[1]]).tolist()
        [3.0]
        """
        values = pl.Series(_target_name(y), as_target(y).astype(float))
        self._fit(X, values, sample_weight, "regression")
        return self

    def predict(self, X: Any) -> Array:
        """Each row's predicted value.

        >>> from plentropy.sklearn import TreeRegressor
        >>> TreeRegressor(prune="none").fit([[1], [2]], [1.5, 4.0]).predict([[3]]).tolist()
        [4.0]
        """
        return self._answers(X, "predict").to_numpy(writable=True)


def _target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "target"


def _weights(sample_weight: Any, rows: int) -> pl.Series:
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise DataError(f"sample_weight has shape {weights.shape}. Give one weight a row: {rows}.")
    if not weights.any():
        raise DataError("Every sample weight is zero. Give some row a weight above zero.")
    series = pl.Series(weights)
    is_whole = (weights == weights.round()).all() and np.abs(weights).sum() < 2**53
    return series.cast(pl.Int64) if is_whole else series
