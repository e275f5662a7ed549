"""The page's model: its parts put together, and those that need nothing but the node table."""

from __future__ import annotations

from typing import Any

import polars as pl

from plentropy.io.sources import Data
from plentropy.nodes.importances import importances
from plentropy.nodes.pruning import pruning_path
from plentropy.show.colours import Palette
from plentropy.show.outline import Outline, forced_splits
from plentropy.show.page.evidence import Evidence
from plentropy.show.page.nodes import nodes_model
from plentropy.show.page.rivals import rivals
from plentropy.show.summary import NOTE, all_facts, loss_name
from plentropy.show.words import UNPRINTABLE, counted, percent, printable

LISTED_IMPORTANCES = 12


def page_model(outline: Outline, drawn: Outline, data: Data | None) -> dict[str, Any]:
    """`outline` has every node, and `drawn` those of the picture."""
    facts = all_facts(outline.reading)
    notes = [text for name, text in facts if name == NOTE]
    # A single leaf's notes start with its reason.
    no_split = next((note for note in notes if "single leaf" in note), "The model has no split.")
    evidence = Evidence(outline, data)
    return {
        "facts": [fact for fact in facts if fact.name != NOTE],
        "notes": notes,
        "legend": Palette(drawn).legend(),
        "unprintable": UNPRINTABLE.pattern,
        **nodes_model(outline),
        "measures": evidence.measures(),
        "segments": evidence.segments(),
        "cutoffs": evidence.cutoffs(),
        "calibration": evidence.calibration(),
        "evidenceHint": evidence.hint(),
        "rivals": rivals(outline, data),
        "pruning": _pruning(outline, no_split),
        "importances": _importances(outline, no_split),
    }


def _pruning(outline: Outline, no_split: str) -> dict[str, Any] | None:
    """By the loss of the tree's own answers: errors may not move at all where a class is rare."""
    table = outline.table
    if table.is_sum:
        return None
    path = pruning_path(table, "log_loss").filter(pl.col("relative_risk").is_finite())
    loss = loss_name(table.header, "log_loss")
    points = [
        {
            "leaves": leaves,
            "risk": risk,
            "words": f"{counted(leaves, 'leaf', 'leaves')}: {percent(risk, 1)} of the {loss}",
        }
        for leaves, risk in path.select("leaves", "relative_risk").iter_rows()
    ]
    if len(points) > 1:
        hint = f"The training {loss} of the best subtree of each size, beside a single leaf's."
    elif table.frame.height == 1:
        hint = no_split
    elif forced_splits(table).any():
        hint = f"Forced splits are never pruned, and no other split lowers the {loss}."
    else:
        hint = f"No split lowers the training {loss}."
    return {"points": points, "hint": hint, "loss": loss}


def _importances(outline: Outline, no_split: str) -> dict[str, Any]:
    used = importances(outline.table).filter(pl.col("importance") > 0)
    listed = used.select("feature", "importance").head(LISTED_IMPORTANCES).rows()
    rest = used.height - len(listed)
    hint = "Each column's share of the total gain in training."
    hint += f" {counted(rest, 'more column')} not shown." * bool(rest)
    if not listed:
        hint = "The splits have no recorded gain." if outline.table.features else no_split
    items = [
        {"name": printable(name), "share": share / listed[0][1], "figure": percent(share)}
        for name, share in listed
    ]
    return {"items": items, "hint": hint}
