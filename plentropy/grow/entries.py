"""Entries: which rows sit in which nodes. A row may sit in several, a fraction in each.

Entries are a frame sorted by "slot", the node's number within its level. "row" points into the
partition's columns; "target" is a class's position or a number. "rows" is how many rows the entry
stands for, 1 if absent. "weight" is the entry's whole weight, equal to "rows" if absent. The sorted
search adds "was", the entry's position at the level above.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from plentropy._core.limits import MAX_FRACTIONS
from plentropy._core.series import (
    filled,
    indices,
    ordering,
    replaced,
    stacked,
    taken,
    where,
)
from plentropy.errors import LimitError

SLICED_ROWS = 4_000
"""Nodes this large on average are quicker to slice out than to mask."""


def spans(entries: pl.DataFrame, slots: Sequence[int]) -> tuple[pl.Series, pl.Series]:
    """Where each slot's entries start and end."""
    slot = entries["slot"]
    wanted = pl.Series(slots, dtype=slot.dtype)
    bounds = slot.search_sorted(stacked([wanted, wanted + 1]))
    return bounds.slice(0, len(slots)), bounds.slice(len(slots))


def select(entries: pl.DataFrame, slots: Sequence[int]) -> pl.DataFrame:
    """Keep the entries of the ascending `slots`, renumbered from 0."""
    slot = entries["slot"]
    if entries.is_empty() or (slots[-1] == len(slots) - 1 and slot[-1] <= slots[-1]):
        return entries if slot.dtype == pl.UInt32 else entries.cast({"slot": pl.UInt32})
    starts, ends = spans(entries, slots)
    if len(slots) * SLICED_ROWS < entries.height:
        lengths = (ends - starts).to_list()
        sliced = pl.concat([entries.slice(at, n) for at, n in zip(starts, lengths, strict=True)])
        numbered = stacked([filled(number, n, pl.UInt32) for number, n in enumerate(lengths)])
        return replaced(sliced, slot=numbered).rechunk()
    present = where(ends > starts)
    run = slot.rle_id()
    numbers = filled(len(slots), run[-1] + 1, pl.UInt32).scatter(run[starts[present]], present)
    renumbered = numbers[run]
    kept = where(renumbered < len(slots))
    return taken(entries, kept, slot=renumbered[kept])


def with_rows(entries: pl.DataFrame) -> pl.DataFrame:
    """Spell out the column "rows" where it is absent."""
    if "rows" in entries.columns:
        return entries
    return replaced(entries, rows=filled(1.0, entries.height, pl.Float64))


def descend(entries: pl.DataFrame, branch: pl.Series, parents: int) -> pl.DataFrame:
    """Move each entry to its child, whose slot is branch × parents + the parent's slot."""
    if branch.dtype == pl.Boolean:
        stays = ~branch
        halves = {each.name: [each.filter(stays), each.filter(branch)] for each in entries}
        halves["slot"][1] += parents
        return pl.DataFrame({name: stacked(both) for name, both in halves.items()})
    slot = branch.cast(pl.UInt64) * parents + entries["slot"].cast(pl.UInt64)
    return _in_slot_order(replaced(entries, slot=slot))


def _in_slot_order(entries: pl.DataFrame) -> pl.DataFrame:
    return taken(entries, ordering(entries["slot"]))


def spread(entries: pl.DataFrame, parents: int, shares: pl.DataFrame) -> pl.DataFrame:
    """Divide the entries of branch 0, which lack the feature, by `shares`: slot, child, share."""
    entries = with_rows(entries)
    lacking = int((entries["slot"] < parents).sum())
    missing, known = entries.head(lacking), entries.slice(lacking)
    first = shares["slot"].search_sorted(missing["slot"], "left")
    end = shares["slot"].search_sorted(missing["slot"], "right")
    if (end - first).cast(pl.UInt64).sum() > MAX_FRACTIONS:
        raise LimitError(
            f"Missing values would be spread into more than {MAX_FRACTIONS:,} fractions of rows. "
            "Use algorithm='cart', or exclude the columns that have many categories and gaps."
        )
    pairs = pl.select(entry=indices(lacking), share=pl.int_ranges(first, end, dtype=pl.UInt32))
    pairs = pairs.explode("share")
    missing, shares = missing[pairs["entry"]], shares[pairs["share"]]
    scaled = {n: missing[n] * shares["share"] for n in ("rows", "weight") if n in missing.columns}
    pieces = replaced(missing, slot=shares["child"], **scaled)
    return _in_slot_order(pl.concat([known, pieces], rechunk=True))
