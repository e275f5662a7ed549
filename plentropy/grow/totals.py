"""From entries to count tables."""

from __future__ import annotations

from itertools import pairwise, product

import polars as pl

from plentropy._core.series import starts_of_runs
from plentropy.measures.histogram import count_by, histogram

SLICED_ROWS = 1_000
"""From this many rows per node and class, summing slices is quicker than a group-by."""
SLICED_CLASSES = 12


def weight_of(entries: pl.DataFrame) -> pl.Series | None:
    """Each entry's weight, or None if all are 1."""
    names = entries.columns
    return entries["weight"] if "weight" in names else entries["rows"] if "rows" in names else None


def measures_of(
    entries: pl.DataFrame, centres: pl.Series | None, *, squares: bool = False
) -> dict[str, pl.Series]:
    """What each entry adds to a tally. Regression targets are centred on their node's mean."""
    measures = {name: entries[name] for name in entries.columns if name in ("rows", "weight")}
    if centres is not None:
        residual = entries["target"] - centres[entries["slot"]]
        weight = weight_of(entries)
        measures["amount"] = residual if weight is None else residual * weight
        if squares:
            measures["squares"] = measures["amount"] * residual
    return measures


def class_histogram(
    position: pl.Series,
    length: int,
    target: pl.Series,
    measures: dict[str, pl.Series],
    classes: int,
) -> pl.DataFrame:
    """Count by class and position, in the form that `as_tally` takes."""
    keys = target.cast(pl.UInt32) * length + position if classes else position
    return histogram(keys, length * max(1, classes), measures)


def count_slots(
    entries: pl.DataFrame, measures: dict[str, pl.Series], classes: int
) -> pl.DataFrame:
    """Count by slot and class."""
    slot, width = entries["slot"], max(1, classes)
    starts = starts_of_runs(slot)
    if len(starts) * width * SLICED_ROWS > entries.height or classes > SLICED_CLASSES:
        keys = slot.cast(pl.UInt64) if len(slot) and (slot[-1] + 1) * width >= 2**32 else slot
        if classes:
            keys = keys * classes + entries["target"].cast(keys.dtype)
        return count_by(keys, measures)
    sums = []
    for (start, end), label in product(pairwise(starts), range(width)):
        own = {name: each.slice(start, end - start) for name, each in measures.items()}
        rows: float = end - start
        if classes:
            members = entries["target"].slice(start, end - start) == label
            own, rows = {name: each.filter(members) for name, each in own.items()}, members.sum()
        totals = {name: each.sum() for name, each in own.items()}
        sums.append({"key": slot[start] * width + label, "rows": rows, **totals})
    return pl.DataFrame(sums, {"key": pl.UInt64} | dict.fromkeys([*measures, "rows"], pl.Float64))
