"""The splits that lost, beside the one that the tree makes, by the score that decides."""

from __future__ import annotations

import heapq
import math
from typing import Any

import polars as pl

from plentropy.io.sources import Data
from plentropy.show.outline import Entry, Outline
from plentropy.show.summary import deciding_score
from plentropy.show.words import decimals_for, fixed, printable

FIRST_SPLITS, BUSIEST_SPLITS = 15, 35
COMPARED_COLUMNS = 10


def rivals(outline: Outline, data: Data | None) -> dict[str, Any] | None:
    table, splits = outline.table, [entry for entry in outline.entries if entry.children]
    if table.is_sum:
        return None
    if data is None or not splits:
        return {"nodes": {}, "hint": "Make the page with data to see the splits that lost."}
    from plentropy.revise.alternatives import all_alternatives

    busiest = heapq.nlargest(BUSIEST_SPLITS, splits[FIRST_SPLITS:], key=lambda entry: entry.rows)
    by_id = {entry.node_id: entry for entry in splits[:FIRST_SPLITS] + busiest}
    found = all_alternatives(table, data, list(by_id)).filter(pl.col("condition").is_not_null())
    return {
        "nodes": {
            node_id: _contest(outline, by_id[node_id], offers.to_dicts())
            for (node_id,), offers in found.group_by("node_id", maintain_order=True)
        },
        "score": deciding_score(table.header),
        "hint": "Listed for the top and busiest splits that the data reaches.",
    }


def _contest(outline: Outline, entry: Entry, offers: list[dict[str, Any]]) -> dict[str, Any]:
    """`offers` come best first."""
    feature, gain = outline.table.frame.select("split_feature", "gain").row(entry.position)
    first = entry.children[0]
    own = next((offer for offer in offers if offer["feature"] == feature), None)
    has_a_branch_each = bool(own and own["threshold"] is None and own["categories"] is None)
    # C4.5 moves a threshold down to a value in the data, which changes its words but not its gain.
    if own and not (
        own["condition"] in [child.test.stored for child in entry.children]
        or (has_a_branch_each and first.test.categories and not first.is_forced)
        or (gain is not None and math.isclose(own["gain"], gain, rel_tol=1e-6))
    ):
        own = None
    scores = [offer["score"] for offer in offers if _is_finite(offer["score"])]
    top = max(scores, default=0.0)
    decimals = decimals_for(max(map(abs, scores), default=0.0), 3)

    def item(offer: dict[str, Any]) -> dict[str, Any]:
        score, is_made = offer["score"], offer is own
        words = first.test.stored if is_made and not has_a_branch_each else offer["condition"]
        return {
            "name": printable(words),
            "share": max(score, 0.0) / top if _is_finite(score) and top > 0 else 0.0,
            "figure": fixed(score, decimals) if _is_finite(score) else "not eligible",
            "chosen": is_made,
        }

    items = [item(each) for at, each in enumerate(offers) if at < COMPARED_COLUMNS or each is own]
    if own is None:
        items.insert(0, {"name": str(first.test), "share": 0.0, "figure": "", "chosen": True})
    return {"items": items, "note": _why_made(outline, first, has_won=bool(own and own["chosen"]))}


def _why_made(outline: Outline, child: Entry, *, has_won: bool) -> str:
    if child.is_forced:
        return "The split in bold was forced, so it did not compete."
    if has_won:
        return ""
    cause = "The tree was grown on other rows, or edited"
    if outline.table.header.options.get("algorithm") == "c45":
        cause = "C4.5's pruning raised it from lower down, or the tree was grown on other rows"
    return f"The tree makes the split in bold, which does not win on the page's data. {cause}."


def _is_finite(score: float | None) -> bool:
    return score is not None and math.isfinite(score)
