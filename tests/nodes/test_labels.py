import math

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import OptionError
from tests.predict.oracle import (
    CLASSES,
    cut,
    first_largest,
    random_rows,
    random_sum,
    random_tree,
    tree_of,
)

COSTS = {("c", "a"): 5, ("a", "b"): 0.5, ("b", "b"): -1}
MODELS = {
    "whole rows": random_tree(2)[1],
    "spread rows": random_tree(2, spread=True)[1],
    "a sum": random_sum(2, "three classes")[1],
}


def by_cost(shares):
    savings = [
        -sum(
            share * COSTS.get((actual, label), actual != label) for actual, share in shares.items()
        )
        for label in CLASSES
    ]
    return CLASSES[first_largest(savings)]


def by_cutoff(shares):
    return (
        "c" if shares["c"] >= 0.25 - 1e-12 else CLASSES[first_largest([shares["a"], shares["b"]])]
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_rule_holds_for_every_row_after_saving(name, tmp_path):
    tree, rows = MODELS[name], random_rows(0)
    shares = rows.select(tree.predict_proba()).to_series()
    ids = {tree.tree_id}
    for options, label in (
        ({"costs": COSTS}, by_cost),
        ({"cutoff": 0.25, "positive": "c"}, by_cutoff),
    ):
        tree.relabel(**options).save(tmp_path / "tree.parquet")
        new = pe.load(tmp_path / "tree.parquet")
        labels = rows.select(new.predict()).to_series()
        assert labels.to_list() == list(map(label, shares))
        assert not labels.equals(rows.select(tree.predict()).to_series())
        assert rows.select(new.predict_proba()).to_series().equals(shares)
        assert new.relabel().tree_id == tree.tree_id
        ids.add(new.tree_id)
    assert len(ids) == 3


def test_a_later_choice_replaces_an_earlier_one_but_keeps_the_positive_class():
    tree = tree_of(cut("x", pl.Float64(), 0.5))

    def stored(model):
        return model.nodes.select("positive", "cutoff", "costs", "prediction").row(0)

    assert stored(tree.relabel(cutoff=0.4)) == ("b", 0.4, None, "b")
    priced = tree.relabel(costs={("b", "a"): 4}).relabel(positive="a")
    assert stored(priced) == ("a", None, [[0, 1], [4, 0]], "b")
    assert stored(priced.relabel(cutoff=0.6)) == ("a", 0.6, None, "a")
    assert stored(priced.relabel()) == ("a", None, None, "a")
    with pytest.raises(OptionError, match="cut-off is on the probability of 'b'"):
        tree.relabel(cutoff=0.4).relabel(positive="a")


def test_labels_may_be_given_as_text():
    tree = tree_of(cut("x", pl.Float64(), 0.5), [False, True])
    assert tree.relabel(costs={("true", "false"): 4}).nodes.equals(
        tree.relabel(costs={(True, False): 4}).nodes
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": 0.2}, "3 classes. Name one with positive="),
        ({"cutoff": 20, "positive": "a"}, "from 0 to 1"),
        ({"cutoff": "0.2", "positive": "a"}, "from 0 to 1"),
        ({"cutoff": 0.2, "costs": {}}, "not both"),
        ({"positive": "z"}, "no class 'z'"),
        ({"costs": [[0, 1], [1, 0]]}, "must map"),
        ({"costs": {"a": 4}}, "has the key 'a'"),
        ({"costs": {("a", "z"): 4}}, "costs names 'z'"),
        ({"costs": {("a", "b"): math.inf}}, "finite number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(OptionError, match=message):
        MODELS["whole rows"].relabel(**options)


def test_regression_has_no_labels():
    with pytest.raises(OptionError, match="regression"):
        random_tree(0, regression=True)[1].relabel(cutoff=0.5)
