"""The routing rules of docs/node-table.md, one row at a time in exact arithmetic."""

import json
import math
from collections import defaultdict
from decimal import Decimal
from operator import itemgetter

import polars as pl


def expected_scores(nodes, frame):
    """(prediction, probabilities, node_id) for each row of `frame`."""
    rows = nodes.to_dicts()
    roots = sorted((row for row in rows if row["parent_id"] is None), key=itemgetter("tree"))
    children = defaultdict(list)
    leaves = {row["node_id"] for row in rows if row["is_leaf"]}
    for row in rows:
        if row["parent_id"] not in leaves:
            children[row["parent_id"]].append(row)
    names = {row["feature"] for row in rows} & set(frame.columns)
    columns = {name: _plain_values(frame[name].alias("values")) for name in names}
    score = _of_sum if roots[0]["score"] else _of_tree
    return [
        score(roots, children, {name: values[index] for name, values in columns.items()})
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


def _walk(root, children, row):
    """The deepest node that holds the whole row, and its pieces' ends if it is spread."""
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
    return whole, ends if spread else None


def _of_tree(roots, children, row):
    [root] = roots
    whole, ends = _walk(root, children, row)
    if ends is None:
        return whole["prediction"], whole["probabilities"], whole["node_id"]
    if root["classes"] is None:
        return sum(node["prediction"] * weight for node, weight in ends), None, whole["node_id"]
    positions = range(len(root["classes"]))
    blend = [sum(node["probabilities"][k] * weight for node, weight in ends) for k in positions]
    return _label(root, blend), blend, whole["node_id"]


def _of_sum(roots, children, row):
    root, stops = roots[0], [_walk(each, children, row)[0] for each in roots]
    scores = [math.fsum(each) for each in zip(*(stop["score"] for stop in stops), strict=True)]
    node_ids = [stop["node_id"] for stop in stops[1:]]
    if root["classes"] is None:
        is_rate = json.loads(root["options"]).get("criterion") == "poisson"
        return math.exp(scores[0]) if is_rate else scores[0], None, node_ids
    odds = [math.exp(each) for each in ([0, *scores] if len(root["classes"]) == 2 else scores)]
    shares = [each / sum(odds) for each in odds]
    return _label(root, shares), shares, node_ids


def _label(root, shares):
    classes, costs, cutoff = root["classes"], root["costs"], root["cutoff"]
    weights = root["class_weights"] or [1] * len(shares)
    votes = {label: p * w for label, p, w in zip(classes, shares, weights, strict=True)}
    tie = 1e-6 if json.loads(root["options"] or "{}").get("algorithm") == "c45" else 1e-9
    if cutoff is not None:
        if shares[classes.index(root["positive"])] >= cutoff * (1 - 1e-9):
            return root["positive"]
        del votes[root["positive"]]
        tie = 1e-9
    slack = tie * sum(votes.values())
    if costs is not None:
        priced = list(zip(shares, costs, strict=True))
        votes = {label: -sum(p * row[k] for p, row in priced) for k, label in enumerate(classes)}
        slack = 1e-9 * sum(p * abs(cost) for p, row in priced for cost in row)
    return next(label for label, vote in votes.items() if vote >= max(votes.values()) - slack)
