"""New answers for old tests, and the checks on the rows that give them."""

import polars as pl
import pytest

import plentropy as pe
from plentropy.errors import DataError, OptionError
from tests.grow.oracle import assert_same_tree, random_table, rows_by_node

FEATURES = list("ficzb")


@pytest.mark.parametrize(("classes", "algorithm"), [(3, "cart"), (0, "cart"), (3, "id3")])
def test_refit_keeps_tests_and_renews_answers(classes, algorithm):
    old, new = (random_table(seed, rows=300, classes=classes, missing=0.1) for seed in (7, 8))
    tree = pe.fit(old, "y", features=FEATURES, algorithm=algorithm, max_depth=3, prune="none")
    renewed = tree.refit(new, weight="w")
    assert renewed.nodes["condition"].equals(tree.nodes["condition"])
    for node, rows in rows_by_node(renewed, new, "w"):
        total = sum(weight for _, weight in rows)
        assert node["weight"] == pytest.approx(total)
        if total:
            mean = sum((row["y"] == "k0" if classes else row["y"]) * w for row, w in rows) / total
            assert (node["probabilities"][0] if classes else node["prediction"]) == pytest.approx(
                mean
            )


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (2, {"class_weight": "balanced"}),
        (2, {"monotone": {"f": 1}, "costs": {("k1", "k0"): 3}}),
        (3, {"prune": "cv", "folds": 2, "count": "n"}),
        (2, {"over": "n", "first_split": {"i": 3}}),
        (0, {}),
        (0, {"weight": "w", "count": "n"}),
        (0, {"criterion": "poisson", "exposure": "w"}),
    ],
)
def test_refit_on_the_training_rows_changes_nothing(classes, options):
    table = random_table(9, rows=800, classes=classes, missing=0.05)
    table = table if classes else table.with_columns(pl.col("y").exp())
    tree = pe.fit(table, "y", features=FEATURES, **options)
    renewed = tree.refit(table.reverse())
    assert tree.nodes.height > 3 and renewed.tree_id == tree.tree_id
    # Quantiles come from a sketch, which a fit makes before it prunes.
    assert_same_tree(tree, renewed, ignore=["quantiles"])
    if tree.nodes["quantiles"].count():
        gaps = (tree.nodes["quantiles"] - renewed.nodes["quantiles"]).explode().abs()
        assert gaps.mean() < 0.002 * table["y"].std()


ROWS = pl.DataFrame({"x": range(60)})
USES = {
    "refit": lambda good, bad: pe.fit(good, "y").refit(bad),
    "prune": lambda good, bad: pe.fit(good, "y").prune(validation=bad),
    "validation": lambda good, bad: pe.fit(good, "y", prune="post", validation=bad),
    "regrow": lambda good, bad: pe.fit(good, "y").regrow(bad, 0),
    "steps": lambda good, bad: pe.fit(good, "y").steps(bad),
    "segments": lambda good, bad: pe.fit(good, "y").segments(bad),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (("no", "yes"), ("no", "yes.")),
        (("no", "yes"), ("no", "YES")),
        ((False, True), (1, 2)),
        ((0, 1), (0.05, 0.95)),
        ((0.5, 2.5), (0.5, float("inf"))),
    ],
)
def test_labels_that_match_no_class_are_refused(trained, given, use):
    good, bad = (
        ROWS.with_columns(y=pl.Series(y).gather([0] * 30 + [1] * 30)) for y in (trained, given)
    )
    with pytest.raises(DataError, match="'y'"):
        USES[use](good, bad)


def test_a_duration_is_read_in_the_training_unit():
    table = ROWS.with_columns(y=pl.duration(seconds=pl.col("x") // 20, time_unit="ms"))
    tree, finer = pe.fit(table, "y", task="regression"), table.cast({"y": pl.Duration("ns")})
    for same in tree.refit(finer), tree.prune(validation=finer), tree.regrow(finer, 0):
        assert_same_tree(same, tree)
    assert tree.segments(finer).equals(tree.segments(table))
    assert tree.alternatives(finer).equals(tree.alternatives(table))
    assert tree.split_query(finer).collect().equals(tree.split_query(table).collect())


def test_a_sum_refuses_what_only_one_tree_can_do():
    table = random_table(1, rows=300)
    model = pe.fit_sum(table, "y")
    calls = dict.fromkeys(["refit", "segments", "split_query", "alternatives", "steps"], (table,))
    for name, arguments in (
        calls | {"regrow": (table, 1), "prune": (), "pruning_path": ()}
    ).items():
        with pytest.raises(OptionError, match=f"{name} needs a single tree"):
            getattr(model, name)(*arguments)
