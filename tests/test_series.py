"""The quick routes against NumPy's plain ones. They also pin what is assumed of Polars."""

import numpy as np
import polars as pl
import pytest

from plentropy._core.series import ordering
from plentropy.bins import Grid, bin_numbers
from plentropy.grow.ranks import PACKED_VALUES, ranked
from plentropy.measures.histogram import count_by, histogram
from plentropy.measures.joint import Block, count_columns

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("length", [1, 2, 3, 1_000, 1_001, 65_537, 5_000_003])
def test_a_histogram_has_each_key_in_its_own_row(length):
    keys = np.concatenate([np.arange(length), RANDOM.integers(0, length, 500)])
    for some in (keys, keys[:0], keys[-3:]):
        found = histogram(pl.Series(some, dtype=pl.UInt32), length, {})
        np.testing.assert_array_equal(found["rows"], np.bincount(some, minlength=length))


@pytest.mark.parametrize("spacing", [1, 10**12])
def test_keys_are_counted_whether_near_or_far(spacing):
    keys = RANDOM.integers(5, 40, 300) * spacing + 2**40
    found = count_by(pl.Series(keys, dtype=pl.UInt64), {})
    np.testing.assert_array_equal(
        [found["key"], found["rows"]], np.unique(keys, return_counts=True)
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_columns_counted_together_equal_each_alone(weighted):
    sizes, rows = dict(enumerate([2, 300, 5, 1, 7, 3, 40])), 100_000
    codes = {at: RANDOM.integers(0, size, rows) for at, size in sizes.items()}
    own_set, weights = RANDOM.integers(0, 3, rows), RANDOM.random(rows)
    block = Block(
        lambda at: pl.Series(codes[at], dtype=pl.UInt16), pl.Series(own_set, dtype=pl.UInt32)
    )
    found = count_columns(sizes, [block], 3, {"weight": pl.Series(weights)} if weighted else {})
    for at, size in sizes.items():
        expected = np.bincount(own_set * size + codes[at], weights if weighted else None)
        np.testing.assert_allclose(found[at]["weight" if weighted else "rows"], expected)


@pytest.mark.parametrize("largest", [5, 2**31, 2**50])
def test_ordering_is_a_stable_sort_of_any_width(largest):
    first, second = (RANDOM.choice([0, 1, largest - 1, largest], 500) for _ in range(2))
    found = ordering(pl.Series(first), pl.Series(second))
    np.testing.assert_array_equal(found, np.lexsort([second, first]))


def awkward_numbers(rows):
    steps = RANDOM.integers(-3_000, 3_000, rows)
    return [
        RANDOM.normal(size=rows),
        1 + steps * 2.0**-52,
        RANDOM.choice([-np.inf, -1e308, -5e-324, -0.0, 0.0, 5e-324, 1.5, np.inf], rows),
        steps + 2**62,
        steps.astype(np.float32) / 7,
    ]


@pytest.mark.parametrize("values", awkward_numbers(PACKED_VALUES))
def test_ranks_tell_apart_values_that_share_their_leading_bits(values):
    columns = [values, values[::-1], -values, values]
    found = ranked([pl.Series(each).extend_constant(None, 1) for each in columns])
    for column, (ranks, distinct) in zip(columns, found, strict=True):
        expected, places = np.unique(column, return_inverse=True)
        np.testing.assert_array_equal(ranks, [*(places + 1), 0])
        np.testing.assert_array_equal(distinct, expected)


@pytest.mark.parametrize("values", awkward_numbers(5_000))
@pytest.mark.parametrize("count", [2, 6])
def test_bin_numbers_count_the_edges_below(values, count):
    distinct = np.unique(values)
    edges = (
        pl.Series(distinct[np.linspace(1, len(distinct) - 2, count).astype(int)]).unique().sort()
    )
    found = bin_numbers(pl.Series(values).extend_constant(None, 1), edges, Grid.over(edges, 10**6))
    assert found.to_list() == [*np.searchsorted(edges, values), None]
