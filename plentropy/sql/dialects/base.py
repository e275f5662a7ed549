"""Standard SQL, and the points on which a database may depart from it."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction

import polars as pl

from plentropy.errors import LimitError, OptionError
from plentropy.nodes.conditions import NANOSECONDS, Threshold, as_float32
from plentropy.nodes.schema import ABOVE
from plentropy.sql import text as sql_text

EXACT_AS_DOUBLE = 10**12
"""Up to this many units of its last digit, a number keeps its order as a double, with room."""
PLAIN_DIGITS = 15
"""A decimal of this many digits becomes the nearest double in one division."""
MAX_ARGUMENTS = 100
EPOCH = dt.datetime(1970, 1, 1)

Clause = tuple[str, str]
"""What follows WHEN, and what follows THEN."""


class Dialect:
    name_quotes = '""'
    backslash_escapes = False
    """Whether a backslash in a string starts an escape."""
    character = "CHR({})"
    concatenation = " || "
    truth_values = ("FALSE", "TRUE")
    double_type = "DOUBLE"
    numerals_are_doubles = False
    """Whether 0.1 is a double. In standard SQL it is a decimal, and 0.1e0 a double."""
    narrows_numerals = True
    """Whether a plain numeral is rounded to single precision to meet a column of that type."""
    is_nan: str | None = None
    """The test of `{}`, of any numeric type; None where no column can hold NaN."""
    nan_passes: tuple[str, ...] = (ABOVE,)
    """The operators that may be true of NaN."""
    exact_text = "{}"
    """`{}` as text that is compared byte for byte, whatever its collation."""
    text_end = ""
    """What `exact_text` appends, where a comparison would ignore trailing spaces."""
    date_of = "CAST({} AS DATE)"
    date, time = "DATE '{}'", "TIME '{}'"
    datetime, instant = "TIMESTAMP '{}'", "TIMESTAMP '{}+00:00'"
    second_digits = 6
    """The most digits of a second that a column can hold."""
    years = range(1, 10_000)
    greatest = "GREATEST"
    has_first_largest = False
    """Whether a subquery's own FROM may read the outer row, as `first_largest` needs."""
    lateral: str | None = None
    """The join that adds columns, worked out from each row, that `*` need not select."""
    all_but: str | None = None
    """`*` less the columns `{}`."""
    barrier = ""
    """What ends a subquery so that its expressions are not copied to each place that names them."""
    takes_first_of_a_name = False
    """Whether two columns of one name are no error."""

    max_case_nesting = 100
    max_blend_depth = 40
    max_name_bytes = math.inf
    max_columns = math.inf
    max_query_bytes = math.inf

    def __init__(self, name: str, *, exact_names: bool = False) -> None:
        self.name, self._exact_names = name, exact_names

    def refusal(self, what: str) -> OptionError:
        return OptionError(f"{self.name} cannot {what}. Score in DuckDB or with pe.score.")

    def too_large(self, reason: str) -> LimitError:
        return LimitError(
            f"This tree is too large for a CASE query in {self.name}: {reason}. Ask for fewer "
            "outputs, prune the tree with prune(max_leaves=...), or use DuckDB's join form: "
            "to_sql(table, nodes=...) or --nodes."
        )

    def require_fits(self, query: str) -> None:
        if (size := len(query.encode())) > self.max_query_bytes:
            raise self.too_large(f"it has {size:,} bytes, over {self.max_query_bytes:,}")

    # Names

    def identifier(self, name: str) -> str:
        """Exactly this name, quoted."""
        self._require_no_nul(name)
        opening, closing = self.name_quotes[0], self.name_quotes[1]
        return opening + name.replace(closing, closing * 2) + closing

    def reference(self, name: str) -> str:
        """The table or column that was created under this name."""
        could_be_bare = re.fullmatch(r"[^\W\d][\w$]*", name) and not self._exact_names
        return self.identifier(self.folded(name) if could_be_bare else name)

    def folded(self, name: str) -> str:
        """How the database stores a name that was written with no quotes."""
        return name

    def name_key(self, name: str) -> object:
        """Equal for names that the database may take for one."""
        return name.lower()

    def _require_no_nul(self, text: str) -> None:
        if "\0" in text:
            raise self.refusal(f"take the NUL in {text!r}")

    # Values

    def string(self, text: str) -> str:
        self._require_no_nul(text)
        return sql_text.string(text, self.quoted, self.character, self.concatenation)

    def quoted(self, text: str) -> str:
        if self.backslash_escapes:
            return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"
        return sql_text.quoted(text)

    def double(self, value: float) -> str:
        """This very double, with that type."""
        if not math.isfinite(value):
            raise self.refusal(f"write {value}")
        return repr(value) if self.numerals_are_doubles else sql_text.double(value)

    def reads_plainly(self, values: Sequence[float]) -> bool:
        """Whether these doubles survive as plain numerals, even when given one decimal type."""
        texts = [repr(abs(value)) for value in values]
        if not all(text.replace(".", "").isdecimal() for text in texts):
            return False
        wholes, fractions = zip(*(text.split(".") for text in texts), strict=True)
        return max(map(len, wholes)) + max(map(len, fractions)) <= PLAIN_DIGITS

    def cut(self, value: float) -> str:
        """A double to compare a column with."""
        # Rounding down to single precision passes no value that such a column can hold.
        is_safe = not self.narrows_numerals or as_float32(value) <= value
        if is_safe and self.reads_plainly([value]):
            return repr(value).removesuffix(".0")
        return self.double(value)

    def decimal(self, numeral: str) -> str:
        """This very integer or decimal."""
        return numeral

    def bound(self, threshold: Threshold, dtype: pl.DataType) -> str:
        """A numeric column's threshold, as a literal that overflows neither side."""
        if dtype.is_float():
            return self.cut(float(threshold))
        scale, digits = 0, 38 if isinstance(dtype, pl.Int128) else 20
        if isinstance(dtype, pl.Decimal):
            scale, digits = dtype.scale, dtype.precision or 38
        as_written = repr(threshold) if scale and isinstance(threshold, float) else threshold
        units = Fraction(as_written) * 10**scale
        if abs(units) >= (10**digits if dtype.is_decimal() else 2**127 + 1):
            return self.double(float(threshold))
        if abs(units) < EXACT_AS_DOUBLE and (units.denominator > 1 or not scale):
            # A plain numeral would add its decimals to the column's 38 digits.
            overflows = units.denominator > 1 and digits + PLAIN_DIGITS > 38
            return (self.double if overflows else self.cut)(float(threshold))
        return self.decimal(format(Decimal(f"{math.floor(units)}e-{scale}"), "f"))

    def moment(self, count: int, dtype: pl.DataType) -> str:
        """The latest date or time that a column can hold and that is not after this one."""
        if isinstance(dtype, pl.Duration):
            return self.decimal(str(count))
        if isinstance(dtype, pl.Datetime):
            form = self.instant if dtype.time_zone else self.datetime
        else:
            form = self.date if isinstance(dtype, pl.Date) else self.time
        if not form:
            raise self.refusal(f"write a value of {dtype}")
        return form.format(self.moment_text(count, dtype))

    def moment_text(self, count: int, dtype: pl.DataType) -> str:
        seconds, nanoseconds = divmod(nanoseconds_of(count, dtype), 10**9)
        if not self.has_year(seconds):
            raise self.refusal(
                f"write a date outside the years {self.years[0]} to {self.years[-1]}"
            )
        day, clock = (EPOCH + dt.timedelta(seconds=seconds)).isoformat(" ").split()
        clock += f".{nanoseconds:09d}"[: self.second_digits + 1].rstrip("0").rstrip(".")
        if isinstance(dtype, pl.Datetime):
            return f"{day} {clock}"
        return day if isinstance(dtype, pl.Date) else clock

    def has_year(self, seconds: int) -> bool:
        first = dt.datetime(self.years[0], 1, 1) - EPOCH
        last = dt.datetime(self.years[-1], 12, 31, 23, 59, 59) - EPOCH
        return first.total_seconds() <= seconds <= last.total_seconds()

    def literals(self, values: pl.Series) -> list[str]:
        """Each value of a column with no nulls, exactly."""
        dtype = values.dtype
        if dtype.is_temporal():
            counts = values.to_physical().to_list()
            step = 10 ** (9 - self.second_digits)
            if dtype != pl.Duration and any(nanoseconds_of(n, dtype) % step for n in counts):
                raise self.refusal(f"write over {self.second_digits} digits of a second")
            return [self.moment(count, dtype) for count in counts]
        if dtype.is_float():
            return [self.double(value) for value in values]
        if isinstance(dtype, pl.Boolean):
            return [self.truth_values[value] for value in values]
        write = self.decimal if dtype.is_numeric() else self.string
        return [write(text) for text in values.cast(pl.String)]

    def typed(self, value: str, dtype: pl.DataType) -> str:
        """An output in the type that matches `dtype`, where the database has Polars' types."""
        return value

    def as_double(self, value: str) -> str:
        return value if self.numerals_are_doubles else f"CAST({value} AS {self.double_type})"

    # Tests

    def numeric(self, column: str, dtype: pl.DataType) -> str:
        """A column of numbers, decoded if the database does not read it as such."""
        return column

    def operands(self, column: str, dtype: pl.DataType, threshold: Threshold) -> tuple[str, str]:
        """The two sides of a comparison with a finite threshold."""
        if not dtype.is_temporal():
            return self.numeric(column, dtype), self.bound(threshold, dtype)
        value = self.date_of.format(column) if isinstance(dtype, pl.Date) else column
        return value, self.moment(math.floor(threshold), dtype)

    def among_texts(self, column: str, texts: Sequence[str]) -> str:
        literals = [self.string(text + self.text_end) for text in texts]
        return self.among(self.exact_text.format(column), literals)

    def among(self, value: str, literals: Sequence[str]) -> str:
        """`literals` are in rising order."""
        if len(literals) == 1:
            return f"{value} = {literals[0]}"
        return f"{value} IN ({', '.join(literals)})"

    def not_nan(self, column: str) -> str:
        assert self.is_nan
        return f"NOT ({self.is_nan.format(column)})"

    def null_or_nan(self, column: str) -> str:
        assert self.is_nan
        return f"{column} IS NULL OR {self.is_nan.format(column)}"

    def may_be_float(self, dtype: pl.DataType) -> bool:
        """Whether a column that had this dtype in training might now hold NaN."""
        return self.is_nan is not None and dtype.is_numeric()

    def stray_nan(self, column: str) -> str:
        """True of NaN in a column that should have none. It may be true of infinities too."""
        assert self.is_nan
        return self.is_nan.format(column)

    def lands_on_cut(self, column: str, cuts: Sequence[float]) -> str | None:
        """True of a double that would pass other tests if it were read from text as Float32."""
        return None

    def failure(self, test: str, message: str) -> Clause:
        """A clause that stops the query with `message` at a row of which `test` is true."""
        return f"CAST(CASE WHEN {test} THEN {self.string(message)} END AS INTEGER) = 0", "NULL"

    # Expressions

    def indented(self, text: str) -> str:
        return sql_text.indented(text, self.name_quotes, self.backslash_escapes)

    def case(self, clauses: Sequence[Clause], otherwise: str) -> str:
        if not clauses:
            return otherwise
        lines = [*(f"WHEN {test} THEN {result}" for test, result in clauses), f"ELSE {otherwise}"]
        return "CASE\n" + self.indented("\n".join(lines)) + "\nEND"

    def joined(self, first: str, second: str) -> str:
        """Two texts as one; null if either is."""
        return f"{first}{self.concatenation}{second}"

    def largest(self, values: Sequence[str]) -> str:
        """SQLite's functions take at most 127 arguments."""
        if len(values) > MAX_ARGUMENTS:
            middle = len(values) // 2
            values = [self.largest(values[:middle]), self.largest(values[middle:])]
        return f"{self.greatest}({', '.join(values)})" if values[1:] else values[0]

    def weighted(self, value: str, weight: str, enters: str) -> str:
        """A product, in which `weight` is 0 unless `enters`."""
        return f"({value}) * {weight}"

    def first_largest(self, scores: Sequence[str], labels: Sequence[str], tie: float) -> str:
        """The first label whose score is within `tie` × their sum of the largest."""
        names = [f"score_{number}" for number in range(len(scores))]
        named = ",\n".join(f"{score} AS {name}" for score, name in zip(scores, names, strict=True))
        enough = f"{self.largest(names)} - {self.double(tie)} * ({' + '.join(names)})"
        whens = (f"WHEN {n} >= enough THEN {label}" for n, label in zip(names, labels, strict=True))
        # Without a limit, a planner copies each score into every place that names it.
        return (
            f"(SELECT CASE {' '.join(whens)} END FROM (SELECT *, {enough} AS enough FROM (SELECT\n"
            f"{self.indented(named)}\nLIMIT 1) AS scores LIMIT 1) AS ranked)"
        )

    def input_columns(self, outputs: Sequence[str]) -> str | None:
        """Every input column but those that an output replaces; None if SQL cannot say that."""
        return None

    def struct_columns(self, name: str, prefix: str, fields: Mapping[str, str]) -> dict[str, str]:
        """The struct `name` or, where there are none, a column for each field."""
        return {f"{prefix}_{field}": value for field, value in fields.items()}

    def list_columns(
        self, name: str, prefix: str, items: Mapping[int, str], dtype: pl.DataType
    ) -> dict[str, str]:
        """The list `name`, less its nulls; or else a column for each numbered item."""
        return {f"{prefix}_{number}": value for number, value in items.items()}


def nanoseconds_of(count: int, dtype: pl.DataType) -> int:
    if isinstance(dtype, pl.Datetime):
        return count * NANOSECONDS[dtype.time_unit]
    return count * 86_400 * 10**9 if isinstance(dtype, pl.Date) else count
