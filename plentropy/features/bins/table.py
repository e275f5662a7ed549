"""`Bins`: a stored table of bins, applied as expressions or as SQL."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import polars as pl

from plentropy._core.roles import Names, offered_columns
from plentropy.errors import DataError, OptionError, require_choice, require_columns
from plentropy.features.bins.evidence import Outcome, described
from plentropy.features.bins.layout import Binning
from plentropy.features.bins.loading import loaded
from plentropy.features.bins.lookup import position
from plentropy.features.study import Study
from plentropy.io.outputs import replacing
from plentropy.io.sources import Data, scan
from plentropy.predict.inputs import checked

Output: TypeAlias = Literal["condition", "bin", "woe", "rate", "mean"]
OUTPUTS = ("condition", "bin", "woe", "rate", "mean")


class Bins:
    """The bins of one or more features. Get them from `discretize` or `quantile_bins`.

    Parameters
    ----------
    source : table or path
        A saved table of bins. It is checked, and its conditions are written anew from `upper`
        and `categories`, which may have been edited.

    Examples
    --------
    >>> pe.quantile_bins(melons).save("bins.parquet")
    >>> pe.Bins("bins.parquet").features[:2]
    ['colour', 'root']
    """

    def __init__(self, source: Data) -> None:
        self._layouts, self._table = loaded(scan(source).collect())

    @property
    def table(self) -> pl.DataFrame:
        """One row per bin: its condition, count, share, rate, weight of evidence and bounds.

        Examples
        --------
        >>> pe.quantile_bins(melons).table.select("condition", "count").row(0)
        ("colour = 'dark'", 6.0)
        """
        return self._table.clone()

    @property
    def features(self) -> list[str]:
        """The binned columns.

        Examples
        --------
        >>> pe.quantile_bins(melons, columns="touch").features
        ['touch']
        """
        return list(self._layouts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as Parquet. An earlier file is replaced only by a complete one.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> pe.quantile_bins(melons).save("bins.parquet")
        """
        with replacing(path, "Parquet") as draft:
            self._table.write_parquet(draft)

    def apply(self, feature: str, *, to: Output = "condition") -> pl.Expr:
        """An expression, named `feature`, that looks up each row's bin.

        Parameters
        ----------
        feature : str
        to : {"condition", "bin", "woe", "rate", "mean"}
            The column of `table` to give.

        Examples
        --------
        >>> melons.select(pe.quantile_bins(melons).apply("touch")).item(0, 0)
        "touch = 'hard'"
        """
        answers = self._answers(feature, to)
        places = pl.int_range(len(answers), dtype=pl.UInt32, eager=True)
        return position(self._layouts[feature]).replace_strict(places, answers).alias(feature)

    def apply_all(self, *, to: Output = "condition") -> list[pl.Expr]:
        """`apply` for every feature.

        Parameters
        ----------
        to : {"condition", "bin", "woe", "rate", "mean"}

        Examples
        --------
        >>> melons.select(pe.quantile_bins(melons).apply_all(to="bin")).row(0)
        (1, 0, 0, 0, 0, 0, 1)
        """
        return [self.apply(feature, to=to) for feature in self._layouts]

    def to_sql(
        self,
        table: str | Sequence[str],
        *,
        to: Output = "condition",
        features: Names = None,
        dialect: str = "duckdb",
        exact_names: bool = False,
    ) -> str:
        """A query that adds what `apply` gives to a table, as columns such as `age_woe`.

        Parameters
        ----------
        table, dialect, exact_names
            As in `Tree.to_sql`.
        to : {"condition", "bin", "woe", "rate", "mean"}
        features : names or selectors, optional
            By default all.

        Examples
        --------
        >>> import duckdb
        >>> duckdb.sql(pe.quantile_bins(melons).to_sql("melons")).pl()["touch_condition"][0]
        "touch = 'hard'"
        """
        from plentropy.features.bins.as_sql import bins_sql

        names = offered_columns(pl.Schema(dtypes_of(self)), features, None)
        if not names:
            raise OptionError("No feature is chosen. Name some, or leave features out.")
        answers = [self._answers(name, to).alias(f"{name}_{to}") for name in names]
        return bins_sql(layouts_of(self, names), answers, table, dialect, exact_names=exact_names)

    def refit(
        self,
        data: Data,
        target: str | None = None,
        *,
        positive: Any = None,
        weight: str | None = None,
        count: str | None = None,
    ) -> Bins:
        """The same bins with the figures of other rows, or of the same rows after an edit.

        Parameters
        ----------
        data : table or path
        target, positive : optional
            By default, those that the bins were made with.
        weight, count : str, optional
            Each row's relative weight, and how many identical rows it stands for.

        Examples
        --------
        >>> pe.discretize(melons, "ripe").refit(melons.head(10)).table["count"][0]
        10.0
        """
        own = self._table.select(pl.col("target", "positive", "mean", "woe").drop_nulls().first())
        own_target, own_positive, mean, woe = own.row(0)
        if target is None and own_target is None and woe is not None:
            raise OptionError("These bins do not record their target. Name it with target=.")
        is_own = target in (None, own_target)
        target = own_target if is_own else target
        dtypes = dtypes_of(self)
        study = Study.of(data, target, weight=weight, count=count, dtypes=dtypes)
        study = replace(study, frame=checked(study.frame, dtypes))
        outcome = None
        if target is not None:
            positive = own_positive if is_own and positive is None else positive
            is_mean = is_own and positive is None and mean is not None
            outcome = Outcome.of(study, "regression" if is_mean else None, positive)
        return Bins(described(study, list(self._layouts.values()), outcome))

    def __repr__(self) -> str:
        return repr(overview(self))

    def _answers(self, feature: str, to: Output) -> pl.Series:
        require_columns([feature], self._layouts)
        require_choice("to", to, OUTPUTS)
        answers = self._table[to].filter(self._table["feature"] == feature)
        if answers.null_count() == len(answers):
            needs = "a target of numbers" if to == "mean" else "two classes or positive="
            raise DataError(f"These bins have no {to}. It needs discretize, with {needs}.")
        return answers


def layouts_of(bins: Bins, names: Sequence[str]) -> list[Binning]:
    return [bins._layouts[name] for name in names]


def dtypes_of(bins: Bins) -> dict[str, pl.DataType]:
    return {name: layout.dtype for name, layout in bins._layouts.items()}


def overview(bins: Bins) -> pl.DataFrame:
    """The columns worth reading, less those that these bins do not have."""
    table = bins.table.select("feature", "condition", "count", "share", "rate", "woe", "iv", "mean")
    return table.select(each for each in table if each.count() or table.is_empty())
