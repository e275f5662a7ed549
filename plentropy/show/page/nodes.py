"""Every node, for the page's list and its panel of details.

A node holds only its own term of a rule and its own test in SQL. The page joins them along the
path, so it grows with the number of nodes and not with their depth.
"""

from __future__ import annotations

import heapq
from typing import Any

from plentropy.errors import ColumnError
from plentropy.nodes.conditions import LISTED_CATEGORIES, Condition, membership_in_words
from plentropy.nodes.rules import Term, paths
from plentropy.nodes.schema import AMONG, KNOWN
from plentropy.show.colours import Palette
from plentropy.show.outline import Entry, Outline
from plentropy.show.reading import Reading, Scores
from plentropy.show.summary import impurity_name, rows_left_out
from plentropy.show.words import amount, counted, number, percent, printable
from plentropy.show.wrapping import category_literal
from plentropy.sql.conditions import condition_sql
from plentropy.sql.query import require_distinct_features

MIXED_CLASSES = 10
NO_TARGET = "missing target"


def nodes_model(outline: Outline) -> dict[str, Any]:
    """`outline` must be whole, so that a node's place in the list is its row of the table."""
    table, reading, palette = outline.table, outline.reading, Palette(outline)
    parents = {child: entry.position for entry in outline.entries for child in entry.children}
    tests, query = _sql(outline)
    stats = table.frame.select("impurity", "gain", "split_missing").rows()
    nodes = []
    for entry, path, test in zip(outline.entries, paths(table), tests, strict=True):
        parent, condition = parents.get(entry), entry.test.condition
        impurity, gain, _ = stats[entry.position]
        is_spread = bool(
            condition
            and parent is not None
            and stats[parent][2]
            and 0 < condition.missing_share < 1
        )
        nodes.append(
            {
                "id": entry.node_id,
                "parent": parent,
                "depth": entry.depth,
                "test": str(entry.test),
                "unlisted": _unlisted(condition),
                "term": condition and _term(path[condition.feature], condition),
                "forced": entry.is_forced,
                "answers": entry.answers,
                "stopping": _stopping(entry, reading),
                "observed": entry.observed,
                "verdict": entry.verdict,
                "rows": amount(entry.rows),
                "share": percent(entry.share),
                "colour": palette.colour(entry),
                "bar": [(hue, round(at, 3), round(n, 3)) for hue, at, n in palette.bar(entry)],
                "mix": _mix(entry, reading),
                "impurity": "" if impurity is None else number(impurity),
                "gain": "" if gain is None else number(gain),
                "sql": test,
                "spread": is_spread,
            }
        )
    return {
        "fields": list(nodes[0]),
        "nodes": [list(node.values()) for node in nodes],
        "classes": [(name, palette.of_class(label)) for label, name in enumerate(reading.names)],
        "figureName": reading.heading,
        "isShrunk": reading.is_shrunk,
        "isWeighted": bool(table.header.options.get("weight")),
        "impurityName": impurity_name(table.header),
        "query": query,
    }


def _unlisted(condition: Condition | None) -> list[str]:
    """The categories that a test only counts."""
    if condition is None or condition.categories is None:
        return []
    return [category_literal(each, condition) for each in condition.categories[LISTED_CATEGORIES:]]


def _term(term: Term, condition: Condition) -> tuple[str, str, str | None, bool]:
    """Its feature, its words as in `rules`, those with every category if they differ, and more."""
    categories, whole = term.allowed.categories or (), None
    if len(categories) > LISTED_CATEGORIES:
        every = ", ".join(category_literal(each, condition) for each in categories)
        cut = membership_in_words(categories, condition.dtype)
        whole = printable(term.words.replace(cut, f"{AMONG} ({every})"))
    return printable(condition.feature), printable(term.words), whole, term.or_missing


def _stopping(entry: Entry, reading: Reading) -> Any:
    """What an inner node of a sum adds, for a row that none of its branches takes."""
    return reading.parts(entry.position) if isinstance(reading, Scores) and entry.children else []


def _mix(entry: Entry, reading: Reading) -> list[tuple[int, float, str]]:
    if not reading.names:
        return []
    totals = reading.totals[entry.position].tolist()
    heaviest = heapq.nlargest(MIXED_CLASSES, range(len(totals)), key=totals.__getitem__)
    shares = {label: totals[label] / sum(totals) for label in heaviest if totals[label] > 0}
    return [(label, round(share, 3), percent(share, 1)) for label, share in shares.items()]


def _sql(outline: Outline) -> tuple[list[str], dict[str, Any]]:
    """Each node's own test, and what every node's query shares; or else why there is none."""
    table, header = outline.table, outline.table.header
    left_out = rows_left_out(table)
    conditions = [entry.test.condition for entry in outline.entries]
    try:
        require_distinct_features(table)
        tests = [condition_sql(each) if each else "" for each in conditions]
        has_target = Condition(header.target, header.target_dtype, KNOWN)
        shared = [condition_sql(has_target)] if left_out.pop(NO_TARGET, 0) else []
    except ColumnError as refusal:
        return [""] * len(conditions), {"refusal": printable(str(refusal))}
    notes = [
        f"The fit left out {counted(rows, 'row')} ({why}) that the query may select."
        for why, rows in left_out.items()
    ]
    if count := header.options.get("count"):
        notes.insert(0, f"Rows is the sum of {count} over these rows, not their number.")
    return tests, {"shared": shared, "notes": list(map(printable, notes))}
