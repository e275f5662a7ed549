"""What a scoring run counts as it goes, and what it reports."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from plentropy._core.columns import column, is_missing
from plentropy._core.series import may_hold_nan
from plentropy.errors import BrokenFeedError, first_few, listing
from plentropy.nodes.schema import NodeTable
from plentropy.predict.routes import Routes

LARGE_BATCH = 1_000
MOSTLY_PRESENT = 0.5
NEARLY_ALL = 0.95


@dataclass(frozen=True)
class ScoreSummary:
    """What `score` wrote, and what in the data deserves a look.

    >>> summary = pe.score(stump, pl.DataFrame({"texture": ["clear", "furry", None]}), "s.parquet")
    >>> summary.rows, summary.missing, summary.unseen
    (3, {'texture': 1}, {'texture': 1})
    """

    rows: int
    output: str
    files: int
    engine: str
    tree_id: str
    missing: dict[str, int]
    """For each feature that has any, the rows that lack it."""
    unseen: dict[str, int]
    """For each feature, the rows that stopped at a split on it that never saw their category."""
    broken_features: list[str]
    """The features that would have stopped the run but for `allow_broken_feed`."""

    def __str__(self) -> str:
        files = f" ({self.files:,} files)" if self.files > 1 else ""
        rows = f"{self.rows:,} row" + "s" * (self.rows != 1)
        lines = [f"Scored {rows} with tree {self.tree_id} into {self.output!r}{files}."]
        for title, counts in (("Missing values", self.missing), ("Unseen categories", self.unseen)):
            listed = [f"{name!r} {n:,} ({n / self.rows:.1%})" for name, n in counts.items()]
            lines.append(f"{title}: {first_few(listed) or 'none'}.")
        if self.broken_features:
            names = listing(self.broken_features)
            lines.append(f"Nearly all missing, unlike in training: {names}.")
        return "\n".join(lines)


@dataclass
class FeedCounts:
    """Counts that add up over batches, files and workers."""

    rows: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)

    def add(self, other: FeedCounts) -> None:
        self.rows += other.rows
        self.missing += other.missing
        self.unseen += other.unseen


def counts_of(routes: Routes, batch: pl.DataFrame, nodes: pl.Series) -> FeedCounts:
    """Count a batch whose rows ended at the node positions `nodes`."""
    counts = FeedCounts(batch.height)
    for name in routes.features:
        values = batch.get_column(name)
        nans = values.is_nan().sum() if may_hold_nan(values) else 0
        counts.missing[name] = values.null_count() + int(nans)
    if routes.has_categories:
        stopped_at = routes.category_feature[nodes]
        for name in stopped_at.drop_nulls().unique():
            known = ~is_missing(column(name), batch.get_column(name).dtype)
            counts.unseen[name] = batch.select((known & (stopped_at == name)).sum()).item()
    return counts


def broken_features(table: NodeTable, counts: FeedCounts, *, allowed: bool) -> list[str]:
    """The features that training mostly had and this batch all but lacks. Raises unless allowed."""
    splits = table.frame.select("split_feature", "training_missing").drop_nulls()
    broken = {
        name: share
        for name, share in splits.unique("split_feature", maintain_order=True).iter_rows()
        if counts.rows >= LARGE_BATCH
        and share < 1 - MOSTLY_PRESENT
        and counts.missing[name] >= NEARLY_ALL * counts.rows
    }
    if broken and not allowed:
        causes = [
            f"{name!r} is missing in {counts.missing[name] / counts.rows:.1%} of {counts.rows:,} "
            f"rows, against {share:.1%} in training"
            for name, share in broken.items()
        ]
        raise BrokenFeedError(
            f"The feed looks broken, so nothing was written: {first_few(causes, '; ')}. Repair "
            "the data, or pass allow_broken_feed=True (--allow-broken-feed)."
        )
    return list(broken)
