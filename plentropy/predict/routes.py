"""A node table compiled into flat arrays, so that one step down a tree is a few gathers.

Nodes are named by their position in the table. At a node, a row's value gives an *outcome*, and
the node's *slot* for that outcome names the next node. A row that can go no further, or that must
be spread over several children, finds its own node there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints, bounds_of
from plentropy._core.columns import column, is_missing
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, NodeTable
from plentropy.nodes.shape import parent_array
from plentropy.predict.inputs import category_values, is_plain, ordered_values, per_distinct_value

# An ordered value's outcomes. BETWEEN two siblings' thresholds happens only in edited trees.
LOW, HIGH, ABSENT, BETWEEN = range(4)
ORDERED_SLOTS = 4
# A category's outcome is UNSEEN, ABSENT, or its code counted from FIRST_CODE.
UNSEEN, FIRST_CODE = 0, 3
DENSE_SLOTS = 2**24
SLOTS_A_LINK = 8

_TEST_COLUMNS = ("feature", "operator", "threshold", "threshold_exact", "categories")
_COMPILED: WeakKeyDictionary[NodeTable, Routes] = WeakKeyDictionary()


def routes_of(table: NodeTable) -> Routes:
    """Compile a table once for as long as it lives."""
    if table not in _COMPILED:
        _COMPILED[table] = Routes(table)
    return _COMPILED[table]


class Input(NamedTuple):
    """One feature as the tests read it: Float64 numbers, or the outcomes of its categories."""

    feature: str
    values: pl.Expr
    is_coded: bool


@dataclass(frozen=True, eq=False)
class FeatureReader:
    """How to read one schema's columns, and each node's thresholds in those terms."""

    inputs: list[Input]
    low: Floats
    """A value at most this is LOW."""
    high: Floats | None
    """A value above this is HIGH. None where it equals `low` at every node."""
    ranked: bool
    """Whether some column is searched for its rank, which is too slow to repeat per test."""

    def arrays(self, frame: pl.DataFrame) -> list[Array]:
        """An array for each input. A missing number is NaN."""
        found: dict[int, Array] = {}
        for number, (feature, values, is_coded) in enumerate(self.inputs):
            given = frame.get_column(feature)
            if is_coded and (codes := per_distinct_value(given, values)) is not None:
                found[number] = codes
            elif not (is_coded or self.ranked) and is_plain(given):
                found[number] = given.to_numpy()
        rest = [number for number in range(len(self.inputs)) if number not in found]
        if rest:
            # Filling nulls here is several times quicker than leaving them to `to_numpy`.
            read = frame.select(
                (each.values if each.is_coded else each.values.fill_null(math.nan)).alias(str(at))
                for at, each in enumerate(self.inputs[number] for number in rest)
            )
            found |= {number: each.to_numpy() for number, each in zip(rest, read, strict=True)}
        return [found[number] for number in range(len(self.inputs))]


class Spreads(NamedTuple):
    """Where each node sends the pieces of a row that lacks its feature. It may keep one itself."""

    bounds: Ints
    nodes: Ints
    shares: Floats


class Routes:
    def __init__(self, table: NodeTable) -> None:
        nodes = table.frame
        self.size, self.features, self.node_ids = nodes.height, table.features, nodes["node_id"]
        self.depths: Ints = nodes["depth"].to_numpy()
        self.depth = int(self.depths.max())
        parents = parent_array(nodes)
        self.roots = np.flatnonzero(parents < 0)[int(table.is_sum) :]
        """Where rows start: at the one root, or at that of each tree of a sum after its base."""
        is_tested = (parents >= 0) & ~nodes["is_leaf"].to_numpy()[parents]
        self._tests = tests = (
            nodes.select(*_TEST_COLUMNS, share="missing_share")
            .with_columns(child=np.arange(self.size), parent=parents)
            .filter(is_tested)
            .with_columns(
                by_category=pl.col("operator").is_in([EQUALS, AMONG]).any().over("parent")
            )
        )
        self._ordered = _by_feature(tests.filter(~pl.col("by_category")))
        self._categorical = _by_feature(tests.filter("by_category"))
        self._dictionaries = {
            feature: pl.Enum(each["categories"].explode().drop_nulls().unique(maintain_order=True))
            for feature, each in self._categorical.items()
        }
        self.splits = np.zeros(self.size, bool)
        self.splits[tests["parent"].to_numpy()] = True
        self.input_of = np.zeros(self.size, np.intp)
        """The input that each node reads. A leaf reads the first, and stays whatever it holds."""
        for number, each in enumerate([*self._ordered.values(), *self._categorical.values()]):
            self.input_of[each["parent"].to_numpy()] = number
        self.by_category = self.splits & (self.input_of >= len(self._ordered))
        self.code_mask = -self.by_category.astype(np.int64)
        """All bits set where a node's outcome is its input's code."""
        named = pl.Series([*self._ordered, *self._categorical, None], dtype=pl.String)
        numbers = {name: number for number, name in enumerate(self.features)}
        self.feature_of = np.array([numbers.get(name, 0) for name in named])[self.input_of]
        """The position, in `features`, of the one that each node reads."""
        self.category_feature = named.gather(np.where(self.by_category, self.input_of, -1))
        """The feature whose categories each node tests, or null."""
        self._lay_out_slots()
        self.spreads = self._spreads()
        self.pieces = np.diff(self.spreads.bounds)
        """Into how many pieces each node spreads a missing value; 0 if it stays whole."""
        self._readers: dict[tuple[object, ...], FeatureReader] = {}

    @property
    def has_categories(self) -> bool:
        return bool(self._categorical)

    @property
    def can_spread(self) -> bool:
        return bool(len(self.spreads.nodes))

    def follow(self, nodes: Array, outcomes: Array) -> Array:
        """The next node for each outcome."""
        slots = self.first_slot.take(nodes, mode="wrap") if self._categorical else nodes << 2
        slots += outcomes
        if self._linked_slots is None:
            return self._targets.take(slots, mode="wrap")
        found = self._linked_slots.searchsorted(slots).clip(max=len(self._targets) - 1)
        return np.where(self._linked_slots[found] == slots, self._targets[found], nodes)

    def targets_of(self, node: int) -> Array:
        """The next node for every outcome that a node can give."""
        width = self.first_slot[node + 1] - self.first_slot[node]
        return self.follow(np.full(width, node), np.arange(width))

    def reader(self, schema: Mapping[str, pl.DataType]) -> FeatureReader:
        """How to read columns of these dtypes, each of which can stand for the trained one."""
        given = [schema[name] for name in self.features]
        key = tuple(pl.Enum if isinstance(dtype, pl.Enum) else dtype for dtype in given)
        if key not in self._readers:
            self._readers[key] = self._read(schema)
        return self._readers[key]

    def _read(self, schema: Mapping[str, pl.DataType]) -> FeatureReader:
        inputs, ranked = [], False
        cuts = np.full(self.size, math.inf)
        for name, tests in self._ordered.items():
            ordered = ordered_values(name, schema[name], self.features[name], tests)
            ranked |= ordered.ranked
            inputs.append(Input(name, ordered.values, is_coded=False))
            cuts[tests.get_column("child").to_numpy()] = ordered.thresholds
        for name, dictionary in self._dictionaries.items():
            known = _coded(category_values(name, schema[name], self.features[name]), dictionary)
            is_absent = is_missing(column(name), schema[name])
            codes = pl.when(is_absent).then(pl.lit(ABSENT, pl.UInt32)).otherwise(known)
            inputs.append(Input(name, codes, is_coded=True))
        parents, children = (self._tests[name].to_numpy() for name in ("parent", "child"))
        thresholds, operators = cuts[children], self._tests["operator"]
        at_most, above = ((operators == each).to_numpy() for each in (AT_MOST, ABOVE))
        low = np.full(self.size, math.inf)
        low[parents[above]] = thresholds[above]
        low[parents[at_most]] = thresholds[at_most]
        high = low.copy()
        high[parents[above]] = thresholds[above]
        return FeatureReader(inputs, low, None if np.array_equal(low, high) else high, ranked)

    def _lay_out_slots(self) -> None:
        coded = [FIRST_CODE + len(each.categories) for each in self._dictionaries.values()]
        of_inputs = np.array([*[ORDERED_SLOTS] * len(self._ordered), *coded, ORDERED_SLOTS])
        widths = of_inputs[np.where(self.splits, self.input_of, -1)]
        self.first_slot = bounds_of(widths)
        tests, operator = self._tests.lazy(), pl.col("operator")
        passing = {
            LOW: operator.is_in([AT_MOST, KNOWN]),
            HIGH: operator == ABOVE,
            ABSENT: pl.col("share") == 1,
        }
        links = [
            tests.filter(passes).select("parent", "child", outcome=pl.lit(outcome, pl.UInt32))
            for outcome, passes in passing.items()
        ] + [
            self._categorical[feature]
            .lazy()
            .select("parent", "child", outcome="categories")
            .explode("outcome")
            .drop_nulls()
            .with_columns(_coded(pl.col("outcome"), dictionary))
            for feature, dictionary in self._dictionaries.items()
        ]
        linked = pl.concat(links).collect(engine="in-memory")
        parents, children, outcomes = (each.to_numpy() for each in linked)
        slots = self.first_slot[parents] + outcomes
        self._linked_slots: Ints | None = None
        self._targets: Array
        room = max(DENSE_SLOTS, SLOTS_A_LINK * (len(slots) + self.size))
        if self.first_slot[-1] <= room or not len(slots):
            self._targets = np.arange(self.size).repeat(widths)
            self._targets[slots] = children
        else:
            # Many nodes on a many-valued feature: keep only the slots that lead somewhere.
            order = slots.argsort()
            self._linked_slots, self._targets = slots[order], children[order]

    def _spreads(self) -> Spreads:
        parents, children, shares = (
            self._tests[name].to_numpy() for name in ("parent", "child", "share")
        )
        shared = (shares > 0) & (shares < 1)
        given = np.bincount(parents[shared], shares[shared], self.size)
        keepers = np.flatnonzero((given > 0) & (1 - given > TIE))
        parents = np.concatenate([parents[shared], keepers])
        order = parents.argsort(kind="stable")
        return Spreads(
            bounds_of(np.bincount(parents, minlength=self.size)),
            np.concatenate([children[shared], keepers])[order],
            np.concatenate([shares[shared], 1 - given[keepers]])[order],
        )


def _by_feature(tests: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {str(key[0]): each for key, each in tests.partition_by("feature", as_dict=True).items()}


def _coded(values: pl.Expr, dictionary: pl.Enum) -> pl.Expr:
    codes = values.cast(dictionary, strict=False).to_physical().cast(pl.UInt32)
    return (codes + FIRST_CODE).fill_null(UNSEEN)
