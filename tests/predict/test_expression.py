import datetime as dt
import math
import os
import subprocess
import sys
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plentropy.errors import ColumnError, OptionError
from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import first_largest
from plentropy.predict import answers, expression, native, routes, walk
from plentropy.tree import table_of
from tests.predict.oracle import CLASSES, cut, expected, node, random_rows, random_tree, tree_of


@pytest.fixture(params=["default", "walk in small sparse steps"])
def path(request, monkeypatch):
    if request.param != "default":
        monkeypatch.setattr(native, "NATIVE_NODES", 0)
        monkeypatch.setattr(expression, "THREAD_ROWS", 100)
        monkeypatch.setattr(walk, "BLOCK_ROWS", 70)
        monkeypatch.setattr(walk, "MAX_PIECES", 40)
        monkeypatch.setattr(answers, "BLEND_CELLS", 90)
        monkeypatch.setattr(routes, "DENSE_SLOTS", 0)
        monkeypatch.setattr(routes, "SLOTS_A_LINK", 0)


def predicted(tree, values, name="x"):
    return pl.DataFrame({name: values}).select(tree.predict()).to_series().to_list()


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


@pytest.mark.parametrize(
    "options", [{"features": ("x", "*")}, {"spread": True}, {"depth": 0}], ids=str
)
def test_every_context_gives_one_answer(options):
    _, tree = random_tree(3, **options)
    frame = random_rows(0).with_row_index("id").with_columns(group=pl.col("id") % 4)
    outputs = [tree.predict(), tree.predict_proba(), tree.node_id()]
    names = ["prediction", "probability", "node_id"]
    want = frame.select(outputs)
    assert want.shape == (frame.height, 3)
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
def test_integer_groups_match_whole_numbers_of_any_dtype(dtype):
    tree = tree_of(categories(pl.Int64(), ["1"], ["2"], shares=(1.0, 0.0)))
    frame = pl.DataFrame({"x": [1.0, 2.0, 2.5, None]}).cast(dtype)
    assert frame.select(tree.node_id()).to_series().to_list() == [1, 2, 0, 1]


@pytest.mark.parametrize("empty", [[None], pl.Series([None], dtype=pl.String), [math.nan]])
def test_a_column_without_values_is_missing_whatever_its_dtype(empty):
    assert predicted(tree_of(cut("x", pl.Date(), 5)), empty) == ["b"]
    assert predicted(tree_of(categories(pl.String(), ["oak"], ["elm"])), empty) == ["b"]


@pytest.mark.parametrize(
    ("root", "values"),
    [
        (cut("x", pl.Float64(), 0.5), ["0.1"]),
        (cut("x", pl.Float64(), 0.5), [True]),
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


SEVERAL_AT_ONCE = """
from plentropy.predict import expression
from tests.predict.oracle import random_rows, random_tree
expression.THREAD_ROWS = 20_000
_, tree = random_tree(1, spread=True, depth=2)
frame = random_rows(0).sample(60_000, with_replacement=True)
outputs = [tree.predict().alias(str(n)) for n in range(4)]
print(frame.select(outputs).height, frame.lazy().select(outputs).collect().height)
"""


def test_more_expressions_than_threads_do_not_wait_on_each_other(pytestconfig):
    run = subprocess.run(
        [sys.executable, "-c", SEVERAL_AT_ONCE],
        env={**os.environ, "POLARS_MAX_THREADS": "2"},
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert run.stdout == "60000 60000\n", run.stderr
