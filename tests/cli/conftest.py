import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import plentropy as pe
from plentropy.cli import main

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="session")
def melon_tree():
    return pe.fit(DATA / "melons.csv", "ripe", algorithm="id3")


@pytest.fixture
def run(tmp_path, monkeypatch, melon_tree):
    """Run a command in a folder that holds the watermelons and their ID3 tree."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, *, code=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    melon_tree.save("tree.parquet")
    return run
