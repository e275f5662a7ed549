"""C4.5's pruning, against the answers that j48_answers.py stored."""

import json

import polars as pl
import pytest

import plentropy as pe
from tests.grow.j48_answers import STORED, table_of
from tests.grow.oracle import random_table


@pytest.mark.parametrize("j48", json.loads(STORED.read_text()))
def test_pruned_size_and_accuracy_are_j48s(j48):
    table = table_of(**j48["table"])
    tree = pe.fit(table, "y", algorithm="c45")
    assert tree.nodes["is_leaf"].sum() == j48["leaves"]
    assert table.select((tree.predict() == pl.col("y")).sum()).item() == j48["right"]


def test_lower_confidence_prunes_more():
    table = random_table(1, rows=600, classes=3).drop("w", "n")
    sizes = [
        pe.fit(table, "y", algorithm="c45", confidence=each).nodes.height
        for each in (0.01, 0.25, 0.6)
    ]
    assert sizes[0] < sizes[1] < sizes[2]
