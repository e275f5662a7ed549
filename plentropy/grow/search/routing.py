"""Sending one partition's entries down to the children of their nodes."""

from __future__ import annotations

import copy

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, bounds_of, run_lengths, run_numbers
from plentropy.grow.dataset.encode import Part
from plentropy.grow.dataset.entries import BRANCHES, Entries, address_of, pieces
from plentropy.grow.splits import Splits

DENSE_MEMBERS = 1 << 24


def route(
    part: Part,
    nodes: Ints,
    addresses: Ints,
    splits: Splits,
    ordered: Flags,
    multiway: bool,
    kept: Ints,
    subsets: Subsets | None,
) -> Ints:
    """Replace the entries by those of the children and of the `kept` nodes. Return the children.

    Splits on `ordered` features come first. If the part has a state, it lists the entries of the
    finished leaves.
    """
    entries = part.entries.select(addresses)
    lengths, bins = entries.lengths, part.bins_at(splits.feature, entries)
    cuts, end = int(ordered.sum()), entries.bounds[ordered.sum()]
    above = np.empty(len(bins), bool)
    above[:end] = _above(part, entries, bins[:end], splits[:cuts])
    if multiway:
        branch = np.append(above[:end].view(np.uint8) + (bins[:end] > 0), bins[end:])
        children = Entries.grouped(
            address_of(nodes, 0).repeat(lengths) + branch, entries.rows, entries.shares
        )
    else:
        if subsets:
            above[end:] = subsets.goes_right(bins[end:], lengths[cuts:])
        sides = (~above).nonzero()[0], above.nonzero()[0]
        order = np.concatenate(sides)
        children = Entries(
            np.append(address_of(nodes, 0), address_of(nodes, 1)),
            np.append(
                sides[0].searchsorted(entries.bounds[:-1]),
                sides[1].searchsorted(entries.bounds) + len(sides[0]),
            ),
            entries.rows.take(order),
            None if entries.shares is None else entries.shares.take(order),
        )
    if part.state is not None:
        done = np.setdiff1d(part.entries.addresses, np.append(addresses, kept), assume_unique=True)
        part.state = (
            [*part.state, copy.deepcopy(part.entries.select(done))] if len(done) else part.state
        )
    part.entries = Entries.joined(
        [children, part.entries.select(kept)] if len(kept) else [children]
    )
    return children.addresses[children.lengths > 0]


def _above(part: Part, entries: Entries, bins: Array, splits: Splits) -> Flags:
    """Bins decide for most rows, so that few of the much wider values need be read."""
    lengths = entries.lengths[: len(splits)]
    last = splits.bin.astype(bins.dtype).repeat(lengths)
    above: Flags = bins > last
    if splits.inside.any():
        at = ((bins == last) & splits.inside.repeat(lengths)).nonzero()[0]
        node = run_numbers(at.searchsorted(entries.bounds))
        above[at] = (
            part.keys(splits.feature[node], entries.rows.take(at), bins.take(at))
            > splits.lower[node]
        )
    if not splits.missing_left.all():
        above |= (bins == 0) & ~splits.missing_left.repeat(lengths)
    return above


class Subsets:
    """The categories that go right in some splits, numbered end to end."""

    def __init__(self, members: Array) -> None:
        self.starts = bounds_of([(each[-1] >> 1) + 1 for each in members])
        listed = np.concatenate(members)
        keys = (listed >> 1) + self.starts[:-1].repeat([len(each) for each in members])
        self.right = keys.compress(listed & 1 == 1)
        if self.starts[-1] <= DENSE_MEMBERS:
            right, self.right = self.right, np.zeros(self.starts[-1], bool)
            self.right[right] = True

    def goes_right(self, codes: Array, lengths: Ints) -> Flags:
        keys = self.starts[:-1].repeat(lengths) + codes
        return self.right.take(keys) if self.right.dtype == bool else np.isin(keys, self.right)


def spread(part: Part, lacking: Ints, children: Ints, shares: Floats) -> None:
    """Divide the entries at the addresses `lacking` among their siblings, by `shares`."""
    entries, moved = part.entries, part.entries.select(lacking)
    rest = entries.select(np.setdiff1d(entries.addresses, lacking))
    piece, branch = pieces((lacking // BRANCHES).repeat(moved.lengths), children // BRANCHES)
    own = None
    if entries.shares is not None or (shares < 1).any():
        own = np.append(
            np.ones(len(rest.rows)) if rest.shares is None else rest.shares,
            shares[branch] if moved.shares is None else moved.shares[piece] * shares[branch],
        )
    addresses = np.append(rest.addresses.repeat(run_lengths(rest.bounds)), children[branch])
    part.entries = Entries.grouped(addresses, np.append(rest.rows, moved.rows[piece]), own)
