import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from plentropy.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a folder that holds the watermelons and their ID3 tree."""
    shutil.copytree(Path(__file__).parents[2] / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, *, code=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    run("fit melons.csv -t ripe --algorithm id3 -o tree.parquet")
    return run
