"""Faults that other tree libraries have had. Each case is scored by every route."""

import math
import struct

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import ColumnError
from tests.sql.agreement import agreed_scores, in_polars


def fitted(columns, labels, **options):
    frame = pl.DataFrame(columns)
    data = frame.with_columns(y=pl.Series(list(labels)))
    return pe.fit(data, "y", features=frame.columns, prune="none", **options), frame


@pytest.fixture
def predicted(tmp_path):
    def labels(tree, columns):
        return "".join(agreed_scores(tree, pl.DataFrame(columns), tmp_path)["prediction"])

    return labels


def test_tiny_gaps(predicted):
    tree, frame = fitted({"x": [1e-9, 2e-9, 3e-9, 4e-9]}, "aabb")
    assert tree.nodes["is_leaf"].sum() == 2
    assert predicted(tree, frame) == "aabb"


@pytest.mark.parametrize(
    ("dtype", "code", "bits"), [(pl.Float64, "d", "q"), (pl.Float32, "f", "i")]
)
def test_row_on_the_threshold(dtype, code, bits, predicted):
    tree, _ = fitted({"x": pl.Series([0.1, 0.2], dtype=dtype)}, "ab")
    printed = float(tree.nodes["condition"][1].removeprefix("x <= "))
    (pattern,) = struct.unpack(bits, struct.pack(code, printed))
    around = [struct.unpack(code, struct.pack(bits, pattern + step))[0] for step in (-1, 0, 1)]
    assert predicted(tree, {"x": pl.Series(around, dtype=dtype)}) == "aab"


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([20270103, 20270104]),
        pl.Series([2**53, 2**53 + 1]),
        pl.Series([17 * 10**17, 17 * 10**17 + 1]).cast(pl.Datetime("ns")),
        pl.Series([17 * 10**17, 17 * 10**17 + 1]).cast(pl.Datetime("ns", "Asia/Tokyo")),
    ],
)
def test_large_integers_and_times(values, predicted):
    assert predicted(*fitted({"x": values}, "ab")) == "ab"


@pytest.mark.parametrize("labels", ["aabbaa", "aabbbb"])
@pytest.mark.parametrize("known", [[2.0, 3.0], [8.0, 9.0], [2.0, 2.0]])
def test_nan_in_parquet_and_null_take_the_learned_side(labels, known, predicted):
    tree, _ = fitted({"x": [1.0, 2.0, 8.0, 9.0, None, None]}, labels)
    expected = ("aa" if known[0] < 5 else "bb") + labels[-1]
    assert predicted(tree, {"x": [*known, math.nan]}) == expected
    assert predicted(tree, {"x": [*known, None]}) == expected


def test_one_value_and_missing(predicted):
    tree, frame = fitted({"x": [7, 7, 7, None, None]}, "aaabb")
    assert predicted(tree, frame) == "aaabb"
    assert frame.select(tree.rule()).item(4, 0) == "x is missing"


def test_blended_answer(tmp_path):
    tree, _ = fitted({"c": list("pppqqrr")}, "aaabbbb", algorithm="c45", min_samples_leaf=1)
    scores = agreed_scores(tree, pl.DataFrame({"c": ["p", None]}), tmp_path)
    assert scores["prediction"].to_list() == ["a", "b"]
    assert scores["probability"][1]["b"] == pytest.approx(4 / 7)


def test_unseen_category(predicted):
    tree, _ = fitted({"c": ["oak", "oak", "oak", "elm"]}, "aaab")
    assert predicted(tree, {"c": ["elm", "fir"]}) == "ba"


def test_punctuation_in_values(predicted):
    values = ["o'clock", "x,y", '6" nail', "back\\slash", "", "NULL", None]
    assert predicted(*fitted({"c": values}, "abcdefg")) == "abcdefg"


@pytest.mark.parametrize(
    "name", ["mass, kg", 'a"b', "R&D <1>", "größe", "select", "^a$", "*", "len", "count"]
)
def test_odd_column_names(name, predicted):
    tree, frame = fitted({"a": [0, 0, 0, 0], name: [1, 2, 3, 4]}, "aabb")
    assert tree.nodes["condition"].to_list()[1:] == [f"{name} <= 2", f"{name} > 2"]
    assert predicted(tree, frame) == "aabb"


@pytest.mark.parametrize("nodes", [None, "nodes"])
def test_names_that_differ_by_case(nodes):
    tree, frame = fitted({"k": [0, 0], "K": [1, 2]}, "ab")
    assert in_polars(tree, frame)["prediction"].to_list() == ["a", "b"]
    with pytest.raises(ColumnError, match="'K', 'k' differ only by case"):
        tree.to_sql("rows", nodes=nodes)


@pytest.mark.parametrize(("values", "labels"), [([1, 2, 3], "aaa"), ([5, 5, 5], "aab")])
def test_no_split(values, labels, predicted):
    tree, frame = fitted({"x": values}, labels)
    assert tree.nodes.height == 1
    assert predicted(tree, frame) == "aaa"
    assert tree.importances()["importance"].sum() == 0


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 1, 0, 2]])
def test_tied_splits(order, predicted):
    values, labels = [n // 2 for n in order], "".join("aabb"[n] for n in order)
    tree, frame = fitted({"u": values, "v": values}, labels)
    assert tree.features == ["u"]
    assert predicted(tree, frame) == labels


def test_very_deep_tree(tmp_path):
    tree, frame = fitted({"x": range(1200)}, "ab" * 600)
    assert tree.nodes["is_leaf"].sum() == 1200
    assert "".join(agreed_scores(tree, frame[::109], tmp_path)["prediction"]) == "ab" * 6
