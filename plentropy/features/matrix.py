"""The mutual information of every pair of columns."""

from __future__ import annotations

import polars as pl

from plentropy._core.roles import Names, Ordered
from plentropy.features.contingency.counting import Question
from plentropy.features.contingency.dependence import dependence
from plentropy.features.contingency.edges import coded_columns, require_bins
from plentropy.features.contingency.survey import count_table
from plentropy.features.study import Study
from plentropy.io.sources import Data


def mutual_information_matrix(
    data: Data,
    *,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    count: str | None = None,
    categorical: Names = None,
    ordered: Ordered = None,
    bins: int | None = None,
    normalized: bool = False,
) -> pl.LazyFrame:
    """A square table of mutual information in bits, whose diagonal holds the entropies.

    Missing is a value. The first column, `column`, names the rows. It takes one pass over the data
    per column.

    Parameters
    ----------
    data : table or path
    columns, exclude : names or selectors, optional
        The columns to use and to leave out.
    weight, count, categorical, ordered, bins
        As in `rank_features`.
    normalized : bool
        Divide by the mean of the two entropies.

    Examples
    --------
    >>> matrix = pe.mutual_information_matrix(melons, columns=["texture", "ripe"]).collect()
    >>> matrix["ripe"].round(3).to_list()
    [0.381, 0.998]
    """
    require_bins(bins)
    study = Study.of(data, weight=weight, count=count, categorical=categorical, ordered=ordered)
    names = study.offer(columns, exclude, option="columns").names
    heading = "column"
    while heading in names:
        heading += "_"
    schema = pl.Schema({heading: pl.String(), **dict.fromkeys(names, pl.Float64())})

    def compute() -> pl.DataFrame:
        coded = coded_columns(study, names, bins)
        square: list[list[float | None]] = [[None] * len(names) for _ in names]
        for row, label in enumerate(coded):
            counts = count_table(study, Question(coded[row:], label))
            if row == 0:
                study.note_numbers_in_text(names, counts)
            scores = dependence(counts, [])
            shared = scores["symmetric_uncertainty" if normalized else "gain"]
            for offset, bits in zip(scores["feature"], shared, strict=True):
                square[row][row + offset] = square[row + offset][row] = bits
        return pl.DataFrame([names, *square], schema=schema, orient="col")

    return pl.defer(compute, schema=schema)
