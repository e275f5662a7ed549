"""Trees of awkward shapes, built node by node so that every figure in them is known."""

import json
from functools import cache

import polars as pl

import plentropy as pe
from plentropy.nodes.conditions import Condition
from tests.predict.oracle import Node, node, tree_of

leaf = node


def split(condition, children):
    totals = zip(*(child.totals for child in children), strict=True)
    parent = node(condition, [sum(each) for each in totals], children)
    parent.gain = (gini_cost(parent) - sum(map(gini_cost, children))) / parent.rows
    return parent


def gini_cost(each):
    return each.rows - sum(total * total for total in each.totals) / each.rows


def equals(feature, category):
    return Condition(feature, pl.String(), "=", categories=[category])


def compares(operator, threshold, feature="x"):
    return Condition(feature, pl.Float64(), operator, threshold, None, float(operator == "<="))


def tree(root, classes=("no", "yes"), target="y", summary=None):
    nodes = tree_of(root, classes, options={"criterion": "gini"}).nodes
    noted = pl.when(pl.row_index() == 0).then(pl.lit(json.dumps(summary or {})))
    return pe.load(nodes.with_columns(target=pl.lit(target), summary=noted))


@cache
def chain(depth):
    """x = 0..depth with alternating classes: each level peels one row off."""
    below = leaf(compares(">", depth - 0.5), [depth % 2 == 0, depth % 2 == 1])
    for x in reversed(range(depth)):
        peeled = leaf(compares("<=", x + 0.5), [x % 2 == 0, x % 2 == 1])
        below = split(compares(">", x - 0.5) if x else None, [peeled, below])
    return tree(below)


@cache
def balanced(depth):
    """2^depth leaves of one row each."""

    def grown(condition, low, high):
        if high - low == 1:
            return leaf(condition, [low % 3 == 0, low % 3 != 0])
        middle = (low + high) // 2
        left = grown(compares("<=", middle - 0.5), low, middle)
        return split(condition, [left, grown(compares(">", middle - 0.5), middle, high)])

    return tree(grown(None, 0, 2**depth))


@cache
def fan(branches):
    """One split, whose branch `cN` has N rows."""
    counts = range(1, branches + 1)
    children = [leaf(equals("code", f"c{n}"), [n * (n % 2), n - n * (n % 2)]) for n in counts]
    return tree(split(None, children))


def many_classes(count):
    """Class `kN` has N rows. The last class has a leaf to itself."""
    others, last = [*range(1, count), 0], [0] * (count - 1) + [count]
    children = [leaf(compares("<=", 0.5), others), leaf(compares(">", 0.5), last)]
    return tree(split(None, children), [f"k{n:04}" for n in range(1, count + 1)])


def regression():
    """y = 1, 3 at x = 0, and y = 2,500,000 twice at x = 1."""
    rows = pl.DataFrame({"x": [0.0, 0.0, 1.0, 1.0], "price": [1.0, 3.0, 2.5e6, 2.5e6]})
    return pe.fit(rows, "price", prune="none")


def small_sum(scores, classes=("no", "yes"), **options):
    """A base and two stumps, on x and on z. `scores` are those of the base and the four leaves."""
    totals = [1.0] * len(classes or "y")
    answer = [1 / len(totals)] * len(totals)

    def scored(score, condition=None, children=()):
        return Node(8.0, totals, answer, 0, condition, list(children), score=score)

    def stump(feature, low, high):
        leaves = [
            scored(low, compares("<=", 0.5, feature)),
            scored(high, compares(">", 0.5, feature)),
        ]
        return scored([0.0] * len(low), children=leaves)

    roots = [scored(scores[0]), stump("x", *scores[1:3]), stump("z", *scores[3:])]
    return tree_of(roots, classes, options={"algorithm": "sum", **options})


def named(text):
    """A tree whose target, column, category, class and notes all hold `text`."""
    children = [leaf(equals(text, text), [3, 0]), leaf(equals(text, "plain"), [0, 1])]
    summary = {"rows_left_out": {text: 1}, "columns_left_out": {text: text}, "notes": [text]}
    return tree(split(None, children), [text, "other"], f"y{text}", summary)
