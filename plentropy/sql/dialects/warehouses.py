"""Databases whose SQL follows their vendors' manuals, and has not been run on them."""

from __future__ import annotations

from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS
from plentropy.sql import text as sql_text
from plentropy.sql.dialects.base import Clause, Dialect


def _fits_bigint(numeral: str) -> bool:
    return "." not in numeral and abs(int(numeral)) < 2**63


class Trino(Dialect):
    is_nan = "IS_NAN({})"
    # A literal has as many digits as it shows. A cast to TIMESTAMP would keep three.
    instant = "TIMESTAMP '{} UTC'"
    second_digits = 9
    max_query_bytes = 1_000_000

    def decimal(self, numeral: str) -> str:
        return numeral if _fits_bigint(numeral) else f"DECIMAL '{numeral}'"


class Athena(Trino):
    second_digits = 6
    max_query_bytes = 262_144


class Presto(Trino):
    second_digits = 3


class BigQuery(Dialect):
    name_quotes = "``"
    backslash_escapes = True
    numerals_are_doubles = True
    narrows_numerals = False
    is_nan = "IS_NAN({})"
    nan_passes = ()
    exact_text = "COLLATE({}, '')"
    datetime = "DATETIME '{}'"
    all_but = "* EXCEPT ({})"
    max_name_bytes = 300
    max_query_bytes = 1_024_000

    def identifier(self, name: str) -> str:
        self._require_no_nul(name)
        return sql_text.backticked(name)

    def decimal(self, numeral: str) -> str:
        return numeral if _fits_bigint(numeral) else f"BIGNUMERIC '{numeral}'"

    def failure(self, test: str, message: str) -> Clause:
        return test, f"ERROR({self.string(message)})"


class _DecimalExponents(Dialect):
    """Where even 1e0 is a decimal, so that a double is read from text."""

    def double(self, value: float) -> str:
        return f"CAST('{super().double(value).removesuffix('e0')}' AS {self.double_type})"


class Snowflake(_DecimalExponents):
    backslash_escapes = True
    narrows_numerals = False
    is_nan = "{} = CAST('NaN' AS DOUBLE)"
    exact_text = "COLLATE({}, 'utf8')"
    date, time = "CAST('{}' AS DATE)", "CAST('{}' AS TIME)"
    datetime, instant = "CAST('{}' AS TIMESTAMP_NTZ)", "CAST('{} +00:00' AS TIMESTAMP_TZ)"
    second_digits = 9
    all_but = "* EXCLUDE ({})"
    max_name_bytes = 255

    def folded(self, name: str) -> str:
        # Any other letter needs quotes.
        return name.upper() if name.isascii() else name


class Redshift(_DecimalExponents):
    backslash_escapes = True
    double_type = "DOUBLE PRECISION"
    # Nothing here depends on how NaN compares.
    is_nan = "CAST({} AS VARCHAR) = 'NaN'"
    nan_passes = (AT_MOST, ABOVE, EQUALS, AMONG)
    exact_text, text_end = "COLLATE({}, 'case_sensitive') || '|'", "|"
    instant = "CAST('{}+00:00' AS TIMESTAMPTZ)"
    max_name_bytes = 127
    max_columns = 1_600
    max_query_bytes = 16 * 2**20


class TransactSQL(Dialect):
    name_quotes = "[]"
    character, concatenation = "NCHAR({})", " + "
    truth_values = ("CAST(0 AS BIT)", "CAST(1 AS BIT)")
    double_type = "DOUBLE PRECISION"
    exact_text, text_end = "CAST({} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2 + N'|'", "|"
    date, time = "CAST('{}' AS DATE)", "CAST('{}' AS TIME)"
    datetime, instant = "CAST('{}' AS DATETIME2)", "CAST('{} +00:00' AS DATETIMEOFFSET)"
    second_digits = 7
    lateral = "CROSS APPLY"
    max_case_nesting = 9
    max_name_bytes = 128

    def quoted(self, text: str) -> str:
        return "N" + super().quoted(text)
