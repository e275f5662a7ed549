"""Counting what a batch looks like to a tree, and telling a broken feed from an unusual one.

A *new* value is one that no test of the tree names. New values alone prove nothing: stores open,
and a batch may be any slice of the data. So each rule needs a sign that they stand for old ones.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from plentropy._core.arrays import Array, Flags, Ints
from plentropy._core.roles import category_text
from plentropy._core.spellings import folded
from plentropy.errors import listing
from plentropy.nodes.schema import AMONG, EQUALS, NodeTable
from plentropy.nodes.shape import parent_positions
from plentropy.predict.inputs import count_lacking, lacking
from plentropy.predict.routes import routes_of

LARGE_BATCH = 1_000
MOSTLY_PRESENT = 0.5
NEARLY_ALL = 0.95
RESPELLED_SHARE, RESPELLED_ROWS = 0.05, 30
LOST_SHARE = 0.2
SAME_SHARE = 1.25
"""Two shares are about the same if neither is this many times the other."""
ROWS_A_CATEGORY = 20
"""With fewer training rows than this for each category, new ones are to be expected."""
PLACEHOLDERS = ["", "null", "none", "nan", "n/a", "<na>", "\\n"]
EXAMPLES = 3


@dataclass
class FeedCounts:
    """Counts that add up over batches, files and workers. Splits are named by their position."""

    rows: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    stops: dict[str | None, Ints] = field(default_factory=dict)
    """The rows that ended at each node: all of them, and those that lack some feature."""
    new: Counter[tuple[int, str]] = field(default_factory=Counter)
    """The rows that a new value stopped at a split: "any", "respelled" or "placeholder"."""
    values: dict[tuple[int, str], set[str]] = field(default_factory=dict)
    """The first of those values in text order, as many as the split has categories."""
    room: dict[int, int] = field(default_factory=dict)

    def add(self, other: FeedCounts) -> None:
        self.rows += other.rows
        self.missing += other.missing
        self.unseen += other.unseen
        self.new.update(other.new)
        self.room |= other.room
        for name, stops in other.stops.items():
            self.stops[name] = self.stops.get(name, 0) + stops
        for key, values in other.values.items():
            self.values[key] = set(
                sorted(values | self.values.get(key, set()))[: self.room[key[0]]]
            )


class _Branch(NamedTuple):
    position: int
    categories: list[str]
    rows: float
    """The training rows that took it by their value, and not for lack of one."""


class Feed:
    """What a tree's splits on categories expect."""

    def __init__(self, table: NodeTable) -> None:
        self._table, nodes = table, table.frame
        self._branches: dict[int, list[_Branch]] = defaultdict(list)
        self._feature_at: dict[int, str] = {}
        self._splits: dict[str, Flags] = {}
        self._known: dict[str, pl.DataFrame] = {}
        if not routes_of(table).has_categories:
            return
        self._parents = parent_positions(nodes)
        absent = (nodes["rows"] * nodes["split_missing"]).gather(self._parents)
        tests = (
            nodes.select("feature", "operator", "categories", "rows", "missing_share")
            .with_row_index("position")
            .with_columns(
                parent=self._parents,
                rows=pl.col("rows") - (absent * pl.col("missing_share")).fill_null(0),
            )
            .filter(pl.col("operator").is_in([EQUALS, AMONG]))
            .with_columns(pl.col("rows").fill_null(0))
        )
        for parent, feature, *branch in tests["parent", "feature", *_Branch._fields].iter_rows():
            self._branches[parent].append(_Branch(*branch))
            self._feature_at[parent] = feature
        for (name,), own in tests.group_by("feature", maintain_order=True):
            self._splits[name] = np.zeros(nodes.height, bool)
            self._splits[name][own["parent"].to_numpy()] = True
            text = own.select(text=pl.col("categories").explode().drop_nulls().unique())
            self._known[name] = text.with_columns(word=folded(pl.col("text")))

    def count(self, batch: pl.DataFrame, stops: Array) -> FeedCounts:
        """Count a batch whose rows ended at the node positions `stops`, a column for each tree."""
        counts = FeedCounts(batch.height)
        for name in self._table.features:
            counts.missing[name] = count_lacking(batch.get_column(name))
        if not self._splits or not batch.height:
            return counts
        size = self._table.frame.height
        counts.stops[None] = np.bincount(stops.ravel(), minlength=size)
        for name, is_split in self._splits.items():
            values, absent = batch.get_column(name), None
            if counts.missing[name]:
                absent = lacking(values)
                counts.stops[name] = np.bincount(stops[absent].ravel(), minlength=size)
            if (counts.stops[None] - counts.stops.get(name, 0))[is_split].any():
                stopped = is_split[stops] if absent is None else is_split[stops] & ~absent[:, None]
                counts.unseen[name] = int(stopped.any(axis=1).sum())
                self._count_new(counts, values.gather(stopped.nonzero()[0]), stops[stopped])
        return counts

    def _count_new(self, counts: FeedCounts, values: pl.Series, splits: Ints) -> None:
        known, text, word = self._known[values.name], pl.col("text"), pl.col("word")
        new = (
            pl.LazyFrame({"split": splits, "text": values})
            .group_by("split", "text")
            .len()
            .with_columns(category_text(text, values.dtype))
            .filter(~text.is_in(known["text"].implode()))
            .with_columns(word=folded(text))
            .collect(engine="in-memory")
        )
        kinds = {
            "any": pl.lit(True),
            "respelled": word.is_in(known["word"].implode()),
            "placeholder": word.is_in(PLACEHOLDERS),
        }
        for kind, is_of_kind in kinds.items():
            by_split = (
                new.filter(is_of_kind).group_by("split").agg(pl.col("len").sum(), text.sort())
            )
            for split, rows, texts in by_split.iter_rows():
                counts.room[split] = room = max(EXAMPLES, self._categories_at(split))
                counts.new[split, kind], counts.values[split, kind] = rows, set(texts[:room])

    def _categories_at(self, split: int) -> int:
        return sum(len(branch.categories) for branch in self._branches[split])

    def faults(self, counts: FeedCounts) -> dict[str, str]:
        """What is wrong with each feature that looks broken."""
        splits = self._table.frame.select("split_feature", "training_missing").drop_nulls()
        found = {
            name: f"{name!r} is missing in {counts.missing[name] / counts.rows:.1%} of "
            f"{counts.rows:,} rows, against {share:.1%} in training"
            for name, share in splits.unique("split_feature", maintain_order=True).iter_rows()
            if counts.rows >= LARGE_BATCH
            and share < 1 - MOSTLY_PRESENT
            and counts.missing[name] >= NEARLY_ALL * counts.rows
        }
        reached: dict[str, list[int]] = {}
        for split in sorted(split for split, kind in counts.new if kind == "any"):
            name = self._feature_at[split]
            if name not in found and counts.new[split, "any"] >= RESPELLED_ROWS:
                if name not in reached:
                    reached[name] = self._reached(counts.stops[None] - counts.stops.get(name, 0))
                if fault := self._fault_at(split, counts, reached[name]):
                    found[name] = f"{name!r} {fault}"
        return found

    def _reached(self, stops: Ints) -> list[int]:
        reached: list[int] = stops.tolist()
        for position, parent in reversed(list(enumerate(self._parents))):
            if parent is not None:
                reached[parent] += reached[position]
        return reached

    def _fault_at(self, split: int, counts: FeedCounts, reached: list[int]) -> str | None:
        rows = reached[split]

        def holding(kind: str) -> str:
            examples = listing(sorted(counts.values[split, kind])[:EXAMPLES])
            share = counts.new[split, kind] / rows
            return f"holds new values such as {examples} in {share:.1%} of {rows:,} rows"

        if counts.new[split, "respelled"] >= max(RESPELLED_ROWS, RESPELLED_SHARE * rows):
            return f"{holding('respelled')}, which training spelled otherwise"
        if rows < LARGE_BATCH:
            return None
        if counts.new[split, "placeholder"] >= NEARLY_ALL * rows:
            return f"{holding('placeholder')}, which stand for no value"
        trained = sum(branch.rows for branch in self._branches[split])
        if trained < ROWS_A_CATEGORY * self._categories_at(split):
            return None
        lost = [
            branch
            for branch in self._branches[split]
            if reached[branch.position] / rows < (1 - NEARLY_ALL) * branch.rows / trained
        ]
        gone = [category for branch in lost for category in branch.categories]
        lost_share = sum(branch.rows for branch in lost) / trained
        new_share = counts.new[split, "any"] / rows
        # A slice loses branches too, but the others then take their share.
        takes_their_share = lost_share / SAME_SHARE < new_share < lost_share * SAME_SHARE
        has_as_many = len(counts.values[split, "any"]) >= max(len(lost), len(gone) / 2)
        if lost_share >= LOST_SHARE and takes_their_share and has_as_many:
            return (
                f"{holding('any')}, in place of {listing(gone)}, which had {lost_share:.1%} in "
                "training"
            )
        return None
