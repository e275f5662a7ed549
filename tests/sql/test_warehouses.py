"""The dialects that no test can run: read back by sqlglot, and held to their manuals."""

import datetime as dt
from functools import cache
from random import Random

import polars as pl
import pytest
import sqlglot
from sqlglot import exp

from plentropy.errors import ColumnError, LimitError, OptionError
from plentropy.sql.dialects import DIALECTS
from tests.sql.agreement import assert_scores, connection, result
from tests.sql.oracle import expected_scores
from tests.sql.tables import (
    FRAGILE_WORDS,
    LABELS,
    POOLS,
    WORDS,
    balanced,
    lookup,
    random_sum,
    random_table,
    random_tree,
    stump,
)

UNRUN = ["athena", "bigquery", "presto", "redshift", "snowflake", "trino", "tsql"]
MOMENT = 1_717_200_000_250_001
"""2024-06-01 00:00:00.250001 in UTC."""


def sql(tree, dialect, **options):
    return tree.to_sql("rows", dialect=dialect, **options)


def text_of(expression):
    """The value of a string literal, or of several that are joined."""
    expression = expression.unnest()
    if isinstance(expression, exp.DPipe | exp.Add):
        return text_of(expression.left) + text_of(expression.right)
    if expression.find(exp.Literal) and not expression.is_string:
        return chr(int(expression.find(exp.Literal).name))
    return expression.name


@pytest.mark.parametrize("dialect", UNRUN)
def test_names_and_categories_read_back(dialect):
    words = list(dict.fromkeys([*WORDS, *FRAGILE_WORDS]))
    name = "o'clock\n\"]\\x"
    query = sqlglot.parse_one(sql(lookup(words, name=name), dialect), dialect)
    end = "|" * (dialect in ("redshift", "tsql"))
    assert [text_of(each.right) for each in query.find_all(exp.EQ, bfs=False)] == [
        word + end for word in words
    ]
    assert {each.name for each in query.find_all(exp.Column)} == {name}


@pytest.mark.parametrize("blends", [False, True])
@pytest.mark.parametrize("dialect", UNRUN)
def test_the_query_translated_to_duckdb_gives_the_answers(dialect, blends):
    random = Random(dialect)
    pools = [POOLS["Int32"], POOLS["Decimal"], POOLS["Boolean"], POOLS["Date"].slice(1, 5)]
    frame = random_table(random, pools, 60)
    frame.columns = ["id", "a", "b", "c", "d"]
    tree = random_tree(random, frame, LABELS[2], depth=3, blends=blends)
    query = sql(tree, dialect, probabilities=True, node_id=True)
    with connection() as con:
        con.register("rows", frame)
        # sqlglot keeps the name BIT, which in DuckDB is a string of bits.
        translated = sqlglot.transpile(query, dialect, "duckdb")[0].replace("AS BIT", "AS BOOLEAN")
        found = con.sql(translated).pl().sort("id")
    shares = pl.selectors.starts_with("probability_").cast(pl.Float64)
    found = found.with_columns(probability=pl.struct(shares))
    assert_scores(found, expected_scores(tree.nodes, frame), dialect)


@pytest.mark.parametrize("dialect", UNRUN)
def test_a_sum_and_its_reasons_translated_to_duckdb_give_the_answers(dialect):
    frame, model = small_sum()
    query = sql(model, dialect, probabilities=True, reasons=1, positive="low")
    with connection() as con:
        con.register("rows", frame)
        # sqlglot makes CROSS APPLY an inner join with no condition, and keeps + between texts.
        translated = sqlglot.transpile(query, dialect, "duckdb")[0].replace("INNER", "CROSS")
        found = result(con, translated.replace("'' END +", "'' END ||")).sort("id")
    expected = frame.select(
        model.predict(), model.predict_proba("low"), model.reasons(1, positive="low")
    )
    assert found["prediction"].to_list() == expected["prediction"].to_list()
    assert found["probability_low"].to_list() == pytest.approx(expected["probability"].to_list())
    assert found["reason_1"].to_list() == expected["reasons"].list.first().to_list()


@cache
def small_sum():
    random = Random(0)
    frame = random_table(random, [POOLS["Int32"], POOLS["Decimal"]], 60)
    frame.columns = ["id", "a", "b"]
    return frame, random_sum(random, frame, LABELS[2], depth=2)


@pytest.mark.parametrize(
    ("dialect", "naive", "zoned"),
    [
        ("trino", "TIMESTAMP '{}'", "TIMESTAMP '{} UTC'"),
        ("athena", "TIMESTAMP '{}'", "TIMESTAMP '{} UTC'"),
        ("bigquery", "DATETIME '{}'", "TIMESTAMP '{}+00:00'"),
        ("redshift", "TIMESTAMP '{}'", "CAST('{}+00:00' AS TIMESTAMPTZ)"),
        ("snowflake", "CAST('{}' AS TIMESTAMP_NTZ)", "CAST('{} +00:00' AS TIMESTAMP_TZ)"),
        ("tsql", "CAST('{}' AS DATETIME2)", "CAST('{} +00:00' AS DATETIMEOFFSET)"),
    ],
)
def test_fractions_of_a_second_are_kept(dialect, naive, zoned):
    for form, zone in ((naive, None), (zoned, "Asia/Tokyo")):
        literal = form.format("2024-06-01 00:00:00.250001")
        assert f" > {literal} THEN" in sql(stump(pl.Datetime("us", zone), MOMENT), dialect)


def test_presto_has_milliseconds():
    assert "'2024-06-01 00:00:00.25'" in sql(stump(pl.Datetime("us"), MOMENT), "presto")


@pytest.mark.parametrize(
    ("dialect", "test"),
    [
        ("trino", 'NOT (IS_NAN("x"))'),
        ("snowflake", "NOT (\"X\" = CAST('NaN' AS DOUBLE))"),
        ("redshift", "NOT (CAST(\"x\" AS VARCHAR) = 'NaN')"),
    ],
)
def test_a_dialect_uses_its_own_nan_test(dialect, test):
    assert f" > 5 AND {test} THEN 'b'" in sql(stump(), dialect)


def test_tsql_has_bits_for_booleans():
    assert "[x] = CAST(1 AS BIT) THEN" in sql(lookup(["true"], pl.Boolean), "tsql")
    query = sqlglot.parse_one(sql(stump(labels=[False, True]), "tsql"), "tsql")
    case = query.find(exp.Case)
    results = [case.args["default"], case.args["ifs"][0].args["true"]]
    assert [each.sql("tsql") for each in results] == ["CAST(0 AS BIT)", "CAST(1 AS BIT)"]


@pytest.mark.parametrize(
    ("dialect", "test"),
    [
        ("tsql", "CAST([x] AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2 + N'|' = N'a |'"),
        ("redshift", "COLLATE(\"x\", 'case_sensitive') || '|' = 'a |'"),
        ("snowflake", "COLLATE(\"X\", 'utf8') = 'a '"),
        ("bigquery", "COLLATE(`x`, '') = 'a '"),
    ],
)
def test_case_and_trailing_spaces_count(dialect, test):
    assert f"WHEN {test} THEN" in sql(lookup(["a", "a "]), dialect)


def test_snowflake_finds_names_that_were_created_with_no_quotes():
    query = stump(name="unit_price").to_sql('shop."Orders"', dialect="snowflake")
    assert '"UNIT_PRICE" > 5' in query and query.endswith('FROM "SHOP"."Orders"')
    assert '"unit price" > 5' in sql(stump(name="unit price"), "snowflake")
    assert '"unit_price" > 5' in sql(stump(name="unit_price"), "snowflake", exact_names=True)


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"postgres", "sqlite"}))
@pytest.mark.parametrize("labels", [LABELS[0], pl.Series(range(5))], ids=len)
def test_a_blended_label_needs_no_subquery(dialect, labels):
    frame = random_table(Random(0), [POOLS["Int8"]], 30)
    query = sql(random_tree(Random(0), frame, labels, depth=2, blends=True), dialect)
    assert "COALESCE" in query and query.count("SELECT") == 1


def test_a_query_past_the_engines_limit_is_refused():
    tree = lookup([f"{number:0500d}" for number in range(1100)])
    assert sql(tree, "bigquery") and sql(tree, "trino")
    with pytest.raises(LimitError, match=r"over 262,144.*prune.*join form"):
        sql(tree, "athena")
    for dialect, limit in (("bigquery", "1,024,000"), ("trino", "1,000,000")):
        with pytest.raises(LimitError, match=f"over {limit}"):
            sql(tree, dialect, node_id=True)
    with pytest.raises(LimitError, match="nest only 9 deep"):
        sql(balanced(1024), "tsql")


@pytest.mark.parametrize(
    ("dialect", "tree", "message"),
    [
        ("postgresql", {}, r"dialect must be one of.*postgres"),
        ("sqlite", {"dtype": pl.Datetime("us", "UTC"), "threshold": 0}, "no time zones"),
        ("sqlite", {"dtype": pl.UInt64, "threshold": 2**64 - 2}, "every digit"),
        ("postgres", {"labels": ["a\0", "b"]}, "NUL"),
        ("postgres", {"labels": pl.Series([1, 2]).cast(pl.Datetime("ns"))}, "6 digits"),
        ("clickhouse", {"dtype": pl.Date, "threshold": -30_000}, "years 1900 to 2299"),
        ("clickhouse", {"dtype": pl.Time, "threshold": 0}, "value of Time"),
        ("mysql", {"name": "🍈"}, "column called"),
        ("mysql", {"labels": [dt.datetime(2024, 1, n, tzinfo=dt.UTC) for n in (1, 2)]}, "Datetime"),
        ("spark", {"name": "${x}"}, "takes for a variable"),
    ],
)
def test_refusals(dialect, tree, message):
    with pytest.raises(OptionError, match=message):
        sql(stump(**tree), dialect)


def test_names_that_the_database_would_confuse_are_refused():
    with pytest.raises(ColumnError, match="repeat the column 'Prediction'"):
        sql(stump(name="Prediction"), "postgres")
    with pytest.raises(ColumnError, match="repeat the column 'probability_a'"):
        sql(stump(name="probability_a"), "postgres", probabilities=True)
    with pytest.raises(ColumnError, match="postgres cuts a name"):
        sql(stump(name="x" * 63 + "a", exclude=["x" * 63 + "b"]), "postgres")
    with pytest.raises(ColumnError, match="only by case"):
        sql(stump(name="é", exclude=["É"]), "mysql")
