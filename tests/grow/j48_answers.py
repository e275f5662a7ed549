"""Make j48_answers.json: what Weka's J48 finds on random tables whose trees need several raisings.

It needs Debian's `weka` package, or WEKA_JAR. Run `python -m tests.grow.j48_answers`.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.grow.oracle import random_table

STORED = Path(__file__).with_suffix(".json")
TABLES = [
    {"seed": 1, "rows": 400, "classes": 3, "missing": 0},
    {"seed": 2, "rows": 3_000, "classes": 7, "missing": 0},
    {"seed": 10, "rows": 3_000, "classes": 3, "missing": 0.1},
    {"seed": 17, "rows": 400, "classes": 7, "missing": 0.3},
]


def table_of(seed, rows, classes, missing):
    """Floats are rounded, as J48 will not cut between values less than 1e-5 apart."""
    table = random_table(seed, rows=rows, classes=classes, missing=missing).drop("w", "n")
    wide = np.random.default_rng(seed).integers(0, 25, rows).astype(str)
    return table.with_columns(pl.col("f").round(3), h=wide).select(pl.exclude("y"), "y")


def as_arff(table):
    lines = ["@relation rows"]
    for values in table:
        labels = "{" + ",".join(values.drop_nulls().cast(pl.String).unique().sort()) + "}"
        kind = "numeric" if values.dtype.is_numeric() else labels
        lines.append(f"@attribute {values.name} {kind}")
    return "\n".join([*lines, "@data", table.write_csv(include_header=False, null_value="?")])


def answer_of_j48(table):
    """Its leaves that hold any rows, and the training rows that it labels right."""
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows.arff")).write_text(as_arff(table))
        j48 = ["java", "-cp", jar, "weka.classifiers.trees.J48", "-t", path]
        tree, labels = (
            subprocess.run([*j48, *options], capture_output=True, text=True, check=True).stdout
            for options in (["-no-cv"], ["-T", path, "-p", "0"])
        )
    sizes = re.findall(r": k\d+ \(([\d.]+)", tree)
    right = len(re.findall(r"\d:(k\d+) +\d+:\1 ", labels))
    return {"leaves": sum(float(size) > 0 for size in sizes), "right": right}


if __name__ == "__main__":
    answers = [{"table": each, **answer_of_j48(table_of(**each))} for each in TABLES]
    STORED.write_text("[\n" + ",\n".join(map(json.dumps, answers)) + "\n]\n")
