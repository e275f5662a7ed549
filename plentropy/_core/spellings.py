"""Telling that two labels are one word, spelled in two ways."""

from __future__ import annotations

import polars as pl

from plentropy.errors import first_few


def folded(text: pl.Expr) -> pl.Expr:
    """Without case, accent encoding, outer spaces and quotes, a full stop, or what parts words.

    Signs count: `A-` is not `A`.
    """
    plain = text.str.normalize("NFKC").str.to_uppercase().str.to_lowercase()
    bare = plain.str.strip_chars(" \t\r\n\"'").str.strip_suffix(".")
    return bare.str.replace_all(r"[\s_-]+([^\s_-])", " $1")


def lookalike_note(name: str, labels: pl.Series) -> str | None:
    """A note on the distinct text `labels` of a column that differ only in spelling, if any do."""
    label = pl.col("label")
    groups = (
        pl.DataFrame({"label": labels.cast(pl.String)})
        .group_by(folded(label).alias("word"), maintain_order=True)
        .agg(label)
        .filter(label.list.len() > 1)["label"]
    )
    if groups.is_empty():
        return None
    pairs = first_few([" and ".join(map(repr, each)) for each in groups], "; ")
    return f"{name!r} has labels that differ only in spelling: {pairs}. If they are one, mend them."
