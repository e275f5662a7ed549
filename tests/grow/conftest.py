import pytest

from plentropy import bins
from plentropy.grow import (
    binned_search,
    binning,
    blocks,
    category_counts,
    entries,
    growers,
    ranks,
    refine,
    totals,
)
from plentropy.measures import joint


@pytest.fixture
def tiny_bins(monkeypatch):
    """Call this to make small tables take every stage of the search for large ones."""

    def switch_on():
        monkeypatch.setattr(growers, "VALUES_PER_NODE", 24)
        monkeypatch.setattr(growers, "PARKED_CELLS", 200)
        monkeypatch.setattr(growers, "NODE_CELLS", 0)
        monkeypatch.setattr(growers, "BINNED_FACTOR", 2)
        monkeypatch.setattr(totals, "SLICED_ROWS", 4)
        monkeypatch.setattr(entries, "SLICED_ROWS", 16)
        monkeypatch.setattr(growers, "ROWS_PER_CLASS", 1)
        monkeypatch.setattr(binning, "COARSE_BINS", 7)
        monkeypatch.setattr(binning, "EXACT_BINS", 7)
        monkeypatch.setattr(joint, "ROWS_PER_HASHED_CELL", 1)
        monkeypatch.setattr(binning, "FINE_BINS", (24, 24))
        monkeypatch.setattr(joint, "ROWS_PER_JOINT_CELL", 1)
        monkeypatch.setattr(joint, "BLOCK_KEYS", 128)
        monkeypatch.setattr(bins, "ROWS_PER_GRID_CELL", 0)
        monkeypatch.setattr(category_counts, "DENSE_CLASSES", 2)
        monkeypatch.setattr(ranks, "PACKED_VALUES", 20)
        monkeypatch.setattr(blocks, "BARRED_LANES", 0)
        monkeypatch.setattr(refine, "FINE_CELLS", 256)
        monkeypatch.setattr(refine, "SORTED_AT_ONCE", 20)
        monkeypatch.setattr(binned_search, "DENSE_CATEGORIES", 4)
        monkeypatch.setattr(binned_search, "TABLE_CELLS", 400)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", 256)

    return switch_on
