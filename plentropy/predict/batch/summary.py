"""What a scoring run reports."""

from __future__ import annotations

from dataclasses import dataclass

from plentropy.errors import first_few, listing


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
    earlier_files: int = 0
    """The files of earlier runs that remain in a partitioned output."""

    def __str__(self) -> str:
        files = f" ({self.files:,} files)" if self.files > 1 else ""
        rows = f"{self.rows:,} row" + "s" * (self.rows != 1)
        lines = [f"Scored {rows} with tree {self.tree_id} into {self.output!r}{files}."]
        for title, counts in (("Missing values", self.missing), ("Unseen categories", self.unseen)):
            listed = [f"{name!r} {n:,} ({n / self.rows:.1%})" for name, n in counts.items()]
            lines.append(f"{title}: {first_few(listed) or 'none'}.")
        if self.unseen:
            lines[-1] += " Those rows end at a split that had no training row of their category."
        if self.broken_features:
            lines.append(f"Broken, but scored on request: {listing(self.broken_features)}.")
        if self.earlier_files:
            lines.append(f"Files of earlier runs that remain there: {self.earlier_files:,}.")
        return "\n".join(lines)
