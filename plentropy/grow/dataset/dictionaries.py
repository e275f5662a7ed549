"""Dictionary encoding, with a short cut for the commonest case: a few short strings.

Arrow's string view is 16 bytes: the length, and then up to 12 bytes of text, padded with zeros. So
a short string is two integers, which NumPy hashes and compares faster than Arrow hashes the text.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plentropy._core.arrays import Array
from plentropy._core.exchange import to_numpy

INLINE_BYTES = 12
SAMPLE, BLOCK = 1 << 13, 1 << 16
MOST_KNOWN, HASH_BITS = 1_000, 16
_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


def dictionary_encoded(values: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Each value's code, which is any for a null, and the values that the codes stand for."""
    if values.type == pa.string_view() and len(values) > SAMPLE * values.num_chunks:
        # Not `unique`, which turns a null string view into an empty string.
        known = pc.dictionary_encode(values.slice(0, SAMPLE).combine_chunks()).dictionary
        if 0 < len(known) <= MOST_KNOWN and _is_short(_views(known)).all():
            return _by_views(values, known)
    codes, dictionary = _by_arrow(values)
    if len(dictionary) <= SAMPLE:
        return codes, dictionary
    # Sorted here, beside the work on other columns, a long dictionary need not be hashed again.
    order, places = pc.sort_indices(dictionary), np.empty(len(dictionary), np.int32)
    places[to_numpy(order).view(np.intp)] = np.arange(len(places))
    return places.take(codes), dictionary.take(order)


def _by_arrow(values: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    coded = pc.dictionary_encode(values)
    # Each chunk's dictionary is the whole column's.
    dictionary = coded.chunk(0).dictionary if coded.num_chunks else pa.nulls(0, values.type)
    if values.type == pa.string_view():
        dictionary = dictionary.cast(pa.large_string())
    codes = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32())
    return to_numpy(codes), dictionary


def _by_views(values: pa.ChunkedArray, known: pa.Array) -> tuple[Array, pa.Array]:
    """Guess each code from a hash and check it. Arrow encodes the values that fail the check."""
    own, table = _views(known), np.zeros(1 << HASH_BITS, np.uint16)
    table[_hashed(own)[::-1]] = np.arange(len(own))[::-1]
    codes, strays, stray_rows, start = np.empty(len(values), np.uint16), [known], [], 0
    for chunk in filter(len, values.chunks):
        views, is_stray = _views(chunk), np.empty(len(chunk), bool)
        for first in range(0, len(chunk), BLOCK):
            block = views[first : first + BLOCK]
            guess = codes[start + first : start + first + len(block)]
            table.take(_hashed(block), out=guess, mode="clip")
            differs = (own.take(guess, axis=0) != block).view(np.uint16).ravel()
            np.not_equal(differs, 0, out=is_stray[first : first + BLOCK])
        if chunk.null_count:
            is_stray &= to_numpy(chunk.is_valid())
        rows = is_stray.nonzero()[0]
        buffers = [None, pa.py_buffer(views.take(rows, axis=0)), *chunk.buffers()[2:]]
        strays.append(pa.Array.from_buffers(chunk.type, len(rows), buffers))
        stray_rows.append(rows + start)
        start += len(chunk)
    others, dictionary = _by_arrow(pa.chunked_array(strays))
    codes = codes if len(dictionary) <= 1 << 16 else codes.astype(np.int32)
    codes[np.concatenate(stray_rows)] = others[len(known) :]
    return codes, dictionary


def _views(values: pa.Array) -> Array:
    words = np.frombuffer(values.buffers()[1], np.uint64, 2 * len(values), 16 * values.offset)
    return words.reshape(-1, 2)


def _is_short(views: Array) -> Array:
    return views.view(np.uint32)[:, 0] <= INLINE_BYTES


def _hashed(views: Array) -> Array:
    mixed: Array = views[:, 0] * _FACTORS[0]
    mixed += views[:, 1] * _FACTORS[1]
    mixed >>= np.uint64(64 - HASH_BITS)
    return mixed.view(np.intp)
