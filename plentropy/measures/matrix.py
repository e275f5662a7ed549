"""The mutual information of every pair of columns."""

from __future__ import annotations

import polars as pl

from plentropy.io.sources import Data, scan
from plentropy.measures.counting import Question
from plentropy.measures.dependence import dependence
from plentropy.measures.survey import Survey, require_bins
from plentropy.measures.tables import Names, chosen_columns, given_names


def mutual_information_matrix(
    data: Data,
    *,
    columns: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    bins: int | None = None,
    normalized: bool = False,
) -> pl.LazyFrame:
    """A square table of mutual information in bits, whose diagonal holds the entropies.

    Ordered columns are binned as in `rank_features`, and missing is a value. `normalized` divides
    by the mean of the two entropies. The first column, `column`, names the rows. It takes one
    pass over the data per column.

    >>> matrix = pe.mutual_information_matrix(melons, columns=["texture", "ripe"]).collect()
    >>> matrix["ripe"].round(3).to_list()
    [0.381, 0.998]
    """
    require_bins(bins)
    frame = scan(data)
    names = chosen_columns(frame.collect_schema(), columns, exclude, reserved=given_names(weight))
    survey = Survey(data, frame, weight=weight)
    heading = "column"
    while heading in names:
        heading += "_"
    schema = pl.Schema({heading: pl.String(), **dict.fromkeys(names, pl.Float64())})

    def compute() -> pl.DataFrame:
        coded = list(survey.coded(names, bins).values())
        square: list[list[float | None]] = [[None] * len(names) for _ in names]
        for row, label in enumerate(coded):
            scores = dependence(survey.count(Question(coded[row:], label)), [])
            shared = scores["symmetric_uncertainty" if normalized else "gain"]
            for offset, bits in zip(scores["feature"], shared, strict=True):
                square[row][row + offset] = square[row + offset][row] = bits
        return pl.DataFrame([names, *square], schema=schema, orient="col")

    return pl.defer(compute, schema=schema)
