"""The `info` namespace of expressions and frames. Each method only forwards to a function.

Type checkers do not know registered namespaces: typed code calls the functions.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any

import polars as pl


class _Forward:
    """A method that passes the wrapped object to the function of its name in plentropy."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, namespace: _Namespace | None, owner: type) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(import_module("plentropy"), self._name)
        if namespace is None:
            return function
        return update_wrapper(partial(function, namespace._subject), function, ("__doc__",), ())


class _Namespace:
    def __init__(self, subject: pl.Expr | pl.DataFrame | pl.LazyFrame) -> None:
        self._subject = subject


@pl.api.register_expr_namespace("info")
class ExprInfo(_Namespace):
    """`pl.col("y").info.entropy()` is `pe.entropy("y")`, and so on.

    >>> round(melons.select(pl.col("ripe").info.information_gain(by="texture")).item(), 6)
    0.380592
    """

    entropy = _Forward()
    gini = _Forward()
    self_information = _Forward()
    conditional_entropy = _Forward()
    information_gain = _Forward()
    adjusted_gain = _Forward()
    gain_ratio = _Forward()
    gini_gain = _Forward()
    joint_entropy = _Forward()
    mutual_information = _Forward()
    normalized_mutual_information = _Forward()
    conditional_mutual_information = _Forward()
    entropy_of_counts = _Forward()
    cross_entropy = _Forward()
    kl_divergence = _Forward()
    js_divergence = _Forward()
    psi = _Forward()


@pl.api.register_dataframe_namespace("info")
@pl.api.register_lazyframe_namespace("info")
class FrameInfo(_Namespace):
    """`data.info.profile()` is `pe.profile(data)`, and so on.

    >>> melons.info.rank_features("ripe").collect()["feature"][0]
    'texture'
    """

    profile = _Forward()
    rank_features = _Forward()
    select_features = _Forward()
    mutual_information_matrix = _Forward()
    discretize = _Forward()
    quantile_bins = _Forward()
    drift = _Forward()
    huffman = _Forward()
    fixed_code = _Forward()
    fit = _Forward()
    fit_sum = _Forward()
    split_query = _Forward()
