import shutil
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe
from tests.show import tables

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


@pytest.fixture(scope="session")
def loans():
    return tables.loans()


@pytest.fixture(scope="session")
def loan_tree(loans):
    return pe.fit(loans, "status", max_leaves=6)


@pytest.fixture(scope="session")
def loan_sum(loans):
    return pe.fit_sum(loans, "status")


# Not for the session: Playwright keeps an event loop running, which would trip other tests.
@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def tab(browser):
    """One tab serves every test, as a new one costs more than most of them."""
    return browser.new_page(has_touch=True)


@pytest.fixture
def opened(tab, tmp_path):
    """Opens text as a local page. Any script error or request for another file fails the test."""
    faults, paths = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error.message),
        "console": lambda message: faults.append(message.text),
        "request": lambda sent: sent.url.startswith(tmp_path.as_uri()) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(text, width=1280):
        paths.append(tmp_path / f"{len(paths)}.html")
        paths[-1].write_text(text, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto(paths[-1].as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
