import re

import polars as pl
import pytest

from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from plentropy.nodes.model import breadth_first
from plentropy.nodes.rules import node_rules
from plentropy.tree import table_of
from tests.predict.oracle import cut, node, pieces, random_rows, random_tree, text, tree_of


def holds(term, row):
    """Read one term of a rule back as a test."""
    term = term[1:-1] if term.startswith("(") else term
    name = next(word for word in term.split() if word in row)
    value, words = row[name], term.removesuffix(" or missing")
    if value is None or value != value:
        return words != term or words == f"{name} is missing"
    if words.endswith("missing"):
        return "not" in words
    if match := re.fullmatch(r"\S+ (?:= (.*)|in \((.*)\))", words):
        spelled = "'" + value.replace("'", "''") + "'" if name == "row" else text(value)
        return spelled in (match[1] or match[2]).split(", ")
    return eval(words.replace(name, "value"), {"value": value, "inf": float("inf")})


@pytest.mark.parametrize("seed", range(10))
def test_a_rule_is_true_of_exactly_the_rows_that_reach_its_node(seed):
    features = ("x", "*") if seed % 2 else ("x", "row", "^b$")
    root, tree = random_tree(seed, features=features, spread=seed > 6)
    nodes, rules = breadth_first(root), node_rules(table_of(tree))
    frame = random_rows(seed, 60)
    rows = frame.rows(named=True)
    stops = [pieces(root, row)[0] for row in rows]
    for each, rule in zip(nodes[1:], rules[1:], strict=True):
        below, terms = set(breadth_first(each)), rule.split(" and ")
        assert len(terms) <= len(features)
        assert [all(holds(t, row) for t in terms) for row in rows] == [s in below for s in stops]
    assert frame.select(tree.rule()).to_series().to_list() == [rules[nodes.index(s)] for s in stops]


def two_levels():
    def test(operator, threshold, share):
        return Condition("x", pl.Float64(), operator, threshold, None, share)

    inner = [node(test("<=", 5.0, 0.0), (1, 3)), node(test(">", 5.0, 1.0), (1, 1))]
    children = [
        node(test("<=", 2.0, 0.0), (4, 0)),
        node(test(">", 2.0, 1.0), (2, 4), inner, gain=0.1),
    ]
    return node(None, (6, 4), children, gain=0.3)


def test_leaf_rules_with_support_rate_and_lift():
    tree = tree_of(two_levels())
    assert tree.rules("b").rows() == [
        pytest.approx((3, "2 < x <= 5", "b", 4, 0.4, 0.75, 0.75 / 0.4)),
        pytest.approx((4, "x > 5 or missing", "a", 2, 0.2, 0.5, 0.5 / 0.4)),
        pytest.approx((1, "x <= 2", "a", 4, 0.4, 0.0, 0.0)),
    ]
    assert tree.rules()["lift"].to_list() == pytest.approx([0.75 / 0.4, 1 / 0.6, 0.5 / 0.6])
    assert tree_of(node()).rules()["rule"].to_list() == ["all rows"]
    with pytest.raises(OptionError, match="no class"):
        tree.rules("c")


def test_regression_rules_come_highest_first():
    _, tree = random_tree(1, regression=True)
    leaves = tree.nodes.filter("is_leaf")["prediction"]
    assert tree.rules()["rate"].to_list() == sorted(leaves, reverse=True)


def test_importances_weigh_each_gain_by_its_node():
    root = cut("u", pl.Float64(), 0.5, gain=0.3)
    root.children[1].children = cut("v", pl.Float64(), 0.5).children
    root.children[1].gain = 0.25
    got = tree_of(root, options={"features": ["w", "v", "u"]}).importances()
    assert got.rows() == [
        pytest.approx(row) for row in [("u", 0.75, 0.3, 1), ("v", 0.25, 0.1, 1), ("w", 0, 0, 0)]
    ]
    # Nodes hold class-weighted totals, so class weights leave these figures as they are.
    weighted = tree_of(root, class_weights=[1.0, 4.0]).importances()
    assert weighted["importance"].to_list() == pytest.approx([0.75, 0.25])
    assert tree_of(node(), options={"features": ["u"]}).importances().rows() == [("u", 0, 0, 0)]
