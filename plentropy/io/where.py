"""`Where`: any source, narrowed to the rows that meet a condition."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from plentropy.errors import OptionError, first_line, require_columns

if TYPE_CHECKING:
    from plentropy.io.sources import Data


@dataclass(frozen=True, eq=False)
class Where:
    """The rows of a source for which a condition is true. It is valid `data`.

    Parameters
    ----------
    data
        Any source: a path, a frame, a database.
    condition
        What follows WHERE in SQL. DuckDB runs it for its own sources, and Polars for the others.

    Examples
    --------
    >>> melons.write_csv("melons.csv")
    >>> pe.fit(pe.Where("melons.csv", "touch = 'soft'"), "ripe").nodes["rows"][0]
    5.0
    """

    data: Data
    condition: str

    def __post_init__(self) -> None:
        if not isinstance(self.condition, str) or not self.condition.strip():
            raise OptionError(
                f"The condition must be SQL, as in 'age > 30', not {self.condition!r}."
            )


def unfiltered(data: Data) -> tuple[Data, str | None]:
    """The source under any `Where`, and the condition on it."""
    if not isinstance(data, Where):
        return data, None
    source, inner = unfiltered(data.data)
    # The line ends close any comment.
    return source, data.condition if inner is None else f"({inner}\n) AND ({data.condition}\n)"


def compared_columns(condition: str | None) -> list[str]:
    if condition is None:
        return []
    try:
        return pl.sql_expr(condition).meta.root_names()
    except pl.exceptions.PolarsError as error:
        raise _unfit(condition, error) from error


def filtered(frame: pl.LazyFrame, condition: str) -> pl.LazyFrame:
    require_columns(compared_columns(condition), frame.collect_schema())
    try:
        # Unlike `sql_expr`, a statement knows the dtypes, and so compares dates with text.
        rows = frame.sql(f"SELECT * FROM self WHERE ({condition}\n)")
        rows.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise _unfit(condition, error) from error
    return rows


def _unfit(condition: str, error: Exception) -> OptionError:
    return OptionError(
        f"Cannot choose rows where {condition!r}: {first_line(error)}. Write SQL, with text in "
        "single quotes and odd column names in double quotes."
    )
