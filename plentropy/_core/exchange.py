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
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    if len(chunks) == 1 and not values.null_count:
        return np.from_dlpack(chunks[0])
    # NumPy asks for huge pages, which are filled in a fraction of the time of Arrow's.
    joined, start = np.empty(len(values), np.from_dlpack(pa.nulls(0, values.type)).dtype), 0
    for chunk in filter(len, chunks):
        own, start = joined[start : start + len(chunk)], start + len(chunk)
        own[:] = np.frombuffer(chunk.buffers()[1], own.dtype, len(own), chunk.offset * own.itemsize)
        if chunk.null_count:
            own[to_numpy(chunk.is_null()).nonzero()[0]] = missing
    return joined
