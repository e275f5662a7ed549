"""Making a tree's answers monotone, by moving them as little as they must.

Two leaves constrain each other if a row can pass from one to the other by changing only a monotone
feature. The new answers are the weighted least-squares fit under those constraints: isotonic
regression. It is solved exactly by splitting the leaves, at their mean, into the upper set of most
excess and the rest, which is a minimum cut (Maxwell and Muckstadt, 1985).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from plentropy._core.arrays import Flags, Floats, Ints
from plentropy.measures.formulas import TIE
from plentropy.nodes.conditions import Condition
from plentropy.nodes.links import Links, breadth_first
from plentropy.nodes.model import answer_columns, header_columns
from plentropy.nodes.schema import AT_MOST, KNOWN, MISSING, NodeTable
from plentropy.nodes.shape import as_matrix, conditions_of

MOST_EXACT = 2_000
"""Past this many nodes below a monotone split, each such split just parts the range of answers."""
_MOVED = "monotone= moved the answers of some leaves"


def keep_monotone(table: NodeTable) -> NodeTable:
    header, nodes = table.header, table.frame
    sign = -1 if header.positive == 0 else 1
    directions = {
        name: sign * way
        for name, way in (header.options.get("monotone") or {}).items()
        if name in table.features
    }
    if not directions:
        return table
    links, tests = Links.of(nodes), dict(enumerate(conditions_of(table), 1))
    values = np.array(
        nodes["prediction"].to_numpy()
        if header.classes is None
        else as_matrix(nodes["probabilities"])[:, -1]
    )
    orders = header.options.get("ordered") or {}
    weight = nodes["weight"].to_numpy()
    before = values.copy()
    constrains = nodes["split_feature"].is_in(list(directions)).fill_null(False).to_numpy()
    is_below = np.zeros(len(links), bool)
    for level in links.levels[1:]:
        is_below[level] = (is_below | constrains)[links.parent[level]]
    for root in np.flatnonzero(constrains & ~is_below).tolist():
        subtree = breadth_first(links.parent, links.is_split, np.array([root]))[0]
        if len(subtree) > MOST_EXACT:
            _confine(subtree, links, tests, directions, values)
            continue
        cells, lower, upper = _constraints(subtree, links, tests, directions, orders)
        # Few rows stop at a split: those with a category that it never saw.
        mass = np.maximum(weight[cells] * ~links.is_split[cells], weight[root] * 1e-9 or 1.0)
        values[cells] = isotonic(values[cells], mass, lower, upper)
    if (values == before).all():
        return table
    answers = values[:, None] if header.classes is None else np.column_stack([1 - values, values])
    moved = pl.Series(values != before)
    renewed = (
        pl.when(moved).then(pl.Series(new)).otherwise(name).alias(name)
        for name, new in answer_columns(answers, header).items()
    )
    most = np.abs(values - before)[~links.is_split & (weight > 0)].max(initial=0.0)
    notes = header.summary.get("notes") or []
    if most > TIE * np.abs(before).max() and not any(_MOVED in str(note) for note in notes):
        note = f"{_MOVED}, by up to {most:.3g}, to keep them in order."
        header = replace(header, summary=header.summary | {"notes": [*notes, note]})
    return NodeTable(nodes.with_columns(*renewed, *header_columns(header, len(links))))


def _constraints(
    subtree: Ints,
    links: Links,
    tests: Mapping[int, Condition],
    directions: Mapping[str, int],
    orders: Mapping[str, list[str]],
) -> tuple[Ints, Ints, Ints]:
    """The nodes where rows can stop, and the pairs among them whose answers must be in order."""
    path = [int(subtree[0])]
    while path[0]:
        path.insert(0, int(links.parent[path[0]]))
    nodes = path[:-1] + subtree.tolist()
    place = {node: at for at, node in enumerate(nodes)}
    parents = [place.get(int(links.parent[node]), 0) for node in nodes]
    by_feature: dict[str, dict[int, Condition]] = defaultdict(dict)
    for at, node in enumerate(nodes[1:], 1):
        by_feature[tests[node].feature][at] = tests[node]

    regions, stops = {}, np.arange(len(nodes)) >= len(path) - 1
    for feature, own in by_feature.items():
        passes, region = _atoms(own, orders.get(feature)), {0: np.ones(1, bool)}
        for at in range(1, len(nodes)):
            region[at] = region[parents[at]] & passes[at] if at in own else region[parents[at]]
        regions[feature] = np.array(np.broadcast_arrays(*region.values()))
        for at in own:
            regions[feature][parents[at]] &= ~passes[at]
        stops &= regions[feature].any(axis=1)
    apart = {
        feature: (each := region[stops].astype(np.float32)) @ each.T == 0
        for feature, region in regions.items()
    }
    differ_once, pairs = sum(each.astype(np.uint16) for each in apart.values()) == 1, []
    for feature in directions.keys() & regions.keys():
        known = regions[feature][stops, 2:]
        first = np.where(known.any(axis=1), known.argmax(axis=1) * directions[feature], np.nan)
        pairs.append(np.argwhere(differ_once & apart[feature] & (first[:, None] < first)))
    lower, upper = np.concatenate(pairs).T
    return np.array(nodes)[stops], lower, upper


def _atoms(tests: Mapping[int, Condition], order: list[str] | None) -> dict[int, Flags]:
    """Which values pass each test: missing, an unlisted category, and then the rest in order."""
    cuts = sorted({test.threshold for test in tests.values() if test.threshold is not None})
    listed: dict[str, list[int]] = {category: [] for category in order or ()}
    for at, test in tests.items():
        for category in test.categories or ():
            listed.setdefault(category, []).append(at)
    kinds = list(dict.fromkeys(map(frozenset, listed.values())))
    passes = {}
    for at, test in tests.items():
        if listed:
            known = [
                test.operator == KNOWN,
                *(test.operator == KNOWN or at in kind for kind in kinds),
            ]
        elif test.threshold is not None:
            is_below = np.arange(len(cuts) + 1) <= cuts.index(test.threshold)
            known = [False, *(is_below == (test.operator == AT_MOST))]
        else:
            known = [False, *[test.operator != MISSING] * (len(cuts) + 1)]
        passes[at] = np.array([test.missing_share == 1, *known])
    return passes


def isotonic(values: Floats, weight: Floats, lower: Ints, upper: Ints) -> Floats:
    """The nearest values with `fitted[lower] <= fitted[upper]`. Those that obey are left alone."""
    fitted, blocks = values.copy(), [(np.arange(len(values)), lower, upper)]
    for members, low, high in blocks:
        if (values[low] <= values[high]).all():
            continue
        mean = np.average(values[members], weights=weight[members])
        excess = dict(
            zip(members.tolist(), (weight * (values - mean))[members].tolist(), strict=True)
        )
        is_upper = np.zeros(len(values), bool)
        is_upper[_heaviest_upper_set(excess, low.tolist(), high.tolist())] = True
        if is_upper[members].all() or not is_upper.any():
            fitted[members] = mean
            continue
        for side in is_upper, ~is_upper:
            inside = side[low] & side[high]
            blocks.append((members[side[members]], low[inside], high[inside]))
    # Rounding must not leave two blocks a hair out of order.
    while (fitted[lower] > fitted[upper]).any():
        np.maximum.at(fitted, upper, fitted[lower])
    return fitted


def _heaviest_upper_set(excess: dict[int, float], lower: list[int], upper: list[int]) -> list[int]:
    """Push each excess up to items that fall short. The set is what cannot go, and its reach."""
    room: dict[int, dict[int, float]] = defaultdict(dict)
    for low, high in zip(lower, upper, strict=True):
        room[low][high] = math.inf
    noise, stuck = sum(map(abs, excess.values())) * 1e-14, set[int]()
    for source in excess:
        while excess[source] > noise and source not in stuck:
            came_from, queue = {source: source}, [source]
            for item in queue:
                if excess[item] < -noise:
                    break
                for other, left in room[item].items():
                    if left > noise and other not in came_from and other not in stuck:
                        came_from[other] = item
                        queue.append(other)
            else:
                stuck.update(queue)
                break
            steps, sink = [], item
            while item != source:
                steps.append((came_from[item], item))
                item = came_from[item]
            flow = min(excess[source], -excess[sink], *(room[a][b] for a, b in steps))
            excess[source], excess[sink] = excess[source] - flow, excess[sink] + flow
            for a, b in steps:
                room[a][b], room[b][a] = room[a][b] - flow, room[b].get(a, 0.0) + flow
    return list(stuck)


def _confine(
    subtree: Ints,
    links: Links,
    tests: Mapping[int, Condition],
    directions: Mapping[str, int],
    values: Floats,
) -> None:
    """A monotone split parts the range of answers in two, and each side keeps to its own."""
    limits, children = {int(subtree[0]): (-math.inf, math.inf)}, defaultdict(list)
    for node in subtree[1:].tolist():
        children[int(links.parent[node])].append(node)
    for parent, family in children.items():
        low, high = limits[parent]
        ranges, test = [(low, high)] * len(family), tests[family[0]]
        if len(family) == 2 and test.feature in directions and test.operator != MISSING:
            middle = float(values[family].clip(low, high).mean())
            ranges = [(low, middle), (middle, high)][:: directions[test.feature]]
        for child, (low, high) in zip(family, ranges, strict=True):
            limits[child], values[child] = (low, high), min(max(values[child], low), high)
