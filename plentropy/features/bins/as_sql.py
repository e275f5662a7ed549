"""Bins as a query: one CASE for each feature, written with the tests that a tree's SQL uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import polars as pl

from plentropy.errors import ColumnError, listing
from plentropy.features.bins.layout import Binning, typed_codes
from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import AMONG, AT_MOST
from plentropy.sql.conditions import NEVER, Predicates
from plentropy.sql.dialects import dialect_named
from plentropy.sql.tables import relation


def bins_sql(
    layouts: Sequence[Binning],
    answers: Sequence[pl.Series],
    table: str | Sequence[str],
    dialect: str,
    *,
    exact_names: bool,
) -> str:
    """`answers` has a value for each bin of each layout, under the name of its output."""
    database = dialect_named(dialect, exact_names=exact_names)
    features, outputs = [each.name for each in layouts], [each.name for each in answers]
    keys = Counter(map(database.name_key, [*features, *outputs]))
    if unfit := [
        name
        for name in (*features, *outputs)
        if not name
        or keys[database.name_key(name)] > 1
        or len(name.encode()) > database.max_name_bytes
    ]:
        raise ColumnError(
            f"{dialect} cannot tell the columns {listing(unfit)} apart: names may not be empty, "
            "differ only by case or be too long. Rename them and make the bins again."
        )
    predicates = Predicates(database, doubles=features)
    columns = [
        database.indented(
            f"{_case(layout, values, predicates)} AS {database.reference(values.name)}"
        )
        for layout, values in zip(layouts, answers, strict=True)
    ]
    kept = "*"
    if dialect == "duckdb":  # It would keep an earlier output, and rename the new one.
        replaced = ", ".join(database.string(name.lower()) for name in outputs)
        kept = f"COLUMNS(lambda name: lower(name) NOT IN ({replaced}))"
    selected = ",\n".join([kept, *columns])
    return f"SELECT {selected}\nFROM {relation(table, database, features)}"


def _case(layout: Binning, answers: pl.Series, predicates: Predicates) -> str:
    name, dtype, dialect = layout.name, layout.dtype, predicates.dialect
    literals = iter(dialect.literals(answers.drop_nulls()))
    *results, lacking = ("NULL" if answer is None else next(literals) for answer in answers)
    tests = [_among(layout, members, predicates) for members in layout.members()]
    if layout.cuts is not None:
        # The special codes come first, as they lie inside ranges.
        ranges = len(layout.cuts) + 1
        results = [*results[ranges:], *results[:ranges]]
        tests += [predicates.passes(Condition(name, dtype, AT_MOST, cut)) for cut in layout.cuts]
    *tested, rest = results
    clauses = [(predicates.missing(name, dtype), lacking), *zip(tests, tested, strict=True)]
    lines = [*(f"WHEN {test} THEN {result}" for test, result in clauses), f"ELSE {rest}"]
    return "CASE\n" + dialect.indented("\n".join(lines)) + "\nEND"


def _among(layout: Binning, members: Sequence[str], predicates: Predicates) -> str:
    name, dtype, dialect = layout.name, layout.dtype, predicates.dialect
    if not (dtype.is_float() or dtype.is_decimal()):
        return predicates.passes(Condition(name, dtype, AMONG, None, members))
    literals = [dialect.bound(value, dtype) for value in typed_codes(members, dtype).sort()]
    return dialect.among(dialect.reference(name), literals) if literals else NEVER
