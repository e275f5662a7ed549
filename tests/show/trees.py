"""Trees of awkward shapes, built node by node so that every figure in them is known."""

import polars as pl

from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import Node, first_largest, to_table
from plentropy.nodes.schema import Header
from plentropy.tree import Tree


def leaf(condition, totals):
    rows = float(sum(totals))
    gini = rows - sum(total * total for total in totals) / rows
    answer = [total / rows for total in totals]
    return Node(rows, list(map(float, totals)), gini, answer, first_largest(totals), condition)


def split(condition, children):
    totals = zip(*(child.totals for child in children), strict=True)
    node = leaf(condition, [sum(each) for each in totals])
    node.children = children
    node.gain = (node.cost - sum(child.cost for child in children)) / node.rows
    return node


def equals(feature, category):
    return Condition(feature, pl.String(), "=", categories=[category])


def compares(operator, threshold, feature="x"):
    return Condition(feature, pl.Float64(), operator, threshold, None, float(operator == "<="))


def tree(root, classes=("no", "yes"), target="y", summary=None):
    labels = pl.Series(classes)
    header = Header(target, labels.dtype, labels, None, {"criterion": "gini"}, summary or {})
    return Tree(to_table(root, header))


def chain(depth):
    """x = 0..depth with alternating classes: each level peels one row off."""
    node = leaf(compares(">", depth - 0.5), [depth % 2 == 0, depth % 2 == 1])
    for x in reversed(range(depth)):
        peeled = leaf(compares("<=", x + 0.5), [x % 2 == 0, x % 2 == 1])
        node = split(compares(">", x - 0.5) if x else None, [peeled, node])
    return tree(node)


def balanced(depth):
    """2^depth leaves of one row each."""

    def grown(condition, low, high):
        if high - low == 1:
            return leaf(condition, [low % 3 == 0, low % 3 != 0])
        middle = (low + high) // 2
        left = grown(compares("<=", middle - 0.5), low, middle)
        return split(condition, [left, grown(compares(">", middle - 0.5), middle, high)])

    return tree(grown(None, 0, 2**depth))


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
    low = Node(2.0, [2.0], 2.0, [2.0], condition=compares("<=", 0.5))
    high = Node(2.0, [2.0], 0.0, [2.5e6], condition=compares(">", 0.5))
    cost = 2.0 + 4 * 1_249_999.0**2
    root = Node(4.0, [4.0], cost, [1_250_001.0], children=[low, high], gain=(cost - 2) / 4)
    return Tree(to_table(root, Header("price", pl.Float64(), None)))


def named(text):
    """A tree whose target, column, category, class and notes all hold `text`."""
    children = [leaf(equals(text, text), [3, 0]), leaf(equals(text, "plain"), [0, 1])]
    summary = {"rows_left_out": {text: 1}, "columns_left_out": {text: text}, "notes": [text]}
    return tree(split(None, children), [text, "other"], f"y{text}", summary)
