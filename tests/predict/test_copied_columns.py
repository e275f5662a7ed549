"""What is only kept comes out as it went in, and no input is lost."""

import datetime as dt
import io
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

import plentropy as pe
from tests.predict.test_batch import ROWS, STUMP, in_scratch  # noqa: F401

AS_WRITTEN = {
    "lot": ["1E5", "2"],
    "version": ["1.10", "1.1"],
    "release": ["1.0", "1"],
    "phone": ["+4915112345678", "+4930"],
    "amount": ["12345678901234567.89", "1.5"],
    "at": ["2024-01-02T03:04:05+05:30", "2024-01-02T03:04:05Z"],
    "day": ["25/03/2024", "26/03/2024"],
    "country": ["NA", "49"],
    "flag": ["TRUE", "false"],
    "share": ["12%", "7%"],
    "spaced": [" 1", "2"],
}
TYPED = {
    "id": (["9007199254740993", None], [2**53 + 1, None]),
    "price": (["1.5", "20"], [1.5, 20.0]),
    "ratio": (["2.0", "3e-05"], [2.0, 3e-05]),
    "ok": (["true", "false"], [True, False]),
    "born": (["2024-01-02", None], [dt.date(2024, 1, 2), None]),
    "seen": (["2024-01-02 03:04:05", None], [dt.datetime(2024, 1, 2, 3, 4, 5), None]),
}
TEXT = pl.DataFrame({"x": ["0.25", "0.75"], **AS_WRITTEN, **{n: v[0] for n, v in TYPED.items()}})


@pytest.mark.parametrize("output", ["out.parquet", "out"])
def test_text_gets_a_type_only_where_nothing_changes(output):
    TEXT.write_csv("in.csv")
    pe.score(STUMP, "in.csv", output, partitioned=output == "out")
    typed = {name: values for name, (_, values) in TYPED.items()}
    want = {"x": [0.25, 0.75], **AS_WRITTEN, **typed, "prediction": ["a", "b"]}
    assert pl.read_parquet(output).to_dict(as_series=False) == want


def test_csv_is_copied_to_csv_as_it_is():
    TEXT.write_csv("in.csv")
    pe.score(STUMP, "in.csv", "out.csv")
    assert (
        Path("out.csv").read_text()
        == TEXT.with_columns(prediction=pl.Series(["a", "b"])).write_csv()
    )


def test_a_condition_compares_values_and_leaves_their_text():
    Path("in.csv").write_text("x,price\n0,9.50\n1,10.10\n")
    pe.score(STUMP, pe.Where("in.csv", "price > 10"), "out.csv", keep="price")
    assert Path("out.csv").read_text() == "price,prediction\n10.10,b\n"


def test_folder_names_and_json_text_are_copied():
    for name in ("v=1.1", "v=1.10"):
        Path("in", name).mkdir(parents=True)
        pl.DataFrame({"x": [1.0], "at": AS_WRITTEN["at"][0]}).write_ndjson(f"in/{name}/0.jsonl")
    pe.score(STUMP, "in", "out.parquet", keep=["v", "at"])
    at = AS_WRITTEN["at"][0]
    assert pl.read_parquet("out.parquet").rows() == [("1.1", at, "b"), ("1.10", at, "b")]


def test_a_record_of_empty_fields_gets_a_score():
    Path("in.csv").write_text("x,note\n0,p\n,\n\n0,q\n")
    assert pe.score(STUMP, "in.csv", "out.csv", keep="note").missing == {"x": 1}
    assert Path("out.csv").read_text() == "note,prediction\np,a\n,b\nq,a\n"


def view_of(path):
    with duckdb.connect("shop.duckdb") as con:
        con.execute(f"CREATE OR REPLACE VIEW v AS FROM '{path}'")
    return "shop.duckdb"


UNLISTED = {
    "query": pl.scan_parquet,
    "filtered query": lambda path: pe.Where(pl.scan_parquet(path), "id > 0"),
    "relation": lambda path: duckdb.connect().read_parquet(path),
    "reader": lambda path: pq.read_table(path).to_reader(),
    "view": view_of,
    "sql": lambda path: pe.DuckDB(view_of(path), sql=f"FROM read_parquet('{path}')"),
    "standard input": lambda path: "-",
}


@pytest.mark.parametrize("source", UNLISTED.values(), ids=UNLISTED)
def test_a_source_that_hides_its_files_replaces_only_scores_that_it_cannot_be(source, monkeypatch):
    def run(path, output):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))
        return pe.score(STUMP, source(path), output, keep=[] if path == output else None)

    ROWS.write_parquet("raw.parquet")
    for _ in range(2):
        assert run("raw.parquet", "out.parquet").rows == 3
    for path in ("raw.parquet", "out.parquet"):
        before = Path(path).read_bytes()
        with pytest.raises(pe.DataError, match="may be an input"):
            run(path, path)
        assert Path(path).read_bytes() == before


def test_a_source_with_no_other_files_replaces_any_output():
    with duckdb.connect("shop.duckdb") as con:
        con.from_arrow(ROWS).create("t")
    Path("out.csv").write_text("earlier")
    for data in ("shop.duckdb", ROWS, ROWS.to_pandas(), ROWS.to_arrow()):
        assert pe.score(STUMP, data, "out.csv").rows == 3
