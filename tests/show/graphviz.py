"""What Graphviz makes of a DOT text."""

import json
import shutil
import subprocess

import pytest


def rendered(dot):
    """The lines drawn in each node, by name, and the edges as pairs of names."""
    if shutil.which("dot") is None:
        pytest.skip("dot is not on PATH")
    done = subprocess.run(["dot", "-Tjson"], input=dot.encode(), capture_output=True, check=True)
    graph = json.loads(done.stdout)
    lines = {
        node["name"]: [step["text"] for step in node["_ldraw_"] if step["op"] == "T"]
        for node in graph["objects"]
    }
    names = list(lines)
    return lines, {(names[edge["tail"]], names[edge["head"]]) for edge in graph.get("edges", [])}
