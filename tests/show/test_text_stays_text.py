"""Names that look like markup, quoting or terminal commands show as written, in every view."""

from xml.etree import ElementTree

import duckdb
import polars as pl
import pytest

import plentropy as pe
from plentropy.show.steps import steps_text
from plentropy.show.terminal import print_frame, print_tree
from plentropy.tree import table_of
from tests.show import trees
from tests.show.graphviz import rendered

AS_WRITTEN = {
    "markup": "</script><b><!--<script>",
    "quotes": "a\"b'c\\N\\",
    "codes": "&lt;]]>$title[red]:smile:",
}
pytestmark = pytest.mark.parametrize(
    ("text", "shown"),
    [
        *(pytest.param(text, text, id=kind) for kind, text in AS_WRITTEN.items()),
        pytest.param("\x1b[2J\x07\nb\u202e", r"\x1b[2J\x07\nb\u202e", id="escapes"),
    ],
)


def condition(shown):
    quoted = shown.replace("'", "''")
    return f"{shown} = '{quoted}'"


def test_in_the_terminal(text, shown, capsys):
    tree = trees.named(text)
    print_tree(table_of(tree))
    printed = capsys.readouterr().out
    assert printed == f"{tree}\n"
    assert printed.replace("\n", "").isprintable()
    assert condition(shown) in tree.to_text()
    assert f"Columns tested: {shown}\n" in printed
    assert f"Note: {shown}\n" in printed
    print_frame(pl.DataFrame({text: [text]}))
    assert capsys.readouterr().out.split()[::2] == [shown, shown]


def test_in_svg(text, shown):
    picture = ElementTree.fromstring(trees.named(text).to_svg())
    tags = {part.tag.partition("}")[2] for part in picture.iter()}
    assert tags == {"svg", "title", "g", "rect", "path", "text"}
    assert f"node 1: {condition(shown)}" in picture.itertext()
    assert f"Decision tree for y{shown}" in picture.itertext()


def test_in_dot(text, shown):
    lines, _ = rendered(trees.named(text).to_dot())
    assert " ".join(lines["1"]).startswith(condition(shown))
    assert f"→ {shown}" in lines["1"]


def test_in_steps(text, shown):
    data = pl.DataFrame({text: [text, "plain"], "y": [text, "other"]})
    tree = pe.fit(data, "y", algorithm="id3")
    worked = steps_text(tree.steps(data), table_of(tree).header)
    assert worked.replace("\n", "").isprintable()
    assert f"gain({shown}) = 1.000" in worked
    assert f"1 {shown}" in worked


def test_in_the_page(text, shown, opened):
    data = pl.DataFrame({text: [text, text, text, "plain"], f"y{text}": [text] * 3 + ["other"]})
    page = opened(trees.named(text).to_html(data=data))
    page.click("#node-1 .answer")
    assert (page.locator("b").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == page.text_content("h1") == f"Decision tree for y{shown}"
    assert page.text_content("#node-1 .test") == page.text_content("#rule") == condition(shown)
    assert page.text_content("#importances .name") == page.text_content("#details .name") == shown
    assert condition(shown) in page.locator("td.rule").all_text_contents()
    assert page.text_content(".wide [data-node='1'] title") == f"node 1: {condition(shown)}"
    assert page.text_content(".note") == f"Note: {shown}"
    assert page.text_content("#sql").replace("\n", "").isprintable()
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { copied = text; }; }")
    page.click("#copy-sql")
    assert len(duckdb.sql(page.evaluate("copied")).fetchall()) == 3
    page.click("#node-0 .answer")
    assert page.text_content("#alternatives .chosen").startswith(shown)


def test_in_charts(text, shown):
    pytest.importorskip("altair")
    chart = pe.plot_ranking(pl.DataFrame({text: [text], "feature": text, "adjusted_gain": 1}))
    plain = pe.plot_coin().to_html()
    for markup in ("</script", "<script", "<!--"):
        assert chart.to_html().count(markup) == plain.count(markup)
    # Checked before drawing, as an escape would abort vl-convert and the whole test run.
    assert "\\u001b" not in chart.to_json()
    drawn = ElementTree.fromstring(
        pytest.importorskip("vl_convert").vegalite_to_svg(chart.to_dict())
    )
    words = [label.text for label in drawn.findall(".//{*}text")]
    assert words.count(shown) == 2
    assert f"Feature ranking by {shown}" in words
