"""Walking rows down a tree, a block of them one level at a time.

Polars reads the columns first. All that follows is NumPy, so it may run in threads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Floats, Ints, ranges
from plentropy._core.threads import in_threads, thread_count
from plentropy.nodes.schema import NodeTable
from plentropy.predict.inputs import features_of, lacking
from plentropy.predict.routes import ABSENT, BETWEEN, HIGH, FeatureReader, Routes, routes_of
from plentropy.predict.tops import tops_of

PART_ROWS, PART_CELLS = 2**20, 2**25
"""How much Polars reads at once, which bounds the memory of columns that it must convert."""
BLOCK_ROWS, BLOCK_CELLS = 50_000, 2**22
"""With fewer, threads wait for the interpreter; with more, the columns leave the cache."""
THREADED_ROWS = 200_000
"""More than a batch of Polars' streaming engine, which has threads of its own."""
TOP_ROWS = 1_000
SPREAD_ROWS = 2**13
MAX_PIECES = 1_000_000
RETIRE_EVERY, RETIRE_BELOW = 2, 0.75


class Ends(NamedTuple):
    """Where rows, or the pieces of spread rows, end. Nodes are positions in the table."""

    rows: Ints
    nodes: Ints
    shares: Floats

    def at(self, chosen: Array) -> Ends:
        return Ends(self.rows[chosen], self.nodes[chosen], self.shares[chosen])


def _joined(parts: list[Ends]) -> Ends:
    return Ends(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def ends(table: NodeTable, frame: pl.DataFrame) -> pl.DataFrame:
    """`end_positions` as a frame of (row, node_id, share).

    >>> from plentropy.tree import table_of
    >>> ends(table_of(stump), melons.head(1)).rows()
    [(0, 2, 1.0)]
    """
    rows, nodes, shares = end_positions(table, frame)
    node_ids = table.frame["node_id"].gather(nodes)
    return pl.DataFrame({"row": rows.astype(np.uint32), "node_id": node_ids, "share": shares})


def end_positions(table: NodeTable, frame: pl.DataFrame) -> Ends:
    """Where each row, or each piece of a spread row, ends, by row and then by node.

    In a sum a row ends whole in every tree, and the base is not listed.
    """
    routes = routes_of(table)
    frame, reader = prepared(routes, frame)
    found, any_spread = [], False
    for start, part in parts(routes, frame):
        stops = stops_of(routes, reader, reader.arrays(part), part.height)
        rows = np.arange(start, start + part.height).repeat(len(stops))
        whole = Ends(rows, stops.T.ravel().astype(np.intp), np.ones(len(rows)))
        if routes.can_spread and len(spread := spread_rows(routes, part, stops[0])):
            any_spread, whole = True, whole.at(np.delete(rows - start, spread))
            for some, pieces in pieces_of(routes, reader, part, spread, stops[0], SPREAD_ROWS):
                found.append(pieces._replace(rows=start + some[pieces.rows]))
        found.append(whole)
    every = found[0] if len(found) == 1 else _joined(found)
    return every.at((every.rows * routes.size + every.nodes).argsort()) if any_spread else every


def prepared(routes: Routes, frame: pl.DataFrame) -> tuple[pl.DataFrame, FeatureReader]:
    """Check a table's features, and say how to read them."""
    frame = features_of(frame, routes.features)
    return frame, routes.reader({name: frame.get_column(name).dtype for name in routes.features})


def parts(routes: Routes, frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """Cut a table into parts, each with its first row's number: at least one, even for no rows."""
    rows = max(1, min(PART_ROWS, PART_CELLS // (1 + len(routes.features) + len(routes.roots))))
    for start in range(0, max(1, frame.height), rows):
        yield start, frame if frame.height <= rows else frame.slice(start, rows)


def stops_of(routes: Routes, reader: FeatureReader, arrays: list[Array], height: int) -> Array:
    """For each tree and row, the deepest node that holds the row whole."""
    stops = np.empty((len(routes.roots), height), np.uint32)
    if not (arrays and height):
        stops[:] = routes.roots[:, None]
        return stops
    blocks = math.ceil(height / min(BLOCK_ROWS, BLOCK_CELLS / len(arrays)))
    rows = math.ceil(height / blocks)

    def walk(start: int) -> None:
        block = Block(routes, reader, [each[start : start + rows] for each in arrays])
        block.find_stops(stops[:, start : start + rows])

    in_threads(walk, range(0, height, rows), worthwhile=height >= THREADED_ROWS)
    return stops


def spread_rows(routes: Routes, frame: pl.DataFrame, stops: Array) -> Ints:
    """The rows that stopped at a node because it spreads them."""
    rows = np.flatnonzero(routes.pieces.take(stops))
    tested = routes.feature_of[stops[rows]]
    names = list(routes.features)
    lacks = np.zeros(len(rows), bool)
    for feature in np.flatnonzero(np.bincount(tested)):
        lacks |= (tested == feature) & lacking(frame.get_column(names[feature]))[rows]
    return rows[lacks]


def pieces_of(
    routes: Routes,
    reader: FeatureReader,
    frame: pl.DataFrame,
    rows: Ints,
    stops: Array,
    at_once: int,
) -> Iterator[tuple[Ints, Ends]]:
    """Yield some of `rows` at a time with all their ends, whose rows count among those few."""
    arrays = reader.arrays(frame) if len(rows) else []
    size = max(1, min(SPREAD_ROWS, at_once, BLOCK_CELLS // max(1, len(arrays))))

    def of_block(some: Ints) -> Iterator[tuple[Ints, Ends]]:
        block = Block(routes, reader, [each[some] for each in arrays])
        for span, pieces in block.spread(stops[some].astype(np.intp)):
            yield some[span], pieces

    threads = thread_count() if frame.height >= THREADED_ROWS else 1
    blocks = [of_block(rows[start : start + size]) for start in range(0, len(rows), size)]
    while blocks:
        found = in_threads(lambda block: next(block, None), blocks[:threads])
        blocks[:threads] = [block for block, each in zip(blocks, found, strict=False) if each]
        yield from filter(None, found)


class Block:
    """Some rows. To walk, their columns are laid end to end, so each row can fetch its own."""

    def __init__(self, routes: Routes, reader: FeatureReader, arrays: list[Array]) -> None:
        self.routes, self.reader, self.height = routes, reader, len(arrays[0])
        self._arrays = arrays
        self._cells: Floats | None = None

    def find_stops(self, stops: Array) -> None:
        routes, rows = self.routes, np.arange(self.height)
        if self.height < TOP_ROWS or self.reader.high is not None:
            rows, roots = np.tile(rows, len(stops)), routes.roots.repeat(self.height)
            stops[:] = self._descend(rows, roots, routes.depth).reshape(stops.shape)
            return
        for top, found in zip(tops_of(routes), stops, strict=True):
            found[:] = top.reached(self._values, self.reader.low)
            found += top.root
            if top.levels_below:
                found[:] = self._descend(rows, found.astype(np.intp), top.levels_below)

    def _values(self, number: int) -> Array:
        dtype = np.intp if self.reader.inputs[number].is_coded else np.float64
        self._arrays[number] = values = self._arrays[number].astype(dtype, copy=False)
        return values

    def _laid_out(self) -> Floats:
        """A code lies among the floats as an integer's bits, which exceed no threshold."""
        cells = np.empty((len(self._arrays), self.height))
        for line, values, each in zip(cells, self._arrays, self.reader.inputs, strict=True):
            (line.view(np.int64) if each.is_coded else line)[:] = values
        return cells.ravel()

    def _outcomes(self, rows: Ints, nodes: Array) -> Array:
        """What each row's value gives at its node. Unchecked, "wrap" is NumPy's quickest gather."""
        routes, reader = self.routes, self.reader
        if self._cells is None:
            self._cells, self._starts = self._laid_out(), routes.input_of * self.height
        cells = self._starts.take(nodes, mode="wrap")
        cells += rows
        values = self._cells.take(cells, mode="wrap")
        above = values > reader.low.take(nodes, mode="wrap")
        outcomes: Array = np.isnan(values).view(np.uint8) * np.uint8(ABSENT)
        outcomes += above.view(np.uint8)
        if reader.high is not None:
            outcomes += (above & (values <= reader.high[nodes])) * np.uint8(BETWEEN - HIGH)
        if not routes.has_categories:
            return outcomes
        codes: Array = routes.code_mask.take(nodes, mode="wrap")
        codes &= values.view(np.int64)
        codes += outcomes
        return codes

    def _descend(self, rows: Ints, nodes: Array, levels: int) -> Array:
        """The deepest node that holds each whole row, at most this many levels further down."""
        retired = []
        for level in range(1, levels + 1):
            nodes = self.routes.follow(before := nodes, self._outcomes(rows, nodes))
            if level % RETIRE_EVERY or level == levels:
                continue
            moved = nodes != before
            if not (moving := np.count_nonzero(moved)):
                break
            if moving < RETIRE_BELOW * len(nodes):
                retired.append((nodes, active := np.flatnonzero(moved)))
                rows, nodes = rows.take(active, mode="wrap"), nodes.take(active, mode="wrap")
        for earlier, active in reversed(retired):
            earlier[active] = nodes
            nodes = earlier
        return nodes

    def spread(self, stops: Ints) -> Iterator[tuple[slice, Ends]]:
        """Follow rows from their stops to their ends, in spans of a bounded number of pieces."""
        routes = self.routes
        whole = Ends(np.arange(self.height), stops, np.ones(self.height))
        waiting = [(0, self.height, *self._parted(whole, np.ones(self.height, bool)))]
        while waiting:
            start, stop, going, ended = waiting.pop()
            while len(going.rows):
                counts = routes.pieces[going.nodes]
                if stop - start > 1 and counts.sum() + sum(len(e.rows) for e in ended) > MAX_PIECES:
                    middle, both = (start + stop) // 2, (going, _joined(ended))
                    later_going, later_ended = (each.at(each.rows >= middle) for each in both)
                    waiting.append((middle, stop, later_going, [later_ended]))
                    going, *ended = (each.at(each.rows < middle) for each in both)
                    stop = middle
                    continue
                links = ranges(routes.spreads.bounds[going.nodes], counts)
                rows, children = going.rows.repeat(counts), routes.spreads.nodes[links]
                shares = going.shares.repeat(counts) * routes.spreads.shares[links]
                nodes = self._descend(rows, children, routes.depth)
                going, more = self._parted(
                    Ends(rows, nodes, shares), children != going.nodes.repeat(counts)
                )
                ended += more
            pieces = _joined(ended)
            yield slice(start, stop), pieces._replace(rows=pieces.rows - start)

    def _parted(self, pieces: Ends, may_spread: Array) -> tuple[Ends, list[Ends]]:
        """The pieces that their node spreads further, and the others."""
        going = may_spread & (self.routes.pieces[pieces.nodes] > 0)
        going &= self._outcomes(pieces.rows, pieces.nodes) == ABSENT
        return pieces.at(np.flatnonzero(going)), [pieces.at(np.flatnonzero(~going))]
