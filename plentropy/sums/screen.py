"""A quick estimate of what each feature could gain in each leaf.

Every split of a sum changes the residuals in all the other trees, so no count stays true for long,
and an exact search of every leaf at every step would be slow. The screen says where to search. It
cuts each number into a few coarse bins, and packs several features into one code, so that one pass
over a leaf's rows counts them all. Residual and curvature ride together as a complex number.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, run_numbers
from plentropy.grow.dataset.dataset import Dataset
from plentropy.measures.formulas import TINY

COARSE_BINS = 25
"""For a number, with the one for missing values. Three such features fill a pack."""
PACK_CELLS = 1 << 14
"""More would not stay in the processor's cache. Rarer categories than so many share one cell."""
ROWS_PER_CELL = 12
OPEN_PACKS = 128
"""A feature looks for room in so many, which keeps packing linear in the features."""
BLOCK_VALUES = 1 << 15


class Estimates(NamedTuple):
    """A row for each leaf, and a column for each of the problem's candidates."""

    gain: Floats
    filled: Ints
    """How many bins or categories hold rows."""


class _Pack(NamedTuple):
    places: list[int]
    """Of its features, among the candidates."""
    sizes: list[int]
    codes: Array


class Screen:
    def __init__(self, dataset: Dataset, ridge: float) -> None:
        """The dataset must be ranked, so that the bins follow from the values alone."""
        problem, part, self.ridge = dataset.problem, dataset.part, ridge
        features = problem.candidates
        self.ordered = problem.ordered[features]
        self.directions = None if problem.directions is None else problem.directions[features]
        coarse = [
            _coarse_bins(np.bincount(part.bins[at], part.outcome.rows), problem.ordered[at])
            for at in features
        ]
        self.sizes = np.array([max(2, each.max() + 1) for each in coarse])
        self.packs: list[_Pack] = []
        room = min(PACK_CELLS, len(part.outcome.y) // ROWS_PER_CELL)
        for place in np.argsort(-self.sizes, kind="stable").tolist():
            size, codes = int(self.sizes[place]), coarse[place].take(part.bins[features[place]])
            recent = self.packs[-OPEN_PACKS:]
            pack = next((each for each in recent if math.prod(each.sizes) * size <= room), None)
            if pack is None:
                self.packs.append(_Pack([place], [size], codes))
            else:
                pack.places.append(place)
                pack.sizes.append(size)
                pack.codes[:] = pack.codes * size + codes
        self.cells = sum(math.prod(pack.sizes) for pack in self.packs)

    def with_packmates(self, wanted: Flags) -> Flags:
        """By candidate, those that are counted for free along with the `wanted` ones."""
        found = np.zeros(len(wanted), bool)
        for pack in self.packs:
            found[pack.places] = wanted[pack.places].any()
        return found

    def estimates(
        self, rows: Ints | None, bounds: Ints, pairs: Array, least: Floats, wanted: Flags
    ) -> Estimates:
        """For some leaves, whose `rows` and `pairs` lie within `bounds`. None is every row.

        `least` is the least share of a leaf that a side may take. Only packs that hold a `wanted`
        candidate are counted.
        """
        leaves, narrow = len(bounds) - 1, self.sizes <= COARSE_BINS
        table = np.zeros((leaves, len(narrow), COARSE_BINS), complex)
        gain, filled = np.zeros(table.shape[:2]), np.zeros(table.shape[:2], np.intp)
        leaf = run_numbers(bounds) if leaves > 1 else None

        # Not in threads: `add.at` holds the interpreter's lock, so they would only take turns.
        for pack in (pack for pack in self.packs if wanted[pack.places].any()):
            sums = _counted(pack, rows, leaf, leaves, pairs)
            for place, size in zip(pack.places, pack.sizes, strict=True):
                sums = sums.reshape(leaves, size, -1)
                if narrow[place]:
                    table[:, place, :size] = sums.sum(axis=2)
                else:
                    own = [place]
                    gain[:, own], filled[:, own] = self._best(sums.sum(axis=2)[:, None], own, least)
                sums = sums.sum(axis=1)
        for kind in (narrow & self.ordered, narrow & ~self.ordered):
            if own := (kind & wanted).nonzero()[0].tolist():
                cells = table[:, own, : self.sizes[own].max()]
                gain[:, own], filled[:, own] = self._best(cells, own, least)
        return Estimates(gain, filled)

    def _best(self, table: Array, places: list[int], least: Floats) -> Estimates:
        """From sums as [leaf, feature, bin], for features that are all ordered or all not."""
        filled, is_ordered = np.count_nonzero(table.imag, axis=2), self.ordered[places[0]]
        if not is_ordered:
            order = np.argsort(table.real / (table.imag + TINY), axis=2)
            table = np.take_along_axis(table, order, axis=2)
        left = table.cumsum(axis=2)
        whole, missing = left[..., -1:], table[..., :1]
        if is_ordered and missing.any():
            left = np.concatenate([left, left - missing], axis=2)
        right = whole - left
        gain = self._term(left) + self._term(right) - self._term(whole)
        lighter = np.minimum(left.imag, right.imag)
        allowed: Flags = lighter > whole.imag * least[:, None, None]
        if is_ordered and self.directions is not None:
            rise = right.real * left.imag - left.real * right.imag
            allowed[..., 1:] &= (rise * self.directions[places, None] >= 0)[..., 1:]
        return Estimates(np.where(allowed, gain, 0.0).max(axis=2), filled)

    def _term(self, sums: Array) -> Floats:
        term: Floats = sums.real**2 / (sums.imag + (self.ridge + TINY))
        return term


def _coarse_bins(counts: Array, is_ordered: bool) -> Array:
    """For each bin of a feature, its coarse one. Missing values stay alone in bin 0."""
    known = counts[1:]
    if not is_ordered:
        ranks = np.minimum(np.argsort(-known, kind="stable").argsort(), PACK_CELLS - 2)
    elif np.count_nonzero(known) < COARSE_BINS:
        ranks = np.maximum((known > 0).cumsum() - 1, 0)
    else:
        # Bins narrow toward both ends, where a few rows can make the purest side.
        below = np.minimum((known.cumsum() - known / 2) / known.sum(), 1.0)
        ranks = np.arcsin(np.sqrt(below)) * ((COARSE_BINS - 1 - 1e-6) / (np.pi / 2))
    return np.append(0, ranks + 1).astype(np.uint16)


def _counted(pack: _Pack, rows: Ints | None, leaf: Ints | None, leaves: int, pairs: Array) -> Array:
    cells = math.prod(pack.sizes)
    sums = np.zeros(leaves * cells, complex)
    for first in range(0, len(pairs), BLOCK_VALUES):
        some = slice(first, first + BLOCK_VALUES)
        codes = pack.codes[some] if rows is None else pack.codes.take(rows[some], mode="clip")
        np.add.at(sums, codes if leaf is None else leaf[some] * cells + codes, pairs[some])
    return sums
