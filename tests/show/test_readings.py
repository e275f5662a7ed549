"""What the figures mean is the same in every view, and every view says it."""

import math
import re

import polars as pl
import pytest

import plentropy as pe
from tests.show import trees
from tests.show.drawn import cards, picture_words, squeezed, texts, words


def percents(text):
    return [float(each) / 100 for each in re.findall(r"([\d.]+)%", text)]


def lines_by_node(text):
    return {int(found[1]): found[0] for found in re.finditer(r"^ *(\d+)  .*", text, re.MULTILINE)}


def dot_labels(dot):
    labels = re.findall(r'(\d+) \[label="(.*?)", color', dot)
    return {int(node): label.replace("\\n", " ") for node, label in labels}


def node_words(model):
    """For each of three views, what it says of each node."""
    drawn = {node: " ".join(words(card)) for node, card in cards(model.to_svg()).items()}
    return [lines_by_node(model.to_text()), drawn, dot_labels(model.to_dot())]


def states(model, sentence):
    views = [str(model), model.to_text(), model.summary(), picture_words(model.to_svg())]
    views += [model.to_dot().replace("\\n", ""), model.to_html()]
    return [squeezed(sentence) in squeezed(view) for view in views] == [True] * 6


def test_every_node_has_the_rare_classes_rate_and_the_observed_one_beside_it(loan_tree, loans):
    reached = loans.group_by(loan_tree.node_id()).agg((pl.col("status") == "bad").mean())
    for view in node_words(loan_tree):
        for node, observed in reached.rows():
            predicted = loan_tree.nodes["probabilities"][node][0]
            assert percents(view[node])[:2] == pytest.approx([predicted, observed], abs=0.0005)
        assert not any("good" in said for said in view.values())
    assert "P(bad)  observed" in loan_tree.to_text()
    assert "Shown: bad, as the rare class" in loan_tree.summary()
    assert states(loan_tree, "every leaf predicts good")


@pytest.mark.parametrize(
    ("totals", "positive", "heading"),
    [
        ([40, 60], None, "P(b)"),
        ([98, 2], None, "P(b)"),
        ([30, 70], None, "P(a)"),
        ([2, 98], "b", "P(b)"),
        ([60, 40], "a", "P(a)"),
        ([2, 49, 49], None, "class prob"),
        ([2, 49, 49], "a", "P(a)"),
    ],
)
def test_which_class_is_shown(totals, positive, heading):
    tree = trees.tree(trees.leaf(None, totals), list("abc"[: len(totals)]))
    tree = tree if positive is None else tree.relabel(positive=positive)
    assert tree.to_text().splitlines()[-2].split()[2:-1] == heading.split()


def test_a_very_rare_class_gets_the_decimals_that_it_needs():
    low = trees.leaf(trees.compares("<=", 0.5), [99_996, 4])
    high = trees.leaf(trees.compares(">", 0.5), [99_964, 36])
    text = trees.tree(trees.split(None, [low, high])).to_text()
    assert re.findall(r"\S+%", text) == ["0.020%", "0.004%", "0.036%"]


def test_a_long_class_name_is_given_once():
    text = trees.tree(trees.leaf(None, [3, 3]), ["no", "yes, and within the month"]).to_text()
    assert "Shown: the predicted rate of y = yes, and within the month" in text


def test_a_shrunk_mean_has_the_observed_one_beside_it():
    rows = pl.select(x=pl.int_range(200) // 100, noise=pl.int_range(200) % 7)
    rows = rows.select("x", y=2.0 * pl.col("x") + pl.col("noise"))
    tree = pe.fit(rows, "y")
    expected = [tree.nodes["prediction"][2], rows["y"][100:].mean()]
    assert abs(expected[0] - expected[1]) > 0.05
    for view in node_words(tree):
        shown = [float(each) for each in re.findall(r"\d\.\d+", view[2])]
        assert shown == pytest.approx(expected, abs=0.005)


def test_a_cutoff_costs_and_class_weights_are_stated(loan_tree, loan_sum, melons):
    for model in (loan_tree, loan_sum):
        cut = model.relabel(cutoff=0.035, positive="bad")
        assert states(cut, "bad from a cut-off of P(bad) = 3.5% up")
    priced = loan_tree.relabel(costs={("bad", "good"): 25})
    assert states(priced, "by least expected cost (bad taken for good costs 25, any other error 1)")
    weighted = pe.fit(melons, "ripe", algorithm="id3", class_weight={"yes": 3})
    assert states(weighted, "class weight (no 1, yes 3)")


def test_a_poisson_tree_shows_rates_per_unit_of_exposure():
    rows = pl.DataFrame({"x": [0, 0, 1, 1], "years": [10, 30, 5, 5], "claims": [1, 3, 4, 1]})
    tree = pe.fit(rows, "claims", criterion="poisson", exposure="years", prune="none")
    assert states(tree, "the rate of claims per unit of years")
    assert all("0.100" in view[1] and "0.500" in view[2] for view in node_words(tree))
    per_row = pe.fit(rows.drop("years"), "claims", criterion="poisson")
    assert states(per_row, "the rate of claims per row")


@pytest.mark.parametrize("imposed", [{"first_split": {"grade": ["A"]}}, {"over": "arrears"}, None])
def test_forced_splits_are_marked(imposed, loans, loan_tree, opened):
    if imposed:
        tree, node = pe.fit(loans, "status", max_leaves=4, **imposed), 0
    else:
        tree, node = loan_tree.regrow(loans, 1, split={"income": 77}), 1
    children = tree.nodes.filter(parent_id=node)["node_id"].to_list()
    for view in node_words(tree):
        assert sorted(each for each, said in view.items() if "forced" in said) == children
    assert f"Forced splits: {tree.nodes['split_feature'][node]} at node {node}" in tree.summary()
    page = opened(tree.to_html())
    assert texts(page, ".test:has(.tag) .words") == tree.nodes["condition"][children].to_list()
    assert page.locator("td.rule .tag").count() >= 2


def added(view, node):
    return [float(each) for each in re.findall(r"(?<!\w)[+-]\d\.\d+", view[node])]


def test_a_sums_leaves_add_up_to_its_answer(loan_sum, loans):
    assert loan_sum.nodes["tree"].max() >= 2
    assert states(loan_sum, "P(bad) = 1 / (1 + exp(-score))")
    rows = loans.head(30).with_columns(loan_sum.predict_proba("bad").alias("chance"))
    nodes = loan_sum.nodes.to_dicts()

    def reaches(row, node):
        if node["parent_id"] is None:
            return True
        value = row[node["feature"]]
        if node["categories"] is not None:
            passes = str(value).lower() in [each.lower() for each in node["categories"]]
        else:
            passes = (value <= node["threshold"]) == (node["operator"] == "<=")
        return passes and reaches(row, nodes[node["parent_id"]])

    for view in node_words(loan_sum):
        for row in rows.to_dicts():
            score = sum(sum(added(view, each["node_id"])) for each in nodes if reaches(row, each))
            assert score == pytest.approx(math.log(row["chance"] / (1 - row["chance"])), abs=0.03)


def test_a_sum_reads_as_the_base_and_then_its_trees():
    model = trees.small_sum([[-1.0], [-0.25], [0.5], [2.0], [-1.5]])
    assert str(model).startswith("Sum of 2 trees for y: 8 rows, 2 splits, 4 leaves, depth 1\n")
    assert model.to_text().splitlines()[1:] == [
        "node  test          adds  rows",
        "   0  base         -1.00     8  *",
        "   1  tree 1                 8",
        "   2  ├─ x <= 0.5  -0.25     8  *",
        "   3  └─ x > 0.5   +0.50     8  *",
        "   4  tree 2                 8",
        "   5  ├─ z <= 0.5  +2.00     8  *",
        "   6  └─ z > 0.5   -1.50     8  *",
    ]
    turned = model.relabel(positive="no")
    assert states(turned, "P(no) = 1 / (1 + exp(-score))")
    assert all(added(view, 5) == [-2.0] for view in node_words(turned))


def test_a_leaf_of_a_sum_names_each_class_that_it_moves():
    scores = [[0.1, 0.2, 0.3], [0, 1.5, 0], [0, -1, 0], [2, 0, -0.5], [0, 0, 0]]
    model = trees.small_sum([list(map(float, each)) for each in scores], ["ash", "elm", "oak"])
    assert states(model, "P(class) = exp(its score) / sum of exp(each score)")
    for view in node_words(model)[1:]:
        assert [re.findall("ash|elm|oak", view[node]) for node in (2, 5, 6)] == [
            ["elm"],
            ["ash", "oak"],
            [],
        ]
        assert [added(view, node) for node in (0, 2, 5)] == [[0.1, 0.2, 0.3], [1.5], [2, -0.5]]
    assert re.search(r"z <= 0.5 +ash +\+2.00 .*\n[ │]+oak +-0.50\n", model.to_text())


def test_sums_of_numbers_and_counts_say_how_they_answer():
    scores = [[1.0], [-0.25], [0.5], [2.0], [-1.5]]
    assert states(trees.small_sum(scores, None), "That is the predicted y")
    counts = trees.small_sum(scores, None, criterion="poisson", exposure="years")
    assert states(counts, "The rate of y per unit of years is exp(score)")


def stumps(count):
    """The small sum's last tree, `count` times."""
    nodes = trees.small_sum([[-1.0], [-0.25], [0.5], [2.0], [-1.5]]).nodes
    copies = [
        nodes[4:].with_columns(pl.col("node_id", "parent_id") + 3 * at, pl.col("tree") + at)
        for at in range(count)
    ]
    return pe.load(pl.concat([nodes[:1], *copies]))


def test_a_sum_of_25_splits_fits_a_page_and_a_much_larger_one_is_cut_by_trees():
    model = stumps(25)
    assert len(lines_by_node(str(model))) == len(cards(model.to_svg())) == 76
    width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', model.to_svg()).groups())
    assert width < 1100 and height < 1.3 * width
    large = stumps(200)
    for shown, said in [
        (lines_by_node(str(large)), str(large)),
        (cards(large.to_svg()), picture_words(large.to_svg())),
    ]:
        assert len(shown) % 3 == 1
        assert f"{601 - len(shown)} nodes not shown" in said
    assert len(lines_by_node(large.to_text())) == len(dot_labels(large.to_dot())) == 601
    assert len(lines_by_node(large.to_text(max_depth=0))) == 201
