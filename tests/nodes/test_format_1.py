"""Trees that version 0.1.0 saved open whole. Every later release must pass without touching them.

Each was fitted on format_1/rows.parquet, where the column of its name holds 0.1.0's answers.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plentropy as pe

FOLDER = Path(__file__).parent / "format_1"
ROWS = pl.read_parquet(FOLDER / "rows.parquet")
IDS = {
    "classes": "def86762df8e2285",
    "shrunk": "c1272593b6ba916d",
    "unshrunk": "2fb79e2f6890771b",
    "spread": "325f7149fe0b8303",
    "over": "734269d61e7a0c8f",
    "monotone": "da339ddc1c3788a3",
    "class_weights": "024fc2acda6ba8bc",
}


def stored(name):
    return pl.read_parquet(FOLDER / f"{name}.parquet")


@pytest.mark.parametrize("name", IDS)
def test_answers_and_id_are_unchanged(name, tmp_path):
    tree, before = pe.load(FOLDER / f"{name}.parquet"), stored(name)
    assert (before["format_version"][0], tree.nodes["format_version"][0]) == (1, 2)
    kept = before.drop("format_version", "condition")
    assert_frame_equal(tree.nodes.select(kept.columns), kept, check_exact=True)
    tree.save(tmp_path / "again.parquet")
    again = pe.load(tmp_path / "again.parquet")
    assert_frame_equal(again.nodes, tree.nodes, check_exact=True)
    assert tree.tree_id == again.tree_id == IDS[name]
    outputs = [tree.predict(), tree.node_id(), *([tree.predict_proba()] if tree.classes else [])]
    assert_frame_equal(ROWS.select(outputs), ROWS[name].struct.unnest(), rel_tol=0, abs_tol=1e-15)


@pytest.mark.parametrize("name", ["shrunk", "unshrunk", "over", "monotone"])
def test_observed_means_are_recovered(name):
    nodes = pe.load(stored(name)).nodes
    stops = ROWS[name].struct.field("node_id").to_numpy()
    weights = ROWS["w"].to_numpy() if name == "shrunk" else np.ones(ROWS.height)
    for node_id, parent_id, mean in nodes.select("node_id", "parent_id", "mean").reverse().rows():
        here = stops == node_id
        if mean is not None:
            assert mean == pytest.approx(
                np.average(ROWS["amount"].filter(here), weights=weights[here])
            )
        stops = np.where(here, parent_id, stops)
    # Where a bound gave two siblings one answer, nothing tells which had the higher mean.
    assert nodes["mean"].count() >= (nodes.height / 2 if name == "monotone" else nodes.height)
    assert nodes["mean"].equals(nodes["prediction"]) == (name == "unshrunk")


def test_only_the_splits_of_over_are_forced():
    for name, forced in ("over", [0]), ("classes", []):
        nodes = pe.load(stored(name)).nodes
        assert nodes.filter("forced")["node_id"].to_list() == forced
        assert nodes["forced"].is_null().equals(nodes["is_leaf"])


def test_added_columns_are_still_ignored_whatever_their_names():
    nodes = stored("classes").with_columns(score=650, tree=pl.lit("march"), cutoff=0.2)
    assert_frame_equal(pe.load(nodes).nodes, pe.load(stored("classes")).nodes)
