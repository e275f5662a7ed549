"""Why a row gets its answer: each feature's contribution, and the largest of them as reasons."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints
from plentropy.errors import require_whole
from plentropy.nodes.explanations import Explanation, base_name, explanation
from plentropy.nodes.rules import Allowed, Term
from plentropy.nodes.schema import MISSING, NodeTable
from plentropy.predict.answers import Answer, as_lists, as_struct, totalled
from plentropy.predict.mixes import Mix, NodeValues

NONE = -1


def contributions(table: NodeTable, label: Any = None, option: str = "label") -> Answer:
    """`option` is the caller's name for `label`."""
    explained, fields = explanation(table, label, option), [base_name(table), *table.features]

    def finish(parts: Floats) -> pl.Series:
        base = np.full((1, parts.shape[1]), explained.base)
        return as_struct("contributions", fields, np.concatenate([base, parts]))

    return totalled(table, _by_feature(table, explained, "part", 0.0), finish)


def reasons(table: NodeTable, k: int = 3, positive: Any = None) -> Answer:
    require_whole("k", k, 1)
    explained, features = explanation(table, positive, "positive"), list(table.features)
    points = NodeValues(_by_feature(table, explained, "points", 0.0))
    term_of = _by_feature(table, explained, "term", np.int32(NONE))
    wordings = _Wordings(table, explained.terms)

    def of_mixes(mix: Mix) -> pl.Series:
        places, words = _largest(mix.total(points), k), wordings.fresh()
        numbers = np.full(places.shape, NONE)
        for place in np.flatnonzero(np.bincount(places[places != NONE])).tolist():
            is_missing = (places == place) & mix.lacking(features[place])
            numbers[is_missing], places[is_missing] = words.of_missing(place), NONE
        for rows, nodes in mix.visits():
            for line, found in zip(places, numbers, strict=True):
                terms = term_of[wanted := line[rows], nodes]
                passed = np.flatnonzero((wanted != NONE) & (terms != NONE))
                words.narrow(found, line, rows[passed], terms[passed].astype(np.intp))
        return words.listed(numbers)

    nodes = np.arange(0 if table.is_sum else table.frame.height)
    places = _largest(points.lines[:, nodes], k)
    of_nodes = wordings.listed(np.where(places == NONE, NONE, term_of[places, nodes]))
    return Answer(of_nodes, of_mixes, len(features), reads_missing=True)


def _largest(points: Floats, k: int) -> Ints:
    """The features of most whole points above 0: a line for each rank, an item for each row."""
    left = np.floor(np.add(points.T, 0.5, order="C"))
    rows, places = np.arange(len(left)), np.empty((min(k, len(points)), len(left)), np.intp)
    for line in places:
        best = left.argmax(axis=1)
        line[:] = np.where(left[rows, best] > 0, best, NONE)
        left[rows, best] = 0
    return places


def _by_feature(table: NodeTable, explained: Explanation, name: str, default: Any) -> Array:
    """A column of the parts, with a line for each feature and an item for each node."""
    lines = np.full((len(table.features), table.frame.height), default)
    parts = explained.parts
    lines[parts["place"].to_numpy(), parts["node"].to_numpy()] = parts[name].to_numpy()
    return lines


class _Wordings:
    """Numbered reasons: each term, each feature as missing, and then merged terms as they occur."""

    def __init__(self, table: NodeTable, terms: dict[int, Term]) -> None:
        self._features = list(table.features.items())
        self._terms = terms
        self._size = table.frame.height
        of_terms = (terms[node].words if node in terms else None for node in range(self._size))
        of_missing = (f"{feature} {MISSING}" for feature in table.features)
        self._stored = pl.Series("reasons", [*of_terms, *of_missing], pl.String)
        self._merged: list[tuple[Allowed, str]] = []
        self._numbers: dict[tuple[int, int], int] = {}

    def fresh(self) -> _Wordings:
        """A copy for one batch, since several may be scored at once."""
        other = copy.copy(self)
        other._merged, other._numbers = [], {}
        return other

    def of_missing(self, place: int) -> int:
        return self._size + place

    def listed(self, numbers: Ints) -> pl.Series:
        """From a line for each rank. NONE finds the null at the end."""
        merged = pl.Series([*(words for _, words in self._merged), None], dtype=pl.String)
        return as_lists(pl.concat([self._stored, merged], rechunk=True), numbers).list.drop_nulls()

    def narrow(self, numbers: Ints, places: Ints, rows: Ints, terms: Ints) -> None:
        """Merge each of `terms` into its row's reason, in table order. `places` are features."""
        while len(rows):
            earliest = np.full(len(numbers), self._size)
            np.minimum.at(earliest, rows, terms)
            taken = np.flatnonzero(earliest < self._size)
            again = taken[numbers[taken] != NONE]
            pairs = numbers[again] * self._size + earliest[again]
            _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
            merged = [self._merge(numbers[at], earliest[at], places[at]) for at in again[firsts]]
            numbers[taken] = earliest[taken]
            numbers[again] = np.array(merged, np.intp)[which]
            later = terms != earliest[rows]
            rows, terms = rows[later], terms[later]

    def _merge(self, number: int, term: int, place: int) -> int:
        if (number, term) not in self._numbers:
            first = len(self._stored)
            so_far = (
                self._terms[number].allowed if number < first else self._merged[number - first][0]
            )
            allowed = so_far.narrowed(self._terms[term].allowed)
            self._numbers[number, term] = first + len(self._merged)
            self._merged.append((allowed, allowed.in_words(*self._features[place])))
        return self._numbers[number, term]
