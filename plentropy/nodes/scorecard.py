"""A two-class sum whose trees each test one column, as whole points for each bin of each column."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Floats
from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from plentropy.nodes.rules import EVERY_ROW, Allowed
from plentropy.nodes.schema import MISSING, NodeTable
from plentropy.nodes.shape import as_matrix, conditions_of, parent_array, require_positive

MAX_POINTS = 2**31 - 1
"""What an INTEGER holds in any database."""
_LACKING = Allowed(known=False)
_HOW = "Fit two classes with pe.fit_sum(data, target, max_depth=1), or fit --sum --max-depth 1."


class Bin(NamedTuple):
    values: Allowed
    """With neither bounds nor categories, the known values are those of no other bin."""
    points: int
    rows: float | None
    share: float | None
    rate: float | None


class Scorecard(NamedTuple):
    table: NodeTable
    positive: int
    """The position of the class whose risk falls as the points rise."""
    base: Bin
    bins: dict[str, list[Bin]]
    """By feature, with the widest range of points first. Ranges of values rise."""

    def to_frame(self) -> pl.DataFrame:
        rows: list[tuple[object, ...]] = [(None, EVERY_ROW, *self.base[1:])]
        for feature, bins in self.bins.items():
            dtype, are_others = self.table.features[feature], any(b.values.categories for b in bins)
            rows += [(feature, _words(dtype, b.values, are_others), *b[1:]) for b in bins]
        texts, figures = ("feature", "bin"), ("rows", "share", "rate")
        schema = [*((n, pl.String) for n in texts), ("points", pl.Int64)]
        return pl.DataFrame(rows, [*schema, *((n, pl.Float64) for n in figures)], orient="row")


def scorecard(
    table: NodeTable, points: float, odds: float, double: float, positive: Any = None
) -> Scorecard:
    """At `odds` to 1 against the positive class a row has `points`; `double` more doubles them."""
    _require_scale(points, odds, double)
    header, nodes = table.header, table.frame
    if not table.is_sum:
        raise OptionError(f"A scorecard is a sum of trees, and this is a single tree. {_HOW}")
    if header.classes is None or len(header.classes) != 2:
        raise OptionError(f"Points stand for odds, so a scorecard needs two classes. {_HOW}")
    totals = as_matrix(nodes["class_totals"])
    if positive is None and header.positive is None:
        risk = int(totals[0, 1] <= totals[0, 0])
    else:
        risk = require_positive(header, positive)
    worth = as_matrix(nodes["score"])[:, 0] * (-1 if risk else 1) * double / math.log(2)
    worth[0] += points - double * math.log2(odds)
    if np.abs(worth).sum() > MAX_POINTS:
        raise OptionError(f"A total could pass {MAX_POINTS:,} points. Lower points or double.")
    figures = np.column_stack([nodes["rows"], totals.sum(axis=1), totals[:, risk]])

    def described(values: Allowed, exact: float, seen: Floats) -> Bin:
        rows, weight, hits = seen.tolist()
        if math.isnan(rows):
            return Bin(values, round(exact), None, None, None)
        rate = hits / weight if weight else None
        return Bin(values, round(exact), rows, weight / (figures[0, 1] or 1.0), rate)

    forest, bins = _Forest(table), {}
    for feature, dtype in table.features.items():
        found = forest.bins(feature, dtype)
        may_have_rows = [forest.may_have_rows(feature, *each) for each in found]
        seen = _solved([visited for _, visited in found], may_have_rows, figures)
        bins[feature] = [
            described(values, math.fsum(worth[path[-1]] for path in visited), each)
            for (values, visited), each in zip(found, seen, strict=True)
        ]
    constant = math.fsum(worth[forest.roots[None]])
    widest = sorted(bins, key=lambda feature: -int(np.ptp([b.points for b in bins[feature]])))
    base = described(Allowed(), constant, figures[0])
    return Scorecard(table, risk, base, {feature: bins[feature] for feature in widest})


def _require_scale(points: float, odds: float, double: float) -> None:
    for name, value in (("points", points), ("odds", odds), ("double", double)):
        is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        if not is_number or (name != "points" and value <= 0):
            above = " above 0" * (name != "points")
            raise OptionError(f"{name} must be a finite number{above}, not {value!r}.")


Visited = tuple[tuple[int, ...], ...]
"""A path of node positions through each tree of a feature."""


class _Forest:
    def __init__(self, table: NodeTable) -> None:
        self._children: dict[int, list[tuple[Condition, int]]] = defaultdict(list)
        self._tests: dict[str, list[Condition]] = defaultdict(list)
        self.roots: dict[str | None, list[int]] = defaultdict(list)
        """By the feature that the tree tests."""
        tests, splits = iter(conditions_of(table)), table.frame["split_feature"].to_list()
        for node, parent in enumerate(parent_array(table.frame).tolist()):
            if parent < 0:
                self.roots[feature := splits[node]].append(node)
                continue
            if (test := next(tests)).feature != feature:
                raise OptionError(
                    f"Tree {table.frame['tree'][node]} tests both {feature!r} and "
                    f"{test.feature!r}, so neither has points of its own. {_HOW}"
                )
            self._children[parent].append((test, node))
            self._tests[test.feature].append(test)
        self._had_missing = set(table.frame.filter(pl.col("split_missing") > 0)["split_feature"])

    def bins(self, feature: str, dtype: pl.DataType) -> list[tuple[Allowed, Visited]]:
        """Values share a bin if they take the same paths. Missing ones join it if any were seen."""
        found: list[tuple[Allowed, Visited]] = []
        places: dict[Visited, int] = {}
        for values in (*_cells(feature, dtype, self._tests[feature]), _LACKING):
            visited = tuple(tuple(self._path(root, values)) for root in self.roots[feature])
            place = places.setdefault(visited, len(found))
            earlier = found[place][0] if place < len(found) else None
            if earlier and not values.known and feature in self._had_missing:
                found[place] = earlier._replace(missing=True), visited
            elif earlier and earlier.categories and values.categories:
                categories = [*earlier.categories, *values.categories]
                found[place] = earlier._replace(categories=categories), visited
            else:
                found.append((values, visited))
        return found

    def may_have_rows(self, feature: str, values: Allowed, visited: Visited) -> bool:
        """Every training row reached a leaf."""
        ends_at_leaves = not any(self._children[path[-1]] for path in visited)
        return ends_at_leaves and (values.known or feature in self._had_missing)

    def _path(self, node: int | None, values: Allowed) -> Iterator[int]:
        while node is not None:
            yield node
            node = next((to for test, to in self._children[node] if _passes(values, test)), None)


def _cells(feature: str, dtype: pl.DataType, tests: Sequence[Condition]) -> list[Allowed]:
    """The sets of known values that no test divides."""
    cuts = sorted({test.threshold for test in tests if test.threshold is not None})
    listed = dict.fromkeys(category for test in tests for category in test.categories or ())
    if not listed:
        ranges = zip([None, *cuts], [*cuts, None], strict=True)
        return [Allowed(above, at_most, missing=False) for above, at_most in ranges]
    if cuts:
        raise OptionError(
            f"{feature!r} is tested both by threshold and by category, so its bins would overlap. "
            "Edit the node table to use one kind of test."
        )
    is_complete = isinstance(dtype, pl.Boolean) and {"true", "false"} <= listed.keys()
    cells = [Allowed(categories=[category], missing=False) for category in listed]
    return cells if is_complete else [*cells, Allowed(missing=False)]


def _passes(cell: Allowed, test: Condition) -> bool:
    if not cell.known:
        return test.missing_share == 1
    if cell.categories:
        return test.operator != MISSING and (
            test.categories is None or cell.categories[0] in test.categories
        )
    return cell.narrowed(Allowed.by(test)) == cell


def _solved(bins: Sequence[Visited], may_have_rows: Sequence[bool], figures: Floats) -> Floats:
    """Each bin's training figures, from those of the nodes, which are sums of bins.

    They are NaN where the nodes leave them open, or an edit has made them disagree.
    """
    nodes = sorted({node for visited in bins for path in visited for node in path})
    holds = np.array([np.isin(nodes, np.concatenate(visited)) for visited in bins], float).T
    holds *= may_have_rows
    inverse = np.linalg.pinv(holds)
    solution = inverse @ figures[nodes]
    is_fixed = np.isclose(np.diag(inverse @ holds), may_have_rows)
    is_fixed &= np.allclose(holds @ solution, figures[nodes], atol=1e-9 * figures[0].max())
    is_whole = np.abs(solution - solution.round()) <= 1e-12 * figures[0]
    solution = np.where(is_whole, solution.round() + 0.0, solution)
    return np.where(is_fixed[:, None], solution, np.nan)


def _words(dtype: pl.DataType, values: Allowed, are_others: bool) -> str:
    """Unlike a rule, a bin lists all of its categories."""
    if not values.known:
        return "missing"
    sides = (Allowed(above=values.above), Allowed(at_most=values.at_most))
    bounds = [side.in_words("", dtype).lstrip() for side in sides if side != Allowed()]
    if values.categories:
        quoted = ("'" + each.replace("'", "''") + "'" for each in values.categories)
        words = ", ".join(quoted if isinstance(dtype, pl.String) else values.categories)
    elif bounds:
        words = " and ".join(bounds)
    else:
        words = "any other value" if are_others else "any value"
    return words + " or missing" * values.missing
