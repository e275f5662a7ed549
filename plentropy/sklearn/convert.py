"""A fitted scikit-learn tree as a node table that scores identically."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from plentropy._core.columns import dtype_to_text
from plentropy.errors import OptionError, listing
from plentropy.nodes.links import breadth_first
from plentropy.nodes.model import answer_columns, lists_of, to_table
from plentropy.nodes.schema import (
    ABOVE,
    AT_MOST,
    EQUALS,
    KNOWN,
    MISSING,
    Header,
    NodeTable,
    node_schema,
)
from plentropy.sklearn.inputs import as_series
from plentropy.tree import Tree

Features = Sequence[str] | Mapping[str, pl.DataType]
_TEST_COLUMNS = "feature", "feature_dtype", "operator", "threshold", "categories", "missing_share"
CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}


def from_sklearn(model: Any, *, features: Features | None = None, target: str = "target") -> Tree:
    """Convert a fitted `DecisionTreeClassifier` or `DecisionTreeRegressor`.

    `features` names the model's columns in order. By default they have the names it was fitted
    with, else x0, x1, ... A fitted name cannot be given to another column. Give a schema in place
    of names if some columns are Boolean.

    scikit-learn rounds its input to float32 before it compares. Each threshold here is the
    largest double that it sends left, so unrounded values take the same route.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1.0], [2.0]], ["small", "large"])
    >>> tree = pe.from_sklearn(model, features=["size"])
    >>> pl.DataFrame({"size": [1.5, 1.6]}).select(tree.predict())["prediction"].to_list()
    ['small', 'large']
    """
    _require_one_tree(model)
    dtypes = _feature_dtypes(model, features)
    if target in dtypes:
        raise OptionError(f"A feature is called {target!r}. Name the target with target=.")
    is_classifier = isinstance(model, DecisionTreeClassifier)
    classes = as_series(target, model.classes_) if is_classifier else None
    notes = ["Converted from scikit-learn."]
    if not is_classifier and model.criterion not in ("squared_error", "friedman_mse"):
        notes.append(f"Its impurities and gains measure {model.criterion}, not squared error.")
    header = Header(
        target=target,
        target_dtype=pl.Float64() if classes is None else classes.dtype,
        classes=classes,
        options={
            "algorithm": "cart",
            "criterion": CRITERIA.get(model.criterion, "squared_error"),
            "features": list(dtypes),
        },
        summary={"rows": int(model.tree_.n_node_samples[0]), "notes": notes},
    )
    return Tree(_table(model.tree_, dtypes, header))


def _require_one_tree(model: Any) -> None:
    if not isinstance(model, DecisionTreeClassifier | DecisionTreeRegressor):
        raise OptionError(
            f"Cannot convert a {type(model).__name__}: give one scikit-learn decision tree, such "
            f"as a search's best_estimator_ or a pipeline's last step."
        )
    if not hasattr(model, "tree_"):
        raise OptionError("This scikit-learn tree is not fitted. Call its fit method first.")
    if model.n_outputs_ != 1:
        raise OptionError("This tree predicts several targets. Fit one tree for each.")


def _feature_dtypes(model: Any, features: Features | None) -> dict[str, pl.DataType]:
    width = model.n_features_in_
    fitted = list(getattr(model, "feature_names_in_", ()))
    names = (fitted or [f"x{i}" for i in range(width)]) if features is None else list(features)
    if fitted and set(fitted) <= set(names):
        names = fitted
    if len(names) != width or len(set(names)) != width:
        raise OptionError(f"features must hold {width} different names, in the model's order.")
    if moved := [
        name for name, was in zip(names, fitted, strict=False) if name != was and name in fitted
    ]:
        raise OptionError(
            f"The model was fitted on {listing(fitted)}, and features puts {listing(moved)} in "
            "another column's place. Keep each of those names in its place, or leave features out."
        )
    schema = features if isinstance(features, Mapping) else {}
    return {
        name: pl.Boolean() if schema.get(name) == pl.Boolean else pl.Float64() for name in names
    }


def _table(tree: Any, dtypes: dict[str, pl.DataType], header: Header) -> NodeTable:
    inner = np.flatnonzero(tree.children_left >= 0)
    parent = np.full(tree.node_count, -1)
    parent[tree.children_left[inner]] = parent[tree.children_right[inner]] = inner
    is_right = np.isin(np.arange(tree.node_count), tree.children_right)
    order, links = breadth_first(parent, tree.children_left >= 0, np.zeros(1, np.intp), is_right)
    features = list(dtypes.items())
    tests = [
        _test(
            *features[int(tree.feature[at])],
            float(tree.threshold[at]),
            bool(tree.missing_go_to_left[at]),
            right,
        )
        for at, right in zip(parent[order[1:]].tolist(), is_right[order[1:]].tolist(), strict=True)
    ]
    schema = {
        name: dtype for name, dtype in node_schema(pl.Null()).items() if name in _TEST_COLUMNS
    }
    weight = tree.weighted_n_node_samples[order]
    answers = tree.value[order, 0]
    impurity = np.maximum(tree.impurity[order], 0.0)
    columns = {
        **pl.DataFrame([{}, *tests], schema).to_dict(),
        **answer_columns(answers, header),
        **(
            {"mean": answers[:, 0]}
            if header.classes is None
            else {"class_totals": lists_of(answers * weight[:, None])}
        ),
        "rows": tree.n_node_samples[order],
        "weight": weight,
        "impurity": impurity,
        "gain": np.maximum(0.0, links.saved(weight * impurity)) / weight,
        "split_missing": pl.Series(dtype=pl.Float64).clear(len(order)),
    }
    return to_table(links, columns, header)


def _test(
    name: str, dtype: pl.DataType, threshold: float, missing_left: bool, right: bool
) -> dict[str, Any]:
    test = {
        "feature": name,
        "feature_dtype": dtype_to_text(dtype),
        "missing_share": float(missing_left != right),
    }
    if threshold == math.inf and not missing_left:
        return test | {"operator": MISSING if right else KNOWN}
    if dtype == pl.Boolean:
        return test | {"operator": EQUALS, "categories": ["true" if right else "false"]}
    return test | {
        "operator": ABOVE if right else AT_MOST,
        "threshold": _largest_sent_left(threshold),
    }


def _largest_sent_left(threshold: float) -> float:
    """The largest double that is at most `threshold` once rounded to float32."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)
