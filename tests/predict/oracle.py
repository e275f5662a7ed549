"""Trees built by hand or at random, and a scorer that follows the format one row at a time."""

import math
import random

import polars as pl

from plentropy import Tree
from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import Node, breadth_first, first_largest, to_table
from plentropy.nodes.schema import Header

CLASSES = ["a", "b", "c"]
SCHEMA = {"x": pl.Float64(), "*": pl.Int64(), "row": pl.String(), "^b$": pl.Boolean()}
VALUES = {
    "x": [-math.inf, -1.5, 0.0, 0.1, 0.2, 2.0, math.inf, math.nan, None],
    "*": [-3, 0, 1, 2, 5, None],
    "row": ["oak", "elm", "", "o'clock", "NULL", "new", None],
    "^b$": [True, False, None],
}


def node(condition=None, totals=(1, 1), children=(), **facts):
    totals = [float(total) for total in totals]
    answer = [total / sum(totals) for total in totals]
    label = first_largest(answer)
    return Node(sum(totals), totals, 0.0, answer, label, condition, list(children), **facts)


def tree_of(root, classes=("a", "b"), dtype=None, **header):
    labels = None if classes is None else pl.Series(classes)
    dtype = dtype or (pl.Float64() if labels is None else labels.dtype)
    return Tree(to_table(root, Header("y", dtype, labels, **header)))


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


def random_tree(seed, *, features=tuple(SCHEMA), spread=False, regression=False, depth=4):
    """Return the root and the Tree. Siblings may leave gaps, as after an edit."""
    rng = random.Random(seed)

    def grow(condition, levels):
        made = node(condition, [rng.randint(0, 3), rng.randint(1, 3), rng.randint(0, 3)])
        if regression:
            made.totals, made.answer = [made.rows], [rng.uniform(-5, 5)]
        if levels and (condition is None or rng.random() < 0.85):
            made.children = [grow(t, levels - 1) for t in random_tests(rng, features, spread)]
            made.split_missing, made.training_missing, made.gain = 0.1, 0.1, rng.random()
        return made

    root = grow(None, depth)
    return root, tree_of(root, None if regression else CLASSES)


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
