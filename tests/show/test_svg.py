import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import plentropy as pe
from tests.show import trees

MEASURE_CARDS = """() => [...document.querySelectorAll("g[transform]")].map((card) => {
    const sides = (part) => {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        return { left, right, top, bottom };
    };
    return [card.closest("svg"), card.querySelector("rect"), ...card.querySelectorAll("text")]
        .map(sides);
})"""


def cards(svg):
    """Each node's card, by node id."""
    titled = ElementTree.fromstring(svg).findall("{*}g[{*}title]")
    return {int(re.match(r"node (\d+)", card[0].text)[1]): card for card in titled}


def words(card):
    return ["".join(text.itertext()) for text in card.findall("{*}text")]


def inside(inner, outer):
    across = outer["left"] <= inner["left"] and inner["right"] <= outer["right"]
    return across and outer["top"] <= inner["top"] and inner["bottom"] <= outer["bottom"]


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 0 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 3


def test_the_readme_picture_is_what_the_code_draws(melon_tree):
    picture = Path(__file__).parents[2] / "docs" / "tree.svg"
    assert picture.read_text(encoding="utf-8") == melon_tree.to_svg()


def test_a_card_shows_the_class_mix_and_the_share_of_rows(melon_tree):
    drawn = cards(melon_tree._repr_svg_())
    assert sorted(drawn) == list(range(13))
    assert words(drawn[2]) == ["texture = 'clear'", "yes 78%", "9 rows · 53%"]
    _, track, no, yes = (float(rect.get("width")) for rect in drawn[2].findall("{*}rect"))
    assert (no / track, yes / track) == pytest.approx((2 / 9, 7 / 9), abs=0.001)


def test_edges_are_as_wide_as_their_traffic():
    ends = re.findall(r" ([-\d.]+)V([-\d.]+)C", trees.fan(4).to_svg())
    widths = [float(lower) - float(upper) for upper, lower in ends]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 2, 3, 4], rel=0.05)


def test_regression_shows_means_on_a_scale():
    svg = trees.regression().to_svg()
    low, high = cards(svg)[1], cards(svg)[2]
    assert (words(low)[1], words(high)[1]) == ("2", "2500000")
    assert low.find("{*}rect").get("stroke") != high.find("{*}rect").get("stroke")
    assert ">lowest 2<" in svg


@pytest.mark.parametrize(
    "build",
    [lambda: trees.balanced(9), lambda: trees.chain(2000), lambda: trees.fan(3000)],
    ids=["balanced", "chain", "fan"],
)
def test_a_big_tree_is_cut_to_a_readable_size(build):
    tree = build()
    svg = tree.to_svg()
    hidden = int(re.search(r"([\d,]+) nodes not shown", svg)[1].replace(",", ""))
    assert len(cards(svg)) + hidden == tree.nodes.height
    assert len(cards(svg)) >= 7
    assert max(int(ElementTree.fromstring(svg).get(side)) for side in ("width", "height")) < 1250


def test_a_depth_that_is_asked_for_is_drawn_in_full():
    assert len(cards(trees.chain(2000).to_svg(max_depth=2000))) == 4001
    assert len(cards(trees.chain(5).to_svg(max_depth=0))) == 1


def test_the_heaviest_of_many_classes_get_the_colours():
    legend = words(ElementTree.fromstring(trees.many_classes(1000).to_svg()).find("{*}g"))
    assert legend[1:] == [*(f"k{n:04}" for n in range(991, 1001)), "990 other classes"]


def test_text_stays_inside_its_card_and_cards_apart(opened, watermelon, melon_tree):
    wide = ["W" * 80, "好瓜" * 40, "ЖЩЮ" * 30, "🍉" * 40, "한국어" * 20, "m" * 12]
    drawn = [
        *map(trees.named, wide),
        pe.fit(watermelon, "好瓜", algorithm="id3"),
        *(melon_tree, trees.fan(300), trees.many_classes(40), trees.regression(), trees.chain(9)),
    ]
    page = opened("<meta charset=utf-8>" + "".join(f"<p>{tree.to_svg()}</p>" for tree in drawn))
    measured = page.evaluate(MEASURE_CARDS)
    assert len(measured) > 60
    for index, (picture, box, *texts) in enumerate(measured):
        assert inside(box, picture)
        assert not any(overlap(box, earlier) for _, earlier, *_ in measured[:index])
        for position, text in enumerate(texts):
            assert inside(text, box)
            assert not any(overlap(text, earlier) for earlier in texts[:position])
