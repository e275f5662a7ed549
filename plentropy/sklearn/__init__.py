"""plentropy inside scikit-learn, and scikit-learn's trees as node tables."""

from importlib.util import find_spec

from plentropy.errors import missing_extra

if find_spec("sklearn") is None:
    raise missing_extra("sklearn", "Working with scikit-learn")

from plentropy.sklearn.convert import from_sklearn
from plentropy.sklearn.discretizer import Discretizer
from plentropy.sklearn.estimators import (
    TreeClassifier,
    TreeRegressor,
    TreeSumClassifier,
    TreeSumRegressor,
)
from plentropy.sklearn.selection import gain_scores

__all__ = [
    "Discretizer",
    "TreeClassifier",
    "TreeRegressor",
    "TreeSumClassifier",
    "TreeSumRegressor",
    "from_sklearn",
    "gain_scores",
]
