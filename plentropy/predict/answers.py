"""What a model answers for rows in memory: a node's own answer, or that of several nodes mixed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from numbers import Real
from operator import or_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats
from plentropy._core.roles import class_names
from plentropy.errors import OptionError
from plentropy.nodes.labels import labels_of
from plentropy.nodes.rules import node_rules
from plentropy.nodes.schema import QUANTILE_LEVELS, Header, NodeTable
from plentropy.nodes.shape import (
    as_matrix,
    class_position,
    label_positions,
    parent_array,
    require_classes,
)
from plentropy.predict.inputs import lacking
from plentropy.predict.mixes import Mix, NodeValues, Pieces, Summands
from plentropy.predict.routes import FeatureReader, routes_of
from plentropy.predict.sharing import Walks, unshared
from plentropy.predict.walk import parts, pieces_of, prepared, spread_rows, stops_of

MIX_ROWS, MIX_CELLS = 2**16, 2**22

_WORDED: WeakKeyDictionary[NodeTable, pl.Series] = WeakKeyDictionary()


@dataclass(frozen=True)
class Answer:
    """One output column."""

    of_nodes: pl.Series
    """A whole row's answer by node position, under the output's name. Empty for a sum."""
    of_mixes: Callable[[Mix], pl.Series] | None = None
    """The answers of rows that end at several nodes. None if spread rows get their stop's."""
    width: int = 1
    """How many numbers `of_mixes` holds for a row."""
    reads_missing: bool = False
    """Whether every row that lacks a feature needs `of_mixes`, spread or not."""


def totalled(
    table: NodeTable,
    lines: Floats,
    finish: Callable[[Floats], pl.Series],
    of_nodes: pl.Series | None = None,
) -> Answer:
    """An answer that follows from numbers that add up. `lines` has an item for each node."""
    values = NodeValues(lines)
    if of_nodes is None:
        of_nodes = finish(lines[:, : 0 if table.is_sum else None])
    return Answer(of_nodes, lambda mix: finish(mix.total(values)), len(lines))


def _lines(table: NodeTable) -> Floats:
    """What adds up to a row's answer: the scores of a sum, and else the answers themselves."""
    if table.is_sum or table.header.classes is not None:
        lists = table.frame["score" if table.is_sum else "probabilities"]
        return as_matrix(lists).T
    return table.frame["prediction"].to_numpy()[None]


def _from_scores(header: Header, scores: Floats) -> Floats:
    """A sum's value or rate, or a line of probabilities for each class."""
    with np.errstate(over="ignore"):
        if header.classes is None:
            return np.exp(scores) if header.is_poisson else scores
        if len(header.classes) == 2:
            against: Floats = np.exp(np.concatenate([scores, -scores]))
            return 1 / (1 + against)
    odds: Floats = np.exp(scores - scores.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds


def _link(table: NodeTable) -> Callable[[Floats], Floats]:
    return partial(_from_scores, table.header) if table.is_sum else np.asarray


def prediction(table: NodeTable) -> Answer:
    header, link = table.header, _link(table)
    dtype = header.prediction_dtype
    if header.classes is not None:
        return _label(table, header.classes.cast(dtype).alias("prediction"))
    lines = _lines(table)
    return totalled(table, lines, lambda sums: pl.Series("prediction", link(sums)[0]).cast(dtype))


def label_position(table: NodeTable) -> Answer:
    """The prediction's position among the classes."""
    return _label(table, pl.Series("prediction", range(len(require_classes(table.header)))))


def _label(table: NodeTable, labels: pl.Series) -> Answer:
    header, link, lines = table.header, _link(table), _lines(table)
    # A node's label may have been set by hand, so it is not worked out again.
    of_nodes = None if table.is_sum else labels[label_positions(table)]
    return totalled(table, lines, lambda sums: labels[labels_of(link(sums).T, header)], of_nodes)


def probability(table: NodeTable, label: Any = None) -> Answer:
    names, link, lines = class_names(require_classes(table.header)), _link(table), _lines(table)
    if label is None:
        return totalled(table, lines, lambda sums: as_struct("probability", names, link(sums)))
    position = class_position(table.header, label)
    if not table.is_sum:
        lines, position = lines[position : position + 1], 0
    return totalled(table, lines, lambda sums: pl.Series("probability", link(sums)[position]))


def as_struct(name: str, fields: Sequence[str], lines: Floats) -> pl.Series:
    return pl.DataFrame(dict(zip(fields, np.ascontiguousarray(lines), strict=True))).to_struct(name)


def quantile(table: NodeTable, q: float) -> Answer:
    """Linear between the stored levels. A node that holds none takes its nearest ancestor's."""
    header, stored = table.header, table.frame["quantiles"]
    if header.classes is not None:
        raise OptionError(
            f"The tree for {header.target!r} predicts classes, which have no quantiles."
        )
    if table.is_sum:
        raise OptionError("A sum of trees has no quantiles. Fit a single tree with pe.fit.")
    if stored[0] is None:
        raise OptionError(
            "This tree holds no quantiles, as when it is imported, saved in format 1 or a Poisson "
            "tree. For a squared-error tree, tree.refit(data) adds them."
        )
    lowest, highest = QUANTILE_LEVELS[0], QUANTILE_LEVELS[-1]
    if not (isinstance(q, Real) and lowest <= float(q) <= highest):
        raise OptionError(
            f"q must be from {lowest} to {highest}, the levels that a tree stores, not {q!r}."
        )
    holders = np.where(stored.is_null(), parent_array(table.frame), np.arange(len(stored)))
    for _ in range(len(holders).bit_length()):
        holders = holders[holders]
    upper = max(1, int(np.searchsorted(QUANTILE_LEVELS, q)))
    below, above = (stored.list.get(at).to_numpy()[holders] for at in (upper - 1, upper))
    part = float(np.interp(q, QUANTILE_LEVELS[upper - 1 : upper + 1], [0, 1]))
    values = above if part == 1 else below + part * (above - below)
    dtype = header.prediction_dtype
    return totalled(table, values[None], lambda sums: pl.Series("quantile", sums[0]).cast(dtype))


def node_id(table: NodeTable) -> Answer:
    return _of_stops(table, table.frame["node_id"])


def rule(table: NodeTable) -> Answer:
    return _of_stops(table, rules_of(table))


def rules_of(table: NodeTable) -> pl.Series:
    """`node_rules`, worded once for as long as the table lives."""
    if table not in _WORDED:
        _WORDED[table] = node_rules(table)
    return _WORDED[table]


def _of_stops(table: NodeTable, of_nodes: pl.Series) -> Answer:
    """For a sum, a list with an item for each tree after the base."""
    if not table.is_sum:
        return Answer(of_nodes)

    def of_mixes(mix: Mix) -> pl.Series:
        assert isinstance(mix, Summands)
        return as_lists(of_nodes, mix.stops)

    return Answer(pl.Series(of_nodes.name, dtype=pl.List(of_nodes.dtype)), of_mixes)


def as_lists(items: pl.Series, lines: Array) -> pl.Series:
    """A list for each row, of the items that each line names for it."""
    if not lines.size:
        return pl.Series(items.name, [[]], pl.List(items.dtype)).new_from_index(0, lines.shape[1])
    return items[lines.T.ravel()].reshape(lines.T.shape).arr.to_list()


class Scorer:
    """Gives several answers from one walk."""

    def __init__(self, table: NodeTable, answers: Sequence[Answer]) -> None:
        self.routes, self._answers, self._is_sum = routes_of(table), answers, table.is_sum
        self.mixes = table.is_sum or any(
            each.reads_missing or (each.of_mixes and self.routes.can_spread) for each in answers
        )
        """Whether some row's answer may differ from that of its stop."""
        width = max((each.width for each in answers), default=1)
        self._at_once = max(1, min(MIX_ROWS, MIX_CELLS // max(1, width)))

    def __call__(self, frame: pl.DataFrame) -> tuple[pl.Series, list[pl.Series]]:
        """Return each row's node position, and a column per answer.

        For a sum the positions are an Array, with an item for each tree after the base.
        """
        stops, columns = self.scored(frame)
        every = np.concatenate(stops, axis=1)
        return pl.Series("node", every.T if self._is_sum else every[0]), columns

    def scored(
        self, frame: pl.DataFrame, walks: Walks = unshared
    ) -> tuple[list[Array], list[pl.Series]]:
        """The stops of each part of the frame, and a column per answer."""
        frame, reader = prepared(self.routes, frame)
        stops, columns = [], []
        for start, part in parts(self.routes, frame):
            stops.append(walks(start, partial(self._walk_of, reader, part)))
            if self._is_sum:
                columns += self._of_sum(part, stops[-1])
            else:
                columns.append(self._of_tree(reader, part, stops[-1][0]))
        by_answer = zip(self._answers, *columns, strict=True)
        return stops, [pl.concat(found).alias(each.of_nodes.name) for each, *found in by_answer]

    def _walk_of(self, reader: FeatureReader, part: pl.DataFrame) -> Callable[[], Array]:
        return partial(stops_of, self.routes, reader, reader.arrays(part), part.height)

    def _of_sum(self, part: pl.DataFrame, stops: Array) -> list[list[pl.Series]]:
        found = []
        for start in range(0, part.height, self._at_once):
            span = slice(start, start + self._at_once)
            mix = Summands(part[span], self.routes, stops[:, span])
            found.append([each.of_mixes(mix) for each in self._answers if each.of_mixes])
        return found or [[each.of_nodes for each in self._answers]]

    def _of_tree(self, reader: FeatureReader, part: pl.DataFrame, stops: Array) -> list[pl.Series]:
        lacks = cache(lambda feature: lacking(part.get_column(feature)))
        # Mixed answers are listed after the nodes' own, so that one gather serves all rows.
        listed = [[answer.of_nodes] for answer in self._answers]
        sources = {False: stops, True: stops}
        for reads_missing in sources if self.mixes else ():
            mixing = [
                (found, answer.of_mixes)
                for found, answer in zip(listed, self._answers, strict=True)
                if answer.of_mixes and answer.reads_missing == reads_missing
            ]
            if not mixing:
                continue
            if reads_missing:
                rows = np.flatnonzero(reduce(or_, map(lacks, self.routes.features), False))
            else:
                rows = spread_rows(self.routes, part, stops)
            sources[reads_missing], size = stops.copy(), self.routes.size
            for some, ends in pieces_of(self.routes, reader, part, rows, stops, self._at_once):
                sources[reads_missing][some] = size + np.arange(len(some))
                size += len(some)
                for found, of_mixes in mixing:
                    found.append(of_mixes(Pieces(lacks, some, ends)))
        return [
            pl.concat(found, rechunk=True)[sources[answer.reads_missing]]
            if len(found) > 1
            else answer.of_nodes[stops]
            for found, answer in zip(listed, self._answers, strict=True)
        ]
