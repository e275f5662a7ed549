"""A node table compiled into flat arrays, so that one step down the tree is a few gathers.

Nodes are named by their position in the table. At a node, a row's value gives an *outcome*, and
the node's *slot* for that outcome names the next node. A row that can go no further, or that must
be spread over several children, finds its own node there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import polars as pl

from plentropy._core.columns import column, is_missing
from plentropy._core.series import filled, indices
from plentropy.measures.formulas import TIE
from plentropy.nodes.schema import ABOVE, AMONG, AT_MOST, EQUALS, KNOWN, NodeTable
from plentropy.nodes.shape import parent_positions
from plentropy.predict.inputs import category_values, features_of, ordered_values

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


@dataclass(frozen=True, eq=False)
class Reading:
    """How to read one schema's columns, and each node's thresholds in those terms."""

    numbers: list[pl.Expr]
    codes: list[pl.Expr]
    low: pl.Series
    """A value at most this is LOW."""
    high: pl.Series | None
    """A value above this is HIGH. None where it equals `low` at every node."""
    ranked: bool
    """Whether some column is searched for its rank, which is too slow to repeat per test."""


class Routes:
    def __init__(self, table: NodeTable) -> None:
        nodes = table.frame
        self.size = nodes.height
        self.depth = int(nodes.select(pl.max("depth")).item())
        self.features = table.features
        self.node_ids = nodes["node_id"]
        parents = parent_positions(nodes)
        self._tests = tests = (
            nodes.select(*_TEST_COLUMNS, share="missing_share")
            .with_row_index("child")
            .with_columns(parent=parents)
            .filter(~nodes["is_leaf"].gather(parents).fill_null(True))
            .with_columns(
                by_category=pl.col("operator").is_in([EQUALS, AMONG]).any().over("parent")
            )
        )
        self._ordered = _by_feature(tests.filter(~pl.col("by_category")))
        self._categorical = _by_feature(tests.filter("by_category"))
        self.number_column = self._column_of_nodes(list(self._ordered.values()))
        self.code_column = self._column_of_nodes(list(self._categorical.values()))
        self.category_feature = self._per_node(None, pl.String(), tests.filter("by_category"))
        self._dictionaries = {
            feature: pl.Enum(each["categories"].explode().drop_nulls().unique(maintain_order=True))
            for feature, each in self._categorical.items()
        }
        self._lay_out_slots()
        # Ready now: a lazy property's lock, held by one of Polars' threads, could stall the rest.
        self.spreads = self._spreads()
        counts = self.spreads.group_by("parent").len()
        self.pieces = self._per_node(0, pl.Int64(), counts, "len")
        """Into how many pieces each node spreads a missing value; 0 if it stays whole."""
        self._readings: dict[tuple[object, ...], Reading] = {}

    @property
    def has_categories(self) -> bool:
        return bool(self._categorical)

    def _spreads(self) -> pl.DataFrame:
        """Where a missing value is spread: (parent, child, share). The parent keeps the rest."""
        shared = self._tests.filter(pl.col("share").is_between(0, 1, closed="none"))
        shared = shared.select("parent", "child", "share")
        rest = shared.group_by("parent", maintain_order=True).agg(pl.col("share").sum())
        rest = rest.select("parent", child="parent", share=1 - pl.col("share"))
        return pl.concat([shared, rest.filter(pl.col("share") > TIE)], rechunk=True)

    def follow(self, nodes: pl.Series, outcomes: pl.Series) -> pl.Series:
        """The next node for each outcome."""
        slots = outcomes + (self._first_slot[nodes] if self._categorical else nodes * ORDERED_SLOTS)
        if self._slots is None:
            return self._targets[slots]
        found = self._slots.search_sorted(slots, side="left").clip(0, len(self._slots) - 1)
        return self._targets[found].zip_with(self._slots[found] == slots, nodes)

    def prepared(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Reading]:
        """Check a table's features, and say how to read them."""
        frame = features_of(frame, self.features)
        return frame, self.reading({name: frame.get_column(name).dtype for name in self.features})

    def reading(self, schema: Mapping[str, pl.DataType]) -> Reading:
        """How to read columns of these dtypes, each of which can stand for the trained one."""
        given = [schema[name] for name in self.features]
        key = tuple(pl.Enum if isinstance(dtype, pl.Enum) else dtype for dtype in given)
        if key not in self._readings:
            self._readings[key] = self._read(schema)
        return self._readings[key]

    def _read(self, schema: Mapping[str, pl.DataType]) -> Reading:
        numbers: list[pl.Expr] = []
        cuts = [self._tests.clear().select("parent", "operator", "threshold")]
        ranked = False
        for name, tests in self._ordered.items():
            ordered = ordered_values(name, schema[name], self.features[name], tests)
            ranked |= ordered.ranked
            numbers.append(ordered.values.alias(f"number {len(numbers)}"))
            cuts.append(tests.select("parent", "operator", threshold=ordered.thresholds))
        every = pl.concat(cuts, rechunk=True)
        at_most, above = (every.filter(operator=operator) for operator in (AT_MOST, ABOVE))
        low = self._per_node(math.inf, pl.Float64(), above, "threshold")
        low = low.scatter(at_most["parent"], at_most["threshold"])
        high = low.clone().scatter(above["parent"], above["threshold"])
        codes = [
            pl.when(is_missing(column(name), schema[name]))
            .then(pl.lit(ABSENT, pl.UInt32))
            .otherwise(_coded(category_values(name, schema[name], self.features[name]), dictionary))
            .alias(f"code {number}")
            for number, (name, dictionary) in enumerate(self._dictionaries.items())
        ]
        return Reading(numbers, codes, low, None if high.equals(low) else high, ranked)

    def _per_node(
        self, default: float | None, dtype: pl.DataType, rows: pl.DataFrame, name: str = "feature"
    ) -> pl.Series:
        """One value a node: that of column `name` for the parents in `rows`, else `default`."""
        values = filled(default, self.size, dtype)
        return values.scatter(rows["parent"], rows[name].cast(dtype)) if rows.height else values

    def _column_of_nodes(self, groups: Sequence[pl.DataFrame]) -> pl.Series:
        """Which input each node reads. The others read one past the last, a column of zeros."""
        columns = filled(len(groups), self.size, pl.UInt32)
        for number, tests in enumerate(groups):
            columns.scatter(tests["parent"], number)
        return columns

    def _lay_out_slots(self) -> None:
        widths = [FIRST_CODE + len(each.categories) for each in self._dictionaries.values()]
        width = pl.Series([*widths, ORDERED_SLOTS], dtype=pl.UInt64)[self.code_column]
        self._first_slot = width.cum_sum() - width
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
        slots = self._first_slot[linked["parent"]] + linked["outcome"]
        self._slots: pl.Series | None = None
        if width.sum() <= max(DENSE_SLOTS, SLOTS_A_LINK * (linked.height + self.size)):
            self._first_slot = self._first_slot.cast(pl.UInt32)
            itself = indices(self.size).repeat_by(width).explode()
            self._targets = itself.scatter(slots, linked["child"]).rechunk()
        else:
            # Many nodes on a many-valued feature: keep only the slots that lead somewhere.
            order = slots.arg_sort()
            self._slots, self._targets = slots[order].rechunk(), linked["child"][order].rechunk()


def _by_feature(tests: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {str(key[0]): each for key, each in tests.partition_by("feature", as_dict=True).items()}


def _coded(values: pl.Expr, dictionary: pl.Enum) -> pl.Expr:
    codes = values.cast(dictionary, strict=False).to_physical().cast(pl.UInt32)
    return (codes + FIRST_CODE).fill_null(UNSEEN)
