"""Trees too large for CASE, of depth 2,000 and of very many categories."""

from random import Random

import duckdb
import polars as pl
import pytest

from plentropy.errors import LimitError
from plentropy.nodes.conditions import Condition
from tests.sql.agreement import agreed_scores
from tests.sql.tables import PARITIES, Node, balanced, chain, parity, tree_of


def parities(values):
    return [PARITIES[value % 2] for value in values]


def test_more_nodes_than_case_takes(tmp_path):
    tree = balanced(10_001)
    assert tree.nodes.height == 20_001
    values = Random(0).sample(range(10_001), 1000)
    scores = agreed_scores(tree, pl.DataFrame({"x": values}), tmp_path, case=False)
    assert scores["prediction"].to_list() == parities(values)
    with pytest.raises(LimitError, match=r"20,001 nodes.*join form"):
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
    leaves = [Node([float(k == n % 400) for k in range(400)], t) for n, t in enumerate(tests)]
    root = Node([1 / 400] * 400, None, leaves)
    with pytest.raises(LimitError, match=r"60,000 branches.*join form"):
        tree_of(root, pl.Series(range(400))).to_sql("rows")


@pytest.mark.parametrize(("children", "each"), [(2, 500), (1100, 1)])
def test_many_categories(children, each, tmp_path):
    total = children * each
    branches = [
        Node(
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
    tree = tree_of(Node([0.5, 0.5], None, branches), PARITIES)
    scores = agreed_scores(tree, frame, tmp_path)
    assert scores["prediction"].to_list()[:-2] == parities(values)


@pytest.mark.parametrize("nodes", [None, "nodes"])
def test_many_row_groups_keep_their_order_on_several_threads(nodes, tmp_path):
    tree = balanced(16)
    rows = pl.select(id=pl.int_range(150_000)).with_columns(x=pl.col("id") * 7 % 16)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=5000)
    with duckdb.connect(config={"threads": 4}) as con:
        con.register("nodes", tree.nodes)
        con.read_parquet(str(tmp_path / "rows.parquet")).create_view("rows")
        found = con.sql(tree.to_sql("rows", nodes=nodes, node_id=True)).pl()
    assert found.select("id", "x").equals(rows)
    assert ((found["prediction"] == "odd") == (rows["x"] % 2 == 1)).all()
