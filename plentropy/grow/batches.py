"""Taking neighbours together, as many as there is room for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence


def batch_ranges(sizes: Sequence[float], room: float) -> Iterator[range]:
    """The positions of each batch. An item larger than `room` is a batch by itself."""
    start, held = 0, 0.0
    for number, size in enumerate(sizes):
        if held and held + size > room:
            yield range(start, number)
            start, held = number, 0.0
        held += size
    if sizes:
        yield range(start, len(sizes))
