"""Quantiles of Student's t distribution."""

from __future__ import annotations

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from plentropy._core.arrays import Floats

EXPANDED = 60
"""From this many degrees of freedom, the series in their inverse is good to nine digits."""


def t_quantile(level: float, freedom: Floats) -> Floats:
    """For a level above a half. Degrees of freedom are rounded; NaN where there are none."""
    z, whole = NormalDist().inv_cdf(level), np.nan_to_num(np.rint(freedom))
    # Abramowitz and Stegun, 26.7.5.
    series = [
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (z**3 + z) / 4,
        z,
    ]
    quantile: Floats = np.polyval(series, 1 / np.maximum(whole, 1))
    for each in np.unique(whole[whole < EXPANDED]).astype(int).tolist():
        quantile[whole == each] = _by_bisection(level, each) if each > 0 else math.nan
    return quantile


@cache
def _by_bisection(level: float, freedom: int) -> float:
    """In the angle atan(t / √freedom), the density is a power of its cosine."""

    def mass(angle: float) -> float:
        area = math.sin(angle) if freedom % 2 == 0 else angle
        for power in range(3 - freedom % 2, freedom, 2):
            area = (math.cos(angle) ** (power - 1) * math.sin(angle) + (power - 1) * area) / power
        return area

    low, high, wanted = 0.0, math.pi / 2, (2 * level - 1) * mass(math.pi / 2)
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if mass(middle) < wanted else (low, middle)
    return math.sqrt(freedom) * math.tan(low)
