"""The cuts of least cost under limits on the number and weight of bins, by dynamic programming.

A feature of up to GRID values is searched whole. A longer one is searched on a grid, and then on
finer and finer grids around the cuts that were found, down to single values.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plentropy._core.arrays import Floats, Ints
from plentropy.features.bins.tallies import Tally
from plentropy.measures.formulas import ENTROPY, TIE, TINY, summed

GRID = 256
TRIFLE = 1e-11


class Limits(NamedTuple):
    most_bins: int
    least_weight: float


def optimal_cuts(tally: Tally, limits: Limits, direction: int = 0) -> list[int]:
    """With a `direction`, the rate of the last label rises (1) or falls (-1) from bin to bin."""
    if tally.places < 2:
        return []
    grid = _first_grid(tally)
    chosen = _best_on(grid, tally, limits, direction)
    cuts, low, high = grid[chosen], grid[chosen - 1], grid[chosen + 1]
    steps = max(2, GRID // (4 * max(1, len(cuts))))
    reach = np.maximum(cuts - low, high - cuts)
    while len(cuts) and reach.max() > 1:
        reach = -(-reach // steps)
        near = cuts[:, None] + reach[:, None] * np.arange(-steps, steps + 1)
        grid = np.unique([0, *near.clip(0, tally.places).flat, tally.places])
        found = grid[_best_on(grid, tally, limits, direction)]
        cuts, reach = found, reach[np.abs(found[:, None] - cuts).argmin(axis=1)]
    return list(cuts.tolist())


def _first_grid(tally: Tally) -> Ints:
    """Half follows the rows, and half gives each class an equal say, or follows large targets."""
    if tally.places <= GRID:
        return np.arange(tally.places + 1)
    cells = tally.cells
    say = cells.squares
    if tally.criterion is ENTROPY:
        say = cells.total / np.bincount(cells.label, cells.total)[cells.label]
    running = say.cumsum()
    shares = np.linspace(0, 1, GRID // 2, endpoint=False)
    by_rows = tally.weight.searchsorted(shares * tally.weight[-1] * (1 - TIE))
    by_say = tally.place[
        running.searchsorted(shares * running[-1] * (1 - TIE), "right").clip(0, len(say) - 1)
    ]
    # The cuts on both sides of a value that holds several steps of the grid.
    heavy = by_rows[1:][by_rows[1:] == by_rows[:-1]] - 1
    return np.unique([0, *by_rows, *by_say, *heavy, tally.places])


def _best_on(grid: Ints, tally: Tally, limits: Limits, direction: int) -> Ints:
    """The best cuts, as positions in the grid. Arrays here are [start, stop] of a bin."""
    totals, running = tally.totals(grid), tally.weight[grid]
    weight = running - running[:, None]
    is_allowed = weight >= max(limits.least_weight * (1 - TIE), TINY)
    weight[~is_allowed] = 1.0
    terms = summed(tally.criterion.term(each - each[:, None]) for each in totals)
    costs = np.where(is_allowed, tally.criterion.cost(weight, terms), np.inf)
    if not is_allowed[0, -1]:
        return np.zeros(0, np.intp)
    # Each bin costs a trifle, so that a cut which tells nothing is not made.
    scale = tally.weight[-1] if tally.criterion is ENTROPY else tally.cells.squares.sum()
    costs += TRIFLE * scale + TINY
    rates = (totals[-1] - totals[-1][:, None]) / weight * direction
    steps = _Steps(rates if direction else None)

    # What it costs at least to reach each bin's start, through 0, 1, 2, ... bins.
    reached: list[Floats] = [np.where(grid == 0, 0.0, np.inf)[:, None]]
    best = [costs[0, -1]]
    while len(reached) < limits.most_bins and np.isfinite(ends := reached[-1] + costs).any():
        reached.append(steps.least_before(ends))
        best.append((reached[-1] + costs)[:, -1].min())
    cuts, stop, ceiling = [], len(grid) - 1, np.inf
    for earlier in reversed(reached[: int(np.argmin(best)) + 1]):
        ways = np.where(rates[:, stop] < ceiling, (earlier + costs)[:, stop], np.inf)
        start = int(ways.argmin())
        cuts.append(start)
        stop, ceiling = start, rates[start, stop] if direction else np.inf
    return np.array(cuts[-2::-1], np.intp)


class _Steps:
    """Which bins may come before which: any, or only those of a lower rate."""

    def __init__(self, rates: Floats | None) -> None:
        self._rates = rates
        if rates is not None:
            self._order = rates.T.argsort(axis=1)
            ending = np.take_along_axis(rates.T, self._order, axis=1)
            self._lower = np.array([a.searchsorted(b) for a, b in zip(ending, rates, strict=True)])

    def least_before(self, ends: Floats) -> Floats:
        """For each bin, the least of `ends` among the bins that may come just before it."""
        if self._rates is None:
            least: Floats = ends.min(axis=0)[:, None]
            return least
        so_far = np.minimum.accumulate(np.take_along_axis(ends.T, self._order, axis=1), axis=1)
        padded = np.pad(so_far, ((0, 0), (1, 0)), constant_values=np.inf)
        return np.take_along_axis(padded, self._lower, axis=1)
