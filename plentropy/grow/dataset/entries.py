"""Which rows sit in which nodes. A row with a missing value may sit in several, a share in each.

A node is named by its *address*, which follows from its parent and its branch. So each partition
can send its rows down without asking the others which children exist.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plentropy._core.arrays import (
    Array,
    Floats,
    Ints,
    bounds_of,
    ranges,
    run_bounds,
    run_lengths,
    stable_order,
)
from plentropy._core.limits import MAX_FRACTIONS
from plentropy.errors import LimitError

BRANCHES = 1 << 23
"""More than a split can have."""
LONG_RUN = 500
"""From about this length, a call for each run is quicker than arithmetic on positions."""


def address_of(parent: Ints, branch: Ints | int) -> Ints:
    return (parent + 1) * BRANCHES + branch


@dataclass
class Entries:
    """The entries of node `addresses[i]` lie from `bounds[i]` to `bounds[i + 1]`."""

    addresses: Ints
    bounds: Ints
    rows: Ints
    shares: Floats | None = None

    def __sizeof__(self) -> int:
        return self.rows.nbytes + (0 if self.shares is None else self.shares.nbytes)

    @classmethod
    def at_root(cls, height: int) -> Entries:
        return cls(np.zeros(1, np.intp), np.array([0, height]), np.arange(height))

    @classmethod
    def grouped(cls, addresses: Ints, rows: Ints, shares: Floats | None) -> Entries:
        """From an address for each entry."""
        order = stable_order(addresses)
        addresses = addresses.take(order)
        bounds = run_bounds(addresses)
        return cls(
            addresses[bounds[:-1]],
            bounds,
            rows.take(order),
            None if shares is None else shares.take(order),
        )

    @property
    def lengths(self) -> Ints:
        return run_lengths(self.bounds)

    def find(self, addresses: Ints) -> tuple[Ints, Ints]:
        """Each node's run and its length, which is 0 for a node that has no entries here."""
        if not len(self.addresses):
            return addresses * 0, addresses * 0
        order = self.addresses.argsort()
        runs = order.take(self.addresses.searchsorted(addresses, sorter=order), mode="clip")
        return runs, self.lengths.take(runs) * (self.addresses.take(runs) == addresses)

    def select(self, addresses: Ints) -> Entries:
        """Those of some nodes, in that order."""
        return self.runs(*self.find(addresses), addresses)

    def runs(self, runs: Ints, lengths: Ints, addresses: Ints) -> Entries:
        starts, bounds = self.bounds[runs], bounds_of(lengths)
        columns: list[Array] = [self.rows] if self.shares is None else [self.rows, self.shares]
        if len(runs) and (starts - starts[0] == bounds[:-1]).all():
            taken = [each[starts[0] : starts[0] + bounds[-1]] for each in columns]
        elif bounds[-1] > LONG_RUN * len(runs):
            spans = list(map(slice, starts.tolist(), (starts + lengths).tolist()))
            taken = [np.concatenate([each[span] for span in spans]) for each in columns]
        else:
            positions = ranges(starts, lengths)
            taken = [each.take(positions) for each in columns]
        return Entries(addresses, bounds, *taken)

    @classmethod
    def joined(cls, some: Sequence[Entries]) -> Entries:
        """Of different nodes. Empty runs go."""
        lengths = np.concatenate([each.lengths for each in some])
        addresses = np.concatenate([each.addresses for each in some])[lengths > 0]
        filled = [each for each in some if len(each.rows)] or some[:1]
        shares = None
        if any(each.shares is not None for each in filled):
            shares = np.concatenate(
                [np.ones(len(each.rows)) if each.shares is None else each.shares for each in filled]
            )
        rows = (
            filled[0].rows if len(filled) == 1 else np.concatenate([each.rows for each in filled])
        )
        return cls(addresses, bounds_of(lengths[lengths > 0]), rows, shares)


def pieces(parent: Ints, parents_of_branches: Ints) -> tuple[Ints, Array]:
    """Pair entries that lack a value with each branch of their node, which are sorted by node."""
    first = parents_of_branches.searchsorted(parent)
    branches = parents_of_branches.searchsorted(parent, "right") - first
    if branches.sum() > MAX_FRACTIONS:
        raise LimitError(
            f"Missing values would be spread into more than {MAX_FRACTIONS:,} fractions of rows. "
            "Use algorithm='cart', or exclude the columns that have many categories and gaps."
        )
    return np.arange(len(parent)).repeat(branches), ranges(first, branches)
