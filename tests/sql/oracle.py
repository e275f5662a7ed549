"""The routing rules of docs/node-table.md, one row at a time in exact arithmetic."""

import json
from collections import defaultdict
from decimal import Decimal

import polars as pl


def expected_scores(nodes, frame):
    """(prediction, probabilities, node_id) for each row of `frame`."""
    rows = nodes.to_dicts()
    root = next(row for row in rows if row["parent_id"] is None)
    children = defaultdict(list)
    leaves = {row["node_id"] for row in rows if row["is_leaf"]}
    for row in rows:
        if row["parent_id"] not in leaves:
            children[row["parent_id"]].append(row)
    names = {row["feature"] for row in rows} & set(frame.columns)
    columns = {name: _plain_values(frame[name].alias("values")) for name in names}
    return [
        _score(root, children, {name: values[index] for name, values in columns.items()})
        for index in range(frame.height)
    ]


def _plain_values(series):
    """(number, text) for each value, or None if it is missing."""
    numbers = series.to_physical() if series.dtype.is_temporal() else series
    texts = numbers if series.dtype == pl.Duration else series.cast(pl.String)
    return [
        None if number is None or number != number else (number, text)
        for number, text in zip(numbers, texts, strict=True)
    ]


def _passes(test, number, text):
    if test["operator"] in ("=", "in"):
        return text in test["categories"]
    if test["operator"].startswith("is"):
        return test["operator"] == "is not missing"
    threshold, numeral = test["threshold"], test["threshold_exact"]
    if numeral is not None and float(numeral) == threshold:
        threshold = Decimal(numeral)
    elif isinstance(number, Decimal):
        threshold = Decimal(repr(threshold))
    return (number <= threshold) == (test["operator"] == "<=")


def _score(root, children, row):
    pieces, ends, whole, spread = [(root, 1.0)], [], root, False
    while pieces:
        node, weight = pieces.pop()
        whole = whole if spread else node
        shares = [
            child["missing_share"]
            if row[child["feature"]] is None
            else float(_passes(child, *row[child["feature"]]))
            for child in children[node["node_id"]]
        ]
        spread |= any(0 < share < 1 for share in shares)
        pieces += [
            (child, weight * share)
            for child, share in zip(children[node["node_id"]], shares, strict=True)
            if share
        ]
        ends.append((node, weight * (1 - sum(shares))))
    if not spread:
        return whole["prediction"], whole["probabilities"], whole["node_id"]
    if root["classes"] is None:
        return sum(node["prediction"] * weight for node, weight in ends), None, whole["node_id"]
    positions = range(len(root["classes"]))
    blend = [sum(node["probabilities"][k] * weight for node, weight in ends) for k in positions]
    scores = [blend[k] * (root["class_weights"] or [1] * len(blend))[k] for k in positions]
    tie = 1e-6 if json.loads(root["options"] or "{}").get("algorithm") == "c45" else 1e-9
    best = next(k for k in positions if scores[k] >= max(scores) - tie * sum(scores))
    return root["classes"][best], blend, whole["node_id"]
