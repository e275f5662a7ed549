"""ID3: a branch for each category, and rows with a missing value spread over the branches."""

from __future__ import annotations

from plentropy.grow.algorithms.base import Algorithm, Facts, gain_ratio
from plentropy.measures.formulas import TIE, Values


class Id3(Algorithm):
    multiway = True


class RatioId3(Id3):
    """Each feature offers its cut of most gain, and the features compete on gain ratio."""

    compares_gains = False

    def score_tolerance(self, fact: Facts) -> Values:
        return TIE

    def score(self, fact: Facts, gain: Values) -> Values:
        return gain_ratio(fact, gain)
