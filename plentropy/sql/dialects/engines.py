"""The other databases on which the tests run."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import polars as pl

from plentropy.nodes.conditions import Threshold
from plentropy.sql import text as sql_text
from plentropy.sql.dialects.base import PLAIN_DIGITS, Clause, Dialect, nanoseconds_of


class Postgres(Dialect):
    double_type = "FLOAT8"
    narrows_numerals = False
    is_nan = "{} = 'NaN'::FLOAT8"
    exact_text = '{}::TEXT COLLATE "C"'
    instant = "TIMESTAMPTZ '{}+00:00'"
    has_first_largest = True
    lateral, barrier = "CROSS JOIN LATERAL", "OFFSET 0"
    max_name_bytes = 63
    max_columns = 1_664

    def folded(self, name: str) -> str:
        return name.encode().lower().decode()

    def name_key(self, name: str) -> object:
        return name.encode().lower()[:63].decode(errors="ignore")

    def double(self, value: float) -> str:
        return f"{super().double(value).removesuffix('e0')}::FLOAT8"

    def reads_plainly(self, values: Sequence[float]) -> bool:
        """A numeral of any length is exact, and is rounded once to become a double."""
        return all(map(math.isfinite, values))

    def not_nan(self, column: str) -> str:
        return f"{column} <> 'NaN'::FLOAT8"

    def among_texts(self, column: str, texts: Sequence[str]) -> str:
        if any(text.endswith(" ") for text in texts):
            # Clients see the padding of a CHAR(n), which a cast drops and CONCAT keeps.
            column = f"(CASE WHEN {column} IS NOT NULL THEN CONCAT({column}) END)"
        return super().among_texts(column, texts)


class SQLite(Dialect):
    # A name in double quotes that is no column's would be read as a string.
    name_quotes = "``"
    character = "CHAR({})"
    numerals_are_doubles = True
    narrows_numerals = False
    exact_text = "{} COLLATE BINARY"
    date_of = "DATE({})"
    date = time = datetime = "'{}'"
    instant = ""
    second_digits = 9
    greatest, has_first_largest = "MAX", True
    barrier = "LIMIT -1 OFFSET 0"
    takes_first_of_a_name = True
    max_case_nesting = 12
    """The parser holds 100 open terms before version 3.46."""
    max_columns = 2_000

    def name_key(self, name: str) -> object:
        return name.encode().lower()

    def double(self, value: float) -> str:
        shortest, longer = super().double(value), f"{value:#.18g}"
        return shortest if self.reads_plainly([value]) else longer

    def reads_plainly(self, values: Sequence[float]) -> bool:
        """SQLite rounds twice, and so can misread a numeral that is midway between doubles."""
        return all(
            Dialect.reads_plainly(self, [value])
            and abs(Fraction(repr(value)) - Fraction(value)) <= 0.49 * math.ulp(value)
            for value in values
        )

    def decimal(self, numeral: str) -> str:
        if "." not in numeral and -(2**63) <= int(numeral) < 2**63:
            return numeral
        if len(re.sub(r"\D", "", numeral).strip("0")) > PLAIN_DIGITS:
            raise self.refusal(f"hold every digit of {numeral}")
        return self.double(float(numeral))

    def literals(self, values: pl.Series) -> list[str]:
        if values.dtype in (pl.Datetime, pl.Time):
            return [self.string(text) for text in sql_text.value_texts(values)]
        return super().literals(values)

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        if dtype not in (pl.Datetime, pl.Time):
            return super().operands(column, dtype, threshold)
        if isinstance(dtype, pl.Datetime):
            if dtype.time_zone:
                raise self.refusal(f"compare {column}: it has no time zones. Fit on the UTC time")
            column = f"REPLACE({column}, 'T', ' ')"
        # As text, a time with more zeros than its threshold would be later.
        whole, _, fraction = self.moment_text(math.floor(threshold), dtype).partition(".")
        return column, f"'{whole}.{fraction:0<9}'"

    def failure(self, test: str, message: str) -> Clause:
        return f"JSON_EXTRACT('0', CASE WHEN {test} THEN {self.string(message)} END)", "NULL"


class MySQL(Dialect):
    """MariaDB too."""

    name_quotes = "``"
    narrows_numerals = False
    exact_text = "CAST(CONVERT({} USING utf8mb4) AS BINARY)"
    instant = ""
    barrier = f"LIMIT {2**64 - 1}"
    max_name_bytes = 255
    max_query_bytes = 16 * 2**20

    def identifier(self, name: str) -> str:
        if max(name) > "\uffff":
            raise self.refusal(f"have a column called {name!r}")
        return super().identifier(name)

    def string(self, text: str) -> str:
        # What a backslash means depends on sql_mode, and hexadecimal does not.
        if sql_text.FRAGILE.search(text) or "\\" in text:
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return "_utf8mb4" * (not text.isascii()) + self.quoted(text)

    def joined(self, first: str, second: str) -> str:
        return f"CONCAT({first}, {second})"

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            # This reads a TIMESTAMP as it is stored, with no trip through the session's zone.
            microseconds = nanoseconds_of(math.floor(threshold), dtype) // 1000
            return f"UNIX_TIMESTAMP({column})", format(Decimal(microseconds).scaleb(-6), "f")
        return super().operands(column, dtype, threshold)

    def failure(self, test: str, message: str) -> Clause:
        # The overflow's error quotes the expression.
        return f"EXP(LENGTH({self.string(message)}) * 1000 * ({test})) = 0", "NULL"


class ClickHouse(Dialect):
    name_quotes = "``"
    backslash_escapes = True
    character = "char({})"
    numerals_are_doubles = True
    narrows_numerals = False
    is_nan = "isNaN(toFloat64({}))"
    nan_passes = ()
    date_of = "toDate32({})"
    date, time = "toDate32('{}')", ""
    second_digits = 9
    years = range(1900, 2300)
    all_but = "* EXCEPT ({})"
    max_query_bytes = 262_144

    def identifier(self, name: str) -> str:
        self._require_no_nul(name)
        return sql_text.backticked(name)

    def name_key(self, name: str) -> object:
        return name

    def decimal(self, numeral: str) -> str:
        """A longer numeral, or one with a point, would be a double."""
        if "." not in numeral and -(2**63) <= int(numeral) < 2**64:
            return numeral
        whole, _, fraction = numeral.lstrip("-0").partition(".")
        bits = 128 if len(whole + fraction) <= 38 else 256
        return f"toDecimal{bits}('{numeral}', {len(fraction)})"

    def moment(self, count: int, dtype: pl.DataType) -> str:
        if not isinstance(dtype, pl.Datetime):
            return super().moment(count, dtype)
        return _datetime64(f"'{self.moment_text(count, dtype)}'", dtype)

    def literals(self, values: pl.Series) -> list[str]:
        literals, dtype = super().literals(values), values.dtype
        if dtype.is_integer() and any(abs(value) >= 2**32 for value in values):
            # Such a numeral is a UInt64, which shares no type with a negative one.
            return [f"to{dtype}('{value}')" for value in values]
        return literals

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        if isinstance(dtype, pl.Datetime) and not dtype.time_zone:
            # Every column has a zone here. The time that it shows stands for one with none.
            column = _datetime64(f"toString({column})", dtype)
        return super().operands(column, dtype, threshold)

    def failure(self, test: str, message: str) -> Clause:
        return f"throwIf(ifNull({test}, 0), {self.string(message)})", "NULL"


def _datetime64(text: str, dtype: pl.Datetime) -> str:
    return f"toDateTime64({text}, {9 if dtype.time_unit == 'ns' else 6}, 'UTC')"


class Spark(Dialect):
    """Databricks too."""

    name_quotes = "``"
    backslash_escapes = True
    narrows_numerals = False
    is_nan = "ISNAN({})"
    exact_text = "CAST({} AS STRING)"
    datetime, time = "TIMESTAMP_NTZ '{}'", ""

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise self.refusal(f"read the name {name!r}, which it takes for a variable")
        return super().identifier(name)

    def cut(self, value: float) -> str:
        # To meet a DECIMAL(38, 0), Spark would round 2.5 to 3.
        return super().cut(value) if value.is_integer() else self.double(value)

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        if isinstance(dtype, pl.Datetime):
            # Text takes the column's type. TIMESTAMP_NTZ ignores the Z. TIMESTAMP heeds it, and
            # that is right even for a tree with no zone: Spark's INT96 reads as the time in UTC.
            return column, f"'{self.moment_text(math.floor(threshold), dtype)}Z'"
        return super().operands(column, dtype, threshold)

    def failure(self, test: str, message: str) -> Clause:
        return test, f"RAISE_ERROR({self.string(message)})"
