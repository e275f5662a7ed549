"""Bins that follow a target."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Ints
from plentropy._core.columns import column, is_missing, is_ordered
from plentropy._core.roles import Names, Ordered
from plentropy._core.threads import in_threads, thread_count
from plentropy.errors import OptionError, listing, require_whole
from plentropy.features.bins import by_hand
from plentropy.features.bins.evidence import Outcome, described
from plentropy.features.bins.layout import Binning, stored_dtype
from plentropy.features.bins.lookup import is_code
from plentropy.features.bins.optimal import GRID, Limits
from plentropy.features.bins.search import Search
from plentropy.features.bins.table import Bins
from plentropy.features.bins.tallies import BinCells
from plentropy.features.contingency.edges import Task, in_order
from plentropy.features.study import Study
from plentropy.io.sources import Data
from plentropy.measures.formulas import ENTROPY, SQUARED_ERROR
from plentropy.nodes.conditions import Threshold, as_float32

THREADED_ROWS = 20_000


def discretize(
    data: Data,
    target: str,
    *,
    features: Names = None,
    exclude: Names = None,
    weight: str | None = None,
    count: str | None = None,
    categorical: Names = None,
    ordered: Ordered = None,
    positive: Any = None,
    task: Task | None = None,
    max_bins: int | None = None,
    min_share: float = 0.0,
    monotone: by_hand.Monotone = None,
    special: by_hand.Special = None,
    edges: by_hand.Edges = None,
    groups: by_hand.Groups = None,
) -> Bins:
    """Cut ordered columns and group categories by what they tell about `target`.

    With `max_bins` or `min_share`, the bins are those of most information under these limits.
    With neither, a cut is made only where it pays for itself in bits (Fayyad and Irani's rule).

    Parameters
    ----------
    data : table or path
    target : str
    features, exclude, weight, count, categorical, ordered
        As in `rank_features`. Dates and datetimes are binned only if they are named.
    positive : optional
        The class of the rates and weights of evidence, by default the later of two.
    task : {"classification", "regression"}, optional
        By default a target of fractions, or of more than 20 numbers, gives each bin a `mean`.
    max_bins : int, optional
        The most bins, besides those of missing values and special codes.
    min_share : float
        The least share of all rows, by weight, in each of those bins.
    monotone : {1, -1, "auto"} or mapping, optional
        The rate or mean rises, falls or does the better of the two along each ordered column, or
        along those in a mapping.
    special : list or mapping, optional
        Codes, such as -999, that get a bin each: in every column of their type, or by column.
    edges : mapping, optional
        For a column to cut by hand, the greatest value of each bin but the last.
    groups : mapping, optional
        For a column to group by hand, the categories of each bin.

    Examples
    --------
    >>> loans = pl.DataFrame({"age": range(20, 60), "default": [True] * 10 + [False] * 30})
    >>> pe.discretize(loans, "default").table.select("condition", "count", "rate").rows()
    [('age <= 29', 10.0, 1.0), ('age > 29', 30.0, 0.0), ('age is missing', 0.0, None)]
    """
    _require_limits(max_bins, min_share)
    study = Study.of(
        data, target, weight=weight, count=count, categorical=categorical, ordered=ordered
    )
    cut, grouped = (
        by_hand.named_by(*each, study.schema) for each in (("edges", edges), ("groups", groups))
    )
    study = study.with_categorical(grouped)
    names = study.vetted(
        study.offer(features, exclude, with_timestamps=False, also=[*cut, *grouped])
    )
    if strays := [
        name for name in (*cut, *grouped) if name not in names or [*cut, *grouped].count(name) > 1
    ]:
        raise OptionError(
            f"{listing(strays)} must be among the features, with edges or groups but not both."
        )
    directions = by_hand.directions_of(monotone, study, names)
    specials = by_hand.special_codes(special, study, names)

    study = study.in_memory(names)
    study.require_in_order(names, specials)
    outcome = Outcome.of(study, task, positive)
    if directions and outcome.number is None:
        raise OptionError("monotone needs one class to follow: name it with positive=.")
    layouts = {
        name: layout_of(study, name, given, specials[name])
        for option, layout_of in (
            (edges, by_hand.layout_of_edges),
            (groups, by_hand.layout_of_groups),
        )
        for name, given in (option or {}).items()
    }
    table = study.frame.collect()
    search = _search(study, table, outcome, max_bins, min_share)
    waiting = [name for name in names if name not in layouts]
    # A few columns at a time, as each is copied for NumPy.
    for start in range(0, len(waiting), step := 4 * thread_count()):
        features_now = [
            _Feature(study, table, name, specials[name]) for name in waiting[start : start + step]
        ]
        jobs = [each.job(search, directions.get(each.name, (0,))) for each in features_now]
        found = in_threads(lambda job: job(), jobs, worthwhile=table.height > THREADED_ROWS)
        layouts |= {
            each.name: each.layout(result) for each, result in zip(features_now, found, strict=True)
        }
    return Bins(described(study, [layouts[name] for name in names], outcome))


def _require_limits(max_bins: int | None, min_share: float) -> None:
    if max_bins is not None:
        require_whole("max_bins", max_bins, 1)
    if not (isinstance(min_share, Real) and 0 <= min_share <= 1):
        raise OptionError(f"min_share must lie between 0 and 1, not {min_share!r}.")


def _search(
    study: Study, table: pl.DataFrame, outcome: Outcome, max_bins: int | None, min_share: float
) -> Search:
    def numbers(values: pl.Expr) -> Array:
        return table.select(values).to_series().to_numpy()

    amounts = study.amounts
    rows = np.ones(table.height) if amounts.count is None else numbers(amounts.rows())
    weight = rows if amounts.weight is None else numbers(amounts.total_weight())
    weight = weight if weight is rows else weight / weight.max()
    evidence = weight.sum() ** 2 / (weight**2 / rows).sum() / rows.sum()
    limits = None
    if max_bins is not None or min_share:
        limits = Limits(min(max_bins or GRID, GRID), min_share * weight.sum())
    if outcome.classes is None:
        assert outcome.number is not None
        values = numbers(outcome.number)
        values = values / (np.abs(values).max() or 1)
        values -= np.average(values, weights=weight)
        cells = BinCells(
            np.zeros(len(rows), np.intp), weight * values, weight, rows, weight * values**2
        )
        return Search(cells, 1, SQUARED_ERROR, evidence, limits)
    assert study.target is not None
    labels = column(study.target).rank("dense") - 1 if outcome.number is None else outcome.number
    cells = BinCells(numbers(labels).astype(np.intp), weight, weight, rows, np.zeros(0))
    count = len(outcome.classes) if outcome.number is None else 2
    return Search(cells, count, ENTROPY, evidence, limits)


class _Feature:
    """Takes a column's ordinary values to the search, and what that finds back to a layout."""

    def __init__(self, study: Study, table: pl.DataFrame, name: str, specials: list[str]) -> None:
        self.name, self._specials, self._dtype = name, specials, stored_dtype(study.schema[name])
        self._order, self._is_quantity = study.kinds.ordered.get(name), study.is_quantity(name)
        values, dtype = column(name), study.schema[name]
        is_ordinary = ~is_missing(values, dtype)
        if specials and is_ordered(dtype):
            is_ordinary &= ~is_code(values, dtype, specials)
        elif specials:
            is_ordinary &= ~study.text(name).is_in(specials)
        if self._is_quantity:
            values = values.cast(pl.Float32) if dtype == pl.Float16 else values.to_physical()
        else:
            values = study.text(name) if self._order is None else in_order(study, name)
        self._values, chosen = table.select(values=values, chosen=is_ordinary)
        self._rows: Ints = chosen.to_numpy().nonzero()[0]
        keys = self._values.filter(chosen)
        if keys.dtype == pl.String:
            self._categories = keys.unique().sort()
            study.note_if_numbers(name, self._categories)
            keys = keys.cast(pl.Enum(self._categories)).to_physical()
        self._keys = (
            keys.rank("dense") if keys.dtype in (pl.Int128, pl.UInt128) else keys
        ).to_numpy()

    def job(self, search: Search, directions: tuple[int, ...]) -> Callable[[], Any]:
        if self._is_quantity or self._order is not None:
            return partial(search.neighbours, self._keys, self._rows, directions)
        return partial(search.groups, self._keys, self._rows)

    def layout(self, found: Any) -> Binning:
        name, dtype, specials = self.name, self._dtype, self._specials
        if self._is_quantity:
            lower, upper = (self._values.gather(rows) for rows in found)
            cuts = [_between(*pair, dtype) for pair in zip(lower, upper, strict=True)]
            return Binning(name, dtype, cuts, specials=specials)
        if self._order is not None:
            ends = self._values.gather(found[0]) + 1
            return by_hand.layout_of_neighbours(name, dtype, self._order, list(ends), specials)
        groups = [self._categories.gather(codes).to_list() for codes in found]
        return Binning(name, dtype, groups=groups, specials=specials)


def _between(lower: Any, upper: Any, dtype: pl.DataType) -> Threshold:
    """The midpoint of two physical values, rounded down to one that the dtype can hold."""
    if isinstance(lower, int):
        whole = (lower + upper) // 2
        return Decimal(f"{whole}e-{dtype.scale}") if isinstance(dtype, pl.Decimal) else whole
    middle = lower / 2 + upper / 2
    # Between 0.1 and 0.2 lies 0.15, not 0.15000000000000002.
    short = float(f"{middle:.14g}") if dtype == pl.Float64 else as_float32(middle)
    if dtype == pl.Float64 and abs(short - middle) > 2 * math.ulp(middle):
        short = middle
    cuts = (cut for cut in (short, middle) if math.isfinite(cut) and lower <= cut < upper)
    return float(next(cuts, lower)) + 0.0
