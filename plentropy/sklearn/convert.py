"""A fitted scikit-learn tree as a node table that scores identically."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from plentropy.errors import OptionError, listing
from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import Node, to_table
from plentropy.nodes.schema import ABOVE, AT_MOST, EQUALS, KNOWN, MISSING, Header
from plentropy.sklearn.inputs import as_series
from plentropy.tree import Tree

Features = Sequence[str] | Mapping[str, pl.DataType]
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
    root = _linked_nodes(model.tree_, list(dtypes.items()), is_classifier)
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
        summary={"rows": int(root.rows), "notes": notes},
    )
    return Tree(to_table(root, header))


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


def _linked_nodes(tree: Any, features: list[tuple[str, pl.DataType]], is_classifier: bool) -> Node:
    nodes = [
        Node(
            rows=float(rows),
            totals=[weight * share for share in answer] if is_classifier else [weight],
            cost=weight * max(impurity, 0.0),
            answer=answer,
            label=answer.index(max(answer)),
        )
        for rows, weight, impurity, answer in zip(
            tree.n_node_samples.tolist(),
            tree.weighted_n_node_samples.tolist(),
            tree.impurity.tolist(),
            tree.value[:, 0].tolist(),
            strict=True,
        )
    ]
    for place in np.flatnonzero(tree.children_left >= 0):
        node = nodes[place]
        left, right = nodes[tree.children_left[place]], nodes[tree.children_right[place]]
        name, dtype = features[tree.feature[place]]
        left.condition, right.condition = _conditions(
            name, dtype, float(tree.threshold[place]), float(tree.missing_go_to_left[place])
        )
        node.children = (left, right)
        node.gain = max(node.cost - left.cost - right.cost, 0.0) / sum(node.totals)
    return nodes[0]


def _conditions(
    name: str, dtype: pl.DataType, threshold: float, missing_left: float
) -> tuple[Condition, Condition]:
    if threshold == math.inf and not missing_left:
        left, right = Condition(name, dtype, KNOWN), Condition(name, dtype, MISSING)
    elif dtype == pl.Boolean:
        left = Condition(name, dtype, EQUALS, categories=["false"])
        right = left._replace(categories=["true"])
    else:
        left = Condition(name, dtype, AT_MOST, _largest_sent_left(threshold))
        right = left._replace(operator=ABOVE)
    return left._replace(missing_share=missing_left), right._replace(missing_share=1 - missing_left)


def _largest_sent_left(threshold: float) -> float:
    """The largest double that is at most `threshold` once rounded to float32."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)
