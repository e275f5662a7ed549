"""Labelled rows are read for a fitted model as they were for its fit, or refused."""

import datetime as dt
import math
import threading
from decimal import Decimal

import polars as pl
import pytest

from plentropy.errors import ColumnError, DataError
from plentropy.fitting import fit
from plentropy.predict import batches
from plentropy.predict.labelled import LabelledRows
from plentropy.tree import table_of
from tests.predict.oracle import Node, node, tree_of

DAYS = [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 7)


def positions(classes, labels, **options):
    table = table_of(tree_of(node(None, [1] * len(classes)), classes))
    rows = LabelledRows(table, pl.DataFrame({"y": labels}), **options)
    found = [position for batch in rows for position in batch.target.tolist()]
    assert len(rows.whole().target) == len(found)
    return found


def numbers(dtype, columns, **options):
    tree = tree_of(Node(1, [1.0], [1.0]), None, dtype, options=options)
    return LabelledRows(table_of(tree), pl.DataFrame(columns)).whole()


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["no", "yes"], pl.Series(["yes", None, "no"], dtype=pl.Categorical)),
        (["no", "yes"], pl.Series(["yes", "no"], dtype=pl.Enum(["yes", "maybe", "no"]))),
        ([False, True], [1, 0]),
        ([False, True], [1.0, math.nan, 0.0]),
        ([0, 1], [True, False]),
        ([3, 7], [7.0, 3.0]),
        ([3, 7], [Decimal("7.0"), Decimal("3.0")]),
        ([3.0, 7.0], [7, 3]),
        ([0.1, 0.3], pl.Series([0.3, 0.1], dtype=pl.Float32)),
        (pl.Series([0.1, 0.3], dtype=pl.Float32), [0.3, 0.1]),
        (DAYS, pl.Series(DAYS[::-1]).cast(pl.Datetime("ns"))),
        (
            pl.Series([1, 2]).cast(pl.Duration("ms")),
            pl.Series([2000, 1000]).cast(pl.Duration("us")),
        ),
    ],
)
def test_labels_match_by_value(classes, labels):
    assert positions(classes, labels) == [1, 0]


@pytest.mark.parametrize(
    ("classes", "stray", "message"),
    [
        (["no", "yes"], "yes.", "looks like 'yes'"),
        (["no", "yes"], "YES", "looks like 'yes'"),
        (["<=50K", ">50K"], " >50K.", "looks like '>50K'"),
        (["paid", "charged off"], "Charged_Off", "looks like 'charged off'"),
        (["0", "1"], "1.0", "looks like '1'"),
        ([0, 1], 0.95, "no class 0.95"),
        ([0.0, 1.0], 0.05, "no class 0.05"),
        ([0.0, 1.0], math.inf, "no class inf"),
        ([False, True], 2, "no class 2"),
    ],
)
def test_even_one_respelled_label_is_refused(classes, stray, message):
    with pytest.raises(DataError, match=message):
        positions(classes, [*map(type(stray), classes * 20), stray])


@pytest.mark.parametrize(
    ("classes", "labels", "message"),
    [
        (["no", "yes"], ["no", "yes", "oui", "non", "oui"], "'oui', 'non'.* 60% of the rows"),
        (["no", "yes"], ["no"] * 12 + ["Y"] * 8, "No row has 'yes'"),
        ([0, 1], [1] * 12 + [2] * 8, "No row has 0"),
        ([0, 1], list(range(5000)), "no class"),
    ],
)
def test_labels_of_another_coding_are_refused(classes, labels, message, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 7 if len(labels) < 100 else 5000)
    with pytest.raises(DataError, match=message):
        positions(classes, labels)


@pytest.mark.parametrize(
    ("classes", "new"),
    [
        (["A", "B"], "A-"),
        (["C", "Go"], "C++"),
        (["1", "2"], "-1"),
        (["Ab", "ab"], "AB"),
        (pl.Series([1, 2], dtype=pl.Int8), 300),
        ([0.5, 1.0], 1.5),
    ],
)
def test_a_rare_new_class_passes_even_if_it_fills_a_batch(classes, new):
    labels = [new] * 7 + list(classes) * 10
    assert positions(classes, labels) == [2] * 7 + [0, 1] * 10
    with pytest.raises(DataError, match="no class"):
        positions(classes, labels, new_classes=False)


def test_a_number_is_read_in_the_training_unit():
    lengths = pl.Series([1_003_500]).cast(pl.Duration("us"))
    assert numbers(pl.Duration("ms"), {"y": lengths}).target.tolist() == [1003.5]
    assert numbers(pl.Date(), {"y": [dt.datetime(1970, 1, 3, 12)]}).target.tolist() == [2.5]
    assert numbers(pl.Int8(), {"y": [Decimal("300.5")]}).target.tolist() == [300.5]
    with pytest.raises(DataError, match="infinity"):
        numbers(pl.Float64(), {"y": [1.0, -math.inf]})
    with pytest.raises(ColumnError, match="is Int64 but was Duration"):
        numbers(pl.Duration("ms"), {"y": [1]})


def test_absent_rows_are_left_out_and_counted():
    frame = pl.DataFrame(
        {"y": ["a", None, "b", "b", "b"], "w": [True, True, None, True, True], "n": [2, 1, 1, 0, 3]}
    )
    table = table_of(tree_of(node(), options={"weight": "w", "count": "n"}))
    rows = LabelledRows(
        table, frame.with_columns(z=7), inherited=("weight", "count"), columns=["z"]
    )
    whole = rows.whole()
    assert (whole.target.tolist(), whole.rows.tolist(), whole.weight.tolist()) == (
        [0, 1],
        [2, 3],
        [2, 3],
    )
    assert whole.features["z"].to_list() == [7, 7]
    assert rows.left_out == {"missing target": 1, "zero in w": 1, "zero in n": 1}
    assert LabelledRows(table, frame).whole().weight.tolist() == [2, 1, 3]


def test_a_poisson_model_reads_events_and_exposure():
    def read(y, years):
        return numbers(pl.Int64(), {"y": y, "years": years}, criterion="poisson", exposure="years")

    rows = read([2, 0, 0], [0.5, 0, None])
    assert (rows.target.tolist(), rows.exposure.tolist()) == ([2], [0.5])
    for y, years, message in (-1, 1, "counts events"), (1, -1, "negative"), (1, 0, "has events"):
        with pytest.raises(DataError, match=message):
            read([y], [years])
    with pytest.raises(ColumnError, match="exposure 'years' is String"):
        read([1], ["1"])


def test_a_refusal_midway_leaves_no_query_running():
    tree = fit(pl.DataFrame({"x": [0.0, 1.0], "y": ["no", "yes"]}), "y", prune="none")
    rows = pl.LazyFrame({"x": [0.0], "y": ["YES"]}).select(pl.all().repeat_by(600_000).explode())
    before = set(threading.enumerate())
    with pytest.raises(DataError, match="'YES'") as held:
        tree.evaluate(rows)
    assert held.traceback
    assert not [each for each in set(threading.enumerate()) - before if "_run" in each.name]


def test_boolean_and_missing_weights_choose_rows():
    rows = pl.DataFrame({"x": [0.0, 1.0, 1.0, 0.0, 1.0], "y": list("abaab")})
    tree = fit(rows[:2], "y", prune="none")
    chosen = rows.with_columns(w=pl.Series([True, True, True, None, False]))
    assert tree.evaluate(chosen, weight="w").select("rows", "accuracy").row(0) == (3, 2 / 3)
