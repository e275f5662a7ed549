"""Profiles, the matrix, bin edges and the figures of chance."""

from bisect import bisect_left

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import mutual_info_score

import plentropy as pe
from plentropy.features.contingency.sketch import sketch_columns
from plentropy.measures.chance import chi_square_tail


def test_a_profile_agrees_with_duckdb():
    random = np.random.default_rng(0)
    data = pl.DataFrame({name: random.integers(0, 6, 400) for name in ("value", "len")})
    data = data.with_columns(pl.all().replace(0, None))
    expected = duckdb.sql("""
        SELECT value, 'len' AS column, entropy(len) AS entropy,
            entropy(len) / log2(count(DISTINCT len)) AS normalized_entropy,
            count(DISTINCT len) AS distinct, 1 - count(len) / count(*) AS missing_share,
            count(*) AS rows
        FROM data GROUP BY value ORDER BY value""").pl()
    assert_frame_equal(data.info.profile(over="value").collect(), expected, rel_tol=1e-12)


def test_a_profile_of_constant_and_missing_columns():
    data = pl.DataFrame({"*": [1, 1], "nan": [float("nan"), None], "list": [[1], [2]]})
    assert pe.profile(data).collect().rows() == [("*", 0, 0, 1, 0, 2), ("nan", None, None, 0, 1, 2)]


def test_the_matrix_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    data = pl.DataFrame({name: random.integers(0, 4, 90) for name in ("a", "column", "*")})
    matrix = pe.mutual_information_matrix(data).collect()
    expected = [[mutual_info_score(a, b) / np.log(2) for a in data] for b in data]
    assert matrix["column_"].to_list() == data.columns
    np.testing.assert_allclose(matrix[:, 1:], expected, atol=1e-12)


COLUMNS = {
    "normal": lambda random, n: random.normal(size=n),
    "narrow": lambda random, n: 1e9 + random.random(n),
    "outliers": lambda random, n: np.append(random.random(n - 2), [1e300, -np.inf]),
    "huge integers": lambda random, n: 2**63 + random.permutation(n).astype(np.uint64),
    "128 bits": lambda random, n: pl.Series(
        [k << 100 for k in (random.permutation(n) - 9_000).tolist()], dtype=pl.Int128
    ),
    "negative integers": lambda random, n: random.integers(-(2**62), 2**62, n),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_edges_are_even_and_the_same_for_any_order_and_parts(kind):
    values = pl.Series(COLUMNS[kind](np.random.default_rng(0), 20_000))
    [whole] = sketch_columns(values.to_frame(), None)
    first, *parts = (
        sketch_columns(rows, None)[0] for rows in values.sort().to_frame().iter_slices(1_000)
    )
    edges = whole.cells.into(10).top.tolist()
    assert sum(parts, first).cells.into(10).top.tolist() == edges
    found = np.bincount([bisect_left(edges, value) for value in values])
    np.testing.assert_allclose(found, [2_000] * 10, rtol=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_common_values_get_a_bin_each_within_the_limit(seed):
    random, bins = np.random.default_rng(seed), 2 + seed % 9
    weights = pl.Series(random.lognormal(sigma=3, size=40))
    [sketch] = sketch_columns(pl.DataFrame({"x": range(40)}), weights)
    spans = sketch.cells.into(bins)
    assert len(spans) <= bins
    assert spans.weight.sum() == pytest.approx(weights.sum())
    if bins > 2 and weights.max() > weights.sum() / 2:
        at = spans.top.tolist().index(weights.arg_max())
        assert spans.low[at] == spans.top[at]


def test_chi_square_tails_agree_with_scipy():
    freedom = np.repeat([1.0, 2, 3, 10, 99, 400, 401, 10**6], 3)
    tails = np.tile([0.9, 0.05, 1e-6], 8)
    found = chi_square_tail(pl.Series(stats.chi2.isf(tails, freedom)), pl.Series(freedom))
    np.testing.assert_allclose(found[:18], tails[:18], rtol=1e-9)
    np.testing.assert_allclose(found[18:], tails[18:], rtol=0.03)
