"""The CASE form gives the oracle's answers on real databases."""

import datetime as dt
import math
from decimal import Decimal
from pathlib import Path
from random import Random

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import LimitError, OptionError
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import assert_explanations, assert_scores
from tests.sql.engine import TABLE
from tests.sql.engines import ENGINES, on
from tests.sql.oracle import expected_scores
from tests.sql.points import SCALE, points_of, scorecard_model
from tests.sql.tables import (
    FRAGILE_WORDS,
    LABELS,
    POOLS,
    Node,
    balanced,
    chain,
    lookup,
    random_model,
    random_sum,
    random_table,
    random_tree,
    stump,
    tree_of,
    with_rule,
)

MELONS = pl.read_csv(Path(__file__).parents[2] / "data" / "melons.csv")
NAN = math.nan
COLUMNS = {name: pool for name, pool in POOLS.items() if name not in ("Categorical", "Enum")}
COLUMNS["fragile Strings"] = pl.Series(FRAGILE_WORDS)
ZONED = pl.Datetime("us", "America/New_York")


def scores(engine, tree, **options):
    """The outputs for the loaded table, in the order of its id."""
    names, rows = engine.run(tree.to_sql(TABLE, dialect=engine.dialect, **options))
    first = names.index("prediction")
    key = names.index("id") if "id" in names else 0
    rows = [row[first:] for row in sorted(rows, key=lambda row: row[key])]
    return pl.DataFrame(rows, names[first:], orient="row", infer_schema_length=None)


def predicted(engine, tree, values, column_type=None, **options):
    engine.load(pl.DataFrame({"id": range(len(values)), "x": values}), x=column_type)
    return scores(engine, tree, **options)["prediction"].to_list()


def check(engine, tree, frame, **options):
    engine.load(frame)
    found = scores(engine, tree, probabilities=bool(tree.classes), node_id=True, **options)
    if tree.classes:
        texts = pl.Series(tree.classes).cast(pl.String)
        found = found.with_columns(probability=pl.struct(f"probability_{text}" for text in texts))
    if "node_id" not in found:
        found = found.with_columns(node_id=pl.concat_list(pl.selectors.starts_with("node_id_")))
    assert_scores(found, expected_scores(tree.nodes, frame), engine.dialect)


@on()
@pytest.mark.parametrize("seed", range(GROUPS := 4))
def test_random_models(engine, seed):
    """On every type that the engine can hold: a sum has a tree for each column."""
    random = Random(seed)
    pools = [pool for pool in map(engine.storable, COLUMNS.values()) if pool is not None]
    frame = random_table(random, pools[seed::GROUPS], 60)
    whole = [
        name
        for name in frame.columns[1:]
        if frame[name].count() == frame.height and not frame[name].dtype.is_float()
    ]
    for kind in ("sum", "blended", "whole"):
        labels = random.choice([*LABELS, pl.Float64()])
        tree = random_model(random, frame, labels, kind, 4 if kind == "whole" else 3)
        not_null = [name for name in whole if name in tree.features]
        check(engine, tree, frame, not_null=not_null, doubles=kind == "blended")


def plain_table(engine, random):
    pools = [engine.storable(COLUMNS[name]) for name in ("Float64", "String", "Int8", "Boolean")]
    return random_table(random, pools, 60)


@on()
@pytest.mark.parametrize(("classes", "rule"), [(2, "costs"), (3, "cutoff"), (5, "costs")])
def test_label_rules_of_blends_and_sums(engine, classes, rule):
    random = Random(f"{classes} {rule}")
    frame, labels = plain_table(engine, random), pl.Series(range(classes))
    blended = random_tree(random, frame, labels, depth=2, blends=True)
    for model in (blended, random_sum(random, frame, labels, depth=2)):
        check(engine, with_rule(random, model, rule), frame)


@on()
@pytest.mark.parametrize("poisson", [False, True])
def test_sums_of_numbers(engine, poisson):
    random = Random(0)
    frame = plain_table(engine, random)
    check(engine, random_sum(random, frame, pl.Float64(), depth=2, poisson=poisson), frame)


@on()
@pytest.mark.parametrize("kind", ["whole", "blended", "sum"])
def test_contributions_and_reasons(engine, kind):
    random = Random(kind)
    frame = plain_table(engine, random)
    model = random_model(random, frame, LABELS[0], kind, 3)
    engine.load(frame)
    found = scores(engine, model, contributions=True, reasons=2)
    if "reasons" not in found:
        found = found.select(
            contributions=pl.struct(pl.selectors.starts_with("contribution_").cast(pl.Float64)),
            reasons=pl.concat_list(
                pl.col("reason_1", "reason_2").cast(pl.String)
            ).list.drop_nulls(),
        )
    assert found["reasons"].n_unique() > 2
    assert_explanations(found, frame.select(model.contributions(), model.reasons(2)))


@on()
def test_reasons_merge_the_bounds_of_many_trees(engine):
    random = Random(0)
    frame = pl.DataFrame({"id": range(40), "größe": [None, *range(39)]})
    model = random_sum(random, frame, pl.Float64(), depth=4)
    assert "COALESCE" in model.to_sql(TABLE, reasons=1)
    engine.load(frame)
    found = scores(engine, model, reasons=1)[:, 1]
    found = found.list.first() if found.dtype == pl.List else found
    assert found.to_list() == frame.select(model.reasons(1).list.first())["reasons"].to_list()
    assert found.str.contains(" < größe <= ").any()


@on()
def test_a_scorecards_points(engine):
    random = Random(0)
    frame = plain_table(engine, random)
    model = scorecard_model(random, frame)
    engine.load(frame)
    names, rows = engine.run(model.scorecard_sql(TABLE, dialect=engine.dialect, **SCALE))
    assert names == [*frame.columns, "points"]
    assert [row[-1] for row in sorted(rows, key=lambda row: row[0])] == points_of(model, frame)


@on("duckdb", "postgres", "clickhouse")
def test_working_columns_stay_inside_the_query(engine):
    random = Random(0)
    frame = plain_table(engine, random)
    engine.load(frame)
    model = random_sum(random, frame, LABELS[2], depth=1)
    query = model.to_sql(TABLE, dialect=engine.dialect, reasons=1, positive="low")
    assert engine.run(query)[0][:-1] == [*frame.columns, "prediction"]


@on("duckdb", "sqlite")
def test_a_stale_working_column_is_not_read(engine):
    random = Random(0)
    frame = plain_table(engine, random)
    model = random_sum(random, frame, LABELS[0], depth=1)
    check(engine, model, frame.with_columns(plentropy_score=99.0))


@on()
@pytest.mark.parametrize("algorithm", ["id3", "c45"])
def test_the_melons_with_gaps(engine, algorithm):
    random = Random(0)
    rows = [
        [value if random.random() < 0.6 else None for value in row] for row in MELONS.rows() * 5
    ]
    frame = pl.DataFrame(rows, MELONS.schema, orient="row").with_row_index("id")
    tree = pe.fit(MELONS, "ripe", algorithm=algorithm, prune="none", min_samples_leaf=1)
    check(engine, tree, frame.cast({"id": pl.Int64}))


@on()
@pytest.mark.parametrize("classes", [2, 3, 5])
def test_a_blend_that_ties_takes_the_first_of_the_largest(engine, classes):
    """The last two classes get 0.1 + 0.2 and 0.3, or the reverse, which doubles tell apart."""
    for winners in ([-2, -2, -1], [-1, -1, -2]):
        leaves = [
            Node(
                [float(k == winner % classes) for k in range(classes)],
                Condition("score_0", pl.String(), "=", None, [str(share)], share),
            )
            for winner, share in zip(winners, [0.1, 0.2, 0.3], strict=True)
        ]
        root = Node([1 / classes] * classes, None, leaves)
        tree = tree_of(root, pl.Series(range(classes)))
        engine.load(pl.DataFrame({"enough": [7], "score_0": pl.Series([None], dtype=pl.String)}))
        assert scores(engine, tree)["prediction"].to_list() == [classes - 2]


@on()
def test_thresholds_are_read_to_the_last_bit(engine):
    random = Random(0)
    long = [random.random() * 10 ** random.randint(-30, 30) for _ in range(60)]
    short = [round(random.uniform(-99, 99), random.randint(1, 12)) for _ in range(60)]
    thresholds, below = sorted({*long, *short}), Node([0.0])
    for threshold in reversed(thresholds):
        below.condition = Condition("x", pl.Float64(), ">", threshold, missing_share=1.0)
        leaf = Node([threshold], Condition("x", pl.Float64(), "<=", threshold))
        below = Node([0.0], None, [leaf, below])
    values = [*thresholds, *(math.nextafter(each, math.inf) for each in thresholds)]
    found = predicted(engine, tree_of(below, pl.Float64()), values)
    assert found == [*thresholds, *thresholds[1:], 0.0]


WIDEST = pl.Decimal(38, 0)
NOON = dt.datetime(1970, 1, 2, 12)


@on()
@pytest.mark.parametrize(
    ("trained", "threshold", "given"),
    [
        (pl.Int64, 2.5, pl.Series([2.5, 2.6])),
        (pl.Int64, 20270103, pl.Series([20270102, 20270104], dtype=pl.Float32)),
        (pl.Float64, 2.5, pl.Series([2, 3])),
        (pl.Float64, 0.1, pl.Series([0.09999999, 0.1], dtype=pl.Float32)),
        (pl.Float64, 2.5, pl.Series([2, 3], dtype=WIDEST)),
        (pl.Int64, 2.5, pl.Series([2, 3], dtype=WIDEST)),
        (pl.Date, 1, pl.Series([NOON, NOON + dt.timedelta(hours=12)])),
        (pl.Datetime("us"), 129_600 * 10**6, pl.Series([1, 2]).cast(pl.Date)),
        (pl.Datetime("ns"), 1500, pl.Series([1, 2]).cast(pl.Datetime("us"))),
    ],
    ids=lambda each: str(getattr(each, "dtype", each)),
)
def test_a_column_of_another_type_than_in_training(engine, trained, threshold, given):
    column_type = "DECIMAL(38, 0)" if given.dtype == WIDEST else None
    assert predicted(engine, stump(trained, threshold), given, column_type) == ["a", "b"]


@on()
def test_integer_codes_in_a_column_of_doubles(engine):
    codes = ["7", "0", "-3", str(10**16), "0.1", "2", "3", "08"]
    values = [7.0, -0.0, -3.0, 1e16, 0.1, 7.5, 8.0, None]
    assert predicted(engine, lookup(codes, pl.Int64), values) == [1, 2, 3, 4, 5, 0, 0, -1]
    test = Condition("x", pl.Int64(), "in", None, codes)
    tree = tree_of(Node([0.0], None, [Node([1.0], test)]), pl.Float64())
    assert predicted(engine, tree, values) == [1, 1, 1, 1, 1, 0, 0, 0]


@on(*(dialect for dialect, engine in ENGINES.items() if engine.holds_nan))
def test_nan_in_a_column_of_integers_is_missing_or_stops_the_query(engine):
    values = [7.0, NAN, None]
    codes = lookup(["7"], pl.Int64)
    assert predicted(engine, codes, values, doubles="x") == [1, -1, -1]
    assert predicted(engine, stump(pl.Int64), values, doubles="x") == ["b", "a", "a"]
    with pytest.raises(engine.error, match="name it in doubles"):
        scores(engine, codes)
    try:
        assert scores(engine, stump(pl.Int64))["prediction"].to_list() == ["b", "a", "a"]
    except engine.error as error:
        assert "name it in doubles" in str(error)


@on()
@pytest.mark.parametrize("outputs", ["prediction", "node_id"])
def test_a_missing_value_in_not_null_stops_the_query(engine, outputs):
    assert predicted(engine, stump(), [1.0, 9.0], not_null="x") == ["a", "b"]
    query = stump().to_sql(TABLE, dialect=engine.dialect, not_null=True, node_id=True)
    for missing in (None, *[NAN] * engine.holds_nan):
        engine.load(pl.DataFrame({"x": [1.0, missing, 9.0]}))
        with pytest.raises(engine.error, match="not_null has a missing value"):
            engine.run(f"SELECT {outputs} FROM ({query}) AS scored")


@on()
def test_a_table_that_lacks_the_feature_is_an_error(engine):
    engine.load(pl.DataFrame({"id": [1], "x": [9.0]}))
    with pytest.raises(engine.error, match="amount"):
        scores(engine, stump(name="amount"))


@on()
@pytest.mark.parametrize(
    "values",
    [
        pl.Series([dt.date(1950, 6, 1), dt.date(1950, 6, 2)]),
        pl.Series([dt.datetime(1950, 6, 1, 0, 0, 0, n) for n in (250_001, 250_002)]),
        pl.Series([dt.datetime(2024, 6, 1, 0, 0, 0, n) for n in (250_001, 250_002)]),
        pl.Series([Decimal("1.15"), Decimal("1.16")], dtype=pl.Decimal(10, 2)),
    ],
    ids=lambda values: str(values[0]),
)
def test_neighbouring_values_part(engine, values):
    tree = pe.fit(pl.DataFrame({"x": values, "y": ["a", "b"]}), "y", features="x", prune="none")
    assert predicted(engine, tree, values) == ["a", "b"]


@on("duckdb", "postgres", "mariadb", "mysql", "clickhouse", "spark")
@pytest.mark.parametrize(
    "values",
    [
        # The first is in the hour that New York has twice.
        pl.Series([1_730_611_800_250_001, 1_730_611_800_250_002]).cast(ZONED),
        pl.Series(
            [Decimal(f"123456789012345678.{n:010d}") for n in (1, 2)], dtype=pl.Decimal(38, 10)
        ),
    ],
    ids=lambda values: str(values.dtype),
)
def test_neighbouring_instants_and_wide_decimals_part(engine, values):
    test_neighbouring_values_part(engine, values)


@on()
def test_text_is_matched_byte_for_byte_under_any_collation(engine):
    categories = ["a", "b ", "größe", "${x}", "{{ x }}", "back\\slash", "1\r\n2", ""]
    others = ["A", "a ", "b", "grösse", "GRÖßE", " "]
    expected = [*range(1, len(categories) + 1), *[0] * len(others), -1]
    values = [*categories, *others, None]
    assert predicted(engine, lookup(categories), values, engine.caseless_text) == expected


@on("mariadb", "mysql")
def test_a_latin1_column_in_any_sql_mode(engine):
    tree, values = lookup(["größe", "back\\slash"]), ["größe", "back\\slash", "grosse"]
    assert predicted(engine, tree, values, "TEXT CHARACTER SET latin1") == [1, 2, 0]
    engine.run("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'")
    try:
        assert scores(engine, tree)["prediction"].to_list() == [1, 2, 0]
    finally:
        engine.run("SET sql_mode = DEFAULT")


@on("postgres")
def test_padded_text_and_enums_in_postgres(engine):
    for categories in (["a  ", "abc"], ["a", "abc"]):
        assert predicted(engine, lookup(categories), ["a", "abc", "b"], "CHAR(3)") == [1, 2, 0]
    engine.run("CREATE TYPE grade AS ENUM ('a', 'c')")
    assert predicted(engine, lookup(["a", "b"]), ["a", "c"], "grade") == [1, 0]


@on()
def test_booleans_as_feature_and_label(engine):
    tree = pe.fit(pl.DataFrame({"x": [True, False], "y": [False, True]}), "y", prune="none")
    assert predicted(engine, tree, [True, False]) == [False, True]


@on("duckdb", "sqlite", "mariadb", "mysql", "clickhouse")
def test_a_boolean_stored_as_0_and_1(engine):
    assert predicted(engine, lookup(["true", "false"], pl.Boolean), [1, 0, None]) == [1, 2, -1]


@on("duckdb", "postgres", "mariadb", "mysql", "clickhouse", "spark")
@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([dt.date(1950, 6, 1), dt.date(2024, 6, 1)]),
        pl.Series([dt.datetime(1950, 6, 1, 0, 0, 0, n) for n in (1, 2)]),
        pl.Series([Decimal("1.10"), Decimal("12345678901234567.89")], dtype=pl.Decimal(20, 2)),
        pl.Series([0.1, 0.25]),
        pl.Series(["größe", "${x}\n"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_other_types(engine, labels):
    found = pl.Series(predicted(engine, stump(labels=labels), [1.0, 9.0]))
    assert found.cast(labels.dtype).to_list() == labels.to_list()


@on("postgres")
def test_names_that_were_created_with_and_without_quotes(engine):
    tree = stump(name="Größe_CM")
    for quote, exact in (("", False), ('"', True)):
        engine.run(f"CREATE TABLE {quote}Orders{quote} AS SELECT 9.0 AS {quote}Größe_CM{quote}")
        query = tree.to_sql("public.Orders", dialect="postgres", exact_names=exact)
        assert engine.run(query)[1] == [(9, "b")]


@on()
def test_long_class_names_are_whole_or_refused(engine):
    for length in (50, 51, 52, 300):
        labels = ["é" * (length // 2) + "x" * (length % 2) + end for end in "ab"]
        engine.load(pl.DataFrame({"x": [9.0]}))
        try:
            found = scores(engine, stump(labels=labels), probabilities=True)
        except OptionError as refusal:
            assert length > 50 and "probabilities out" in str(refusal)
        else:
            shares = {f"probability_{labels[0]}": 0, f"probability_{labels[1]}": 1}
            assert found.row(0, named=True) == {"prediction": labels[1], **shares}


@on()
@pytest.mark.parametrize("name", ["two\nlines", "tick`\nline", "o'clock\n\\", 'a"\r\nb'])
def test_line_breaks_in_names(engine, name):
    engine.load(pl.DataFrame({"id": [1, 2], name: [1.0, 9.0]}))
    assert scores(engine, stump(name=name))["prediction"].to_list() == ["a", "b"]


@on("spark")
def test_timestamps_that_spark_wrote(engine, tmp_path):
    moments = "VALUES (1, TIMESTAMP '2024-06-01 12:00:00'), (2, TIMESTAMP '2024-06-01 12:00:01')"
    engine.client.sql(moments).toDF("id", "x").write.parquet(str(tmp_path / "rows"))
    frame = pl.read_parquet(tmp_path / "rows" / "*.parquet").sort("id")
    assert frame["x"].dtype == pl.Datetime("ns")
    tree = pe.fit(frame.with_columns(y=pl.Series(["a", "b"])), "y", features="x", prune="none")
    engine.client.read.parquet(str(tmp_path / "rows")).createOrReplaceTempView(f"`{TABLE}`")
    assert scores(engine, tree)["prediction"].to_list() == ["a", "b"]


@on("sqlite", "postgres", "mariadb", "mysql", "clickhouse", "spark")
def test_deep_trees_run_up_to_the_limit(engine):
    frame = pl.DataFrame({"id": range(4), "x": [0, 39, 999, None]})
    check(engine, chain(40, 0.1), frame)
    assert predicted(engine, chain(1000, 0.0), frame["x"]) == ["even", "odd", "odd", "even"]
    with pytest.raises(LimitError, match="join form"):
        chain(41, 0.1).to_sql(TABLE, dialect=engine.dialect)


@on("sqlite", "postgres", "mariadb", "mysql")
def test_4_096_leaves(engine):
    found = predicted(engine, balanced(4096), [0, 2047, 4095, None])
    assert found == ["even", "odd", "odd", "even"]


@on("clickhouse")
def test_clickhouse_runs_what_is_not_refused(engine):
    tree = balanced(2500)
    assert predicted(engine, tree, [0, 2499]) == ["even", "odd"]
    with pytest.raises(LimitError, match=r"bytes, over 262,144.*prune"):
        tree.to_sql(TABLE, dialect="clickhouse", node_id=True)
