"""`Bins`: a stored table of bins, applied as expressions. And bins that need no target."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Literal, TypeAlias

import polars as pl

from plentropy._core.columns import as_category, column, dtype_from_text, is_missing, is_ordered
from plentropy._core.series import indices
from plentropy.errors import ColumnError, DataError, require_choice, require_columns
from plentropy.features.layout import SCHEMA, category_bins, checked_features, range_bins
from plentropy.io.outputs import replacing
from plentropy.io.sources import Data, scan
from plentropy.measures.counting import Coded, Question
from plentropy.measures.survey import Survey, require_bins
from plentropy.measures.tables import Names, chosen_columns, given_names
from plentropy.predict.inputs import can_stand_for, ordered_values

Output: TypeAlias = Literal["condition", "bin", "woe", "rate"]

KEPT_CATEGORIES = 50
COMPARED_CUTS = 40


class Bins:
    """The bins of one or more features. Get them from `discretize` or `quantile_bins`.

    `pe.Bins(source)` opens a saved table of bins, from a file or from memory.

    >>> pe.quantile_bins(melons).save("bins.parquet")
    >>> pe.Bins("bins.parquet").features[:2]
    ['colour', 'root']
    """

    def __init__(self, source: Data) -> None:
        self._features = checked_features(scan(source).collect())

    @property
    def table(self) -> pl.DataFrame:
        """One row per bin: its condition, count, share, rate, weight of evidence and bounds.

        >>> pe.quantile_bins(melons).table.select("condition", "count").row(0)
        ("colour = 'dark'", 6.0)
        """
        return pl.concat([pl.DataFrame(schema=SCHEMA), *self._features.values()])

    @property
    def features(self) -> list[str]:
        """The binned columns.

        >>> pe.quantile_bins(melons, columns="touch").features
        ['touch']
        """
        return list(self._features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as Parquet. An earlier file is replaced only by a complete one.

        >>> pe.quantile_bins(melons).save("bins.parquet")
        """
        with replacing(path, "Parquet") as draft:
            self.table.write_parquet(draft)

    def apply(self, feature: str, *, to: Output = "condition") -> pl.Expr:
        """An expression named `feature`: the "condition", "bin", "woe" or "rate" of each row's bin.

        >>> melons.select(pe.quantile_bins(melons).apply("touch")).item(0, 0)
        "touch = 'hard'"
        """
        require_columns([feature], self._features)
        require_choice("to", to, ("condition", "bin", "woe", "rate"))
        bins = self._features[feature]
        if bins[to].null_count() == bins.height:
            raise DataError(
                f"These bins have no {to}. It needs discretize, with two classes or positive=."
            )
        positions = indices(bins.height)
        return _position(feature, bins).replace_strict(positions, bins[to]).alias(feature)

    def apply_all(self, *, to: Output = "condition") -> list[pl.Expr]:
        """`apply` for every feature.

        >>> melons.select(pe.quantile_bins(melons).apply_all(to="bin")).row(0)
        (1, 0, 0, 0, 0, 0, 1)
        """
        return [self.apply(feature, to=to) for feature in self._features]

    def __repr__(self) -> str:
        return repr(self.table.select("feature", "condition", "count", "rate", "woe", "iv"))


def quantile_bins(
    data: Data,
    *,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    bins: int = 10,
) -> Bins:
    """Bins of about equal weight, with their counts: a reference for `drift`, or a way to bin.

    An ordered column of no more than `bins` values gets a bin for each, and an empty one at
    either end. A column of categories keeps its 50 commonest and pools the rest.

    >>> sizes = pl.DataFrame({"size": range(1, 101)})
    >>> pe.quantile_bins(sizes, bins=2).table.select("condition", "count").rows()
    [('size <= 50', 50.0), ('size > 50', 50.0), ('size is missing', 0.0)]
    """
    require_bins(bins)
    frame = scan(data)
    names = chosen_columns(frame.collect_schema(), columns, exclude, reserved=given_names(weight))
    survey = Survey(data, frame, weight=weight)
    coded = list(survey.coded(names, bins).values())
    counts = survey.count(Question(coded)).partition_by("feature", as_dict=True)
    if not counts:
        raise DataError("The data has no rows, so there is nothing to bin.")
    table = pl.concat(_counted_bins(each, counts[(at,)]) for at, each in enumerate(coded))
    return Bins(table.with_columns(share=pl.col("count") / pl.col("count").sum().over("feature")))


def count_by_bin(
    survey: Survey, bins: pl.DataFrame, label: Coded | None = None, groups: Sequence[str] = ()
) -> pl.DataFrame:
    """The count table of a table of bins, with each `feature`'s name and the `bin`'s number."""
    features = {name: part for (name,), part in bins.partition_by("feature", as_dict=True).items()}
    numerals = {name: pl.Enum(part["bin"].cast(pl.String)) for name, part in features.items()}
    frame = survey.frame.with_columns(
        _position(name, features[name])
        .cast(pl.Series(dtype=dtype).to_physical().dtype)
        .cat.to(dtype)
        .alias(name)
        for name, dtype in numerals.items()
    )
    question = Question([Coded(name, dtype) for name, dtype in numerals.items()], label, groups)
    counts = Survey(frame, frame, survey.target, survey.weight).count(question)
    return counts.with_columns(
        feature=pl.Series(list(features)).gather(counts["feature"]),
        bin=pl.col("value").cast(pl.Int64),
    )


def dtypes_of(bins: pl.DataFrame) -> dict[str, pl.DataType]:
    named = bins.select("feature", "feature_dtype").unique("feature", maintain_order=True)
    return {name: dtype_from_text(text) for name, text in named.iter_rows()}


def _position(name: str, bins: pl.DataFrame) -> pl.Expr:
    """The position of each row's bin among one feature's `bins`."""
    binned = dtype_from_text(bins["feature_dtype"][0])

    def planned(values: pl.Expr, given: pl.DataType) -> pl.Expr:
        if given == pl.Null:
            known = pl.lit(0)
        elif not can_stand_for(given, binned):
            raise ColumnError(f"{name!r} is {given} but its bins are for {binned}. Cast it.")
        elif is_ordered(binned):
            tests = bins[:-2].select(threshold="upper", threshold_exact="upper_exact")
            numbers, cuts, _ = ordered_values(name, given, binned, tests)
            if len(cuts) > COMPARED_CUTS:
                known = pl.lit(cuts).search_sorted(numbers, side="left")
            else:
                known = pl.sum_horizontal(pl.lit(False), *(numbers > cut for cut in cuts))
        else:
            members = bins.with_row_index().explode("categories").drop_nulls("categories")
            known = as_category(values).replace_strict(
                members["categories"], members["index"], default=bins.height - 2
            )
        last = pl.lit(bins.height - 1, pl.UInt32)
        return pl.when(is_missing(values, given)).then(last).otherwise(known.cast(pl.UInt32))

    return column(name).pipe_with_dtype(planned)


def _counted_bins(coded: Coded, counts: pl.DataFrame) -> pl.DataFrame:
    known = counts.drop_nulls("value")
    if coded.edges is None:
        known = known.sort("weight", "value", descending=[True, False])
        kept = known["value"].head(KEPT_CATEGORIES)
        bins = category_bins(coded.name, coded.dtype, [[category] for category in kept])
        totals = [*known["weight"].head(KEPT_CATEGORIES), known["weight"][KEPT_CATEGORIES:].sum()]
    else:
        cuts = coded.edges.to_list()
        totals = known.sort(pl.col("value").cast(pl.Int64))["weight"].to_list() or [0.0]
        if coded.is_exact and cuts:
            below = cuts[0] - 1 if isinstance(cuts[0], int) else math.nextafter(cuts[0], -math.inf)
            # Without the outer bins, a constant could change unseen.
            cuts, totals = ([below, *cuts], [0.0, *totals]) if below < cuts[0] else (cuts, totals)
            totals.append(0.0)
        else:
            cuts = cuts[:-1]
        bins = range_bins(coded.name, coded.dtype, cuts)
    missing = counts.filter(pl.col("value").is_null())["weight"].sum()
    return bins.with_columns(count=pl.Series([*totals, missing], dtype=pl.Float64))
