"""New answers for old tests."""

from __future__ import annotations

import dataclasses

from plentropy.errors import DataError, listing
from plentropy.grow.answers import is_shrunk, set_answers
from plentropy.grow.buds import Bud
from plentropy.grow.price import record_savings
from plentropy.io.sources import Data
from plentropy.measures.formulas import CRITERIA, ENTROPY
from plentropy.nodes.model import class_costs, from_table, to_table
from plentropy.nodes.pruning import record_complexities
from plentropy.nodes.schema import Header, NodeTable
from plentropy.revise.visits import Visit, labelled_rows, missing_share, visits


def refit(table: NodeTable, data: Data, *, weight: str | None, count: str | None) -> NodeTable:
    header, nodes = table.header, from_table(table)
    features, outcome = labelled_rows(table, data, weight, count)
    if header.classes is not None:
        unseen = features[header.target].filter(outcome["target"] == len(header.classes))
        if len(unseen):
            raise DataError(
                f"The tree has no class {listing(unseen.unique().sort())}. "
                "Filter those rows out, or fit a new tree."
            )
    reaching, _ = visits(table, nodes, features, outcome)
    buds = {node: _renewed(reaching[node], header) for node in nodes.values()}
    if header.classes is not None:
        totals = [bud.totals for bud in buds.values()]
        costs = class_costs(CRITERIA[header.criterion], totals)
        for bud, cost, bits in zip(buds.values(), costs, class_costs(ENTROPY, totals), strict=True):
            bud.cost, bud.bits = cost, bits
    missing = {name: missing_share(features, outcome["rows"], name) for name in table.features}
    for node, bud in buds.items():
        bud.condition, bud.children = node.condition, [buds[child] for child in node.children]
        if node.children and (test := node.children[0].condition):
            saved = bud.cost - sum(child.cost for child in bud.children)
            bud.gain = max(0.0, saved) / bud.weight if bud.weight else 0.0
            # It decides how the unchanged tests are worded.
            bud.split_missing, bud.training_missing = node.split_missing, missing[test.feature]
        for child in bud.children:
            child.depth = bud.depth + 1
    reached = [bud for bud in buds.values() if bud.children and bud.weight]
    if reached and is_shrunk(header):
        record_savings(reached, regression=header.classes is None)
    summary = header.summary | {
        "rows": round(outcome["rows"].sum()),
        "rows_left_out": {},
        "notes": [],
    }
    options = header.options | {"weight": weight, "count": count}
    header = dataclasses.replace(header, summary=summary, options=options)
    ordered = list(buds.values())
    set_answers(ordered, header)
    record_complexities(ordered[0], header)
    return to_table(ordered[0], header)


def _renewed(visit: Visit, header: Header) -> Bud:
    totals = visit.totals if header.classes is None else visit.totals[:-1]
    weight = sum(totals)
    evidence = weight / visit.weight_squares if weight else float("inf")
    return Bud(
        visit.rows, totals, visit.spread, weight=weight, evidence=evidence, centre=visit.centre
    )
