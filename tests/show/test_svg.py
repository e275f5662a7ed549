import re
from xml.etree import ElementTree

import pytest

import plentropy as pe
from tests.show import tables, trees
from tests.show.drawn import cards, picture_words, squeezed, words

# A line's box is as tall as its font likes, so its height is taken from the ink of its letters.
MEASURE = """() => [...document.querySelectorAll("svg")].map((svg) => {
    const pen = document.createElement("canvas").getContext("2d");
    const sides = (part) => {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        if (part.tagName !== "text") return { left, right, top, bottom };
        const { fontWeight, fontSize, fontFamily } = getComputedStyle(part);
        pen.font = `${fontWeight} ${fontSize} ${fontFamily}`;
        const ink = pen.measureText(part.textContent);
        const baseline = part.getScreenCTM().f + part.y.baseVal[0].value;
        return {
            left, right,
            top: baseline - ink.actualBoundingBoxAscent,
            bottom: baseline + ink.actualBoundingBoxDescent,
        };
    };
    const all = (parent, selector) => [...parent.querySelectorAll(selector)].map(sides);
    const nodes = [...svg.querySelectorAll("[data-node]")].map(
        (card) => [sides(card.querySelector("rect")), ...all(card, "text")]);
    return [sides(svg), all(svg, "text"), nodes];
})"""


def inside(inner, outer):
    across = outer["left"] <= inner["left"] and inner["right"] <= outer["right"]
    return across and outer["top"] <= inner["top"] and inner["bottom"] <= outer["bottom"]


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 1 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 1


def apart(boxes):
    return not any(overlap(box, other) for at, box in enumerate(boxes) for other in boxes[:at])


def size(svg):
    return [int(ElementTree.fromstring(svg).get(side)) for side in ("width", "height")]


def colour(card):
    return tuple(bytes.fromhex(card.findall("{*}rect")[-1].get("fill")[1:]))


def test_a_card_shows_its_rate_id_and_share_of_rows(melon_tree):
    drawn = cards(melon_tree._repr_svg_())
    assert sorted(drawn) == list(range(13))
    assert words(drawn[2]) == ["texture = 'clear'", "77.8%", "yes", "#2 · 9 rows · 53%"]
    assert words(drawn[1]) == ["texture = 'blurry'", "0%", "yes", "#1 · 3 rows · 18%", "→ no"]
    _, track, rate = (float(rect.get("width")) for rect in drawn[2].findall("{*}rect"))
    assert rate / track == pytest.approx(7 / 9, abs=0.001)


def test_a_rate_of_two_percent_spans_the_colours_and_the_bars(loan_tree):
    drawn = cards(loan_tree.to_svg())
    rates = [chances[0] for chances in loan_tree.nodes["probabilities"]]
    assert 0.015 < rates[0] < 0.025
    by_rate = sorted(drawn, key=rates.__getitem__)
    warmth = [colour(drawn[node])[0] - colour(drawn[node])[2] for node in by_rate]
    assert warmth[0] < -100 < -20 < warmth[by_rate.index(0)] < 20 < 100 < warmth[-1]
    for node, card in drawn.items():
        _, track, bar = (float(rect.get("width")) for rect in card.findall("{*}rect"))
        assert bar / track == pytest.approx(rates[node] / max(rates), abs=0.02)


def test_edges_are_as_wide_as_their_traffic():
    ends = re.findall(r" ([-\d.]+)V([-\d.]+)C", trees.fan(4).to_svg())
    widths = [float(lower) - float(upper) for upper, lower in ends]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 2, 3, 4], rel=0.05)


def test_regression_shows_means_on_a_scale():
    svg = trees.regression().to_svg()
    low, high = cards(svg)[1], cards(svg)[2]
    assert (words(low)[1], words(high)[1]) == ("2", "2,500,000")
    assert colour(low)[0] < colour(low)[2] and colour(high)[0] > colour(high)[2]
    assert ">lowest 2<" in svg


@pytest.mark.parametrize("leaves", [8, 16])
def test_long_tests_wrap_and_keep_their_numbers_whole(leaves):
    tree = pe.fit(tables.long_names(), tables.OUTCOME, prune="none", max_leaves=leaves)
    svg = tree.to_svg()
    drawn, tests = cards(svg), tree.nodes[1:].select("node_id", "feature", "condition", "threshold")
    for node, feature, condition, threshold in tests.rows():
        assert squeezed("".join(words(drawn[node]))).startswith(squeezed(condition))
        if threshold is not None:
            assert any(condition.removeprefix(f"{feature} ") in line for line in words(drawn[node]))
    assert "…" not in svg
    assert size(svg)[0] <= 1200


@pytest.mark.parametrize("build", [trees.chain, trees.fan, trees.balanced])
def test_16_leaves_are_drawn_whole_with_their_ids(build):
    tree = build({trees.chain: 15, trees.fan: 16, trees.balanced: 4}[build])
    assert tree.nodes["is_leaf"].sum() == 16
    drawn = cards(svg := tree.to_svg())
    assert sorted(drawn) == tree.nodes["node_id"].to_list()
    assert all(f"#{node}" in " ".join(words(card)).split() for node, card in drawn.items())
    assert max(size(svg)) <= 1200


@pytest.mark.parametrize(
    "build",
    [lambda: trees.balanced(9), lambda: trees.chain(2000), lambda: trees.fan(3000)],
    ids=["balanced", "chain", "fan"],
)
def test_a_big_tree_is_cut_to_a_readable_size(build):
    tree = build()
    svg = tree.to_svg()
    hidden = int(re.search(r"([\d,]+) nodes not shown", picture_words(svg))[1].replace(",", ""))
    assert len(cards(svg)) + hidden == tree.nodes.height
    assert len(cards(svg)) >= 7
    assert max(size(svg)) < 1250


def test_a_depth_that_is_asked_for_is_drawn_in_full():
    assert len(cards(trees.chain(2000).to_svg(max_depth=2000))) == 4001
    assert len(cards(trees.chain(5).to_svg(max_depth=0))) == 1


def test_each_of_19_classes_has_its_own_colour_and_its_whole_name():
    tree = pe.fit(tables.diseases(), "disease", prune="none")
    drawn, leaves = cards(tree.to_svg()), tree.nodes.filter("is_leaf")
    assert len({colour(drawn[node]) for node in leaves["node_id"]}) == 19
    for node, label in leaves.select("node_id", "prediction").rows():
        assert label in "".join(words(drawn[node]))


def test_where_colours_run_out_the_heaviest_classes_get_them():
    legend = " ".join([*(f"k{n:04}" for n in range(971, 1001)), "970 other classes"])
    assert legend in picture_words(trees.many_classes(1000).to_svg())


@pytest.mark.parametrize("font", ["", "serif", "monospace", "'Noto Sans CJK JP'"])
def test_text_stays_inside_its_card_and_apart_in_any_font(
    opened, font, watermelon, melon_tree, loan_tree, loan_sum
):
    wide = ["W" * 80, "好瓜" * 40, "ЖЩЮ" * 30, "🍉" * 40, "한국어" * 20, "m" * 12]
    long_names = pe.fit(tables.long_names(), tables.OUTCOME, prune="none", max_leaves=16)
    drawn = [
        *map(trees.named, wide),
        pe.fit(watermelon, "好瓜", algorithm="id3"),
        pe.fit(tables.loans(2000), "status", first_split={"income": 50}).relabel(cutoff=0.02),
        *(melon_tree, trees.fan(300), trees.many_classes(40), trees.regression(), trees.chain(9)),
        *(loan_tree, loan_sum, long_names, long_names.prune(max_leaves=4, risk="impurity")),
    ]
    style = f"<style>text {{ font-family: {font} }}</style>" * bool(font)
    pictures = "".join(f"<p>{tree.to_svg()}</p>" for tree in drawn)
    measured = opened(f"<meta charset=utf-8>{style}{pictures}", 1400).evaluate(MEASURE)
    assert len(measured) == len(drawn)
    for picture, texts, nodes in measured:
        assert nodes and apart(texts) and apart([box for box, *_ in nodes])
        assert all(inside(text, picture) for text in texts)
        for box, *own in nodes:
            assert inside(box, picture) and all(inside(text, box) for text in own)
