"""Random tables and options, and a digest of the tree that commit 5bca346 grew from each.

To make the digests again, unpack that commit and run this file with it on `PYTHONPATH`.
The default tree and `monotone` are left out: their rules have changed on purpose.
"""

import hashlib
import json
import random
from pathlib import Path

import polars as pl

DIGESTS = Path(__file__).with_suffix(".json")
CASES = 300


def case(seed):
    draw = random.Random(seed)
    rows, classes = draw.choice([30, 120, 500]), draw.choice([0, 2, 2, 3, 7])
    gaps, signal, columns = draw.choice([0, 0, 0.05, 0.3]), [0.0] * rows, {}
    kinds = {
        "real": lambda x: x,
        "tied": lambda x: round(x, 1),
        "whole": lambda x: round(x * 20),
        "flag": lambda x: x > 0.3,
        "few": lambda x: "abcd"[round(x * 2) % 4],
        "many": lambda x: f"k{round(x * 6) % 17}",
    }
    for name in draw.sample(sorted(kinds), draw.randint(2, 6)):
        hidden = [draw.gauss(0, 1) for _ in range(rows)]
        signal = [total + x for total, x in zip(signal, hidden, strict=True)]
        columns[name] = [None if draw.random() < gaps else kinds[name](x) for x in hidden]
    noisy = [total + draw.gauss(0, 1) for total in signal]
    algorithm = draw.choice(["cart", "cart", "id3", "c45"]) if classes else "cart"
    options = {"algorithm": algorithm, "features": list(columns)}
    options["prune"] = draw.choice(["auto", "none"]) if algorithm == "c45" else "none"
    choices = {
        "weight": ["w"],
        "count": ["n"],
        "max_depth": [2, 4, 6],
        "min_samples_leaf": [2, 5],
        "min_samples_split": [12],
        "min_gain": [0.01],
        "over": ["group"],
    }
    if classes:
        choices["class_weight"] = ["balanced"]
    if classes and algorithm != "c45":
        choices["criterion"] = ["gini", "gain_ratio"] if algorithm == "id3" else ["gini"]
    options |= {name: draw.choice(each) for name, each in choices.items() if draw.random() < 0.25}
    columns |= {
        "y": [f"c{round(total / 1.5) % classes}" for total in noisy] if classes else noisy,
        "w": [draw.lognormvariate(0, 1) for _ in range(rows)],
        "n": [draw.randint(1, 4) for _ in range(rows)],
        "group": [draw.choice("NS") for _ in range(rows)],
    }
    return pl.DataFrame(columns), options


def digest(tree):
    threshold = pl.col("threshold").round(9) + 0.0
    tests = tree.nodes.select(
        "node_id", "parent_id", "feature", "operator", threshold, "categories"
    )
    return hashlib.sha256(json.dumps(tests.rows()).encode()).hexdigest()[:10]


if __name__ == "__main__":
    import plentropy as pe

    trees = (pe.fit(table, "y", **options) for table, options in map(case, range(CASES)))
    DIGESTS.write_text(json.dumps([digest(tree) for tree in trees], indent=0) + "\n")
