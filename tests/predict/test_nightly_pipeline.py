import polars as pl
from polars.testing import assert_frame_equal

import plentropy as pe
from pipelines.nightly_scoring import main


def test_three_nights_score_every_flight_once(tmp_path, capsys):
    home = main(tmp_path)
    assert capsys.readouterr().out.count("month=11: The feed looks broken") == 1
    tree = pe.load(home / "tree.parquet")
    want = pl.read_parquet(home / "inbox").with_columns(
        tree.predict(), tree.predict_proba(), tree_id=pl.lit(tree.tree_id)
    )
    assert_frame_equal(pl.read_parquet(home / "scores"), want, check_column_order=False)
    runs = pl.read_ndjson(home / "runs.jsonl")
    assert runs["rows"].to_list() == want["month"].unique_counts().to_list()
