"""The CASE form for other databases. sqlglot writes each name, string, type and constant."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from plentropy.errors import ColumnError, OptionError, listing, missing_extra
from plentropy.sql import text as sql_text
from plentropy.sql.conditions import Dialect, moment_text, one_of

try:
    import sqlglot
    from sqlglot import exp
except ImportError as error:
    raise missing_extra("sql", "Writing SQL for another dialect") from error


class _Habits(NamedTuple):
    is_nan: str | None
    """The dialect's own test of `{}`; None where a column cannot hold NaN."""
    exact_text: str = "{}"
    """`{}` compared byte for byte, where the default collation ignores case."""
    case_nesting: int = 100


_EQUALS_NAN = "{} = CAST('NaN' AS DOUBLE PRECISION)"
DIALECTS = {
    "athena": _Habits("IS_NAN({})"),
    "bigquery": _Habits("IS_NAN({})"),
    "clickhouse": _Habits("isNaN({})"),
    "databricks": _Habits("ISNAN({})"),
    "mysql": _Habits(None, exact_text="CAST({} AS BINARY)"),
    "postgres": _Habits(_EQUALS_NAN),
    "presto": _Habits("IS_NAN({})"),
    "redshift": _Habits(_EQUALS_NAN),
    "snowflake": _Habits(_EQUALS_NAN),
    "spark": _Habits("ISNAN({})"),
    # SQLite's parser holds 100 open terms before version 3.46.
    "sqlite": _Habits(None, case_nesting=12),
    "trino": _Habits("IS_NAN({})"),
    "tsql": _Habits(None, exact_text="{} COLLATE Latin1_General_BIN2", case_nesting=9),
}


@cache
def _translated(constant: str, dialect: str) -> str:
    return sqlglot.transpile(constant, read="duckdb", write=dialect)[0]


class Warehouse(Dialect):
    max_blend_depth = 40

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        """`columns` are the input's, as far as the tree knows them."""
        if name not in DIALECTS:
            choices = ", ".join([Dialect.name, *DIALECTS])
            raise OptionError(f"dialect must be one of {choices}, not {name!r}.")
        self.name, self._habits = name, DIALECTS[name]
        self.max_case_nesting = self._habits.case_nesting
        self._columns = {column.lower(): column for column in columns}
        self._generator = sqlglot.Dialect.get_or_raise(name).generator()
        self._double = exp.DataType.build("DOUBLE").sql(name)

    def _written(self, node: exp.Expr) -> str:
        if "\0" in node.name:
            raise OptionError(f"{self.name} cannot take the NUL in {node.name!r}. Use DuckDB.")
        return self._generator.generate(node, copy=False)

    def identifier(self, name: str) -> str:
        return self._written(exp.to_identifier(name, quoted=True))

    def string(self, text: str) -> str:
        return "N" * (self.name == "tsql") + self._written(exp.Literal.string(text))

    def double(self, value: float) -> str:
        if not math.isfinite(value):
            raise OptionError(f"Cannot write {value} for {self.name}. Use DuckDB.")
        if self.name == "sqlite":
            # SQLite can misread the shortest numeral by one bit; more digits leave it room.
            return f"{value:.17e}" if value % 1 or abs(value) > 2**53 else f"{value:.1f}"
        return f"CAST({sql_text.double(value)} AS {self._double})"

    def literals(self, values: pl.Series) -> list[str]:
        texts, dtype = sql_text.value_texts(values), values.dtype
        if dtype.is_float():
            return [self.double(value) for value in values]
        if isinstance(dtype, pl.Duration):
            return [str(count) for count in values.to_physical()]
        return [self._constant(text, dtype) for text in texts]

    def _constant(self, text: str, dtype: pl.DataType) -> str:
        """A value from its text. An edited table may hold any text, so only digits go unquoted."""
        if isinstance(dtype, pl.Boolean) and text in ("true", "false"):
            return _translated(text.upper(), self.name)
        if dtype.is_numeric() and text.removeprefix("-").replace(".", "", 1).isdecimal():
            return text
        if not dtype.is_temporal() or self.name == "sqlite":
            return self.string(text)
        type_name = sql_text.type_name(dtype).removesuffix("_NS")
        return _translated(f"CAST({sql_text.string(text)} AS {type_name})", self.name)

    def typed(self, value: str, dtype: pl.DataType) -> str:
        return value

    def table(self, name: str | Sequence[str]) -> str:
        return sql_text.table_name(name, self.identifier)

    def input_columns(self, outputs: Sequence[str]) -> str:
        if taken := [self._columns[name] for name in outputs if name in self._columns]:
            raise ColumnError(
                f"The query would repeat the column {listing(taken)}. Rename it and fit again."
            )
        return "*"

    def probability_columns(self, names: Sequence[str], values: Sequence[str]) -> list[str]:
        return [
            f"{value} AS {self.identifier(f'probability_{name}')}"
            for name, value in zip(names, values, strict=True)
        ]

    def first_largest(self, scores: Sequence[str], labels: Sequence[str], tie: float) -> str:
        prefix = "score_"
        while any(column.startswith(prefix) for column in self._columns):
            prefix += "_"
        names = [f"{prefix}{number}" for number in range(len(scores))]
        named = ",\n".join(f"{score} AS {name}" for score, name in zip(scores, names, strict=True))
        largest = f"{'MAX' if self.name == 'sqlite' else 'GREATEST'}(0, {', '.join(names)})"
        enough = f"{largest} - {self.double(tie)} * ({' + '.join(names)})"
        whens = (f"WHEN {n} >= enough THEN {label}" for n, label in zip(names, labels, strict=True))
        # Without a limit, these two planners copy each score into every place that names it.
        fence = " LIMIT 1" if self.name in ("postgres", "sqlite") else ""
        return (
            f"(SELECT CASE {' '.join(whens)} END FROM (SELECT *, {enough} AS enough FROM (SELECT\n"
            f"{sql_text.indented(named)}\n{fence}) AS scores{fence}) AS ranked)"
        )

    def weighted_subtree(self, value: str, missing: str, share: str, passes: str) -> str:
        # A product nests no CASE, of which some dialects allow few.
        return f"({value}) * CASE WHEN {missing} THEN {share} WHEN {passes} THEN 1 ELSE 0 END"

    def _is_nan(self, column: str, dtype: pl.DataType) -> str | None:
        test = self._habits.is_nan
        value = column if dtype.is_float() else f"CAST({column} AS {self._double})"
        return test.format(value) if test and dtype.is_numeric() else None

    def nan_guard(self, column: str, dtype: pl.DataType) -> str | None:
        is_nan = self._is_nan(column, dtype)
        return is_nan and f"({column} IS NOT NULL AND NOT ({is_nan}))"

    def missing(self, column: str, dtype: pl.DataType) -> str:
        is_nan = self._is_nan(column, dtype)
        return f"({column} IS NULL OR {is_nan})" if is_nan else f"{column} IS NULL"

    def among(self, column: str, dtype: pl.DataType, categories: Sequence[str]) -> str:
        value = self._habits.exact_text.format(column) if isinstance(dtype, pl.String) else column
        return one_of(value, [self._constant(category, dtype) for category in categories])

    def whole_number(self, column: str, dtype: pl.DataType) -> str:
        return column

    def decimal(self, numeral: str, scale: int) -> str:
        return numeral

    def moment_operands(self, column: str, dtype: pl.DataType, count: int) -> tuple[str, str]:
        if isinstance(dtype, pl.Duration):
            return column, str(count)
        text = moment_text(count, dtype)
        if text is None:
            raise OptionError(f"A threshold on {column} lies outside the years 1 to 9999.")
        if self.name == "sqlite" and isinstance(dtype, pl.Datetime):
            if dtype.time_zone:
                raise OptionError(
                    f"SQLite has no time zones, and {column} has one. Fit on its UTC time."
                )
            column = f"REPLACE({column}, 'T', ' ')"
        return column, self._constant(text, dtype)
