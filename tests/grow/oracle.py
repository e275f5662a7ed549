"""Random tables, and a brute-force split search in plain Python to hold the builder to."""

import itertools
import math
import random
from collections import defaultdict

import polars as pl
from polars.testing import assert_frame_equal


def random_table(seed, *, rows=120, classes=2, missing=0.0):
    """Floats, tied integers and categories that all bear on "y"; `classes=0` for regression."""
    rng = random.Random(seed)
    columns = {
        "f": [rng.gauss(0, 1) for _ in range(rows)],
        "i": [rng.randrange(7) for _ in range(rows)],
        "c": [rng.choice("pqrst") for _ in range(rows)],
        "z": [max(0.0, round(rng.gauss(0, 2), 1)) for _ in range(rows)],
        "b": [rng.random() < 0.4 for _ in range(rows)],
    }
    signal = [
        f + i / 4 + (c in "pr") + z * b / 2 + rng.gauss(0, 1)
        for f, i, c, z, b in zip(*columns.values(), strict=True)
    ]
    for name, values in columns.items():
        columns[name] = [None if rng.random() < missing else value for value in values]
    target = (
        [f"k{int(max(0, s + 1) * classes / 5) % classes}" for s in signal] if classes else signal
    )
    weights = [rng.lognormvariate(0, 1) for _ in range(rows)]
    return pl.DataFrame(
        columns | {"y": target, "w": weights, "n": [rng.randrange(1, 4) for _ in weights]}
    )


def cost(rows, criterion):
    """Weight × impurity of (row, weight) pairs."""
    total = sum(weight for _, weight in rows)
    if criterion == "squared_error":
        mean = sum(row["y"] * weight for row, weight in rows) / total
        return sum(weight * (row["y"] - mean) ** 2 for row, weight in rows)
    by_class = defaultdict(float)
    for row, weight in rows:
        by_class[row["y"]] += weight
    if criterion == "gini":
        return total * (1 - sum((each / total) ** 2 for each in by_class.values()))
    return -sum(each * math.log2(each / total) for each in by_class.values())


def partitions(rows, feature, algorithm):
    """Every way the algorithm may divide the rows on a feature, in tie-breaking order."""
    lacking = [pair for pair in rows if pair[0][feature] is None]
    known = [pair for pair in rows if pair[0][feature] is not None]
    values = sorted({row[feature] for row, _ in known})
    is_category = bool(values) and isinstance(values[0], str | bool)
    if is_category and algorithm == "id3":
        if len(values) > 1:
            yield None, [[pair for pair in known if pair[0][feature] == v] for v in values]
    elif is_category:
        first, *others = values + [None] * bool(lacking)
        for size in range(len(others)):
            for chosen in itertools.combinations(others, size):
                inside = [pair[0][feature] in (first, *chosen) for pair in rows]
                yield (
                    None,
                    [[p for p, i in zip(rows, inside, strict=True) if i == s] for s in (1, 0)],
                )
    else:
        if lacking and known and algorithm == "cart":
            yield None, [lacking, known]
        for low, high in itertools.pairwise(values):
            left = [pair for pair in known if pair[0][feature] <= low]
            right = [pair for pair in known if pair[0][feature] > low]
            if algorithm == "id3":
                yield (low + high) / 2, [left, right]
            else:
                yield (low + high) / 2, [left + lacking, right]
                yield (low + high) / 2, [left, right + lacking]


def best_split(rows, features, algorithm, criterion, least):
    """(gain per unit of weight, feature, threshold) of the best split, or None."""
    splits = []
    for feature in features:
        for threshold, parts in partitions(rows, feature, algorithm):
            sizes = [sum(weight / row["each"] for row, weight in part) for part in parts]
            any_size = algorithm == "id3" and threshold is None and least == 1
            if any_size or min(sizes) >= least - 1e-6:
                whole = cost([pair for part in parts for pair in part], criterion)
                splits.append((whole - sum(cost(p, criterion) for p in parts), feature, threshold))
    if not splits:
        return None
    floor = max(split[0] for split in splits) - 1e-9 * cost(rows, criterion)
    gain, feature, threshold = next(split for split in splits if split[0] >= floor)
    return gain / sum(weight for _, weight in rows), feature, threshold


def share_of(value, test):
    if value is None:
        return test["missing_share"]
    if test["operator"] in ("=", "in"):
        return (str(value).lower() if isinstance(value, bool) else value) in test["categories"]
    if test["threshold"] is None:
        return test["operator"] == "is not missing"
    return (value <= test["threshold"]) == (test["operator"] == "<=")


def rows_by_node(tree, table, weight=None):
    """Yield each node of the table with the (row, weight) pairs that reach it."""
    each = pl.col(weight) if weight else pl.lit(1.0)
    reached = {0: [(row, row["each"]) for row in table.with_columns(each=each).to_dicts()]}
    for node in tree.nodes.to_dicts():
        if node["parent_id"] is not None:
            shared = [
                (r, w * share_of(r[node["feature"]], node)) for r, w in reached[node["parent_id"]]
            ]
            reached[node["node_id"]] = [(row, weight) for row, weight in shared if weight]
        yield node, reached[node["node_id"]]


def assert_same_tree(first, second, ignore=()):
    ignored = ["options", "summary", *ignore]
    assert_frame_equal(
        first.nodes.drop(ignored), second.nodes.drop(ignored), rel_tol=1e-9, abs_tol=1e-9
    )
