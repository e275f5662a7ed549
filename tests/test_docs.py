"""The manual's examples run and print what it says, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import plentropy as pe

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\s*```text\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """Each one's language and code, and the output shown in a `text` block right after it."""
    text, found = page.read_text(encoding="utf-8"), []
    for block in BLOCK.finditer(text):
        if block[1] in ("python", "sh"):
            code = "\n" * text.count("\n", 0, block.start(2)) + block[2]  # keeps line numbers
            shown = OUTPUT.match(text, block.end())
            found.append((block[1], code, shown[1] if shown else ""))
    return found


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip(" .…")]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code, shown in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            printed = capsys.readouterr().out
        else:
            command = ["bash", "-euo", "pipefail", "-c", code]
            done = subprocess.run(command, capture_output=True, text=True, input="", timeout=300)
            assert done.returncode == 0, f"{code.strip()}\n{done.stderr}"
            printed = done.stdout
        # A page may leave lines out.
        assert [line for line in lines(shown) if line not in lines(printed)] == [], printed
    for picture, _ in links(page):
        if picture.suffix == ".svg" and (drawn := tmp_path / picture.name).exists():
            is_current = picture.read_bytes() == drawn.read_bytes()
            assert is_current, f"Remake {picture.name}: python -m pipelines.pictures"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(DOCS) - {path for path, _ in links(ROOT / "README.md")} == set()


def test_the_api_reference_has_every_public_name():
    text = "".join(page.read_text() for page in (ROOT / "docs" / "api").glob("*.rst"))
    assert set(re.findall(r"auto(?:function|class|exception):: (\w+)", text)) == set(pe.__all__)
