"""The built wheel works on its own, with the core dependencies and nothing else."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXTRAS = {"scikit-learn", "scipy", "pandas", "dask", "distributed", "altair", "fastexcel"}


def test_a_wheel_fits_scores_and_queries_from_another_folder(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python, plentropy = tmp_path / "env/bin/python", tmp_path / "env/bin/plentropy"
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", ROOT)
    [wheel] = tmp_path.glob("plentropy-*.whl")
    run(*pip, "--python", python, "install", "--no-compile", wheel)

    installed = json.loads(run(*pip, "--python", python, "list", "--format=json"))
    assert not EXTRAS & {package["name"].lower() for package in installed}

    melons = ROOT / "data" / "melons.csv"
    run(plentropy, "fit", melons, "--target", "ripe", "--algorithm", "id3", "-o", "tree.parquet")
    for engine in ("polars", "duckdb"):
        run(plentropy, "score", "tree.parquet", melons, "-o", "scored.csv", "--engine", engine)
        rows = [line.split(",") for line in (tmp_path / "scored.csv").read_text().splitlines()[1:]]
        assert [row[-1] for row in rows] == ["yes"] * 8 + ["no"] * 9
    root = "SELECT split_feature FROM nodes WHERE node_id = 0"
    answer = run(plentropy, "query", "tree.parquet", root, "--json")
    assert json.loads(answer) == [{"split_feature": "texture"}]
    run(plentropy, "show", "tree.parquet", "--html", "tree.html")
    assert "texture" in (tmp_path / "tree.html").read_text(encoding="utf-8")
