"""Nothing is cut, on a phone, on a desktop or on paper."""

import re

import pypdfium2
import pytest

import plentropy as pe
from tests.show import tables
from tests.show.drawn import in_view, selected, squeezed, texts

# Each line of text must lie within the window, and within every element around it that clips or
# that has text beside it.
CUT_TEXTS = """() => {
    const cut = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    let seen = 0;
    while (walker.nextNode()) {
        const text = walker.currentNode, range = document.createRange();
        range.selectNodeContents(text);
        // A range takes no account of the length that a picture sets for its text.
        const measured = text.parentElement.closest("text") ?? range;
        const lines = [...measured.getClientRects()].filter(({ width }) => width > 8);
        seen += lines.length;
        for (let around = text.parentElement; around; around = around.parentElement) {
            const clips = getComputedStyle(around).overflowX !== "visible";
            if (!clips && !around.matches("html, .panel, td, .test, .label, .name")) continue;
            const { left, right } = around.getBoundingClientRect();
            if (lines.some((line) => line.left < left - 1 || line.right > right + 5)) {
                cut.push(text.data);
            }
        }
    }
    return { cut, seen, spills: document.documentElement.scrollWidth > innerWidth };
}"""


@pytest.fixture(scope="module")
def pages():
    """By name: a model and its page."""
    long_names, diseases = tables.long_names(), tables.diseases()
    models = {
        "long names": (pe.fit(long_names, tables.OUTCOME, prune="none", max_leaves=16), long_names),
        "19 classes": (pe.fit(diseases, "disease"), diseases),
        "sum": (pe.fit_sum(long_names, tables.OUTCOME), long_names),
    }
    return {name: (model, model.to_html(data=data)) for name, (model, data) in models.items()}


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("name", ["long names", "19 classes", "sum"])
def test_no_test_or_class_name_is_cut_and_each_match_is_on_screen(opened, pages, name, width):
    model, text = pages[name]
    page, nodes = opened(text, width), model.nodes
    page.click("#unfold")
    found = page.evaluate(CUT_TEXTS)
    assert found.pop("seen") > 100
    assert found == {"cut": [], "spills": False}
    assert "…" not in page.inner_text("main")
    conditions = nodes["condition"].drop_nulls().to_list()
    assert set(conditions) <= set(texts(page, "#tree .test .words"))
    drawn = squeezed("".join(texts(page, ".drawing:visible text")))
    assert all(squeezed(condition) in drawn for condition in conditions)
    if name != "sum":
        labels = {each.removeprefix("→ ") for each in texts(page, "#tree .leaf .label")}
        assert labels == set(nodes.filter("is_leaf")["prediction"])
    assert (
        page.eval_on_selector(
            ".drawing:visible svg",
            "(svg) => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width",
        )
        > 0.9
    )

    page.evaluate("scrollTo(0, 0)")
    page.fill("#search", ">")
    count = sum(">" in condition for condition in conditions)
    for number in range(count, max(count - 5, 0), -1):
        page.press("#search", "Shift+Enter")
        assert page.text_content("#found") == f"{number} of {count}"
        assert ">" in nodes["condition"][selected(page)]
        assert in_view(page)


def test_each_of_19_classes_has_its_own_colour(opened, pages):
    page = opened(pages["19 classes"][1])
    colours = page.eval_on_selector_all(".swatch", "all => all.map((it) => it.style.background)")
    assert len(set(colours)) == 19


def printed(page):
    """The text of each sheet."""
    sheets = pypdfium2.PdfDocument(page.pdf(format="A4"))
    return [sheet.get_textpage().get_text_range() for sheet in sheets]


def test_it_prints_the_picture_every_segment_and_the_charts(opened, pages):
    model, text = pages["long names"]
    sheets = printed(opened(text))
    assert 2 <= len(sheets) <= 5
    assert set(map(int, re.findall(r"#(\d+)", sheets[0]))) == set(model.nodes["node_id"])
    rest = " ".join(sheets[1:])
    leaves = [int(each) for each in re.findall(r"#(\d+)", rest)]
    assert sorted(leaves) == model.nodes.filter("is_leaf")["node_id"].to_list()
    assert all("Predicted" in sheet for sheet in sheets[1:] if "#" in sheet)
    assert all(word in rest for word in ("Gains", "Calibration", "Pruning curve", "Captured"))
    assert "Unfold" not in rest and "Copy" not in rest


def test_a_heading_is_printed_with_its_table_wherever_the_sheet_ends(opened, loan_tree):
    page, places = opened(loan_tree.to_html()), set()
    for pixels in range(200, 600, 25):
        page.eval_on_selector("header", f"(top) => {{ top.style.paddingTop = '{pixels}px'; }}")
        [(place, sheet)] = [each for each in enumerate(printed(page)) if "Segments" in each[1]]
        assert "#" in sheet.partition("Segments")[2]
        places.add(place)
    assert places == {0, 1}
