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


def to_numpy(values: pa.Array | pa.ChunkedArray, missing: int = 0) -> Array:
    """Without a copy where there is one chunk and no null."""
    if values.type == pa.bool_():
        return to_numpy(values.cast(pa.uint8())).view(bool)
    if len(chunks := stored_values(values)) == 1 and not values.null_count:
        return chunks[0]
    # NumPy asks for huge pages, which are filled in a fraction of the time of Arrow's.
    joined = np.concatenate(chunks)
    if values.null_count:
        joined[to_numpy(values.is_null()).nonzero()[0]] = missing
    return joined


def stored_values(values: pa.Array | pa.ChunkedArray) -> list[Array]:
    """Each chunk's numbers where they lie. A null holds anything."""
    dtype = np.from_dlpack(pa.nulls(0, values.type)).dtype
    return [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        for chunk in (values.chunks if isinstance(values, pa.ChunkedArray) else [values])
        if len(chunk)
    ] or [np.zeros(0, dtype)]
