"""Choosing a few columns that together tell the most about a target."""

from __future__ import annotations

from typing import Any, Literal

import polars as pl

from plentropy._core.roles import Names, Ordered
from plentropy.errors import require_choice, require_whole
from plentropy.features.contingency.counting import Coded, Question
from plentropy.features.contingency.dependence import dependence
from plentropy.features.contingency.edges import Task, question_about, require_bins, require_task
from plentropy.features.contingency.survey import count_table
from plentropy.features.rank import TIED_DECIMALS, scored
from plentropy.features.study import Study
from plentropy.io.sources import Data

OUTPUTS = pl.Schema({"feature": pl.String(), "score": pl.Float64(), "adjusted_gain": pl.Float64()})


def select_features(
    data: Data,
    target: str,
    k: int,
    *,
    method: Literal["jmi", "mrmr"] = "jmi",
    weight: str | None = None,
    count: str | None = None,
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    ordered: Ordered = None,
    positive: Any = None,
    task: Task | None = None,
    bins: int | None = None,
) -> pl.LazyFrame:
    """Up to `k` features in the order chosen, each with the `score` that won its round.

    The first is the best of `rank_features`. All scores are adjusted for chance. A column that a
    chosen one determines, such as a copy, comes last.

    Parameters
    ----------
    data, target
        As in `rank_features`.
    k : int
        The most features to choose.
    method : {"jmi", "mrmr"}
        "jmi" scores a feature by its mean gain given each chosen one, and "mrmr" by its gain less
        its mean mutual information with them.
    weight, count, features, exclude, categorical, ordered, positive, task, bins
        As in `rank_features`.

    Examples
    --------
    >>> pe.select_features(melons, "ripe", 2).collect()["feature"].to_list()
    ['texture', 'touch']
    """
    require_whole("k", k, 1)
    require_choice("method", method, ("jmi", "mrmr"))
    study = Study.of(
        data, target, weight=weight, count=count, categorical=categorical, ordered=ordered
    )
    offer = study.offer(features, exclude)
    require_task(study, task, positive)
    require_bins(bins)

    def compute() -> pl.DataFrame:
        names = study.vetted(offer)
        question = question_about(study, names, task, positive, bins)
        left = scored(study, question).sort("feature")
        left = left.select(
            "feature", "adjusted_gain", total=0.0, score="adjusted_gain", known=False
        )
        chosen: list[tuple[str, float, float]] = []
        while left.height:
            left = left.sort("known", -pl.col("score").round(TIED_DECIMALS), "feature")
            best, score, gain = left.select("feature", "score", "adjusted_gain").row(0)
            chosen.append((names[best], score, gain))
            left = left[1:]
            if len(chosen) == k or left.is_empty():
                break
            rest = question._replace(features=[question.features[at] for at in left["feature"]])
            pairs = _beside(study, rest, question.features[best], method)
            mean = pl.col("total") / len(chosen)
            left = left.with_columns(
                total=pl.col("total") + pairs["bits"], known=pl.col("known") | pairs["known"]
            ).with_columns(score=mean if method == "jmi" else pl.col("adjusted_gain") - mean)
        return pl.DataFrame(chosen, schema=OUTPUTS, orient="row")

    return pl.defer(compute, schema=OUTPUTS)


def _beside(study: Study, question: Question, chosen: Coded, method: str) -> pl.DataFrame:
    """For each feature in order, its `bits` beside `chosen`, and whether that makes it `known`."""
    if method == "mrmr":
        scores = dependence(count_table(study, question._replace(label=chosen)), []).sort("feature")
        return scores.select(
            bits="adjusted_gain", known=pl.col("value_bits") - pl.col("gain") < 1e-11
        )
    scores = dependence(count_table(study, question._replace(given=chosen)), ["given"])
    bits = pl.col("adjusted_gain").dot("weight") / pl.col("weight").sum()
    known = pl.col("values").max() == 1
    return scores.group_by("feature").agg(bits=bits, known=known).sort("feature")
