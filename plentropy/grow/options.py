"""The options of a fit, checked before any data is read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from plentropy.errors import OptionError, require_choice, require_whole

CRITERIA_OF = {
    "cart": ("entropy", "gini", "squared_error"),
    "id3": ("entropy", "gini", "gain_ratio"),
    "c45": ("gain_ratio",),
}
LEAST_LIMITS = {"max_depth": 0, "min_samples_leaf": 1, "min_samples_split": 2, "max_leaves": 1}
PRUNINGS = ("auto", "none", "cv", "pre", "post")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `plentropy.fit`."""

    algorithm: str = "cart"
    criterion: str | None = None
    features: str | Sequence[str] | None = None
    exclude: str | Sequence[str] | None = None
    weight: str | None = None
    count: str | None = None
    class_weight: str | Mapping[Any, float] | None = None
    task: str | None = None
    max_depth: int | None = None
    min_samples_leaf: int | None = None
    min_samples_split: int | None = None
    max_leaves: int | None = None
    min_gain: float = 0.0
    monotone: Mapping[str, int] | None = None
    over: str | Sequence[str] | None = None
    prune: str = "auto"
    confidence: float = 0.25
    folds: int = 10
    one_se: bool = False
    fuse: bool = True

    def __post_init__(self) -> None:
        require_choice("algorithm", self.algorithm, tuple(CRITERIA_OF))
        require_choice("prune", self.prune, PRUNINGS)
        if self.criterion is not None:
            choices = CRITERIA_OF[self.algorithm]
            require_choice(f"criterion for {self.algorithm}", self.criterion, choices)
        if self.task is not None:
            require_choice("task", self.task, ("classification", "regression"))
        for name, least in LEAST_LIMITS.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), least)
        require_whole("folds", self.folds, 2)
        if not (isinstance(self.min_gain, Real) and self.min_gain >= 0):
            raise OptionError(f"min_gain must be a number, 0 or more, not {self.min_gain!r}.")
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            raise OptionError(f"confidence must lie between 0 and 1, not {self.confidence!r}.")
        if self.one_se and self.prune != "cv":
            raise OptionError("one_se belongs to cross-validation: add prune='cv'.")
        self._check_monotone()
        self._check_class_weight()

    def _check_monotone(self) -> None:
        if self.monotone is None:
            return
        if not isinstance(self.monotone, Mapping):
            raise OptionError("monotone must map columns to 1 or -1, as in {'income': 1}.")
        if self.monotone and self.algorithm != "cart":
            raise OptionError("monotone needs algorithm='cart'.")
        for name, direction in self.monotone.items():
            require_choice(f"monotone[{name!r}]", direction, (1, -1))

    def _check_class_weight(self) -> None:
        if not isinstance(self.class_weight, Mapping):
            require_choice("class_weight, if not a mapping,", self.class_weight, (None, "balanced"))
            return
        for label, weight in self.class_weight.items():
            if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
                raise OptionError(
                    f"class_weight[{label!r}] must be a positive number, not {weight!r}. "
                    "To drop a class, filter its rows out."
                )
