import numpy as np
import polars as pl
import pytest

import plentropy as pe
from tests.grow.oracle import random_table


# The non-empty leaves of Weka 3.6's J48 on the same rows. These trees need several raisings.
@pytest.mark.parametrize(
    ("seed", "rows", "classes", "missing", "leaves"),
    [(1, 400, 3, 0, 61), (2, 3_000, 7, 0, 764), (10, 3_000, 3, 0.1, 125), (17, 400, 7, 0.3, 64)],
)
def test_pruned_size_is_j48s(seed, rows, classes, missing, leaves):
    table = random_table(seed, rows=rows, classes=classes, missing=missing).drop("w", "n")
    wide = np.random.default_rng(seed).integers(0, 25, rows).astype(str)
    table = table.with_columns(pl.col("f").round(3), h=wide)
    assert pe.fit(table, "y", algorithm="c45").nodes["is_leaf"].sum() == leaves


def test_lower_confidence_prunes_more():
    table = random_table(1, rows=600, classes=3).drop("w", "n")
    sizes = [
        pe.fit(table, "y", algorithm="c45", confidence=each).nodes.height
        for each in (0.01, 0.25, 0.6)
    ]
    assert sizes[0] < sizes[1] < sizes[2]
