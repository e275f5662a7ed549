"""Which columns tell the most about a target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from plentropy._core.roles import Names, Ordered
from plentropy.features.contingency.counting import Question
from plentropy.features.contingency.dependence import dependence
from plentropy.features.contingency.edges import Task, question_about, require_bins, require_task
from plentropy.features.contingency.survey import count_table
from plentropy.features.study import Study
from plentropy.io.sources import Data

if TYPE_CHECKING:
    from distributed import Client

MEASURES = ("gain", "gain_ratio", "gini_gain", "symmetric_uncertainty", "p_value", "adjusted_gain")
OUTPUTS = pl.Schema({"feature": pl.String(), **dict.fromkeys(MEASURES, pl.Float64())})
TIED_DECIMALS = 11


def rank_features(
    data: Data,
    target: str,
    *,
    over: Names = None,
    weight: str | None = None,
    count: str | None = None,
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    ordered: Ordered = None,
    positive: Any = None,
    task: Task | None = None,
    bins: int | None = None,
    client: Client | None = None,
) -> pl.LazyFrame:
    """One row per feature, and per group of `over`, best first by `adjusted_gain`.

    `adjusted_gain` is `gain` less its mean over all shuffles of the target, so noise scores near
    0. Missing is a value of a feature, and rows with a missing target are left out. Nothing is
    computed until the result is collected.

    Parameters
    ----------
    data : table or path
    target : str
    over : names, selectors or expressions, optional
        Rank within each group of these.
    weight, count : str, optional
        Each row's relative weight, and how many identical rows it stands for.
    features, exclude : names or selectors, optional
        The columns to use and to leave out. Unique integers under an identifier's name are left
        out, with a warning, unless `features` names them.
    categorical : names or selectors, optional
        Numbers or dates that are labels.
    ordered : mapping or names, optional
        Each column's categories from least to greatest, or Enum columns in their own order.
    positive : optional
        Rank for this class against the rest.
    task : {"classification", "regression"}, optional
        A target of numbers is binned unless this is "classification".
    bins : int, optional
        Bins of about equal weight for each ordered column. By default the cube root of the rows,
        from 4 to 32, and more where a rare class crowds.
    client : distributed.Client, optional
        A Dask cluster to do the counting.

    Examples
    --------
    >>> ranking = pe.rank_features(melons, "ripe").collect()
    >>> ranking.select("feature", pl.col("gain", "adjusted_gain").round(3)).row(0)
    ('texture', 0.381, 0.276)
    """
    study = Study.of(
        data,
        target,
        weight=weight,
        count=count,
        categorical=categorical,
        ordered=ordered,
        over=over,
        client=client,
    )
    groups, offer = study.group_schema(OUTPUTS), study.offer(features, exclude)
    require_task(study, task, positive)
    require_bins(bins)

    def compute() -> pl.DataFrame:
        names, keys = study.vetted(offer), list(study.group_keys())
        scores = scored(study, question_about(study, names, task, positive, bins))
        best_first = -pl.col("adjusted_gain").round(TIED_DECIMALS)
        ranked = scores.sort(*keys, best_first, "feature", nulls_last=True)
        ranked = ranked.with_columns(feature=pl.Series(names).gather(ranked["feature"]))
        return study.with_group_names(ranked, OUTPUTS)

    return pl.defer(compute, schema={**groups, **OUTPUTS})


def scored(study: Study, question: Question) -> pl.DataFrame:
    """The `dependence` of the label on each feature, in each group."""
    counts = count_table(study, question)
    study.note_numbers_in_text([coded.name for coded in question.features], counts)
    return dependence(counts, list(study.group_keys()))
