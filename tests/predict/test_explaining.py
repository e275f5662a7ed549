"""Contributions and reasons, against the steps that each row takes one at a time."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from plentropy.errors import OptionError
from plentropy.nodes.conditions import Condition
from tests.predict.oracle import (
    SUMS,
    cut,
    node,
    random_rows,
    random_sum,
    random_tree,
    summed,
    tree_of,
    visited,
)


def worded(feature, tests):
    """What known values the tests leave, as a rule writes it."""
    low = max((test.threshold for test in tests if test.operator == ">"), default=None)
    high = min((test.threshold for test in tests if test.operator == "<="), default=None)
    if feature == "*":  # It holds integers.
        low, high = (None if each is None else np.floor(each) + 0.0 for each in (low, high))
    lists = [test.categories for test in tests if test.categories]
    parts = []
    if lists:
        left = sorted(set.intersection(*map(set, lists)))
        shown = ["'" + each.replace("'", "''") + "'" for each in left] if feature == "row" else left
        parts.append(
            f"{feature} = {shown[0]}" if len(left) == 1 else f"{feature} in ({', '.join(shown)})"
        )
    if high is not None:
        parts.append(("" if low is None else f"{low:g} < ") + f"{feature} <= {high:g}")
    elif low is not None:
        parts.append(f"{feature} > {low:g}")
    return " and ".join(parts) or f"{feature} is not missing"


def sorted_lists(reason):
    before, bracket, rest = reason.partition("(")
    listed, bracket_after, after = rest.partition(")")
    items = sorted(listed.split(", "), key=lambda item: item.strip("'"))
    return before + bracket + ", ".join(items) + bracket_after + after


def check(model, roots, value_of, label, frame):
    """Return each row's base and parts added up."""
    got = frame.select(model.contributions(label), model.reasons(2, positive=label))
    for row, (contributions, reasons) in zip(frame.rows(named=True), got.rows(), strict=True):
        parts, tests = dict.fromkeys(model.features, 0.0), defaultdict(list)
        for parent, child, share in (step for root in roots for step in visited(root, row)):
            parts[child.condition.feature] += share * (value_of(child) - value_of(parent))
            tests[child.condition.feature].append(child.condition)
        assert contributions == pytest.approx({"base": sum(map(value_of, roots)), **parts})
        raising = [name for name in parts if parts[name] > 1e-9]
        assert list(map(sorted_lists, reasons)) == [
            worded(name, tests[name])
            if row[name] == row[name] is not None
            else f"{name} is missing"
            for name in sorted(raising, key=lambda name: -round(parts[name], 9))[:2]
        ]
    assert set(got["reasons"].list.len()) >= {1, 2}
    return [sum(each.values()) for each in got["contributions"]]


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 8])
def test_a_tree_is_explained_along_each_rows_path(seed, path):
    regression = seed > 4
    root, tree = random_tree(seed, spread=seed % 2, regression=regression)
    frame, label = random_rows(seed), None if regression else "c"
    totals = check(tree, [root], lambda each: each.answer[-1], label, frame)
    answer = tree.predict() if regression else tree.predict_proba("c")
    assert totals == pytest.approx(frame.select(answer).to_series().to_list())


@pytest.mark.parametrize("kind", SUMS)
def test_a_sum_is_explained_on_the_scale_of_its_score(kind, path):
    roots, model = random_sum(4, kind)
    frame, label = random_rows(1), "c" if kind == "three classes" else None
    totals = check(model, roots, lambda each: each.score[-1], label, frame)
    assert totals == [summed(roots, row)[0][-1] for row in frame.iter_rows(named=True)]
    if kind == "two classes":
        check(model, roots, lambda each: -each.score[0], "a", frame)


def test_a_scorecards_reason_is_the_rows_bin_and_ties_go_to_the_earlier_feature():
    roots = [node(score=[0.0])]
    for feature, threshold, low in ("debt", 2.0, -0.3), ("age", 25.0, 0.1), ("age", 40.0, 0.2):
        roots.append(cut(feature, pl.Float64(), threshold, (1.0, 0.0), score=[0.0]))
        roots[-1].children[0].score, roots[-1].children[1].score = [low], [-low]
    model = tree_of(roots)
    rows = pl.DataFrame({"age": [20, 30, 50, None], "debt": [3, 1, 1, 1]})
    assert rows.select(model.reasons(5))["reasons"].to_list() == [
        ["debt > 2", "age <= 25"],
        ["25 < age <= 40"],
        [],
        ["age is missing"],
    ]
    assert rows.select(model.relabel(positive="a").reasons(1)).item(2, 0).to_list() == ["debt <= 2"]


def test_the_base_gives_way_to_a_feature_of_its_name():
    root = cut("base", pl.Float64(), 0.5)
    root.children[0].children = [
        node(Condition("base_", pl.Int64(), "is missing", missing_share=1))
    ]
    rows = pl.DataFrame({"base": [1.0], "base_": [1]})
    assert rows.select(tree_of(root).contributions()).item() == pytest.approx(
        {"base__": 0.4, "base": 0.6, "base_": 0}
    )


def test_bad_options_are_refused():
    _, tree = random_tree(0)
    with pytest.raises(OptionError, match="Name one with label="):
        tree.contributions()
    with pytest.raises(OptionError, match="Name one with positive="):
        tree.reasons()
    with pytest.raises(OptionError, match="k must be a whole number"):
        tree.reasons(0, positive="a")
    with pytest.raises(OptionError, match="regression"):
        random_tree(0, regression=True)[1].contributions("a")
