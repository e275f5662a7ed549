"""What pandas knows of a frame survives in memory, through Arrow, and in the files it writes."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import plentropy as pe
from plentropy._core.roles import Kinds
from plentropy.io import tables
from plentropy.io.partitions import known_height, partitions
from plentropy.io.sources import implied_kinds, scan

GRADES = ["low", "medium", "high"]


@pytest.fixture
def through(tmp_path):
    def through(frame, way):
        if way in ("frame", "arrow", "reader"):
            table = frame if way == "frame" else pa.Table.from_pandas(frame)
            return table.to_reader() if way == "reader" else table
        path = tmp_path / f"t.{way}"
        if way == "polars":
            frame.to_parquet(path)
            return pl.scan_parquet(path)
        frame.to_excel(path) if way == "xlsx" else getattr(frame, f"to_{way}")(path)
        return path

    return through


TYPED = ["frame", "arrow", "reader", "parquet", "feather"]


@pytest.mark.parametrize("way", [*TYPED, "csv", "xlsx", "polars"])
def test_stored_row_numbers_are_not_a_feature(through, way):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(300), "y": ["a"] * 150 + ["b"] * 150})
    data = through(frame[frame.x > 0.2], way)
    assert scan(data).collect_schema().names() == ["x", "y"]
    assert pe.fit(data, "y", prune="none", max_depth=1).features == ["x"]


@pytest.mark.parametrize(("way", "name"), [("parquet", "__index_level_0__"), ("csv", "column_1")])
def test_scores_keep_the_row_numbers_and_a_tree_may_test_them(through, tmp_path, way, name):
    data = through(pd.DataFrame({"x": [0.5, 1.5, 2.5]}, index=[7, 3, 4]), way)
    rows = pl.DataFrame({name: [1, 9], "y": ["a", "b"]})
    tree = pe.load(
        pe.fit(rows.rename({name: "n"}), "y", prune="none").nodes.with_columns(
            pl.col("feature", "split_feature").replace("n", name), options=None
        )
    )
    assert scan(data, dtypes={name: pl.Int64()}).collect()[name].sum() == 14
    pe.score(tree, data, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")[name, "prediction"].rows() == [
        (7, "b"),
        (3, "a"),
        (4, "a"),
    ]


def test_a_named_index_is_a_column_of_the_file_and_files_may_lack_an_unnamed_one(tmp_path):
    frame = pd.DataFrame({"shop": ["a", "b", "c", "d"], "x": [1, 2, 3, 4]})
    assert set(scan(pa.Table.from_pandas(frame.set_index("shop"))).collect().columns) == {*frame}
    frame.to_parquet(tmp_path / "0.parquet")
    frame.iloc[[3, 0, 1]].to_parquet(tmp_path / "1.parquet")
    assert scan(tmp_path).collect().shape == (7, 2)


@pytest.mark.parametrize("way", TYPED)
def test_categoricals(through, way):
    frame = pd.DataFrame(
        {
            "store": pd.Categorical([30, 10, None]),
            "floor": pd.Categorical([3, 1, 2], ordered=True),
            "grade": pd.Categorical(["high", None, "low"], GRADES, ordered=True),
            "colour": pd.Categorical(["red", "blue", None]),
            "amount": [3, 1, 2],
        }
    )
    data = through(frame, way)
    table = scan(data).collect()
    assert table.dtypes == [pl.Int64, pl.Int64, pl.Enum(GRADES), pl.Categorical, pl.Int64]
    assert table.rows() == [
        (30, 3, "high", "red", 3),
        (10, 1, None, "blue", 1),
        (None, 2, "low", None, 2),
    ]
    kinds = Kinds(("store",), {"floor": ["1", "2", "3"], "grade": GRADES})
    assert implied_kinds(data) == implied_kinds(pe.Where(data, "amount > 1")) == kinds


@pytest.mark.parametrize("way", ["frame", "arrow", "feather"])
def test_bins_and_integers_keep_their_order(through, way):
    frame = pd.DataFrame(
        {
            "age": pd.cut([50, 7, 99], [0, 9, 10, 60]),
            "pay": pd.cut([0.1, 0.5, 9.0], 2, right=False),
            "rank": pd.Categorical([1, 2, 3], [2, 3, 1], ordered=True),
        }
    )
    orders = {name: list(map(str, frame[name].cat.categories)) for name in frame}
    data = through(frame, way)
    assert implied_kinds(data) == Kinds((), orders)
    table = scan(data).collect()
    assert table.dtypes == [pl.Enum(orders["age"]), pl.Enum(orders["pay"]), pl.Int64]
    assert table["age"].to_list() == ["(10, 60]", "(0, 9]", None]


def test_bins_are_read_where_pandas_is_not_loaded(through):
    path = through(pd.DataFrame({"age": pd.cut([50, 7], [0, 9, 60])}), "feather")
    code = f"from plentropy.io.sources import scan; print(*scan({str(path)!r}).collect()['age'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(9, 60] (0, 9]\n"


@pytest.mark.parametrize("way", TYPED)
def test_an_ordered_target_keeps_its_order(through, way):
    labels = pd.Categorical(["good", "bad"], ["good", "bad"], ordered=True)
    tree = pe.fit(through(pd.DataFrame({"x": [1, 2], "y": labels}), way), "y", prune="none")
    assert tree.classes == ["good", "bad"]


@pytest.mark.parametrize(
    ("second", "order"),
    [(["low", "high"], GRADES), (["high", "low"], None), (["low", "top"], None)],
)
def test_files_have_an_order_only_if_they_agree(tmp_path, second, order):
    for number, levels in enumerate([second, GRADES]):
        grades = pd.Categorical(levels, levels, ordered=True)
        pd.DataFrame({"grade": grades}).to_parquet(tmp_path / f"{number}.parquet")
    assert implied_kinds(tmp_path).ordered.get("grade") == order
    assert scan(tmp_path).collect()["grade"].to_list() == second + GRADES


def test_a_polars_enum_implies_no_order(tmp_path):
    frame = pl.DataFrame({"grade": ["low"]}, {"grade": pl.Enum(GRADES)})
    frame.write_parquet(tmp_path / "t.parquet")
    for data in (frame, frame.to_arrow(), tmp_path / "t.parquet"):
        assert (implied_kinds(data), scan(data).collect_schema()) == (Kinds(), frame.schema)


@pytest.mark.parametrize("way", TYPED)
def test_a_zone_that_polars_lacks(through, way, capfd):
    data = through(pd.DataFrame({"at": pd.to_datetime(["2024-01-02T05:30+05:30", None])}), way)
    assert scan(data).collect()["at"].to_list() == [dt.datetime(2024, 1, 2, tzinfo=dt.UTC), None]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "values", [[1, "a", None, 2.5], [1j] * 4, [2**70, 1, 2, 3], [object()] * 4]
)
def test_a_column_of_no_one_type_is_left_out_or_named(values):
    frame = pd.DataFrame({"odd": values, "x": [1, 2, 3, 4], "y": list("aabb")})
    tree = pe.fit(frame, "y", prune="none")
    assert (tree.features, "odd" in tree.summary()) == (["x"], True)
    assert tree.evaluate(frame)["accuracy"].item() == 1
    assert scan(frame).select(pl.len()).collect().item() == 4
    for use in (lambda: pe.fit(frame, "y", features="odd"), scan(frame).collect):
        with pytest.raises(pe.PlentropyError, match="'odd'"):
            use()


def test_only_selected_columns_are_converted_and_numbers_are_shared(monkeypatch):
    frame = pd.DataFrame(
        {"x": [1.5, 2.5], "gaps": [np.nan, 1.0], "s": pd.Series(["a", None], dtype=object)}
    )
    rows, converted, convert = scan(frame), [], tables._to_arrow
    monkeypatch.setattr(
        tables, "_to_arrow", lambda v, *a: converted.append(v.name) or convert(v, *a)
    )
    for _ in range(2):
        assert np.shares_memory(rows.select("x").collect()["x"].to_numpy(), frame["x"].to_numpy())
    assert converted == ["x"]
    assert rows.collect().rows() == [(1.5, None, "a"), (2.5, 1.0, None)]


@pytest.mark.parametrize("way", TYPED)
def test_partitions_add_up(through, way):
    data = through(pd.DataFrame({"x": range(10), "c": pd.Categorical(["a", None] * 5)}), way)
    rows = scan(data).select("x")
    assert known_height(data, rows) == (None if way == "feather" else 10)
    pieces = [each.collect()["x"].to_list() for each in partitions(data, rows, 4)]
    assert pieces == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]


def test_odd_names_are_kept_and_repeated_ones_refused():
    assert scan(pd.DataFrame([[1, 2, 3]], columns=["*", "", 0])).collect().columns == ["*", "", "0"]
    with pytest.raises(pe.DataError, match="repeats '1'"):
        scan(pd.DataFrame([[1, 2]], columns=[1, "1"]))
