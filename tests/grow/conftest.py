import pytest

from plentropy.grow import tuning

TINY = tuning.Tuning(
    ranked_rows=16,
    part_rows=300,
    batch_rows=100,
    shallow_levels=0,
    sorted_rows=6,
    block_values=256,
    threaded_values=128,
    fine_bins=64,
    least_bins=4,
    bins_per_root=0.5,
    table_cells=3_000,
    fetched_values=100,
    dense_categories=4,
    dense_classes=3,
)


@pytest.fixture
def tiny_bins(monkeypatch):
    """Call this to make small tables take every stage of the search for large ones."""
    return lambda: monkeypatch.setattr(tuning, "TUNING", TINY)
