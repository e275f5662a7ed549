"""Every split is the brute-force one, and every path through the builder gives the same tree."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import plentropy as pe
from plentropy.grow import tuning
from plentropy.grow.dataset import reading, survey
from plentropy.grow.search import sorted as sorted_search
from tests.grow.oracle import assert_same_tree, best_split, cost, random_table, rows_by_node

FEATURES = list("ficzb")
CASES = [
    # algorithm, criterion, classes, missing, weight, least
    ("cart", "entropy", 2, 0.0, None, 1),
    ("cart", "entropy", 2, 0.2, None, 1),
    ("cart", "gini", 2, 0.2, "w", 4),
    ("cart", "entropy", 3, 0.0, None, 3),
    ("cart", "gini", 4, 0.15, None, 1),
    ("cart", "entropy", 8, 0.15, None, 1),
    ("cart", "gini", 8, 0.15, "w", 2),
    ("cart", "entropy", 25, 0.15, None, 1),
    ("cart", "gini", 25, 0.0, "w", 2),
    ("cart", "squared_error", 0, 0.0, None, 1),
    ("cart", "squared_error", 0, 0.2, "w", 5),
    ("id3", "entropy", 2, 0.0, None, 1),
    ("id3", "entropy", 3, 0.2, None, 1),
    ("id3", "gini", 7, 0.1, "w", 3),
    ("id3", "entropy", 25, 0.1, None, 1),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("algorithm", "criterion", "classes", "missing", "weight", "least"), CASES)
def test_splits_are_the_brute_force_ones(
    tiny_bins, seed, algorithm, criterion, classes, missing, weight, least
):
    table = random_table(seed, classes=classes, missing=missing)
    options = {
        "algorithm": algorithm,
        "criterion": criterion,
        "features": FEATURES,
        "weight": weight,
        "min_samples_leaf": least,
        "max_depth": 5,
        "prune": "none",
        "task": "classification" if classes else "regression",
    }
    tree = pe.fit(table, "y", **options)
    thresholds = dict(tree.nodes.select("parent_id", "threshold").rows())
    for node, rows in rows_by_node(tree, table, weight):
        assert node["weight"] == pytest.approx(sum(each for _, each in rows))
        assert node["impurity"] == pytest.approx(cost(rows, criterion) / node["weight"], abs=1e-9)
        is_open = node["depth"] < 5 and node["rows"] > 2 * least - 1e-6
        is_open = is_open and len({row["y"] for row, _ in rows}) > 1
        best = best_split(rows, FEATURES, algorithm, criterion, least) if is_open else None
        found = node["gain"], node["split_feature"], thresholds.get(node["node_id"])
        assert found == pytest.approx(best or (None, None, None), abs=1e-9)

    if not seed:  # A query for each node is slow.
        shallow = options | {"max_depth": 2}
        assert_same_tree(pe.fit(table, "y", **shallow), pe.fit(table, "y", fuse=False, **shallow))
    tiny_bins()
    assert_same_tree(tree, pe.fit(table, "y", **options))


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (3, {"criterion": "gini", "weight": "w"}),
        (0, {"count": "n"}),
        (2, {"class_weight": "balanced", "over": "b"}),
        (0, {"monotone": {"f": 1, "z": -1}, "prune": "none", "max_depth": 4}),
        (2, {"min_gain": 0.015, "prune": "none"}),
        (3, {"algorithm": "id3", "criterion": "gain_ratio", "max_depth": 3}),
        (3, {"algorithm": "c45", "min_samples_leaf": 15}),
    ],
)
def test_path_and_row_order_change_nothing(tiny_bins, classes, options):
    table = random_table(5, rows=900, classes=classes, missing=0.1)
    tree = pe.fit(table, "y", features=FEATURES, **options)
    assert tree.nodes.height > 4
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    shallow = options | {"features": FEATURES, "max_depth": 2}
    assert_same_tree(pe.fit(table, "y", **shallow), pe.fit(shuffled, "y", fuse=False, **shallow))
    tiny_bins()
    assert_same_tree(tree, pe.fit(shuffled, "y", features=FEATURES, **options))


def training_loss(tree):
    leaves = tree.nodes.filter("is_leaf")
    return (leaves["weight"] * leaves["impurity"]).sum()


def sklearn_loss(model):
    tree = model.tree_
    return (tree.weighted_n_node_samples * tree.impurity)[tree.children_left < 0].sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "classes"), [("entropy", 2), ("gini", 3), ("entropy", 9), ("squared_error", 0)]
)
def test_training_loss_is_scikit_learns(criterion, classes, weighted):
    rows = 40_000
    if classes:
        x, y = make_classification(
            rows, 8, n_informative=6, n_classes=classes, flip_y=0.2, random_state=0
        )
    else:
        x, y = make_friedman1(rows, 8, noise=1, random_state=0)
    x = x.round(5).astype(np.float32)  # scikit-learn will not cut gaps below 1e-7.
    weights = np.random.default_rng(0).lognormal(size=rows) if weighted else np.ones(rows)
    limits = {"criterion": criterion, "max_depth": 5, "min_samples_leaf": 5}
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(**limits)
    table = pl.DataFrame(x).with_columns(y=y, w=weights)
    tree = pe.fit(table, "y", exclude="w", weight="w" if weighted else None, prune="none", **limits)
    assert training_loss(tree) == pytest.approx(sklearn_loss(peer.fit(x, y, weights)), rel=1e-9)


def test_noise_is_searched_exactly():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(150_000, 4)).astype(np.float32), rng.integers(0, 2, 150_000)
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=2).fit(x, y)
    tree = pe.fit(pl.DataFrame(x).with_columns(y=y), "y", max_depth=2, prune="none")
    assert training_loss(tree) == pytest.approx(sklearn_loss(peer), rel=1e-10)


def test_many_categories_of_two_classes_match_a_cut_on_their_rates():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 400, 30_000)
    table = pl.DataFrame(
        {"c": code.astype(str), "y": rng.random(len(code)) < rng.random(400)[code]}
    )
    rate = table.select(pl.col("y").mean().over("c")).to_numpy()
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=3).fit(rate, table["y"])
    tree = pe.fit(table, "y", max_depth=3, prune="none")
    assert training_loss(tree) == pytest.approx(sklearn_loss(peer), rel=1e-9)


@pytest.mark.parametrize("weight", [None, "w"])
def test_many_categories_of_many_classes_take_the_best_sorted_prefix(weight):
    rng = np.random.default_rng(0)
    code = rng.integers(0, 40, 2_000)
    y = (code % 7 * 3 + rng.integers(0, 9, len(code))) % 30
    table = pl.DataFrame({"c": code.astype(str), "y": y, "w": rng.lognormal(size=len(code))})
    totals = np.zeros((40, 30))
    np.add.at(totals, (code, y), table["w"].to_numpy() if weight else 1)

    def bits(rows):
        return rows.sum() * entropy(rows.sum(axis=0), base=2)

    orders = [
        sorted(range(40), key=lambda at: (totals[at, label] / totals[at].sum(), str(at)))
        for label in np.argsort(-totals.sum(axis=0), kind="stable")[:5]
    ]
    least = min(bits(totals[o[:n]]) + bits(totals[o[n:]]) for o in orders for n in range(1, 40))
    options = {"task": "classification", "max_depth": 1, "prune": "none"}
    tree = pe.fit(table, "y", features="c", weight=weight, **options)
    assert tree.nodes["gain"][0] == pytest.approx((bits(totals) - least) / totals.sum())


@pytest.mark.parametrize("seed", range(3))
def test_max_leaves_is_no_worse_than_best_first_growth(seed):
    x, y = make_classification(1_500, 6, n_informative=4, flip_y=0.1, random_state=seed)
    x = x.astype(np.float32)
    peer = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=9).fit(x, y)
    tree = pe.fit(pl.DataFrame(x).with_columns(y=y), "y", max_leaves=9, prune="none")
    assert tree.nodes["is_leaf"].sum() == 9
    assert training_loss(tree) <= sklearn_loss(peer) + 1e-9


def awkward_columns(rng, rows):
    smooth = rng.normal(size=rows)
    spiked = np.where(rng.random(rows) < 0.001, rng.choice([np.inf, -np.inf, np.nan], rows), smooth)
    return {
        "spiked": spiked,
        "single": rng.normal(1e4, 1, rows).astype(np.float32),
        "vast": rng.normal(size=rows) * 1e307,
        "skewed": rng.lognormal(0, 4, rows),
        "zeros": np.where(
            rng.random(rows) < 0.6, rng.choice([0.0, -0.0], rows), rng.normal(size=rows)
        ),
        "steps": np.where(
            rng.random(rows) < 0.5, rng.integers(0, 9, rows) * 70, rng.integers(0, 700, rows)
        ),
        "byte": rng.integers(-128, 128, rows, dtype=np.int8),
        "huge": rng.integers(2**63, 2**63 + 5_000, rows, dtype=np.uint64),
        "span": pl.Series(rng.integers(0, 10**15, rows)).cast(pl.Duration("ns")),
    }


@pytest.mark.parametrize(("classes", "algorithm"), [(2, "cart"), (0, "cart"), (3, "id3")])
def test_bins_of_awkward_columns_change_nothing(monkeypatch, classes, algorithm):
    rng, rows = np.random.default_rng(classes), 30_000
    table = pl.DataFrame(awkward_columns(rng, rows))
    signal = table.select(pl.sum_horizontal(pl.all().rank() / rows)).to_series()
    signal += rng.normal(0, 0.3, rows)
    table = table.with_columns(
        y=(signal.rank() * classes // (rows + 1)).cast(pl.Int8) if classes else signal,
        empty=pl.lit(None, pl.Float64),
        no_text=pl.lit(None, pl.String),
        constant=1.5,
    )
    options = {"algorithm": algorithm, "max_depth": 6, "prune": "none"}
    tree = pe.fit(table, "y", **options)
    assert len(tree.features) >= 7
    assert_same_tree(tree, pe.fit(table, "y", memory_limit="5MB", **options))
    monkeypatch.setattr(tuning, "TUNING", tuning.Tuning(ranked_rows=0))
    assert_same_tree(tree, pe.fit(table, "y", **options))


@pytest.mark.parametrize("rare", [0, 70_000])
def test_long_columns_of_strings_are_counted_like_their_enums(rare):
    """Short strings are told apart by their bytes, unless they come late, or are long or many."""
    rng = np.random.default_rng(0)
    common = ["", "a", "a\0", "größe", "twelve bytes", "twelve bytez", None]
    late = ["late", "twelve bytes and more", "twelve bytes and less", *map(str, range(rare))]
    labels = pl.Series([*common, *late])
    code = np.append(rng.integers(0, 7, 20_000), rng.permutation(np.arange(99_000) % len(labels)))
    table = pl.DataFrame({"c": labels[code], "y": rng.random(len(code)) < code * 0.37 % 1})
    table = pl.concat([table[5:60_000], table[60_000:]], rechunk=False)
    as_enum = table.cast({"c": pl.Enum(labels.drop_nulls().sort())})
    options = {"prune": "none", "max_depth": 3}
    assert_same_tree(pe.fit(table, "y", **options), pe.fit(as_enum, "y", **options))


@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced"}, {"min_samples_leaf": 9}, {"task": "regression"}]
)
def test_cuts_left_unscored_change_nothing(monkeypatch, options):
    """Features of few values and of many have different prices in the default tree."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4_000, 8))
    table = pl.DataFrame((x * 3.0 ** np.arange(8)).round()).with_columns(
        y=(x.sum(axis=1) + rng.normal(size=len(x)) > 1).astype(int)
    )
    tree = pe.fit(table, "y", min_importance=0, **options)
    assert tree.nodes.height > 50
    monkeypatch.setattr(sorted_search, "_can_screen", lambda contest: False)
    assert_same_tree(tree, pe.fit(table, "y", min_importance=0, **options))


@pytest.mark.parametrize(("classes", "where"), [(2, {}), (0, {}), (3, {"memory_limit": "900kB"})])
def test_chunks_change_nothing(tiny_bins, monkeypatch, classes, where):
    table = random_table(2, rows=1_500, classes=classes, missing=0.1)
    options = {"features": FEATURES, "prune": "none", "max_depth": 5}
    tree = pe.fit(table, "y", **options)
    ends = [0, 1, 130, 131, 700, 1_013, 1_500]
    chunked = pl.concat([table[a:b] for a, b in itertools.pairwise(ends)], rechunk=False)
    monkeypatch.setattr(reading, "LONG_CHUNK", 1)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 200)
    assert_same_tree(tree, pe.fit(chunked, "y", **options, **where))
    tiny_bins()
    assert_same_tree(tree, pe.fit(chunked, "y", **options, **where))
