"""The default tree is the rule that docs/trees.md states, and needs every term of it."""

import random
from functools import cache

import polars as pl
import pytest

import plentropy as pe
from tests.grow.default_rule import DefaultTree

# For each term, a table whose tree it changes.
SEEDS = {
    **dict.fromkeys(["subsets", "missing", "cuts", "features", "margin"], 0),
    **dict.fromkeys(["token price", "rows per category", "discount", "patience", "shrinking"], 1),
    **dict.fromkeys(["heavy tails", "unexplained", "floor"], 6),
    **dict.fromkeys(["most discount", "explained"], -1),
    "short runs": 4,
    "classes": 9,
    "proof": 23,
    "cap": 30,
}


def faint_rows():
    """Many rows, little to explain, and a split of 16 categories that saves 12.6 bits."""
    hits = {(0, 0): 4_000, (0, 1): 4_200, (1, 0): 4_500, (1, 1): 4_604}
    return [
        {"i": i, "c": c, "y": y, "n": n if y == "k1" else 10_000 - n}
        for (i, half), n in hits.items()
        for c in ["abcdefgh", "ijklmnop"][half]
        for y in ("k0", "k1")
    ]


@cache
def rows_of(seed):
    if seed < 0:
        return faint_rows()
    rng = random.Random(seed)
    count, classes = rng.choice([24, 45, 90, 200, 420]), rng.choice([0, 2, 2, 2, 3])
    letters = "abcde" if classes == 3 else "abcdefghijklmnop"[: rng.choice([4, 9, 16])]
    copies, noise, missing = (rng.choice(each) for each in ([1, 1, 1, 9], [0.1, 1, 3], [0, 0.2]))
    rows = []
    for _ in range(count):
        f, i, c = rng.gauss(0, 1), rng.randrange(6), rng.choice(letters)
        y = f + (c in "adfhkm") * 1.5 + (i % 3 == 0) - 1 + rng.gauss(0, noise)
        rows.append(
            {
                "f": None if rng.random() < missing else f,
                "i": i,
                "c": c,
                "y": f"k{(y > 0) + (y > 1.5) * (classes - 2)}" if classes else y * abs(y),
                "n": rng.randint(1, copies),
            }
        )
    return rows


@cache
def by_the_rule(seed, without=None):
    return [pytest.approx(node) for node in DefaultTree(rows_of(seed), without).nodes()]


@cache
def fitted(seed):
    nodes = pe.fit(pl.DataFrame(rows_of(seed)), "y", count="n").nodes
    answer = pl.col("probabilities").list.last() if nodes["classes"].count() else "prediction"
    return sorted(
        nodes.select("depth", "rows", pl.col("split_feature").fill_null(""), answer).rows()
    )


@pytest.mark.parametrize("seed", sorted({*range(8), *SEEDS.values()}))
def test_the_default_tree_is_the_rule(seed):
    assert fitted(seed) == by_the_rule(seed)


@pytest.mark.parametrize(("term", "seed"), SEEDS.items())
def test_no_term_can_be_deleted(term, seed):
    assert fitted(seed) != by_the_rule(seed, term)
