"""Categories that arrive under other names stop a run. New ones and slices do not."""

import numpy as np
import polars as pl
import pytest

import plentropy as pe
from plentropy._core.spellings import lookalike_note

CONTRACTS = {"Month-to-month": 0.55, "One year": 0.2, "Two year": 0.25}
contract, grade = pl.col("contract"), pl.col("grade")


def customers(seed, rows=6_000):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "contract": rng.choice(list(CONTRACTS), rows, p=list(CONTRACTS.values())),
            "grade": rng.choice(["A", "B", None], rows).tolist(),
            "store": rng.choice([10, 20, 30], rows),
            "luck": rng.random(rows),
        }
    )
    risk = pl.when(contract == "Month-to-month").then(
        pl.when(grade == "A").then(0.2).otherwise(0.8)
    )
    risk = risk.when(contract == "One year").then(0.2).otherwise(0.02)
    return table.with_columns(churn=pl.col("luck") < risk)


@pytest.fixture(scope="module", params=["cart", "id3"])
def tree(request):
    features = ["contract", "grade"]
    return pe.fit(customers(0), "churn", features=features, algorithm=request.param, prune="none")


def some(share, value, column=contract):
    return (
        pl.when(pl.col("luck") < share)
        .then(value)
        .otherwise(column)
        .alias(column.meta.output_name())
    )


BROKEN = {
    "upper case": (contract.str.to_uppercase(), "'MONTH-TO-MONTH'.*spelled otherwise"),
    "the commonest": (contract.replace("Month-to-month", "MONTH-TO-MONTH"), "spelled otherwise"),
    "one of two sources": (some(0.3, contract.str.to_lowercase()), "spelled otherwise"),
    "padded": (contract.str.pad_end(20), "spelled otherwise"),
    "underscores": (contract.str.replace_all("[ -]", "_"), "spelled otherwise"),
    "lower in the tree": (grade.str.to_lowercase(), "'grade' holds new values such as 'a', 'b'"),
    "as Categorical": (contract.str.to_uppercase().cast(pl.Categorical), "spelled otherwise"),
    "renamed": (contract.replace("Month-to-month", "Monthly"), "in place of 'Month-to-month'"),
    "recoded": (contract.replace(list(CONTRACTS), ["0", "1", "2"]), "'0', '1', '2' in 100.0%"),
    "null as text": (some(1, pl.lit("NULL")), "stand for no value"),
}
SOUND = {
    "as trained": lambda rows: rows,
    "a new category": lambda rows: rows.with_columns(some(0.4, pl.lit("Three year"))),
    "many new categories": lambda rows: rows.with_columns(
        some(0.6, pl.col("luck").cast(pl.String))
    ),
    "a new grade": lambda rows: rows.with_columns(some(0.3, pl.lit("A-"), grade)),
    "a few strays": lambda rows: rows.with_columns(some(0.02, contract.str.to_uppercase())),
    "one category": lambda rows: rows.filter(contract == "Two year"),
    "one new category": lambda rows: rows.with_columns(contract=pl.lit("Three year")),
    "a slice with news": lambda rows: rows.filter(contract != "Month-to-month").with_columns(
        some(0.2, pl.lit("Three year"))
    ),
    "many missing": lambda rows: rows.with_columns(some(0.6, None)),
}


@pytest.mark.parametrize(("change", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_feed_is_not_published(tree, tmp_path, change, message):
    feed, output = customers(1).with_columns(change), tmp_path / "out.parquet"
    with pytest.raises(pe.BrokenFeedError, match=message):
        pe.score(tree, feed, output)
    assert not output.exists()
    summary = pe.score(tree, feed, output, allow_broken_feed=True)
    assert summary.broken_features == [change.meta.output_name()]


@pytest.mark.parametrize("change", SOUND.values(), ids=SOUND)
def test_an_unusual_batch_is(tree, tmp_path, change):
    assert pe.score(tree, change(customers(1)), tmp_path / "out.parquet").broken_features == []


@pytest.mark.parametrize("other", ["CAFÉ", " café ", "café.", "cafe\u0301", "ｃａｆé"])
def test_labels_that_look_alike_are_noted(other):
    assert f"'café' and {other!r}." in lookalike_note("y", pl.Series(["café", "bar", other]))
    assert lookalike_note("y", pl.Series([other, "A", "A-", "A+", "-1", "1", "cafe"])) is None


def test_the_verdict_is_the_same_for_any_files_and_engine(tree, tmp_path):
    feed = customers(1).with_columns(BROKEN["recoded"][0])
    feed.write_parquet(tmp_path / "in", partition_by=["contract", "store"])
    messages = set()
    for data, options in [(feed, {}), (tmp_path / "in", {"partitioned": True, "engine": "duckdb"})]:
        with pytest.raises(pe.BrokenFeedError) as caught:
            pe.score(tree, data, tmp_path / "out", **options)
        messages.add(str(caught.value))
    assert len(messages) == 1
