import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import plentropy as pe
from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from plentropy.nodes.rules import node_rules
from plentropy.tree import table_of
from tests.predict.oracle import (
    breadth_first,
    cut,
    node,
    numbered,
    pieces,
    random_rows,
    random_sum,
    random_tree,
    text,
    tree_of,
)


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
    assert tree.rules("b").drop("proven_rate").rows() == [
        pytest.approx((3, "2 < x <= 5", "b", 4, 0.4, 0.75, 0.75 / 0.4)),
        pytest.approx((4, "x > 5", "a", 2, 0.2, 0.5, 0.5 / 0.4)),
        pytest.approx((1, "x <= 2", "a", 4, 0.4, 0.0, 0.0)),
    ]
    assert tree.rules().equals(tree.rules("b"))
    assert tree.relabel(positive="a").rules()["rate"].to_list() == [1, 0.5, 0.25]
    assert tree_of(node()).rules()["rule"].to_list() == ["all rows"]
    with pytest.raises(OptionError, match="no class"):
        tree.rules("c")


def test_a_rule_speaks_of_missing_values_where_training_had_some():
    rows = pl.DataFrame({"u": [0.0, 0, 0, 1, 1], "v": [1.0, 2, None, 1, 2], "y": [*"abbcc"]})
    rules = pe.fit(rows, "y", prune="none").rules().sort("node_id")["rule"]
    assert [re.sub(r"[\d.]+", "#", rule) for rule in rules] == [
        "u > #",
        "u <= # and v <= #",
        "u <= # and (v > # or missing)",
    ]


def leaves(*totals, classes=("a", "b")):
    tests = (Condition("x", pl.Int64(), "=", None, [str(at)]) for at in range(len(totals)))
    children = [node(test, each) for test, each in zip(tests, totals, strict=True)]
    return tree_of(node(None, np.sum(totals, axis=0), children), classes)


def test_rules_are_ranked_by_what_their_rows_prove():
    totals = [(0, 1), (0, 2), (400, 100), (9000, 50), (30, 70), (25, 0)]
    rules = leaves(*totals).rules()
    assert rules["node_id"].to_list() == [5, 3, 2, 1, 4, 6]
    assert rules.sort("node_id")["proven_rate"].to_list() == pytest.approx(
        [stats.binomtest(b, a + b).proportion_ci(0.999, "wilsoncc").low for a, b in totals]
    )


def test_with_more_classes_each_rule_has_its_own_unless_one_is_named():
    tree = leaves((0, 0, 1), (90, 10, 0), (20, 80, 0), classes=["a", "b", "c"])
    assert tree.rules().select("prediction", "rate").rows() == [("a", 0.9), ("b", 0.8), ("c", 1)]
    assert tree.relabel(positive="b").rules()["rate"].to_list() == [0.8, 0.1, 0]


def test_regression_rules_are_ranked_by_a_bound_on_their_mean():
    draw = np.random.default_rng(0).normal
    groups = {"one": [9.0], "two": [8.0, 8.0], "high": draw(3, 2, 200), "low": draw(0, 2, 300)}
    rows = pl.DataFrame({"x": list(groups), "y": list(map(list, groups.values()))}).explode("y")
    rules = pe.fit(rows, "y", prune="none").rules()
    assert rules["rule"].to_list() == [f"x = '{name}'" for name in ("high", "low", "one", "two")]
    assert rules["proven_rate"][:2].to_list() == pytest.approx(
        [
            stats.ttest_1samp(groups[name], 0).confidence_interval(0.999).low
            for name in ("high", "low")
        ],
        abs=0.005,
    )


def test_poisson_rules_are_ranked_by_a_bound_on_their_rate():
    events, exposure = np.array([461.0, 1, 60, 400]), np.array([10_100.1, 0.1, 100, 10_000])
    children = [node(Condition("x", pl.Int64(), "=", None, [str(at)])) for at in range(3)]
    root = node(None, children=children)
    for each, rate, total in zip([root, *children], events / exposure, exposure, strict=True):
        each.totals, each.answer = [total], [rate]
    rules = tree_of(root, None, options={"criterion": "poisson"}).rules()
    exact = stats.chi2.ppf(0.0005, 2 * events[2:]) / 2 / exposure[2:]
    assert rules["proven_rate"].to_list() == pytest.approx([*exact, 0], rel=0.02)


def test_a_sum_has_a_rule_for_each_leaf_of_each_tree():
    roots, model = random_sum(0, "two classes")
    rules, frame = model.rules(), random_rows(0, 30)
    assert rules.select("node_id", "score").sort("node_id").rows() == [
        (number, each.score)
        for each, number in numbered(roots).items()
        if number and not each.children
    ]
    lone = (tree_of(root).rule().alias(str(at)) for at, root in enumerate(roots[1:]))
    assert frame.select(model.rule())["rule"].to_list() == [*map(list, frame.select(lone).rows())]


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
