"""`discretize` as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

import plentropy as pe
from plentropy.errors import ColumnError, OptionError, require_choice
from plentropy.features.bins.table import Output
from plentropy.sklearn.inputs import (
    Array,
    as_frame,
    as_series,
    as_target,
    is_table,
    kind_options,
    plain,
    unused_name,
)


class Discretizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each column by the weight of evidence, or another figure, of its bin.

    `X` may hold text and missing values. An array's columns are called x0, x1, ... Columns that
    `pe.discretize` leaves out, such as identifiers and dates, are not in the output.

    Parameters
    ----------
    to : {"woe", "rate", "mean", "bin"}, optional
        By default "woe" if there is a positive class, "mean" for a target of numbers, and
        otherwise "bin".
    max_bins, min_share, monotone, special, edges, groups
        As in `pe.discretize`.
    features, exclude, categorical, ordered, positive, task
        As in `pe.discretize`.

    Attributes
    ----------
    bins_ : Bins
        The fitted bins, to read, save or turn into SQL.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from plentropy.sklearn import Discretizer
    >>> card = make_pipeline(Discretizer(max_bins=2), LogisticRegression())
    >>> card.fit(melons.drop("ripe"), melons["ripe"])[0].bins_.table["condition"][0]
    "colour = 'pale'"
    """

    def __init__(
        self,
        *,
        to: Output | None = None,
        max_bins: int | None = None,
        min_share: float = 0.0,
        monotone: Any = None,
        special: Any = None,
        edges: Any = None,
        groups: Any = None,
        features: Any = None,
        exclude: Any = None,
        categorical: Any = None,
        ordered: Any = None,
        positive: Any = None,
        task: Any = None,
    ) -> None:
        self.to = to
        self.max_bins = max_bins
        self.min_share = min_share
        self.monotone = monotone
        self.special = special
        self.edges = edges
        self.groups = groups
        self.features = features
        self.exclude = exclude
        self.categorical = categorical
        self.ordered = ordered
        self.positive = positive
        self.task = task

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the bins. `sample_weight` is relative, as `weight=` is."""
        require_choice("to", self.to, (None, "woe", "rate", "mean", "bin"))
        frame, values = as_frame(X), as_target(y)
        validate_data(
            self, frame if is_table(X) else frame.clear().to_numpy(), skip_check_array=True
        )
        check_consistent_length(frame, values, sample_weight)
        self._columns = frame.columns
        target, weight = (unused_name(name, frame.columns) for name in ("target", "weight"))
        roles = [as_series(target, values)]
        if sample_weight is not None:
            roles.append(as_series(weight, _checked_weights(sample_weight)))
        options = {name: plain(value) for name, value in self.get_params().items() if name != "to"}
        options |= kind_options(X, frame.schema, self.categorical, self.ordered)
        self.bins_ = pe.discretize(
            frame.hstack(roles), target, weight=None if sample_weight is None else weight, **options
        )
        table = self.bins_.table
        usual: tuple[Output, ...] = ("woe", "mean", "bin")
        self._to = self.to or next(name for name in usual if table[name].count())
        self.bins_.apply_all(to=self._to)  # Refuses a figure that these bins lack.
        return self

    def transform(self, X: Any) -> Array:
        """One column of floats for each binned feature."""
        check_is_fitted(self)
        frame = as_frame(X)
        validate_data(
            self,
            frame if is_table(X) else frame.clear().to_numpy(),
            reset=False,
            skip_check_array=True,
        )
        frame.columns = self._columns
        return (
            frame.select(self.bins_.apply_all(to=self._to)).cast(pl.Float64).to_numpy(writable=True)
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the binned columns."""
        check_is_fitted(self)
        names = self._columns if input_features is None else list(input_features)
        if len(names) != len(self._columns):
            raise ColumnError(
                f"input_features should have length equal to the {len(self._columns)} fitted."
            )
        if hasattr(self, "feature_names_in_") and names != self._columns:
            raise ColumnError("input_features is not equal to feature_names_in_.")
        renamed = dict(zip(self._columns, names, strict=True))
        return np.array([renamed[name] for name in self.bins_.features], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def _checked_weights(sample_weight: Any) -> Array:
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim != 1 or not weights.any():
        raise OptionError("sample_weight must be one number for each row, and not all zero.")
    return weights
