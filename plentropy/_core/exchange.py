"""Numbers between NumPy and Arrow. pyarrow's own conversions import pandas, which is slow."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from plentropy._core.arrays import Array


def to_arrow(values: Array) -> pa.Array:
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(values: pa.Array | pa.ChunkedArray, missing: float = 0) -> Array:
    """Without a copy where there is one chunk and no null."""
    if values.type == pa.bool_():
        return to_numpy(values.cast(pa.uint8())).view(bool)
    if values.null_count:
        values = values.fill_null(to_arrow(np.array([missing])).cast(values.type)[0])
    if isinstance(values, pa.ChunkedArray):
        chunks = values.chunks or [pa.nulls(0, values.type)]
        values = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    return np.from_dlpack(values)
