"""The sizes at which the builder changes its method. They decide its speed, never its trees."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    ranked_rows: int = 1 << 17
    """Up to this many rows, each value is given its rank, so that any node can be sorted."""
    part_rows: int = 1 << 19
    """Rows in memory are cut into partitions of about this size, one at a time to a thread."""
    batch_rows: int = 1 << 17
    """Small nodes are finished apart, in batches of about this many rows."""
    shallow_levels: int = 8
    """A node with no more levels to grow is not worth moving."""
    sorted_rows: int = 300
    """A node of two classes with fewer rows is quicker to sort than to count by bin."""
    block_values: int = 1 << 18
    """One NumPy call takes about this many values: enough for threads, few enough for the cache."""
    threaded_values: int = 1 << 18
    """For fewer, waking a second thread costs more than it saves."""
    fine_bins: int = 1 << 14
    least_bins: int = 32
    bins_per_root: float = 2.0
    """A node of n rows is counted in about this many bins × √n for each feature."""
    table_cells: int = 1 << 22
    """The most cells in one count table, and a quarter of those kept for subtraction."""
    fetched_values: int = 1 << 20
    dense_categories: int = 256
    """A feature with more is counted by the categories that occur."""
    dense_classes: int = 5
    """With more, a sweep updates one class's term for each row, and keeps no total per class."""


TUNING = Tuning()
