import shutil
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def melons():
    return pl.read_csv(Path(__file__).parents[2] / "data" / "melons.csv")


@pytest.fixture(scope="session")
def melon_tree(melons):
    return pe.fit(melons, "ripe", algorithm="id3")


# Not for the session: Playwright keeps an event loop running, which would trip other tests.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens text as a local page. Any script error or request for another file fails the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    path = tmp_path / "page.html"
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_page(text):
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []
