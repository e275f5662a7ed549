"""`fit` and `fit_sum` as scikit-learn classifiers and regressors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, make_dataclass
from typing import Any, ClassVar, Self, TypeVar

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
from plentropy.grow.dataset.options import ModelOptions, Options, SumOptions
from plentropy.nodes.schema import NodeTable
from plentropy.predict import answers
from plentropy.sklearn.inputs import (
    Array,
    as_series,
    as_table,
    as_target,
    columns_at,
    kind_options,
    plain,
    unused_name,
)
from plentropy.tree import Tree, table_of

EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "sample_weight is relative, so that scaling it changes nothing. Copies of a row are count=.",
)
"""For the option `expected_failed_checks` of scikit-learn's `check_estimator`."""

GIVEN_TO_FIT = {"weight", "count", "task", "validation"}
ABOUT_THE_MACHINE = {"memory_limit", "scratch", "client", "fuse"}
"""Neither these nor those above are parameters of an estimator."""
FOR_NUMBERS = {"exposure"}
FOR_CLASSES = {"algorithm", "class_weight", "confidence", "costs", "positive", "risk"}

Estimator = TypeVar("Estimator", bound="_Estimator")


def _taking(
    declaration: type[ModelOptions], *, but: Collection[str]
) -> Callable[[type[Estimator]], type[Estimator]]:
    """Give an estimator the declared options as its parameters."""
    left_out = {*but, *GIVEN_TO_FIT, *ABOUT_THE_MACHINE}
    taken = [each for each in fields(declaration) if each.name not in left_out]

    def decorate(estimator: type[Estimator]) -> type[Estimator]:
        parameters = [(each.name, each.type, each.default) for each in taken]
        holder = make_dataclass(estimator.__name__, parameters, kw_only=True)
        estimator.__init__ = vars(holder)["__init__"]  # type: ignore[method-assign]
        estimator._is_sum = declaration is SumOptions
        return estimator

    return decorate


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _is_sum: ClassVar[bool]

    def _fit(self, X: Any, y: pl.Series, sample_weight: Any, count: Any, task: str) -> None:
        table = self._checked(X, reset=True)
        check_consistent_length(table, y)
        frame = pl.DataFrame(columns_at(table, range(table.shape[1])))
        self._columns = frame.columns
        options = {name: plain(value) for name, value in self.get_params().items()}
        options |= kind_options(X, frame.schema, options["categorical"], options["ordered"])
        if isinstance(weights := options.get("class_weight"), Mapping):
            options["class_weight"] = {plain(k): plain(weight) for k, weight in weights.items()}
        target = unused_name(y.name, frame.columns)
        frame = frame.with_columns(y.alias(target))
        for role, name, given in (
            ("weight", "sample_weight", sample_weight),
            ("count", "count", count),
        ):
            if given is not None:
                options[role] = unused_name(name, frame.columns)
                frame = frame.with_columns(_amounts(name, given, frame.height).alias(options[role]))
        options["task"] = task
        learn = fitting.fit_sum if self._is_sum else fitting.fit
        self.tree_: Tree = learn(frame, target, **options)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        table = as_table(X)
        # Neither a list nor a LazyFrame has a shape for scikit-learn to read.
        validate_data(self, X if hasattr(X, "shape") else table, reset=reset, skip_check_array=True)
        return table

    def _inputs(self, X: Any) -> pl.DataFrame:
        """Columns are matched by position, once scikit-learn has checked any names."""
        check_is_fitted(self)
        table, nodes = self._checked(X, reset=False), table_of(self.tree_)
        needed = {*nodes.features, nodes.header.options.get("exposure")}
        # With no column to read, the frame would not know its height.
        places = [at for at, name in enumerate(self._columns) if name in needed] or [0]
        columns = zip(places, columns_at(table, places), strict=True)
        return pl.DataFrame({self._columns[place]: values for place, values in columns})

    def _answers(
        self, frame: pl.DataFrame, *asked: Callable[[NodeTable], answers.Answer]
    ) -> list[pl.Series]:
        nodes = table_of(self.tree_)
        return answers.Scorer(nodes, [answer(nodes) for answer in asked]).scored(frame)[1]

    def apply(self, X: Any) -> Array:
        """The id of the node where each row ends. A sum gives a column for each of its trees.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier(prune="none").fit([[1], [2]], ["a", "b"]).apply([[2]]).tolist()
        [2]
        """
        [ids] = self._answers(self._inputs(X), answers.node_id)
        if isinstance(ids.dtype, pl.List):
            return ids.explode().drop_nulls().to_numpy(writable=True).reshape(len(ids), -1)
        return ids.to_numpy(writable=True)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the model's total gain.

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
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None, count: Any = None) -> Self:
        """`sample_weight` is relative, and `count` says how many rows each row stands for.

        >>> from plentropy.sklearn import TreeClassifier
        >>> model = TreeClassifier().fit([[1], [1]], ["a", "b"], count=[1, 3])
        >>> model.tree_.nodes["rows"][0]
        4.0
        """
        labels = as_target(y)
        check_classification_targets(labels)
        self._fit(X, as_series(_target_name(y), labels), sample_weight, count, "classification")
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier(prune="none").fit([[1], [2]], ["a", "b"]).predict([[3]]).tolist()
        ['b']
        """
        labels = self._answers(self._inputs(X), answers.prediction)[0].to_numpy()
        return np.asarray(labels, dtype=self.classes_.dtype).copy()

    def predict_proba(self, X: Any) -> Array:
        """A row of probabilities for each row, in the order of `classes_`.

        As in scikit-learn's trees they include `class_weight`, so the largest is the label,
        unless `costs` choose it. Those of `tree_` stay true to the data.

        >>> from plentropy.sklearn import TreeClassifier
        >>> TreeClassifier().fit([[1], [1]], ["a", "b"]).predict_proba([[1]]).tolist()
        [[0.5, 0.5]]
        """
        labels, shares = self._answers(self._inputs(X), answers.label_position, answers.probability)
        votes = shares.struct.unnest().to_numpy(writable=True)
        header = table_of(self.tree_).header
        votes *= header.class_weights or 1.0
        if header.costs is None:
            # A near tie goes to the earlier class, which must then be the largest too.
            votes[np.arange(len(votes)), labels.to_numpy()] = votes.max(axis=1)
        probabilities = np.zeros((len(votes), len(self.classes_)))
        # A class whose rows all have weight 0 is not in the tree.
        held = np.searchsorted(self.classes_, self.tree_.classes or [])
        probabilities[:, held] = votes / votes.sum(axis=1, keepdims=True)
        return probabilities


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None, count: Any = None) -> Self:
        """`sample_weight` is relative, and `count` says how many rows each row stands for.

        >>> from plentropy.sklearn import TreeRegressor
        >>> TreeRegressor().fit([[1], [1]], [0, 4], sample_weight=[1, 3]).predict([[1]]).tolist()
        [3.0]
        """
        values = pl.Series(_target_name(y), as_target(y).astype(float))
        self._fit(X, values, sample_weight, count, "regression")
        return self

    def predict(self, X: Any) -> Array:
        """Each row's predicted value. With `exposure`, that is a count, as `y` was.

        >>> from plentropy.sklearn import TreeRegressor
        >>> TreeRegressor(prune="none").fit([[1], [2]], [1.5, 4.0]).predict([[3]]).tolist()
        [4.0]
        """
        frame = self._inputs(X)
        [values] = self._answers(frame, answers.prediction)
        if (exposure := table_of(self.tree_).header.options.get("exposure")) is not None:
            values = values * frame[exposure].cast(pl.Float64)
        return values.to_numpy(writable=True)


@_taking(Options, but=FOR_NUMBERS)
class TreeClassifier(_Classifier):
    """A classifier with the options of `pe.fit`. The fitted `Tree` is its `tree_`.

    `X` is a Polars or pandas frame or an array, with strings and missing values as they are, or
    a sparse matrix. An array's columns are called x0, x1, ... Weights and counts are given to the
    method `fit`; `validation` and the options about memory and clusters are not offered.

    Examples
    --------
    >>> from plentropy.sklearn import TreeClassifier
    >>> model = TreeClassifier(algorithm="id3").fit(melons.drop("ripe"), melons["ripe"])
    >>> model.score(melons.drop("ripe"), melons["ripe"]), model.tree_.features[0]
    (1.0, 'texture')
    """


@_taking(Options, but=FOR_CLASSES)
class TreeRegressor(_Regressor):
    """A regressor with the options of `pe.fit`. `X` and `tree_` are as in `TreeClassifier`.

    Examples
    --------
    >>> from plentropy.sklearn import TreeRegressor
    >>> model = TreeRegressor(prune="none").fit([["oak"], ["elm"], [None]], [1.0, 5.0, 5.0])
    >>> model.predict([["oak"], [None]]).tolist()
    [1.0, 5.0]
    """


@_taking(SumOptions, but={*FOR_NUMBERS, "criterion"})
class TreeSumClassifier(_Classifier):
    """A classifier with the options of `pe.fit_sum`. `X` and `tree_` are as in `TreeClassifier`.

    Examples
    --------
    >>> from plentropy.sklearn import TreeSumClassifier
    >>> model = TreeSumClassifier().fit([[0]] * 50 + [[1]] * 50, [*"aaaab"] * 10 + [*"abbbb"] * 10)
    >>> model.predict([[1]]).tolist()
    ['b']
    """


@_taking(SumOptions, but=FOR_CLASSES)
class TreeSumRegressor(_Regressor):
    """A regressor with the options of `pe.fit_sum`. `X` and `tree_` are as in `TreeClassifier`.

    Examples
    --------
    >>> from plentropy.sklearn import TreeSumRegressor
    >>> model = TreeSumRegressor(max_splits=2)
    >>> model = model.fit([[0, 0], [0, 1], [1, 0], [1, 1]] * 99, [0, 1, 2, 3] * 99)
    >>> model.predict([[1, 0]]).round(1).tolist()
    [2.0]
    """


def _target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if name and isinstance(name, str) else "target"


def _amounts(name: str, given: Any, rows: int) -> pl.Series:
    amounts = check_array(given, ensure_2d=False, dtype=float, input_name=name)
    if amounts.shape != (rows,):
        raise DataError(f"{name} has shape {amounts.shape}. Give one number a row: {rows}.")
    if not amounts.any():
        raise DataError(f"Every {name} is zero. Give some row a weight above zero.")
    return pl.Series(amounts)
