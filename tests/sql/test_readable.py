"""The CASE form says no more than it must, and survives a trip through dbt's templates."""

import re
from pathlib import Path
from random import Random

import jinja2
import polars as pl
import pytest
import sqlglot
from click.testing import CliRunner
from sqlglot import exp

import plentropy as pe
from plentropy.cli import main
from plentropy.errors import ColumnError, OptionError
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import connection
from tests.sql.tables import (
    LABELS,
    POOLS,
    Node,
    balanced,
    lookup,
    random_table,
    random_tree,
    stump,
    tree_of,
)

ROOT = Path(__file__).parents[2]
MELONS = pl.read_csv(ROOT / "data" / "melons.csv")
ID3 = pe.fit(MELONS, "ripe", algorithm="id3")
REF = "{{ ref('customers') }}"


def rendered(template):
    return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(ref=lambda name: name)


@pytest.fixture
def con():
    with connection() as con:
        yield con


def test_the_manual_shows_the_query_as_it_is_written():
    query = ID3.to_sql(from_clause="{{ ref('melons') }}", not_null=True)
    assert f"```sql\n{query}\n```" in (ROOT / "docs" / "sql.md").read_text(encoding="utf-8")


def test_the_melons_take_16_lines(con):
    query = ID3.to_sql(from_clause=REF, not_null=True)
    assert len(query.splitlines()) == 16 and query.endswith(f"\nFROM {REF}")
    # Every mix of values, and of one that training never saw.
    values = (pl.Series(name, [*MELONS[name].unique(), "new"]) for name in ID3.features)
    customers = pl.DataFrame(next(values))
    for more in values:
        customers = customers.join(more.to_frame(), how="cross")
    con.register("customers", customers)
    assert con.sql(rendered(query)).pl().equals(customers.with_columns(ID3.predict()))


@pytest.mark.parametrize("nodes", [None, "nodes"])
@pytest.mark.parametrize(
    "clause", ["a JOIN b USING (id)", "(FROM a POSITIONAL JOIN b) AS c", "b WHERE x > 0 -- known"]
)
def test_any_from_clause(nodes, clause, con):
    con.register("nodes", stump().nodes)
    con.execute("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 1 AS id, 9e0 AS x")
    found = con.sql(stump().to_sql(from_clause=clause, nodes=nodes)).pl()
    assert found["prediction"].to_list() == ["b"]


@pytest.mark.parametrize("nodes", [None, "nodes"])
def test_jinja_leaves_names_and_values_alone(nodes, con):
    marks = ["{{ 1 }}", "{% raw %}", "{# note #}", "{{{", "1\r\n2"]
    tree = lookup(marks, name="{{ x }}")
    con.register("nodes", tree.nodes)
    con.register("customers", pl.DataFrame({"{{ x }}": [*marks, "1", "1\n2"]}))
    found = con.sql(rendered(tree.to_sql(from_clause=REF, nodes=nodes))).pl()
    assert found["prediction"].to_list() == [1, 2, 3, 4, 5, 0, 0]
    plain = lookup(marks).to_sql("customers")
    assert rendered(plain) == plain


def test_integers_have_no_nan_test_but_the_one_check():
    tree = balanced(64)
    for dialect in ("mysql", "sqlite", "tsql", "bigquery", "clickhouse", "postgres", "spark"):
        assert "nan" not in tree.to_sql("t", dialect=dialect).lower().split("then", 2)[2]
    check, tests = tree.to_sql("t").split("name it in doubles")
    assert check.count("isfinite") == 1 and "isfinite" not in tests
    for dialect in ("mysql", "bigquery", "clickhouse"):
        assert "doubles" not in stump(pl.Int64).to_sql("t", dialect=dialect)


def test_a_float_is_tested_for_nan_only_until_it_is_known():
    def cut(threshold, below):
        tests = [Condition("x", pl.Float64(), each, threshold) for each in ("<=", ">")]
        return [Node([threshold], tests[0]), Node([threshold + 1], tests[1], below)]

    query = tree_of(Node([0.0], None, cut(1.0, cut(2.0, cut(3.0, [])))), pl.Float64()).to_sql("t")
    assert query.count('"x" <=') == 3 and query.count("isfinite") == 1


def test_no_case_has_arms_that_agree():
    random, cases = Random(0), []
    frame = random_table(random, [POOLS["Int8"], POOLS["Boolean"], POOLS["String"].head(3)], 40)
    for _ in range(8):
        tree = random_tree(random, frame, LABELS[0], depth=5, blends=False)
        cases += sqlglot.parse_one(tree.to_sql("t", dialect="sqlite"), "sqlite").find_all(exp.Case)
    assert len(cases) > 20
    for case in cases:
        assert case.args["ifs"][-1].args["true"] != case.args["default"]


def test_subtrees_that_agree_are_written_once():
    def split(name, *below):
        tests = [
            Condition(name, pl.Int64(), "<=", 5, None, 1.0),
            Condition(name, pl.Int64(), ">", 5),
        ]
        return [
            Node([0.5, 0.5], test, each) if isinstance(each[0], Node) else Node(each, test)
            for test, each in zip(tests, below, strict=True)
        ]

    halves = split("y", [0.9, 0.1], [0.2, 0.8]), split("y", [0.6, 0.4], [0.3, 0.7])
    tree = tree_of(Node([0.5, 0.5], None, split("x", *halves)), LABELS[0])
    query = " ".join(tree.to_sql("t", dialect="mysql").split())
    assert query == "SELECT *, CASE WHEN `y` > 5 THEN 'yes' ELSE 'no' END AS prediction FROM `t`"
    assert "`x` > 5" in tree.to_sql("t", dialect="mysql", probabilities=True)


@pytest.mark.parametrize(
    ("dialect", "threshold", "literal"),
    [
        ("duckdb", 5.0, "5"),
        ("duckdb", 2.5, "2.5"),
        ("duckdb", 0.7, "0.7"),
        # A FLOAT column would round the plain numeral up, and a decimal has too few digits.
        ("duckdb", 0.1, "0.1e0"),
        ("duckdb", 1 / 3, "0.3333333333333333e0"),
        ("postgres", 1 / 3, "0.3333333333333333"),
        ("bigquery", 0.1, "0.1"),
        ("mysql", 0.1, "0.1"),
        ("sqlite", 0.1, "0.1"),
        ("snowflake", 0.1, "0.1"),
    ],
)
def test_literals_are_plain_where_that_is_exact(dialect, threshold, literal):
    query = stump(threshold=threshold).to_sql("t", dialect=dialect, probabilities=True)
    assert set(re.findall(r" > (\S+)", query)) == {literal}
    assert "THEN 1.0\n" in query


def test_not_null_takes_names_and_selectors():
    everything = ID3.to_sql("t", not_null=True)
    assert ID3.to_sql("t", not_null=MELONS.columns) == everything
    assert ID3.to_sql("t", not_null=pl.selectors.string()) == everything
    assert len(everything) < len(ID3.to_sql("t", not_null="texture")) < len(ID3.to_sql("t"))


def test_refusals():
    with pytest.raises(ColumnError, match="did you mean 'texture'"):
        ID3.to_sql("t", not_null="textur")
    for options, message in [
        ({"table": "t", "from_clause": "t"}, "not both"),
        ({"from_clause": " "}, "SQL that follows FROM"),
        ({"table": REF}, "Give it as from_clause"),
        ({"table": "t", "nodes": "nodes", "not_null": True}, "leave it out"),
    ]:
        with pytest.raises(OptionError, match=message):
            ID3.to_sql(**options)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--from", REF, "--not-null", "*"], {"from_clause": REF, "not_null": True}),
        (["--table", "t", "--not-null", "a,b"], {"table": "t", "not_null": "a,b"}),
        (["--table", "t", "--not-null", "y,Z"], {"table": "t", "not_null": False}),
        (["--table", "t", "--doubles", "a,b"], {"table": "t", "doubles": True}),
        (
            ["--table", "T", "--dialect", "postgres", "--exact-names"],
            {"table": "T", "dialect": "postgres", "exact_names": True},
        ),
        (["--table", "t", "--from", "t"], None),
        (["--views", "--from", "t"], None),
    ],
)
def test_the_command(flags, options, tmp_path):
    tree = stump(pl.Int64, name="a,b", exclude=["Z"])
    tree.save(tmp_path / "tree.parquet")
    result = CliRunner().invoke(main, ["sql", str(tmp_path / "tree.parquet"), *flags])
    expected = (0, tree.to_sql(**options) + "\n") if options else (2, "")
    assert (result.exit_code, result.stdout) == expected
