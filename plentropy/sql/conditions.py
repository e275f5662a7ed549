"""A node's test as a SQL predicate that is exact for the column's dtype."""

from __future__ import annotations

import datetime as dt
import math
import sys
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import polars as pl

from plentropy.nodes.conditions import NANOSECONDS, Condition, Threshold
from plentropy.nodes.schema import AMONG, AT_MOST, EQUALS, KNOWN, MISSING
from plentropy.sql import text as sql_text

ALWAYS, NEVER = "1 = 1", "1 = 0"
EXACT_AS_DOUBLE = 10**12
"""Up to this many units of its last digit, a number keeps its order as a double, with room."""
MICROSECONDS_PER_DAY = 86_400 * 10**6
SHORT_IN_LIST = 5
SCANNED_CATEGORIES = 32


def condition_sql(condition: Condition) -> str:
    """The DuckDB predicate for "a whole row takes this branch", safe to join with AND.

    >>> condition_sql(Condition("texture", pl.String(), "=", categories=["clear"]))
    'CAST("texture" AS VARCHAR) = \\'clear\\''
    """
    predicate = Dialect().takes(condition)
    return f"({predicate})" if condition.missing_share == 1 else predicate


class Dialect:
    """How DuckDB writes names, values and tests. `sql_warehouses` overrides what differs."""

    name = "duckdb"
    max_blend_depth = 150
    """A blend nests about three expressions a level, and DuckDB allows 1,000."""
    max_case_nesting = 100

    def identifier(self, name: str) -> str:
        return sql_text.identifier(name)

    def string(self, text: str) -> str:
        return sql_text.string(text)

    def double(self, value: float) -> str:
        return sql_text.double(value)

    def decimal(self, numeral: str, scale: int) -> str:
        # With its leading zero, a numeral of 38 decimals would be read as a double.
        return f"CAST('{numeral}' AS DECIMAL(38, 38))" if scale == 38 else numeral

    def literals(self, values: pl.Series) -> list[str]:
        texts, dtype = sql_text.value_texts(values), values.dtype
        if dtype.is_integer() or isinstance(dtype, pl.Boolean):
            return [text.upper() for text in texts]
        return [self.typed(self.string(text), dtype) for text in texts]

    def typed(self, value: str, dtype: pl.DataType) -> str:
        type_name = sql_text.type_name(dtype)
        return value if type_name == "VARCHAR" else f"CAST({value} AS {type_name})"

    def table(self, name: str | Sequence[str]) -> str:
        return sql_text.relation(name)

    def input_columns(self, outputs: Sequence[str]) -> str:
        """Every input column but those that an output replaces, as in `with_columns`."""
        # DuckDB would keep both, and give the output's name to the input's column.
        if len(outputs) == 1:
            return f"* NOT ILIKE '{outputs[0]}'"
        return f"* NOT SIMILAR TO '(?i){'|'.join(outputs)}'"

    def probability_columns(self, names: Sequence[str], values: Sequence[str]) -> list[str]:
        return [f"{sql_text.struct(names, values)} AS probability"]

    def first_largest(self, scores: Sequence[str], labels: Sequence[str], tie: float) -> str:
        listed = ",\n".join(map(sql_text.indented, scores))
        return f"[{', '.join(labels)}][" + first_largest(f"[\n{listed}\n]", self.double(tie)) + "]"

    def weighted_subtree(self, value: str, missing: str, share: str, passes: str) -> str:
        """A subtree's value times the share of the row that enters it; skipped if none does."""
        weighted = f"({value}) * CASE WHEN {missing} THEN {share} ELSE 1 END"
        return f"CASE WHEN {passes} OR {missing} THEN\n{weighted} ELSE 0 END"

    def nan_guard(self, column: str, dtype: pl.DataType) -> str | None:
        """A test that is true of known values alone, where NaN would pass a comparison."""
        # DuckDB folds isnan(x) to false from Parquet statistics, which omit NaN. Integers get
        # the guard too, as a file with gaps often holds them as floats.
        if dtype.is_numeric() and not isinstance(dtype, pl.Int128):
            return f"(isfinite({column}) OR isinf({column}))"
        return None

    def known(self, column: str, dtype: pl.DataType) -> str:
        return self.nan_guard(column, dtype) or f"{column} IS NOT NULL"

    def missing(self, column: str, dtype: pl.DataType) -> str:
        # Unlike NOT, IS NOT TRUE also keeps a WHERE clause from skipping row groups with NaN.
        guard = self.nan_guard(column, dtype)
        return f"{guard} IS NOT TRUE" if guard else f"{column} IS NULL"

    def takes(self, condition: Condition, *, negated: bool = False) -> str:
        """True of the whole rows that take this branch or, negated, of all the others."""
        column, dtype = self.identifier(condition.feature), condition.dtype
        test = self.passes(condition)
        if negated:
            test = {ALWAYS: NEVER, NEVER: ALWAYS}.get(test, f"NOT ({test})")
        if (condition.missing_share == 1) != negated:
            missing = self.missing(column, dtype)
            return missing if test == NEVER else f"{test} OR {missing}"
        if test == ALWAYS:
            return self.known(column, dtype)
        guard = self.nan_guard(column, dtype)
        return f"{test} AND {guard}" if guard else test

    def passes(self, condition: Condition) -> str:
        """True of the known values that pass the test. It may be anything for NaN."""
        feature, dtype, operator, threshold, categories, _ = condition
        column = self.identifier(feature)
        if operator in (MISSING, KNOWN):
            return ALWAYS if operator == KNOWN else NEVER
        if operator in (EQUALS, AMONG):
            return self.among(column, dtype, categories) if categories else NEVER
        assert threshold is not None
        if dtype.is_float() and threshold == -math.inf:
            # Few dialects can write an infinity.
            sign = "<" if operator == AT_MOST else ">="
            return f"{column} {sign} {self.double(-sys.float_info.max)}"
        if math.isinf(threshold):
            return ALWAYS if (threshold > 0) == (operator == AT_MOST) else NEVER
        if dtype.is_float():
            return f"{column} {operator} {self.double(float(threshold))}"
        if dtype.is_temporal():
            value, bound = self.moment_operands(column, dtype, math.floor(threshold))
        else:
            value, bound = self.whole_number(column, dtype), self._bound(threshold, dtype)
        return f"{value} {operator} {bound}"

    def among(self, column: str, dtype: pl.DataType, categories: Sequence[str]) -> str:
        text = self.category_text(column, dtype)
        if len(categories) > SHORT_IN_LIST:
            return _search(text, sorted(categories))
        return one_of(text, [self.string(category) for category in categories])

    def category_text(self, column: str, dtype: pl.DataType) -> str:
        """The value spelled as in training, also where a file holds it in a wider type."""
        if isinstance(dtype, pl.Date):
            return f"CAST(CAST({column} AS DATE) AS VARCHAR)"
        text = f"CAST({self.whole_number(column, dtype)} AS VARCHAR)"
        if dtype.is_integer() and (guard := self.nan_guard(column, dtype)):
            return f"CASE WHEN {guard} THEN regexp_replace({text}, '\\.0+$', '') END"
        return text

    def whole_number(self, column: str, dtype: pl.DataType) -> str:
        """The column, except that an Int128 from Parquet is decoded from little-endian bytes."""
        if not isinstance(dtype, pl.Int128):
            return column
        pairs = f"list_reverse(regexp_extract_all(hex(CAST({column} AS BLOB)), '..'))"
        decoded = f"CAST(CAST(unhex(array_to_string({pairs}, '')) AS BIT) AS HUGEINT)"
        plain = f"CAST({column} AS HUGEINT)"
        return f"CASE WHEN typeof({column}) = 'BLOB' THEN {decoded} ELSE {plain} END"

    def moment_operands(self, column: str, dtype: pl.DataType, count: int) -> tuple[str, str]:
        """A temporal column and a threshold, in a form that no session time zone changes."""
        in_microseconds = isinstance(dtype, pl.Date) or (
            isinstance(dtype, pl.Datetime) and dtype.time_unit != "ns"
        )
        if in_microseconds and (text := moment_text(count, dtype)):
            value = f"CAST({column} AS DATE)" if isinstance(dtype, pl.Date) else column
            return value, f"{sql_text.type_name(dtype)} '{text}'"
        return ticks(column, dtype), str(count * ticks_per_unit(dtype))

    def _bound(self, threshold: Threshold, dtype: pl.DataType) -> str:
        """An integer or decimal column's threshold, as a literal that overflows neither side."""
        scale = dtype.scale if isinstance(dtype, pl.Decimal) else 0
        as_written = repr(threshold) if scale and isinstance(threshold, float) else threshold
        units = Fraction(as_written) * 10**scale
        largest = 10 ** (dtype.precision or 38) if isinstance(dtype, pl.Decimal) else 2**127 + 1
        if abs(units) >= largest or (units.denominator > 1 and abs(units) < EXACT_AS_DOUBLE):
            return self.double(float(threshold))
        return self.decimal(format(Decimal(f"{math.floor(units)}e-{scale}"), "f"), scale)


def first_largest(scores: str, tie: str) -> str:
    """The position in a list of the first score that is within `tie` of the largest."""
    enough = f"list_max(scores) - {tie} * list_sum(scores)"
    reached = "list_position(list_transform(scores, lambda score: score >= enough), true)"
    return sql_text.let("scores", scores, sql_text.let("enough", enough, reached))


def one_of(value: str, literals: Sequence[str]) -> str:
    return (
        f"{value} = {literals[0]}" if len(literals) == 1 else f"{value} IN ({', '.join(literals)})"
    )


def _search(text: str, categories: Sequence[str]) -> str:
    """Bisect a sorted list. DuckDB makes a long IN a join, which reorders the rows."""
    if len(categories) <= SCANNED_CATEGORIES:
        return f"list_contains([{', '.join(map(sql_text.string, categories))}], {text})"
    middle = len(categories) // 2
    below, above = _search(text, categories[:middle]), _search(text, categories[middle:])
    pivot = sql_text.string(categories[middle])
    return f"CASE WHEN {text} < {pivot} THEN {below} ELSE {above} END"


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
    if isinstance(dtype, pl.Date):
        return MICROSECONDS_PER_DAY
    return 1000 if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ms" else 1


def moment_text(count: int, dtype: pl.DataType) -> str | None:
    """A Date, Datetime or Time threshold, rounded down to a microsecond; None past year 9999."""
    unit = NANOSECONDS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
    is_date = isinstance(dtype, pl.Date)
    microseconds = count * MICROSECONDS_PER_DAY if is_date else count * unit // 1000
    try:
        moment = dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=microseconds)
    except OverflowError:
        return None
    day, clock = moment.isoformat(" ", "microseconds").split()
    if isinstance(dtype, pl.Datetime):
        return f"{day} {clock}" + "+00:00" * bool(dtype.time_zone)
    return day if is_date else clock
