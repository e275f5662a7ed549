"""Splits as a table of arrays, from a search's offers to the tree's choices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plentropy._core.arrays import Array, Flags, Floats, Ints, Record

_BLANK: dict[str, Array] = {
    **dict.fromkeys(("bin", "lower", "upper", "slot", "first_member"), np.zeros(1, np.intp)),
    **dict.fromkeys(("gain", "missing", "price", "options", "branch_terms"), np.zeros(1)),
    "feature": np.array([-1]),
    "missing_left": np.array([True]),
    "inside": np.array([False]),
    "members": np.array([None]),
}


@dataclass
class Splits(Record):
    feature: Ints
    """The column's position; −1 for no split."""
    gain: Floats
    missing: Floats
    """The node's rows that lack the feature."""
    price: Floats
    missing_left: Flags
    bin: Ints
    """Of an ordered feature, the last bin that goes left. 0 parts missing values from known."""
    inside: Flags
    """Whether that bin also holds values that go right."""
    lower: Ints
    upper: Ints
    """The keys of the node's values on either side of the cut."""
    members: Array
    """For a split into two subsets: an array of 2 × code, plus 1 where the category goes right."""

    @classmethod
    def of(cls, length: int, **given: Any) -> Self:
        """Fields that are not given are blank."""
        for name, value in given.items():
            given[name] = value if isinstance(value, np.ndarray) else np.full(length, value)
        names = cls.__dataclass_fields__
        return cls(
            *[given[each] if each in given else _BLANK[each].repeat(length) for each in names]
        )


@dataclass
class Offers(Splits):
    """The best split of each of some lanes. A *lane* is one feature in one node."""

    slot: Ints
    """The node's place among those searched."""
    options: Floats
    """How many cuts or categories it chose among."""
    branch_terms: Floats
    """Σ w ln w over its branches, for the split information."""
    first_member: Ints
    """Until the offer is taken, `members` holds those of many lanes, and its own start here."""
