import pytest

from plentropy.grow import binned_search, counting, encode, growers, refine, sorted_search


@pytest.fixture
def tiny_bins(monkeypatch):
    """Call this to make small tables take every stage of the search for large ones."""

    def switch_on():
        monkeypatch.setattr(growers, "SORTED_ROWS", 8)
        monkeypatch.setattr(growers, "ROWS_PER_CLASS", 1)
        monkeypatch.setattr(encode, "COARSE_BINS", 7)
        monkeypatch.setattr(encode, "FINE_BINS", (24, 24))
        monkeypatch.setattr(counting, "ROWS_PER_JOINT_CELL", 1)
        monkeypatch.setattr(refine, "SORTED_AT_ONCE", 20)
        monkeypatch.setattr(binned_search, "DENSE_CATEGORIES", 4)
        monkeypatch.setattr(binned_search, "TABLE_CELLS", 400)
        monkeypatch.setattr(sorted_search, "BLOCK_VALUES", 256)

    return switch_on
