"""Walking rows down a tree, all of them one level at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator

import polars as pl

from plentropy._core.series import indices, may_hold_nan, where
from plentropy.nodes.schema import NodeTable
from plentropy.predict.routes import ABSENT, BETWEEN, HIGH, Reading, Routes, routes_of

BLOCK_ROWS = 131_072
"""With fewer, threads wait for the interpreter; with more, the columns leave the cache."""
BLOCK_CELLS = 4_000_000
MAX_PIECES = 1_000_000
RETIRE_EVERY = 3


def ends(table: NodeTable, frame: pl.DataFrame) -> pl.DataFrame:
    """Where each row, or each piece of a spread row, ends: (row, node_id, share), in row order.

    >>> from plentropy.tree import table_of
    >>> ends(table_of(stump), melons.head(1)).rows()
    [(0, 2, 1.0)]
    """
    routes = routes_of(table)
    found, start, any_spread = [], 0, False
    for block in blocks(routes, frame):
        nodes = block.descend()
        whole = pl.DataFrame({"row": block.rows, "node": nodes}).with_columns(share=1.0)
        spread = block.is_spread(block.rows, nodes)
        parts = [whole]
        if spread is not None:
            any_spread = True
            parts = [whole.filter(~spread), *block.spread(whole.filter(spread), MAX_PIECES)]
        found += [part.with_columns(part["row"] + start) for part in parts]
        start += block.height
    every = pl.concat(found, rechunk=True)
    every = every.sort("row", "node") if any_spread else every
    return every.select("row", node_id=routes.node_ids[every["node"]], share="share")


def blocks(routes: Routes, frame: pl.DataFrame) -> Iterator[Block]:
    """Cut a table into blocks: at least one, even for no rows."""
    frame, reading = routes.prepared(frame)
    numbers, codes = (frame.select(each).get_columns() for each in (reading.numbers, reading.codes))
    rows = max(1, min(BLOCK_ROWS, BLOCK_CELLS // (1 + len(numbers) + len(codes))))
    for start in range(0, max(1, frame.height), rows):
        yield Block(
            routes,
            reading,
            indices(min(rows, frame.height - start)),
            [each.slice(start, rows) for each in numbers],
            [each.slice(start, rows) for each in codes],
        )


class Block:
    """Some rows, their columns laid end to end so that each row can fetch a different one."""

    def __init__(
        self,
        routes: Routes,
        reading: Reading,
        rows: pl.Series,
        numbers: list[pl.Series],
        codes: list[pl.Series],
    ) -> None:
        self.routes, self.reading, self.rows, self.height = routes, reading, rows, len(rows)
        self._zeros = rows * 0
        self._codes = pl.concat([*codes, self._zeros], rechunk=True) if codes else None
        self._numbers, self._any_missing = None, False
        if numbers:
            stacked = pl.concat([*numbers, self._zeros.cast(pl.Float64)], rechunk=True)
            self._numbers = stacked.fill_null(math.nan) if stacked.has_nulls() else stacked
            self._number_start = routes.number_column * self.height
            self._any_missing = may_hold_nan(self._numbers)

    def outcomes(self, rows: pl.Series, nodes: pl.Series) -> pl.Series:
        """What each row's value gives at its node."""
        outcomes = None
        if self._numbers is not None:
            values = self._numbers[self._number_start[nodes] + rows]
            # Polars holds NaN to be above every number, so a missing value starts from HIGH.
            above = values > self.reading.low[nodes]
            outcomes = above.cast(pl.UInt32)
            if self._any_missing:
                outcomes += values.is_nan().cast(pl.UInt32) * (ABSENT - HIGH)
            if self.reading.high is not None:
                between = above & (values <= self.reading.high[nodes])
                outcomes += between.cast(pl.UInt32) * (BETWEEN - HIGH)
        if self._codes is not None:
            codes = self._codes[self.routes.code_column[nodes] * self.height + rows]
            outcomes = codes if outcomes is None else outcomes + codes
        return rows * 0 if outcomes is None else outcomes

    def descend(self) -> pl.Series:
        """The deepest node that holds each whole row."""
        return self._descend(self.rows, self._zeros)

    def _descend(self, rows: pl.Series, nodes: pl.Series) -> pl.Series:
        retired: list[tuple[pl.Series, pl.Series]] = []
        level = 0
        while len(nodes):
            nodes = self.routes.follow(before := nodes, self.outcomes(rows, nodes))
            level += 1
            if level >= self.routes.depth:
                break
            if level % RETIRE_EVERY == 0 and (moved := nodes != before).sum() < 0.7 * len(nodes):
                active = where(moved)
                retired.append((nodes, active))
                rows, nodes = rows[active], nodes[active]
        for earlier, active in reversed(retired):
            nodes = earlier.scatter(active, nodes)
        return nodes

    def is_spread(self, rows: pl.Series, nodes: pl.Series) -> pl.Series | None:
        """Which rows stand at a node that spreads them. None if none does."""
        if self.routes.spreads.is_empty():
            return None
        spread = self.routes.pieces[nodes] > 0
        if spread.any():
            spread &= self.outcomes(rows, nodes) == ABSENT
        return spread if spread.any() else None

    def spread(self, entries: pl.DataFrame, limit: int) -> Iterator[pl.DataFrame]:
        """Follow spread (row, node, share) entries to their ends, `limit` pieces at a time."""
        waiting = [entries]
        while waiting:
            entries = waiting.pop()
            if entries.height > 1 and self.routes.pieces[entries["node"]].sum() > limit:
                waiting += [entries.slice(entries.height // 2), entries.head(entries.height // 2)]
                continue
            pieces = entries.join(
                self.routes.spreads, left_on="node", right_on="parent", maintain_order="left"
            )
            left_over = pieces["child"] == pieces["node"]
            rows, shares = pieces["row"].rechunk(), pieces["share"] * pieces["share_right"]
            nodes = self._descend(rows, pieces["child"].rechunk())
            pieces = pl.DataFrame({"row": rows, "node": nodes, "share": shares})
            again = self.is_spread(rows, nodes)
            if again is not None and (again := again & ~left_over).any():
                waiting.append(pieces.filter(again))
                pieces = pieces.filter(~again)
            yield pieces
