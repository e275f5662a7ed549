"""Trees built by hand or at random, and a scorer that follows the format one row at a time."""

import json
import math
import random
from dataclasses import dataclass, field

import polars as pl

import plentropy as pe
from plentropy._core.columns import dtype_to_text
from plentropy.nodes.conditions import Condition, stored_threshold
from plentropy.nodes.schema import FORMAT_VERSION, node_schema

CLASSES = ["a", "b", "c"]
SCHEMA = {"x": pl.Float64(), "*": pl.Int64(), "row": pl.String(), "^b$": pl.Boolean()}
VALUES = {
    "x": [-math.inf, -1.5, 0.0, 0.1, 0.2, 2.0, math.inf, math.nan, None],
    "*": [-3, 0, 1, 2, 5, None],
    "row": ["oak", "elm", "", "o'clock", "NULL", "new", None],
    "^b$": [True, False, None],
}


@dataclass(eq=False)
class Node:
    rows: float
    totals: list
    """Per class, class weights included; for regression, the one weight."""
    answer: list
    label: int = 0
    condition: Condition | None = None
    children: list = field(default_factory=list)
    gain: float | None = None
    split_missing: float | None = None
    training_missing: float | None = None
    score: list | None = None


def breadth_first(root):
    nodes = [root]
    for each in nodes:
        nodes.extend(each.children)
    return nodes


def first_largest(values):
    return next(at for at, value in enumerate(values) if value >= max(values) - 1e-9)


def node(condition=None, totals=(1, 1), children=(), **facts):
    totals = [float(total) for total in totals]
    answer = [total / sum(totals) for total in totals]
    label = first_largest(answer)
    return Node(sum(totals), totals, answer, label, condition, list(children), **facts)


def numbered(roots):
    """Each node's id in `tree_of`."""
    nodes = [each for root in roots for each in breadth_first(root)]
    return {each: number for number, each in enumerate(nodes)}


def tree_of(roots, classes=("a", "b"), dtype=None, class_weights=None, options=None):
    """Write a root, or the roots of a sum from its base on, as the format's page says."""
    is_sum = isinstance(roots, list)
    roots = roots if is_sum else [roots]
    labels = None if classes is None else pl.Series(classes)
    dtype = dtype or (pl.Float64() if labels is None else labels.dtype)
    ids = numbered(roots)
    parents = {child: ids[each] for each in ids for child in each.children}
    rows = []
    for tree, root in enumerate(roots):
        for each in breadth_first(root):
            weights = class_weights or [1] * len(each.totals)
            totals = [total / weight for total, weight in zip(each.totals, weights, strict=True)]
            row = vars(each) | {"node_id": ids[each], "parent_id": parents.get(each), "tree": tree}
            row |= {"weight": sum(totals), "impurity": 0.0, "score": each.score if is_sum else None}
            if labels is not None:
                row |= {"class_totals": totals, "probabilities": each.answer}
            if test := each.condition:
                threshold, exact = stored_threshold(test.threshold)
                row |= test._asdict() | {"threshold": threshold, "threshold_exact": exact}
                row["feature_dtype"] = dtype_to_text(test.dtype)
            rows.append(row | {"condition": None})
    rows[0] |= {"target": "y", "target_dtype": dtype_to_text(dtype), "class_weights": class_weights}
    rows[0] |= {"format_version": FORMAT_VERSION, "options": json.dumps(options or {})}
    schema = node_schema(pl.Float64())
    nodes = pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)
    if labels is None:
        return pe.load(nodes.with_columns(prediction=pl.Series([each.answer[0] for each in ids])))
    predictions = labels.gather([each.label for each in ids])
    return pe.load(nodes.with_columns(prediction=predictions, classes=pl.lit(labels).implode()))


def cut(feature, dtype, threshold, missing=(0.0, 1.0), **facts):
    """A stump that answers "a" up to the threshold and "b" above it."""
    children = [
        node(Condition(feature, dtype, "<=", threshold, None, missing[0]), (3, 0)),
        node(Condition(feature, dtype, ">", threshold, None, missing[1]), (0, 2)),
    ]
    return node(None, (3, 2), children, **facts)


def random_tests(rng, features, spread):
    feature = rng.choice(features)
    dtype = SCHEMA[feature]
    if rng.random() < 0.15:
        tests = [("is not missing", None, None, 0.0), ("is missing", None, None, 1.0)]
        return [Condition(feature, dtype, *test) for test in tests]
    if feature == "x" or (feature == "*" and (len(features) == 2 or rng.random() < 0.7)):
        cuts = [-math.inf, -1.5, 0.1, 0.5, 2.0, math.inf]
        low, high = sorted(rng.sample(cuts, 2)) if rng.random() < 0.2 else [rng.choice(cuts)] * 2
        tests = [("<=", low, None), (">", high, None)]
    else:
        known = [text(value) for value in VALUES[feature] if value not in (None, "new")]
        rng.shuffle(known)
        tests = [("=", None, known[:1]), ("in", None, known[1:3]), ("=", None, known[3:4])]
        tests = [test for test in tests if test[2]]
    shares = [0.0] * len(tests)
    shares[rng.randrange(len(tests))] = float(rng.random() < 0.9)
    if spread and rng.random() < 0.7:
        weights = [rng.randint(1, 4) for _ in tests]
        shares = [weight / sum(weights) for weight in weights]
    tests = [Condition(feature, dtype, *t, share) for t, share in zip(tests, shares, strict=True)]
    return tests[1:] if rng.random() < 0.1 else tests


def random_root(rng, features, spread, classes, depth):
    def grow(condition, levels):
        made = node(
            condition, [rng.randint(0, 3), rng.randint(1, 3), rng.randint(0, 3)][: classes or 3]
        )
        if not classes:
            made.totals, made.answer = [made.rows], [rng.uniform(-5, 5)]
        if levels and (condition is None or rng.random() < 0.85):
            made.children = [grow(t, levels - 1) for t in random_tests(rng, features, spread)]
            made.split_missing, made.training_missing, made.gain = 0.1, 0.1, rng.random()
        return made

    return grow(None, depth)


def random_tree(
    seed, *, features=tuple(SCHEMA), spread=False, regression=False, depth=4, classes=3
):
    """Return the root and the Tree. Siblings may leave gaps, as after an edit."""
    root = random_root(random.Random(seed), features, spread, 0 if regression else classes, depth)
    return root, tree_of(root, None if regression else CLASSES[:classes])


SUMS = {"regression": 0, "poisson": 0, "two classes": 2, "three classes": 3}


def random_sum(seed, kind, *, features=tuple(SCHEMA), depths=(2, 1, 3, 2), exposure=None):
    """Return the roots, from the base on, and the model. Some scores tie."""
    rng, classes = random.Random(seed), SUMS[kind]
    roots = [random_root(rng, features, False, classes, depth) for depth in (0, *depths)]
    for each in numbered(roots):
        each.score = [rng.randint(-8, 8) / 8 for _ in range(3 if classes == 3 else 1)]
        each.answer = [abs(value) for value in each.answer]
    options = {"criterion": "poisson", "exposure": exposure} if kind == "poisson" else None
    return roots, tree_of(roots, CLASSES[:classes] or None, options=options)


def random_rows(seed, height=120):
    rng = random.Random(seed)
    return pl.DataFrame({name: rng.choices(VALUES[name], k=height) for name in SCHEMA}, SCHEMA)


def text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def passes(test, value):
    if test.operator in ("<=", ">"):
        return (value <= test.threshold) == (test.operator == "<=")
    return test.operator == "is not missing" or text(value) in (test.categories or ())


def pieces(at, row, share=1.0):
    """Return the deepest node that holds the whole row, and the (node, share) of every piece."""
    if not at.children:
        return at, [(at, share)]
    value = row[at.children[0].condition.feature]
    if value is None or value != value:
        takers = [(child, child.condition.missing_share) for child in at.children]
    else:
        takers = [(child, float(passes(child.condition, value))) for child in at.children]
    for child, part in takers:
        if part == 1:
            return pieces(child, row, share)
    found = [end for child, part in takers if part for end in pieces(child, row, share * part)[1]]
    rest = 1 - sum(part for _, part in takers)
    return at, found + ([(at, share * rest)] if rest > 1e-9 else [])


def expected(root, frame):
    """Each row's node id, blended answer and pieces by node id."""
    ids = {each: number for number, each in enumerate(breadth_first(root))}
    for row in frame.iter_rows(named=True):
        whole, ends = pieces(root, row)
        blend = [sum(n.answer[k] * s for n, s in ends) for k in range(len(root.answer))]
        yield ids[whole], blend, sorted((ids[n], s) for n, s in ends)


def summed(roots, row):
    """A sum's score, and the node where the row stops in each tree after the base."""
    stops = [pieces(root, row)[0] for root in roots]
    return [sum(each) for each in zip(*(stop.score for stop in stops), strict=True)], stops[1:]


def from_score(kind, score):
    """A value, a rate or the probabilities, as a list."""
    if kind == "regression":
        return score
    odds = [math.exp(each) for each in ([0.0, *score] if kind == "two classes" else score)]
    return odds if kind == "poisson" else [each / sum(odds) for each in odds]


def visited(at, row, share=1.0):
    """Yield (parent, child, share) for every step that the row, or a piece of it, takes."""
    for child in at.children:
        value = row[child.condition.feature]
        is_missing = value is None or value != value
        part = child.condition.missing_share if is_missing else passes(child.condition, value)
        if part:
            yield at, child, share * part
            yield from visited(child, row, share * part)
