import datetime as dt
import math
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe
from plentropy.errors import ColumnError, OptionError
from plentropy.nodes.conditions import Condition
from plentropy.predict import answers, walk
from plentropy.tree import table_of
from tests.predict.oracle import (
    CLASSES,
    SUMS,
    cut,
    expected,
    first_largest,
    from_score,
    node,
    numbered,
    random_rows,
    random_sum,
    random_tree,
    summed,
    tree_of,
)


def predicted(tree, values, name="x"):
    """Beside a second output, so that the two share a walk whatever the dtype."""
    scored = pl.DataFrame({name: values}).select(tree.predict(), tree.node_id())
    return scored["prediction"].to_list()


@pytest.mark.parametrize("seed", range(18))
def test_random_trees_match_a_row_by_row_scorer(seed, path):
    features = ("x", "*") if seed % 3 == 0 else ("x", "*", "row", "^b$")
    root, tree = random_tree(seed, features=features, spread=seed % 2, regression=seed % 5 == 4)
    frame = random_rows(seed)
    ids, blends, pieces = zip(*expected(root, frame), strict=True)
    scored = frame.select(tree.predict(), tree.node_id())
    assert scored["node_id"].to_list() == list(ids)
    if tree.classes is None:
        assert scored["prediction"].to_list() == pytest.approx([blend[0] for blend in blends])
    else:
        assert scored["prediction"].to_list() == [CLASSES[first_largest(b)] for b in blends]
        got = frame.select(tree.predict_proba()).unnest("probability")
        assert got.columns == CLASSES
        assert got.rows() == [pytest.approx(tuple(blend)) for blend in blends]
        assert frame.select(tree.predict_proba("b")).to_series().to_list() == pytest.approx(
            [blend[1] for blend in blends]
        )
    ends = walk.ends(table_of(tree), frame)
    assert ends.schema == {"row": pl.UInt32, "node_id": pl.Int64, "share": pl.Float64}
    assert ends.rows() == [
        pytest.approx((r, *end)) for r, each in enumerate(pieces) for end in each
    ]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate([*SUMS] * 2)))
def test_random_sums_match_a_row_by_row_scorer(seed, kind, path):
    roots, model = random_sum(seed, kind, depths=(2, 0, 1, 3))
    frame, ids = random_rows(seed), numbered(roots)
    scores, stops = zip(*(summed(roots, row) for row in frame.iter_rows(named=True)), strict=True)
    want = [from_score(kind, score) for score in scores]
    scored = frame.select(model.predict(), model.node_id())
    assert scored["node_id"].to_list() == [[ids[stop] for stop in each] for each in stops]
    if model.classes is None:
        assert scored["prediction"].to_list() == pytest.approx([each[0] for each in want])
    else:
        assert scored["prediction"].to_list() == [CLASSES[first_largest(each)] for each in want]
        got = frame.select(model.predict_proba()).unnest("probability")
        assert got.rows() == [pytest.approx(tuple(each)) for each in want]
        assert frame.select(model.predict_proba("b")).to_series().to_list() == got["b"].to_list()
    table = table_of(model)
    assert walk.ends(table, frame).rows() == [
        (row, ids[stop], 1.0) for row, each in enumerate(stops) for stop in each
    ]
    positions, _ = answers.Scorer(table, [answers.prediction(table)])(frame)
    assert positions.to_list() == scored["node_id"].to_list()


@pytest.mark.parametrize("kind", ["two classes", "three classes"])
def test_extreme_scores_give_probabilities(kind):
    nodes = random_sum(0, kind)[1].nodes.with_columns(pl.col("score") * 1e4)
    shares = random_rows(0).select(pe.load(nodes).predict_proba()).unnest("probability").to_numpy()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert {0.0, 1.0} <= set(shares.ravel())


@pytest.mark.parametrize(
    "tree",
    [
        random_tree(3, features=("x", "*"), depth=2)[1],
        random_tree(3, spread=True)[1],
        random_tree(3, depth=0)[1],
        random_sum(3, "two classes")[1],
        random_sum(3, "three classes", depths=())[1],
    ],
    ids=["small", "spread", "a leaf", "a sum", "a base alone"],
)
def test_every_context_gives_one_answer(tree):
    frame = random_rows(0).with_row_index("id").with_columns(group=pl.col("id") % 4)
    outputs = [tree.predict(), tree.predict_proba(), tree.node_id()]
    outputs += [tree.rule(), tree.contributions("b"), tree.reasons(positive="b")]
    names = ["prediction", "probability", "node_id", "rule", "contributions", "reasons"]
    want = frame.select(outputs)
    assert (want.height, want.columns) == (frame.height, names)
    assert_frame_equal(frame.with_columns(outputs).select(names), want)
    assert_frame_equal(frame.select(each.over("group") for each in outputs), want)
    assert_frame_equal(frame.clear().select(outputs), want.clear())
    assert frame.lazy().select(outputs).collect_schema() == want.schema
    assert walk.ends(table_of(tree), frame.clear()).is_empty()
    for engine in ("streaming", "in-memory"):
        assert_frame_equal(frame.lazy().select(outputs).collect(engine=engine), want)
        grouped = frame.lazy().group_by("group").agg("id", *outputs).collect(engine=engine)
        assert_frame_equal(grouped.explode("id", *names).sort("id").select(names), want)


def test_a_small_numeric_tree_runs_without_python():
    plan = pl.LazyFrame({"x": [1.0]}).select(tree_of(cut("x", pl.Float64(), 0.5)).predict())
    assert "when" in plan.explain()
    assert "python" not in plan.explain()


NOON = 1_700_000_000
UTC = pl.Datetime("us", "UTC")


def moments(counts, dtype):
    return pl.Series(counts).cast(dtype)


EITHER_SIDE = [
    (pl.Float64(), 0.1, pl.Series([0.1, math.nextafter(0.1, 1)])),
    (pl.Float64(), 0.1, pl.Series([0.099, 0.1], dtype=pl.Float32)),
    (pl.Float64(), 0.3, pl.Series([Decimal("0.30"), Decimal("0.31")])),
    (pl.Float64(), 2.0**53, pl.Series([2**53, 2**53 + 1])),
    (pl.Int64(), 2.5, pl.Series([2, 3], dtype=pl.UInt8)),
    (pl.Int64(), -2.5, pl.Series([-2.5, -2.4])),
    (pl.Int64(), 2**53, pl.Series([2**53, 2**53 + 1])),
    (pl.Int64(), 2**53 + 3, pl.Series([2.0**53 + 2, 2.0**53 + 4])),
    (pl.UInt64(), 2**64 - 2, pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64)),
    (pl.Int128(), 2**100, pl.Series([2**100, 2**100 + 1], dtype=pl.Int128)),
    (pl.Decimal(10, 2), Decimal("-0.125"), pl.Series([Decimal("-0.13"), Decimal("-0.12")])),
    (pl.Decimal(10, 2), Decimal("0.10"), pl.Series([0.1, 0.11])),
    (pl.Decimal(10, 2), Decimal("1.50"), pl.Series([1, 2])),
    (UTC, NOON * 10**6, moments([NOON * 10**9, NOON * 10**9 + 1], pl.Datetime("ns", "UTC"))),
    (
        UTC,
        NOON * 10**6 + 999,
        moments([NOON * 1000, NOON * 1000 + 1], pl.Datetime("ms", "UTC")),
    ),
    (UTC, 5, moments([5, 6], UTC).dt.convert_time_zone("Asia/Tokyo")),
    (pl.Datetime("ms"), 86_400_001, moments([1, 2], pl.Date)),
    (pl.Date(), 0, pl.Series([dt.datetime(1970, 1, 1, 23), dt.datetime(1970, 1, 2)])),
    (pl.Duration("ms"), -1, moments([-1000, -999], pl.Duration("us"))),
    (pl.Time(), 7, moments([7, 8], pl.Time)),
]


@pytest.mark.parametrize(("trained", "threshold", "values"), EITHER_SIDE)
def test_values_either_side_of_a_threshold(trained, threshold, values, path):
    values = pl.concat([values, values.clear(1)])
    assert predicted(tree_of(cut("x", trained, threshold, (1.0, 0.0))), values) == ["a", "b", "a"]
    assert predicted(tree_of(cut("x", trained, threshold)), values) == ["a", "b", "b"]


def categories(dtype, *groups, shares=(0.0, 1.0)):
    children = [
        node(Condition("x", dtype, "in", None, group, share), totals)
        for group, share, totals in zip(groups, shares, [(3, 0), (0, 2)], strict=True)
    ]
    return node(None, (3, 2), children)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["fir", "elm", "oak"])])
def test_categories_match_by_value(dtype, path):
    tree = tree_of(categories(pl.String(), ["oak"], ["elm"]))
    frame = pl.DataFrame({"x": pl.Series(["elm", "fir", "oak", None], dtype=dtype)})
    assert frame.select(tree.node_id()).to_series().to_list() == [2, 0, 1, 2]


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Decimal(5, 1)])
def test_integer_groups_match_whole_numbers_of_any_dtype(dtype, path):
    tree = tree_of(categories(pl.Int64(), ["1"], ["2"], shares=(1.0, 0.0)))
    frame = pl.DataFrame({"x": [1.0, 2.0, 2.5, None]}).cast(dtype)
    assert frame.select(tree.node_id()).to_series().to_list() == [1, 2, 0, 1]
    whole = pl.DataFrame({"x": [2.0, 1.0, 7.0, None, -0.0]}).cast(dtype)
    assert whole.select(tree.node_id()).to_series().to_list() == [2, 1, 0, 1, 0]


def test_a_code_that_arrives_as_nan_is_missing(path):
    tree = tree_of(categories(pl.Int64(), ["1"], ["2"]))
    for values, want in ([1.0, math.nan, 3.0], [1, 2, 0]), ([math.nan], [2]), ([math.inf], [0]):
        assert pl.DataFrame({"x": values}).select(tree.node_id()).to_series().to_list() == want


@pytest.mark.parametrize("empty", [[None], pl.Series([None], dtype=pl.String), [math.nan]])
def test_a_column_without_values_is_missing_whatever_its_dtype(empty):
    assert predicted(tree_of(cut("x", pl.Date(), 5)), empty) == ["b"]
    assert predicted(tree_of(categories(pl.String(), ["oak"], ["elm"])), empty) == ["b"]


@pytest.mark.parametrize(
    ("root", "values"),
    [
        (cut("x", pl.Float64(), 0.5), ["0.1"]),
        (cut("x", pl.Float64(), 0.5), [True]),
        (cut("x", pl.Float64(), 0.5), pl.Series([[1]], dtype=pl.List(pl.Int128))),
        (cut("x", pl.Date(), 5), [5]),
        (cut("x", UTC, 5), [dt.datetime(2020, 1, 1)]),
        (categories(pl.String(), ["007"], ["7"]), [7]),
        (categories(pl.Boolean(), ["true"], ["false"]), ["True"]),
    ],
)
def test_harmful_dtypes_are_refused(root, values):
    with pytest.raises(ColumnError, match=r"'x' is .* but was .* in training"):
        predicted(tree_of(root), values)


def test_blended_labels_follow_class_weights_and_ties():
    root = cut("x", pl.Float64(), 0.5, (0.6, 0.4))
    assert predicted(tree_of(root), [None, 1.0]) == ["a", "b"]
    assert predicted(tree_of(root, class_weights=[1.0, 2.0]), [None, 0.0]) == ["b", "a"]
    close = cut("x", pl.Float64(), 0.5, (0.5 - 1e-8, 0.5 + 1e-8))
    assert predicted(tree_of(close), [math.nan]) == ["b"]
    assert predicted(tree_of(close, options={"algorithm": "c45"}), [math.nan]) == ["a"]


@pytest.mark.parametrize("dtype", [pl.Enum(["b", "a", "z"]), pl.Categorical()])
def test_predictions_have_the_targets_dtype(dtype):
    tree = tree_of(cut("x", pl.Float64(), 0.5, (0.6, 0.4)), dtype=dtype)
    got = pl.DataFrame({"x": [None, 1.0]}).select(tree.predict()).to_series()
    assert (got.dtype, got.to_list()) == (dtype, ["a", "b"])


def test_probabilities_need_a_known_class():
    with pytest.raises(OptionError, match="no class 'z'"):
        tree_of(node()).predict_proba("z")
    with pytest.raises(OptionError, match="regression"):
        random_tree(0, regression=True)[1].predict_proba()


def test_a_very_deep_tree():
    root = at = node()
    for level in range(2000):
        at.children = cut("x", pl.Int64(), level + 0.5).children
        at = at.children[1]
    frame = pl.DataFrame({"x": range(2001)})
    got = frame.select(tree_of(root).node_id()).to_series()
    assert got.to_list() == [*range(1, 4000, 2), 4000]


def test_quantiles_are_linear_between_the_stored_levels(path):
    levels = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99]
    root = cut("x", pl.Float64(), 0.5, (0.75, 0.25))
    stored = [np.quantile(np.arange(50.0) ** power, levels) for power in (1, 2)]
    for each in (root, *root.children):
        each.totals, each.answer = [each.rows], [1.0]
    quantiles = pl.Series([stored[0].tolist(), stored[1].tolist(), None])
    tree = pe.load(tree_of(root, None).nodes.with_columns(quantiles=quantiles))
    for q in (0.01, 0.3, 0.5, 0.99):
        of_root, of_low = (np.interp(q, levels, each) for each in stored)
        got = pl.DataFrame({"x": [0.0, 1.0, None]}).select(tree.predict_quantile(q))["quantile"]
        assert got.to_list() == pytest.approx([of_low, of_root, 0.75 * of_low + 0.25 * of_root])
    for q in (0.005, 1, 90, math.nan, "0.5"):
        with pytest.raises(OptionError, match=r"q must be from 0\.01 to 0\.99"):
            tree.predict_quantile(q)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (tree_of(node()), "predicts classes"),
        (random_tree(0, regression=True)[1], "holds no quantiles"),
        (random_sum(0, "regression")[1], "sum of trees has no quantiles"),
    ],
    ids=["classes", "none stored", "a sum"],
)
def test_quantiles_need_a_tree_that_holds_them(tree, message):
    with pytest.raises(OptionError, match=message):
        tree.predict_quantile(0.5)


@pytest.fixture
def walked(monkeypatch):
    """The number of rows of each walk."""
    heights = []

    def counting(routes, reading, arrays, height):
        heights.append(height)
        return walk.stops_of(routes, reading, arrays, height)

    monkeypatch.setattr(answers, "stops_of", counting)
    return heights


@pytest.mark.parametrize("engine", [None, "streaming", "in-memory"])
def test_the_outputs_of_one_query_share_a_walk(engine, walked):
    _, tree = random_tree(3)
    frame = random_rows(0).with_columns(pl.col("row").cast(pl.Categorical))
    outputs = [tree.predict(), tree.predict_proba(), tree.node_id()]
    for runs in (1, 2):
        frame.lazy().select(outputs).collect(engine=engine) if engine else frame.select(outputs)
        assert sum(walked) == runs * frame.height


def test_a_walk_serves_only_the_rows_and_the_query_that_it_was_for():
    root = at = node()
    for level in range(20):
        at.children = cut("x", pl.Float64(), level + 0.5).children
        at = at.children[1]
    tree, values = tree_of(root), np.zeros(3)
    frame = pl.DataFrame({"x": values})
    assert np.shares_memory(frame["x"].to_numpy(), values)
    waiting = frame.lazy().select(tree.node_id())
    waiting.collect_schema()
    assert frame.select(tree.node_id()).item(0, 0) == 1
    values[:] = [1, 2, 3]
    assert waiting.collect().item(0, 0) == frame.select(tree.node_id()).item(0, 0) == 3
    both = frame.lazy().with_columns(a=tree.node_id()).with_columns(pl.col("x") + 1)
    assert both.select("a", tree.node_id()).collect().rows() == [(3, 5), (5, 7), (7, 9)]


def in_two_threads(code, folder):
    random_tree(1, spread=True, depth=2)[1].save(folder / "tree.parquet")
    random_rows(0).write_parquet(folder / "rows.parquet")
    run = subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, "POLARS_MAX_THREADS": "2"},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


THREADED = """
import polars as pl
import plentropy as pe
from plentropy.predict import walk
walk.THREADED_ROWS, walk.BLOCK_ROWS, walk.SPREAD_ROWS = 5_000, 2_000, 500
tree = pe.load("tree.parquet")
frame = pl.read_parquet("rows.parquet").sample(60_000, with_replacement=True, seed=0)
"""
SEVERAL_AT_ONCE = """
outputs = [tree.predict().alias(str(n)) for n in range(4)]
print(frame.select(outputs).height, frame.lazy().select(outputs).collect().height)
"""
INSIDE_GROUPS = """
def judge(packed):
    rows = packed.struct.unnest()
    rows = rows.with_columns(tree.predict().alias("y"), tree.node_id())
    changed = pe.compare(tree, tree, rows.lazy())["changed"].sum()
    return pl.Series([tree.evaluate(rows)["accuracy"][0] + changed])

each = pl.struct(frame.get_columns()).alias("packed")
grouped = pl.select(each).with_columns(group=pl.row_index() % 4).group_by("group")
judged = pl.col("packed").map_batches(judge, pl.Float64, returns_scalar=True)
print(grouped.agg(judged)["packed"].to_list())
"""


def test_more_expressions_than_threads_do_not_wait_on_each_other(tmp_path):
    assert in_two_threads(THREADED + SEVERAL_AT_ONCE, tmp_path) == "60000 60000\n"


def test_scoring_works_inside_a_function_of_each_group(tmp_path):
    printed = in_two_threads(THREADED + INSIDE_GROUPS, tmp_path)
    assert printed == "[1.0, 1.0, 1.0, 1.0]\n"
