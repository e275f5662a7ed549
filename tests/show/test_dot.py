import polars as pl

from tests.show import trees
from tests.show.graphviz import rendered


def test_graphviz_draws_every_node_and_edge(melon_tree):
    lines, edges = rendered(melon_tree.to_dot())
    assert lines["2"] == ["texture = 'clear'", "77.8% yes", "#2 · 9 rows · 53%"]
    assert lines["4"] == ["root = 'curled'", "100% yes", "→ yes", "#4 · 5 rows · 29%"]
    assert edges == set(melon_tree.nodes[1:].select("parent_id", "node_id").cast(pl.String).rows())


def test_a_cut_counts_what_is_below_it():
    lines, edges = rendered(trees.balanced(3).to_dot(max_depth=1))
    assert lines["below 1"] == ["6 more nodes"]
    assert edges == {("0", "1"), ("0", "2"), ("1", "below 1"), ("2", "below 2")}


def test_regression_shows_means():
    lines, _ = rendered(trees.regression().to_dot())
    assert lines["2"] == ["x > 0.5", "2,500,000", "#2 · 2 rows · 50%"]


def test_a_very_long_category_still_draws():
    lines, _ = rendered(trees.named("瓜" * 20_000).to_dot())
    assert "瓜='plain'" in "".join(lines["2"]).replace(" ", "")


def test_a_deep_tree_is_exported_whole():
    assert trees.chain(2000).to_dot().count(" -> ") == 4000
