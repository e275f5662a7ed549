import duckdb
import polars as pl
import pytest

import plentropy as pe
from tests.show import trees


def listed(page):
    return page.eval_on_selector_all("#rows .row", "rows => rows.map((row) => +row.id.slice(5))")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def choose(page, node_id):
    page.fill("#search", f"#{node_id}")
    assert page.text_content("#details h2").startswith(f"Node {node_id}")


def test_a_small_tree_opens_whole_and_folds(opened, melon_tree):
    page = opened(melon_tree.to_html())
    assert page.title() == "ID3 tree for ripe"
    assert listed(page) == [0, 1, 2, 4, 5, 9, 11, 12, 10, 6, 3, 7, 8]
    page.click("#node-2 .toggle")
    assert listed(page) == [0, 1, 2, 3, 7, 8]
    assert "+7" in page.text_content("#node-2")
    page.click("#fold")
    assert listed(page) == [0, 1, 2, 3]
    page.click("#unfold")
    assert len(listed(page)) == 13


def test_the_keyboard_walks_and_folds(opened):
    page = opened(trees.balanced(2).to_html())
    for key in ["ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight"]:
        page.press("#tree", key)
    assert listed(page) == [0, 1, 2, 5, 6]
    assert page.text_content("#details h2").startswith("Node 5")


def test_search_keeps_the_matches_and_the_paths_to_them(opened, melon_tree):
    page = opened(melon_tree.to_html())
    page.click("#fold")
    page.fill("#search", "SOFT")
    assert listed(page) == [0, 2, 5, 9, 12, 3, 8]
    assert texts(page, "#found, mark") == ["2 found", "soft", "soft"]
    page.press("#search", "Enter")
    assert page.text_content("#details h2").startswith("Node 8")
    page.fill("#search", "#3")
    page.click("#node-3 .toggle")
    assert listed(page) == [0, 3, 7, 8]
    page.fill("#search", "no such thing")
    assert listed(page) == []
    page.fill("#search", "")
    assert len(listed(page)) == 13


def test_each_nodes_sql_selects_its_training_rows(opened):
    data = pl.DataFrame(
        {
            "x": [1.0, 2.0, 8.0, 9.0, None, float("nan"), 1.0, 2.0, 9.5],
            "c": ["o'clock", "b", "b", None, "b", "b", None, "b", "o'clock"],
            "y": list("abccbbabd"),
        }
    )
    tree = pe.fit(data, "y", prune="none")
    page = opened(tree.to_html())
    assert tree.nodes["depth"].max() >= 2
    for node_id, rows in tree.nodes.select("node_id", "rows").rows():
        choose(page, node_id)
        assert len(duckdb.sql(page.text_content("#sql")).fetchall()) == rows


def test_a_node_shows_its_rule_and_the_splits_that_lost(opened, melon_tree, melons):
    page = opened(melon_tree.to_html(data=melons))
    gains = [float(gain) for gain in texts(page, "#alternatives .number")]
    assert gains == pytest.approx([0.381, 0.289, 0.143, 0.141, 0.108, 0.006], abs=0.001)
    assert page.text_content("#alternatives .chosen").startswith("texture")
    choose(page, 5)
    assert page.text_content("#rule").lower() == "texture = 'clear' and root = 'slightly curled'"
    assert float(texts(page, "#alternatives .number")[0]) == pytest.approx(0.252, abs=0.001)


def test_importances_and_the_pruning_curve_are_drawn(opened, melon_tree):
    page = opened(melon_tree.to_html())
    # Of 16.96 bits in all, texture saves 17 × 0.381.
    assert texts(page, "#importances .bars > *")[:3] == ["texture", "", "38%"]
    points = texts(page, "#pruning circle")
    assert points[0].startswith("1 leaf: 100%")
    assert points[-1].startswith("8 leaves: 0%")


def test_only_the_rows_in_view_are_in_the_document(opened):
    page = opened(trees.balanced(13).to_html())
    page.click("#unfold")
    assert page.evaluate("document.getElementById('rows').offsetHeight") == 16_383 * 30
    page.press("#tree", "End")
    assert listed(page)[-1] == 16_382
    assert len(listed(page)) < 50


def test_the_bottom_of_a_deep_tree_is_in_sight(opened):
    page = opened(trees.chain(2000).to_html())
    choose(page, 4000)
    assert page.text_content("#rule") == "x > 1999.5"
    assert page.text_content("#sql").count("\n") == 2000
    test, view = (page.locator(part).bounding_box() for part in ("#node-4000 .test .clip", "#tree"))
    assert test["width"] > 50
    assert view["y"] < test["y"] < view["y"] + view["height"]


@pytest.mark.parametrize(
    ("build", "answer"),
    [
        (lambda: trees.tree(trees.leaf(None, [0, 3])), "yes"),
        (trees.regression, "1250001"),
        (lambda: trees.many_classes(1000), "k1000"),
    ],
    ids=["one leaf", "regression", "many classes"],
)
def test_other_kinds_of_tree_open(opened, build, answer):
    page = opened(build().to_html())
    assert texts(page, "#details dd")[0] == answer
    assert len(texts(page, "#details .key")) <= 10


def test_names_that_sql_would_confuse_get_a_reason_in_place_of_a_query(opened):
    inner = [trees.leaf(trees.equals("K", "a"), [1, 0]), trees.leaf(trees.equals("K", "b"), [0, 1])]
    outer = [trees.split(trees.equals("k", "a"), inner), trees.leaf(trees.equals("k", "b"), [0, 1])]
    page = opened(trees.tree(trees.split(None, outer)).to_html())
    assert page.locator("#sql").count() == 0
    assert "'K'" in page.text_content("#details")
