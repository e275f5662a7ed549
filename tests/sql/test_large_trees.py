"""Trees of 100,000 nodes, of depth 2,000 and of very many categories."""

from random import Random

import polars as pl
import pytest

from plentropy.errors import LimitError
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import agreed_scores, connection
from tests.sql.tables import node, tree_of

LABELS = pl.Series(["even", "odd"])


def parity(number):
    return [1.0 - number % 2, float(number % 2)]


def cut(threshold, share):
    return (
        Condition("x", pl.Int64(), "<=", threshold + 0.5, missing_share=share),
        Condition("x", pl.Int64(), ">", threshold + 0.5, missing_share=1 - share),
    )


def balanced(low, high, condition=None):
    """A leaf for each integer from low to high."""
    if low == high:
        return node(parity(low), condition)
    middle = (low + high) // 2
    left, right = cut(middle, 1.0)
    return node(
        [0.5, 0.5], condition, [balanced(low, middle, left), balanced(middle + 1, high, right)]
    )


def chain(depth, share):
    """A leaf for each integer from 0 to depth, each one level below the last."""
    below = node(parity(depth))
    for number in reversed(range(depth)):
        left, below.condition = cut(number, share)
        below = node([0.5, 0.5], None, [node(parity(number), left), below])
    return tree_of(below, LABELS)


def parities(values):
    return [LABELS[value % 2] for value in values]


def test_100_000_nodes(tmp_path):
    tree = tree_of(balanced(0, 50_000), LABELS)
    assert tree.nodes.height == 100_001
    values = Random(0).sample(range(50_001), 3000)
    scores = agreed_scores(tree, pl.DataFrame({"x": values}), tmp_path, case=False)
    assert scores["prediction"].to_list() == parities(values)
    with pytest.raises(LimitError, match=r"100,001 nodes.*join form"):
        tree.to_sql("rows")


@pytest.mark.parametrize("share", [0.0, 0.001])
def test_depth_2_000(share, tmp_path):
    tree, values = chain(2000, share), [0, 1, 998, 1999, 2000]
    frame = pl.DataFrame({"x": [*values, None]})
    scores = agreed_scores(tree, frame, tmp_path, case=not share)
    assert scores["prediction"].to_list()[:-1] == parities(values)


def test_case_blends_up_to_its_stated_depth(tmp_path):
    agreed_scores(chain(150, 0.01), pl.DataFrame({"x": [149, None]}), tmp_path)
    with pytest.raises(LimitError, match=r"151 levels.*join form"):
        chain(151, 0.01).to_sql("rows")


def test_case_refuses_a_blend_over_many_classes():
    tests = [Condition("c", pl.String(), "=", None, [str(n)], 1 / 200) for n in range(200)]
    root = node([0.01] * 100, None, [node([0.01] * 100, test) for test in tests])
    with pytest.raises(LimitError, match=r"60,000 branches.*join form"):
        tree_of(root, pl.Series(range(100))).to_sql("rows")


@pytest.mark.parametrize(("children", "each"), [(2, 3000), (1100, 1)])
def test_many_categories(children, each, tmp_path):
    total = children * each
    branches = [
        node(
            parity(number),
            Condition(
                "c",
                pl.String(),
                "in",
                None,
                [f"é{n}" for n in range(number, total, children)],
                1 / children,
            ),
        )
        for number in range(children)
    ]
    values = Random(0).sample(range(total), 100)
    frame = pl.DataFrame({"c": [*(f"é{n}" for n in values), "unseen", None]})
    tree = tree_of(node([0.5, 0.5], None, branches), LABELS)
    scores = agreed_scores(tree, frame, tmp_path)
    assert scores["prediction"].to_list()[:-2] == parities(values)


@pytest.mark.parametrize("nodes", [None, "nodes"])
def test_many_row_groups_keep_their_order_on_several_threads(nodes, tmp_path):
    tree = tree_of(balanced(0, 15), LABELS)
    rows = pl.select(id=pl.int_range(150_000)).with_columns(x=pl.col("id") * 7 % 16)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=5000)
    with connection() as con:
        con.execute("SET threads = 4")
        con.register("nodes", tree.nodes)
        con.read_parquet(str(tmp_path / "rows.parquet")).create_view("rows")
        found = con.sql(tree.to_sql("rows", nodes=nodes, node_id=True)).pl()
    assert found.select("id", "x").equals(rows)
    assert ((found["prediction"] == "odd") == (rows["x"] % 2 == 1)).all()
