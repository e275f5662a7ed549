"""`categorical=`, `ordered=`, `positive=`, `count=` and `costs=`."""

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import PlentropyError
from tests.grow.oracle import assert_same_tree, random_table
from tests.grow.public import counted, expanded

GRADES = ["low", "fair", "good", "top"]
GRADED = counted(["grade"], zip(GRADES, [1_000] * 4, [0.1, 0.6, 0.2, 0.7], strict=True))


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Float64])
@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_codes_split_as_their_texts_do(algorithm, dtype):
    table = random_table(1, rows=400, missing=0.1).select("f", pl.col("i").cast(dtype), "y")
    texts = table.with_columns(pl.col("i").cast(int).cast(str))
    tree = pe.fit(table, "y", categorical="i", algorithm=algorithm, max_depth=4, prune="none")
    twin = pe.fit(texts, "y", algorithm=algorithm, max_depth=4, prune="none")
    assert "i" in tree.features
    assert_same_tree(tree, twin, ignore=["condition", "feature_dtype"])
    assert table.select(pe.load(tree.nodes).node_id()).equals(texts.select(twin.node_id()))
    assert_same_tree(tree, tree.refit(table), ignore=["gain"])


def test_ordered_categories_split_between_neighbours():
    free = pe.fit(GRADED, "y", count="n", max_depth=1)
    assert ["good", "low"] in free.nodes["categories"].to_list()
    tree = pe.fit(GRADED, "y", count="n", ordered={"grade": GRADES})
    for listed in tree.nodes["categories"].drop_nulls().to_list():
        start = GRADES.index(listed[0])
        assert listed == GRADES[start : start + len(listed)]
    as_enum = pe.fit(GRADED.cast({"grade": pl.Enum(GRADES)}), "y", count="n", ordered=["grade"])
    assert_same_tree(tree, as_enum)


def test_ordered_categories_take_monotone():
    tree = pe.fit(GRADED, "y", count="n", ordered={"grade": GRADES}, monotone={"grade": 1})
    answers = pl.DataFrame({"grade": GRADES}).select(tree.predict_proba(True)).to_series()
    assert answers.to_list() == pytest.approx([0.1, 0.4, 0.4, 0.7], abs=0.02)


def test_positive_is_stored_and_costs_set_the_labels():
    tree = pe.fit(GRADED, "y", count="n", positive=False, costs={(True, False): 6})
    loaded = pe.load(tree.nodes)
    assert loaded.rules()["rate"].to_list() == pytest.approx([0.9, 0.8, 0.4, 0.3])
    assert loaded.rules()["prediction"].to_list() == [False, True, True, True]


def test_evaluate_uses_the_trees_own_count():
    tree = pe.fit(GRADED, "y", count="n")
    auc = tree.evaluate(expanded(GRADED))["auc"][0]
    assert tree.evaluate(GRADED)["auc"][0] == pytest.approx(auc) and auc > 0.75


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ordered": {"grade": GRADES[:3]}}, "top"),
        ({"ordered": ["grade"]}, "no order of categories"),
        ({"categorical": "grades"}, "did you mean 'grade'"),
        ({"monotone": {"grade": 1}}, "ordered="),
        ({"positive": "maybe"}, "maybe"),
    ],
)
def test_roles_that_cannot_serve_name_the_cause(options, words):
    with pytest.raises(PlentropyError, match=words):
        pe.fit(GRADED, "y", count="n", **options)


@pytest.mark.parametrize("key", ["categorical", "ordered", "first_split"])
def test_stored_roles_are_checked_on_loading(key):
    nodes = pe.fit(GRADED, "y", count="n").nodes
    with pytest.raises(PlentropyError, match=f"options give {key} as 7"):
        pe.load(nodes.with_columns(options=pl.lit(f'{{"{key}": 7}}')))


def test_a_label_at_break_even_is_the_earlier_class():
    costs = {(False, False): -0.1, (True, False): 0.4, (False, True): 0}
    for rows in 5, 15, 35, 1_000:
        table = counted(["x"], [(0, rows, 0.2)])
        assert pe.fit(table, "y", count="n", costs=costs).nodes["prediction"].to_list() == [False]
