import re
import unicodedata

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import OptionError
from plentropy.show.words import clipped, number, percent
from tests.show import tables, trees


def cells(text):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def node_ids(text):
    return [int(found) for found in re.findall(r"^ *(\d+)  ", text, re.MULTILINE)]


def test_the_melon_tree_reads_as_in_the_book(melon_tree):
    assert melon_tree.to_text(max_depth=2).splitlines() == [
        "node  test                            P(yes)  rows  label",
        "   0  all rows                         47.1%    17  no",
        "   1  ├─ texture = 'blurry'               0%     3  no     *",
        "   2  ├─ texture = 'clear'             77.8%     9  yes",
        "   4  │  ├─ root = 'curled'             100%     5  yes    *",
        "   5  │  ├─ root = 'slightly curled'   66.7%     3  yes    … 4 more nodes",
        "   6  │  └─ root = 'straight'             0%     1  no     *",
        "   3  └─ texture = 'slightly blurry'   20.0%     5  no",
        "   7     ├─ touch = 'hard'                0%     4  no     *",
        "   8     └─ touch = 'soft'              100%     1  yes    *",
    ]


def test_print_shows_the_summary_a_legend_and_all_of_a_small_tree(melon_tree):
    printed = str(melon_tree)
    assert printed.startswith("ID3 tree for ripe: 17 rows, 13 nodes, 8 leaves, depth 4\n")
    assert "* marks a leaf" in printed
    assert printed.endswith(melon_tree.to_text())


def test_wide_characters_line_up(watermelon):
    lines = pe.fit(watermelon, "好瓜", algorithm="id3").to_text().splitlines()[1:]
    starts = [line[: line.index("%")] for line in lines]
    assert len(set(map(cells, starts))) == 1 < len(set(map(len, starts)))


def test_the_summary_says_what_was_left_out():
    found = {
        "rows": 1200,
        "rows_left_out": {"missing target": 1034, "zero weight": 0},
        "columns_left_out": {"day": "a date", "tags": "a list", "due": "a date"},
        "notes": ["Every row has the same class."],
    }
    assert trees.tree(trees.leaf(None, [1200, 0]), summary=found).summary().splitlines() == [
        "Decision tree for y: 1,200 rows, 1 node, 1 leaf, depth 0",
        "Classes: no, yes",
        "Labels: every leaf predicts no",
        "Rows left out: 1,034 (missing target)",
        "Columns left out: day, due (a date)",
        "Columns left out: tags (a list)",
        "Note: Every row has the same class.",
    ]


def test_a_summary_of_the_wrong_shape_is_passed_over():
    found = {"rows": "many", "rows_left_out": {"a": "b"}, "columns_left_out": 3, "notes": None}
    edited = trees.tree(trees.leaf(None, [2, 0]), summary=found)
    assert edited.summary() == trees.tree(trees.leaf(None, [2, 0])).summary()


def test_regression_shows_means():
    assert trees.regression().to_text().splitlines() == [
        "node  test             price  rows",
        "   0  all rows     1,250,001     4",
        "   1  ├─ x <= 0.5          2     2  *",
        "   2  └─ x > 0.5   2,500,000     2  *",
    ]


@pytest.mark.parametrize(
    "build",
    [
        lambda: trees.balanced(9),
        lambda: trees.chain(2000),
        lambda: trees.fan(3000),
    ],
    ids=["balanced", "chain", "fan"],
)
def test_a_big_tree_is_cut_to_a_screen_and_the_rest_counted(build):
    tree = build()
    printed = str(tree)
    hidden = int(re.search(r"([\d,]+) nodes not shown", printed)[1].replace(",", ""))
    assert len(node_ids(printed)) + hidden == tree.nodes.height
    assert 10 < len(printed.splitlines()) <= 50
    assert max(map(cells, printed.splitlines())) <= 100


def test_the_busiest_of_many_branches_are_kept():
    printed = str(trees.fan(3000))
    assert node_ids(printed) == [0, *range(2991, 3001)]
    assert re.search(rf"… 2,990 more branches +{2990 * 2991 // 2:,}\n", printed)


def test_a_deep_tree_is_whole_in_short_lines():
    text = trees.chain(2000).to_text()
    assert set(node_ids(text)) == set(range(4001))
    assert max(map(len, text.splitlines())) < 130
    paused = re.findall(r"^ *(\d+) .*continued below$", text, re.MULTILINE)
    assert paused == re.findall(r"node (\d+), continued", text) != []


def test_many_classes_are_counted():
    printed = str(trees.many_classes(1000))
    assert "k0010 and 990 more" in printed
    assert max(map(len, printed.splitlines())) <= 100


def test_print_wraps_a_long_test_and_keeps_its_number_whole():
    tree = pe.fit(tables.long_names(), tables.OUTCOME, prune="none", max_leaves=8)
    printed, cuts = str(tree), tree.nodes.drop_nulls("threshold")
    assert max(len(each) for each in cuts["condition"]) > 70
    for feature, condition in cuts.select("feature", "condition").rows():
        assert condition.removeprefix(f"{feature} ") in printed
        assert condition in tree.to_text()
    assert "…" not in printed
    assert {line.index("%") for line in printed.splitlines() if "%" in line} <= set(range(75))


def test_print_counts_the_categories_that_it_leaves_out():
    tree = tables.postcode_tree()
    listed = re.search(r"in \((.*?)\.\.\. (\d+) more\)", str(tree), re.DOTALL)
    shown = re.findall(r"'(\w+)'", listed[1])
    categories = tree.nodes["categories"][1].to_list()
    assert shown == categories[: len(categories) - int(listed[2])] != []


def test_print_shows_any_tree_of_16_leaves_whole():
    for tree in (trees.chain(15), trees.fan(16)):
        assert sorted(node_ids(str(tree))) == list(range(tree.nodes.height))


def test_an_edited_tree_shows_the_nodes_that_rows_can_reach():
    nodes = trees.balanced(2).nodes.filter(pl.col("node_id") < 5)
    nodes = nodes.with_columns(is_leaf=pl.col("is_leaf") | (pl.col("node_id") == 1))
    edited = pe.load(nodes.with_columns(pl.col("node_id", "parent_id") * 10))
    assert node_ids(edited.to_text()) == [0, 10, 20]
    assert edited.to_text().count("*") == 2
    assert "3 nodes, 2 leaves, depth 1" in edited.summary()


@pytest.mark.parametrize("view", ["to_text", "to_svg", "to_dot"])
@pytest.mark.parametrize("depth", [-1, 1.5, "2", True])
def test_a_bad_depth_is_refused(view, depth):
    with pytest.raises(OptionError, match="max_depth must be a whole number"):
        getattr(trees.fan(2), view)(max_depth=depth)


def test_rounding_never_claims_all_or_none():
    shares = [0, 1e-9, 0.004, 0.5, 0.996, 0.99999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]
    finer = ["0%", "<0.01%", "0.40%", "50.00%", "99.60%", ">99.99%", "100%"]
    assert [percent(share, 2) for share in shares] == finer


def test_numbers_keep_their_whole_part():
    values = [0.000012346, 3.14159, 9999.7, -1234567.8, 1e300]
    assert list(map(number, values)) == ["1.235e-05", "3.142", "10,000", "-1,234,568", "1e+300"]


def test_clipping_keeps_both_ends_and_counts_cells():
    assert clipped("纹理纹理纹理纹理 <= 0.5", 14) == "纹理纹…<= 0.5"


def test_close_means_get_the_digits_that_tell_them_apart():
    places = pl.DataFrame({"x": [0, 1], "latitude": [40.7121, 40.7129]})
    text = pe.fit(places, "latitude", prune="none").to_text()
    assert re.findall(r"40[.\d]*", text) == ["40.71250", "40.71210", "40.71290"]
