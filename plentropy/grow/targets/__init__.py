"""What is predicted. A `Target` owns its statistics, their cost, bounds, answers and losses."""

from __future__ import annotations

from plentropy.grow.dataset.options import Options
from plentropy.grow.targets.base import NodeStats, Sample, Target, Totals
from plentropy.grow.targets.classes import Classes
from plentropy.grow.targets.poisson import Counts
from plentropy.grow.targets.squared_error import Numbers

__all__ = ["NodeStats", "Sample", "Target", "Totals", "target_for"]


def target_for(
    options: Options,
    numeric: bool,
    classes: int = 1,
    class_weights: list[float] | None = None,
    scale: float = 1.0,
    rows: float = 0.0,
) -> Target:
    """`scale` has been applied to the weight column, if there is one."""
    if numeric:
        return Counts(options) if options.criterion == "poisson" else Numbers(options)
    return Classes(options, classes, class_weights, 1.0 if options.weight else scale, rows)
