"""A node's test as a SQL predicate that is exact for the column's dtype."""

from __future__ import annotations

import datetime as dt
import math
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction

import polars as pl

from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import AMONG, AT_MOST, EQUALS, KNOWN, MISSING
from plentropy.sql.dialects.base import EPOCH, Clause, Dialect
from plentropy.sql.dialects.duckdb import DUCKDB

ALWAYS, NEVER = "1 = 1", "1 = 0"
LINE_WIDTH = 90
NULL_FOUND = "A column in not_null has a missing value"
NAN_FOUND = "A column fitted as integers or decimals is not finite: name it in doubles"
DOUBLE_ON_CUT = "A double lies on a Float32 cut: cast its column to FLOAT, or name it in doubles"
_CODE = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
"""A number as a category spells it. No value matches another spelling."""


def condition_sql(condition: Condition) -> str:
    """The DuckDB predicate for "a whole row takes this branch", safe to join with AND.

    >>> condition_sql(Condition("age", pl.Int64(), "<=", 30, missing_share=1.0))
    '("age" <= 30 OR "age" IS NULL)'
    """
    return all_of([Predicates(DUCKDB).takes(condition)])


def all_of(tests: Iterable[str]) -> str:
    return " AND ".join(f"({test})" if _has_bare_or(test) else test for test in tests)


def _has_bare_or(test: str) -> bool:
    """May also be true where the OR is in a string, which costs only a pair of brackets."""
    return " OR " in test.replace(") OR isinf(", "")


def settled(condition: Condition) -> bool | None:
    """True if every known value passes, False if none does, and otherwise None."""
    _, dtype, operator, threshold, categories, _ = condition
    if operator in (MISSING, KNOWN):
        return operator == KNOWN
    if threshold is None:
        if isinstance(dtype, pl.Boolean) and {"true", "false"} <= set(categories or ()):
            return True
        return None if categories else False
    if threshold == math.inf or (threshold == -math.inf and not dtype.is_float()):
        return (threshold > 0) == (operator == AT_MOST)
    return None


class Predicates:
    """Writes the tests of one query, and the checks of whatever they take for granted.

    A column in `not_null` is taken to have no missing value. One that was not a float in training
    is taken to hold no NaN, unless it is in `doubles`.
    """

    def __init__(
        self,
        dialect: Dialect,
        not_null: Mapping[str, pl.DataType] | None = None,
        doubles: Collection[str] = (),
    ) -> None:
        self.dialect, self.not_null, self._doubles = dialect, not_null or {}, set(doubles)
        self._spared: dict[str, None] = {}
        self._single_cuts: dict[str, set[float]] = {}

    def takes(self, condition: Condition) -> str:
        """True of the whole rows that take this branch."""
        test, (feature, dtype, *_) = self.passes(condition), condition
        if feature in self.not_null:
            return test
        if condition.missing_share == 1:
            missing = self.missing(feature, dtype)
            return missing if test == NEVER else f"{test} OR {missing}"
        return self.known(feature, dtype) if test == ALWAYS else self.passes_known(condition)

    def passes(self, condition: Condition) -> str:
        """True of the known values that pass the test. It may be anything for NaN."""
        feature, dtype, operator, threshold, categories, _ = condition
        if (constant := settled(condition)) is not None:
            return ALWAYS if constant else NEVER
        dialect, column = self.dialect, self.dialect.reference(feature)
        if operator in (EQUALS, AMONG):
            return self._among(column, dtype, categories or ())
        assert threshold is not None
        if threshold == -math.inf:
            # Few dialects can write an infinity.
            sign = "<" if operator == AT_MOST else ">="
            return f"{column} {sign} {dialect.double(-sys.float_info.max)}"
        if isinstance(dtype, pl.Float32) and feature not in self._doubles:
            self._single_cuts.setdefault(feature, set()).add(float(threshold))
        value, bound = dialect.operands(column, dtype, threshold)
        return f"{value} {operator} {bound}"

    def passes_known(self, condition: Condition) -> str:
        """As `passes`, but never true of a missing value."""
        test, (feature, dtype, operator, *_) = self.passes(condition), condition
        if operator in self.dialect.nan_passes and self._tests_nan(feature, dtype):
            return f"{test} AND {self.dialect.not_nan(self.dialect.reference(feature))}"
        return test

    def missing(self, feature: str, dtype: pl.DataType) -> str:
        column = self.dialect.reference(feature)
        tests_nan = self._tests_nan(feature, dtype)
        return self.dialect.null_or_nan(column) if tests_nan else f"{column} IS NULL"

    def known(self, feature: str, dtype: pl.DataType) -> str:
        column = self.dialect.reference(feature)
        nan = f" AND {self.dialect.not_nan(column)}" if self._tests_nan(feature, dtype) else ""
        return f"{column} IS NOT NULL{nan}"

    def checks(self) -> list[Clause]:
        """Clauses that stop the query at a row which the tests so far might misroute.

        They go first in the first CASE of each output column.
        """
        dialect, column = self.dialect, self.dialect.reference
        nulls = [self.missing(*each) for each in self.not_null.items()]
        nans = [dialect.stray_nan(column(name)) for name in self._spared]
        on_cuts = [
            test
            for name, cuts in self._single_cuts.items()
            if (test := dialect.lands_on_cut(column(name), sorted(cuts)))
        ]
        return [
            dialect.failure(_any_of(tests), message)
            for tests, message in ((nulls, NULL_FOUND), (nans, NAN_FOUND), (on_cuts, DOUBLE_ON_CUT))
            if tests
        ]

    def _tests_nan(self, feature: str, dtype: pl.DataType) -> bool:
        if not self.dialect.may_be_float(dtype):
            return False
        if dtype.is_float() or feature in self._doubles:
            return True
        self._spared[feature] = None
        return False

    def _among(self, column: str, dtype: pl.DataType, categories: Sequence[str]) -> str:
        """Categories are stored as text, but compared as values: 7.0 is the code 7."""
        dialect, listed = self.dialect, set(categories)
        if isinstance(dtype, pl.Boolean):
            truths = zip(("false", "true"), dialect.truth_values, strict=True)
            literals = [literal for text, literal in truths if text in listed]
        elif isinstance(dtype, pl.Date):
            column = dialect.date_of.format(column)
            literals = [dialect.moment(days, dtype) for days in sorted(map(_days, listed))]
        elif dtype.is_numeric():
            column = dialect.numeric(column, dtype)
            literals = [
                dialect.double(float(code)) if "." in code else dialect.decimal(code)
                for code in sorted(filter(_CODE.fullmatch, listed), key=Fraction)
            ]
        else:
            return dialect.among_texts(column, sorted(listed))
        return dialect.among(column, literals) if literals else NEVER


def _days(category: str) -> int:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", category):
        try:
            return (dt.date.fromisoformat(category) - EPOCH.date()).days
        except ValueError:
            pass
    raise OptionError(f"The category {category!r} is not a date that SQL can write. Edit the tree.")


def _any_of(tests: Sequence[str]) -> str:
    """Join tests with OR, on as many lines as they need."""
    lines = [tests[0]]
    for test in tests[1:]:
        if len(lines[-1]) + len(test) < LINE_WIDTH:
            lines[-1] += f" OR {test}"
        else:
            lines.append(f"  OR {test}")
    return "\n".join(lines)
