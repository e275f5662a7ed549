"""Reading pictures and pages back."""

from xml.etree import ElementTree


def cards(svg):
    """Each node's part of a picture, by node id."""
    parts = ElementTree.fromstring(svg).findall(".//{*}g[@data-node]")
    return {int(part.get("data-node")): part for part in parts}


def words(part):
    return [text.text for text in part.iter() if text.tag.endswith("}text")]


def picture_words(svg):
    return " ".join(words(ElementTree.fromstring(svg)))


def squeezed(text):
    """For comparing texts that wrap in different places."""
    return "".join(text.split())


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def listed(page):
    return page.eval_on_selector_all("#tree .row", "rows => rows.map((row) => +row.dataset.id)")


def selected(page):
    return int(page.get_attribute("[aria-selected=true]", "data-id"))


def choose(page, node_id):
    page.fill("#search", f"#{node_id}")
    assert selected(page) == node_id


def figures(page, selector):
    """The values of a list of figures, by name."""
    return dict(zip(texts(page, f"{selector} dt"), texts(page, f"{selector} dt + dd"), strict=True))


def in_view(page, selector="[aria-selected=true] .test"):
    """Whether nothing hides the element's first and last line: not the list, nor the window."""
    return page.eval_on_selector(
        selector,
        """(part) => {
            const { left, top, bottom } = part.getBoundingClientRect();
            const row = part.closest(".row");
            return [top + 6, bottom - 6].every(
                (down) => row.contains(document.elementFromPoint(left + 3, down)));
        }""",
    )
