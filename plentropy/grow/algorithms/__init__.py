"""An `Algorithm` owns the kinds of split, missing values, the contest of features, and pruning."""

from __future__ import annotations

from plentropy.grow.algorithms.base import Algorithm, Facts
from plentropy.grow.algorithms.c45 import C45
from plentropy.grow.algorithms.cart import PatientCart, PayingCart
from plentropy.grow.algorithms.id3 import Id3, RatioId3
from plentropy.grow.dataset.options import Options
from plentropy.grow.targets import Target

__all__ = ["Algorithm", "Facts", "algorithm_for"]


def algorithm_for(options: Options, target: Target) -> Algorithm:
    kinds: dict[str, type[Algorithm]] = {
        "cart": PayingCart
        if options.prune == "auto"
        else PatientCart
        if options.risk == "log_loss"
        else Algorithm,
        "id3": RatioId3 if options.criterion == "gain_ratio" else Id3,
        "c45": C45,
    }
    return kinds[options.algorithm](options, target)
