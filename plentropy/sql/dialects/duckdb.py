"""DuckDB, which holds every dtype of Polars and may meet it in Parquet, Arrow or a table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import polars as pl

from plentropy.nodes.conditions import Threshold, as_float32
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS
from plentropy.sql import text as sql_text
from plentropy.sql.dialects.base import Clause, Dialect, nanoseconds_of

SHORT_IN_LIST = 5
SCANNED_LITERALS = 32


class DuckDBDialect(Dialect):
    # DuckDB folds comparisons and isnan() by Parquet's statistics, which omit NaN.
    is_nan = "NOT (isfinite({0}) OR isinf({0}))"
    nan_passes = (AT_MOST, ABOVE, EQUALS, AMONG)
    # Unlike a cast, this drops the column's collation, and refuses numbers.
    exact_text = "encode({})"
    instant = "TIMESTAMPTZ '{}+00:00'"
    has_first_largest = True
    max_blend_depth = 150
    """A blend nests about three expressions a level, and DuckDB allows 1,000."""

    def identifier(self, name: str) -> str:
        return sql_text.identifier(name)

    def name_key(self, name: str) -> object:
        return name.encode().lower()

    def string(self, text: str) -> str:
        return sql_text.string(text)

    def double(self, value: float) -> str:
        return sql_text.double(value)

    def decimal(self, numeral: str) -> str:
        # With its leading zero, a numeral of 38 decimals would be read as a double.
        is_all_fraction = len(numeral.partition(".")[2]) == 38
        return f"CAST('{numeral}' AS DECIMAL(38, 38))" if is_all_fraction else numeral

    def literals(self, values: pl.Series) -> list[str]:
        if values.dtype.is_integer() or isinstance(values.dtype, pl.Boolean):
            return super().literals(values)
        texts = sql_text.value_texts(values)
        return [self.typed(self.string(text), values.dtype) for text in texts]

    def typed(self, value: str, dtype: pl.DataType) -> str:
        type_name = sql_text.type_name(dtype)
        return value if type_name == "VARCHAR" else f"CAST({value} AS {type_name})"

    def numeric(self, column: str, dtype: pl.DataType) -> str:
        """An Int128 comes from Parquet as little-endian bytes."""
        if not isinstance(dtype, pl.Int128):
            return column
        pairs = f"list_reverse(regexp_extract_all(hex(CAST({column} AS BLOB)), '..'))"
        decoded = f"CAST(CAST(unhex(array_to_string({pairs}, '')) AS BIT) AS HUGEINT)"
        plain = f"CAST({column} AS HUGEINT)"
        return f"CASE WHEN typeof({column}) = 'BLOB' THEN {decoded} ELSE {plain} END"

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        if dtype.is_temporal():
            count = math.floor(threshold)
            seconds = nanoseconds_of(count, dtype) // 10**9
            if not (_counts_microseconds(dtype) and self.has_year(seconds)):
                return ticks(column, dtype), str(count * ticks_per_unit(dtype))
        return super().operands(column, dtype, threshold)

    def among_texts(self, column: str, texts: Sequence[str]) -> str:
        literals = [
            sql_text.quoted(text) if _reads_as_its_bytes(text) else f"encode({self.string(text)})"
            for text in texts
        ]
        return _search(self.exact_text.format(column), literals, "::BLOB[]")

    def among(self, value: str, literals: Sequence[str]) -> str:
        return _search(value, literals, "")

    def not_nan(self, column: str) -> str:
        return f"(isfinite({column}) OR isinf({column}))"

    def null_or_nan(self, column: str) -> str:
        # Unlike NOT, IS NOT TRUE also keeps a WHERE clause from skipping row groups with NaN.
        return f"{self.not_nan(column)} IS NOT TRUE"

    def may_be_float(self, dtype: pl.DataType) -> bool:
        return dtype.is_numeric() and not isinstance(dtype, pl.Int128)

    def stray_nan(self, column: str) -> str:
        return f"NOT isfinite({column})"

    def lands_on_cut(self, column: str, cuts: Sequence[float]) -> str:
        singles, single = sorted(set(map(as_float32, cuts))), f"TRY_CAST({column} AS FLOAT)"
        # A double that rounds up to a cut was below it already.
        differs = ">" if set(singles) == set(cuts) else "<>"
        on_cut = self.among(single, [self.double(each) for each in singles])
        return f"typeof({column}) = 'DOUBLE' AND {column} {differs} {single} AND {on_cut}"

    def failure(self, test: str, message: str) -> Clause:
        return test, f"error({self.string(message)})"

    def weighted(self, value: str, weight: str, enters: str) -> str:
        """The value is not computed for rows that do not enter."""
        return f"CASE WHEN {enters} THEN\n({value}) * {weight} ELSE 0 END"

    def first_largest(self, scores: Sequence[str], labels: Sequence[str], tie: float) -> str:
        slack = f"{self.double(tie)} * list_sum(scores)"
        position = position_of_largest(sql_text.listed(scores), slack)
        return f"[{', '.join(labels)}][{position}]"

    def input_columns(self, outputs: Sequence[str]) -> str:
        # DuckDB would keep both, and give the output's name to the input's column.
        if len(outputs) == 1:
            return f"* NOT ILIKE '{outputs[0]}'"
        return f"* NOT SIMILAR TO '(?i){'|'.join(outputs)}'"

    def struct_columns(self, name: str, prefix: str, fields: Mapping[str, str]) -> dict[str, str]:
        return {name: sql_text.struct(list(fields), list(fields.values()))}

    def list_columns(
        self, name: str, prefix: str, items: Mapping[int, str], dtype: pl.DataType
    ) -> dict[str, str]:
        found = f"CAST({sql_text.listed(list(items.values()))} AS {sql_text.type_name(dtype)}[])"
        if isinstance(dtype, pl.String):
            found = f"list_filter({found}, lambda item: item IS NOT NULL)"
        return {name: found}


DUCKDB = DuckDBDialect("duckdb")


def position_of_largest(scores: str, slack: str) -> str:
    """The position in a list of the first score within `slack` of the largest."""
    enough = f"list_max(scores) - {slack}"
    reached = "list_position(list_transform(scores, lambda score: score >= enough), true)"
    return sql_text.let("scores", scores, sql_text.let("enough", enough, reached))


def _reads_as_its_bytes(text: str) -> bool:
    return text.isascii() and text.isprintable() and not {"\\", "{"} & set(text)


def _search(value: str, literals: Sequence[str], cast: str) -> str:
    """Bisect a long list. DuckDB makes a long IN a join, which reorders the rows."""
    if len(literals) <= SHORT_IN_LIST:
        return Dialect.among(DUCKDB, value, literals)
    if len(literals) <= SCANNED_LITERALS:
        return f"list_contains([{', '.join(literals)}]{cast}, {value})"
    middle = len(literals) // 2
    below, above = _search(value, literals[:middle], cast), _search(value, literals[middle:], cast)
    return f"CASE WHEN {value} < {literals[middle]} THEN {below} ELSE {above} END"


def ticks(column: str, dtype: pl.DataType) -> str:
    """A temporal column as a whole number: `ticks_per_unit` to each unit of a threshold."""
    if isinstance(dtype, pl.Duration):
        # Parquet gives DuckDB a bare count, and Arrow an interval of microseconds.
        micro = f"epoch_us(CAST({column} AS INTERVAL))"
        counted = {"ms": _thousands(micro), "us": micro, "ns": f"{micro} * 1000"}[dtype.time_unit]
        plain = f"CAST({column} AS BIGINT)"
        return f"CASE WHEN typeof({column}) = 'INTERVAL' THEN {counted} ELSE {plain} END"
    nano, micro = f"epoch_ns({column})", f"epoch_us(CAST({column} AS {sql_text.type_name(dtype)}))"
    if isinstance(dtype, pl.Datetime) and dtype.time_unit != "ns":
        # Nanoseconds overflow past the year 2262, and a cast would round them to the nearest.
        return f"CASE WHEN typeof({column}) LIKE '%NS' THEN {_thousands(nano)} ELSE {micro} END"
    return micro if isinstance(dtype, pl.Date) else nano


def _thousands(count: str) -> str:
    """Divide and round up, which keeps a value on its side of any whole threshold."""
    return f"{count} // 1000 + CAST({count} % 1000 > 0 AS BIGINT)"


def ticks_per_unit(dtype: pl.DataType) -> int:
    return nanoseconds_of(1, dtype) // 1000 if _counts_microseconds(dtype) else 1


def _counts_microseconds(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date) or (
        isinstance(dtype, pl.Datetime) and dtype.time_unit != "ns"
    )
