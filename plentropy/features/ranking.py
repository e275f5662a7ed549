"""Which columns tell the most about a target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

import polars as pl

from plentropy._core.columns import is_ordered
from plentropy._core.limits import MAX_CLASSES
from plentropy.errors import OptionError, require_choice
from plentropy.io.sources import Data, scan
from plentropy.measures.counting import Coded, Question
from plentropy.measures.dependence import dependence
from plentropy.measures.survey import Survey, require_bins
from plentropy.measures.tables import (
    Names,
    chosen_columns,
    given_names,
    group_schema,
    require_usable,
    with_group_names,
)

if TYPE_CHECKING:
    from distributed import Client

Task: TypeAlias = Literal["classification", "regression"]

MEASURES = ("gain", "gain_ratio", "gini_gain", "symmetric_uncertainty", "p_value", "adjusted_gain")
OUTPUTS = pl.Schema({"feature": pl.String(), **dict.fromkeys(MEASURES, pl.Float64())})
TIED_DECIMALS = 11


def rank_features(
    data: Data,
    target: str,
    *,
    over: Names = None,
    weight: str | None = None,
    features: Names = None,
    exclude: Names = None,
    task: Task | None = None,
    bins: int | None = None,
    client: Client | None = None,
) -> pl.LazyFrame:
    """One row per feature, and per group of `over`, best first by `adjusted_gain`.

    `adjusted_gain` is `gain` less its mean over all shuffles of the target, so identifiers and
    noise score near 0. Ordered features, and an ordered target unless `task="classification"`,
    are cut into `bins` bins of about equal weight: by default the cube root of the rows, from 4
    to 32. Missing is a value of a feature; rows with a missing target are left out. With
    `client`, a Dask cluster does the counting. Nothing is computed until the result is collected.

    >>> ranking = pe.rank_features(melons, "ripe").collect()
    >>> ranking.select("feature", pl.col("gain", "adjusted_gain").round(3)).row(0)
    ('texture', 0.381, 0.276)
    """
    frame = scan(data)
    schema = frame.collect_schema()
    groups = group_schema(schema, over, OUTPUTS)
    reserved = [*given_names(target, weight), *groups]
    names = chosen_columns(schema, features, exclude, reserved=reserved)
    check_target(schema, target, task, bins)
    survey = Survey(data, frame, target, weight, client)

    def compute() -> pl.DataFrame:
        question = question_about(survey, names, target, task, bins)._replace(groups=list(groups))
        scores = dependence(survey.count(question), question.keys)
        best_first = -pl.col("adjusted_gain").round(TIED_DECIMALS)
        ranked = scores.sort(*question.keys, best_first, "feature", nulls_last=True)
        ranked = ranked.with_columns(feature=pl.Series(names).gather(ranked["feature"]))
        return with_group_names(ranked, groups.names(), OUTPUTS)

    return pl.defer(compute, schema={**groups, **OUTPUTS})


def check_target(schema: pl.Schema, target: str, task: Task | None, bins: int | None) -> None:
    require_usable([target], schema)
    require_choice("task", task, (None, "classification", "regression"))
    require_bins(bins)
    if task == "regression" and not is_ordered(schema[target]):
        raise OptionError(f"Regression needs an ordered target, and {target!r} holds categories.")


def question_about(
    survey: Survey, names: list[str], target: str, task: Task | None, bins: int | None
) -> Question:
    """Place the bin edges, and ask for each feature's counts by the target's labels."""
    dtype = survey.frame.collect_schema()[target]
    is_binned = is_ordered(dtype) and task != "classification"
    coded = survey.coded([*names, target] if is_binned else names, bins)
    advice = "A target must be a class or a quantity: choose another, or drop task=."
    label = coded[target] if is_binned else Coded(target, dtype, None, MAX_CLASSES, advice)
    return Question([coded[name] for name in names], label)
