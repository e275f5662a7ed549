"""A tree's tests, less those that cannot change an answer.

An *outcome* is an answer, or a `Choice` between further outcomes. Equal choices are one object, so
branches that agree, at any depth, are found by comparing their outcomes.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from plentropy.nodes.conditions import Condition
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST
from plentropy.sql.conditions import settled

Outcome: TypeAlias = "Choice | str | float"


@dataclass(eq=False)
class Choice:
    """Where each value of one feature leads."""

    feature: str
    dtype: pl.DataType
    arms: dict[Outcome, list[Condition]]
    """The tests of known values, which do not overlap."""
    rest: Outcome | None
    """For known values that pass none; None if there are no such values."""
    missing: Outcome | None
    """None if no row that gets here lacks the feature."""

    def __post_init__(self) -> None:
        every = (*self.arms, self.rest, self.missing)
        self.outcomes = list(dict.fromkeys(each for each in every if each is not None))
        second, deepest = sorted([0, *map(nesting, self.outcomes)])[-2:]
        self.nesting: int = max(deepest, second + 1)


def nesting(outcome: Outcome) -> int:
    """How deep CASE must nest, if rows for the deepest outcome fall through to the next WHEN."""
    return outcome.nesting if isinstance(outcome, Choice) else 0


class Choices:
    """Makes each distinct choice once."""

    def __init__(self) -> None:
        self._made: dict[object, Choice] = {}

    def between(
        self, branches: Iterable[tuple[Condition, Outcome]], rest: Outcome, missing: Outcome | None
    ) -> Outcome:
        """`branches` test one feature. Their shares of missing values are not read."""
        tested = []
        for test, outcome in branches:
            feature, dtype = test.feature, test.dtype
            if (constant := settled(test)) is None:
                tested.append((test._replace(missing_share=0.0), outcome))
            elif constant:
                rest = outcome
        covered = _take_every_value([test for test, _ in tested])
        if covered and len({outcome for _, outcome in tested}) == 1:
            rest, covered = tested[0][1], False
        arms: dict[Outcome, list[Condition]] = {}
        for test, outcome in tested:
            if covered or outcome != rest:
                arms.setdefault(outcome, []).append(test)
        if not arms and missing in (None, rest):
            return rest
        arms = {outcome: _merged(tests) for outcome, tests in arms.items()}
        made = Choice(feature, dtype, arms, None if covered else rest, missing)
        routes = frozenset((outcome, tuple(tests)) for outcome, tests in arms.items())
        return self._made.setdefault((feature, routes, made.rest, missing), made)


def _take_every_value(tests: list[Condition]) -> bool:
    if tests and isinstance(tests[0].dtype, pl.Boolean):
        return {"true", "false"} <= {each for test in tests for each in test.categories or ()}
    cuts = {test.operator: test.threshold for test in tests}
    return {AT_MOST, ABOVE} <= cuts.keys() and cuts[AT_MOST] == cuts[ABOVE]


def _merged(tests: list[Condition]) -> list[Condition]:
    """Lists of categories become one."""
    listed = {category for test in tests for category in test.categories or ()}
    merged = [test for test in tests if test.threshold is not None]
    if listed:
        merged.append(Condition(*tests[0][:2], AMONG, None, tuple(sorted(listed))))
    return merged
