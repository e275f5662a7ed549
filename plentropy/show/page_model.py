"""Everything the HTML page shows, as JSON values. The page's script only lays it out."""

from __future__ import annotations

import heapq
from typing import Any

import polars as pl

from plentropy.errors import ColumnError
from plentropy.io.sources import Data
from plentropy.nodes.importances import importances
from plentropy.nodes.pruning import pruning_path
from plentropy.nodes.rules import node_rules
from plentropy.nodes.schema import NodeTable
from plentropy.nodes.shape import conditions_of
from plentropy.show.colours import OTHER, Palette
from plentropy.show.outline import MIXED_CLASSES, Entry, Room, outline
from plentropy.show.text import summary
from plentropy.show.words import UNPRINTABLE, amount, counted, number, percent, printable
from plentropy.sql.conditions import condition_sql
from plentropy.sql.query import require_distinct_features

FIRST_SPLITS, BUSIEST_SPLITS = 15, 35
COMPARED_COLUMNS = 10
LISTED_IMPORTANCES = 12
IMPURITY_NAMES = {"gini": "Gini", "squared_error": "Variance"}


def page_model(table: NodeTable, data: Data | None) -> dict[str, Any]:
    entries = outline(table, Room())
    palette = Palette(table, entries)
    tests, no_sql = _tests_in_sql(table, entries)
    nodes = {**_node_fields(table, entries, palette), "sql": tests}
    return {
        "summary": summary(table).splitlines()[1:],
        "legend": palette.legend(),
        "classes": [(name, palette.of_class(label)) for label, name in enumerate(palette.names)],
        "barHeading": "Class mix" if palette.names else "Low to high",
        "impurityName": IMPURITY_NAMES.get(table.header.criterion, "Entropy"),
        "unprintable": UNPRINTABLE.pattern,
        "fields": list(nodes),
        "nodes": list(zip(*nodes.values(), strict=True)),
        "noSql": no_sql,
        "pruning": _pruning(table),
        **_importances(table),
        **_alternatives(table, entries, data),
    }


def _node_fields(table: NodeTable, entries: list[Entry], palette: Palette) -> dict[str, list[Any]]:
    positions = [entry.position for entry in entries]
    parents = [index for index, entry in enumerate(entries) for _ in entry.children]
    gains = zip(entries, table.frame["gain"][positions], strict=True)
    return {
        "id": [entry.node_id for entry in entries],
        "parent": [None, *parents],
        "depth": [entry.depth for entry in entries],
        "test": [entry.condition for entry in entries],
        "answer": [entry.answer for entry in entries],
        "chance": ["" if entry.label is None else percent(entry.value) for entry in entries],
        "rows": [amount(entry.rows) for entry in entries],
        "share": [percent(entry.share) for entry in entries],
        "colour": [palette.colour(entry) for entry in entries],
        "bar": [[(hue, round(share, 3)) for hue, share in palette.bar(e)] for e in entries],
        "mix": [_listed_mix(entry) for entry in entries],
        "impurity": [number(impurity) for impurity in table.frame["impurity"][positions]],
        "gain": ["" if entry.is_leaf or gain is None else number(gain) for entry, gain in gains],
        "rule": [printable(rule) for rule in node_rules(table)[positions]],
    }


def _listed_mix(entry: Entry) -> list[tuple[int, float, str]]:
    heaviest = heapq.nlargest(MIXED_CLASSES, entry.mix.items(), key=lambda item: item[1])
    return [(label, round(share, 3), percent(share)) for label, share in heaviest]


def _tests_in_sql(table: NodeTable, entries: list[Entry]) -> tuple[list[str], str | None]:
    """Each node's own test, which the page joins along the path; or else why there is no SQL."""
    conditions = conditions_of(table)
    try:
        require_distinct_features(table)
        return ["", *(condition_sql(conditions[each.position - 1]) for each in entries[1:])], None
    except ColumnError as refusal:
        return [""] * len(entries), printable(str(refusal))


def _pruning(table: NodeTable) -> list[dict[str, Any]]:
    path = pruning_path(table, "errors").filter(pl.col("relative_risk").is_finite()).sort("leaves")
    steps = path.select("leaves", "relative_risk", "complexity").iter_rows()
    return [
        {
            "leaves": leaves,
            "risk": risk,
            "words": f"{counted(leaves, 'leaf', 'leaves')}: {percent(risk)} of the error, "
            f"complexity {number(complexity)}",
        }
        for leaves, risk, complexity in steps
    ]


def _importances(table: NodeTable) -> dict[str, Any]:
    used = importances(table).filter(pl.col("importance") > 0).select("feature", "importance")
    listed = used.head(LISTED_IMPORTANCES).rows()
    rest = used.height - len(listed)
    note = f"and {counted(rest, 'more column')}" if rest else ""
    return {
        "importances": [
            {"name": printable(name), "share": share / listed[0][1], "figure": percent(share)}
            for name, share in listed
        ],
        "importancesNote": note if listed else "No split has any gain.",
    }


def _alternatives(table: NodeTable, entries: list[Entry], data: Data | None) -> dict[str, Any]:
    splits = [entry for entry in entries if entry.children]
    if data is None or not splits:
        hint = "Make the page with data to see the splits that lost."
        return {"alternatives": {}, "noAlternatives": hint}
    from plentropy.revise.alternatives import all_alternatives

    busiest = heapq.nlargest(BUSIEST_SPLITS, splits[FIRST_SPLITS:], key=lambda entry: entry.rows)
    found = all_alternatives(
        table, data, [entry.node_id for entry in splits[:FIRST_SPLITS] + busiest]
    )
    rank = pl.int_range(pl.len()).over("node_id")
    best = (
        found.filter(pl.col("condition").is_not_null() & pl.col("gain").is_finite())
        .filter((rank < COMPARED_COLUMNS) | pl.col("chosen"))
        .select(
            "node_id", "feature", "condition", "gain", "chosen", top=pl.max("gain").over("node_id")
        )
    )
    by_node: dict[int, list[dict[str, Any]]] = {}
    for node_id, feature, condition, gain, chosen, top in best.iter_rows():
        # A narrow list clips the end of a line, so the column's name goes first.
        words = condition if condition.startswith(feature) else f"{feature}: {condition}"
        by_node.setdefault(node_id, []).append(
            {
                "name": printable(words),
                "share": gain / top if top > 0 else 0.0,
                "figure": number(gain),
                "chosen": chosen,
                "colour": None if chosen else OTHER,
            }
        )
    hint = "Listed for the top and busiest splits that the data reaches."
    return {"alternatives": by_node, "noAlternatives": hint}
