"""A numeric column left in Arrow's chunks, since joining them would hold the data twice."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from plentropy._core.arrays import Array, Ints, bounds_of


class Chunks:
    """Acts as the array that they would join into, as far as the builder needs one."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays, self.bounds = arrays, bounds_of([len(each) for each in arrays]).tolist()
        self.nbytes = sum(each.nbytes for each in arrays)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.arrays[0] if len(self.arrays) == 1 else np.concatenate(self.arrays)

    def __getitem__(self, rows: slice) -> Chunks:
        start, stop, step = rows.indices(len(self))
        pieces = [
            array[max(start - first, (start - first) % step) : max(0, stop - first) : step]
            for array, first in zip(self.arrays, self.bounds, strict=False)
        ]
        return Chunks([each for each in pieces if len(each)] or pieces[:1])

    def take(self, rows: Ints) -> Array:
        if len(self.arrays) == 1 or len(rows) > len(self) // 8:
            return np.asarray(self).take(rows)
        taken = np.empty(len(rows), self.arrays[0].dtype)
        for array, (first, end) in zip(self.arrays, pairwise(self.bounds), strict=True):
            own = ((rows >= first) & (rows < end)).nonzero()[0]
            taken[own] = array.take(rows.take(own) - first)
        return taken
